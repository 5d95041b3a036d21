"""A networkx graph, by way of its GraphML."""

import warnings
from pathlib import Path

from cosim.errors import CosimWarning
from cosim.workload.dag_formats.tasks import ListedTask, amount, check_count

# Names that graphs often have for amounts, but which say nothing of a unit.
_WITHOUT_UNIT = {"weight", "size", "cost", "data", "work", "runtime"}


def read_graph(path: Path) -> dict[str, ListedTask]:
    """Nodes may have `size_bits` and `cycles`, and edges `bits`."""
    from cosim_maps.graphml import read_graphml  # networkx is slow to import

    graph = read_graphml(path)
    if not graph.is_directed():
        raise ValueError("a DAG's edges have a direction, so it must be a DiGraph")
    check_count(graph)
    tasks = {}
    unused: set[str] = set()
    for name, values in graph.nodes(data=True):
        size_bits, cycles = (amount(values.get(key), f"{key} of task {name}") for key in ("size_bits", "cycles"))
        tasks[name] = ListedTask(size_bits, cycles, {})
        if values.keys().isdisjoint(("size_bits", "cycles")):
            unused |= _WITHOUT_UNIT & values.keys()
    for parent, child, values in graph.edges(data=True):
        given = next((values[key] for key in ("bits", "edge_bits", "size_bits") if key in values), None)
        parents = tasks[child].parents
        parents[parent] = parents.get(parent, 0) + amount(given, f"bits of the edge {parent} -> {child}")
        if given is None:
            unused |= _WITHOUT_UNIT & values.keys()
    if unused:
        text = (
            f"The DAG's `{'`, `'.join(sorted(unused))}` names no unit, so it is not used. "
            "Give its nodes `size_bits` and `cycles`, and its edges `bits`."
        )
        warnings.warn(text, CosimWarning, stacklevel=2)
    return tasks
