import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from cosim_network.radio.buildings import crossings, share_indoors, walls_of
from cosim_network.radio.interference import colour
from cosim_network.radio.nearest import ANYWHERE_M, grid_of, search

LAYOUTS = {
    "scattered": lambda rng, n: rng.uniform(0, 3000, (n, 2)),
    "one road": lambda rng, n: np.column_stack([np.full(n, 7.0), rng.uniform(0, 9000, n)]),
    "two towns": lambda rng, n: rng.normal(0, 30, (n, 2)) + rng.choice([0, 20_000], (n, 1)),
    "with ties": lambda rng, n: rng.integers(0, 6, (n, 2)) * 100.0,
}


@settings(max_examples=200, deadline=None, derandomize=True)
@given(
    st.sampled_from(list(LAYOUTS)),
    st.integers(0, 300),
    st.integers(1, 12),
    st.sampled_from([0.05, 0.7, 1.0]),
    st.integers(0, 1000),
)
def test_nearest_sites_equal_brute_force(layout, sites, count, share_on, seed):
    rng = np.random.default_rng(seed)
    site_xy_m = LAYOUTS[layout](rng, sites)
    site_on = rng.random(sites) < share_on
    points_m = np.vstack([LAYOUTS[layout](rng, 40), rng.uniform(-30_000, 30_000, (10, 2))])
    site, ground_m = np.empty((50, count), np.int32), np.empty((50, count))
    grid = grid_of(site_xy_m, np.arange(sites), count)
    for row, point_m in enumerate(points_m):
        search(grid, site_on, *point_m, ANYWHERE_M)
        site[row], ground_m[row] = grid.nearest, np.where(grid.nearest < 0, np.inf, grid.square_m2**0.5)

    all_m = np.where(site_on, np.linalg.norm(points_m[:, None] - site_xy_m, axis=2), np.inf)
    all_m = np.pad(all_m, ((0, 0), (0, count)), constant_values=np.inf)
    order = np.argsort(all_m, axis=1, kind="stable")[:, :count]
    expected_m = np.take_along_axis(all_m, order, 1)
    np.testing.assert_allclose(ground_m, expected_m)
    np.testing.assert_array_equal(site, np.where(np.isfinite(expected_m), order, -1))


def index_of(town):
    rings = shapely.get_rings(shapely.orient_polygons(shapely.get_parts(town)))
    starts = np.append(0, shapely.get_num_coordinates(rings).cumsum())
    return walls_of(shapely.get_coordinates(rings), starts, np.ones(len(rings)))


def cross(buildings, from_m, to_m, share=1.0, first_only=False):
    """Walls and metres indoors, where this share of each path is below the roofs."""
    walls, part, _ = np.array(
        [crossings(buildings, *a, *b, 1 / share, first_only) for a, b in zip(from_m, to_m, strict=True)]
    ).T
    return walls, (part + [share_indoors(buildings, *b, 1 / share) for b in to_m]) * np.hypot(*(to_m - from_m).T)


@pytest.mark.parametrize("share", [1.0, 0.6])
@pytest.mark.parametrize("seed", range(3))
def test_walls_and_metres_indoors_equal_shapelys(seed, share):
    rng = np.random.default_rng(seed)
    corners_m = rng.uniform(0, 500, (70, 1, 2)) + rng.uniform(-45, 45, (70, 6, 2))
    blocks = shapely.union_all(shapely.convex_hull(shapely.multipoints(corners_m)))
    town = blocks - shapely.union_all(shapely.buffer(shapely.points(corners_m.mean(axis=1)), 6, quad_segs=2))
    assert shapely.get_num_interior_rings(shapely.get_parts(town)).sum() > 10
    from_m, to_m = rng.uniform(-150, 650, (2, 400, 2))
    to_m[:40, 0], to_m[40:80, 1] = from_m[:40, 0], from_m[40:80, 1]
    lines = shapely.linestrings(np.stack([from_m, from_m + share * (to_m - from_m)], axis=1))
    expected_walls = shapely.get_num_coordinates(shapely.intersection(lines, town.boundary))

    buildings = index_of(town)
    walls, indoor_m = cross(buildings, from_m, to_m, share=share)
    np.testing.assert_array_equal(walls, expected_walls)
    np.testing.assert_allclose(indoor_m, shapely.length(shapely.intersection(lines, town)), atol=1e-6)
    first, _ = cross(buildings, from_m, to_m, share=share, first_only=True)
    np.testing.assert_array_equal(first, expected_walls > 0)


def test_a_path_through_corners_or_of_no_length():
    buildings = index_of(shapely.box(0, 0, 30, 30))
    walls, indoor_m = cross(buildings, np.array([[-10.0, -10], [5, 5]]), np.array([[40.0, 40], [5, 5]]))
    assert walls.tolist() == [2, 0]
    assert indoor_m == pytest.approx([30 * 2**0.5, 0])


def test_buildings_that_touch_or_overlap_each_count():
    buildings = index_of(shapely.box([0, 30, 50], 0, [30, 60, 80], 30))
    walls, indoor_m = cross(buildings, np.array([[-10.0, 7], [-10, 7]]), np.array([[90.0, 7], [55, 7]]))
    assert walls.tolist() == [6, 4]
    assert indoor_m == pytest.approx([90, 60])


def test_neighbouring_cells_get_different_channels():
    road_m = np.column_stack([np.arange(30) * 200.0, np.zeros(30)])
    channel = colour(road_m, np.arange(30), 3)
    assert (channel[1:] != channel[:-1]).all() and (channel[2:] != channel[:-2]).all()

    site_xy_m = np.random.default_rng(0).uniform(0, 3000, (200, 2))
    channel = colour(site_xy_m, np.arange(200), 3)
    closest = np.linalg.norm(site_xy_m[:, None] - site_xy_m, axis=2).argsort(axis=1)[:, 1]
    assert (channel == channel[closest]).mean() < 0.02
