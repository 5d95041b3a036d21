"""DQN-TSAO: its cost model against the simulator, its bound against brute force, and its learning."""

import itertools
import math
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.numpy import load_file

import cosim
from cosim.errors import CosimError
from cosim.running import summary_of
from cosim_agents.dqn_tsao.baselines import Defer, DeferAboveMean, LargestSaving, RandomAdmission
from cosim_agents.dqn_tsao.bookings import ROOM_PER_CHANNEL
from cosim_agents.dqn_tsao.cost_state import CostState
from cosim_agents.dqn_tsao.history import History
from cosim_agents.dqn_tsao.method import DqnTsao
from cosim_agents.dqn_tsao.pool import LATER, ON_DEVICE, TO_CLOUD, TO_EDGE
from cosim_agents.dqn_tsao.transitions import displaced_j
from cosim_network.radio.settings import RadioSettings

PAPER = "dqn-tsao-paper"
OPTIMUM = {"metrics.slot_energy_j": "cosim_agents.dqn_tsao.optimum:OfflineOptimum"}
RULES = ("cloud-only", "edge-only", "one-slot", "defer", "defer-above-mean", "largest-saving", "random-admission")
LEARNERS = ("dqn-tsao", "dqn-tsao-plus")


def summary(agent, scenario=PAPER, seed=11, **changes):
    changes = {key.replace("__", "."): value for key, value in changes.items()}
    return summary_of(cosim.load_scenario(scenario, seed=seed, set={"agents": {"it": {"use": str(agent)}}} | changes))


def energy_j(agent, scenario=PAPER, **changes):
    return summary(agent, scenario, **changes)["metrics"]["slot_energy_j"]


def small(busy, quiet, channels, steps, size_scale=1):
    return {
        "workload.types.busy_slot.per_step": [busy, 0],
        "workload.types.quiet_slot.per_step": [0, quiet],
        "workload.size_scale": size_scale,
        "traffic.vehicles": 60,
        "radio.channels": channels,
        "steps": steps,
    }


def watched(kind, tmp_path, **changes):
    """A run's tasks by id, and each slot's pool with its decisions."""
    slots = []

    class Watched(kind):
        def decide(self, pool):
            slots.append((pool, super().decide(pool)))
            return slots[-1][1]

    run = cosim.run(PAPER, agent=Watched, set=changes, out=tmp_path / "run")
    assert not (run.events["kind"] == "no_channel").any()  # so the agent hands out channels as the simulator does
    return run, slots


def test_delay_and_energy_follow_the_papers_equations(tmp_path):
    run, slots = watched(Defer, tmp_path, steps=1)
    pool = slots[0][0]
    device = run.devices.iloc[pool.apps.device_row[0]]
    bits, cycles = pool.apps.size_bits[0], pool.apps.cycles[0]
    loss_db = 38.46 + 20 * math.log10(math.hypot(device["x_m"] - 200, device["y_m"] - 200, 3.5))
    noise_dbm = -174 + 5 + 10 * math.log10(2.5e6)
    upload_s = bits / (2.5e6 * math.log2(1 + 10 ** ((30 - loss_db - noise_dbm) / 10)))
    delays_s = [cycles / 1e9, upload_s + cycles / 10e9, upload_s + bits / 25e6 + cycles / 20e9]
    energies_j = [cycles * 1e-9, upload_s + cycles * 0.3e-9, upload_s + bits / 25e6 + cycles * 0.1e-9]
    assert pool.delay_s[0] == pytest.approx(delays_s, rel=1e-5)
    assert pool.energy_j[0] == pytest.approx(energies_j, rel=1e-5)


def test_the_cost_model_equals_the_simulator(tmp_path):
    run, slots = watched(RandomAdmission, tmp_path, steps=6, **{"workload.size_scale": 2})
    tasks = run.tasks.set_index("task_id")
    for pool, (choice, *_) in slots:
        rows = np.flatnonzero(choice != LATER)
        ended = tasks.loc[pool.apps.task_id[rows]]
        assert ended["target"].tolist() == np.array(["local", "edge", "cloud"])[choice[rows]].tolist()
        assert ended["energy_j"].to_numpy() == pytest.approx(pool.energy_j[rows, choice[rows]], rel=1e-5)
        delay_s = (ended["finished_s"] - ended["decided_s"]).to_numpy()
        assert delay_s == pytest.approx(pool.delay_s[rows, choice[rows]], rel=1e-5)
    assert set(tasks["target"]) == {"local", "edge", "cloud"}
    assert tasks["decision_s"].max() >= 2
    assert set(tasks["status"]) == {"done"}


