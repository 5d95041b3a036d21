"""What becomes of an OpenStreetMap file, read back with SUMO's own sumolib."""

import bz2
import gzip

import networkx as nx
import numpy as np
import osmium
import pyproj
import pytest
import shapely
import sumolib

from cosim_maps import convert, import_map, open_map, opening, study_area
from cosim_maps.convert import drives_on_left
from cosim_maps.errors import MapError
from cosim_maps.geometry import inside
from cosim_maps.osm import has_more_roads, read_osm
from cosim_maps.sites import place_sites


def read(road_map, **options):
    return sumolib.net.readNet(str(road_map.net_file), **options)


def opened(text, folder):
    (folder / "map.osm").write_text(text, encoding="utf-8")
    return open_map(folder / "map.osm", folder / "cache")


def test_junctions_stand_where_the_map_puts_them(town):
    x_m, y_m = read(town).getNode("-123").getCoord()
    assert town.to_lonlat(x_m, y_m) == pytest.approx((11.006, 48.004), abs=2e-7)
    assert town.from_lonlat(11.006, 48.004) == pytest.approx((x_m, y_m), abs=0.02)


def test_streets_appear_once_with_their_names_and_true_lengths(town):
    start, end = town.streets.segments(lowest_rank=2)
    true_m = pyproj.Geod(ellps="WGS84").inv(11.0, 48.004, 11.008, 48.004)[2]
    assert np.hypot(*(end - start).T).sum() == pytest.approx(true_m, rel=1e-3)
    assert set(town.streets.names[town.streets.rank == 2]) == {"Улица 2"}


def test_the_network_has_sidewalks_crossings_actuated_signals_and_turn_restrictions(town):
    net = read(town, withPrograms=True, withPedestrianConnections=True, withInternal=True)
    streets = net.getEdges(withInternal=False)
    assert all(edge.getLane(0).getPermissions() == {"pedestrian"} for edge in streets)
    assert any(edge.getFunction() == "crossing" for edge in net.getEdges())
    (signal,) = net.getTrafficLights()
    assert signal.getPrograms()["0"].getType() == "actuated"

    def turns(junction):
        return sum(
            after.getName().startswith("Column")
            for edge in streets
            if edge.getName() == "Улица 2" and edge.getToNode().getID() == junction
            for after in edge.getAllowedOutgoing("passenger")
        )

    assert (turns("-121"), turns("-122")) == (4, 3)


def test_buildings_have_their_true_areas_and_courtyards(town):
    def square_m2(side):
        lon, lat = 11.004 + np.array([0, side, side, 0]), 48.004 + np.array([0, 0, side, side])
        return pyproj.Geod(ellps="WGS84").polygon_area_perimeter(lon, lat)[0]

    rings = town.buildings.rings()
    assert all((ring[0] == ring[-1]).all() for ring in rings)
    signed_m2 = [shapely.Polygon(r).area * (1 if shapely.LinearRing(r).is_ccw else -1) for r in rings]
    expected = [-square_m2(0.0008), square_m2(0.001), square_m2(0.0016)]
    assert sorted(signed_m2) == pytest.approx(expected, rel=2e-3)


def test_only_buildings_near_a_box_are_read(town_file):
    assert -30 in read_osm(town_file, (11.01, 48.01, 11.02, 48.02)).walls
    assert -30 not in read_osm(town_file, (11.1, 48.1, 11.2, 48.2)).walls


@pytest.mark.parametrize("tags", ['v="roof"', 'v="no"', 'v="yes"/><tag k="layer" v="-1"'])
def test_what_has_no_walls_above_ground_is_no_building(town_xml, tmp_path, tags):
    assert opened(town_xml().replace('v="yes"', tags), tmp_path).buildings.rings() == []


@pytest.mark.parametrize("packing", ["gz", "bz2", "pbf", "bom"])
def test_every_format_gives_the_same_map_whatever_its_name(town, town_file, tmp_path, packing):
    folder = tmp_path / "地图, my maps"
    folder.mkdir()
    path = folder / "town"
    if packing == "pbf":
        source = osmium.FileProcessor(town_file)
        with osmium.SimpleWriter(osmium.io.File(str(path), "pbf"), header=source.header) as writer:
            for item in source:
                writer.add(item)
    else:
        pack = {"gz": gzip.compress, "bz2": bz2.compress, "bom": lambda data: b"\xef\xbb\xbf" + data}[packing]
        path.write_bytes(pack(town_file.read_bytes()))
    assert open_map(path, folder / "cache").fingerprint == town.fingerprint


