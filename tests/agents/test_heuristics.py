import numpy as np
import pytest


def test_greedy_counts_what_it_has_just_assigned(lab):
    kind = {"per_step": [9], "size_bits": 0, "cycles": 1e8}
    run = lab(
        "greedy",
        steps=1,
        workload__types={"a": kind},
        sites__grid__columns=2,
        backhaul__latency_s=0,
        compute__cloud__latency_s=9,
    )
    assert run.tasks.server.value_counts().to_dict() == {-1: 3, 0: 3, 1: 3}
    assert run.tasks.finished_s.max() == pytest.approx(0.3)


def test_heft_starts_the_longest_work_first(lab):
    types = {"short": {"per_step": [4], "cycles": 1e8}, "long": {"per_step": [1], "cycles": 4e8}}
    types = {name: kind | {"size_bits": 0} for name, kind in types.items()}
    ends_s = {
        agent: lab(agent, steps=1, workload__types=types, compute__cloud__latency_s=9).tasks.finished_s.max()
        for agent in ("greedy", "heft")
    }
    assert ends_s == pytest.approx({"greedy": 0.6, "heft": 0.4})


def test_random_picks_evenly_among_what_can_be_reached(lab):
    run = lab("random", steps=100, workload__types={"a": {"rate_hz": 40, "size_bits": 1}}, sites__grid__columns=2)
    assert run.tasks.value_counts(["target", "server"], normalize=True).tolist() == pytest.approx([0.25] * 4, abs=0.025)


@pytest.mark.parametrize("agent", ["random", "nearest", "cloud", "greedy", "heft"])
def test_without_coverage_everything_stays_local(lab, agent):
    assert lab(agent, radio__rsu_range_m=1e-3).summary["local_share"] == 1


def test_nearest_in_time_keeps_what_would_be_late_and_is_sooner_at_home(lab):
    kind = {"per_step": [6], "size_bits": 0, "cycles": 1e8, "deadline_s": 0.25}
    tasks = lab("nearest-in-time", steps=1, workload__types={"a": kind}).tasks.sort_values("task_id")
    assert tasks.target.tolist() == ["edge", "edge", "local", "local", "edge", "local"]


@pytest.mark.parametrize("energy_weight", [0, 0.5, 20])
def test_best_split_finds_the_least_objective_of_all_shares_and_speeds(lab, energy_weight):
    kind = {"per_step": [1], "size_bits": 4e6, "cycles": 3e8, "deadline_s": 100}
    far_cloud = {"compute__cloud__latency_s": 9, "radio__max_spectral_efficiency_bps_hz": 1}
    run = lab("best-split", steps=1, workload__types={"a": kind}, objective__energy_weight=energy_weight, **far_cloud)
    share, cpu_hz = np.meshgrid(np.linspace(0, 1, 2001), np.linspace(1e8, 1e9, 1801))
    delay_s = np.maximum(share * (0.2 + 0.3), (1 - share) * 3e8 / cpu_hz)
    least = (delay_s + energy_weight * (share * 0.2 * 0.2 + 1e-27 * cpu_hz**2 * (1 - share) * 3e8)).min()
    assert least * 0.999 < run.summary["mean_objective"] <= least * (1 + 1e-6)


def test_lyapunovs_v_trades_backlog_for_energy(lab):
    load = {"workload__types": {"a": {"rate_hz": 5, "cycles": 1e8, "deadline_s": 1000}}, "radio__rsu_range_m": 1e-3}
    load["objective"] = {"delay_weight": 0, "energy_weight": 1}
    eager, patient = (lab("lyapunov", steps=200, agent__v_s=v_s, **load).summary for v_s in (0.5, 20))
    assert eager["mean_response_s"] < patient["mean_response_s"] / 4
    # No stable policy is slower on average than the 0.5 GHz that arrive, at which a task takes 0.025 J.
    assert 0.023 < patient["mean_energy_j"] < 0.8 * eager["mean_energy_j"]
