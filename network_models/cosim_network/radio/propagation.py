"""The mean loss of a path: its model's formula, line of sight, walls and shadowing.

Each depends on the place alone, so none depends on how often it is asked for.
"""

import math
from functools import cache, partial
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from cosim_network.compiling import inner, rare
from cosim_network.radio.buildings import crossings
from cosim_network.radio.path_loss import MODELS, Model, PathLoss, Paths, checked, log_distance
from cosim_network.radio.settings import RadioSettings
from cosim_network.radio.state import ALWAYS_CLEAR, BY_CHANCE, BY_ELEVATION, BY_FIRST_WALL, Radio, Site
from cosim_network.randomness import fold, generator, uniform

TILE_M = 2.0
"""Line of sight and shadowing are those of the centre of the square of this side that a device is in."""
ALWAYS_CLEAR_M = 18.0
CHANCE_TILE_M = 50.0  # TR 38.901, Table 7.6.3.1-2: the correlation distance of the line-of-sight state
ELEVATION_A, ELEVATION_B = 9.61, 0.16  # Al-Hourani, Kandeepan and Lardner (2014), for a city
SHADOW_CELLS, CELLS_PER_DECORRELATION, SHADOW_LEVELS_PER_SIGMA = 512, 8, 28

# A loss table is indexed by the leading bits of 1 + the squared distance as a float32: a point every 0.1% to 0.2%.
_FINE_BITS = 15
_FIRST_BITS = int(np.float32(1).view(np.int32))
_POINTS = 36 << (23 - _FINE_BITS)  # up to 260 km


def choose_model(settings: RadioSettings, name: str, own: PathLoss | None) -> Model:
    """The model called `name`, or the user's `own` function, with the settings' parameters applied."""
    if own is not None:
        model = Model(checked(own, getattr(own, "__name__", name)))
    elif name not in MODELS:
        raise ValueError(f"path loss {name} is not built in, so the radio needs the function itself")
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


def loss_tables(model: Model, height_m: float, device_height_m: float, frequency_hz: float) -> NDArray[np.float32]:
    """A model's loss over the distance on the ground, in a row for clear paths and one for blocked paths."""
    bits = _FIRST_BITS + (np.arange(_POINTS + 1, dtype=np.int32) << _FINE_BITS)
    ground_m = np.tile(np.sqrt(bits.view(np.float32).astype(float) - 1), 2)
    distance_m = np.maximum(np.hypot(ground_m, height_m - device_height_m), 1)
    clear = np.arange(len(ground_m)) <= _POINTS
    loss_db = model.loss_db(Paths(distance_m, ground_m, clear, height_m, device_height_m, frequency_hz))
    return np.minimum(loss_db, 1000).astype(np.float32).reshape(2, -1)


@cache
def shadow_field() -> NDArray[np.int8]:
    """A standard normal field on a torus, whose correlation falls exponentially with distance (Gudmundson)."""
    steps = np.minimum(np.arange(SHADOW_CELLS), SHADOW_CELLS - np.arange(SHADOW_CELLS))
    spectrum = np.fft.rfft2(np.exp(-np.hypot(steps, steps[:, None]) / CELLS_PER_DECORRELATION)).real
    noise = np.fft.rfft2(generator("shadowing").standard_normal((SHADOW_CELLS, SHADOW_CELLS)))
    # With random phases alone, this one field has the spectrum, and so the correlation, of the whole ensemble.
    field = np.fft.irfft2(np.sqrt(spectrum.clip(0)) * noise / abs(noise))
    # Its levels go by rank, so that it has the normal distribution too.
    below = [NormalDist(sigma=SHADOW_LEVELS_PER_SIGMA).cdf(level + 0.5) for level in range(-127, 127)]
    borders = np.sort(field, axis=None)[(np.array(below) * field.size).astype(int)]
    return (np.searchsorted(borders, field) - 127).astype(np.int8)


@inner
def formula_db(radio: Radio, table: int, square_m2: float) -> float:
    """The loss in one row of the tables, at a squared distance on the ground."""
    bits = min(int(np.float32(square_m2 + 1).view(np.int32)) - _FIRST_BITS, (_POINTS << _FINE_BITS) - 1)
    row, point = np.uint64(table), np.uint64(bits >> _FINE_BITS)
    below_db, above_db = radio.losses_db[row, point], radio.losses_db[row, point + np.uint64(1)]
    return below_db + (above_db - below_db) * ((bits & (1 << _FINE_BITS) - 1) / (1 << _FINE_BITS))


