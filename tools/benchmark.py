"""The simulator's speed on the reference workload, as ratios to peers that are timed in the same run.

python tools/benchmark.py MAP [--steps 600] [--rounds 3] [--only city coupled network tick peers ...]
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium
import psutil

import cosim
from cosim.loop.simulation import Simulation
from cosim.loop.team import Team
from cosim.loop.world import World
from cosim.running import summary_of
from cosim.traffic import sumo_command
from cosim.traffic.live import HUGE_PAGES
from cosim_maps.sumo_tools import environment
from simpy_twin import Twin
from timing import cpu_s, medians, roaming

REPLAY = {"traffic.backend": "replay"}
VEHICLES = 1000


class Unthinking(cosim.Agent):
    """Takes no time, and sends all to one server."""

    def act(self, observation: cosim.Observation) -> int:
        return 0


def sumo_s_per_step(name: str, map: str, steps: int, **variables: str) -> float:
    """The `sumo` binary on the same traffic, less the time of a run that ends after the warm-up."""
    scenario = cosim.load_scenario(name, map=map, set={"traffic.vehicles": VEHICLES})
    road_map, wall_s = World(scenario).road_map, []
    for count in (1, steps):
        command = sumo_command(scenario.traffic, road_map, seed=0, step_s=1, steps=count).arguments
        began_s = time.perf_counter()
        subprocess.run(command, env=environment() | variables, check=True, capture_output=True)
        wall_s.append(time.perf_counter() - began_s)
    return (wall_s[1] - wall_s[0]) / (steps - 1)


def command_line_run(name: str, map: str, steps: int) -> tuple[dict[str, Any], list[float]]:
    """The summary of `cosim run` with live SUMO and all tables, and the memory of it and SUMO over time, in MB."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "cosim", "run", name, "--map", map, "--steps", str(steps)]
        command += ["--set", f"traffic.vehicles={VEHICLES}"]
        process, memory_mb = psutil.Popen([*command, "--out", folder], stdout=subprocess.DEVNULL), []
        while process.poll() is None:
            try:
                memory_mb.append(sum(p.memory_info().rss for p in [process, *process.children(True)]) / 1e6)
            except psutil.Error:
                continue
            finally:
                time.sleep(0.5)
        return cosim.load_run(folder).summary, memory_mb


def network_s_per_task(map: str, steps: int, changes: dict[str, Any] | None = None, name: str = "benchmark") -> float:
    """CPU time of everything but SUMO, with tables off."""
    scenario = cosim.load_scenario(name, map=map, steps=steps, set=REPLAY | (changes or {}))
    world = World(scenario)
    with Simulation(world, Team(scenario, world.system), 0) as simulation:
        simulation.run_step()
        began_s = time.process_time()
        tasks = sum(simulation.run_step().created.rows for _ in range(steps - 1))
        return (time.process_time() - began_s) / tasks


def city(map: str, steps: int, rounds: int) -> None:
    """The default scenario, live."""
    coupled(map, steps, rounds, "city")


def coupled(map: str, steps: int, rounds: int, name: str = "benchmark") -> None:
    summaries = []

    def ours() -> float:
        summaries.append(command_line_run(name, map, steps)[0])
        return summaries[-1]["wall_s_per_step"]

    alone = partial(sumo_s_per_step, name, map, steps)
    ours_s, sumo_s, tuned_s = medians(rounds, ours, alone, partial(alone, **HUGE_PAGES))
    load = summaries[0]
    print(f"{name}: {load['tasks_created'] / steps:,.0f} tasks a step, {load['edge_share']:.0%} at the edge, ", end="")
    print(f"servers {load['mean_cpu_use']:.0%} busy")
    print(f"coupled: {ours_s * 1e3:.1f} ms a step, SUMO alone {sumo_s * 1e3:.1f} ms: {ours_s / sumo_s:.2f}x")
    print(f"against SUMO alone with huge pages, as we start it: {tuned_s * 1e3:.1f} ms: {ours_s / tuned_s:.2f}x")


def network(map: str, steps: int, rounds: int) -> None:
    for name in ("city", "benchmark"):
        (task_s,) = medians(rounds, partial(network_s_per_task, map, steps, {"traffic.vehicles": VEHICLES}, name))
        print(f"network, {name}: {1e-6 / task_s:.2f} million tasks per CPU second")


def tick(map: str, steps: int, rounds: int) -> None:
    """What a Python agent's tick costs beside its own time: a run with many ticks, less the same with few."""

    def timer(vehicles: int, interval_s: float) -> Callable[[], float]:
        changes = roaming(vehicles, 4) | {"decision_interval_s": interval_s, "workload.rate_scale": 1000 / vehicles}
        return partial(cpu_s, summary_of, cosim.load_scenario("starter", agent=Unthinking, steps=50, set=changes))

    for vehicles in (100, 10_000):
        many_s, few_s = medians(3 * rounds, timer(vehicles, 0.002), timer(vehicles, 0.1))
        print(f"a tick among {vehicles} vehicles: {(many_s - few_s) / (50 / 0.002 - 50 / 0.1) * 1e6:.0f} us")


