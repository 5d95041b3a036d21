"""Plain SUMO input that holds a given number of vehicles and pedestrians on a map.

Vehicles are offered faster than they arrive, from a pool of routes, and SUMO's cap on running vehicles
turns the surplus away. Pedestrians stay, and walk from stop to stop. Under a profile, this input holds the peak.
"""

import gzip
import hashlib
import json
import math
import uuid
import zlib
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple, TypeVar
from xml.sax.saxutils import quoteattr

import numpy as np
from filelock import FileLock

from cosim_maps.cache_limit import hold, trim
from cosim_maps.errors import MapError
from cosim_maps.road_map import RoadMap

DEMAND_VERSION = 3
"""Raise it with any change that alters generated traffic; it keys the caches."""

FLOWING_VEHICLES_PER_LANE_KM = 5
MOST_VEHICLES_PER_LANE_KM = 50
MOST_THROUGH_VEHICLES_PER_LANE_KM = 21  # as many as the entrances can feed
MOST_AT_PEAK = 100_000
PEDESTRIANS_PER_SIDEWALK_KM = 1
MOST_PEDESTRIANS_PER_FOOTWAY_KM = 200
MOST_WALKS = 5_000_000
MOST_DEFAULT_VEHICLES = 1000
MOST_DEFAULT_PEDESTRIANS = 200
SURPLUS = 2.0
FILL_S = 10
FASTEST_WALK_MPS = 2.0
STREAMS = 100
LAST_S = 1e9

T = TypeVar("T")
Pool = dict[str, Any]
"""The fields of `trip_pool.Drives` and, for cars, of `trip_pool.Walks`."""
Held = list[tuple[float, float, float]]
"""A time, and the vehicles and pedestrians to hold then."""


class Demand(NamedTuple):
    route_files: list[Path]
    options: list[str]
    """SUMO options that belong with the files."""
    vehicles: int
    pedestrians: int
    """Both at their peak."""
    shaping_file: Path | None
    """JSON with what SUMO cannot do alone: `held`, and the x, y and heading of the cars that are `parked`."""


def generate_demand(
    road_map: RoadMap,
    cache_dir: Path,
    *,
    vehicles: int | None,
    pedestrians: int | None,
    seed: int,
    duration_s: float,
    classes: Mapping[str, float] = MappingProxyType({}),
    profile: Sequence[tuple[float, float]] = (),
    parked: int = 0,
) -> Demand:
    """Route files for `road_map`, under `cache_dir`, that last at least `duration_s`.

    `vehicles` and `pedestrians` are the numbers to hold, and None sizes one to the map. `profile` scales both, by
    pairs of a time on SUMO's clock and a factor. `classes` gives the shares of vehicles that are not passenger cars,
    and `parked` a number of cars at the kerb. A longer duration only continues the same traffic. `seed` draws the
    walks and the parking spaces; SUMO's own seed draws the vehicles.
    """
    folder = cache_dir / "demand" / f"v{DEMAND_VERSION}-{road_map.fingerprint}"
    hold(folder)
    pool = _trip_pool(road_map, folder)
    peak = max((factor for _, factor in profile), default=1)
    usual = _vehicle_count(vehicles, peak, pool), _pedestrian_count(pedestrians, peak, pool)
    vehicles, pedestrians = (round(count * peak) for count in usual)
    held = [(time_s, usual[0] * factor, usual[1] * factor) for time_s, factor in profile]
    files = []
    if vehicles:
        shares = {name: share for name, share in sorted(classes.items()) if share and name != "passenger"}
        if (rest := round(1 - sum(shares.values()), 9)) > 0:
            shares["passenger"] = rest
        pools = {name: _class_pool(road_map, folder, name, pool) for name in shares}
        files.append(_write_routes(folder, "vehicles", _vehicle_flows(pools, shares, vehicles, held)))
    if pedestrians:
        hours = 2 ** math.ceil(math.log2(max(duration_s / 3600, 1)))
        walks = _walks(pool, pedestrians, seed, hours * 3600)
        files.append(_write_routes(folder, "pedestrians", walks))
    options = {
        "max-num-vehicles": vehicles,
        "max-depart-delay": 5,
        # Fixed fastest routes gridlock a busy city within minutes.
        "device.rerouting.probability": 1,
        "device.rerouting.period": 120,
        "device.rerouting.pre-period": 0,
        "device.rerouting.adaptation-interval": 10,
        "device.rerouting.adaptation-steps": 18,
        "routing-algorithm": "astar",
        "ignore-junction-blocker": 20,
    }
    words = [word for name, value in options.items() for word in (f"--{name}", str(value))]
    shaping = {"held": held, "parked": _parked_cars(road_map, folder, parked, seed)}
    shaping_file = _store(folder, "shaping", ".json", json.dumps(shaping)) if held or parked else None
    return Demand(files, words, vehicles, pedestrians, shaping_file)