@pytest.mark.parametrize("bbox", [None, (11.001, 48.001, 11.007, 48.007)])
def test_what_josm_deleted_stays_deleted(town_xml, tmp_path, bbox):
    text = town_xml().replace('<way id="-11">', "<way id='-11' action='delete'>")
    (tmp_path / "edited.osm.bz2").write_bytes(bz2.compress(text.encode()))
    road_map = import_map(tmp_path / "out", file=tmp_path / "edited.osm.bz2", bbox=bbox)
    names = {edge.getName() for edge in read(road_map).getEdges()}
    assert "Улица 3" in names
    assert "Улица 1" not in names


def test_a_clipped_extract_with_missing_nodes_opens(town_xml, tmp_path):
    gone = ('<node id="-104"', '<node id="-122"', '<node id="-201"')
    road_map = opened("\n".join(x for x in town_xml().splitlines() if not x.startswith(gone)), tmp_path)
    assert {f"Улица {row}" for row in range(5)} <= set(road_map.streets.names)
    assert len(road_map.buildings.rings()) == 2


@pytest.mark.parametrize("bounds", [True, False])
def test_a_way_that_runs_far_out_does_not_stretch_the_study_area(town_xml, tmp_path, bounds):
    nodes = "".join(f'<node id="{i}" lat="48.004" lon="{11.008 + 0.02 * i}"/>' for i in range(1, 6))
    refs = "".join(f'<nd ref="{i}"/>' for i in [-124, 1, 2, 3, 4, 5])
    way = f'<way id="1">{refs}<tag k="highway" v="primary"/></way>'
    road_map = opened(town_xml(bounds=bounds, extra=nodes + way), tmp_path)
    lon, _ = road_map.to_lonlat(*place_sites(road_map, 12, 2).xy_m.T)
    assert lon.max() < 11.0095
    if bounds:  # the way ends at its first node outside
        assert road_map.to_lonlat(*road_map.streets.vertices_m.T)[0].max() == pytest.approx(11.028)


@pytest.mark.parametrize(
    ("lon", "lat", "override", "left"),
    [(115.75, -32.05, None, True), (11.0, 48.0, None, False), (11.0, 48.0, True, True), (-1, 52, False, False)],
)
def test_cars_keep_to_the_side_of_their_country(town_xml, tmp_path, lon, lat, override, left):
    (tmp_path / "map.osm").write_text(town_xml(lon, lat), encoding="utf-8")
    road_map = import_map(tmp_path / "out", file=tmp_path / "map.osm", left_hand=override)
    net = read(road_map)
    (eastward,) = (e for e in net.getNode("-121").getOutgoing() if e.getToNode().getID() == "-122")
    north_of_centre = eastward.getLane(1).getShape()[0][1] > net.getNode("-121").getCoord()[1]
    assert north_of_centre == road_map.left_hand == left
    assert road_map.to_lonlat(*net.getNode("-122").getCoord()) == pytest.approx((lon + 0.004, lat + 0.004))


KEEP_LEFT = {
    "Sheung Shui": (114.128, 22.501), "Macau": (113.543, 22.198), "Nong Khai": (102.742, 17.878),
    "Georgetown": (-58.155, 6.801), "Paramaribo": (-55.17, 5.85), "Windhoek": (17.08, -22.56),
    "Maputo": (32.58, -25.96), "Kampala": (32.58, 0.31), "Dover": (1.31, 51.13), "Dublin": (-6.26, 53.35),
    "Tokyo": (139.69, 35.68), "Singapore": (103.85, 1.29), "Delhi": (77.2, 28.6), "Nicosia": (33.36, 35.16),
    "Auckland": (174.76, -36.85), "Jayapura": (140.7, -2.53), "Lahore": (74.35, 31.52),
    "Valletta": (14.51, 35.9), "Kingston": (-76.79, 18.0), "Charlotte Amalie": (-64.93, 18.34),
}  # fmt: skip
KEEP_RIGHT = {
    "Futian, Shenzhen": (114.055, 22.535), "Zhuhai": (113.55, 22.25), "Vientiane": (102.61, 17.97),
    "Yangon": (96.16, 16.84), "Cayenne": (-52.33, 4.93), "Luanda": (13.23, -8.84), "Kigali": (30.06, -1.95),
    "Lubumbashi": (27.48, -11.66), "Calais": (1.85, 50.95), "Gibraltar": (-5.353, 36.14),
    "Busan": (129.07, 35.18), "Taipei": (121.56, 25.04), "Kabul": (69.2, 34.55), "Manila": (120.98, 14.6),
    "Antananarivo": (47.52, -18.88), "San Juan": (-66.1, 18.46), "Pago Pago": (-170.7, -14.28),
}  # fmt: skip


