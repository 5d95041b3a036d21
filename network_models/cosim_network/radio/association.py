"""Which sites a device considers, and which of them serves it.

A device's candidates are a row of sites: its nearest RSUs, then a column `HELD` for a serving RSU that
is no longer among them, then its nearest base station.
"""

import math

import numpy as np
from numba import njit

HELD = -2
NEPERS_PER_DB = math.log(10) / 10


@njit(cache=True)
def recall(device: np.ndarray, last_device: np.ndarray, last_site: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each device's row and serving site in the last step, or -1, in memory that does not grow with ids."""
    slots = 2
    while slots < 4 * len(last_device):
        slots *= 2
    table = np.empty(slots, np.int32)
    table[:] = -1
    for row in range(len(last_device)):
        slot = (last_device[row] * 40503) & (slots - 1)
        while table[slot] >= 0:
            slot = (slot + 1) & (slots - 1)
        table[slot] = row
    last_row, previous_site = np.empty(len(device), np.int32), np.empty(len(device), np.int32)
    for row in range(len(device)):
        slot = (device[row] * 40503) & (slots - 1)
        while table[slot] >= 0 and last_device[table[slot]] != device[row]:
            slot = (slot + 1) & (slots - 1)
        last_row[row] = table[slot]
        previous_site[row] = last_site[table[slot]] if table[slot] >= 0 else -1
    return last_row, previous_site


@njit(cache=True)
def hold_serving(
    site: np.ndarray,
    ground_m: np.ndarray,
    previous_site: np.ndarray,
    x_m: np.ndarray,
    y_m: np.ndarray,
    site_xy_m: np.ndarray,
    site_on: np.ndarray,
    rsus: int,
) -> None:
    """Fill the column `HELD`."""
    for row in range(len(site)):
        held = previous_site[row]
        keep = 0 <= held < rsus and site_on[held]
        for column in range(site.shape[1] + HELD):
            keep &= site[row, column] != held
        site[row, HELD], ground_m[row, HELD] = -1, np.inf
        if keep:
            dx_m, dy_m = site_xy_m[held, 0] - x_m[row], site_xy_m[held, 1] - y_m[row]
            site[row, HELD], ground_m[row, HELD] = held, math.sqrt(dx_m**2 + dy_m**2)


@njit(cache=True)
def in_range(
    site: np.ndarray, ground_m: np.ndarray, first: int, stop: int, range_m: float, rise_m: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The candidates in columns `first` to `stop` that are in range, as a list of paths.

    Returns each one's flat position in `site`, its row, its site, and its ground and 3D distances.
    """
    most = len(site) * (stop - first)
    flat, device, to = np.empty(most, np.int64), np.empty(most, np.int32), np.empty(most, np.int32)
    along_m, distance_m = np.empty(most), np.empty(most)
    count = 0
    for row in range(len(site)):
        for column in range(first, stop):
            path = np.uint64(count)
            flat[path], device[path], to[path] = row * site.shape[1] + column, row, site[row, column]
            along_m[path] = ground_m[row, column]
            count += ground_m[row, column] <= range_m
    for each in range(count):
        distance_m[each] = math.sqrt(max(along_m[each] ** 2 + rise_m**2, 1.0))
    return flat[:count], device[:count], to[:count], along_m[:count], distance_m[:count]


@njit(cache=True)
def associate(
    candidate: np.ndarray,
    ground_m: np.ndarray,
    loss_db: np.ndarray,
    clear: np.ndarray,
    previous_site: np.ndarray,
    max_loss_db: np.ndarray,
    hysteresis_db: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Choose each device's serving link, and drop the column `HELD`.

    A held RSU that goes on serving takes the place of the farthest. Returns the links' site, ground
    distance, gain and line of sight, then the serving column and site.
    """
    devices, links = len(candidate), candidate.shape[1] - 1
    site, distance_m = np.empty((devices, links), np.int32), np.empty((devices, links))
    gain, line_of_sight = np.empty((devices, links)), np.empty((devices, links), np.bool_)
    serving, serving_site = np.empty(devices, np.int32), np.empty(devices, np.int32)
    held = links - 1
    for row in range(devices):
        best, best_db = -1, np.inf
        for column in range(links + 1):
            to, score_db = candidate[row, column], loss_db[row, column]
            if to < 0 or score_db > max_loss_db[to] or (column == links and best >= 0):
                continue
            stays = to == previous_site[row]
            score_db -= stays * hysteresis_db
            if score_db < best_db or (stays and best >= 0 and score_db == best_db):
                best, best_db = column, score_db
        serving[row], serving_site[row] = -1, -1
        for link in range(links):
            column = link + (link == links - 1 or (link == held - 1 and best == held))
            site[row, link], distance_m[row, link] = candidate[row, column], ground_m[row, column]
            reaches = loss_db[row, column] < np.inf
            gain[row, link] = math.exp(-NEPERS_PER_DB * loss_db[row, column]) if reaches else 0.0
            line_of_sight[row, link] = reaches and clear[row, column]
            if column == best:
                serving[row], serving_site[row] = link, candidate[row, column]
    return site, distance_m, gain, line_of_sight, serving, serving_site
