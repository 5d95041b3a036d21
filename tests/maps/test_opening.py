"""SUMO's own files, imported folders and the cache."""

import gzip
import json
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import sumolib

from cosim_maps import convert, import_map, open_map, sumo_tools
from cosim_maps.errors import MapError
from cosim_maps.geometry import load_geometry
from cosim_maps.importing import describe
from cosim_maps.sites import place_sites


@pytest.fixture(scope="module")
def imported(town_file, tmp_path_factory):
    out = tmp_path_factory.mktemp("imports") / "my town, 城"
    return import_map(out, file=town_file, bbox=(11.001, 48.001, 11.007, 48.007), rsus=5, base_stations=2)


@pytest.fixture
def folder(imported, tmp_path):
    return shutil.copytree(imported.net_file.parent, tmp_path / "moved")


@pytest.fixture
def scenario(tmp_path):
    """A user's scenario: gzipped, far from the origin, without a projection, and with an included file."""
    folder = tmp_path / "my scenario"
    folder.mkdir()
    grid = ["--grid", "--grid.number=3", "--offset.x=50000", "--offset.y=-7000", "-o", "grid.net.xml.gz"]
    sumo_tools.run_tool("netgenerate", grid, folder)
    (folder / "my cars.rou.xml").write_text('<routes><include href="more.xml"/></routes>')
    (folder / "more.xml").write_text("<routes/>")
    (folder / "run.sumocfg").write_text(
        "<configuration><input><net-file>grid.net.xml.gz</net-file>"
        '<route-files value="my%20cars.rou.xml"/></input></configuration>'
    )
    return folder


@pytest.mark.parametrize(
    ("name", "lonlat"),
    [
        ("helsinki", (24.944, 60.172)),
        ("portland", (-122.681, 45.52)),
        ("adlershof", (13.53, 52.43)),
        ("porto", (-8.613, 41.15)),
        ("maia", (-8.611, 41.224)),
    ],
)
def test_shipped_maps_lie_in_their_cities(name, lonlat, map_cache):
    road_map = open_map(name, map_cache)
    centre = road_map.to_lonlat(*np.reshape(road_map.bounds_m, (2, 2)).mean(axis=0))
    assert centre == pytest.approx(lonlat, abs=0.01)
    assert "OpenStreetMap" in road_map.credit