@inner
def tile_of(radio: Radio, position_m: float) -> int:
    """A tile's number along one axis."""
    return math.floor(position_m / radio.tile_m + 0.5)


@rare
def place_loss(radio: Radio, index: int, tile_x: int, tile_y: int) -> tuple[int, float]:
    """Whether the path from a tile to a site is blocked, and its loss in dB from walls and shadowing."""
    site, x_m, y_m = radio.sites[index], tile_x * radio.tile_m, tile_y * radio.tile_m
    blocked, loss_db = 0, 0.0
    if site.sight == BY_CHANCE or site.sight == BY_ELEVATION:
        ground_m = math.sqrt((site.seen_x_m - x_m) ** 2 + (site.seen_y_m - y_m) ** 2)
        blocked = blocked_by_chance(site, radio.site_key[index], x_m, y_m, ground_m)
    elif site.sight != ALWAYS_CLEAR:
        key = fold(fold(np.uint64(index), tile_x), tile_y)
        if index >= len(radio.sites) - len(radio.flights):
            key = fold(fold(key, int(site.seen_x_m)), int(site.seen_y_m))
        memory, tag = radio.sights[key & np.uint64(len(radio.sights) - 1)], int(np.int32(key >> np.uint64(33))) | 1
        if memory.tag != tag:
            memory.tag, memory.walls_db = tag, walls_db(radio, site, x_m, y_m)
        blocked, loss_db = int(memory.walls_db >= 0), max(memory.walls_db, 0.0)
    return blocked, loss_db + shadow_db(radio, site, blocked, x_m, y_m)


@inner
def mean_loss(radio: Radio, index: int, tile_x: int, tile_y: int, square_m2: float) -> tuple[int, float]:
    """As `place_loss`, with the formula's loss over this squared distance added."""
    blocked, loss_db = place_loss(radio, index, tile_x, tile_y)
    return blocked, loss_db + formula_db(radio, radio.sites[index].table + blocked, square_m2)


@inner
def shadow_db(radio: Radio, site: Site, blocked: int, x_m: float, y_m: float) -> float:
    """The site's shadowing at a place."""
    if site.sigma_db[blocked] == 0:
        return 0.0
    scale = site.cells_per_m[blocked]
    column = math.floor((x_m * site.cosine + y_m * site.sine) * scale + site.shift_x) & SHADOW_CELLS - 1
    row = math.floor((y_m * site.cosine - x_m * site.sine) * scale + site.shift_y) & SHADOW_CELLS - 1
    return site.sigma_db[blocked] * radio.shadows[column, row] / SHADOW_LEVELS_PER_SIGMA


@inner
def walls_db(radio: Radio, site: Site, x_m: float, y_m: float) -> float:
    """What the buildings add to the formula's loss on the way to a site; -1 if none is in the way."""
    first_only = site.sight == BY_FIRST_WALL
    walls, share, _ = crossings(radio.walls, x_m, y_m, site.seen_x_m, site.seen_y_m, site.rise_m, first_only)
    if first_only:
        return walls - 1.0
    indoor_m = max(share + site.share_indoors, 0.0) * math.sqrt((site.seen_x_m - x_m) ** 2 + (site.seen_y_m - y_m) ** 2)
    loss_db = radio.wall_loss_db * walls + radio.indoor_loss_db_per_m * indoor_m
    return loss_db if walls or loss_db > 0 else -1.0


@inner
def blocked_by_chance(site: Site, key: np.uint64, x_m: float, y_m: float, ground_m: float) -> int:
    """By TR 38.901, Table 7.4.2-1, or by the elevation. Each site has one draw per tile of ground, which it keeps."""
    # Each site's tiles are shifted, or all of a device's links would change at once.
    column, row = math.floor(x_m / CHANCE_TILE_M + site.shift_x), math.floor(y_m / CHANCE_TILE_M + site.shift_y)
    near, draw = ALWAYS_CLEAR_M / max(ground_m, ALWAYS_CLEAR_M), uniform(fold(key, column), row)
    if site.sight == BY_ELEVATION:
        elevation_deg = math.degrees(math.atan2(site.rise_m, ground_m))
        return int(draw * (1 + ELEVATION_A * math.exp(-ELEVATION_B * (elevation_deg - ELEVATION_A))) >= 1)
    return int(draw >= near and draw >= near + (1 - near) * math.exp(-ground_m / site.sight_decay_m))
