"""The tables of `benchmark.py` on the commands and the environments."""

import contextlib
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium.vector import VectorEnv

import cosim
from cosim.envs import VIEWS
from cosim.envs.view import view_class
from cosim.loop.world import World
from cosim.running import summary_of
from timing import CITY_SCENARIOS, MAP, VEHICLES, Row, cpu_s, measured, medians, roaming

LARGE = ["benchmark", "--map", MAP, "--steps", "200"]
_SCENARIOS = CITY_SCENARIOS | {"flight": "uav-city", "caching": "caching-city"}


def commands(_: int) -> Iterator[Row]:
    """Each is timed once."""

    def seconds(*words: str, **variables: str) -> str:
        return f"{measured('-m', 'cosim', *words, **variables).wall_s:.1f}"

    yield "command", "default run (s)", "large run (s)"
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        empty = {"COSIM_CACHE": str(Path("cache").absolute()), "NUMBA_CACHE_DIR": str(Path("compiled").absolute())}
        yield "the very first `run`", seconds("run", **empty, NUMBA_CACHE_LOCATOR_CLASSES=""), "not timed"
        for words in ([], LARGE[:-2]):  # so that maps and compiled code are cached
            seconds("run", *words, "--steps", "1")
        yield "`run`", seconds("run", "--out", "small"), seconds("run", *LARGE, "--out", "large")
        yield "`report`", seconds("report", "small"), seconds("report", "large")
        for kind, label in (("csv", "CSV"), ("geojson", "GeoJSON")):
            both = (seconds("export", run, "--format", kind, "--out", f"{run}.{kind}") for run in ("small", "large"))
            yield f"`export` to {label}", *both


def views(rounds: int) -> Iterator[Row]:
    yield "environment", "ms per simulated second", "times that at ten times the size"
    for name in VIEWS:
        small_s, large_s = medians(rounds, _stepping(name, 1), _stepping(name, 10))
        yield f"`{name}`", f"{small_s * 1e3:.1f}", f"{large_s / small_s:.0f}"


def _stepping(name: str, rows: int) -> Callable[[], float]:
    """Times an episode under one random action. In `Slots-v0`, a step of the scenario has hundreds of actions."""
    point, steps = view_class(name).points[0], 2 if name == "Slots-v0" else 10
    changes = roaming(250 * rows, rows) | ({"uavs.count": 4 * rows} if point == "flight" else {})
    env = gymnasium.make(f"cosim/{name}", scenario=_SCENARIOS[point], steps=steps, set=changes)
    env.action_space.seed(0)
    action = env.action_space.sample()

    def episode() -> None:
        env.reset(seed=0)
        while not env.step(action)[3]:
            pass

    episode()  # which may compile
    return lambda: cpu_s(episode) / steps


def tasks(rounds: int) -> Iterator[Row]:
    traffic = {"traffic.backend": "replay", "traffic.vehicles": VEHICLES}
    arguments = {"scenario": (scenario := cosim.load_scenario("city", map=MAP, steps=15, set=traffic))}
    forms = {
        "`Tasks-v0`": gymnasium.make("cosim/Tasks-v0", **arguments, evaluation=True),
        "`Tasks-v0`, 16 worlds": gymnasium.make_vec("cosim/Tasks-v0", 16, **arguments, evaluation=True),
        "`Devices-v0`, 16 agents": gymnasium.make("cosim/Devices-v0", **arguments, evaluation=True),
    }
    yield "environment", "steps per CPU second", "times the CPU time of a run without tables"
    for label, env in forms.items():
        worlds = getattr(env, "num_envs", 1)
        episode, steps = _as_greedy_would(env)
        works = episode, partial(World, scenario), partial(summary_of, scenario)
        played_s, setup_s, run_s = medians(rounds, *(partial(cpu_s, work) for work in works))
        per_s = float(f"{steps * worlds / played_s:.2g}")
        yield label, f"{per_s:,.0f}", f"{played_s / worlds / (run_s - setup_s):.1f}"


def _as_greedy_would(env: gymnasium.Env | VectorEnv) -> tuple[Callable[[], None], int]:
    """A function that plays an episode again from recorded actions, so that no policy's time counts, and its steps."""
    names = env.unwrapped.feature_names
    delays = [index for index, name in enumerate(names) if name.startswith("delay.")]
    seed = [0] * env.num_envs if isinstance(env, VectorEnv) else 0
    observation, actions, truncated = env.reset(seed=seed)[0], [], False
    while not np.any(truncated):
        best = observation.reshape(-1, len(names))[:, delays].argmin(axis=1)
        actions.append(best.reshape(env.action_space.shape)[()])
        observation, _, _, truncated, _ = env.step(actions[-1])

    def episode() -> None:
        env.reset(seed=seed)
        for action in actions:
            env.step(action)

    return episode, len(actions)