def test_a_cached_map_opens_without_the_heavy_libraries(town, town_file):
    script = f"""
import os, sys, cosim_maps
assert "numpy" not in sys.modules
from pathlib import Path
from cosim_maps import sites, sumo_tools
before = dict(os.environ)
sites.place_sites(cosim_maps.open_map({str(town_file)!r}, Path({str(town.net_file.parents[2])!r})))
assert sumo_tools.environment()["SUMO_HOME"] != os.environ["SUMO_HOME"] and dict(os.environ) == before
assert not {{"osmium", "osmnx", "shapely", "sumolib", "matplotlib", "pyproj", "sumo"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True, env=os.environ | {"SUMO_HOME": "another"})


def test_concurrent_opens_import_once(town_file, tmp_path, monkeypatch):
    calls = []
    monkeypatch.setattr(convert, "run_tool", lambda *args: (calls.append(args), sumo_tools.run_tool(*args)))
    with ThreadPoolExecutor(4) as pool:
        maps = list(pool.map(open_map, [town_file] * 4, [tmp_path] * 4))
    assert len(calls) == len({road_map.fingerprint for road_map in maps}) == 1


@pytest.mark.parametrize("file", ["map.json", "network.net.xml", "geometry.npz"])
def test_a_damaged_cache_is_rebuilt(town, town_file, tmp_path, file):
    cache = shutil.copytree(town.net_file.parents[2], tmp_path / "cache")
    (damaged,) = cache.rglob(file)
    damaged.write_bytes(damaged.read_bytes()[:50])
    assert open_map(town_file, cache).fingerprint == town.fingerprint


def test_a_scenario_keeps_its_coordinates_and_its_folder(scenario, tmp_path):
    before = sorted(scenario.iterdir())
    road_map = open_map(scenario / "run.sumocfg", tmp_path / "cache")
    assert road_map.config_file == scenario / "run.sumocfg"
    assert road_map.bounds_m == tuple(sumolib.net.readNet(str(road_map.net_file)).getBoundary())
    assert road_map.bounds_m[:2] == (50_000, -7000)
    assert np.isnan(road_map.to_lonlat(np.zeros(3), np.zeros(3))).all()
    assert (road_map.credit, road_map.buildings.starts.tolist()) == ("", [0])
    assert "west, south, east, north" not in describe(road_map, place_sites(road_map))
    assert sorted(scenario.iterdir()) == before


@pytest.mark.parametrize("file", ["run.sumocfg", "my cars.rou.xml", "more.xml"])
def test_the_fingerprint_follows_every_input_of_a_scenario(scenario, tmp_path, file):
    before = open_map(scenario / "run.sumocfg", tmp_path / "cache").fingerprint
    (scenario / file).write_text((scenario / file).read_text() + "\n")
    assert open_map(scenario / "run.sumocfg", tmp_path / "cache").fingerprint != before


def test_broken_sumo_files_are_named(scenario, tmp_path):
    (scenario / "my cars.rou.xml").unlink()
    with pytest.raises(MapError, match=r"my cars\.rou\.xml does not exist"):
        open_map(scenario / "run.sumocfg", tmp_path)
    (scenario / "cut.net.xml").write_bytes(gzip.decompress((scenario / "grid.net.xml.gz").read_bytes())[:-99])
    with pytest.raises(MapError, match=r"cut\.net\.xml is cut short"):
        open_map(scenario / "cut.net.xml", tmp_path)
    with pytest.raises(MapError, match="Name the map file itself"):
        open_map(scenario.parent, tmp_path)
    with pytest.raises(MapError, match="shipped map: helsinki, portland, adlershof"):
        open_map("helsinky", tmp_path)


def test_a_folder_stands_for_its_one_scenario(scenario, tmp_path):
    (scenario / "osm.netccfg").write_text("<configuration/>")
    (scenario / "._run.sumocfg").write_bytes(b"\0")  # as macOS leaves in archives
    assert open_map(scenario, tmp_path / "cache").config_file == scenario / "run.sumocfg"
    shutil.copy(scenario / "run.sumocfg", scenario / "rush hour.sumocfg")
    with pytest.raises(MapError, match=r"Name one: run\.sumocfg, rush hour\.sumocfg"):
        open_map(scenario, tmp_path / "cache")


def test_a_real_scenario(real_maps, map_cache):
    road_map = open_map(real_maps / "sumo" / "bologna" / "run.sumocfg", map_cache)
    assert road_map.bounds_m == pytest.approx((0, 0, 1817.58, 1350.19), abs=1)


def test_an_import_can_be_moved_and_keeps_its_area_and_sites(imported, folder, tmp_path):
    road_map = open_map(folder, tmp_path / "cache")
    assert road_map.fingerprint == imported.fingerprint
    corners = road_map.to_lonlat(road_map.bounds_m[::2], road_map.bounds_m[1::2])
    assert np.ravel(corners) == pytest.approx([11.001, 11.007, 48.001, 48.007], abs=3e-4)
    assert "Улица 0" not in road_map.streets.names
    assert (folder / "preview.png").read_bytes().startswith(b"\x89PNG")

    sites = place_sites(road_map)
    summary = describe(road_map, sites)
    assert (summary["RSUs"], summary["base stations"], summary["building outlines"]) == ("5", "2", "3")
    more_rsus, no_stations = place_sites(road_map, rsus=9), place_sites(road_map, base_stations=0)
    np.testing.assert_array_equal(more_rsus.xy_m[9:], sites.xy_m[5:])
    np.testing.assert_array_equal(no_stations.xy_m, sites.xy_m[:5])


def test_an_edit_to_an_imported_network_is_noticed(imported, folder, tmp_path):
    net = folder / "network.net.xml"
    net.write_bytes(net.read_bytes().replace(b"Column 2", b"High Street"))
    edited = open_map(folder, tmp_path / "cache")
    assert edited.fingerprint != imported.fingerprint
    assert "High Street" in edited.streets.names
    assert len(edited.buildings.rings()) == 3


@pytest.mark.parametrize(
    ("file", "good", "bad"),
    [
        ("sites.json", b'"links": [[0', b'"links": [[90'),
        ("sites.json", b'"xy_m": [[', b'"xy_m": [' + b"[NaN, 0], " * 6 + b'[0, 0]], "was": [['),
        ("geometry.npz", b"PK\x01\x02-\x03-", b"PK\x01\x02-\x03x"),
        ("network.net.xml", b' x="', b' q="'),
    ],
)
def test_a_damaged_folder_is_named(folder, tmp_path, file, good, bad):
    (folder / file).write_bytes((folder / file).read_bytes().replace(good, bad))
    with pytest.raises(MapError, match=file):
        place_sites(open_map(folder, tmp_path))


def test_an_error_in_a_network_is_given_its_line(folder, tmp_path):
    lines = (folder / "network.net.xml").read_bytes().splitlines()
    (folder / "network.net.xml").write_bytes(b"\n".join([*lines[:-1], b"<<", lines[-1]]))
    with pytest.raises(MapError, match=f"line {len(lines)},"):
        open_map(folder, tmp_path)


def test_an_import_may_not_hide_behind_a_shipped_map(town_file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(MapError, match="shipped map of that name"):
        import_map("helsinki", file=town_file)


def test_a_folder_of_another_format_is_refused(folder, tmp_path):
    (folder / "map.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(MapError, match="format 99"):
        open_map(folder, tmp_path)


def test_an_import_fills_an_empty_folder_and_never_a_used_one(town_file, tmp_path):
    fingerprint = import_map(tmp_path, file=town_file, rsus=3).fingerprint
    with pytest.raises(MapError, match="already exists"):
        import_map(tmp_path, file=town_file, rsus=4)
    assert open_map(tmp_path, tmp_path / "cache").fingerprint == fingerprint


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"bbox": (48.001, 11.001, 48.007, 11.007)}, "seem swapped"),
        ({"bbox": (11.007, 48.001, 11.001, 48.007)}, "smaller corner first"),
        ({"bbox": (11.0, 48.0, float("nan"), 49.0)}, "not west,south,east,north"),
        ({"bbox": (1, 2, 3, 4)}, "The map covers 11.00000,48.00000,11.00800,48.00800"),
        ({"rsus": 20_000}, "between 0 and 10,000"),
    ],
)
def test_a_failed_import_leaves_nothing(town_file, tmp_path, arguments, message):
    with pytest.raises(MapError, match=message):
        import_map(tmp_path / "out", file=town_file, **arguments)
    assert not list(tmp_path.iterdir())


def test_a_full_disk_is_reported(town_file, tmp_path, monkeypatch):
    def full(*_, **__):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(np, "savez_compressed", full)
    with pytest.raises(MapError, match="No space left"):
        import_map(tmp_path / "out", file=town_file)
    assert not list(tmp_path.iterdir())


def test_geometry_survives_saving(town, tmp_path):
    town.save_geometry(tmp_path / "geometry")
    loaded = load_geometry(tmp_path / "geometry")
    np.testing.assert_equal(vars(loaded), {field: getattr(town, field) for field in vars(loaded)})


@pytest.mark.skipif(os.name == "nt", reason="stands in for SUMO with a shell script")
def test_a_missing_system_library_gets_the_line_that_installs_it(tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    loader = "error while loading shared libraries: libGL.so.1: cannot open shared object file: No such file"
    (tmp_path / "bin" / "netconvert").write_text(f"#!/bin/sh\necho '{loader}' >&2\nexit 127\n")
    (tmp_path / "bin" / "netconvert").chmod(0o755)
    monkeypatch.setattr(sumo_tools, "sumo_home", lambda: tmp_path)
    with pytest.raises(MapError, match=re.escape("libGL.so.1") + ".*apt-get install libgl1"):
        sumo_tools.run_tool("netconvert", [], tmp_path)


def test_a_config_that_would_only_save_itself_is_refused(tmp_path):
    (tmp_path / "a.sumocfg").write_text('<configuration><save-configuration value="b.sumocfg"/></configuration>')
    with pytest.raises(MapError, match="only writes a file"):
        open_map(tmp_path / "a.sumocfg", tmp_path / "cache")
