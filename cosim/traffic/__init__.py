"""Where devices are at each step: live SUMO, a replay of it, a mobility file, or a simple mobility model.

SUMO's child process imports this package too, so the sources are imported only when opened.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from cosim.traffic.command import frame_interval_s
from cosim.traffic.frame import Frame, TrafficError, TrafficSource, Trips
from cosim.traffic.standalone import SumoCommand, sumo_command

if TYPE_CHECKING:
    from cosim.traffic.settings import TrafficSettings
    from cosim_maps.road_map import RoadMap

__all__ = [
    "Frame",
    "SumoCommand",
    "TrafficError",
    "TrafficSource",
    "Trips",
    "frame_interval_s",
    "open_traffic",
    "sumo_command",
]


def open_traffic(
    settings: TrafficSettings, road_map: RoadMap | None, *, seed: int, steps: int, step_s: float, feedback: bool = False
) -> TrafficSource:
    """Start the traffic that `settings` describe on `road_map`, without waiting for SUMO to load or warm up.

    Frames are `step_s` apart, which should be `frame_interval_s`. `steps` is how many of them the run is expected
    to need; unlike `seed`, it has no effect on them. With `feedback`, SUMO waits for each `next_frame` and takes
    commands; without, it runs ahead.
    """
    if settings.mobility == "random_direction":
        from cosim.traffic.random_direction import RandomDirection

        if feedback:
            raise TrafficError("Feedback steers SUMO's vehicles, so it needs traffic.mobility: sumo.")
        return RandomDirection(settings, seed=seed, step_s=step_s)
    if feedback and (settings.backend == "replay" or settings.fcd_file):
        raise TrafficError(
            "This scenario feeds back into traffic, which a replay cannot follow. "
            "Set traffic.backend to libsumo or traci, with no traffic.fcd_file."
        )
    if file := settings.fcd_file:
        from cosim.traffic.mobility import Playback, open_trace

        return Playback(file, open_trace(file, road_map, settings.max_gap_s), warmup_s=settings.warmup_s, step_s=step_s)
    if road_map is None:
        raise TrafficError("SUMO traffic needs a map. Give one, or set traffic.mobility: random_direction.")

    from cosim.traffic import live, own_scenario, replay

    settings = own_scenario.prepared(settings, road_map)

    def start(steps: int) -> live.SumoTraffic:
        return live.LiveSumo(settings, road_map, seed=seed, steps=steps, step_s=step_s, feedback=feedback)

    if settings.backend == "replay":
        return replay.Replay(road_map, live.identity(settings, road_map, seed, step_s), start, steps)
    return start(steps)
