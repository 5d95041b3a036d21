import gc
import pickle
import signal
import subprocess
import sys

import gymnasium
import numpy as np
import psutil
import pytest
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import parallel_api_test, parallel_seed_test

import cosim

NAME = "cosim/Offloading-v0"
SHORT = {"steps": 6, "traffic_seeds": 1}
OPEN_GROUND = {"scenario": "hkdmp-paper", "agent": "nearest", "steps": 1, "evaluation": True}


def rewards(env, action, seed):
    env.reset(seed=seed)
    return [env.step(action)[1] for _ in range(6)]


def all_to(env, column):
    action = np.full((env.action_space.shape[0] // 6, 6), -1, np.float32)
    action[:, column] = 1
    return action.ravel()


@pytest.mark.filterwarnings("error")
def test_both_libraries_checkers_pass():
    check_env(gymnasium.make(NAME, **SHORT).unwrapped)
    parallel_api_test(cosim.ParallelEnv(NAME, **SHORT))
    parallel_seed_test(lambda: cosim.ParallelEnv(NAME, **SHORT))


@pytest.mark.parametrize("modules", ["cosim, gymnasium", "gymnasium, cosim"])
def test_importing_cosim_registers_in_either_order(modules):
    code = f"import {modules}; print(gymnasium.spec('{NAME}').id)"
    assert subprocess.check_output([sys.executable, "-W", "error", "-c", code], text=True) == f"{NAME}\n"


@pytest.mark.parametrize(("column", "agent"), [(0, "local"), (1, "cloud"), (2, "nearest")])
def test_an_evaluation_episode_is_the_run_with_that_seed(tmp_path, column, agent):
    env = gymnasium.make(NAME, steps=6, evaluation=True)
    run = cosim.run("starter", agent=agent, steps=6, seed=2, set={"traffic.backend": "replay"}, out=tmp_path)
    assert rewards(env, all_to(env, column), 2) == run.steps.reward.tolist()


def test_a_live_and_a_replayed_environment_agree_in_one_process():
    live = gymnasium.make(NAME, set={"traffic.backend": "libsumo"}, **SHORT)
    replayed, evaluation = gymnasium.make(NAME, **SHORT), gymnasium.make(NAME, steps=6, evaluation=True)
    action = all_to(live, 2)
    assert rewards(live, action, 2) == rewards(replayed, action, 2) != rewards(evaluation, action, 2)
    live.close()


def test_the_reward_can_be_replaced():
    env = gymnasium.make(NAME, reward=lambda result: result.step, **SHORT)
    assert rewards(env, all_to(env, 0), 0) == [0, 1, 2, 3, 4, 5]


def test_features_hold_no_task_of_the_future():
    env = cosim.ParallelEnv(NAME, **SHORT)
    assert not any(row[:2].any() for row in env.reset(seed=0)[0].values())
    features = env.step({agent: env.action_space(agent).sample() for agent in env.agents})[0]
    assert any(row[:2].all() for row in features.values())


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_vector_environments_match_single_ones_and_reset_themselves(mode):
    single, vector = gymnasium.make(NAME, **SHORT), gymnasium.make_vec(NAME, 2, mode, **SHORT)
    action = all_to(single, 2)
    expected = [rewards(single, action, seed) for seed in (5, 6)]
    vector.reset(seed=5)
    steps = [vector.step(np.array([action, action])) for _ in range(8)]
    vector.close()
    assert np.transpose([step[1] for step in steps[:6]]).tolist() == expected
    assert [step[3].all() for step in steps] == [False] * 5 + [True, False, False]


def test_the_worlds_of_a_vector_take_the_evaluation_seeds_in_turn():
    single, vector = gymnasium.make(NAME, **OPEN_GROUND), gymnasium.make_vec(NAME, 3, **OPEN_GROUND)
    action = np.zeros(single.action_space.shape)
    expected = [single.reset(seed=seed) and single.step(action)[1] for seed in range(9)]
    assert len(set(expected)) == 9
    for envs, first in ((vector, None), (pickle.loads(pickle.dumps(vector)), 3)):
        envs.reset(seed=first)
        one, _, other = (envs.step(np.array([action] * 3))[1].tolist() for _ in range(3))
        assert one + other == expected[first:][:6]


@pytest.mark.parametrize("name", [NAME, "cosim/Devices-v0"])
@pytest.mark.parametrize("make", [gymnasium.make, cosim.ParallelEnv])
def test_a_wrong_seed_is_refused(make, name):
    env = make(name, **OPEN_GROUND)
    for seed in (-1, 1.5, "7", True, 10**9):  # the last is one of training's
        with pytest.raises(cosim.CosimError, match="A seed is a whole number"):
            env.reset(seed=seed)
    np.testing.assert_equal(env.reset(seed=np.int64(7))[0], env.reset(seed=7)[0])


@pytest.mark.parametrize("action", [np.full(48, np.nan), np.zeros(5), np.zeros((6, 8)), "left", {"rsu0": 1}])
def test_a_wrong_action_is_refused(action):
    env = gymnasium.make(NAME, **SHORT).unwrapped
    env.reset()
    with pytest.raises(cosim.CosimError, match="48 finite numbers"):
        env.step(action)


def test_environments_without_a_seed_meet_different_worlds():
    vector = gymnasium.make_vec(NAME, 2, "sync", **SHORT)
    vector.reset()
    one, other = vector.step(np.zeros(vector.action_space.shape))[0]
    assert (one != other).any()


@pytest.mark.parametrize("make", [gymnasium.make, cosim.ParallelEnv])
def test_a_pickled_environment_starts_anew_with_the_same_settings(make):
    env = make(NAME, render_mode=None, **SHORT)
    first = env.reset(seed=4)[0]
    copy = pickle.loads(pickle.dumps(env))
    np.testing.assert_equal(copy.reset(seed=4)[0], first)
    copy.close()
    copy.close()
    with pytest.raises(cosim.CosimError, match="Call reset first"):
        copy.step({})


def test_the_state_is_all_features_whatever_is_done_to_them():
    env = cosim.ParallelEnv(NAME, **SHORT)
    rows = env.reset(seed=0)[0]
    expected = np.concatenate(list(rows.values()))
    rows["rsu0"][:] = 7
    assert env.state().tolist() == expected.tolist()


@pytest.mark.parametrize("name", ["Offloading-v0", "Tasks-v0", "Devices-v0", "Migration-v0"])
def test_rendering_shows_the_devices_move_and_changes_no_result(name):
    from gymnasium.wrappers import RenderCollection

    changes = {"scenario": "starter"} if name != "Migration-v0" else {}
    drawn = RenderCollection(gymnasium.make(f"cosim/{name}", render_mode="rgb_array", **SHORT, **changes))
    plain = gymnasium.make(f"cosim/{name}", **SHORT, **changes)
    drawn.reset(seed=0), plain.reset(seed=0), plain.action_space.seed(0)
    for _ in range(6):
        action = plain.action_space.sample()
        np.testing.assert_equal(drawn.step(action), plain.step(action))
    first, *_, last = drawn.render()
    assert first.dtype == np.uint8 and first.shape[2] == 3 and first.shape[0] % 16 == first.shape[1] % 16 == 0
    assert (first[:-16] != last[:-16]).any()  # above the caption's clock


def test_a_device_is_drawn_where_it_is():
    import pandas as pd

    positions = pd.DataFrame({"time_s": [0, 9] * 2, "id": [1, 1, 2, 2], "x": [0, 0, 400, 400], "y": [200, 200, 0, 0]})
    scenario = {"traffic": {"fcd_file": positions}, "sites": {"grid": {"columns": 1, "rows": 1, "spacing_m": 1}}}
    env = cosim.ParallelEnv(NAME, "rgb_array", scenario=scenario, steps=2, set={"radio.rsu_range_m": 1000})
    env.reset(seed=0)
    picture = env.render()
    rows, columns = np.nonzero((picture == [0x1F, 0x6F, 0xD0]).all(axis=2))
    west = columns < picture.shape[1] / 2
    east_px, south_px = (pixels[~west].mean() - pixels[west].mean() for pixels in (columns, rows))
    assert east_px > 300 and south_px == pytest.approx(east_px / 2, abs=2)


@pytest.mark.usefixtures("alarm_is_ctrl_c")
def test_ctrl_c_at_any_moment_leaves_python_alive():
    env = gymnasium.make(NAME, steps=60, traffic_seeds=1)
    action = all_to(env, 2)
    for delay_s in np.linspace(1e-4, 2e-3, 150):
        env.reset(seed=0)
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, delay_s)
            while True:
                env.step(action)


def test_a_thousand_resets_leak_nothing():
    env, process = gymnasium.make(NAME, **SHORT), psutil.Process()

    def use_after(resets):
        for _ in range(resets):
            env.reset()
            env.step(all_to(env, 2))
        gc.collect()
        return np.array(
            [process.memory_info().rss / 1e6, sys.getallocatedblocks(), process.num_fds(), len(process.children())]
        )

    before = use_after(300)
    assert (use_after(1000) - before <= [25, 900, 0, 0]).all()  # the allocator alone moves some 10 MB


def test_the_native_interface_returns_outcomes_by_task_and_deciding_step():
    decided, ended = {}, {}
    with cosim.Episodes(cosim.load_scenario("starter", steps=6)) as episodes:
        observation, finished = episodes.reset(seed=2), False
        while not finished:
            decided |= dict.fromkeys(observation.tasks.task_id.tolist(), observation.step)
            observation, results, finished = episodes.step(cosim.LOCAL)
            for result in results:
                ended |= dict(result.outcomes[["task_id", "step"]].tolist())
    assert ended == decided and len(ended) > 200
