"""Whole runs against closed forms. Each has some 200,000 tasks, which puts the noise near 1%."""

import math

import numpy as np
import pytest

import cosim

EXPONENTIAL = {"exponential": 1e7}  # 10 ms on the 1 GHz server


def queue(lab, types, agent="nearest", steps=35, **changes):
    types = {name: {"size_bits": 0, "deadline_s": 1000, **kind} for name, kind in types.items()}
    settings = {"decision_interval_s": 0, "workload__types": types, "step_s": 100, "tables": ["tasks"]}
    settings["radio__update_interval_s"] = None  # nobody moves
    run = lab(agent, steps=steps, **settings | changes)
    return run.tasks.assign(response_s=lambda tasks: tasks.finished_s - tasks.created_s), run.summary


def test_mm1_mean_percentile_and_utilisation(lab):
    _, summary = queue(lab, {"a": {"rate_hz": 60, "cycles": EXPONENTIAL}})
    assert summary["mean_response_s"] == pytest.approx(1 / (100 - 60), rel=0.025)
    assert summary["p95_response_s"] == pytest.approx(np.log(20) / 40, rel=0.04)
    assert summary["mean_cpu_use"] == pytest.approx(0.6, rel=0.01)
    assert summary["offered_edge_load"] == pytest.approx(0.6, rel=0.01)


@pytest.mark.parametrize(("cycles", "second_moment_s2"), [(1e7, 1e-4), ([0, 2e7], 4e-4 / 3)])
def test_mg1_waits_as_pollaczek_khinchine_says(lab, cycles, second_moment_s2):
    tasks, _ = queue(lab, {"a": {"rate_hz": 60, "cycles": cycles}})
    assert tasks.queue_s.mean() == pytest.approx(60 * second_moment_s2 / (2 * (1 - 0.6)), rel=0.03)


class OwnNearest(cosim.Agent):
    def act(self, observation):
        return observation.access.candidates[observation.tasks.device_row, 0]


def test_a_users_agent_makes_mm1_and_mg1_queues_too(lab):
    _, summary = queue(lab, {"a": {"rate_hz": 40, "cycles": EXPONENTIAL}}, OwnNearest, steps=15)
    assert summary["mean_response_s"] == pytest.approx(1 / (100 - 40), rel=0.025)
    tasks, _ = queue(lab, {"a": {"rate_hz": 40, "cycles": 1e7}}, OwnNearest, steps=15)
    assert tasks.queue_s.mean() == pytest.approx(40 * 1e-4 / (2 * (1 - 0.4)), rel=0.03)


@pytest.mark.parametrize(
    ("agent", "cpu", "discipline"),
    [("nearest", "edge", "fifo"), ("nearest", "edge", "processor_sharing"), ("local", "vehicle", "fifo")],
)
def test_cores_keep_tasks_as_long_as_erlang_c_says(lab, agent, cpu, discipline):
    cores, offered = 4, 2.8
    all_busy = offered**cores / math.factorial(cores) / (1 - offered / cores)
    waits = all_busy / (all_busy + sum(offered**busy / math.factorial(busy) for busy in range(cores)))
    settings = {f"compute__{cpu}__cores": cores, f"compute__{cpu}__discipline": discipline}
    tasks, summary = queue(lab, {"a": {"rate_hz": 280, "cycles": EXPONENTIAL}}, agent, **settings)
    assert summary["mean_response_s"] == pytest.approx(0.01 + waits / (400 - 280), rel=0.015)
    assert tasks.queue_s.gt(0).mean() == pytest.approx(waits * (discipline == "fifo"), rel=0.015)
    assert summary["mean_cpu_use"] == pytest.approx(0.7 * (cpu == "edge"), rel=0.01)


def test_a_device_is_a_queue_too(lab):
    _, summary = queue(lab, {"a": {"rate_hz": 60, "cycles": EXPONENTIAL}}, agent="local")
    assert summary["mean_response_s"] == pytest.approx(1 / 40, rel=0.025)


def test_priority_classes_wait_as_cobham_says(lab):
    types = {name: {"rate_hz": 30, "cycles": EXPONENTIAL, "priority": p} for name, p in (("high", 1), ("low", 2))}
    tasks, _ = queue(lab, types, compute__edge__discipline="priority")
    waits_s, residual_s = tasks.groupby("type").queue_s.mean(), 60 * 2e-4 / 2
    assert waits_s["high"] == pytest.approx(residual_s / (1 - 0.3), rel=0.03)
    assert waits_s["low"] == pytest.approx(residual_s / (1 - 0.3) / (1 - 0.6), rel=0.04)


def test_processor_sharing_slows_every_size_alike(lab):
    types = {"small": {"rate_hz": 50, "cycles": 4e6}, "large": {"rate_hz": 10, "cycles": 4e7}}
    tasks, _ = queue(lab, types, compute__edge__discipline="processor_sharing")
    means_s = tasks.groupby("type").response_s.mean()
    assert means_s["small"] == pytest.approx(0.004 / (1 - 0.6), rel=0.03)
    assert means_s["large"] == pytest.approx(0.04 / (1 - 0.6), rel=0.03)


def test_a_finite_buffer_blocks_as_mm1k_says(lab):
    _, summary = queue(lab, {"a": {"rate_hz": 90, "cycles": EXPONENTIAL}}, compute__edge__buffer_tasks=3)
    blocked = (1 - 0.9) * 0.9**4 / (1 - 0.9**5)
    assert summary["causes"] == {"buffer_full": pytest.approx(blocked * summary["tasks_created"], rel=0.02)}


def test_a_shared_cell_is_a_processor_sharing_queue(lab):
    # With the cap every device has 20 Mbit/s, and among 500 of them few ever queue behind themselves.
    kind = {"rate_hz": 0.12, "size_bits": 2e5, "cycles": 0}
    tasks, _ = queue(lab, {"a": kind}, traffic__vehicles=500, radio__max_spectral_efficiency_bps_hz=1)
    assert tasks.upload_s.mean() == pytest.approx(0.01 / (1 - 0.6), rel=0.03)


class SendAThird(cosim.Agent):
    points = ("migration",)

    def act(self, observation):
        return cosim.Migration(arriving=[[2, 1], [1, 0]])


class ToServerZero(cosim.Agent):
    def act(self, observation):
        return 0


def test_a_static_split_by_migration_makes_two_mm1_queues(lab):
    tasks, _ = queue(
        lab,
        {"a": {"rate_hz": 90, "cycles": EXPONENTIAL}},
        agent=[ToServerZero, SendAThird],
        compute__empty_results_return=False,
        sites__grid__columns=2,
        observation__candidates=2,
        backhaul={"latency_s": 0, "migration_horizon_s": 1e9},
    )
    assert tasks.groupby("server").response_s.mean().tolist() == pytest.approx([1 / 40, 1 / 70], rel=0.03)
