"""No result depends on the step, and little on the other clocks."""

import pickle

import numpy as np
import pandas as pd
import pytest

import cosim
from by_hand import answering, by_id, once
from cosim.running import summary_of

MAPS = ["helsinki", "adlershof", "highway"]


def city(map="helsinki", agent="greedy", step_s=1, **changes):
    changes = {key.replace("__", "."): value for key, value in changes.items()}
    changes |= {"step_s": step_s, "traffic.backend": "replay"}
    return summary_of(cosim.load_scenario("city", map=map, agent=agent, steps=round(30 / step_s), set=changes))


@pytest.mark.parametrize("map", MAPS)
def test_the_step_changes_neither_cost_nor_handovers(map):
    usual, *others = (city(map, step_s=step_s, outages__rsu_uptime_s=300) for step_s in (1, 0.1, 0.75, 2))
    for other in others:
        assert other["mean_cost_s"] == pytest.approx(usual["mean_cost_s"], rel=1e-3)
        assert other["handovers"] == pytest.approx(usual["handovers"], rel=5e-3)
        assert other["tasks_created"] == usual["tasks_created"]


@pytest.mark.parametrize("map", MAPS)
def test_halving_a_clock_or_the_tiles_moves_cost_little_and_keeps_the_ranking(map, monkeypatch):
    def costs_s(**changes):
        return np.array([city(map, agent, **changes)["mean_cost_s"] for agent in ("greedy", "random", "local")])

    usual_s, halved_s = costs_s(), [costs_s(decision_interval_s=0.005), costs_s(radio__update_interval_s=0.05)]
    monkeypatch.setattr("cosim_network.radio.propagation.TILE_M", 1)
    for other_s in [*halved_s, costs_s()]:
        assert other_s == pytest.approx(usual_s, rel=0.05)
        assert other_s.argsort().tolist() == usual_s.argsort().tolist()


class OwnNearest(cosim.Agent):
    def act(self, observation):
        access = observation.access
        first = access.candidates[np.arange(access.rows), access.mask.argmax(axis=1)]
        return np.where(access.mask.any(axis=1), first, cosim.LOCAL)[observation.tasks.device_row]


@pytest.mark.parametrize("traced", [False, True])
def test_a_users_own_nearest_gives_the_shipped_ones_tables(tmp_path, traced):
    changes = {"traffic.backend": "replay", "outages.rsu_uptime_s": 100}
    if traced:
        rows = (f"{time_s},1000000,200000000,1" for time_s in np.random.default_rng(0).uniform(0, 8, 300).round(4))
        (tmp_path / "tasks.csv").write_text("time_s,size_bits,cycles,deadline_s\n" + "\n".join(rows))
        changes["workload.trace"] = tmp_path / "tasks.csv"
    own, shipped = (
        cosim.run("city", agent=agent, steps=8, set=changes, out=tmp_path / name)
        for name, agent in (("own", OwnNearest), ("shipped", "nearest"))
    )
    for name in shipped.tables:
        pd.testing.assert_frame_equal(own.table(name), shipped.table(name), check_exact=True)


@pytest.mark.parametrize("interval_s", [0, 0.01, 0.37, 2.5])
def test_tasks_are_decided_at_the_next_tick_and_never_before_they_exist(lab, interval_s):
    def act(observation):
        assert observation.tasks.rows and (observation.tasks.created_s <= observation.time_s).all()
        return 0

    tasks = by_id(lab(answering(act), decision_interval_s=interval_s, workload__types={"a": {"rate_hz": 50}}))
    due_s = np.ceil(tasks.created_s / interval_s) * interval_s if interval_s else tasks.created_s
    np.testing.assert_allclose(tasks.decided_s, np.minimum(due_s, 10), rtol=0, atol=1e-9)
    assert set(tasks.target) == {"edge"}


def test_links_follow_a_device_between_two_frames(drive):
    # From x = 50 to 250 in a second, it passes the middle between the RSUs after half of it.
    run = drive([50, 250, 250], workload__types={"a": once()}, radio__update_interval_s=0.03, step_s=0.25, steps=8)
    assert run.events[["time_s", "kind"]].values.tolist() == [[pytest.approx(57600.51), "handover"]]
    assert run.devices.x_m.tolist() == pytest.approx([50, 100, 150, 200, 250, 250, 250, 250])


def test_an_outage_begins_and_ends_at_its_own_times(lab):
    run = lab(outages__scheduled=[{"site": 0, "start_s": 1.234, "duration_s": 0.5}])
    assert run.events.query("kind.str.startswith('site')").time_s.tolist() == pytest.approx([1.234, 1.734])


def test_an_observation_that_is_kept_stays_as_it_was(lab):
    def play(read_at_once):
        kept = []

        def act(observation):
            kept.append(pickle.loads(pickle.dumps(observation)) if read_at_once else observation)
            return 0

        lab(answering(act), steps=2, traffic__vehicles=5, traffic__speed_mps=9, sidelink={})
        return kept

    for late, early in zip(play(False), play(True), strict=True):
        for name in ("tasks", "devices", "access", "servers", "cells", "peers"):
            pd.testing.assert_frame_equal(getattr(late, name).to_frame(), getattr(early, name).to_frame())
    with pytest.raises(ValueError, match="being decided now"):
        cosim.estimate(late)