def test_a_winner_is_charged_the_saving_of_the_first_task_refused(tmp_path):
    pool, decisions = watched(Defer, tmp_path, steps=2)[1][0]
    choice, allowed, saving_j = decisions.choice, decisions.allowed, pool.saving_j.max(axis=1)
    charged_j = displaced_j(decisions._asdict() | pool._asdict() | {"place": pool.site + 0j}, slot_s=1)
    line = [row for row in np.argsort(pool.priority, kind="stable") if saving_j[row] > 0]
    winners, refused = line[:30], line[30:]
    assert set(choice[winners]) == {TO_EDGE, TO_CLOUD}
    assert set(choice[refused]) <= {ON_DEVICE, LATER}
    assert not allowed[refused][:, [TO_EDGE, TO_CLOUD]].any()
    assert charged_j[winners].tolist() == [saving_j[refused[0]]] * 30
    assert np.count_nonzero(charged_j) == 30


def test_between_slots_a_winner_displaces_those_refused_at_its_site_during_its_upload():
    #          site, time, choice, first refused, saving, upload time
    visits = [
        (0, 0.1, TO_EDGE, False, 1, 0.1),  # has finished by 0.3
        (0, 0.2, TO_CLOUD, False, 2, 0.5),
        (1, 0.25, TO_EDGE, False, 3, 5.0),  # its site refuses nobody within a slot's time
        (0, 0.3, LATER, True, 4, 0.1),
        (0, 0.4, ON_DEVICE, True, 5, 0.1),
        (0, 0.5, TO_EDGE, False, 6, 9.0),
        (1, 1.3, LATER, True, 7, 0.1),
    ]
    site, time_s, choice, refused, saving_j, upload_s = map(np.array, zip(*visits, strict=True))
    visit = {"place": site + 1j * time_s, "choice": choice, "first_refused": refused, "wish": np.full(7, TO_EDGE)}
    visit |= {"saving_j": np.outer(saving_j, [0, 1, 1]), "upload_s": np.outer(upload_s, [0, 1, 1])}
    assert displaced_j(visit, slot_s=1).tolist() == [0, 4, 0, 0, 0, 0, 0]


def test_the_optimum_equals_brute_force(tmp_path):
    changes = small(busy=5, quiet=2, channels=2, steps=2, size_scale=0.5) | {"seed": 11}
    slots = watched(Defer, tmp_path, **changes)[1]
    costs_j = {}
    for pool, _ in slots:
        for task_id, created_s, cost_j in zip(pool.apps.task_id, pool.apps.created_s, pool.cost_j, strict=True):
            costs_j[task_id] = [cost_j[0], cost_j[1:].min() if created_s == 0 else np.inf, cost_j[1:].min()]
    plans = (plan for plan in itertools.product(range(3), repeat=7) if max(plan.count(1), plan.count(2)) <= 2)
    best_j = min(sum(cost_j[slot] for cost_j, slot in zip(costs_j.values(), plan, strict=True)) for plan in plans)
    assert 2 * energy_j("local", **changes, **OPTIMUM) == pytest.approx(best_j)
    assert 2 * energy_j("local", **changes) > best_j


@settings(max_examples=8)
@given(st.integers(1, 12), st.integers(0, 6), st.integers(1, 6), st.integers(1, 6), st.sampled_from([0.3, 1, 4]))
def test_no_policy_beats_the_optimum(busy, quiet, channels, steps, size_scale):
    changes = small(busy, quiet, channels, steps, size_scale) | {"workload.types.busy_slot.deadline_s": [0.5, 5]}
    bound_j = energy_j("local", **changes, **OPTIMUM)
    for agent in ("defer", "largest-saving", "random-admission", "greedy", *LEARNERS):
        assert energy_j(agent, **changes) >= bound_j * (1 - 1e-6)


