"""Where devices are at each step: live SUMO, a replay of it, an FCD file, or a simple mobility model.

SUMO's child process imports this package too, so the sources are imported only when opened.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from cosim.traffic.command import SumoCommand, frame_interval_s, sumo_command
from cosim.traffic.frame import Frame, TrafficError, TrafficSource, Trips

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
    """Start the traffic that `settings` describe, without waiting for SUMO to load or warm up.

    Frames are `step_s` apart, which should be `frame_interval_s`.
    `steps` is how many of them the run is expected to need, and has no effect on the frames.
    With `feedback`, SUMO waits for each `next_frame` and takes commands; without, it runs ahead.
    """
    from cosim.traffic import fcd, live, replay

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
        return replay.Replay(
            fcd.identity(file, road_map, settings.warmup_s, step_s),
            lambda _: fcd.FcdFile(file, road_map, warmup_s=settings.warmup_s or 0.0, step_s=step_s),
            steps,
        )
    if road_map is None:
        raise TrafficError("SUMO traffic needs a map. Give one, or set traffic.mobility: random_direction.")

    def start(steps: int) -> TrafficSource:
        return live.LiveSumo(settings, road_map, seed=seed, steps=steps, step_s=step_s, feedback=feedback)

    if settings.backend == "replay":
        return replay.Replay(live.identity(settings, road_map, seed, step_s), start, steps)
    return start(steps)
