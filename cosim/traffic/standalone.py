"""Running a scenario's traffic in the `sumo` binary, without cosim."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

from cosim.cache import cache_dir
from cosim.traffic.command import divert_outputs, plan_run
from cosim.traffic.frame import TrafficError

if TYPE_CHECKING:
    from cosim.traffic.settings import TrafficSettings
    from cosim_maps.road_map import RoadMap


class SumoCommand(NamedTuple):
    arguments: list[str]
    warmup_end_s: float
    """The time of step 0 on SUMO's clock."""


def sumo_command(settings: TrafficSettings, road_map: RoadMap, *, seed: int, step_s: float, steps: int) -> SumoCommand:
    """The command with which the `sumo` binary alone gives the traffic of `settings` on `road_map` under `seed`.

    Run it with `cosim_maps.sumo_tools.environment()`. Generated demand stops after `steps` steps of `step_s`. A
    .sumocfg runs to its own end, which also paces its flows, and its outputs go to `sumo-output` in the cache.
    """
    from cosim.traffic.own_scenario import prepared
    from cosim_maps.sumo_tools import binary

    if settings.profile:
        raise TrafficError("cosim itself makes SUMO follow traffic.profile, so no command gives that traffic.")
    plan = plan_run(prepared(settings, road_map), road_map, seed=seed, duration_s=steps * step_s)
    first_ms = plan.begin_ms + plan.warmup_ms
    if road_map.config_file:
        outputs = cache_dir() / "sumo-output"
        outputs.mkdir(parents=True, exist_ok=True)
        ending = divert_outputs(outputs)
    else:
        ending = ["--end", str((first_ms + math.ceil((steps - 1) * step_s * 1000) + plan.sumo_step_ms) / 1000)]
    return SumoCommand([str(binary("sumo")), *plan.options, *ending], first_ms / 1000)
