"""What is found out once about a user's .sumocfg: whether SUMO would lose demand, and how long it takes to fill."""

import hashlib
import json
import math
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TypeVar

import numpy as np
from filelock import FileLock

from cosim.cache import cache_dir
from cosim.errors import CosimWarning
from cosim.traffic import live, wire
from cosim.traffic.command import read_config, sumo_step_ms
from cosim.traffic.frame import TrafficError
from cosim.traffic.levelling import levelled_start, still_filling
from cosim.traffic.settings import TrafficSettings
from cosim_maps.road_map import RoadMap
from cosim_maps.route_files import lost_demand

FINDINGS_VERSION = 1
"""Raise it when the same scenario would give other findings; it keys the cache."""
LONGEST_SEARCH_MS = 86_400_000
PATIENCE_S = 3

T = TypeVar("T")


def prepared(settings: TrafficSettings, road_map: RoadMap) -> TrafficSettings:
    """Check the map's .sumocfg, if it has one, and give `settings` with the warm-up that it needs."""
    if not (config_file := road_map.config_file):
        return settings
    if fault := _remembered(road_map, "lost demand", lambda: lost_demand(config_file)):
        raise TrafficError(fault)
    if settings.warmup_s is not None:
        return settings
    step_ms = sumo_step_ms(settings, road_map)
    warmup_ms, levelled = _remembered(road_map, f"warm-up at {step_ms} ms", lambda: _trial_run(road_map, step_ms))
    if not levelled:
        warnings.warn(still_filling(config_file.name, warmup_ms / 1000), CosimWarning, stacklevel=1)
    return settings.model_copy(update={"warmup_s": warmup_ms / 1000})


def _trial_run(road_map: RoadMap, step_ms: int) -> tuple[int, bool]:
    """The warm-up, and whether the traffic has levelled off by then.

    Only hindsight shows that, so it takes a run of its own. That has seed 0, so all seeds start at the same time.
    """
    interval_ms = max(1000 // step_ms, 1) * step_ms
    settings = TrafficSettings(warmup_s=0).model_copy(update={"sumo_step_s": step_ms / 1000})
    anybody_ms: list[int] = []

    def counts(source: live.LiveSumo) -> Iterator[tuple[int, int]]:
        tell_at_s = time.monotonic() + PATIENCE_S
        for time_ms in range(0, LONGEST_SEARCH_MS + 1, interval_ms):
            frame = wire.decode(source.next_message()).frame
            if time.monotonic() > tell_at_s:
                print(f"Finding out, once, how long {road_map.config_file} takes to fill.", file=sys.stderr)
                tell_at_s = math.inf
            if frame.ended:
                return
            if len(frame.device) and not anybody_ms:
                anybody_ms.append(time_ms)
            if moving := len(frame.device) - int(np.count_nonzero(frame.parked)):
                yield time_ms, moving
                if time_ms == 0 and "load-state" in read_config(road_map).options:
                    return  # A saved state is where its owner wants to start.

    with live.LiveSumo(settings, road_map, seed=0, steps=1, step_s=interval_ms / 1000, feedback=False) as source:
        start = levelled_start(counts(source))
    if not anybody_ms:
        raise TrafficError(
            f"Nobody sets off in {road_map.config_file}, from its <begin> to its <end> or for a whole day. "
            "Check that these fit the times in its route files."
        )
    return start or (anybody_ms[0], True)


def _remembered(road_map: RoadMap, topic: str, find: Callable[[], T]) -> T:
    identity = [FINDINGS_VERSION, topic, str(road_map.config_file), *live.scenario_identity(road_map)]
    entry = cache_dir() / "scenarios" / f"{hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:32]}.json"
    entry.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(entry.with_suffix(".lock")):
        with suppress(OSError, ValueError):
            return json.loads(entry.read_bytes())
        found = find()
        entry.write_text(json.dumps(found))
        return found
