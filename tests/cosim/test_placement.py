"""Moving servers: the price, the downtime, the queue, the traces, and the environment."""

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st
from pettingzoo.test import parallel_api_test

import cosim
from cosim.envs.episodes import Episodes
from cosim.errors import CosimError
from cosim.running import summary_of

# One device sends a task a second, with no input, to a single server on one of three RSUs in a row.
ROW = {
    "sites__grid": {"columns": 3, "rows": 1, "spacing_m": 40},
    "placement__servers": 1,
    "workload__timing": "slotted",
    "backhaul": {"rate_bps": None, "latency_s": 0},
    "workload__types": {"job": {"arrivals": "periodic", "size_bits": 0, "cycles": 1.5e9, "deadline_s": 100}},
}


class Mover(cosim.Agent):
    """Stands on RSU 1, where it starts, then on RSU 0 from step 2, and on RSU 2 from step 5."""

    points = ("placement",)

    def act(self, observation):
        return [1 if observation.step < 2 else 0 if observation.step < 5 else 2]


def test_moves_are_charged_by_the_metre_and_traced(lab):
    run = lab(["nearest", Mover], steps=7, placement__cost_per_m=0.5, **ROW)
    moves = run.events.query("kind == 'server_move'")
    assert moves[["step", "time_s", "server", "from_site", "to_site"]].values.tolist() == [
        [2, 2, 0, 1, 0],
        [5, 5, 0, 0, 2],
    ]
    assert run.servers.site.tolist() == [1, 1, 0, 0, 0, 2, 2]
    assert run.steps.moving_cost.tolist() == [0, 0, 20, 0, 0, 40, 0]
    assert (run.summary["server_moves"], run.summary["moving_cost"]) == (2, 60)
    assert (run.steps.reward + run.steps.accrued_cost_s).tolist() == pytest.approx(-run.steps.moving_cost)


@pytest.mark.parametrize(
    ("downtime_s", "finished_s"),
    [(0, [1.5, 3, 4.5, 6]), (0.25, [1.5, 3.25, 4.75, 6.25]), (2.5, [1.5, 5.5, 7, 8.5])],
)
def test_a_moved_server_takes_its_tasks_along_and_loses_only_the_downtime(lab, downtime_s, finished_s):
    tasks = lab(["nearest", Mover], steps=4, placement__downtime_s=downtime_s, **ROW).tasks.sort_values("task_id")
    assert tasks.finished_s.tolist() == pytest.approx(finished_s)
    assert (tasks.status == "done").all()
    assert tasks.energy_j.tolist() == pytest.approx([1e-29 * 1e9**2 * 1.5e9] * 4)  # no cycle is run twice


def test_a_move_during_downtime_starts_it_anew(lab):
    tasks = lab(["nearest", Mover], steps=6, placement__downtime_s=4, **ROW).tasks.sort_values("task_id")
    assert tasks.finished_s.tolist()[:2] == pytest.approx([1.5, 5 + 4 + 1])


def test_agents_see_how_long_a_server_stays_offline():
    scenario = cosim.load_scenario("hkdmp-paper", agent="nearest", steps=4, set={"placement.downtime_s": 6})
    with Episodes(scenario, ["placement"]) as episodes:
        sites = episodes.reset(0).servers.site.copy()
        sites[1] = min(set(range(16)) - set(sites))
        assert episodes.step(sites).observation.servers.offline_s.tolist() == [0, 2, 0]
        assert episodes.step(sites).observation.servers.offline_s.tolist() == [0, 0, 0]


@pytest.mark.parametrize("sites", [[0, 0, 1], [0, 1, 16], [0, 1, -1], [0, 1], [0, 1, 2.5]])
def test_an_impossible_placement_is_refused(sites):
    with Episodes(cosim.load_scenario("hkdmp-paper", agent="nearest"), ["placement"]) as episodes:
        episodes.reset(0)
        with pytest.raises(CosimError, match=r"placement action .* `site`"):
            episodes.step(sites)


