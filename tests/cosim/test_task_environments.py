import gc
import pickle
import signal
import weakref

import gymnasium
import numpy as np
import pandas as pd
import pytest
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import parallel_api_test, parallel_seed_test
from pettingzoo.test.state_test import test_parallel_env as state_test

import cosim
from cosim.running import summary_of

TASKS, DEVICES = "cosim/Tasks-v0", "cosim/Devices-v0"
EVERYTHING = ["target", "share", "cpu_speed", "power"]
SHORT = {"scenario": "starter", "steps": 3, "traffic_seeds": 1}
FIGURES = ("tasks_created", "mean_objective", "mean_energy_j", "success_rate", "local_share", "split_share")
REPLAY = {"traffic.backend": "replay"}


def column(env, name):
    names = env.unwrapped.feature_names
    return [index for index, each in enumerate(names) if each.startswith(f"{name}.")] or names.index(name)


def play(env, policy, seed=0):
    """The rewards and the summary of an episode."""
    (observation, info), rewards = env.reset(seed=seed), []
    while "summary" not in info:
        observation, reward, _, _, info = env.step(policy(observation))
        rewards.append(reward)
    return np.array(rewards), info["summary"]


def summary(scenario, agent, steps, **changes):
    return summary_of(cosim.load_scenario(scenario, agent=agent, steps=steps, set=REPLAY | changes))


def figures(summary):
    return [summary[name] for name in FIGURES]


def scrambling(space):
    """A policy whose action changes with any feature's last digits."""

    def policy(observation):
        rng = np.random.default_rng(observation.view(np.uint32).sum())
        if isinstance(space, gymnasium.spaces.Box):
            return rng.uniform(-1, 1, space.shape)
        return rng.integers(getattr(space, "nvec", None) if space.shape else space.n)

    return policy


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", [TASKS, DEVICES])
@pytest.mark.parametrize(
    "design", [{}, {"controls": EVERYTHING}, {"controls": ["target", "share"], "continuous": True}]
)
def test_both_libraries_checkers_pass(name, design):
    check_env(gymnasium.make(name, **SHORT, **design).unwrapped)
    parallel_api_test(cosim.ParallelEnv(name, **SHORT, **design), 200)
    parallel_seed_test(lambda: cosim.ParallelEnv(name, **SHORT, **design), 50)
    state_test(cosim.ParallelEnv(name, **SHORT, **design))


@pytest.mark.parametrize(("scenario", "tolerance"), [("city", 0.002), ("v2v-city", 0.01)])
def test_greedy_scores_as_in_a_run(scenario, tolerance):
    """Peers that stand together can differ by less than a float32 feature shows, so other ones win such ties."""
    env = gymnasium.make(TASKS, scenario=scenario, steps=5, evaluation=True)
    delay = column(env, "delay")
    played = play(env, lambda observation: observation[delay].argmin())[1]
    assert played["mean_objective"] == pytest.approx(summary(scenario, "greedy", 5)["mean_objective"], rel=tolerance)


@pytest.mark.parametrize("agent", ["local", "cloud", "nearest", "nearest-in-time", "random", "greedy", "best-split"])
def test_a_heuristics_choices_can_be_played_and_are_never_masked(agent):
    from cosim_agents.catalogue import shipped_agent

    actions = []

    class Copying(shipped_agent(agent)):
        def act(self, observation):
            action, options = super().act(observation), cosim.estimate(observation).target
            full_hz = observation.access.cpu_hz[observation.tasks.device_row]
            speed = 1 if action.cpu_hz is None else np.fmin(action.cpu_hz / full_hz, 1)
            scores = np.arange(options.shape[1]) == (options == action.target[:, None]).argmax(axis=1)[:, None]
            parts = np.broadcast_arrays(1 if action.share is None else action.share, (speed - 0.1) / 0.9, scores[:, 0])
            actions.extend(2 * np.column_stack([scores, *parts[:2]]) - 1)
            return action

    changes = {"objective.energy_weight": 1}
    expected = summary("v2v-city", Copying, 2, **changes)
    design = {"controls": EVERYTHING[:3], "continuous": True}
    env = gymnasium.make(TASKS, scenario="v2v-city", steps=2, evaluation=True, set=changes, **design)
    recorded = iter(actions)
    assert figures(play(env, lambda _: next(recorded))[1]) == pytest.approx(figures(expected), rel=1e-6)


