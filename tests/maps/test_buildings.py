import numpy as np
import pytest

from cosim_maps import open_map
from cosim_maps.buildings import height_m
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
