"""Generated demand, judged by what the `sumo` binary makes of it."""

import gzip
import os
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import sumolib

from cosim_maps.demand import generate_demand
from cosim_maps.errors import MapError
from cosim_maps.opening import open_map
from cosim_maps.sumo_tools import run_tool

CACHE = Path(os.environ["COSIM_CACHE"])


def grid(folder, options=""):
    run_tool("netgenerate", f"--grid --grid.number 5 --grid.length 150 -o g.net.xml {options}".split(), folder)
    return open_map(folder / "g.net.xml", folder)


def demand_for(road_map, cache=CACHE, vehicles=None, pedestrians=None, seed=0, duration_s=600):
    return generate_demand(
        road_map, cache, vehicles=vehicles, pedestrians=pedestrians, seed=seed, duration_s=duration_s
    )


def simulate(road_map, demand, folder, end_s):
    """SUMO's summaries of vehicles and of persons from the 30th second on, as a function of column name."""
    files = ["-n", str(road_map.net_file), "-r", ",".join(map(str, demand.route_files))]
    outputs = ["--summary", "vehicles.xml", "--person-summary-output", "persons.xml"]
    run_tool("sumo", [*files, *demand.options, *outputs, "--end", str(end_s)], folder)
    vehicles, persons = (ElementTree.parse(folder / name).findall("step") for name in outputs[1::2])
    rows = [person.attrib | vehicle.attrib for vehicle, person in zip(vehicles, persons, strict=True)]
    return lambda column: np.array([float(row[column]) for row in rows[30:]])


def assert_holds_and_flows(road_map, demand, folder, end_s):
    column = simulate(road_map, demand, folder, end_s)
    assert column("running")[0] >= 0.98 * demand.vehicles > 0
    assert column("running").mean() == pytest.approx(demand.vehicles, rel=0.02)
    assert (column("walking") == demand.pedestrians).all()
    assert column("meanSpeed")[-60:].mean() > 3
    assert column("arrived")[-1] > 0


def test_counts_hold_for_as_long_as_asked(tmp_path):
    road_map = grid(tmp_path, "--sidewalks.guess --crossings.guess")
    demand = demand_for(road_map, tmp_path, vehicles=15, pedestrians=6, duration_s=7200)
    assert_holds_and_flows(road_map, demand, tmp_path, 7200)


@pytest.mark.parametrize("name", ["helsinki", "adlershof"])
def test_default_demand_flows_on_the_shipped_maps(name, tmp_path):
    road_map = open_map(name, CACHE)
    demand = demand_for(road_map)
    assert demand.pedestrians > 0
    assert_holds_and_flows(road_map, demand, tmp_path, 200)


@pytest.mark.parametrize(
    "name", ["arizona_interchange.osm.gz", "village_bavaria.osm", "west_oakland.osm.bz2", "fremantle_lefthand.osm"]
)
def test_default_demand_flows_on_awkward_maps(real_maps, name, tmp_path):
    road_map = open_map(real_maps / "osm" / name, CACHE)
    assert_holds_and_flows(road_map, demand_for(road_map), tmp_path, 300)


def test_routes_are_drivable_and_end_in_the_study_area(tmp_path):
    whole = open_map("adlershof", CACHE)
    west, south, east, north = whole.bounds_m
    middle = (west + east) / 2
    demand = demand_for(replace(whole, bounds_m=(west, south, middle, north)), tmp_path, pedestrians=0)
    net = sumolib.net.readNet(str(whole.net_file))
    routes = {route.get("edges") for route in ElementTree.parse(demand.route_files[0]).iter("route")}
    assert len(routes) > 1000
    for route in routes:
        edges = [net.getEdge(name) for name in route.split()]
        assert all(b in a.getAllowedOutgoing("passenger") for a, b in pairwise(edges))
        assert max(edges[0].getShape()[0][0], edges[-1].getShape()[-1][0]) < middle + 40


def test_people_walk_on_a_network_without_sidewalks_only_if_asked(tmp_path):
    road_map = grid(tmp_path)
    assert demand_for(road_map, tmp_path).pedestrians == 0
    demand = demand_for(road_map, tmp_path, vehicles=0, pedestrians=5)
    assert (simulate(road_map, demand, tmp_path, 900)("walking") == 5).all()


def test_what_the_map_cannot_hold_is_refused(tmp_path):
    road_map = grid(tmp_path, "--default.disallow pedestrian")
    with pytest.raises(MapError, match="5000 vehicles do not fit"):
        demand_for(road_map, tmp_path, vehicles=5000)
    with pytest.raises(MapError, match="no connected footways"):
        demand_for(road_map, tmp_path, pedestrians=1)
    road_map = grid(tmp_path, "--sidewalks.guess --crossings.guess")
    with pytest.raises(MapError, match="9000 pedestrians do not fit"):
        demand_for(road_map, tmp_path, pedestrians=9000)
    with pytest.raises(MapError, match="a run this long"):
        demand_for(road_map, tmp_path, duration_s=1e10)


def test_a_packed_network_gives_the_same_demand_whatever_its_name(tmp_path):
    road_map = grid(tmp_path, "--sidewalks.guess --crossings.guess")
    (tmp_path / "packed").write_bytes(gzip.compress(road_map.net_file.read_bytes()))
    plain, packed = (demand_for(each, tmp_path) for each in (road_map, open_map(tmp_path / "packed", tmp_path)))
    assert [file.read_bytes() for file in plain.route_files] == [file.read_bytes() for file in packed.route_files]


def test_a_damaged_cache_is_rebuilt(tmp_path):
    road_map = grid(tmp_path, "--sidewalks.guess --crossings.guess")
    good = [file.read_bytes() for file in demand_for(road_map, tmp_path).route_files]
    for file in tmp_path.glob("demand/*/*"):
        file.write_bytes(file.read_bytes()[:100])
    assert [file.read_bytes() for file in demand_for(road_map, tmp_path).route_files] == good
