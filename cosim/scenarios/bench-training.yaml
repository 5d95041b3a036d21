description: Short episodes on four maps at many loads, for training on; it has none of the benchmark's test maps
extends: bench-whole
steps: 1
step_s: 5
agents: {generalist: {}}
training_variants:
  place:
    - {map: helsinki}
    - {map: helsinki, traffic: {vehicles: 80, pedestrians: 60}, sites: {rsus: 12}}
    - {map: porto}
    - {map: porto, traffic: {vehicles: 120, pedestrians: 30}, sites: {rsus: 14}}
    - {map: porto, traffic: {vehicles: 120, pedestrians: 30}, sites: {rsus: 24}}
    - {map: adlershof, traffic: {vehicles: 160, pedestrians: 40}, sites: {rsus: 20}}
    - {map: highway, radio: {line_of_sight: always}}
    - &open_ground  # small worlds make many trials cheap
      map: null
      traffic: {mobility: random_direction, vehicles: 100, speed_mps: 8, area_m: [750, 750]}
      sites: {grid: {columns: 3, rows: 3, spacing_m: 250}}
    - {<<: *open_ground, sites: {grid: {columns: 3, rows: 2, spacing_m: 280}},
       traffic: {mobility: random_direction, vehicles: 50, speed_mps: 14, area_m: [840, 560]}}
  track:
    - {}
    - {}
    - {observation: {candidates: 4}}
    - &split
      sidelink: {}
      objective: {energy_weight: 1}
      compute: {splits: true, classes: {bus: {cpu_hz: 5e9, cores: 2, kappa: 4e-29}}}
    - *split
    - {<<: *split, objective: {energy_weight: 0.3}}
    - {<<: *split, objective: {energy_weight: 0}}
  load:
    - {workload: {rate_scale: 0.5}}
    - {workload: {rate_scale: 0.9}}
    - {workload: {rate_scale: 1.3}}
    - {workload: {rate_scale: 1.7}}
    - {workload: {rate_scale: 2.1}}
    - {workload: {rate_scale: 2.6}}
  servers:
    - {}
    - {}
    - {}
    - {placement: {server_share: 0.5}}
    - {compute: {edge: {cpu_hz: 20e9}}}
  outages:
    - {}
    - {}
    - {outages: {rsu_uptime_s: 100, link_uptime_s: 200, repair_s: 10}}
  tasks:
    - {}
    - {}
    - {}
    - workload:
        types:
          control: {rate_hz: 3, size_bits: [0.02e6, 0.1e6], cycles_per_bit: 1000, deadline_s: 0.2}
          planning: {rate_hz: 0.3, size_bits: [0.2e6, 0.6e6], cycles_per_bit: 1000, deadline_s: 2.5,
                     dag: {shape: chain, tasks: [2, 5], edge_bits: 100e3}}
    - workload:
        types:
          video: {devices: [vehicle, pedestrian], rate_hz: 1, size_bits: [0.5e6, 2e6], cycles_per_bit: 200,
                  result_bits: 100e3, deadline_s: [0.6, 2]}
          query: {rate_hz: 1, size_bits: {exponential: 0.2e6}, cycles_per_bit: [500, 2500], deadline_s: 0.8}