@pytest.mark.parametrize("credit", ["settled", "actual"])
@pytest.mark.parametrize("steps", [3, 40])
def test_rewards_add_up_to_the_real_objective_even_when_batteries_empty_and_queues_grow(credit, steps):
    compute = {"vehicle": {"battery_j": 1}} if steps == 3 else {"vehicle": {"cpu_hz": 1e6}}
    changes = {"compute": compute, "objective.energy_weight": 1, "workload.rate_scale": 1 if steps == 3 else 8}
    env = gymnasium.make(TASKS, **SHORT | {"steps": steps}, set=changes, credit=credit)
    rewards, figures = play(env, lambda _: 0)
    assert len(rewards) < figures["tasks_created"] if steps == 3 else len(rewards) > 2**14
    assert -rewards.sum() == pytest.approx(figures["mean_objective"] * figures["tasks_created"], rel=1e-6)


def test_a_lone_task_is_charged_its_delay_as_it_is_decided():
    scenario = {
        "map": None,
        "steps": 3,
        "traffic": {"mobility": "random_direction", "vehicles": 1, "speed_mps": 0, "area_m": [100, 100]},
        "sites": {"grid": {"columns": 1, "rows": 1, "spacing_m": 100}},
        "workload": {"types": {"one": {"per_step": [1], "size_bits": 1e6, "cycles": 3e8, "deadline_s": 1}}},
    }
    env = gymnasium.make(TASKS, scenario=scenario)
    observation, info = env.reset(seed=0)
    seen = dict(zip(env.unwrapped.feature_names, observation.tolist(), strict=True))
    expected = {"size": 0.5, "cycles": 3 / 13, "time_left": 0.5, "type.one": 1, "cpu_speed.device": 1 / 11}
    expected |= {"delay.device": 0.75, "energy.device": 0.75, "delay.server_1": 1, "merit.server_0": 1, "speed": 0}
    assert {name: seen[name] for name in expected} == pytest.approx(expected)
    assert info["action_mask"].tolist() == env.unwrapped.action_masks().tolist() == [1, 1, 1, 0, 0, 0]
    assert [env.step(action)[1] for action in (0, 5)] == pytest.approx([-0.3, -0.3])  # 5 is masked, so it stays too

    slow = gymnasium.make(TASKS, scenario=scenario, controls=["target", "cpu_speed"], levels=3)
    slow.reset(seed=0)
    assert slow.step([0, 1])[1] == pytest.approx(-0.3 / 0.55)


def test_raw_features_are_the_same_without_the_estimates():
    raw, whole = (gymnasium.make(TASKS, scenario="v2v-city", steps=2, evaluation=True, estimates=e) for e in (0, 1))
    count, rows = len(raw.unwrapped.feature_names), [[], []]
    for env, seen in zip((raw, whole), rows, strict=True):
        play(env, lambda observation, seen=seen: seen.append(observation[:count]) or len(seen) % 7)
    assert whole.unwrapped.feature_names[:count] == raw.unwrapped.feature_names
    assert np.array_equal(*rows) and np.min(rows) >= 0 and np.max(rows) <= 1
    assert np.array(rows[0])[:, column(raw, "contact")].any()


@pytest.mark.parametrize(
    ("name", "scenario", "arguments"),
    [
        (TASKS, "city", {}),
        (TASKS, "partial-city", {"controls": EVERYTHING, "continuous": True}),
        (TASKS, "city", {"devices": ["pedestrian"], "controls": ["share"]}),
        (TASKS, "dqn-tsao-paper", {"agent": "greedy"}),
        (DEVICES, "partial-city", {"controls": EVERYTHING, "learners": 40}),
        (DEVICES, "v2v-city", {"devices": ["vehicle"], "agent": "heft", "learners": 5}),
        ("cosim/Offloading-v0", "starter", {}),
        ("cosim/Placement-v0", "hkdmp-paper", {}),
        ("cosim/Migration-v0", "mddpg-paper", {}),
        ("cosim/Admission-v0", "dqn-tsao-paper", {}),
        ("cosim/Slots-v0", "rb-dqn-paper", {}),
        ("cosim/Flight-v0", "uav-city", {}),
        ("cosim/Caching-v0", "caching-city", {}),
        (TASKS, "caching-city", {}),
        (DEVICES, "uav-city", {}),
    ],
)
def test_a_policy_scores_the_same_in_its_environment_and_as_an_agent(name, scenario, arguments):
    env = gymnasium.make(name, scenario=scenario, steps=3, evaluation=True, **arguments)
    policy = scrambling(env.action_space)
    played = play(env, policy, seed=0)[1]
    agents = [*[arguments.get("agent")] * ("agent" in arguments), cosim.policy_agent(env, policy)]
    is_sumo = cosim.load_scenario(scenario).traffic.mobility == "sumo"
    run = summary_of(cosim.load_scenario(scenario, agent=agents, steps=3, seed=0, set=REPLAY if is_sumo else {}))
    assert {key: run[key] for key in ("total_reward", *FIGURES) if key in played} == {
        key: played[key] for key in ("total_reward", *FIGURES) if key in played
    }


