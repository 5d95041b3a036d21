"""The random parts of a link's gain: shadowing, which follows a device as it moves, and fast fading."""

import math

import numpy as np
from numba import njit

from cosim_network.radio.path_loss import Model
from cosim_network.randomness import Key, fold, normal, uniform


class Shadowing:
    """Gudmundson's process for each link in range. A link that comes into range starts afresh."""

    def __init__(self, rsu: Model, base_station: Model, candidates: int) -> None:
        models = [rsu] * (candidates - 1) + [base_station]
        self._sigma_db = np.array([model.sigma_db for model in models])
        self._decorrelation_m = np.array([model.decorrelation_m for model in models])
        self._last = (np.empty((0, candidates), np.int32), np.empty((0, candidates)), np.empty((0, 2)))

    def add_to(
        self,
        loss_db: np.ndarray,
        clear: np.ndarray,
        site: np.ndarray,
        step_key: Key,
        key: np.ndarray,
        x_m: np.ndarray,
        y_m: np.ndarray,
        last_row: np.ndarray,
    ) -> None:
        """Move each link's process on by a step, and add it to `loss_db`."""
        statistics = (self._sigma_db, self._decorrelation_m)
        self._last = _shadow(loss_db, clear, site, step_key, key, x_m, y_m, last_row, *self._last, *statistics)


@njit(cache=True)
def _shadow(
    loss_db: np.ndarray,
    clear: np.ndarray,
    site: np.ndarray,
    step_key: Key,
    key: np.ndarray,
    x_m: np.ndarray,
    y_m: np.ndarray,
    last_row: np.ndarray,
    last_site: np.ndarray,
    last_state: np.ndarray,
    last_xy_m: np.ndarray,
    sigma_db: np.ndarray,
    decorrelation_m: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    # The state has unit variance, so that it carries over when a link gains or loses line of sight.
    devices, columns = site.shape
    live_site, state = np.empty((devices, columns), np.int32), np.empty((devices, columns))
    xy_m = np.empty((devices, 2))
    for row in range(devices):
        last, moved_m = last_row[row], 0.0
        xy_m[row, 0], xy_m[row, 1] = x_m[row], y_m[row]
        if last >= 0:
            moved_m = math.sqrt((x_m[row] - last_xy_m[last, 0]) ** 2 + (y_m[row] - last_xy_m[last, 1]) ** 2)
        for column in range(columns):
            live_site[row, column] = -1
            if loss_db[row, column] == np.inf:
                continue
            blocked = 0 if clear[row, column] else 1
            kept, value = 0.0, 0.0
            for before in range(columns if last >= 0 else 0):
                if last_site[last, before] == site[row, column]:
                    kept = math.exp(-moved_m / decorrelation_m[column, blocked])
                    value = kept * last_state[last, before]
            if kept < 1:
                value += math.sqrt(1 - kept**2) * normal(fold(step_key, key[row]), site[row, column])
            live_site[row, column], state[row, column] = site[row, column], value
            loss_db[row, column] += sigma_db[column, blocked] * value
    return live_site, state, xy_m


@njit(cache=True)
def faded(
    gain: np.ndarray, clear: np.ndarray, site: np.ndarray, step_key: Key, key: np.ndarray, rician_k: float
) -> np.ndarray:
    """`gain` times a power of mean 1: Rician where the path is clear, otherwise Rayleigh, as is K = 0."""
    result = np.empty(gain.shape)
    for row in range(len(site)):
        device_key = fold(step_key, key[row])
        for link in range(site.shape[1]):
            power = 0.0
            if gain[row, link] > 0:
                link_key = fold(device_key, site[row, link])
                power = -math.log(uniform(link_key, 0))
                if rician_k > 0 and clear[row, link]:
                    beat = 2 * math.sqrt(rician_k * power) * math.cos(2 * math.pi * uniform(link_key, 1))
                    power = max(rician_k + power + beat, 0.0) / (rician_k + 1)
            result[row, link] = gain[row, link] * power
    return result
