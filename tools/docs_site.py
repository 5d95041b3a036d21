"""The MkDocs hook that adds the README and its neighbours to the site, which otherwise holds only docs/."""

import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parent.parent
BESIDE_DOCS = ("README.md", "CHANGELOG.md", "CONTRIBUTING.md", "CITATION.cff", "LICENSE")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    for name in BESIDE_DOCS:
        files.append(File.generated(config, name, abs_src_path=str(ROOT / name)))
    return files


def on_page_markdown(markdown: str, **_: object) -> str:
    """Links are written for the repository, in which those files lie one folder above the other pages."""
    return re.sub(rf"\]\((docs/|\.\./(?=(\.\./)*({'|'.join(BESIDE_DOCS)})))", "](", markdown)