def test_the_side_of_the_road_is_right_near_borders():
    cities = KEEP_LEFT | KEEP_RIGHT
    left = drives_on_left(*np.transpose(list(cities.values())))
    assert {city for city, is_left in zip(cities, left, strict=True) if is_left} == set(KEEP_LEFT)


BAD_MAPS = {
    "empty": (lambda town: b"", "is empty"),
    "cut short": (lambda town: town[:3000], "cut short"),
    "gz cut short": (lambda town: gzip.compress(town)[:-200], "cut short"),
    "pbf cut short": (lambda town: b"\0\0\0\x0d\x0a\x09OSMHeader\x18\x70", "cut short"),
    "picture": (lambda town: b"\x89PNG\r\n\x1a\n\0\0", "in another format"),
    "error page": (lambda town: b"<!DOCTYPE html><html><body><p>rate_limited<br>", "web page"),
    "modern error page": (lambda town: b"<!doctype html><html lang=en>", "web page"),
    "json": (lambda town: b'{"elements": []}', "is JSON"),
    "bz2 cut short": (lambda town: bz2.compress(town)[:-20], "cut short"),
    "nothing packed": (lambda town: gzip.compress(b""), "cut short"),
    "odd encoding": (lambda town: town.replace(b"UTF-8", b"GBK"), "encodings are not supported"),
    "partial reply": (lambda town: town.replace(b"</osm>", b"<remark>late</remark></osm>"), "incomplete"),
    "no objects": (lambda town: b'<osm version="0.6"/>', "no nodes"),
    "no ways": (lambda town: town.split(b"<way")[0] + b"</osm>", "no roads"),
    "paths": (lambda town: town.replace(b"residential", b"path").replace(b"primary", b"path"), "no roads"),
    "routes": (lambda town: b"<routes/>", "holds <routes>"),
    "too wide": (lambda town: town.replace(b'lon="11.008', b'lon="15.008'), "over the limit"),
}  # fmt: skip


@pytest.mark.parametrize("fault", BAD_MAPS)
def test_a_bad_map_gets_a_message_and_leaves_nothing(town_file, tmp_path, fault):
    spoil, message = BAD_MAPS[fault]
    (tmp_path / "bad.osm").write_bytes(spoil(town_file.read_bytes()))
    with pytest.raises(MapError, match=message):
        import_map(tmp_path / "out", file=tmp_path / "bad.osm")
    assert list(tmp_path.iterdir()) == [tmp_path / "bad.osm"]


def test_a_file_over_the_limit_is_refused_unread(tmp_path, monkeypatch):
    monkeypatch.delattr(opening, "content_hash")
    with (tmp_path / "planet.osm.pbf").open("wb") as file:
        file.write(b"\0\0\0\x0d\x0a\x09OSMHeader")
        file.truncate(201_000_000)
    with pytest.raises(MapError, match="limit of 200 MB"):
        open_map(tmp_path / "planet.osm.pbf", tmp_path)


def test_too_many_roads_are_refused_before_they_are_read(town_file, tmp_path, monkeypatch):
    assert not has_more_roads(town_file, 12)
    monkeypatch.setattr(study_area, "MAX_ROADS", 11)
    monkeypatch.delattr(convert, "read_osm")
    with pytest.raises(MapError, match="over the limit"):
        open_map(town_file, tmp_path)


def test_most_walks_on_the_sample_map_have_a_route(map_cache):
    edges = [edge for edge in read(open_map("helsinki", map_cache)).getEdges() if edge.allows("pedestrian")]
    graph = nx.Graph((edge.getFromNode(), edge.getToNode()) for edge in edges)
    connected = max(nx.connected_components(graph), key=len)
    assert np.mean([edge.getFromNode() in connected for edge in edges]) > 0.9


@pytest.mark.parametrize(
    "name",
    [
        "portland_crop.osm.gz",
        "luxembourg_josm.osm.gz",
        "moscow_deleted_ways.osm.gz",
        "fremantle_lefthand.osm",
        "arizona_interchange.osm.gz",
        "west_oakland.osm.bz2",
        "village_bavaria.osm",
    ],
)
def test_real_maps(real_maps, map_cache, name):
    road_map = open_map(real_maps / "osm" / name, map_cache)
    sites = place_sites(road_map)
    assert inside(sites.xy_m, road_map.bounds_m).all()
    assert road_map.left_hand == ("lefthand" in name)
    if "deleted" in name:
        assert not [edge for edge in read(road_map).getEdges() if edge.getType() == "highway.secondary"]
    if "portland" in name:
        assert 36 <= (~sites.is_base_station).sum() <= 44
