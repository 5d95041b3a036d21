"""CPU time of a step under every shipped agent, and how it grows with the city and with overloaded queues.

Each agent runs in the city scenario of its decision point, on a grid where devices roam at random, so that SUMO
plays no part. The time is that of the whole step, since the kernel runs compiled rules itself.
"""

import argparse
import statistics
import time

import cosim
from cosim.loop.simulation import Simulation
from cosim.loop.team import Team
from cosim.loop.world import World
from cosim.training.checkpoints import SHIPPED_WEIGHTS
from cosim_agents.catalogue import SHIPPED, shipped_agent
from timing import CITY_SCENARIOS, roaming

VEHICLES_PER_RSU, VEHICLES_PER_KM2 = 10, 160
SMALL, LARGE = (10, 10), (40, 25)
# Four times the work, with no limit, cloud or deadline to relieve the queues.
OVERLOAD = {"workload.rate_scale": 4, "compute.edge.buffer_tasks": None, "compute.edge.memory_bits": None}
OVERLOAD |= {"compute.cloud.latency_s": 1e4, "workload.deadline_s": 1e4}


def decision_s(agent: str, grid: tuple[int, int], steps: int, changes: dict[str, object]) -> list[float]:
    """The CPU time of each step but the first, which may compile."""
    (columns, rows), point = grid, shipped_agent(agent).points[0]
    city = roaming(VEHICLES_PER_RSU * columns * rows, rows, columns, VEHICLES_PER_KM2) | {
        "agents": {"timed": {"use": agent}},
        "traffic.pedestrians": 0,
        "radio.line_of_sight": "always",
        "placement.servers": columns * rows // 3 if point == "placement" else None,
        "shipped_weights": "city" if (SHIPPED_WEIGHTS / f"{agent}.city.safetensors").exists() else "paper",
    }
    scenario = cosim.load_scenario(CITY_SCENARIOS[point], steps=steps + 1, set=city | changes)
    world, seconds = World(scenario), []
    team = Team(scenario, world.system)
    with Simulation(world, team, 0) as simulation:
        for _ in range(steps):
            began_s = time.process_time()
            simulation.run_step()
            seconds.append(time.process_time() - began_s)
    return seconds[1:]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("agents", nargs="*", default=[name for name in SHIPPED if shipped_agent(name).points])
    agents = parser.parse_args().agents
    print(f"{'':22}{'100 RSUs':>10}{'/ greedy':>10}{'1000 RSUs':>11}{'100 / 10 overloaded steps':>27}")
    for agent in agents:
        began_s = time.process_time()
        try:
            runs = (agent, SMALL), ("greedy", SMALL), (agent, LARGE)
            small_s, greedy_s, large_s = (statistics.median(decision_s(*run, 8, {})) for run in runs)
        except cosim.CosimError as error:
            print(f"{agent:22}refuses after {time.process_time() - began_s:.1f} s: {error}")
            continue
        overloaded_s = decision_s(agent, (5, 5), 101, OVERLOAD)
        growth = sum(overloaded_s) / sum(overloaded_s[:10])
        print(f"{agent:22}{small_s * 1e3:7.2f} ms{small_s / greedy_s:9.1f}x{large_s / small_s:10.1f}x{growth:26.1f}x")


if __name__ == "__main__":
    main()
