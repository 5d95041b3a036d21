"""Plain SUMO input that holds a given number of vehicles and pedestrians on a map.

Vehicles are offered faster than they arrive, from a pool of routes, and SUMO's cap on running vehicles
turns the surplus away. Pedestrians stay, and walk from stop to stop.
"""

import gzip
import json
import math
import uuid
import zlib
from pathlib import Path
from typing import Any, NamedTuple
from xml.sax.saxutils import quoteattr

import numpy as np
from filelock import FileLock

from cosim_maps.errors import MapError
from cosim_maps.road_map import RoadMap

DEMAND_VERSION = 2
"""Raise it with any change that alters generated traffic; it keys the caches."""

FLOWING_VEHICLES_PER_LANE_KM = 5
MOST_VEHICLES_PER_LANE_KM = 50
PEDESTRIANS_PER_SIDEWALK_KM = 1
MOST_PEDESTRIANS_PER_FOOTWAY_KM = 200
MOST_WALKS = 5_000_000
MOST_DEFAULT_VEHICLES = 1000
MOST_DEFAULT_PEDESTRIANS = 200
SURPLUS = 2.0
FILL_S = 10
FASTEST_WALK_MPS = 2.0


class Demand(NamedTuple):
    route_files: list[Path]
    options: list[str]
    """SUMO options that belong with the files."""
    vehicles: int
    pedestrians: int


def generate_demand(
    road_map: RoadMap, cache_dir: Path, *, vehicles: int | None, pedestrians: int | None, seed: int, duration_s: float
) -> Demand:
    """Route files, under `cache_dir`, that last at least `duration_s`. None sizes a count to the map.

    A longer duration only continues the same traffic. `seed` draws the walks; SUMO's own seed draws the
    vehicles.
    """
    folder = cache_dir / "demand" / f"v{DEMAND_VERSION}-{road_map.fingerprint}"
    pool = _trip_pool(road_map, folder)
    vehicles = _vehicle_count(vehicles, pool["lane_m"])
    pedestrians = _pedestrian_count(pedestrians, pool)
    files = []
    if vehicles:
        files.append(_write_routes(folder / f"vehicles-{vehicles}.rou.xml", _vehicle_flows(pool, vehicles)))
    if pedestrians:
        hours = 2 ** math.ceil(math.log2(max(duration_s / 3600, 1)))
        walks = _walks(pool, pedestrians, seed, hours * 3600)
        files.append(_write_routes(folder / f"pedestrians-{pedestrians}-{seed}-{hours}h.rou.xml", walks))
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
    return Demand(files, words, vehicles, pedestrians)


def _trip_pool(road_map: RoadMap, folder: Path) -> dict[str, Any]:
    folder.mkdir(parents=True, exist_ok=True)
    file = folder / "pool.json.gz"  # whose checksum shows any damage
    with FileLock(folder / "pool.lock"):
        try:
            return json.loads(gzip.decompress(file.read_bytes()))
        except (OSError, EOFError, ValueError, zlib.error):
            from cosim_maps import trip_pool  # SciPy is slow to import, and needed once per map.

            network = trip_pool.read_network(road_map.net_file)
            pool = trip_pool.draw_drives(network, road_map.bounds_m)._asdict()
            pool |= trip_pool.draw_walks(network, road_map.bounds_m)._asdict()
            _write(file, gzip.compress(json.dumps(pool).encode(), compresslevel=1))
            return pool


def _vehicle_count(asked: int | None, lane_m: float) -> int:
    lane_km = lane_m / 1000
    flowing = min(math.ceil(lane_km * FLOWING_VEHICLES_PER_LANE_KM), MOST_DEFAULT_VEHICLES)
    most = math.ceil(lane_km * MOST_VEHICLES_PER_LANE_KM)
    if asked is None:
        return flowing
    if asked and not most:
        raise MapError("This map has no road that cars may use. Set traffic.vehicles to 0.")
    if asked > most:
        raise MapError(
            f"{asked} vehicles do not fit on this map's {lane_km:.1f} km of lanes. Set traffic.vehicles "
            f"to at most {most}, or to null for {flowing}, at which traffic flows."
        )
    return asked


def _pedestrian_count(asked: int | None, pool: dict[str, Any]) -> int:
    if asked is None:
        sized = math.ceil(pool["sidewalk_m"] / 1000 * PEDESTRIANS_PER_SIDEWALK_KM)
        return min(sized, MOST_DEFAULT_PEDESTRIANS)
    if asked and not pool["stops"]:
        raise MapError("This map has no connected footways or sidewalks. Set traffic.pedestrians to 0.")
    if asked > (most := math.ceil(pool["footway_m"] / 1000 * MOST_PEDESTRIANS_PER_FOOTWAY_KM)):
        raise MapError(
            f"{asked} pedestrians do not fit on this map's {pool['footway_m'] / 1000:.1f} km of footways. "
            f"Set traffic.pedestrians to at most {most}."
        )
    return asked


def _vehicle_flows(pool: dict[str, Any], vehicles: int) -> list[str]:
    # The constant term covers the bursts in which a small fleet arrives.
    offered_per_s = SURPLUS * vehicles / max(pool["mean_time_s"], 1.0) + 2
    common = 'route="drives" departLane="best" departPos="random" departSpeed="max" arrivalPos="random"'
    return [
        '<routeDistribution id="drives">',
        *(f'<route id="d{i}" edges={quoteattr(edges)}/>' for i, edges in enumerate(pool["routes"])),
        "</routeDistribution>",
        # The first vehicles start partway along their routes, as if traffic had long been running.
        f'<flow id="early" begin="0" end="{FILL_S}" number="{3 * vehicles}" departEdge="random" {common}/>',
        f'<flow id="car" begin="0" end="1e9" period="exp({offered_per_s:.3f})" {common}/>',
    ]


def _walks(pool: dict[str, Any], pedestrians: int, seed: int, duration_s: float) -> list[str]:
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


def _write_routes(file: Path, lines: list[str]) -> Path:
    _write(file, "\n".join(["<routes>", *lines, "</routes>\n"]).encode())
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
