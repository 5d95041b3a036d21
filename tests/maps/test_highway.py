import numpy as np
import pytest
import sumolib

from cosim_maps import open_map
from cosim_maps.sites import place_sites


@pytest.mark.parametrize(("asked", "count"), [(None, 14), (8, 8)])
def test_rsus_stand_in_an_even_row_beside_the_lanes(map_cache, asked, count):
    road_map = open_map("highway", map_cache)
    lanes = [lane for edge in sumolib.net.readNet(str(road_map.net_file)).getEdges() for lane in edge.getLanes()]
    assert [(lane.getLength(), round(lane.getSpeed() * 3.6)) for lane in lanes] == [(4000, 120)] * 6
    sites = place_sites(road_map, asked)
    x_m, y_m = sites.xy_m[~sites.is_base_station].T
    assert x_m == pytest.approx((np.arange(count) + 0.5) * 4000 / count, abs=10)
    assert np.ptp(y_m) == 0
    assert 3 < min(lane.getShape()[0][1] for lane in lanes) - y_m[0] < 10