@given(
    seed=st.integers(0, 1000),
    downtime_s=st.sampled_from([0, 0.5, 4, 9]),
    access=st.sampled_from(["direct", "serving"]),
    discipline=st.sampled_from(["fifo", "priority", "equal_split", "processor_sharing"]),
    migrating=st.booleans(),
)
def test_no_task_is_lost_or_run_twice_across_any_moves_and_migrations(seed, downtime_s, access, discipline, migrating):
    changes = {
        "placement.downtime_s": downtime_s,
        "radio.access": access,
        "radio.bandwidth_hz": 20e6,  # so that uploads and queues outlast a step
        "compute.edge": {"cpu_hz": 0.5e9, "kappa": 1e-27, "discipline": discipline},
        "backhaul": {"rate_bps": 50e6, "migration_horizon_s": 100},
        "workload.types.task.dag": {"shape": "random", "tasks": [1, 3], "edge_bits": 1e6},
        "drain_s": 1e5,
    }
    scenario = cosim.load_scenario("hkdmp-paper", agent="nearest", steps=6, set=changes)
    rng, results = np.random.default_rng(seed), []
    with Episodes(scenario, ["placement", "offloading", *["migration"] * migrating]) as episodes:
        request, finished = episodes.reset(seed), False
        while not finished:
            shares = rng.random(request.servers.neighbours.shape) * (request.servers.neighbours >= 0)
            action = {
                "placement": rng.permutation(16)[:3] if rng.random() < 0.6 else request.servers.site,
                "offloading": rng.integers(3, size=request.tasks.rows),
                "migration": cosim.Migration(shares, shares),
            }[request.point]
            request, ended, finished = episodes.step(action)
            results += ended
    created, outcomes = np.concatenate([r.created.task_id for r in results]), [r.outcomes for r in results]
    column = {name: np.concatenate([each[name] for each in outcomes]) for name in outcomes[0].dtype.names}
    assert sorted(column["task_id"]) == sorted(created)
    assert (column["status"] <= 1).all()  # done or late
    computing_j = column["energy_j"] - column["device_energy_j"]
    assert computing_j == pytest.approx(1e-27 * 0.5e9**2 * column["cycles"], rel=1e-3)
    assert column["migrated"].any() == migrating


def test_the_environment_passes_gymnasiums_checker():
    check_env(gymnasium.make("cosim/Placement-v0", steps=5).unwrapped, skip_render_check=True)


def test_the_environment_passes_pettingzoos_checker():
    env = cosim.ParallelEnv("cosim/Placement-v0", steps=10)
    assert env.possible_agents == ["server0", "server1", "server2"]
    parallel_api_test(env, num_cycles=12)


@given(st.lists(st.lists(st.integers(0, 3), min_size=3, max_size=3), min_size=1, max_size=4))
def test_every_action_is_valid_and_wishes_are_met_where_they_can_be(wishes):
    grid = {"sites.grid": {"columns": 2, "rows": 2, "spacing_m": 300}}
    env = gymnasium.make("cosim/Placement-v0", agent="nearest", steps=5, set=grid).unwrapped

    def sites(features):
        return features.reshape(3, -1)[:, 3:7].argmax(1).tolist()

    before = sites(env.reset(seed=0)[0])
    for wish in wishes:
        after = sites(env.step(wish)[0])
        assert len(set(after)) == 3 and set(wish) <= set(after)
        for was, wanted, now in zip(before, wish, after, strict=True):
            if wanted == was or wish.count(wanted) == 1:
                assert now == wanted
            elif now != wanted and was not in wish:
                assert now == was
        before = after


def test_following_the_proposal_in_the_features_is_kmeans_greedy():
    env = gymnasium.make("cosim/Placement-v0", agent="static-placement", steps=20, evaluation=True)
    features, total, over = env.reset(seed=3)[0], 0.0, False
    while not over:
        features, reward, _, over, _ = env.step(features.reshape(3, -1)[:, 35:51].argmax(1))
        total += reward
    always = {"agents.kmeans-greedy.patience": None}
    run = summary_of(cosim.load_scenario("hkdmp-paper", agent="kmeans-greedy", steps=20, seed=3, set=always))
    assert run["server_moves"] > 0 and total == pytest.approx(run["total_reward"])
