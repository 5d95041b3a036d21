"""Migration in the simulator: its trace, its queues, its constraints and its environment."""

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st
from pettingzoo.test import parallel_api_test

import cosim
from cosim_network.kernel.state import DROPPED, LATE, MIGRATED, UNFINISHED


class ToServerZero(cosim.Agent):
    def act(self, observation):
        return 0


class ToTheFarthest(cosim.Agent):
    """Every server passes all that arrives to its last neighbour."""

    points = ("migration",)

    def act(self, observation):
        return cosim.Migration(arriving=np.eye(self.system.candidates)[[-1] * self.system.servers])


class OnlyWaiting(cosim.Agent):
    points = ("migration",)

    def act(self, observation):
        return cosim.Migration(arriving=0, waiting=[[0, 1], [1, 0]])


def row_of_servers(lab, servers, kind, migration=ToTheFarthest, **changes):
    """One device beside the first of some 1 GHz servers in a row, with an upload that takes no time to speak of."""
    settings = {
        "traffic__vehicles": 0,
        "workload__timing": "slotted",
        "field": {"per_rsu": [1] + [0] * (servers - 1), "radius_m": 1},
        "sites__grid__columns": servers,
        "observation__candidates": servers,
        "radio__bandwidth_hz": 1e12,
        "radio__min_snr_db": None,
        "workload__types": {"a": {"devices": ["field"], "deadline_s": 1000, **kind}},
    }
    return lab([ToServerZero, migration], **settings | changes)


def test_each_hop_is_an_event(lab):
    kind = {"arrivals": "periodic", "rate_hz": 1, "size_bits": 1e6, "cycles": 1e6}
    run = row_of_servers(lab, 4, kind, backhaul={"rate_bps": 1e7, "latency_s": 0.02})
    tasks, hops = run.tasks.set_index("task_id"), run.events.query("kind == 'migration'")
    assert len(tasks) == run.summary["tasks_migrated"] == 10
    assert set(hops.task_id) == set(tasks.index)
    for task_id, path in hops.groupby("task_id"):
        task = tasks.loc[task_id]
        assert path[["from_site", "to_site"]].to_numpy().tolist() == [[0, 1], [1, 2], [2, 3]]
        assert path.time_s.to_numpy() == pytest.approx(task.decided_s + task.upload_s + 0.12 * np.arange(1, 4))
        assert (task.server, task.arrived_s) == (3, path.time_s.max())


def test_a_sender_is_an_mm1_queue(lab):
    kind = {"rate_hz": 60, "size_bits": {"exponential": 1e4}, "cycles": 0}
    settings = {"workload__timing": "continuous", "step_s": 100, "steps": 35, "tables": []}
    run = row_of_servers(lab, 2, kind, backhaul={"rate_bps": 1e6, "latency_s": 0}, **settings)
    assert run.summary["mean_stage_s"]["backhaul"] == pytest.approx(1 / (100 - 60), rel=0.025)


def test_waiting_tasks_leave_and_the_running_one_stays(lab):
    kind = {"arrivals": "periodic", "rate_hz": 4, "size_bits": 0, "cycles": 0.6e9}
    backhaul = {"latency_s": 0, "migration_horizon_s": 100}
    tasks = row_of_servers(lab, 2, kind, OnlyWaiting, steps=2, backhaul=backhaul).tasks.sort_values("task_id")
    assert tasks.server.tolist() == [0, 0, 1, 1, 0, 0, 0, 0]
    assert (tasks.finished_s - tasks.created_s.min()).tolist() == pytest.approx([0.6, 1.2, 1.6, 2.2, 1.8, 2.4, 3, 3.6])


