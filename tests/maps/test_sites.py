import json
from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree

from cosim_maps import open_map
from cosim_maps.backhaul import mesh
from cosim_maps.errors import MapError
from cosim_maps.geometry import MAIN_ROAD, STREET, Projection, Streets, extent, inside, pack
from cosim_maps.sites import Sites, grid_sites, place_sites


def with_roads(road_map, lines, ranks):
    streets = Streets(*pack(np.array(lines, float)), np.array([""] * len(lines)), np.array(ranks, np.int8))
    return replace(road_map, streets=streets, bounds_m=extent(streets.vertices_m))


def test_rsus_divide_a_straight_main_road_evenly(town):
    road_map = with_roads(town, [[(0, 0), (6000, 0)], [(0, 0), (0, 900)]], [MAIN_ROAD, STREET])
    xy_m = place_sites(road_map, 12, 0).xy_m
    assert (xy_m[:, 1] == 0).all()
    assert np.sort(xy_m[:, 0]) == pytest.approx(250 + 500 * np.arange(12), abs=5)


def test_without_main_roads_rsus_use_the_streets(town):
    road_map = with_roads(town, [[(0, 0), (0, 900)]], [STREET])
    assert place_sites(road_map, 3, 0).xy_m[:, 1] == pytest.approx([150, 450, 750], abs=15)


def test_rsus_stand_on_main_roads_and_cover_them(map_cache):
    road_map = open_map("helsinki", map_cache)
    sites = place_sites(road_map)
    rsus = sites.xy_m[~sites.is_base_station]
    ends = np.stack(road_map.streets.segments(MAIN_ROAD), axis=1)
    assert shapely.distance(shapely.points(rsus), shapely.multilinestrings(ends)).max() < 0.01
    assert KDTree(rsus).query(ends.reshape(-1, 2))[0].max() < 200
    np.testing.assert_equal(vars(sites), vars(place_sites(road_map)))


def test_default_base_stations_cover_a_large_map(town):
    lines = [[(0, y), (9000, y + 500)] for y in range(0, 7000, 700)]
    sites = place_sites(with_roads(town, lines, [STREET] * len(lines)))
    on_roads = shapely.get_coordinates(shapely.segmentize(shapely.multilinestrings(lines), 20))
    assert KDTree(sites.xy_m[sites.is_base_station]).query(on_roads)[0].max() <= 1500
    assert sites.is_base_station.sum() <= 20


@given(rsus=st.integers(1, 150), stations=st.integers(0, 5))
def test_any_number_of_sites_is_placed_apart_and_inside(town, rsus, stations):
    sites = place_sites(town, rsus, stations)
    assert sites.is_base_station.tolist() == [False] * rsus + [True] * stations
    assert len(set(sites.names)) == rsus + stations
    assert len(np.unique(sites.xy_m[:rsus], axis=0)) == rsus
    assert inside(sites.xy_m, extent(np.reshape(town.bounds_m, (2, 2)), margin=0.01)).all()


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 3)), min_size=3, max_size=60), st.booleans())
def test_no_single_link_splits_the_backhaul(cells, in_one_line):
    xy_m = 5e6 + np.array(cells) * [3000.0, 0 if in_one_line else 200]  # many share a mast
    graph = nx.Graph(mesh(xy_m).tolist())
    assert len(graph) == len(cells)
    assert nx.is_k_edge_connected(graph, 2)


def test_neighbours_are_few_hops_apart(town):
    sites = place_sites(town, 60, 1)
    hops = dict(nx.all_pairs_shortest_path_length(nx.Graph(sites.links.tolist())))
    nearest = KDTree(sites.xy_m).query(sites.xy_m, k=4)[1]
    assert max(hops[site][other] for site, *others in nearest for other in others) <= 2
    assert len(sites.links) < 3 * len(sites.names)


def test_a_grid_is_a_lattice():
    sites = grid_sites(4, 3, 250, (100, 50))
    assert sites.xy_m[[0, 1, 4, 11]].tolist() == [[100, 50], [350, 50], [100, 300], [850, 550]]
    assert nx.is_isomorphic(nx.Graph(sites.links.tolist()), nx.grid_2d_graph(4, 3))
    assert (np.hypot(*np.diff(sites.xy_m[sites.links], axis=1)[:, 0].T) == 250).all()
    assert grid_sites(1, 1, 1, (0, 0)).links.shape == (0, 2)


def point(lon, lat, **properties):
    return {"type": "Feature", "properties": properties, "geometry": {"type": "Point", "coordinates": [lon, lat]}}


