"""No module imports itself by way of others, whether at its top, inside a function or only for types."""

import ast
from pathlib import Path

import networkx as nx

ROOT = Path(__file__).parent.parent
PACKAGES = ["cosim", "maps/cosim_maps", "network_models/cosim_network", "agents/cosim_agents"]
STAGES = [
    *(f"cosim.experiments.{name}" for name in ("reading", "running", "analysis", "publishing")),
    "cosim.reporting",
]


def import_graph(packages):
    files = {
        ".".join(file.relative_to(package.parent).with_suffix("").parts).removesuffix(".__init__"): file
        for package in packages
        for file in package.rglob("*.py")
    }
    graph = nx.DiGraph()
    for module, file in files.items():
        for node in ast.walk(ast.parse(file.read_bytes())):
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import | ast.ImportFrom) else []
            if isinstance(node, ast.ImportFrom):
                assert not node.level, f"{file} has a relative import"
                names = [full if (full := f"{node.module}.{name}") in files else node.module for name in names]
            graph.add_edges_from((module, name) for name in names if name in files)
    return graph


def circles(graph):
    return [sorted(group) for group in nx.strongly_connected_components(graph) if len(group) > 1]


def test_a_circle_through_a_function_is_found(tmp_path):
    (package := tmp_path / "p").mkdir()
    (package / "a.py").write_text("from p.b import f")
    (package / "b.py").write_text("def f():\n    from p import a")
    assert circles(import_graph([package])) == [["p.a", "p.b"]]


def test_the_source_has_no_import_circle_and_experiments_import_only_earlier_stages():
    graph = import_graph(ROOT / package for package in PACKAGES)
    assert circles(graph) == []
    for index, stage in enumerate(STAGES):
        later = tuple(STAGES[index + 1 :])
        assert [edge for edge in graph.edges if edge[0].startswith(stage) and edge[1].startswith(later)] == []