def _remembered(file: Path, find: Callable[[], T]) -> T:
    file.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(file.with_name("pool.lock")):
        try:
            return json.loads(gzip.decompress(file.read_bytes()))  # whose checksum shows any damage
        except (OSError, EOFError, ValueError, zlib.error):
            found = find()
            _write(file, gzip.compress(json.dumps(found).encode(), compresslevel=1))
            return found


def _trip_pool(road_map: RoadMap, folder: Path) -> Pool:
    def draw() -> Pool:
        from cosim_maps import trip_pool  # SciPy is slow to import, and needed once per map.

        network = trip_pool.read_network(road_map.net_file)
        drives = trip_pool.draw_drives(network, road_map.bounds_m)
        return drives._asdict() | trip_pool.draw_walks(network, road_map.bounds_m)._asdict()

    return _remembered(folder / "pool.json.gz", draw)


def _class_pool(road_map: RoadMap, folder: Path, vehicle_class: str, cars: Pool) -> Pool:
    def draw() -> Pool:
        from cosim_maps import trip_pool

        return trip_pool.draw_drives(
            trip_pool.read_network(road_map.net_file, vehicle_class), road_map.bounds_m
        )._asdict()

    pool = cars if vehicle_class == "passenger" else _remembered(folder / f"pool-{vehicle_class}.json.gz", draw)
    if not pool["routes"]:
        raise MapError(f"This map has no road that is open to the class {vehicle_class}. See traffic.classes.")
    return pool


def _parked_cars(road_map: RoadMap, folder: Path, count: int, seed: int) -> list[list[float]]:
    def find() -> list[list[float]]:
        from cosim_maps.kerbs import parking_spaces

        return parking_spaces(road_map.net_file, road_map.bounds_m, road_map.left_hand).tolist()

    if count > len(spaces := _remembered(folder / "kerbs.json.gz", find) if count else []):
        raise MapError(f"This map's streets have room for {len(spaces):,} parked cars. Lower traffic.parked.")
    return [spaces[at] for at in np.random.default_rng(seed).permutation(len(spaces))[:count]]


def _at_peak(count: int, peak: float) -> str:
    return f"{round(count * peak)}" if peak == 1 else f"At the peak of traffic.profile, {round(count * peak)}"


def _vehicle_count(asked: int | None, peak: float, pool: Pool) -> int:
    lane_km = pool["lane_m"] / 1000
    flowing = min(math.ceil(lane_km * FLOWING_VEHICLES_PER_LANE_KM), MOST_DEFAULT_VEHICLES)
    most = math.ceil(lane_km * (MOST_THROUGH_VEHICLES_PER_LANE_KM if pool["through"] else MOST_VEHICLES_PER_LANE_KM))
    count = flowing if asked is None else asked
    if count and not most:
        raise MapError("This map has no road that cars may use. Set traffic.vehicles to 0.")
    if count * peak > min(most, MOST_AT_PEAK):
        otherwise = f", or to null for {flowing}, at which traffic flows" if peak <= 1 else ""
        raise MapError(
            f"{_at_peak(count, peak)} vehicles do not fit on this map's {lane_km:.1f} km of lanes. "
            f"Set traffic.vehicles to at most {int(min(most, MOST_AT_PEAK) / peak)}{otherwise}."
        )
    return count


def _pedestrian_count(asked: int | None, peak: float, pool: Pool) -> int:
    sized = min(math.ceil(pool["sidewalk_m"] / 1000 * PEDESTRIANS_PER_SIDEWALK_KM), MOST_DEFAULT_PEDESTRIANS)
    count = sized if asked is None else asked
    if count and not pool["stops"]:
        raise MapError("This map has no connected footways or sidewalks. Set traffic.pedestrians to 0.")
    most = min(math.ceil(pool["footway_m"] / 1000 * MOST_PEDESTRIANS_PER_FOOTWAY_KM), MOST_AT_PEAK)
    if count * peak > most:
        raise MapError(
            f"{_at_peak(count, peak)} pedestrians do not fit on this map's {pool['footway_m'] / 1000:.1f} km of "
            f"footways. Set traffic.pedestrians to at most {int(most / peak)}."
        )
    return count


