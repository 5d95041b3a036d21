"""Running a scenario from start to end, into a folder or for its summary alone."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from cosim.errors import CosimError
from cosim.folders import uninterrupted, unused_folder, write_atomically, write_json, writing
from cosim.loop.simulation import Simulation
from cosim.loop.team import Team
from cosim.loop.world import World
from cosim.progress import progress_bar
from cosim.scenario.agent_entries import AgentChoice
from cosim.scenario.loading import DEFAULT_SCENARIO, ScenarioSource, load_scenario, scenario_name
from cosim.scenario.schema import Scenario
from cosim.scenario.yaml_files import dump
from cosim.traces import run_folder
from cosim.traces.parts import SECONDS_PER_PART
from cosim.traces.recorder import Recorder
from cosim.traces.run_folder import Run, Summary, load_run
from cosim_agents.catalogue import SHIPPED
from cosim_agents.floor import Floor
from cosim_maps.interrupts import ending_cleanly
from cosim_network.observations import StepResult
from cosim_network.tally import ratio

GRIDLOCK_MPS = 1.0
_OF_ANY_POLICY = ("format_version", "complete", "agents", "seed", "steps", "tasks_created", "offered_load", "gridlock")


def run(
    scenario: ScenarioSource = DEFAULT_SCENARIO,
    *,
    map: str | Path | None = None,
    agent: AgentChoice | Sequence[AgentChoice] = (),
    seed: int | None = None,
    steps: int | None = None,
    set: Mapping[str, object] | None = None,
    out: str | Path | None = None,
    progress: bool = False,
) -> Run:
    """Simulate a scenario once, and write its traces into a folder.

    If the run is cut short, the folder keeps every step so far under a summary that is marked incomplete. The exception
    then carries a note that says where.

    Args:
        scenario: The name of a shipped scenario, a YAML file, a dict with the keys of such a file, or a `Scenario`.
        map: Replaces the scenario's map. It is a shipped name, an OpenStreetMap or GraphML file, a folder from
            `import_map`, or SUMO's `.net.xml` or `.sumocfg`.
        agent: An agent, or a list of them, that takes over the decisions which it knows. Each is a shipped name, a
            class or an instance of `Agent`, a folder from `train`, or `"file.py:Class"`. Text may begin with `LABEL=`.
        seed: Replaces the scenario's seed, from which traffic, tasks, fading, outages and agents draw.
        steps: Replaces the scenario's number of steps.
        set: Changes any other keys, as in `{"traffic.vehicles": 100}`. `agent.KEY` changes a setting of the agents
            that are given here, or of the scenario's only agent.
        out: A folder that is new or empty. By default a new one is made under `runs/`.
        progress: Whether to show a progress bar.

    Returns:
        The run's summary and tables.

    Raises:
        CosimError: If the scenario or a file is wrong, or an agent fails. The message says what to put right.

    Example:
        ```python
        run = cosim.run("starter", agent="greedy", set={"traffic.vehicles": 50})
        print(run.summary["mean_response_s"], run.tasks.head())
        ```
    """
    began_s = time.perf_counter()
    checked = load_scenario(scenario, map=map, agent=agent, seed=seed, steps=steps, set=set)
    if any(entry.use == "floor" for entry in checked.agents.values()):
        raise CosimError("floor is a bound and no policy, so it leaves no traces. Use it with `cosim compare`.")
    name = scenario_name(scenario)
    if out is not None:
        unused_folder(out, name)  # to refuse it before the slow part
    with ending_cleanly(), progress_bar("Preparing the map and traffic", checked.steps, progress) as show:
        world = World(checked)
        with Simulation(world, Team(checked, world.system), checked.seed) as simulation:
            first = simulation.run_step()  # before the folder is made, so that bad input leaves none behind
            with writing(folder := unused_folder(out, name)):
                _record(simulation, first, folder, began_s, show)
    return load_run(folder)


def summary_of(scenario: Scenario) -> Summary:
    """Run a checked scenario for its summary, and write nothing."""
    began_s = time.perf_counter()
    world = World(scenario)
    team = Team(scenario, world.system)
    floor = next((agent for agent in team.agents.values() if isinstance(agent, Floor)), None)
    if floor and (objection := floor.objection(world.system)):
        raise CosimError(objection)
    with Simulation(world, team, scenario.seed) as simulation:
        with uninterrupted():
            simulation.run_step()
        stopwatch = Stopwatch(simulation, began_s)
        while not simulation.finished:
            with uninterrupted():
                simulation.run_step()
        summary = summarise(simulation, stopwatch)
    return {key: summary[key] for key in _OF_ANY_POLICY} | {"causes": {}} | floor.figures() if floor else summary


class Stopwatch:
    """Started after step 0, which pays for the warm-up and for loading compiled code."""

    def __init__(self, simulation: Simulation, began_s: float) -> None:
        self._simulation, self._began_s = simulation, began_s
        self._first = self._reading()

    def figures(self) -> dict[str, float]:
        """The timings of `summary.json`."""
        wall_s, deciding_s, steps, tasks = (
            now - first for now, first in zip(self._reading(), self._first, strict=True)
        )
        return {
            "decision_s_per_step": ratio(deciding_s, steps),
            "decision_s_per_task": ratio(deciding_s, tasks),
            "wall_s_per_step": ratio(wall_s, steps),
            "wall_s": time.perf_counter() - self._began_s,
        }

    def _reading(self) -> tuple[float, ...]:
        simulation = self._simulation
        return (time.perf_counter(), simulation.deciding_s, simulation.step, simulation.scorer.tasks_created)


def summarise(simulation: Simulation, stopwatch: Stopwatch) -> Summary:
    """The content of `summary.json`."""
    scenario, trips = simulation.world.scenario, simulation.traffic.trips()
    figures = simulation.scorer.summary()
    jammed = scenario.traffic.mobility == "sumo" and simulation.scorer.recent_speed_mps < GRIDLOCK_MPS
    return {
        "format_version": run_folder.FORMAT_VERSION,
        "complete": simulation.finished,
        "agents": [
            f"{label}={Path(str(entry.use)).name}" if label in SHIPPED and entry.use != label else label
            for label, entry in scenario.agents.items()
        ],
        "seed": scenario.seed,
        **figures,
        "line_of_sight": simulation.world.radio_plan.line_of_sight,
        "trips_finished": trips.finished,
        "mean_travel_time_s": trips.mean_travel_time_s,
        "gridlock": bool(jammed and figures["mean_vehicles"] >= 20),
        **stopwatch.figures(),
        "cosim_version": version("edge-cosim"),
        "sumo_version": simulation.traffic.sumo_version,
    }


def _record(
    simulation: Simulation, first: StepResult, folder: Path, began_s: float, show: Callable[[int, str], None]
) -> None:
    def summarise_so_far(**more: str) -> None:
        write_json(folder / run_folder.SUMMARY, summarise(simulation, stopwatch) | {"complete": False, **more})

    recorder = None
    try:
        with uninterrupted():
            stopwatch = Stopwatch(simulation, began_s)
            _make_folder(folder, simulation.world)
            summarise_so_far()
            recorder = Recorder(folder, simulation)
            recorder.add(first)
            stopwatch, summarised_s = Stopwatch(simulation, began_s), time.monotonic()
        while not simulation.finished:
            show(simulation.step, "Simulating")
            with uninterrupted():
                result = simulation.simulate_alone()
                try:
                    simulation.conclude(result)
                finally:
                    recorder.add(result)
                if time.monotonic() - summarised_s > SECONDS_PER_PART:  # so that it keeps up with the tables
                    summarise_so_far()
                    summarised_s = time.monotonic()
        with uninterrupted():
            recorder.close()
            write_json(folder / run_folder.SUMMARY, summarise(simulation, stopwatch))
    except BaseException as error:
        if recorder is None:
            raise
        reason = "interrupted" if isinstance(error, KeyboardInterrupt) else str(error)
        with uninterrupted():
            with suppress(OSError):
                try:
                    recorder.add_tasks(simulation.abandon())
                finally:
                    recorder.close()
            with suppress(OSError):
                summarise_so_far(stopped_by=reason)
        kept = "What was written before is" if isinstance(error, OSError) else f"The first {simulation.step} steps are"
        error.add_note(f"{kept} in {folder}, marked incomplete.")
        raise


def _make_folder(folder: Path, world: World) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    try:
        (folder / run_folder.SCENARIO).touch(exist_ok=False)
    except FileExistsError:
        raise CosimError(f"Another run has begun to write into {folder}. Choose another folder.") from None
    write_atomically(folder / run_folder.SCENARIO, dump(world.scenario.model_dump(mode="json")))
    world.sites.save(folder / run_folder.SITES)
    if world.road_map:
        world.road_map.save_geometry(folder / run_folder.GEOMETRY)
