"""The table of `benchmark.py` that compares parts of cosim with other programs for the same job."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import benchmark_import
import benchmark_mobility
import benchmark_slots
import cosim
import cosim_maps
from benchmark_simulator import s_per_task
from cosim.scenario.yaml_files import dump
from simpy_twin import Twin
from timing import MAP, Row, cpu_s, measured, medians


def peers(rounds: int) -> Iterator[Row]:
    yield "job", "compared with", "times as fast"
    yield "simulating `benchmark`", "a SimPy model that is given the tasks, links and decisions", f"{_twin():.0f}"
    yield "scheduling slots", "a SimPy model", f"{benchmark_slots.speed_over_simpy():.0f}"
    yield "training DQN, DDPG and PPO on Pendulum", "Stable-Baselines3", ", ".join(_learners(rounds))
    ours_s, theirs_s = benchmark_import.wall_s(Path(cosim_maps.__file__).with_name("data") / f"{MAP}.osm.pbf", rounds)
    yield "importing `portland`", "`netconvert` alone", f"{theirs_s / ours_s:.1f}"
    ours, pandas = benchmark_mobility.usages(2_000_000)
    yield "preparing a GPS log of two million rows", "pandas only reading it", f"{pandas.cpu_s / ours.cpu_s:.1f}"
    yield "a sweep of 48 runs on two workers", "one worker", f"{_two_workers():.1f}"


def _twin() -> float:
    with tempfile.TemporaryDirectory() as folder:
        changes = {"traffic.backend": "replay", "radio.update_interval_s": 1}
        twin = Twin(cosim.run("benchmark", map=MAP, steps=3, set=changes, out=folder), edge_bits=10e3)
    return cpu_s(twin.simulate) / len(twin.finished_s) / s_per_task("benchmark")


def _learners(rounds: int) -> Iterator[str]:
    import torch

    from benchmark_learners import ROLLOUT, WARMUP, our_seconds, sb3_seconds

    torch.set_num_threads(1)
    for name in ("DQN", "DDPG", "PPO"):
        for seconds in (our_seconds, sb3_seconds):
            seconds(name, 128, 2 * WARMUP)  # first calls load code
        ours_s, theirs_s = medians(rounds, *(partial(each, name, 128, ROLLOUT) for each in (our_seconds, sb3_seconds)))
        yield f"{theirs_s / ours_s:.1f}"


def _two_workers() -> float:
    """Each time is the whole command's, from start-up to figures, on traffic that was recorded before."""

    def sweep(agents: list[str], cpu_hz: list[float], workers: int) -> tuple[float, list[float]]:
        with tempfile.TemporaryDirectory() as folder:
            file, out = Path(folder, "sweep.yaml"), Path(folder, "out")
            data = {"scenario": "city", "set": {"steps": 300}, "seeds": 2, "agents": dict.fromkeys(agents)}
            file.write_text(dump(data | {"studies": {"cpu": {"grid": {"compute.edge.cpu_hz": cpu_hz}}}}))
            wall_s = measured("-m", "cosim", "sweep", file, "--out", out, "--workers", str(workers)).wall_s
            return wall_s, cosim.load_experiment(out).results["mean_cost_s"].tolist()

    agents, cpu_hz = ["greedy", "heft", "nearest", "random"], [6e9, 8e9, 10e9, 12e9, 14e9, 16e9]
    sweep(agents, cpu_hz[:1], 2)  # records the traffic, and compiles the agents
    (one_s, alone), (two_s, shared) = (sweep(agents, cpu_hz, workers) for workers in (1, 2))
    assert alone == shared, "the results depend on the number of workers"
    return one_s / two_s
