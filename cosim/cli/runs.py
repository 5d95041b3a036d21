"""`cosim run` and `cosim export`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from cosim import wording
from cosim.cli import options

if TYPE_CHECKING:
    from cosim.traces.run_folder import Summary


def run(
    scenario: options.Scenario = "city",
    map: options.Map = None,
    agent: options.Agents = None,
    seed: options.Seed = None,
    steps: options.Steps = None,
    set: options.Set = None,
    out: options.Out = None,
    gui: Annotated[bool, Option("--gui", help="Watch the traffic in sumo-gui.")] = False,
) -> None:
    """Run a scenario, and write its traces."""
    from cosim import running
    from cosim.scenario.loading import parse_assignments

    changes = parse_assignments(set or []) | ({"traffic.gui": True} if gui else {})
    result = running.run(
        scenario, map=map, agent=agent or (), seed=seed, steps=steps, set=changes, out=out, progress=True
    )
    summary = result.summary
    title = f"{Path(scenario).stem} with {', '.join(summary['agents']) or 'nearest'}, seed {summary['seed']}"
    options.print_table(_results(summary), f"{title}: {summary['steps']:,} steps in {summary['wall_s']:.1f} s")
    if summary["gridlock"]:
        print("Warning: the traffic ended in gridlock, below 1 m/s on average. Use fewer traffic.vehicles.")
    folder = shlex.quote(str(result.folder))
    print(f"Traces are in {folder}\nSee the run on its map: cosim report {folder}")


def _results(summary: "Summary") -> list[tuple[str, str]]:
    def shown(key: str, form: str = ",", unit: str = "", scale: float = 1) -> str:
        return wording.shown(summary[key], form, unit, scale)

    def each(key: str, names: str, form: str = ",", unit: str = "", scale: float = 1) -> str:
        return ", ".join(f"{name} {shown(key.format(name), form, unit, scale)}" for name in names.split())

    causes = sorted(summary["causes"].items(), key=lambda item: -item[1])[:4]
    traffic = f"{shown('mean_vehicles', ',.0f')} vehicles at {shown('mean_speed_mps', '.1f', ' m/s')}"
    trips = f"{shown('trips_finished')} finished, in {shown('mean_travel_time_s', '.0f', ' s')} on average"
    energy = f"{shown('mean_energy_j', '.3g', ' J')}, {shown('mean_device_energy_j', '.3g', ' J')} on the device"
    load = f"{shown('offered_load', '.0%')} of device and edge CPUs, {shown('offered_bps', ',.1f', ' Mbit/s', 1e-6)}"
    places = ["local", "edge", "cloud", *(name for name in ("peer", "split") if summary[f"{name}_share"])]
    sight = {
        "always": "all paths clear",
        "probability": "line of sight by chance",
        "buildings": "line of sight by buildings",
    }
    radio = f"{wording.percent(summary['coverage'])} coverage, {shown('handovers')} handovers"
    emptied = summary["batteries_emptied"]
    rows = {
        "tasks": f"{shown('tasks_created')}: {each('tasks_{}', 'done late dropped unfinished')}",
        "success rate": wording.percent(summary["success_rate"]),
        "missed because of": ", ".join(f"{cause} {count:,}" for cause, count in causes),
        "response time": each("{}_response_s", "mean p95 p99", ",.1f", " ms", 1e3),
        "cost per task": shown("mean_cost_s", ",.1f", " ms, with failures charged", 1e3),
        "energy per task": energy,
        "objective": shown("mean_objective", ".4g") if summary["mean_objective"] != summary["mean_cost_s"] else "",
        "batteries": f"ran empty {wording.counted(emptied, 'time')}" if emptied else "",
        "sent to": each("{}_share", " ".join(places), ".0%"),
        "offered load": load,
        "edge servers": f"{shown('mean_cpu_use', '.0%')} busy",
        "radio": f"{radio}, {sight[summary['line_of_sight']]}",
        "traffic": f"{traffic}, {shown('mean_pedestrians', ',.0f')} pedestrians, {shown('teleports')} teleported",
        "measured from": shown("start_s", ",g", " s on the traffic's clock") if summary["start_s"] else "",
        "trips": trips if summary["trips_finished"] else "",
    }
    if not summary["tasks_created"]:
        rows = {"tasks": "none"} | {label: rows[label] for label in ("radio", "traffic", "trips")}
    if "uav_share" in summary:
        served = f"{shown('uav_coverage', '.0%')} of devices served, {shown('uav_share', '.0%')} of tasks run"
        flown = f"{shown('flight_energy_j', ',.1f', ' kJ', 1e-3)} for flight"
        rows["UAVs"] = f"{served}, {flown}, {wording.counted(summary['uav_landings'], 'landing')}"
    if "cache_hit_rate" in summary:
        fetched = f"{shown('fetched_bits', ',.1f', ' Gbit', 1e-9)} fetched"
        moved = f"{wording.counted(summary['state_moves'], 'state')} moved"
        rows["services"] = f"{wording.percent(summary['cache_hit_rate'])} hits, {fetched}, {moved}"
    if "ltt" in summary:
        rows["slots"] = f"LTT {shown('ltt', '.3f')}, {shown('media_delivery_ratio', '.1%')} of media delivered"
        rows["packets"] = each("{}_slots", "delay jitter", ".2f", " slots")
    rows |= {name: f"{value:.4g}" for name, value in summary["metrics"].items() if value is not None}
    return [(label, text) for label, text in rows.items() if text]


def export(
    folder: Annotated[Path, Argument(metavar="DIR", help="A run's folder.")],
    out: Annotated[Path, Option("--out", metavar="DIR", help="A new folder.")],
    format: Annotated[
        str, Option("--format", metavar="csv|geojson", help="Every table, or devices and sites.")
    ] = "csv",
) -> None:
    """Write a run's tables as CSV or GeoJSON."""
    from cosim.traces import exporting

    for file in exporting.export(folder, out=out, format=format):
        print(file)
