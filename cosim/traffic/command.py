"""The SUMO command line for a scenario: its clock, seed, demand and outputs."""

from __future__ import annotations

import functools
import math
import tempfile
import zlib
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from cosim.cache import cache_dir
from cosim.traffic.frame import TrafficError

if TYPE_CHECKING:
    from cosim.traffic.settings import TrafficSettings
    from cosim_maps.road_map import RoadMap

GENERATED_WARMUP_S = 60.0
SUMO_DEFAULT_SEED = 23423
_OUTPUT_OPTIONS = ("output", "log", "dump", "summary", "tripinfo", "vehroutes", "save-state.prefix")


class Plan(NamedTuple):
    """One SUMO run. Times are in SUMO's whole milliseconds."""

    options: list[str]
    begin_ms: int
    warmup_ms: int
    sumo_step_ms: int
    shaping_file: Path | None = None
    """See `cosim_maps.demand.Demand`."""


class Config(NamedTuple):
    """What a .sumocfg sets, or SUMO's defaults."""

    options: dict[str, str]
    begin_ms: int
    step_ms: int
    seed: int


def frame_interval_s(settings: TrafficSettings, road_map: RoadMap | None) -> float:
    """The time between the frames of the traffic that `settings` describe on `road_map`.

    It is `sumo_step_s` if that is set, and otherwise 1 s, or as many of a .sumocfg's own steps as fit in 1 s.
    """
    if settings.fcd_file or settings.mobility != "sumo" or road_map is None:
        return 1.0
    step_ms = sumo_step_ms(settings, road_map)
    return (1 if settings.sumo_step_s else max(1000 // step_ms, 1)) * step_ms / 1000


def sumo_step_ms(settings: TrafficSettings, road_map: RoadMap) -> int:
    return round(settings.sumo_step_s * 1000) if settings.sumo_step_s else read_config(road_map).step_ms


def read_config(road_map: RoadMap) -> Config:
    from cosim_maps.sumo_files import clock_ms, config_options

    options = config_options(road_map.config_file) if road_map.config_file else {}
    try:
        begin_ms = clock_ms(options.get("begin", options.get("b", "0")))
        step_ms = max(clock_ms(options.get("step-length", "1")), 1)
        return Config(options, begin_ms, step_ms, int(options.get("seed", options.get("srand", SUMO_DEFAULT_SEED))))
    except ValueError as error:
        raise TrafficError(f"{road_map.config_file} has a bad begin, step-length or seed: {error}") from None


def plan_run(settings: TrafficSettings, road_map: RoadMap, *, seed: int, duration_s: float) -> Plan:
    """Settle the clock and the seed, and generate demand unless the map brings its own. `settings` are `prepared`."""
    from cosim_maps.demand import generate_demand

    config, begin_ms, _, own_seed = read_config(road_map)
    step_ms = sumo_step_ms(settings, road_map)
    warmup_s = GENERATED_WARMUP_S if settings.warmup_s is None else settings.warmup_s
    warmup_ms = math.ceil(round(warmup_s * 1000) / step_ms) * step_ms
    # SUMO's seed has 31 bits. Cutting a longer one short would make far-apart ranges of seeds coincide.
    sumo_seed = (own_seed + (seed if 0 <= seed < 2**31 else zlib.crc32(str(seed).encode()))) % 2**31

    options = ["--step-length", str(step_ms / 1000), "--seed", str(sumo_seed), "--random", "false"]
    options += ["--no-step-log", "true", "--verbose", "false"]
    options += ["--xml-validation", "never", "--xml-validation.routes", "never"]
    clock = begin_ms, warmup_ms, step_ms
    if config_file := road_map.config_file:
        if ", " in config_file.name or " ," in config_file.name:
            raise TrafficError(f"SUMO cannot open a name with a space beside a comma. Rename {config_file}.")
        options += ["--configuration-file", str(_plain(config_file.absolute().parent) / config_file.name)]
        options += ["--aggregate-warnings", "100", "--language", "C"]  # A user's own <no-warnings> holds.
        for name, value in config.items():  # A diverted output needs its folder, which a clone or a worker may lack.
            if name.endswith(_OUTPUT_OPTIONS) and "/" in value:
                options += [f"--{name}", Path(value).name]
        return Plan(options, *clock)
    demand = generate_demand(
        road_map,
        cache_dir(),
        vehicles=settings.vehicles,
        pedestrians=settings.pedestrians,
        seed=sumo_seed,
        duration_s=warmup_s + duration_s,
        classes={str(name): share for name, share in settings.classes.items()},
        profile=[(warmup_ms / 1000 + time_s, factor) for time_s, factor in settings.profile],
        parked=settings.parked,
    )
    options += ["--no-warnings", "true", "--net-file", str(_plain(road_map.net_file.absolute())), *demand.options]
    if demand.route_files:
        options += ["--route-files", ",".join(str(_plain(file)) for file in demand.route_files)]
    return Plan(options, *clock, demand.shaping_file)


def divert_outputs(folder: Path) -> list[str]:
    """Options that send every output to `folder`, also those that additional files name.

    SUMO puts its prefix between an output's folder and name, so the prefix first climbs to the root.
    """
    return ["--output-prefix", f"{'../' * 64}{folder.relative_to(folder.anchor).as_posix()}/"]


def interval_ms(step_s: float, tick_ms: int = 1) -> int:
    """The time between frames, which must be a whole number of the source's own ticks."""
    step_ms = round(step_s * 1000)
    if step_ms < 1 or step_ms % tick_ms or not math.isclose(step_ms, step_s * 1000):
        raise TrafficError(f"This traffic moves in steps of {tick_ms} ms, so its frames cannot be {step_s} s apart.")
    return step_ms


@functools.cache
def _plain(path: Path) -> Path:
    """`path`, or a link to it if SUMO would split it at a comma or expand a %XX or ${NAME} in it."""
    if set(str(path)).isdisjoint(",%$~"):
        return path
    link = Path(tempfile.mkdtemp(dir=_links().name)) / f"link{'.gz' if path.suffix == '.gz' else ''}"
    link.symlink_to(path)
    return link


@functools.cache
def _links() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="cosim-links-")
