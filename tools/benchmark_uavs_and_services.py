"""What UAVs and services add to the CPU time of the network side, in `city` with 1000 replayed vehicles.

python tools/benchmark_uavs_and_services.py MAP [--steps 60] [--rounds 5]
"""

import argparse
from contextlib import ExitStack

import numpy as np

import cosim
from cosim.loop.simulation import Simulation
from cosim.loop.team import Team
from cosim.loop.world import World
from timing import cpu_s

TURN_STEPS = 5
UAVS, SERVICES = {"uavs": {"count": 50}}, {"services": {"count": 1000, "stateful_share": 0.5}}
CASES = {
    "neither": ({}, []),
    "50 UAVs that hover": (UAVS, ["hover"]),
    "50 UAVs that chase the demand": (UAVS, ["chase-demand"]),
    "1000 services under lru": (SERVICES, ["lru", "always-follow"]),
    "1000 services under prefetch": (SERVICES, ["prefetch", "always-follow"]),
}


def s_per_step(worlds: list[World], steps: int) -> list[float]:
    """CPU time of all but SUMO, with tables off. The runs take short turns, so a busy machine slows all alike."""
    with ExitStack() as stack:
        runs = [stack.enter_context(Simulation(world, Team(world.scenario, world.system), 0)) for world in worlds]
        turns_s = [[cpu_s(take_turn, run) for run in runs] for _ in range(steps // TURN_STEPS)]
    return (np.mean(turns_s[1:], axis=0) / TURN_STEPS).tolist()


def take_turn(simulation: Simulation) -> None:
    for _ in range(TURN_STEPS):
        simulation.run_step()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("map")
    parser.add_argument("--steps", type=int, default=60)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    traffic = {"traffic.vehicles": 1000, "traffic.backend": "replay"}
    worlds = [
        World(
            cosim.load_scenario("city", map=arguments.map, agent=agents, steps=arguments.steps, set=traffic | changes)
        )
        for changes, agents in CASES.values()
    ]
    times_s = np.median([s_per_step(worlds, arguments.steps) for _ in range(arguments.rounds)], axis=0)
    for name, time_s in zip(CASES, times_s, strict=True):
        print(f"{name}: {1e3 * time_s:.2f} ms a step, {time_s / times_s[0]:.2f}x")


if __name__ == "__main__":
    main()
