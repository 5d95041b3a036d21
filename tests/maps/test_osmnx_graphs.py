"""Graphs as OSMnx makes them, against the import of the data that they were made from."""

import networkx as nx
import numpy as np
import osmnx
import pytest
import sumolib

import cosim
from cosim_maps import import_map, open_map
from cosim_maps.errors import MapError

# A one-way road with a bend, which OSMnx's simplification keeps only in the edge's geometry.
BYPASS = """<node id="-300" lat="48.0087" lon="11.004"/>
<way id="-40"><nd ref="-144"/><nd ref="-300"/><nd ref="-140"/><tag k="highway" v="secondary"/>
<tag k="oneway" v="yes"/><tag k="lanes" v="2"/><tag k="maxspeed" v="70"/></way>"""


@pytest.fixture(scope="module")
def source(town_xml, tmp_path_factory):
    path = tmp_path_factory.mktemp("source") / "town.osm"
    path.write_text(town_xml(extra=BYPASS), encoding="utf-8")
    return path


@pytest.fixture(scope="module")
def expected(source):
    return roads(open_map(source, source.parent))


def simplified(source):
    """With a junction wherever two ways meet, as in SUMO's network."""
    return osmnx.simplify_graph(osmnx.graph_from_xml(source, simplify=False), edge_attrs_differ=["osmid"])


def roads(road_map):
    """The ends, lanes, speed and length of each direction of each road, and the number of signals."""
    net = sumolib.net.readNet(str(road_map.net_file))
    rows = [
        (
            *np.round([road_map.to_lonlat(*node.getCoord()) for node in (e.getFromNode(), e.getToNode())], 5).ravel(),
            sum(lane.allows("passenger") for lane in e.getLanes()),
            e.getSpeed(),
            round(sumolib.geomhelper.polyLength(e.getRawShape())),
        )
        for e in net.getEdges()
        if e.allows("passenger")
    ]
    return sorted(rows), len(net.getTrafficLights())


@pytest.mark.parametrize("form", ["raw", "simplified", "projected", "undirected"])
def test_a_graph_gives_the_roads_that_it_was_made_from(source, expected, tmp_path, form):
    graph = osmnx.graph_from_xml(source, simplify=False) if form == "raw" else simplified(source)
    change = {"projected": osmnx.project_graph, "undirected": osmnx.convert.to_undirected}.get(form, lambda same: same)
    osmnx.save_graphml(change(graph), tmp_path / "town.graphml")
    road_map = open_map(tmp_path / "town.graphml", tmp_path)
    assert roads(road_map) == expected
    assert (road_map.name, road_map.credit) == ("town", "© OpenStreetMap contributors")


def test_a_graph_object_is_a_map(source, expected, tmp_path):
    graph = simplified(source)
    assert roads(import_map(tmp_path / "town", graph=graph)) == expected
    named = cosim.load_scenario(map=graph).map
    assert roads(open_map(named, tmp_path)) == expected
    graph.graph["created_date"] = "later"
    assert cosim.load_scenario({"map": graph}).map == named
    graph.remove_node(-122)
    assert cosim.load_scenario(map=graph).map != named


def test_an_edge_that_joins_several_ways_has_the_least_of_their_values(source, tmp_path):
    graph = simplified(source)
    graph.edges[-144, -140, 0].update(highway=["footway", "secondary"], lanes=["3", "2"], maxspeed=["100", "70"])
    rows, _ = roads(import_map(tmp_path / "town", graph=graph))
    assert max(rows, key=lambda row: row[-1])[4:6] == (2, 19.44)


def test_other_graphs_are_refused(source, tmp_path):
    with pytest.raises(MapError, match="not a street graph from OSMnx"):
        import_map(tmp_path / "out", graph=nx.path_graph(3))
    graph = osmnx.project_graph(osmnx.graph_from_xml(source))
    graph.graph["crs"] = "epsg:4326"
    with pytest.raises(MapError, match="do not fit its crs"):
        import_map(tmp_path / "out", graph=graph)
    assert not list(tmp_path.iterdir())