def test_the_reward_is_the_cost_that_tasks_run_up_in_each_step(lab):
    kind = {"rate_hz": 15, "cycles": {"exponential": 1e8}, "deadline_s": [0.2, 3]}
    run = lab(workload__types={"a": kind}, compute__edge__buffer_tasks=30, steps=20)
    tasks, end_s = run.tasks, np.arange(1, 20)[:, None]
    age_s = np.clip(end_s - tasks.created_s.to_numpy(), 0, 2 * (tasks.deadline_s - tasks.created_s).to_numpy())
    owed_s = np.where(tasks.finished_s.to_numpy() <= end_s, tasks.cost_s, age_s).sum(axis=1)
    assert {"done", "late", "dropped"} <= set(tasks.status)
    np.testing.assert_allclose(run.steps.accrued_cost_s.cumsum(), [*owed_s, tasks.cost_s.sum()], rtol=1e-5)


def test_a_jammed_cloud_earns_less_than_an_even_split_at_any_discount(tmp_path):
    jammed, even = (
        cosim.run(
            "starter",
            agent=agent,
            set={"compute.cloud.rate_bps": 20e6, "traffic.backend": "replay"},
            out=tmp_path / agent,
        )
        for agent in ("cloud", "random")
    )
    assert jammed.summary["success_rate"] < 0.05 < 0.4 < even.summary["success_rate"]
    for discount in (0.5, 0.9, 0.95, 1):
        assert jammed.steps.reward @ discount**jammed.steps.step < even.steps.reward @ discount**even.steps.step


def test_snr_sinr_and_coverage_are_what_they_say(tmp_path):
    run = cosim.run("city", steps=30, set={"radio.reuse_channels": 1, "traffic.backend": "replay"}, out=tmp_path)
    covered = run.devices.query("site >= 0")
    assert covered.sinr_db.min() >= -10 and (covered.snr_db - covered.sinr_db).median() > 3
    assert run.summary["coverage"] == len(covered) / len(run.devices) < city(radio__interference=False)["coverage"]


def test_a_profile_shapes_the_arrivals(lab):
    types = {"random": {"rate_hz": 200}, "regular": {"rate_hz": 10, "arrivals": "periodic"}}
    run = lab("cloud", steps=30, workload={"types": types, "profile": [[10, 1], [20, 3]]})
    counts = pd.crosstab(run.tasks.created_s // 10, run.tasks.type)
    assert counts["regular"].tolist() == [100, 200, 300]
    assert counts["random"].tolist() == pytest.approx([2000, 4000, 6000], rel=0.06)


def test_a_jammed_cloud_earns_less_than_staying_local_when_energy_counts(tmp_path):
    changes = {"compute.cloud.rate_bps": 10e6, "objective": {"delay_weight": 0, "energy_weight": 1}}
    jammed, local = (
        cosim.run("city", agent=agent, steps=30, set=changes | {"traffic.backend": "replay"}, out=tmp_path / agent)
        for agent in ("cloud", "local")
    )
    assert jammed.steps.reward @ 0.95**jammed.steps.step < local.steps.reward @ 0.95**local.steps.step
    per_step = jammed.steps.tasks_created.expanding().mean()
    assert -jammed.steps.reward @ per_step == pytest.approx(jammed.tasks.objective.sum(), rel=1e-4)


def test_the_imbalance_of_the_load_does_not_depend_on_the_step():
    usual, *others = (city(step_s=step_s)["load_imbalance"] for step_s in (1, 0.25, 3))
    assert others == pytest.approx([usual, usual], rel=0.05)


@pytest.mark.parametrize("step_s", [0.1, 2])
def test_a_functions_tasks_queue_as_theory_says_at_any_step(lab, step_s):
    def poisson(step, devices, rng):
        return {"device_row": np.zeros(rng.poisson(5 * step_s)), "size_bits": 0, "cycles": 1e8, "deadline_s": 99}

    changes = {"workload": {"function": poisson}, "step_s": step_s, "decision_interval_s": 0, "tables": []}
    summary = lab("local", steps=round(400 / step_s), **changes).summary
    assert summary["mean_response_s"] == pytest.approx(0.15, rel=0.1)  # M/D/1 at half load


def test_a_function_can_time_its_tasks_within_the_step(lab):
    def timed(offset_s):
        return lambda *_: {"device_row": [0, 0], "size_bits": 0, "cycles": 1, "deadline_s": 3, "offset_s": offset_s}

    tasks = by_id(lab("local", steps=2, workload={"function": timed([0.75, 0.25])}))
    assert tasks.created_s.tolist() == [0.25, 0.75, 1.25, 1.75] and (tasks.deadline_s == tasks.created_s + 3).all()
    with pytest.raises(cosim.CosimError, match="offset_s must be below step_s"):
        lab("local", workload={"function": timed(1)})


def test_the_tasks_of_a_long_step_point_at_their_own_devices(tmp_path):
    def wrong(result):
        rows, created = result.created.device_row, result.created.device
        return np.where(rows < 0, np.isin(created, result.devices.device), result.devices.device[rows] != created).sum()

    run = cosim.run("city", steps=4, set={"step_s": 5, "metrics.wrong": wrong}, out=tmp_path)
    assert run.summary["metrics"]["wrong"] == 0
