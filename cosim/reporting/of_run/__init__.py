"""The report of a run."""

from collections.abc import Iterator
from typing import NamedTuple

from cosim.reporting.content import Card, Report, Section, Table, Tile
from cosim.reporting.of_run.charts import SLOT_FIGURES, over_time, stages_chart
from cosim.reporting.of_run.misses import misses_sections
from cosim.reporting.of_run.outcomes import TaskTotals
from cosim.reporting.of_run.replay import Replay
from cosim.reporting.of_run.task_types import distribution_chart, type_table
from cosim.reporting.of_run.timeline import has_table, timeline_of
from cosim.scenario.yaml_files import read_mapping
from cosim.traces.metrics import has_own_objective
from cosim.traces.run_folder import SCENARIO, SUMMARY, Run, Summary
from cosim.wording import counted, percent, shown
from cosim_network.kernel.state import STATUSES

_WITHOUT = {
    "steps": "the charts over time",
    "devices": "moving devices and the map of misses",
    "servers": "the servers on the map",
    "tasks": "offloading links, the servers and places of misses, and the figures by type",
    "events": "outages, migrations, server moves and the list of events",
}


class Form(NamedTuple):
    """How `shown` writes a figure."""

    format: str = ""
    unit: str = ""
    scale: float = 1


def run_report(run: Run) -> Report:
    """Headline figures and stages are the summary's own. The rest comes from whichever tables the run has."""
    summary, scenario = run.summary, read_mapping(run.folder / SCENARIO)[0]
    timeline = timeline_of(run, scenario["step_s"])
    replay = Replay(run, scenario, timeline) if timeline else None
    outcomes = TaskTotals(run, replay)

    sections: list[Section] = []
    if summary["tasks_created"] or outcomes.types:
        cards: list[Card] = [distribution_chart(outcomes.types), type_table(outcomes)] if outcomes.types else []
        sections += misses_sections(outcomes, replay, summary["causes"])
        sections.append(Section("Where time went", cards=[stages_chart(summary), *cards]))
    figures = Table(["Figure", "Value"], [list(row) for row in _flat(summary)])
    sections.append(Section(f"Every figure in {SUMMARY}", cards=[figures], folded=True))
    place = run.geometry.name.replace("_", " ") if run.geometry else "open ground"
    facts = [
        f"{counted(summary['steps'], 'step')} of {shown(scenario['step_s'])} s",
        *(counted(summary[f"mean_{who}s"], who) for who in ("vehicle", "pedestrian") if summary[f"mean_{who}s"]),
        counted((run.sites["kind"] == "rsu").sum(), "RSU"),
        *([counted(uavs, "UAV")] if (uavs := (run.sites["kind"] == "uav").sum()) else []),
        f"seed {summary['seed']}",
    ]
    sumo = f" with SUMO {summary['sumo_version']}" if summary["sumo_version"] else ""
    return Report(
        title=f"{place[:1].upper()}{place[1:]}, with {' + '.join(summary['agents']) or 'nearest'}",
        subtitle=" · ".join(facts),
        sections=sections,
        notes=list(_notes(run, replay)),
        tiles=_tiles(summary),
        replay=replay,
        over_time=over_time(run, replay) if replay else [],
        footer=f"Run “{run.folder.resolve().name}”, by cosim {summary['cosim_version']}{sumo}.",
    )


def _tiles(summary: Summary) -> list[Tile]:
    def tile(key: str, label: str, form: Form, detail: str) -> Tile:
        return Tile(key, label, shown(summary[key], *form), detail)

    def share_tile(key: str, label: str, detail: str) -> Tile:
        return Tile(key, label, percent(summary[key]), detail)

    ms, joules = Form(",.1f", " ms", 1e3), Form(".3g", " J")
    missed = [f"{shown(count)} {status}" for status in STATUSES[1:] if (count := summary[f"tasks_{status}"])]
    shares = {
        key.removesuffix("_share"): percent(each, 0) for key, each in summary.items() if key.endswith("_share") and each
    }
    split = f"; {shares.pop('split')} split" if "split" in shares else ""
    shares.pop("uav", None)  # a part of the edge's
    on_device = shown(summary["mean_device_energy_j"], *joules)
    of_tasks = [
        tile(
            "tasks_created", "Tasks", Form(), ", ".join(f"{share} {target}" for target, share in shares.items()) + split
        ),
        share_tile("success_rate", "Success rate", ", ".join(missed) or "none missed"),
        tile("mean_response_s", "Mean response time", ms, f"p95 {shown(summary['p95_response_s'], *ms)}"),
        tile("mean_energy_j", "Energy per task", joules, f"{on_device} on the device"),
        share_tile("mean_cpu_use", "Edge CPUs busy", f"mean load {percent(summary['mean_load'])}"),
    ]
    if has_own_objective(summary):
        of_tasks.insert(
            4, tile("mean_objective", "Objective", Form(".4g"), f"cost {shown(summary['mean_cost_s'], *ms)}")
        )
    if "uav_share" in summary:
        of_tasks.append(share_tile("uav_share", "Tasks on UAVs", counted(summary["uav_landings"], "landing")))
    if "cache_hit_rate" in summary:
        of_tasks.append(share_tile("cache_hit_rate", "Cache hits", f"{counted(summary['state_moves'], 'state')} moved"))
    of_slots = [
        share_tile(key, title, "") if unit == "%" else tile(key, title, Form(".3g", f" {unit}".rstrip()), "")
        for key, (title, unit, _) in SLOT_FIGURES.items()
        if key in summary
    ]
    coverage = share_tile("coverage", "Coverage", counted(summary["handovers"], "handover"))
    return [*(of_tasks if summary["tasks_created"] or not of_slots else ()), *of_slots, coverage]


def _notes(run: Run, replay: Replay | None) -> Iterator[str]:
    steps = run.summary["steps"]
    if not run.summary["complete"]:
        yield f"This run is incomplete. Its summary figures cover only the first {counted(steps, 'step')}."
    if run.summary["gridlock"]:
        yield "The traffic ended in gridlock."
    if replay and (stride := replay.timeline.stride) > 1:
        yield (
            f"This long run is thinned: the map places devices once in {stride} steps, and each point of a chart "
            f"covers {stride} steps. No task or outage is left out."
        )
    if replay and replay.has_too_many_buildings:
        yield "This map has too many buildings for one page, so they are left out."
    if "uav_share" in run.summary and not has_table(run, "uavs"):
        yield "The run has no uavs table, so the map shows each UAV at its home."
    for table, lost in _WITHOUT.items():
        if not has_table(run, table):
            yield f"The run has no {table} table, so this page goes without {lost}."


def _flat(figures: Summary, prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in figures.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        elif key != "stopped_by":  # an error's text may name private paths, and the page is for mailing
            yield prefix + key, ", ".join(map(shown, value)) if isinstance(value, list) else _exactly(value)


def _exactly(value: float | str | None) -> str:
    """A share just under 1 must not read as 1."""
    return shown(value, ".10g" if isinstance(value, float) and 0.9999 < value < 1 else "")
