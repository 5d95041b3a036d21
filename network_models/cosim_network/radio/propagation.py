"""The mean loss of a path: its model's formula, line of sight and walls."""

import math
from functools import partial

import numpy as np
from numba import njit

from cosim_network.radio.buildings import Buildings
from cosim_network.radio.path_loss import MODELS, Model, PathLoss, Paths, checked, log_distance
from cosim_network.radio.settings import RadioSettings
from cosim_network.randomness import Key, fold, uniform

ALWAYS_CLEAR_M = 18.0
SIGHT_TILE_M = 50.0  # TR 38.901, Table 7.6.3.1-2: the correlation distance of the line-of-sight state


def choose_model(settings: RadioSettings, name: str, own: PathLoss | None) -> Model:
    """The model called `name`, or the user's `own` function, with the settings' parameters applied."""
    if own is not None:
        model = Model(checked(own, getattr(own, "__name__", name)))
    elif name not in MODELS:
        raise ValueError(f"path loss {name} is not built in, so Channel needs the function itself")
    elif name == "log_distance":
        exponent, reference_db = settings.path_loss_exponent, settings.reference_loss_db
        formula = partial(log_distance, exponent=exponent, reference_loss_db=reference_db)
        model = MODELS[name]._replace(loss_db=formula)
    else:
        model = MODELS[name]
    if (sigma_db := settings.shadowing_sigma_db) is not None:
        model = model._replace(sigma_db=(sigma_db, sigma_db))
    if (decorrelation_m := settings.shadowing_decorrelation_m) is not None:
        model = model._replace(decorrelation_m=(decorrelation_m, decorrelation_m))
    return model


class Propagation:
    """Paths to the sites of one kind, RSUs or base stations, which share a model and a height."""

    def __init__(
        self, settings: RadioSettings, model: Model, height_m: float, site_xy_m: np.ndarray, buildings: Buildings | None
    ) -> None:
        self.model = model
        self.rise_m = height_m - settings.device_height_m
        self._settings = settings
        self._constants = (height_m, settings.device_height_m, settings.frequency_hz)
        self._site_xy_m = site_xy_m
        self._buildings = buildings
        self._by_chance = settings.line_of_sight != "always" and model.knows_blockage
        if buildings is not None:
            self._around_site = buildings.around(site_xy_m)
            headroom_m = max(settings.building_height_m - settings.device_height_m, 0.0)
            self._share_below_roofs = headroom_m / self.rise_m if self.rise_m > headroom_m else 1.0

    def loss_db(
        self,
        sight_key: Key,
        x_m: np.ndarray,
        y_m: np.ndarray,
        device: np.ndarray,
        site: np.ndarray,
        ground_m: np.ndarray,
        distance_m: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The loss and line of sight of each path from row `device` of the positions to `site`."""
        model = self.model
        wall_loss_db = None
        if self._buildings is not None:
            walls, indoor_m = self._buildings.crossings(
                *(x_m, y_m, device, self._site_xy_m, site, self._around_site),
                share=self._share_below_roofs,
                first_only=model.knows_blockage,
            )
            clear = walls == 0
            if not model.knows_blockage:
                settings = self._settings
                wall_loss_db = settings.wall_loss_db * walls + settings.indoor_loss_db_per_m * indoor_m
        elif self._by_chance:
            clear = _clear_by_chance(sight_key, x_m, y_m, device, site, ground_m, model.sight_decay_m)
        else:
            clear = np.empty(len(site), bool)
            clear.fill(True)
        loss_db = model.loss_db(Paths(distance_m, ground_m, clear, *self._constants))
        return (loss_db if wall_loss_db is None else loss_db + wall_loss_db), clear


@njit(cache=True)
def _clear_by_chance(
    key: Key,
    x_m: np.ndarray,
    y_m: np.ndarray,
    device: np.ndarray,
    site: np.ndarray,
    ground_m: np.ndarray,
    decay_m: float,
) -> np.ndarray:
    """TR 38.901, Table 7.4.2-1. Each site has one draw per tile of ground, so a place keeps its state."""
    clear = np.empty(len(site), np.bool_)
    for path in range(len(site)):
        site_key = fold(key, site[path])
        # Each site's tiles are shifted, or all of a device's links would change at once.
        column = math.floor(x_m[device[path]] / SIGHT_TILE_M + uniform(site_key, 0))
        row = math.floor(y_m[device[path]] / SIGHT_TILE_M + uniform(site_key, 1))
        near = ALWAYS_CLEAR_M / max(ground_m[path], ALWAYS_CLEAR_M)
        chance = near + (1 - near) * math.exp(-ground_m[path] / decay_m)
        clear[path] = uniform(fold(fold(site_key, 2), column), row) < chance
    return clear