def test_the_optimum_refuses_dags():
    with pytest.raises(CosimError, match="single tasks"):
        summary("local", workload__types__busy_slot__dag={"tasks": 2}, **OPTIMUM)


@pytest.mark.parametrize("changes", [{"compute.vehicle.kappa": [1e-27, 2e-27]}, {"compute.edge.kappa": [1e-29, 0]}])
def test_the_optimum_refuses_unlike_cpus_which_the_rules_accept(changes):
    assert energy_j("defer", steps=2, **changes) < energy_j("local", steps=2, **changes)
    with pytest.raises(CosimError, match="one kappa"):
        summary("local", **changes, **OPTIMUM)


def test_dropping_tasks_saves_nothing():
    dropping = summary("nearest", steps=2, compute__edge__memory_bits=1)
    assert dropping["tasks_dropped"] > 50
    assert dropping["metrics"]["slot_energy_j"] > energy_j("local", steps=2)


@pytest.mark.parametrize("counts", [[6, 3], [5, 1, 2], [4], [3, 0]])
def test_the_forecast_finds_the_period_from_the_past_alone(counts):
    history = History(sites=1)
    for step, count in enumerate(counts * 6):
        if count:
            history.add(step, np.zeros((3, count)))
            if step >= len(counts):
                assert history.forecast().shape[1] == counts[(step + 1) % len(counts)]


def test_a_slots_demand_is_that_of_all_its_ticks():
    rng, history, slots = np.random.default_rng(0), History(sites=2), [[] for _ in range(7)]
    for step in range(6):
        for tick in range(5):
            site, (priority, saving_j) = rng.integers(3, size=3), rng.random((2, 3))
            history.add(step, np.array([site, priority, saving_j]))
            slots[step + (tick > 0)] += zip(site, priority, saving_j, strict=True)
    state = CostState(SimpleNamespace(site_xy_m=[0, 0], radio=RadioSettings()), history, forecast=True)
    ranks = state.ranks(np.array([1]), np.array([0.5]), np.array([0.3])).reshape(4, 3)
    for found, slot in zip(ranks, slots[3:6], strict=False):
        own = [each for each in slot if each[0] == 1]
        assert found.tolist() == [len(own), sum(each[1] < 0.5 for each in own), sum(each[2] > 0.3 for each in own)]


@pytest.mark.parametrize("agent", LEARNERS)
@pytest.mark.parametrize(("scenario", "steps", "share"), [(PAPER, 20, 0.93), ("dqn-tsao-city", 15, 0.98)])
def test_shipped_weights_beat_one_slot(agent, scenario, steps, share):
    run = {"steps": steps, "traffic.backend": "replay"}
    assert energy_j(agent, scenario, **run) < share * energy_j("one-slot", scenario, **run)


def test_fresh_training_beats_the_untrained_network_and_one_slot(tmp_path):
    faster = {"agent.hidden": [48, 48], "agent.updates_per_slot": 10, "agent.learning_rate": 3e-3}
    for name, episodes in (("untrained", 0), ("trained", 14)):
        cosim.train(PAPER, agent="dqn-tsao", out=tmp_path / name, episodes=episodes, set=faster)
    trained_j = energy_j(tmp_path / "trained")
    assert trained_j < 0.9 * energy_j(tmp_path / "untrained")
    assert trained_j < 0.95 * energy_j("one-slot")


@pytest.mark.parametrize("switch", ["estimates", "replan", "charge_winners", "reapply", "forecast", "decline"])
def test_each_switch_changes_what_is_learned(switch, tmp_path):
    def weights(name, changes):
        cosim.train(PAPER, agent="dqn-tsao", out=tmp_path / name, episodes=1, set={"agent.hidden": [8]} | changes)
        return load_file(tmp_path / name / "weights.safetensors")["network.kernel.weight"]

    assert (weights("on", {f"agent.{switch}": True}) != weights("off", {f"agent.{switch}": False})).any()


def test_a_refused_task_waits_only_if_it_saves_more_than_the_pools_mean(tmp_path):
    for pool, decisions in watched(DeferAboveMean, tmp_path, steps=4)[1]:
        saving_j, refused = pool.best_saving_j, ~decisions.allowed[:, TO_EDGE] & ~decisions.allowed[:, TO_CLOUD]
        assert ((decisions.choice == LATER) == refused & pool.possible[:, LATER] & (saving_j > saving_j.mean())).all()


