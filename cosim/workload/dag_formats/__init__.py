"""DAG files in other tools' formats, which are told apart by their content."""

import re
from pathlib import Path

from cosim.errors import CosimError
from cosim.workload.dag_formats import dot, graphs, workflows
from cosim.workload.dag_formats.tasks import ListedTask
from cosim_maps.csv_files import read_text, unpacked
from cosim_maps.files import xml_elements

MAX_FILE_MB = 50
_DOT = re.compile(r"(?is)(?:\s|//[^\n]*|#[^\n]*|/\*.*?\*/)*+(?:strict\s+)?(?:di)?graph\b[^{:]*\{")


def read_listed_tasks(path: Path) -> dict[str, ListedTask] | None:
    """The tasks of a Pegasus DAX, WfCommons, DOT or GraphML file, by name; None for a file in any other format."""
    with unpacked(path) as file:
        content = file.read(MAX_FILE_MB * 10**6 + 1)
    if len(content) > MAX_FILE_MB * 10**6:
        raise CosimError(f"{path} is over the limit of {MAX_FILE_MB} MB for a DAG.")
    text = content.decode("utf-8-sig", errors="replace")

    if text.lstrip().startswith("<"):
        root = next(xml_elements(path))[0].rpartition(":")[2]
        if root not in ("adag", "graphml"):
            raise CosimError(f"{path} holds <{root}>, not a Pegasus DAX (<adag>) or GraphML.")
        return workflows.read_dax(path) if root == "adag" else graphs.read_graph(path)
    if _DOT.match(text):
        return dot.read_dot(read_text(path, MAX_FILE_MB))
    if '"workflow"' in text and '"schemaVersion"' in text:
        return workflows.read_wfcommons(read_text(path, MAX_FILE_MB))
    return None