@pytest.mark.parametrize("discipline", ["fifo", "earliest_deadline"])
def test_a_long_queue_keeps_a_receiver_busy_and_its_own_order(lab, discipline):
    kind = {"arrivals": "periodic", "rate_hz": 200, "size_bits": 0, "cycles": 0.03e9}
    settings = {"backhaul": {"latency_s": 0, "migration_horizon_s": 1}, "compute__edge__discipline": discipline}
    tasks = row_of_servers(lab, 2, kind, OnlyWaiting, steps=4, drain_s=100, **settings).tasks.sort_values("task_id")
    assert len(tasks) == 800 and (tasks.status == "done").all()
    assert (tasks.server == 1).sum() == 3 * 33  # a second of work, in each step that begins with a queue
    assert np.diff(tasks.query("server == 0").finished_s) == pytest.approx(0.03)


def test_a_receiver_takes_tasks_up_to_its_capacity_and_no_more(lab):
    kind = {"arrivals": "periodic", "rate_hz": 10, "size_bits": 0, "cycles": 0.3e9}
    tasks = row_of_servers(lab, 2, kind, steps=1, backhaul__migration_horizon_s=1).tasks
    assert tasks.server.value_counts().to_dict() == {0: 7, 1: 3}


def test_a_receiver_does_not_count_tasks_that_are_yet_to_be_created(lab):
    kind = {"devices": ["field"], "arrivals": "periodic", "rate_hz": 1, "size_bits": 0, "cycles": 0.1e9}
    settings = {"traffic__vehicles": 0, "field__per_rsu": 1, "sites__grid__columns": 2, "observation__candidates": 2}
    workload = {"timing": "continuous", "types": {"a": kind}}
    run = lab(["nearest", ToTheFarthest], steps=1, step_s=100, workload=workload, **settings)
    assert run.summary["tasks_migrated"] == run.summary["tasks_created"] == 200


def play(seed, changes, moving):
    """A run with random shares, and random moves if `moving`: its tasks, outcomes, hops and cycles done."""
    scenario = {
        "map": None,
        "steps": 10,
        "step_s": 0.5,
        "drain_s": 1000,
        "agents": {"nearest": {}},
        "traffic": {"mobility": "random_direction", "vehicles": 8, "speed_mps": 15, "area_m": [300, 200]},
        "sites": {"grid": {"columns": 3, "rows": 2, "spacing_m": 100}},
        "placement": {"servers": 4},
        "compute": {"edge": {"cpu_hz": [1e9, 2e9]}},
        "workload": {"types": {"a": {"rate_hz": 2, "size_bits": [1e5, 1e6], "cycles": [1e7, 4e8], "deadline_s": 2}}},
    }
    rng, results = np.random.default_rng(seed), []
    points = ["placement", "migration"] if moving else ["migration"]
    with cosim.Episodes(cosim.load_scenario(scenario, set=changes), points) as episodes:
        observation, finished = episodes.reset(seed), False
        while not finished:
            if observation.point == "migration":
                action = cosim.Migration(*rng.random((2, 4, 4)) * (rng.random((2, 4, 4)) < 0.6))
            else:
                action = rng.permutation(6)[:4] if rng.random() < 0.5 else observation.servers.site
            observation, ended, finished = episodes.step(action)
            results += ended
        left = episodes.simulation.network.state.nodes[:4]
    return results, np.concatenate([result.outcomes for result in results]), left


outages = st.lists(
    st.builds(
        lambda part, start_s, duration_s: part | {"start_s": start_s, "duration_s": duration_s},
        st.sampled_from([{"site": site} for site in range(6)] + [{"link": link} for link in ([0, 1], [1, 4], [4, 5])]),
        st.floats(0, 5),
        st.floats(0.1, 3),
    ),
    max_size=4,
)
worlds = st.fixed_dictionaries(
    {
        "workload.timing": st.sampled_from(["slotted", "continuous"]),
        "workload.types.a.dag": st.sampled_from([{}, {"shape": "random", "tasks": [2, 4], "edge_bits": 1e5}]),
        "workload.types.a.result_bits": st.sampled_from([0, 1e4]),
        "backhaul.rate_bps": st.sampled_from([None, 1e6, 1e8]),
        "backhaul.migration_horizon_s": st.sampled_from([0.5, 100]),
        "radio.access": st.sampled_from(["serving", "direct"]),
        "compute.edge.discipline": st.sampled_from(["fifo", "earliest_deadline", "processor_sharing"]),
        "compute.edge.buffer_tasks": st.sampled_from([None, 2]),
        "compute.drop_late": st.booleans(),
        "placement.downtime_s": st.sampled_from([0, 0.2, 1.3]),
        "outages.scheduled": outages,
    }
)


