import gzip

import numpy as np
import pytest
import shapely

import cosim
from cosim_maps import open_map, polygons, sumo_tools
from cosim_maps.buildings import height_m
from cosim_maps.errors import MapError
from cosim_maps.geometry import load_geometry


@pytest.mark.parametrize(
    ("tags", "expected_m"),
    [
        ({"height": "12.5", "building:levels": "9"}, 12.5),
        ({"height": "12,5 m"}, 12.5),
        ({"height": "100 ft"}, 30.48),
        ({"height": "10'6\""}, 3.2004),
        ({"height": "tall", "building:levels": "4"}, 12),
        ({"building:levels": "0"}, np.nan),
        ({}, np.nan),
    ],
)
def test_heights_as_mappers_write_them(tags, expected_m):
    assert height_m(tags) == pytest.approx(expected_m, nan_ok=True)


def test_every_ring_has_its_buildings_height(town_xml, tmp_path):
    text = town_xml().replace('v="multipolygon"/>', 'v="multipolygon"/><tag k="height" v="21"/>')
    (tmp_path / "town.osm").write_text(text, encoding="utf-8")
    np.testing.assert_equal(open_map(tmp_path / "town.osm", tmp_path).building_height_m, [21, 21, np.nan])


def test_geometry_stored_without_heights_opens(town, tmp_path):
    town.save_geometry(tmp_path / "new.npz")
    with np.load(tmp_path / "new.npz") as saved:
        np.savez(tmp_path / "old.npz", **{name: saved[name] for name in saved if name != "building_height_m"})
    np.testing.assert_equal(load_geometry(tmp_path / "old.npz").building_height_m, [np.nan] * 3)


def scenario_with(town, folder, polygons_xml=None):
    """A scenario on the town's roads whose polygons are in shapes.xml.gz."""
    if polygons_xml is not None:
        (folder / "shapes.xml.gz").write_bytes(gzip.compress(f"<additional>{polygons_xml}</additional>".encode()))
    (folder / "cars.xml").write_text('<routes><flow id="f" from="-10#0" to="-10#3" end="99" period="3"/></routes>')
    (folder / "run.sumocfg").write_text(
        f'<configuration><net-file value="{town.net_file}"/><route-files value="cars.xml"/>'
        '<additional-files value="shapes.xml.gz"/></configuration>'
    )
    return folder / "run.sumocfg"


@pytest.mark.parametrize("options", [[], ["--osm.keep-full-type", "--all-attributes"], ["--proj.plain-geo"]])
def test_polyconverts_buildings_lie_where_the_maps_own_do(town, town_xml, tmp_path, options):
    text = town_xml().replace('v="yes"/></way>', 'v="yes"/><tag k="building:levels" v="5"/></way>')
    (tmp_path / "town.osm").write_text(text, encoding="utf-8")
    types = sumo_tools.sumo_home() / "data" / "typemap" / "osmPolyconvert.typ.xml"
    files = ["--osm-files=town.osm", f"--net-file={town.net_file}", f"--type-file={types}", "-o", "shapes.xml.gz"]
    sumo_tools.run_tool("polyconvert", [*files, "--osm.merge-relations=1", *options], tmp_path)
    road_map = open_map(scenario_with(town, tmp_path), tmp_path)
    found, expected = (
        sorted(map(shapely.LinearRing, each.buildings.rings()), key=lambda ring: ring.length)
        for each in (road_map, town)
    )
    assert shapely.is_ccw(found).tolist() == [False, True, True]  # the courtyard, the house and the block
    assert shapely.hausdorff_distance(found, expected).max() < 0.15
    assert np.nansum(road_map.building_height_m) == (15 if "--all-attributes" in options else 0)


def test_only_polygons_with_walls_are_buildings(town, tmp_path):
    config = scenario_with(
        town,
        tmp_path,
        """<poly id="open and clockwise" type="building" height="9" shape="0,0,2 0,10,2 10,10,2 10,0,2"/>
        <poly id="twice" type="building.yes" shape="10,10 0,10 0,0 10,0 10,10"/>
        <poly id="tower" type="building" height="50" shape="4,4 6,4 6,6 4,6"/>
        <poly id="cut by the edge" type="building" fill="0" shape="0,0 0,60 60,60"/>
        <poly id="bow tie" type="building.school" shape="20,0 30,10 30,0 20,10"/>
        <poly id="park" type="leisure.park" shape="0,0 0,90 90,90"><param key="building" value="yes"/></poly>
        <poly id="lawn" type="inner" shape="-5,-5 -5,50 50,50 50,-5"/>
        <poly id="roof" type="building.roof" shape="0,0 0,80 80,80"/>
        <poly id="cellar" type="building" shape="0,0 0,70 70,70"><param key="location" value="underground"/></poly>
        <poly id="wall" type="building" shape="0,0 5,5 0,0"/>
        <poly id="far" type="building" shape="9000,0 9000,9 9009,9"/>""",
    )
    road_map = open_map(config, tmp_path)
    rings = [shapely.LinearRing(ring) for ring in road_map.buildings.rings()]
    assert [(shapely.Polygon(ring).area, ring.is_ccw) for ring in rings] == [
        (100, True),
        (4, True),
        (25, True),
        (25, True),
    ]
    np.testing.assert_equal(road_map.building_height_m, [9, 50, np.nan, np.nan])
    assert open_map(scenario_with(town, tmp_path, ""), tmp_path).buildings.rings() == []


def test_bad_polygon_files_name_the_cause(town, tmp_path, monkeypatch):
    config = scenario_with(town, tmp_path, '<poly id="hall" type="building" shape="0;0 1;1 1;0"/>')
    with pytest.raises(MapError, match="the polygon hall needs a shape"):
        open_map(config, tmp_path)
    monkeypatch.setitem(polygons.MAX_FILE_MB, "gz", 0)
    with pytest.raises(MapError, match="over the limit"):
        open_map(config, tmp_path)


def test_a_polygon_blocks_the_paths_that_cross_it(town, tmp_path):
    (tmp_path / "sites.csv").write_text("x_m,y_m\n100,100\n")
    settings = {"sites.rsus": tmp_path / "sites.csv", "sites.base_stations": 0, "traffic.warmup_s": 20}
    snr_db = {}
    for kind in ("building", "water"):
        config = scenario_with(town, tmp_path, f"""<poly id="a" type="{kind}" shape="-50,30 700,30 700,60 -50,60"/>
            <poly id="b" type="building" shape="400,400 420,400 420,420"/>""")  # fmt: skip
        run = cosim.run(map=config, steps=3, set=settings, out=tmp_path / kind)
        assert len(run.geometry.buildings.rings()) == 1 + (kind == "building")
        snr_db[kind] = run.devices.snr_db.median()
    assert snr_db["building"] < snr_db["water"] - 10