SAME_SITES = {
    "clean": "name,kind,lon,lat\nMast,base_station,11.004,48.004\nSüd,rsu,11.002,48.001\n,,11.006,48.007\n",
    "spreadsheet": "\ufeffOur sites, 2024;;;\r\n;;;\r\nLatitude ;LONGITUDE;Name;Kind;\r\n"
    "48,004;11,004;Mast;Base station;\r\n\r\n48,001;11,002;Süd;RSU;\r\n48,007;11,006\r\n;;;\r\n",
    "quoted": 'Name, Kind, Lng, Lat\n"Mast", BS, "11,004", "48,004"\n'
    'Süd, rsu, 11.002, 48.001\n, , 11.006, 48.007',
    "tabs": "lon\tlat\tType\tid\tname\n11.004\t48.004\tbs\t1\tMast\n"
    "11.002\t48.001\t\t2\tSüd\n11.006\t48.007\n",
    "geojson": json.dumps(
        {
            "type": "FeatureCollection",
            "features": [
                point(11.004, 48.004, Name="Mast", kind="base_station"),
                point(11.002, 48.001, name="Süd", kind=None),
                point(11.006, 48.007),
            ],
        }
    ),
}  # fmt: skip


@pytest.mark.parametrize("style", SAME_SITES)
def test_site_files_as_people_save_them(town, tmp_path, style):
    (tmp_path / "sites").write_bytes(SAME_SITES[style].encode())
    sites = place_sites(town, tmp_path / "sites")
    assert (sites.names, sites.is_base_station.tolist()) == (["Süd", "rsu1", "Mast"], [False, False, True])
    expected = [11.002, 11.006, 11.004, 48.001, 48.007, 48.004]
    assert np.ravel(town.to_lonlat(*sites.xy_m.T)) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("lon,lat\n48.004,11.004", "line 2.*swapped"),
        (json.dumps(point(48.004, 11.004)), "feature 1.*swapped"),
        ("x,y\n11.004,48.004", "looks like degrees"),
        ("lon,lat\n11.004,48.004\n48.002,11.002", "line 3.*swapped"),
        ("lon,lat\n2.35,48.85", "None of the sites.*is near the map"),
        ("x_m,y_m,range_m\n1,2,0", "line 2: range_m is 0, but must be above 0"),
        ("x_m,y_m,range_m\n1,2,1.500", "thousands separator"),
        ("x_m,y_m,cpu_hz\n1,2,3.5", "cpu_hz is 3e9"),
        ("<additional/>", "no <poi>"),
        ('<additional><poi id="a"/></additional>', "<poi> a has no position"),
        ('<additional><poi id="a" lane="nowhere_0" pos="3"/></additional>', "no lane called nowhere_0"),
        ("lon,lat\n11,004,48,004", "more values than the header"),
        ("x_m;y_m\n1,234;50", "thousands or decimals"),
        ("lon,lat\n11.004,", "lat is '', which is not a number"),
        ("x_m,y_m\nnan,3", "not a number"),
        ("x_m,y_m,kind\n1,2,wifi", "rsu or base_station"),
        ("x_m,y_m,kind\n1,2,基站", "rsu or base_station"),
        ("x_m,y_m,name\n1,2,A\n3,4,A", "2 sites are called 'A'"),
        ("name,x_m,y_m\nA,1,2\nB,3,4\nTotal,4,6", "line 4 is a row of totals"),
        ("11.004,48.004", "needs a header"),
        ("lon,lat\n", "lists no sites"),
        ('{"type": "LineString", "coordinates": []}', "a site is a Point"),
        ('{"features": [', "not valid GeoJSON"),
    ],
)
def test_a_bad_site_file_names_the_cause(town, tmp_path, text, message):
    (tmp_path / "sites").write_text(text, encoding="utf-8")
    with pytest.raises(MapError, match=message):
        place_sites(town, tmp_path / "sites")


def test_a_map_without_a_projection_takes_metres_only(town, tmp_path):
    road_map, file = replace(town, projection=Projection("", (0, 0))), tmp_path / "sites.csv"
    file.write_text("X (m);Y (m)\n10,5;20\n")
    assert place_sites(road_map, file, 0).xy_m.tolist() == [[10.5, 20]]
    file.write_text("lon,lat\n11,48\n")
    with pytest.raises(MapError, match="no projection"):
        place_sites(road_map, file)


def test_sites_keep_their_own_equipment_through_storage(town, tmp_path):
    (tmp_path / "sites.csv").write_text(
        "x_m,y_m,kind,range_m,height_m,cpu_hz\n500,500,bs,900,30,\n100,100,rsu,,6,5e9\n"
    )
    place_sites(town, tmp_path / "sites.csv").save(tmp_path / "sites.json")
    sites = Sites.load(tmp_path / "sites.json")
    np.testing.assert_equal([sites.range_m, sites.height_m, sites.cpu_hz], [[np.nan, 900], [6, 30], [5e9, np.nan]])
    stored = json.loads((tmp_path / "sites.json").read_text(), parse_constant=pytest.fail)
    older = {name: stored[name] for name in ("names", "xy_m", "is_base_station", "links")}
    (tmp_path / "sites.json").write_text(json.dumps(older))
    np.testing.assert_equal(Sites.load(tmp_path / "sites.json").equipment, np.full((2, 3), np.nan))