@pytest.mark.parametrize("moving", [False, True])
@given(seed=st.integers(0, 10**6), changes=worlds)
def test_no_task_is_lost_or_run_twice(moving, seed, changes):
    results, outcomes, servers = play(seed, changes, moving)
    created = np.concatenate([result.created.task_id for result in results])
    assert sorted(outcomes["task_id"]) == sorted(created)

    # Energy is paid for each cycle as it runs, so it shows work that was done twice or skipped.
    edge = outcomes[outcomes["server"] >= 0]
    cycles_run = (edge["energy_j"] - edge["device_energy_j"]) / servers["energy_per_cycle_j"][edge["server"]]
    finished = edge["status"] <= LATE
    assert cycles_run[finished] == pytest.approx(edge["cycles"][finished], rel=1e-2)
    assert (cycles_run <= 1.01 * edge["cycles"]).all()
    if not changes["outages.scheduled"]:
        assert (outcomes["status"] != UNFINISHED).all()
        assert servers["backlog"] == pytest.approx(0, abs=1)
        assert servers["held_bits"] == pytest.approx(0, abs=1)

    assert (edge["migrated"] == (edge["server"] != edge["first_server"])).all()
    hopped = [result.events["task_id"][result.events["kind"] == MIGRATED] for result in results]
    assert set(np.concatenate([[], *hopped])) <= set(edge["task_id"][edge["migrated"]])


@given(seed=st.integers(0, 10**6), horizon_s=st.floats(0.3, 2), timing=st.sampled_from(["slotted", "continuous"]))
def test_the_three_constraints_hold(seed, horizon_s, timing):
    changes = {"backhaul": {"rate_bps": None, "latency_s": 0, "migration_horizon_s": horizon_s}}
    results, tasks, servers = play(seed, changes | {"workload.timing": timing}, moving=False)
    assert (tasks["status"] < DROPPED).all()
    assert tasks["migrated"].any()

    for server, cpu_hz in enumerate(servers["rate"]):
        # Uniqueness: each task has the one CPU to itself, once, for just as long as it needs.
        own = np.sort(tasks[tasks["server"] == server], order="started_s")
        assert own["finished_s"] - own["started_s"] == pytest.approx(own["cycles"] / cpu_hz)
        assert (own["started_s"][1:] >= own["finished_s"][:-1] - 1e-9).all()
        # Safety: first in, first out, so a guest is done once the work held on its arrival is.
        guests = own[own["migrated"]]
        assert (guests["finished_s"] - guests["arrived_s"] <= horizon_s + 1e-9).all()

    # Consistency: what stayed and what left add up to what came.
    assert tasks["cycles"].sum() == pytest.approx(sum(result.created.cycles.sum() for result in results))
    assert len(np.unique(tasks["task_id"])) == len(tasks)


def test_the_environment_passes_both_checkers():
    check_env(gymnasium.make("cosim/Migration-v0", steps=5).unwrapped, skip_render_check=True)
    parallel_api_test(cosim.ParallelEnv("cosim/Migration-v0", steps=5), num_cycles=10)


@pytest.mark.parametrize(
    ("action", "rule"), [([-1] * 8, "no-migration"), ([1, 1, 1, 1, 1, -1, -1, -1], "random-migration")]
)
def test_the_environment_s_actions_mean_what_the_rules_do(action, rule, tmp_path):
    environment = gymnasium.make("cosim/Migration-v0", steps=20, evaluation=True)
    environment.reset(seed=3)
    for _ in range(20):
        *_, info = environment.step(np.tile(np.float32(action), 10))
    summary = cosim.run("mddpg-paper", agent=rule, steps=20, seed=3, out=tmp_path / "run").summary
    assert info["summary"]["mean_response_s"] == summary["mean_response_s"]
