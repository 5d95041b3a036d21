"""Lists that were made for a whole region, and SUMO's points of interest."""

import gzip
import subprocess
import sys

import numpy as np
import pytest

import cosim
from cosim_maps import site_formats, sumo_tools
from cosim_maps.errors import CosimWarning, MapError
from cosim_maps.sites import place_sites

HEADER = "radio,mcc,net,area,cell,unit,lon,lat,range,samples,changeable,created,updated,averageSignal\n"
CELLS = [
    ("LTE", 1, 7 * 256 + 1, 11.002, 48.001),  # three sectors of one station, heard around 11.002, 48.002
    ("LTE", 1, 7 * 256 + 2, 11.001, 48.0025),
    ("LTE", 1, 7 * 256 + 3, 11.003, 48.0025),
    ("LTE", 2, 7 * 256 + 1, 11.006, 48.002),  # another operator's station of the same number
    ("GSM", 1, 41, 11.006, 48.006),
    ("UMTS", 2, 42, 11.006, 48.006),
    ("GSM", 1, 43, 11.020, 48.004),  # 900 m east of the map
    ("GSM", 1, 44, 11.050, 48.004),  # 3 km east
    ("GSM", 1, 45, 13.400, 52.500),
]
EXPORT = "".join(f"{r},262,{net},9,{cell},0,{lon},{lat},1000,5,1,15,16,0\n" for r, net, cell, lon, lat in CELLS)
MASTS = [(11.002, 48.002), (11.006, 48.002), (11.006, 48.006)]


def lonlat(town, xy_m):
    return np.column_stack(town.to_lonlat(*xy_m.T))


@pytest.mark.parametrize("large", [False, True])
@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("header", [HEADER, ""])
def test_an_opencellid_export_gives_the_masts_near_the_map(town, tmp_path, monkeypatch, header, packed, large):
    monkeypatch.setattr(site_formats, "MAX_FILE_MB", 1)
    elsewhere = 20_000 * large
    content = (header + "LTE,262,1,9,1,0,9.1234567,50.1234567,1000,5,1,15,16,0\n" * elsewhere + EXPORT).encode()
    (tmp_path / "262").write_bytes(gzip.compress(content) if packed else content)
    with pytest.warns(CosimWarning, match=f"6 of its {9 + elsewhere:,} rows are near the map.*6 rows give 3"):
        sites = place_sites(town, tmp_path / "262", 0)
    np.testing.assert_allclose(lonlat(town, sites.xy_m), MASTS, atol=1e-6)
    assert np.isnan(sites.range_m).all()


def test_base_stations_come_from_a_file_and_from_further_away(town, tmp_path):
    (tmp_path / "cells.csv").write_text(EXPORT)
    with pytest.warns(CosimWarning, match="7 of its 9 rows"):
        sites = place_sites(town, 2, tmp_path / "cells.csv")
    assert sites.names == ["rsu0", "rsu1", "bs0", "bs1", "bs2", "bs3"]
    np.testing.assert_allclose(lonlat(town, sites.xy_m[2:]), [*MASTS, (11.02, 48.004)], atol=1e-6)


def test_a_scenario_finds_its_base_stations_beside_it(tmp_path):
    (tmp_path / "mine.yaml").write_text("sites: {base_stations: masts.csv}")
    assert cosim.load_scenario(tmp_path / "mine.yaml").sites.base_stations == tmp_path / "masts.csv"


def test_one_file_may_serve_for_both_kinds(town, tmp_path):
    (file := tmp_path / "sites.csv").write_text("x_m,y_m,kind\n300,300,rsu\n300,300,bs\n")
    assert place_sites(town, file, file).is_base_station.tolist() == [False, True]
    with pytest.raises(MapError, match="also lists RSUs"):
        place_sites(town, 3, file)


@pytest.mark.filterwarnings("error")
def test_a_list_made_for_the_map_is_kept_whole(town, tmp_path):
    (tmp_path / "sites.csv").write_text("x_m,y_m\n300,300\n-3000,300\n")
    assert len(place_sites(town, tmp_path / "sites.csv", 0).names) == 2


def test_a_mast_has_its_first_name_and_its_best_equipment(town, tmp_path):
    (tmp_path / "sites.csv").write_text(
        "Name;X (m);Y (m);Range (km);CPU [GHz];Height\nnorth;300;300;0,2;;90\nsouth;300,5;300;0,4;2,5;90\n"
        "strong;-2000;300;3;;\nweak;-2000;400;;;\nfar;90000;0;;;\n"
    )
    with pytest.warns(CosimWarning) as told:
        sites = place_sites(town, tmp_path / "sites.csv", 0)
    assert sites.names == ["north", "strong"]
    np.testing.assert_equal(sites.equipment, [[400, np.nan, 2.5e9], [3000, np.nan, np.nan]])
    assert "`height` names no unit" in str(told[0].message)


def test_a_large_file_of_another_kind_is_refused(town, tmp_path, monkeypatch):
    monkeypatch.setattr(site_formats, "MAX_FILE_MB", 1)
    (tmp_path / "sites.csv.gz").write_bytes(gzip.compress(b"lon,lat\n" + b"11.004,48.004\n" * 80_000))
    with pytest.raises(MapError, match="over the limit of 1 MB"):
        place_sites(town, tmp_path / "sites.csv.gz")


def test_points_of_interest_stand_where_sumo_puts_them(town, tmp_path):
    (tmp_path / "pois.xml").write_text(
        """<additional>
        <poi id="a" x="300.5" y="200" height="32"><param key="range_m" value="120"/></poi>
        <poly id="p" shape="0,0 1,1"><param key="range_m" value="7"/></poly>
        <poi id="b" lon="11.004" lat="48.006" type="rsu"/>
        <poi id="c" lane="-10#1_0" pos="30" posLat="4"/>
        <poi id="d" lane="-21#2_1" pos="-25" type="base_station"/>
        <poi id="shop" x="5" y="5" type="shop.bakery"/>
        </additional>"""
    )
    with pytest.warns(CosimWarning, match="left out 1 <poi>"):
        sites = place_sites(town, tmp_path / "pois.xml")
    script = f"""import libsumo
libsumo.start(["sumo", "-n", {str(town.net_file)!r}, "-a", "pois.xml"])
open("places.txt", "w").writelines("%f %f\\n" % libsumo.poi.getPosition(name) for name in "abcd")"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=sumo_tools.environment(), check=True)
    np.testing.assert_allclose(sites.xy_m, np.loadtxt(tmp_path / "places.txt"), atol=0.02)
    assert (sites.names, sites.is_base_station.tolist()) == (list("abcd"), [False, False, False, True])
    np.testing.assert_equal(sites.equipment[0], [120, np.nan, np.nan])
