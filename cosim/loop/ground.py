"""The place of a scenario: its map, its study area and its sites."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cosim.cache import cache_dir
from cosim.scenario.schema import Scenario
from cosim_maps.opening import open_map
from cosim_maps.road_map import RoadMap
from cosim_maps.sites import Sites, grid_sites, place_sites


class Ground(NamedTuple):
    """What stands still in a scenario."""

    road_map: RoadMap | None
    bounds_m: tuple[float, float, float, float]
    """West, south, east and north edge of the study area."""
    sites: Sites


def open_ground(scenario: Scenario) -> Ground:
    """Open the scenario's map, or the open ground under its mobility file, and place its sites."""
    road_map = site_map = open_map(scenario.map, cache_dir()) if scenario.map else None
    if road_map is None and (file := scenario.traffic.fcd_file):
        from cosim.traffic.mobility import ground_under

        road_map = ground = ground_under(file, scenario.traffic.max_gap_s)
        site_map = replace(ground, streets=ground.visited)
    bounds_m = road_map.bounds_m if road_map else (0.0, 0.0, *scenario.traffic.area_m)
    settings = scenario.sites
    if grid := settings.grid:
        centre_m = np.reshape(bounds_m, (2, 2)).mean(axis=0)
        x_m, y_m = centre_m - np.array([grid.columns - 1, grid.rows - 1]) * grid.spacing_m / 2
        return Ground(road_map, bounds_m, grid_sites(grid.columns, grid.rows, grid.spacing_m, (x_m, y_m)))
    assert site_map is not None
    return Ground(road_map, bounds_m, place_sites(site_map, settings.rsus, settings.base_stations))
