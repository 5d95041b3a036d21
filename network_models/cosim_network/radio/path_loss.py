"""Path-loss models. To add one, write a function of `Paths` and name it in `MODELS`."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cosim_network.explaining import explained

LIGHT_MPS = 299_792_458.0
GROUND_PERMITTIVITY = 1.02
LG_E = math.log10(math.e)  # NumPy's natural logarithm is the faster one


@explained
class Paths(NamedTuple):
    """What a path-loss function is given: paths from devices to sites of one kind. Each array has an entry per path."""

    distance_m: np.ndarray
    """The distance from antenna to antenna, which is at least 1 m."""
    ground_m: np.ndarray
    """The distance as seen from above."""
    line_of_sight: np.ndarray
    """Whether nothing blocks the path."""
    site_height_m: float
    """The height of the sites' antennas."""
    device_height_m: float
    """The height of the devices' antennas."""
    frequency_hz: float
    """The carrier frequency."""


PathLoss = Callable[[Paths], np.ndarray]


def log_distance(paths: Paths, *, exponent: float = 2.0, reference_loss_db: float | None = None) -> np.ndarray:
    """A power law, from a loss at 1 m that is that of free space unless given."""
    if reference_loss_db is None:
        reference_loss_db = 20 * math.log10(4 * math.pi * paths.frequency_hz / LIGHT_MPS)
    return reference_loss_db + 10 * exponent * LG_E * np.log(paths.distance_m)


def friis(paths: Paths) -> np.ndarray:
    """Free space."""
    return log_distance(paths, exponent=2.0)


def two_ray(paths: Paths) -> np.ndarray:
    """The direct ray and its reflection from the road, added with their phases."""
    heights_m = paths.site_height_m + paths.device_height_m
    reflected_m = np.hypot(paths.ground_m, heights_m)
    sine = heights_m / reflected_m
    root = np.sqrt(GROUND_PERMITTIVITY - 1 + sine**2)
    reflection = (sine - root) / (sine + root)
    phase = 2 * math.pi * paths.frequency_hz / LIGHT_MPS * (paths.distance_m - reflected_m)
    return friis(paths) - 10 * np.log10(1 + 2 * reflection * np.cos(phase) + reflection**2)


def tr38901_umi(paths: Paths) -> np.ndarray:
    """3GPP TR 38.901, Table 7.4.1-1, urban micro cell in a street canyon."""
    lg_d, lg_f = _logarithms(paths)
    breakpoint_m, lg_q = _breakpoint(paths)
    near = paths.ground_m <= breakpoint_m
    clear = 32.4 + 20 * lg_f + np.where(near, 21 * lg_d, 40 * lg_d - 9.5 * lg_q)
    blocked = 22.4 + 21.3 * lg_f - 0.3 * (paths.device_height_m - 1.5) + 35.3 * lg_d
    return np.where(paths.line_of_sight, clear, np.maximum(clear, blocked))


def tr38901_uma(paths: Paths) -> np.ndarray:
    """3GPP TR 38.901, Table 7.4.1-1, urban macro cell."""
    lg_d, lg_f = _logarithms(paths)
    breakpoint_m, lg_q = _breakpoint(paths)
    near = paths.ground_m <= breakpoint_m
    clear = 28 + 20 * lg_f + np.where(near, 22 * lg_d, 40 * lg_d - 9 * lg_q)
    blocked = 13.54 + 20 * lg_f - 0.6 * (paths.device_height_m - 1.5) + 39.08 * lg_d
    return np.where(paths.line_of_sight, clear, np.maximum(clear, blocked))


def tr37885_urban(paths: Paths) -> np.ndarray:
    """3GPP TR 37.885, Table 6.2.1-1, urban grid."""
    lg_d, lg_f = _logarithms(paths)
    return np.where(paths.line_of_sight, 38.77 + 18.2 * lg_f + 16.7 * lg_d, _tr37885_blocked(lg_d, lg_f))


