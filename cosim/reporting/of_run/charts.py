"""A run's charts: those over time from its steps, and the stages from its summary."""

import numpy as np

from cosim.reporting.content import BLUE, GREEN, GREY, ORANGE, VIOLET, Chart, Series, colour
from cosim.reporting.of_run.misses import in_words
from cosim.reporting.of_run.replay import Replay
from cosim.reporting.of_run.timeline import Array, joined, mean, pieces
from cosim.traces.run_folder import Run, Summary

SLOT_FIGURES = {
    "ltt": ("LTT", "", 1),
    "delay_slots": ("Packet delay", "slots", 1),
    "jitter_slots": ("Jitter", "slots", 1),
    "media_delivery_ratio": ("Media delivered", "%", 100),
}
"""The title, unit and scale of the figures that only a run with slots has."""


def over_time(run: Run, replay: Replay) -> list[Chart]:
    """Tasks count in the step in which they ended, as in the steps table. Slots and users' metrics follow.

    The run's last step also holds every task that ended after it, so what depends on tasks leaves that step out.
    """
    parts, timeline = list(pieces(run, "steps")), replay.timeline
    if not parts:
        return []
    steps = joined(parts)
    frame = timeline.frame_of(steps["step"])
    usual = steps["step"] < steps["step"][-1]

    def by_frame(values: Array, weights: Array | int = 1) -> Array:
        weights = np.where(np.isnan(values), 0, weights)
        return mean(*(np.bincount(frame, each, timeline.frames) for each in (np.nan_to_num(values) * weights, weights)))

    def chart(name: str, title: str, unit: str, values: Array, colour: str) -> Chart:
        series = Series(title, timeline.times_s.tolist(), values.tolist(), colour)
        return Chart(name, title, unit, [series], "Simulation time (s)")

    charts = []
    if steps["tasks_created"].any():
        finished = usual * (steps["tasks_done"] + steps["tasks_late"])
        ended = finished + usual * (steps["tasks_dropped"] + steps["tasks_unfinished"])
        success = chart("success", "Success rate", "%", 100 * by_frame(mean(steps["tasks_done"], ended), ended), GREEN)
        success.from_zero = bool((steps["tasks_done"] >= ended).all())  # or a flat line gets an axis past 100
        load = chart("load", "Server load", "%", 100 * by_frame(steps["mean_load"]), ORANGE)
        if replay.measures:
            each = 100 * replay.measures["load"]
            load.series[0].low, load.series[0].high = each.min(axis=1).tolist(), each.max(axis=1).tolist()
            load.caption = "mean and range"
        charts = [
            chart("response", "Mean response time", "ms", 1e3 * by_frame(steps["mean_response_s"], finished), BLUE),
            success,
            load,
            chart("energy", "Energy per task", "J", by_frame(mean(steps["energy_j"], ended), ended), VIOLET),
        ]
    if "uav_coverage" in run.summary:
        charts.append(chart("uavs", "Devices served by UAVs", "", by_frame(steps["uav_devices"]), GREY))
    if "cache_hit_rate" in run.summary:
        hits = chart("hits", "Cache hits", "%", 100 * by_frame(steps["cache_hit_rate"], usual), GREY)
        hits.from_zero = not (steps["cache_hit_rate"] < 1).any()
        charts.append(hits)
    for name, (title, unit, scale) in SLOT_FIGURES.items():
        if name in run.summary:
            charts.append(chart(name, title, unit, scale * by_frame(steps[name]), colour(len(charts))))
    for name in run.summary["metrics"]:
        charts.append(chart(f"metrics.{name}", name, "", by_frame(steps[name], usual), colour(len(charts))))
    return charts


def stages_chart(summary: Summary) -> Chart:
    """Where time went."""
    stages = {in_words(stage): 1e3 * time_s for stage, time_s in summary["mean_stage_s"].items() if time_s}
    title, caption = "Time per stage", "Means over the tasks that finished. They add up to the mean response time."
    series = [Series(title, list(stages), list(stages.values()))] if stages else []
    return Chart("stages", title, "ms", series, kind="bars", caption=caption)
