"""Time every command and every environment, on a small input and a large one.

python tools/benchmark_interfaces.py MAP [--only commands environments tasks]
"""

import argparse
import contextlib
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

import cosim
from cosim.loop.world import World
from cosim.running import summary_of
from cosim.scenario.schema import Scenario
from timing import CITY_SCENARIOS, cpu_s, measured, medians, roaming


def commands(map: str) -> None:
    """Each command runs once unmeasured, so that maps, recordings and compiled code are cached."""
    large = ["benchmark", "--map", map]
    policies = ["--agent", "greedy", "--agent", "nearest", "--seeds", "3"]
    learner = ["--agent", "tdlb-ddpg", "--episodes", "2"]
    lines = {
        "--help": ["--help"],
        "list": ["list"],
        "init": ["init"],
        "run, small": ["run", "--out", "small"],
        "run, large": ["run", *large, "--out", "large"],
        "run smart-city": ["run", "smart-city"],
        "report, small": ["report", "small"],
        "report, large": ["report", "large"],
        "export csv, small": ["export", "small", "--format", "csv", "--out", "small.csv"],
        "export csv, large": ["export", "large", "--format", "csv", "--out", "large.csv"],
        "export geojson, small": ["export", "small", "--format", "geojson", "--out", "small.json"],
        "export geojson, large": ["export", "large", "--format", "geojson", "--out", "large.json"],
        "compare, small": ["compare", "city", *policies],
        "compare, large": ["compare", *large, *policies],
        "train, small": ["train", "tdlb-ddpg-city", *learner, "--out", "trained small"],
        "train, large": ["train", *large, *learner, "--out", "trained large"],
    }
    for _ in range(2):
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            libraries = measured("-c", "import numba, pandas, pydantic, scipy.spatial")
            usages = {label: measured("-m", "cosim", *arguments) for label, arguments in lines.items()}
    print(f"{'importing the libraries alone':<30}{libraries}")
    for label, usage in usages.items():
        print(f"{label:<30}{usage}: {usage.wall_s / libraries.wall_s:.1f}x that")


def environments(_: str) -> None:
    """CPU time per simulated step under random actions, beside a plain run of the scenario's own agents."""
    for point, scenario in CITY_SCENARIOS.items():
        name = point.title()
        sizes = [{"scenario": scenario, "steps": 20, "set": roaming(250 * rows, rows)} for rows in (1, 10)]
        if name == "Slots":  # here a call is one choice, and a step of the scenario has hundreds
            sizes = [size | {"steps": 2} for size in sizes]
        small_s, large_s, plain_s = medians(3, *(_stepping(name, size) for size in sizes), _running(sizes[1]))
        print(
            f"{name:<12}{small_s * 1e3:.1f} ms a step, and {large_s / small_s:.1f}x that at ten times the size, "
            f"which is {large_s / plain_s:.2f}x a plain run"
        )


def tasks(_: str) -> None:
    """Steps per CPU second on `city` under greedy's decisions, and CPU time beside a run's, less its setup."""
    scenario = cosim.load_scenario("city", steps=30, set={"traffic.backend": "replay"})
    forms = {
        "Tasks-v0": gymnasium.make("cosim/Tasks-v0", scenario=scenario, evaluation=True),
        **{
            f"Tasks-v0, {worlds} worlds": gymnasium.make_vec(
                "cosim/Tasks-v0", worlds, scenario=scenario, evaluation=True
            )
            for worlds in (16, 64)
        },
        "Devices-v0": gymnasium.make("cosim/Devices-v0", scenario=scenario, evaluation=True),
        "Devices-v0, 16 worlds": gymnasium.make_vec("cosim/Devices-v0", 16, scenario=scenario, evaluation=True),
        "Devices-v0, PettingZoo": cosim.ParallelEnv("cosim/Devices-v0", scenario=scenario, evaluation=True),
    }
    for label, env in forms.items():
        worlds = getattr(env, "num_envs", 1)
        episode, steps = _as_greedy_would(env)
        works = episode, partial(World, scenario), partial(summary_of, scenario), partial(_traced_run, scenario)
        played_s, setup_s, *runs_s = medians(3, *(partial(cpu_s, work) for work in works))
        bare, traced = (played_s / worlds / (run_s - setup_s) for run_s in runs_s)
        print(
            f"{label:<26}{steps * worlds / played_s:>9,.0f} steps a CPU second: "
            f"{traced:.1f}x the time of a run, and {bare:.1f}x that of one without traces"
        )


def _as_greedy_would(env: Any) -> tuple[Callable[[], None], int]:
    """A function that plays an episode again from recorded actions, so that no policy's time counts, and its steps."""
    names, is_parallel = env.unwrapped.feature_names, isinstance(env, cosim.ParallelEnv)
    delays = [index for index, name in enumerate(names) if name.startswith("delay.")]
    seed = [0] * env.num_envs if hasattr(env, "num_envs") else 0
    observation, actions, ended = env.reset(seed=seed)[0], [], False
    while not ended:
        rows = np.reshape(list(observation.values()) if is_parallel else observation, (-1, len(names)))
        best = rows[:, delays].argmin(axis=1)
        actions.append(
            dict(zip(env.agents, best, strict=True)) if is_parallel else best.reshape(env.action_space.shape)[()]
        )
        observation, _, _, truncated, _ = env.step(actions[-1])
        ended = not env.agents if is_parallel else np.any(truncated)

    def episode() -> None:
        env.reset(seed=seed)
        for action in actions:
            env.step(action)

    return episode, len(actions)


def _traced_run(scenario: Scenario) -> None:
    with tempfile.TemporaryDirectory() as folder:
        cosim.run(scenario, out=folder)


def _stepping(name: str, arguments: dict[str, Any]) -> Callable[[], float]:
    env = gymnasium.make(f"cosim/{name}-v0", **arguments)
    env.action_space.seed(0)
    action = env.action_space.sample()

    def episode() -> None:
        env.reset(seed=0)
        while not env.step(action)[3]:
            pass

    return lambda: cpu_s(episode) / arguments["steps"]


def _running(arguments: dict[str, Any]) -> Callable[[], float]:
    scenario = cosim.load_scenario(arguments["scenario"], steps=arguments["steps"], set=arguments["set"])
    return lambda: cpu_s(summary_of, scenario) / scenario.steps


if __name__ == "__main__":
    parts = {part.__name__: part for part in (commands, environments, tasks)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("map", type=lambda name: str(Path(name).absolute()))
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    arguments = parser.parse_args()
    for name in arguments.only:
        parts[name](arguments.map)