def peers(map: str, steps: int, rounds: int) -> None:
    """The network side with a sidelink and without, and with ten times the vehicles at the same density."""
    on, count = {"sidelink": {}}, min(steps, 100)
    for name in ("v2v-city", "benchmark"):
        changes = REPLAY | {"traffic.vehicles": VEHICLES}
        both = (
            cosim.load_scenario(name, map=map, steps=count, set=changes | each) for each in (on, {"sidelink": None})
        )
        on_s, off_s = medians(rounds, *(partial(cpu_s, summary_of, scenario) for scenario in both))
        print(f"peers in {name}: {on_s / off_s:.2f}x")
    both = (cosim.load_scenario("city", steps=30, set=roaming(250 * rows, rows) | on) for rows in (4, 40))
    small_s, large_s = medians(rounds, *(partial(cpu_s, summary_of, scenario) for scenario in both))
    print(f"peers among ten times the vehicles: {large_s / small_s:.1f}x")


def twin(map: str, steps: int, rounds: int) -> None:
    """The twin is given the tasks, decisions and links, while our time includes making them."""
    with tempfile.TemporaryDirectory() as folder:
        run = cosim.run("benchmark", map=map, steps=5, set=REPLAY | {"radio.update_interval_s": 1}, out=folder)

        def simpy_s_per_task() -> float:
            model = Twin(run, edge_bits=10e3)
            began_s = time.process_time()
            return 1 / len(model.simulate()) * (time.process_time() - began_s)

        ours_s, simpy_s = medians(rounds, lambda: network_s_per_task(map, min(steps, 100)), simpy_s_per_task)
    print(f"twin: SimPy takes {simpy_s * 1e6:.1f} us a task and we take {ours_s * 1e6:.2f}: {simpy_s / ours_s:.0f}x")


def memory(map: str, steps: int, rounds: int) -> None:
    peaks_mb = [max(command_line_run("benchmark", map, count)[1]) for count in (steps // 2, 2 * steps)]
    print(f"memory with SUMO: {peaks_mb[0]:.0f} MB in {steps // 2} steps, {peaks_mb[1]:.0f} MB in {2 * steps}")


def models(map: str, steps: int, rounds: int) -> None:
    """Always on the bundled map, for its buildings."""
    realistic = cosim.load_scenario("city").model_dump(mode="json", include={"radio", "outages"}, exclude_defaults=True)
    realistic |= {"observation.staleness_s": 1, "workload.types.perception.result_bits": 10e3}
    count = min(steps, 100)
    rich_s, simple_s = medians(
        rounds, lambda: network_s_per_task("helsinki", count, realistic), lambda: network_s_per_task("helsinki", count)
    )
    print(f"city models: {rich_s * 1e6:.2f} us a task, simple ones {simple_s * 1e6:.2f}: {rich_s / simple_s:.2f}x")


def env(map: str, steps: int, rounds: int) -> None:
    made = gymnasium.make("cosim/Offloading-v0", scenario="benchmark", map=map, steps=steps, evaluation=True)
    action = [0, -0.9, -0.6, -0.6, -0.6, -0.6] * 40  # about greedy's shares
    made.reset(seed=0)
    made.step(action)

    def reset_s() -> float:
        began_s = time.perf_counter()
        made.reset(seed=0)
        return time.perf_counter() - began_s

    def task_s() -> float:
        began_s = time.process_time()
        return 1 / sum(made.step(action)[4]["tasks_created"] for _ in range(steps)) * (time.process_time() - began_s)

    one_reset_s, one_task_s = medians(rounds, reset_s, task_s)
    print(f"Gymnasium: {1e-6 / one_task_s:.2f} million tasks per CPU second, reset in {one_reset_s * 1e3:.0f} ms")


def scaling(map: str, steps: int, rounds: int) -> None:
    """CPU time at ten times the size, with the same density."""

    def timer(vehicles: int = 1000, rows: int = 4, steps: int = 30, **changes: Any) -> Callable[[], float]:
        scenario = cosim.load_scenario("benchmark", steps=steps, set=roaming(vehicles, rows) | changes)
        return lambda: cpu_s(summary_of, scenario)

    outages = {"outages": cosim.load_scenario("city").outages.model_dump(exclude_defaults=True)}
    overload = {"agents": {"nearest": {}}, "compute.edge": {"cpu_hz": 2e9, "buffer_tasks": None, "memory_bits": None}}
    channels = {"radio.channels": 4}
    timer(steps=2)()
    for name, small, large in [
        ("vehicles and sites", timer(), timer(10_000, 40)),
        ("sites, with outages", timer(2500, 10, **outages), timer(2500, 100, **outages)),
        ("vehicles and sites, with outages", timer(1000, 10, **outages), timer(10_000, 100, **outages)),
        ("steps", timer(200, steps=360), timer(200, steps=3600)),
        ("steps, overloaded", timer(**overload), timer(steps=300, **overload)),
        ("steps, overloaded under radio.channels", timer(**channels), timer(steps=300, **channels)),
    ]:
        small_s, large_s = medians(rounds, small, large)
        print(f"ten times the {name}: {large_s / small_s:.1f}x")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (city, coupled, network, tick, peers, twin, memory, models, env, scaling)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("map", type=lambda name: str(Path(name).absolute()) if Path(name).exists() else name)
    parser.add_argument("--steps", type=int, default=600)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    arguments = parser.parse_args()
    for name in arguments.only:
        parts[name](arguments.map, arguments.steps, arguments.rounds)