def test_a_device_that_leaves_gives_its_seat_to_another_and_each_agent_pays_for_its_own_tasks(tmp_path):
    stays = {"early": (0, 3), "always": (0, 9), "late": (1, 9)}
    rows = [
        (time_s, name, 10 * len(name), 0) for name, times in stays.items() for time_s in range(times[0], times[1] + 1)
    ]
    scenario = {
        "steps": 8,
        "agents": {"cloud": {}},
        "traffic": {"fcd_file": pd.DataFrame(rows, columns=["time_s", "id", "x", "y"]), "warmup_s": 0},
        "sites": {"grid": {"columns": 1, "rows": 1, "spacing_m": 1}},
        "workload": {"types": {"task": {"arrivals": "periodic", "rate_hz": 2}}},
    }
    env = cosim.ParallelEnv(DEVICES, scenario=scenario, evaluation=True, learners=2)
    observations, held, paid = env.reset(seed=0)[0], {}, 0
    while env.agents:
        assert any(row[column(env, "has_task")] for row in observations.values())
        held |= {device: seat for seat, device in enumerate(env.device_numbers()) if device >= 0}
        observations, rewards, terminated, *_ = env.step(dict.fromkeys(env.agents, 0))
        paid -= np.array(list(rewards.values()))
        assert not any(terminated.values())

    agent = cosim.policy_agent(env, lambda _: 0, per_agent=True)
    tasks = cosim.run(scenario, agent=agent, out=tmp_path).tasks
    at_home, late = tasks[tasks.target == "local"], tasks[tasks.device_id == "late"]
    assert ((late.target == "local") == (late.decided_s >= 4)).all() and set(late.target) == {"local", "cloud"}
    assert len(held) == 3
    by_seat = at_home.groupby(at_home.device_id == "always").objective.sum()
    assert sorted(paid) == pytest.approx(sorted(by_seat), rel=1e-5)


def test_under_slotted_timing_all_devices_act_in_each_step():
    changes = {"workload.timing": "slotted", "workload.types.detection": {"arrivals": "periodic", "rate_hz": 1}}
    env = gymnasium.make(DEVICES, learners=5, set=changes, **SHORT)
    has_task, seen = column(env, "has_task"), []
    play(env, lambda observation: seen.append(observation.reshape(5, -1)[:, has_task].tolist()) or [2] * 5)
    assert seen == [[1] * 5] * 3


def test_a_shared_reward_is_the_sum_of_the_own_ones_and_a_function_replaces_both():
    def rewards(**arguments):
        env, steps = cosim.ParallelEnv(DEVICES, learners=4, **SHORT, **arguments), []
        env.reset(seed=1)
        while env.agents:
            steps.append(list(env.step(dict.fromkeys(env.agents, 2))[1].values()))
        return np.array(steps)

    own = rewards()
    assert own.sum(axis=0).all() and pytest.approx(np.tile(own.sum(axis=1), (4, 1))) == rewards(shared_reward=True).T
    assert rewards(reward=lambda result: 10**result.step).sum(axis=0).tolist() == [111] * 4


@pytest.mark.parametrize(("name", "design"), [(TASKS, {}), (DEVICES, {"learners": 3, "controls": EVERYTHING})])
def test_a_vector_matches_gymnasiums_own_through_its_resets(name, design):
    ours, theirs = (gymnasium.make_vec(name, 3, mode, **SHORT, **design) for mode in (None, "sync"))
    assert type(ours).__name__ == "TaskVector"
    assert np.array_equal(ours.reset(seed=5)[0], theirs.reset(seed=5)[0])
    ours.action_space.seed(0)
    ends = 0
    for _ in range(450):
        action = ours.action_space.sample()
        (*one, info), (*other, expected) = ours.step(action), theirs.step(action)
        np.testing.assert_equal(one, other)
        np.testing.assert_equal(info.get("summary"), expected.get("summary"))
        np.testing.assert_equal(ours.state(), theirs.call("state"))
        ends += one[3].sum()
    assert ends >= 6


