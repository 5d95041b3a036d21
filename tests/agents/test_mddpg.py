"""MDDPG and its baselines: the references against theory, credit by hand, and the learners at work."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import load_file
from scipy.optimize import minimize

import cosim
from cosim.running import summary_of
from cosim.training.trainer import Trainer
from cosim_agents.mddpg import AGENTS
from cosim_agents.mddpg.additions import detailed_situation_of, with_waiting
from cosim_agents.mddpg.credit import credit, routed_tasks
from cosim_agents.mddpg.decisions import ADDITIONS
from cosim_agents.mddpg.neighbourhood import Neighbourhood
from cosim_agents.mddpg.process import edge_tasks, situation_of
from cosim_agents.mddpg.rules import best_static_split, water_fill
from cosim_network.kernel.state import DROPPED, MIGRATED, OUTAGE, Outcome
from cosim_network.memory import NONE

UNSEEN_SEED = 77


def neighbourhood_of(server, usable=True, **parts):
    server = np.array(server, np.int32)
    blank = dict.fromkeys(Neighbourhood._fields, np.zeros(server.shape)) | {"speed": np.ones(server.shape)}
    parts = {name: np.array(values, float) for name, values in parts.items()}
    return Neighbourhood(**blank | parts | {"server": server, "usable": np.full(server.shape, usable)})


def ring(servers, width):
    return (np.arange(servers)[:, None] + np.arange(width)) % servers


def summary(agent, scenario="mddpg-paper", steps=150, **changes):
    changes = {key.replace("__", "."): value for key, value in changes.items()}
    return summary_of(cosim.load_scenario(scenario, agent=agent, seed=UNSEEN_SEED, steps=steps, set=changes))


def delay_s(*arguments, **changes):
    return summary(*arguments, **changes)["mean_response_s"]


def test_the_static_split_follows_the_square_root_rule():
    # 70 over CPUs of 100 and 25 leaves 55 spare, in the ratio of 10 to 5.
    shares = best_static_split(np.array([70.0, 0]), np.array([100.0, 25]), neighbourhood_of(ring(2, 2)))
    assert 70 * shares[0] == pytest.approx([100 - 55 * 2 / 3, 25 - 55 / 3], abs=0.7)


@given(seed=st.integers(0, 10**6))
def test_the_static_split_is_as_good_as_a_solver_s(seed):
    rng, near = np.random.default_rng(seed), ring(5, 3)
    cpu_hz = rng.uniform(1, 3, 5)
    arrival_hz = cpu_hz * rng.uniform(0.1, 0.9, 5)

    def tasks_held(shares):
        load = np.bincount(near.ravel(), (shares.reshape(5, 3) * arrival_hz[:, None]).ravel())
        return (load / (cpu_hz - load).clip(1e-6)).sum()

    whole = {"type": "eq", "fun": lambda shares: shares.reshape(5, 3).sum(1) - 1}
    best = minimize(tasks_held, np.tile([1.0, 0, 0], 5), bounds=[(0, 1)] * 15, constraints=whole)
    assert tasks_held(best_static_split(arrival_hz, cpu_hz, neighbourhood_of(near))) == pytest.approx(
        best.fun, rel=0.01
    )


def test_the_static_split_gives_the_delay_of_even_mm1_queues(lab):
    kind = {"devices": ["field"], "rate_hz": 40, "size_bits": 0, "cycles": {"exponential": 1e7}, "deadline_s": 1000}
    run = lab(
        ["nearest", "static-split"],
        steps=1500,
        tables=[],
        traffic__vehicles=0,
        sites__grid__columns=2,
        field={"per_rsu": [2, 0], "radius_m": 1},
        backhaul={"latency_s": 0},
        decision_interval_s=0,
        workload={"timing": "continuous", "types": {"a": kind}},
    )
    assert run.summary["mean_response_s"] == pytest.approx(1 / (100 - 40), rel=0.03)


@given(seed=st.integers(0, 10**6), width=st.integers(1, 6))
def test_water_filling_keeps_all_work_and_uses_only_usable_places(seed, width):
    rng, near = np.random.default_rng(seed), ring(6, width)
    usable = (rng.random(near.shape) < 0.7) | (np.arange(width) == 0)
    work, level, slope = rng.random((3, 6))
    shares, after = water_fill(work, level, slope, neighbourhood_of(near, usable))
    assert shares.sum(1) == pytest.approx(1)
    assert (shares >= 0).all() and not shares[~usable].any()
    assert after == pytest.approx(level + slope * np.bincount(near.ravel(), (shares * work[:, None]).ravel()))


def test_work_moves_only_as_far_as_it_repays_the_transfer():
    nearby = neighbourhood_of(ring(2, 2), transfer_s=[[0, 0.6]] * 2)
    assert water_fill(np.array([1.0, 0]), np.zeros(2), np.ones(2), nearby)[1] == pytest.approx([0.8, 0.2])


def test_the_papers_choices_are_the_nearest_neighbours_whatever_their_load():
    nearby = neighbourhood_of([range(6)], [[True, True, False, True, True, True]], backlog_s=[[9, 4, 0, 2, 3, 1]])
    _, mask, columns = situation_of(nearby, 1)
    assert columns[mask].tolist() == [0, 1, 3]
    assert situation_of(neighbourhood_of([[0]]), 1).mask.tolist() == [[True, False, False, False]]


def test_the_detailed_choices_are_the_server_and_then_its_least_loaded_usable_neighbours():
    nearby = neighbourhood_of([range(6)], [[True, True, False, True, True, True]], backlog_s=[[9, 4, 0, 2, 3, 1]])
    _, mask, columns = with_waiting(detailed_situation_of(nearby, 1))
    assert columns.tolist() == [[0, 5, 3, 4]] * 2 and mask.all()
    alone, mask, _ = detailed_situation_of(neighbourhood_of([[0]]), 1)
    assert mask.tolist() == [[True, False, False, False]]
    assert (alone == detailed_situation_of(neighbourhood_of([[0] * 4], mask[:1], speed=[[1, 0, 0, 0]]), 1)[0]).all()


def test_credit_worked_by_hand():
    # Two 1 Hz servers and 1 s steps, from time 100. Three tasks reach server 0 in step 0. The first runs at once.
    # The second waits, leaves as step 1 begins and takes 0.1 s to get to server 1. The third is lost at 101.5.
    task = np.zeros(3, Outcome.dtype)
    task["share"] = 1
    task["server"], task["migrated"], task["cycles"] = [0, 1, 0], [False, True, False], [2, 0.5, 1]
    task["arrived_s"], task["started_s"] = [100.2, 101.1, 100.9], [100.2, 101.1, np.nan]
    task["finished_s"], task["run_s"] = [102.2, 101.6, 101.5], [2, 0.5, 0]
    task["queue_s"], task["backhaul_s"] = [0, 0.6, 0.6], [0, 0.1, 0]
    task["status"], task["cause"], task["cost_s"] = [0, 0, DROPPED], [NONE, NONE, OUTAGE], [2, 1.2, 10]
    routed = routed_tasks(task, 100, 1, np.ones(2))
    assert routed.step.tolist() == [0, 0, 1, 0, 1]
    assert routed.waiting.tolist() == [False, False, True, False, True]
    assert routed.destination.tolist() == [0, 0, 1, 0, 0]
    assert routed.delay_s == pytest.approx([0, 0.7, 0.1, 9.6, 9.5], abs=1e-5)

    earned = credit(routed, np.tile(ring(2, 2), (2, 2, 1)), 1, np.ones(2))
    assert earned.tasks.tolist() == [[3, 0, 0, 0], [0, 0, 2, 0]]
    assert earned.sent[1, 2].tolist() == [0.5, 0.5]
    assert np.sinh(-earned.reward[[0, 1], [0, 2]]) == pytest.approx([10.3 / 3, 9.6 / 2])


def test_a_task_pays_for_those_that_wait_for_it():
    task = np.zeros(3, Outcome.dtype)
    task["share"] = 1
    task["cycles"] = task["run_s"] = 0.2
    task["started_s"] = task["queue_s"] = [0, 0.2, 0.4]
    task["finished_s"] = task["started_s"] + 0.2
    # Whichever of three equal tasks were gone, the queueing in all would fall from 0.6 s to 0.2 s.
    assert routed_tasks(task, 0, 1, np.ones(1)).delay_s == pytest.approx([0.4] * 3, abs=1e-5)


def test_credit_names_the_step_in_which_the_simulator_moved_each_task():
    rng, results = np.random.default_rng(0), []
    with cosim.Episodes(cosim.load_scenario("mddpg-paper", agent="no-migration", steps=40), ["migration"]) as episodes:
        episodes.reset(0)
        for _ in range(40):
            results += episodes.step(cosim.Migration(*rng.random((2, 10, 4)) + np.array([2, 0, 0, 0]))).results
    ended = edge_tasks(np.concatenate([result.outcomes for result in results]), servers=10)
    routed = routed_tasks(ended, results[0].time_s, 1, results[0].servers.cpu_hz)
    left_in = {}
    for result in reversed(results):
        left_in |= dict.fromkeys(result.events["task_id"][result.events["kind"] == MIGRATED], result.step)
    moved = np.bincount(routed.step[routed.destination != routed.origin], minlength=40)[:39]
    assert routed.waiting.sum() > 100 and moved.sum() > 300
    assert np.abs(moved - np.bincount(list(left_in.values()))[:39]).sum() <= 0.01 * moved.sum()


@pytest.fixture(scope="module")
def untrained(tmp_path_factory):
    out = tmp_path_factory.mktemp("untrained")
    cosim.train("mddpg-paper", agent="mddpg", out=out, episodes=0)
    return str(out)


@pytest.mark.parametrize(("scenario", "steps"), [("mddpg-paper", 150), ("mddpg-city", 120)])
def test_shipped_weights_close_the_gap_from_chance_to_the_best_rule(scenario, steps, untrained):
    # The margins are shares of what there is to gain, so they do not depend on how hard this seed is.
    agents = ["mddpg", "mddpg-plus", "random-migration", untrained, "shortest-delay"]
    papers, plus, *chance, rule = (delay_s(agent, scenario, steps, traffic__backend="replay") for agent in agents)
    gap_s = min(chance) - rule
    assert gap_s > 0.3 * min(chance)
    assert min(chance) - papers > {"mddpg-paper": 2 / 3, "mddpg-city": 1 / 3}[scenario] * gap_s
    assert min(chance) - plus > 0.85 * gap_s


def test_fresh_training_of_the_papers_form_beats_its_untrained_network(untrained, tmp_path):
    # With its defaults and all of its episodes: after half of them, it still lets long queues grow.
    Trainer(cosim.load_scenario("mddpg-paper", agent="mddpg", steps=10, seed=9), "mddpg").train(tmp_path, resume=False)
    before, after, rule = (delay_s(agent) for agent in (untrained, str(tmp_path), "shortest-delay"))
    assert before - after > (before - rule) / 2 > 0.15 * before


@pytest.mark.parametrize("agent", ["shortest-delay", "static-split"])
def test_the_rules_count_all_of_a_servers_cores(agent):
    run = {"steps": 60, "compute.edge.cpu_hz": 3e9}
    assert delay_s(agent, **run, compute__edge__cores=[1, 3]) < 1.5 * delay_s(agent, **run, compute__edge__cores=2)


def test_every_agent_lies_between_no_queues_and_no_migration():
    bound_s = delay_s("no-migration", steps=60, compute__edge__discipline="parallel")
    assert bound_s == pytest.approx(2.8 * 600e6 / 6e9, rel=0.05)
    delays_s = {name: delay_s(name, steps=60) for name in AGENTS}
    assert max(delays_s, key=delays_s.get) == "no-migration"
    assert min(delays_s.values()) > bound_s
    assert delays_s["shortest-delay"] < delays_s["static-split"] < delays_s["random-migration"]


AWKWARD = [
    {"observation.candidates": 1},
    {"observation.candidates": 12, "compute.edge.cpu_hz": [3e9, 9e9], "observation.staleness_s": 2},
    {"placement.servers": 2, "workload.timing": "slotted", "compute.edge.buffer_tasks": 2},
    {"outages.rsu_uptime_s": 3, "outages.link_uptime_s": 3, "outages.repair_s": 3},
    {"workload.rate_scale": 0.02},
    {"decision_interval_s": 0.01, "compute.edge.cores": [1, 4], "compute.edge.cpu_hz": [6e9, 1.5e9]},
    {"workload.types.small.dag": {"shape": "fork_join", "tasks": 4}, "compute.edge.discipline": "processor_sharing"},
]


@pytest.mark.parametrize("changes", AWKWARD)
def test_agents_act_and_learn_in_other_worlds(changes, tmp_path):
    for agent in AGENTS:
        figures = summary(agent, steps=6, shipped_weights="city", **changes)
        assert figures["tasks_created"] == sum(figures[f"tasks_{s}"] for s in ("done", "late", "dropped", "unfinished"))
    for agent, waiting in ("mddpg", False), ("mddpg-plus", True), ("migration-dqn", True), ("migration-a3c", False):
        trained = weights(tmp_path / agent, agent, 1, world=changes, move_waiting=waiting)
        assert all(np.isfinite(array).all() for array in trained.values())


@pytest.mark.parametrize(
    ("scenario", "agent"),
    [("city", "mddpg"), ("dqn-tsao-city", "mddpg-plus"), ("v2v-city", "mddpg"), ("partial-city", "mddpg-plus")],
)
def test_migration_acts_and_learns_beside_other_offloading(scenario, agent, tmp_path):
    assert summary("shortest-delay", scenario, steps=3, traffic__backend="replay")["tasks_migrated"] > 0
    changes = {f"agents.{agent}.warmup_rows": 10}
    curves = cosim.train(scenario, agent=agent, out=tmp_path, episodes=1, steps=3, traffic_seeds=1, set=changes)
    assert np.isfinite(curves.value_loss).all()


def weights(out, agent, episodes, resume=False, world=None, **settings):
    """Those of a short training, without its pictures."""
    early = {"rollout_rows": 20} if agent == "migration-a3c" else {"warmup_rows": 10, "buffer_rows": 1000}
    changes = {f"agents.{agent}.{key}": value for key, value in (early | settings).items()} | (world or {})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)
        cosim.train("mddpg-paper", agent=agent, out=out, episodes=episodes, steps=12, resume=resume, set=changes)
    return load_file(out / "weights.safetensors")


def same(some, other):
    return all(np.array_equal(some[name], other[name]) for name in some)


@pytest.mark.parametrize("agent", ["mddpg", "mddpg-plus", "migration-dqn", "migration-a3c"])
def test_a_resumed_training_is_exact(agent, tmp_path):
    half = weights(tmp_path / "halves", agent, 1)
    whole = weights(tmp_path / "whole", agent, 2)
    assert same(whole, weights(tmp_path / "halves", agent, 2, resume=True)) and not same(whole, half)


def test_each_switch_matters_and_the_papers_three_give_plain_ddpg(tmp_path):
    off = {"noise": "gaussian", "replay": "uniform", "swa": False}
    full = weights(tmp_path / "full", "mddpg", 2)
    for key, value in (off | dict.fromkeys(ADDITIONS, True)).items():
        assert not same(full, weights(tmp_path / key, "mddpg", 2, **{key: value}))
    assert same(weights(tmp_path / "off", "mddpg", 2, **off), weights(tmp_path / "plain", "migration-ddpg", 2))