def tr37885_highway(paths: Paths) -> np.ndarray:
    """3GPP TR 37.885, Table 6.2.1-1, highway."""
    lg_d, lg_f = _logarithms(paths)
    return np.where(paths.line_of_sight, 32.4 + 20 * lg_f + 20 * lg_d, _tr37885_blocked(lg_d, lg_f))


def air_to_ground(paths: Paths) -> np.ndarray:
    """Al-Hourani, Kandeepan and Lardner (2014): free space, plus a city's mean excess loss."""
    return friis(paths) + np.where(paths.line_of_sight, 1.0, 20.0)


def _tr37885_blocked(lg_d: np.ndarray, lg_f: float) -> np.ndarray:
    return 36.85 + 18.9 * lg_f + 30 * lg_d


def _logarithms(paths: Paths) -> tuple[np.ndarray, float]:
    """Of the distance in metres and the frequency in GHz."""
    return LG_E * np.log(paths.distance_m), math.log10(paths.frequency_hz / 1e9)


def _breakpoint(paths: Paths) -> tuple[float, float]:
    """Where the slope changes in TR 38.901, and the logarithm of the squared 3D distance to there."""
    site_m, device_m = paths.site_height_m, paths.device_height_m
    breakpoint_m = 4 * (site_m - 1) * (device_m - 1) * paths.frequency_hz / LIGHT_MPS
    return breakpoint_m, math.log10(breakpoint_m**2 + (site_m - device_m) ** 2)


class Model(NamedTuple):
    """A formula and the statistics that go with it. Pairs are (with line of sight, without)."""

    loss_db: PathLoss
    sigma_db: tuple[float, float] = (4.0, 4.0)
    decorrelation_m: tuple[float, float] = (10.0, 10.0)
    sight_decay_m: float = 36.0
    """The k of the line-of-sight probability 18/r + (1 - 18/r) exp(-r/k)."""
    knows_blockage: bool = True
    """The formula covers blocked paths itself, so no wall loss is added to it."""
    heights_above_m: float = -math.inf
    """The formula needs both antennas higher than this."""


MODELS = {
    "friis": Model(friis, knows_blockage=False),
    "log_distance": Model(log_distance, knows_blockage=False),
    "two_ray": Model(two_ray, knows_blockage=False, heights_above_m=0.0),
    "tr38901_umi": Model(tr38901_umi, (4.0, 7.82), (10.0, 13.0), heights_above_m=1.0),
    "tr38901_uma": Model(tr38901_uma, (4.0, 6.0), (37.0, 50.0), sight_decay_m=63.0, heights_above_m=1.0),
    "tr37885_urban": Model(tr37885_urban, (3.0, 4.0), (10.0, 13.0)),
    "tr37885_highway": Model(tr37885_highway, (3.0, 4.0), (25.0, 25.0), sight_decay_m=math.inf),
    "air_to_ground": Model(air_to_ground),
}


def checked(function: PathLoss, name: str) -> PathLoss:
    """A user's function, made to raise ValueError where its answer is not a loss for each path."""

    def loss_db(paths: Paths) -> np.ndarray:
        given = function(paths)
        try:
            answer = np.asarray(given)
        except (TypeError, RuntimeError) as error:  # a tensor that is on a GPU, or tracks its gradient
            raise ValueError(f"path loss {name} must return an array ({error})") from None
        if answer.shape != paths.distance_m.shape or answer.dtype.kind not in "fiu":
            raise ValueError(
                f"path loss {name} must return a number of dB for each path, an array of shape "
                f"{paths.distance_m.shape}, but returned {answer.dtype} of shape {answer.shape}"
            )
        wrong = np.flatnonzero(~(answer >= 0))
        if wrong.size:
            raise ValueError(
                f"path loss {name} returned {answer[wrong[0]]:g} at {paths.distance_m[wrong[0]]:.1f} m; "
                "a loss is 0 dB or more (inf for no signal)"
            )
        return answer.astype(np.float64)

    return loss_db
