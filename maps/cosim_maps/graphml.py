"""networkx graphs as GraphML files, which is how a graph from Python becomes a scenario's map or DAG."""

import hashlib
import io
import uuid
from collections.abc import Mapping
from pathlib import Path

import networkx as nx

from cosim_maps.errors import MapError
from cosim_maps.files import reading

MAX_FILE_MB = 200


def as_graphml(graph: nx.Graph) -> bytes:
    """Every value is written as text, as OSMnx does. The same graph always gives the same bytes."""

    def texts(values: Mapping[object, object]) -> dict[str, str]:
        return {str(key): text for key, value in values.items() if (text := str(value)) not in ("None", "nan")}

    if not isinstance(graph, nx.Graph):
        raise MapError(f"A graph from OSMnx or networkx is needed, not {graph!r:.60}.")
    copy = nx.MultiDiGraph() if graph.is_directed() else nx.MultiGraph()
    copy.graph.update(texts({"crs": graph.graph.get("crs")}))
    copy.add_nodes_from((str(node), texts(values)) for node, values in graph.nodes(data=True))
    if len(copy) < len(graph):
        raise MapError("Two nodes of the graph have the same name as text, such as 1 and '1'. Rename one.")
    copy.add_edges_from((str(start), str(end), texts(values)) for start, end, values in graph.edges(data=True))
    file = io.BytesIO()
    nx.write_graphml_xml(copy, file)
    return file.getvalue()


def store_graph(graph: nx.Graph, cache_dir: Path) -> Path:
    """A file under `cache_dir`, in a folder named by its content, that holds the graph."""
    content = as_graphml(graph)
    path = cache_dir / "graphs" / hashlib.sha256(content).hexdigest()[:24] / "graph.graphml"
    try:
        if not (path.exists() and path.read_bytes() == content):
            path.parent.mkdir(parents=True, exist_ok=True)
            draft = path.with_name(f"{uuid.uuid4().hex}.part")
            draft.write_bytes(content)
            draft.replace(path)
    except OSError as error:
        raise MapError(f"Cannot write to the cache in {cache_dir}: {error.strerror}.") from error
    return path


def read_graphml(path: Path) -> nx.MultiGraph:
    """The graph in a plain or compressed file. Its nodes' names are text, and defaults are filled in."""
    with reading(path) as file:
        content = file.read(MAX_FILE_MB * 10**6 + 1)
        if len(content) > MAX_FILE_MB * 10**6:
            raise MapError(f"{path} is over the limit of {MAX_FILE_MB} MB for GraphML.")
        try:
            graph = nx.read_graphml(io.BytesIO(content), force_multigraph=True)
        except (nx.NetworkXError, TypeError, AttributeError) as error:
            raise MapError(f"{path} is not valid GraphML ({error}).") from error
    for kind, items in (("node", graph.nodes(data=True)), ("edge", graph.edges(data=True))):
        for *_, values in items if (defaults := graph.graph.get(f"{kind}_default")) else ():
            values.update(defaults | values)
    return graph
