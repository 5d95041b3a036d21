"""The tables of `benchmark.py` on the simulator itself."""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import partial

import psutil

import cosim
from benchmark_agents import LARGE, OVERLOAD, SMALL, decision_s
from cosim.loop.simulation import Simulation
from cosim.loop.team import Team
from cosim.loop.world import World
from cosim.traffic import sumo_command
from cosim.traffic.live import HUGE_PAGES
from cosim_maps.sumo_tools import environment
from timing import MAP, VEHICLES, Changes, Row, cpu_s, medians, roaming

LIVE_STEPS, REPLAYED_STEPS, TURN_STEPS = 200, 60, 5
AGENTS = ("greedy", "tdlb-ddpg", "hkdmp", "mddpg", "dqn-tsao", "rb-dqn")


class Unthinking(cosim.Agent):
    """Takes no time, and sends all to one server."""

    def act(self, observation: cosim.Observation) -> int:
        return 0


def coupled(rounds: int) -> Iterator[Row]:
    yield "scenario", "ms per simulated second", "times SUMO alone", "times SUMO on huge pages", "memory (MB)"
    for name in ("city", "benchmark"):
        scenario, memory_mb = cosim.load_scenario(name, map=MAP, set={"traffic.vehicles": VEHICLES}), [0.0]
        alone = partial(_sumo_s_per_step, World(scenario))
        ours_s, sumo_s, tuned_s = medians(
            rounds, partial(_live_s_per_step, name, memory_mb), alone, partial(alone, **HUGE_PAGES)
        )
        ratios = (f"{ours_s / each_s:.1f}" for each_s in (sumo_s, tuned_s))
        yield f"`{name}`", f"{ours_s * 1e3:.0f}", *ratios, f"{round(max(memory_mb), -1):.0f}"


def _sumo_s_per_step(world: World, **variables: str) -> float:
    """The `sumo` binary on the same traffic, less the time of a run that ends after the warm-up."""
    wall_s = []
    for steps in (1, LIVE_STEPS):
        command = sumo_command(world.scenario.traffic, world.road_map, seed=0, step_s=1, steps=steps).arguments
        began_s = time.perf_counter()
        subprocess.run(command, env=environment() | variables, check=True, capture_output=True)
        wall_s.append(time.perf_counter() - began_s)
    return (wall_s[1] - wall_s[0]) / (LIVE_STEPS - 1)