def _vehicle_flows(pools: dict[str, Pool], shares: dict[str, float], vehicles: int, held: Held) -> list[str]:
    lines, early, later = [], {}, {}
    for name, pool in pools.items():
        is_car = name == "passenger"
        drives = "drives" if is_car else f"drives-{name}"
        lines += [] if is_car else [f'<vType id="{name}" vClass="{name}"/>']
        lines += [
            f'<routeDistribution id="{drives}">',
            *(f'<route id="{drives}{i}" edges={quoteattr(edges)}/>' for i, edges in enumerate(pool["routes"])),
            "</routeDistribution>",
        ]
        common = f'route="{drives}"' + ("" if is_car else f' type="{name}"')
        # The first vehicles start partway along their routes, as if traffic had long been running.
        if pool["through"]:
            early[name] = f'{common} departLane="free" departPos="random_free" departSpeed="max"'
            later[name] = f'{common} departLane="free" departPos="base" departSpeed="avg"'
        else:
            later[name] = f'{common} departLane="best" departPos="random" departSpeed="max" arrivalPos="random"'
            early[name] = f'{later[name]} departEdge="random"'

    def flows(label: str, begin_s: float, end_s: float, per_s: float, attributes: dict[str, str]) -> list[str]:
        times = f'begin="{begin_s:.3f}" end="{end_s:.3f}"'
        return [
            f'<flow id="{label}{suffix}" {times} period="exp({rate})" {attributes[name]}/>'
            for suffix, name, rate in _streams(shares, per_s)
        ]

    if len(shares) == 1:
        lines.append(f'<flow id="early" begin="0" end="{FILL_S}" number="{3 * vehicles}" {early[next(iter(shares))]}/>')
    else:
        lines += flows("early", 0, FILL_S, 3 * vehicles / FILL_S + 2, early)
    # The constant term covers the bursts in which a small fleet arrives.
    mean_time_s = sum(share * pools[name]["mean_time_s"] for name, share in shares.items())
    lines += flows("car", 0, LAST_S, SURPLUS * vehicles / max(mean_time_s, 1.0) + 2, later)
    for number, ((begin_s, before, _), (end_s, after, _)) in enumerate(pairwise(held)):
        if after - before >= 1 and end_s < LAST_S:  # A rise needs more vehicles than those that replace the arrivals.
            duration_s = max(end_s - begin_s, FILL_S)
            lines += flows(f"rise{number}", begin_s, begin_s + duration_s, 3 * (after - before) / duration_s, early)
    return lines


def _streams(shares: dict[str, float], per_s: float) -> list[tuple[str, str, str]]:
    """An id's suffix, a class and a rate for each flow of a mix.

    SUMO gives a free place to the flow that is listed first, so each class is split into many, which alternate.
    """
    if len(shares) == 1:
        return [("", next(iter(shares)), f"{max(per_s, 0.001):.3f}")]
    parts = {name: math.ceil(STREAMS * share) for name, share in shares.items()}
    turns = sorted(((part + 0.5) / count, name, part) for name, count in parts.items() for part in range(count))
    return [(f"-{name}{part}", name, f"{per_s * shares[name] / parts[name]:.6g}") for _, name, part in turns]


def _walks(pool: Pool, pedestrians: int, seed: int, duration_s: float) -> list[str]:
    rng = np.random.default_rng(seed)
    onward, middle_m = np.array(pool["onward"]), np.array(pool["middle_m"])
    walk_m = np.linalg.norm(middle_m[onward] - middle_m[:, None], axis=2).clip(min=1)
    if pedestrians * duration_s * FASTEST_WALK_MPS / walk_m.mean() > MOST_WALKS:
        raise MapError(
            f"{pedestrians} pedestrians would need over {MOST_WALKS:,} walks for a run this long. "
            "Lower traffic.pedestrians or the number of steps."
        )
    visits = [rng.integers(len(onward), size=pedestrians)]
    walked_m = np.zeros(pedestrians)
    while walked_m.min() < duration_s * FASTEST_WALK_MPS:
        choice = visits[-1], rng.integers(onward.shape[1], size=pedestrians)
        visits.append(onward[choice])
        walked_m += walk_m[choice]
    stops = [quoteattr(stop) for stop in pool["stops"]]
    lines = []
    for person, (first, second, *rest) in enumerate(np.transpose(visits).tolist()):
        lines.append(f'<person id="walker.{person}" depart="0" departPos="random">')
        lines.append(f"<walk from={stops[first]} to={stops[second]}/>")
        lines.extend(f"<walk to={stops[stop]}/>" for stop in rest)
        lines.append("</person>")
    return lines


def _write_routes(folder: Path, name: str, lines: list[str]) -> Path:
    return _store(folder, name, ".rou.xml", "\n".join(["<routes>", *lines, "</routes>\n"]))


def _store(folder: Path, name: str, ending: str, text: str) -> Path:
    """A file that is named after its content."""
    content = text.encode()
    file = folder / f"{name}-{hashlib.sha256(content).hexdigest()[:16]}{ending}"
    _write(file, content)
    return file


def _write(file: Path, content: bytes) -> None:
    """Make `file` hold this, without disturbing a SUMO that is reading it."""
    if not (file.exists() and file.read_bytes() == content):
        draft = file.with_name(f"{uuid.uuid4().hex}.part")
        try:
            draft.write_bytes(content)
            draft.replace(file)
        except OSError as error:
            draft.unlink(missing_ok=True)
            raise MapError(f"Cannot write to the cache in {file.parent}: {error.strerror}.") from error
        trim(cache_dir=file.parents[2])