@pytest.mark.parametrize("agent", ["defer", "defer-above-mean", *LEARNERS])
def test_in_continuous_time_the_step_changes_nothing(agent):
    types = {"a": {"rate_hz": 0.2, "cycles": [1e9, 3e9], "size_bits": 16e6, "priority": [1, 9], "deadline_s": 8}}
    changes = {"workload.timing": "continuous", "workload.types": types, "radio.update_interval_s": 0.5}
    changes |= {"radio.channels": 3, "traffic.vehicles": 60}
    short, long = (summary(agent, step_s=step_s, steps=round(6 / step_s), **changes) for step_s in (0.4, 3))
    assert short["mean_stage_s"]["decision"] > 0.05
    for name in ("mean_response_s", "mean_energy_j"):
        assert short[name] == pytest.approx(long[name], rel=1e-6)


@pytest.mark.parametrize("kind", [Defer, LargestSaving])
def test_a_backlog_does_not_enlarge_the_pool_and_keeps_the_channels_full(kind, tmp_path):
    burst = {"per_step": [200] + [0] * 99, "cycles": 2e9, "size_bits": 8e6, "deadline_s": 1e4}
    run, slots = watched(kind, tmp_path, steps=100, **{"radio.channels": 2, "workload.types": {"a": burst}})
    assert max(pool.apps.rows for pool, _ in slots[1:]) == 2 * ROOM_PER_CHANNEL
    assert (run.tasks["target"] != "local").all()


def test_resumed_training_is_exact(tmp_path, monkeypatch):
    training = {"agent": "dqn-tsao", "episodes": 3, "steps": 12, "set": {"agent.hidden": [8]}}
    cosim.train(PAPER, out=tmp_path / "whole", **training)

    reset = DqnTsao.reset
    with monkeypatch.context() as patched, pytest.raises(CosimError):
        patched.setattr("cosim.training.trainer.SECONDS_PER_CHECKPOINT", 0)
        patched.setattr(DqnTsao, "reset", lambda self: reset(self) if self.progress % 1 < 0.5 else 1 / 0)
        cosim.train(PAPER, out=tmp_path / "parts", **training)
    cosim.train(PAPER, out=tmp_path / "parts", resume=True, **training)
    whole, parts = (load_file(tmp_path / name / "weights.safetensors") for name in ("whole", "parts"))
    assert all(np.array_equal(whole[name], parts[name]) for name in whole)


@pytest.mark.parametrize("agent", [*RULES, *LEARNERS])
def test_it_works_for_one_class_among_dags_outages_and_few_servers(lab, agent):
    dag = {"tasks": [1, 3], "edge_bits": 1e4}
    everyone = ["vehicle", "field"]
    kind = {"devices": everyone, "rate_hz": 0.3, "cycles": [0, 6e8], "result_bits": 1e4, "deadline_s": 4, "dag": dag}
    run = lab(
        (),
        steps=15,
        agents={"greedy": {}, agent: {"devices": ["field"]}},
        sites__grid={"columns": 2, "rows": 2, "spacing_m": 300},
        traffic={"mobility": "random_direction", "vehicles": 6, "speed_mps": 30, "area_m": [900, 900]},
        field={"per_rsu": [12, 0, 2], "radius_m": 250},
        placement__servers=2,
        outages={"rsu_uptime_s": 10, "repair_s": 3},
        radio={"channels": 2, "channel_devices": ["field"]},
        compute__edge={"kappa": 2e-30},
        compute__cloud={"kappa": 1e-31},
        workload={"timing": "continuous", "types": {"a": kind}},
    )
    own = run.tasks[run.tasks["device_id"].str.startswith("field")]
    assert len(run.tasks) == run.steps["tasks_created"].sum()
    assert 0.2 < (own["target"] != "local").mean() < 1


def test_without_a_limit_every_task_that_saves_energy_is_offloaded():
    unlimited = {"steps": 4, "radio.channels": None}
    assert energy_j("one-slot", **unlimited) == pytest.approx(energy_j("local", **unlimited, **OPTIMUM), rel=1e-6)
    for agent in LEARNERS:
        assert energy_j(agent, **unlimited) < energy_j(agent, steps=4)