def _live_s_per_step(name: str, memory_mb: list[float]) -> float:
    """Of `cosim run` with all tables. Readings of its memory, with SUMO's, are added to `memory_mb`."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "cosim", "run", name, "--map", MAP, "--steps", str(LIVE_STEPS)]
        command += ["--set", f"traffic.vehicles={VEHICLES}", "--out", folder]
        process = psutil.Popen(command, stdout=subprocess.DEVNULL)
        while process.poll() is None:
            with suppress(psutil.Error):
                memory_mb.append(sum(each.memory_info().rss for each in [process, *process.children(True)]) / 1e6)
            time.sleep(0.25)
        return cosim.load_run(folder).summary["wall_s_per_step"]


def network(rounds: int) -> Iterator[Row]:
    yield "without SUMO and tables", "measured"
    for name in ("city", "benchmark"):
        (task_s,) = medians(rounds, partial(s_per_task, name))
        yield f"`{name}`", f"{1e-6 / task_s:.1f} million tasks per CPU second"

    def timer(interval_s: float) -> Callable[[], float]:
        changes = roaming(VEHICLES, 4) | {"decision_interval_s": interval_s}
        return partial(_steps_s, World(cosim.load_scenario("starter", agent=Unthinking, steps=52, set=changes)))

    many_s, few_s = medians(3 * rounds, timer(0.002), timer(0.1))
    yield "asking a Python agent once", f"{(many_s - few_s) / (50 / 0.002 - 50 / 0.1) * 1e6:.0f} µs"


def s_per_task(name: str) -> float:
    """CPU time on the reference map, with replayed traffic and no tables."""
    with _begun(_replayed(name)) as simulation:
        began_s = time.process_time()
        tasks = sum(simulation.run_step().created.rows for _ in range(REPLAYED_STEPS))
        return (time.process_time() - began_s) / tasks


def features(rounds: int) -> Iterator[Row]:
    """The runs take short turns, so that the machine's changing speed meets all alike."""
    worlds = {
        "nothing": _replayed("city"),
        "a sidelink": _replayed("city", {"sidelink": {}}),
        "four channels at each site": _replayed("city", {"radio.channels": 4}),
        "50 UAVs under `chase-demand`": _replayed("city", {"uavs": {"count": 50}}, ["chase-demand"]),
        "1000 services under `prefetch`": _replayed("city", {"services": {"count": 1000}}, ["prefetch"]),
    }
    turns_s = []
    for _ in range(rounds):
        with ExitStack() as stack:
            runs = [stack.enter_context(_begun(world)) for world in worlds.values()]
            turns_s += [[cpu_s(_take, run, TURN_STEPS) for run in runs] for _ in range(REPLAYED_STEPS // TURN_STEPS)]
    yield "added to `city`", "times its CPU time"
    for index, name in list(enumerate(worlds))[1:]:
        yield name, f"{statistics.median(turn_s[index] / turn_s[0] for turn_s in turns_s):.1f}"


def scaling(rounds: int) -> Iterator[Row]:
    def timer(vehicles: int, rows: int, steps: int, changes: Changes) -> Callable[[], float]:
        scenario = cosim.load_scenario("benchmark", steps=steps + 2, set=roaming(vehicles, rows) | changes)
        return partial(_steps_s, World(scenario))

    outages = {"outages": cosim.load_scenario("city").outages.model_dump(exclude_defaults=True)}
    overload = {"agents": {"nearest": {}}, "compute.edge": {"cpu_hz": 2e9, "buffer_tasks": None, "memory_bits": None}}
    yield "ten times the", "times the CPU time"
    for name, small, large in [
        ("steps", timer(200, 4, 100, {}), timer(200, 4, 1000, {})),
        ("steps, while queues grow without limit", timer(1000, 4, 15, overload), timer(1000, 4, 150, overload)),
        ("vehicles and sites, up to 10,000 and 400", timer(1000, 4, 12, {}), timer(10_000, 40, 12, {})),
        ("sites, up to 1000, with outages", timer(2500, 10, 20, outages), timer(2500, 100, 20, outages)),
    ]:
        small_s, large_s = medians(rounds, small, large)
        yield name, f"{large_s / small_s:.1f}"


def agents(_: int) -> Iterator[Row]:
    yield "agent", "ms per step", "times that at ten times the size", "times for ten times the steps, overloaded"
    for agent in AGENTS:
        small_s, large_s = (statistics.median(decision_s(agent, grid, 8, {})) for grid in (SMALL, LARGE))
        overloaded_s = decision_s(agent, (5, 5), 101, OVERLOAD)
        growth = sum(overloaded_s) / sum(overloaded_s[:10])
        yield f"`{agent}`", f"{small_s * 1e3:.0f}", f"{large_s / small_s:.0f}", f"{growth:.0f}"


def _replayed(name: str, changes: Changes | None = None, agent: Sequence[str] = ()) -> World:
    traffic = {"traffic.backend": "replay", "traffic.vehicles": VEHICLES}
    steps = REPLAYED_STEPS + 2
    return World(cosim.load_scenario(name, map=MAP, agent=agent, steps=steps, set=traffic | (changes or {})))


def _begun(world: World) -> Simulation:
    """After step 0, which may compile and record."""
    simulation = Simulation(world, Team(world.scenario, world.system), 0)
    simulation.run_step()
    return simulation


def _take(simulation: Simulation, steps: int) -> None:
    for _ in range(steps):
        simulation.run_step()


def _steps_s(world: World) -> float:
    """The CPU time of all steps but the first, and the last, which waits for the work in flight."""
    with _begun(world) as simulation:
        return cpu_s(_take, simulation, world.scenario.steps - 2)