@pytest.mark.parametrize("action", [6, -1, 0.5, np.nan, [1, 2], "left", None, pytest.param(10**400, id="huge")])
def test_a_wrong_action_is_refused_and_changes_nothing(action):
    env, twin = (gymnasium.make(TASKS, **SHORT).unwrapped for _ in range(2))
    env.reset(seed=0), twin.reset(seed=0)
    with pytest.raises(cosim.CosimError, match="An action"):
        env.step(action)
    np.testing.assert_equal(env.step(1), twin.step(1))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"learners": 3}, "learners"),
        ({"controls": ["speed"]}, "cpu_speed"),
        ({"controls": ["share", "target"]}, "order"),
        ({"levels": 3}, "needs discrete"),
        ({"credit": "actual", "reward": lambda _: 0}, "cannot act"),
        ({"devices": ["pedestrian"]}, "never asks"),
    ],
)
def test_wrong_arguments_are_refused(arguments, message):
    with pytest.raises(cosim.CosimError, match=message):
        gymnasium.make(TASKS, **SHORT, **arguments).reset()


def test_no_step_is_taken_without_an_episode():
    env = gymnasium.make(TASKS, **SHORT).unwrapped

    def failed():
        env = gymnasium.make(TASKS, reward=lambda _: 1 / 0, **SHORT).unwrapped
        with pytest.raises(cosim.CosimError, match="ZeroDivisionError"):
            play(env, lambda _: 0)
        return env

    ended, closed = pickle.loads(pickle.dumps(env)), pickle.loads(pickle.dumps(env))
    play(ended, lambda _: 0), closed.reset(), closed.close()
    for each in (env, ended, closed, failed()):
        with pytest.raises(cosim.CosimError, match="Call reset first"):
            each.step(0)


def test_an_environment_that_nobody_closes_is_freed():
    env = gymnasium.make(DEVICES, **SHORT)
    env.reset(seed=0)
    for _ in range(40):
        env.step(env.action_space.sample())
    simulation = weakref.ref(env.unwrapped._worlds._runs[0].driver.simulation)
    del env
    gc.collect()
    assert simulation() is None


@pytest.mark.usefixtures("alarm_is_ctrl_c")
def test_ctrl_c_at_any_moment_leaves_python_alive():
    env = gymnasium.make(TASKS, **SHORT | {"steps": 60})
    for delay_s in np.linspace(1e-4, 2e-3, 60):
        env.reset(seed=0)
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, delay_s)
            while True:
                env.step(2)


@pytest.mark.parametrize("name", [TASKS, DEVICES])
def test_a_reward_function_is_also_paid_for_the_steps_before_the_first_task(name):
    scenario = {
        "steps": 5,
        "traffic": {"fcd_file": pd.DataFrame({"time_s": [0, 10], "id": "bus", "x": [0, 200], "y": [0, 50]})},
        "sites": {"rsus": pd.DataFrame({"x": [50], "y": [10]})},
        "workload": {
            "trace": pd.DataFrame({"time_s": [2.2], "device_id": "bus", "size_bits": 1, "cycles": 1, "deadline_s": 1})
        },
    }
    env = gymnasium.make(name, scenario=scenario, evaluation=True, reward=lambda _: 1)
    for _ in range(2):
        assert play(env, lambda _: np.zeros(env.action_space.shape, int))[0].sum() == 5


def test_a_policy_refuses_a_scenario_in_which_its_features_would_mean_something_else():
    agent = cosim.policy_agent(gymnasium.make(TASKS, **SHORT), lambda _: 0)
    with pytest.raises(cosim.CosimError, match=r"Discrete\(6\), but this scenario gives .* Discrete\(3\)"):
        summary("starter", agent, 1, **{"observation.candidates": 1})


def test_the_features_of_a_task_that_is_bound_to_a_state_describe_the_server_that_holds_it():
    changes = {"services.stateful_share": 1, "services.session_s": 1e6}
    env = gymnasium.make(TASKS, scenario="caching-city", steps=3, evaluation=True, set=changes)
    seen = []
    play(env, lambda observation: seen.append(observation) or 3)
    seen = np.array(seen)
    seen = seen[seen[:, column(env, "reachable")].all(axis=1)]
    for name in ("holds_service", "cpu_wait", "hops"):
        of_servers = seen[:, column(env, name)[2:]]
        assert (np.ptp(of_servers, axis=1) == 0).mean() > 0.8  # all but each device's first task
