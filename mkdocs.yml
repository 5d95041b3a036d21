# `mkdocs serve` shows the manual with its API reference, and `mkdocs build` writes it into site/.
site_name: cosim
strict: true
use_directory_urls: false  # so that site/index.html also opens without a server
validation: {anchors: warn, omitted_files: warn, unrecognized_links: warn}
hooks: [tools/docs_site.py]
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections, navigation.footer]
markdown_extensions:
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [., maps, network_models, agents]
          options:
            preload_modules: [cosim_maps, cosim_network, cosim_agents]
            heading_level: 3
            show_root_heading: true
            show_source: false
            show_bases: false
            show_labels: false
            separate_signature: true
            show_signature_annotations: true
            merge_init_into_class: true
            inherited_members: true
            members_order: source
            filters: ["!^_", "!^model_config$"]
            docstring_section_style: list

nav:
  - Home: README.md
  - Start: [first-run.md, Tutorial: tutorial.md, papers.md]
  - Set up a study: [scenarios.md, maps.md, traffic.md, mobility-files.md]
  - Write a method: [agents.md, environments.md, own-models.md]
  - Get results: [experiments.md, benchmark.md, traces.md, report.md]
  - The models: [time.md, models.md, radio.md, devices.md, uavs.md, services.md, slots.md]
  - Published methods:
      - TDLB-DDPG: methods/tdlb-ddpg.md
      - HKDMP: methods/hkdmp.md
      - MDDPG: methods/mddpg.md
      - DQN-TSAO: methods/dqn-tsao.md
      - RB-DQN: methods/rb-dqn.md
      - smart-city.md
  - Reference: [scenario-reference.md, api/running.md, api/agents.md, api/environments.md, api/experiments.md]
  - The project: [performance.md, architecture.md, CONTRIBUTING.md, CHANGELOG.md]
