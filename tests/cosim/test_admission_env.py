"""`cosim/Admission-v0`."""

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import parallel_api_test

import cosim
from cosim.errors import CosimError
from cosim.running import summary_of

NAME = "cosim/Admission-v0"
TASKS = {"rate_hz": 0.1, "cycles": [1e9, 2e9], "size_bits": 4e6, "priority": [1, 9], "deadline_s": 6}
SPARSE = {"sites.grid": {"columns": 2, "rows": 2, "spacing_m": 200}, "radio.rsu_range_m": 90, "radio.channels": 3}


def test_it_passes_gymnasiums_checker():
    with gymnasium.make(NAME, steps=4) as env:
        check_env(env.unwrapped, skip_render_check=True)


@pytest.mark.parametrize("quiet", [[0, 30], [0]])
def test_it_passes_pettingzoos_checker_with_gaps_in_coverage_and_empty_steps(quiet):
    changes = SPARSE | {"workload.types.quiet_slot.per_step": quiet}
    parallel_api_test(cosim.ParallelEnv(NAME, steps=5, set=changes), num_cycles=10)


@pytest.mark.parametrize(("action", "rule"), [([-1, -1], "one-slot"), ([1, -1], "defer"), ([1, 1], "largest-saving")])
def test_the_corners_of_its_actions_are_the_shipped_rules(action, rule):
    with gymnasium.make(NAME, agent="one-slot", steps=8, evaluation=True) as env:
        env.reset(seed=3)
        rewards = [env.step(np.array(action, np.float32))[1] for _ in range(8)]
    expected = summary_of(cosim.load_scenario("dqn-tsao-paper", agent=rule, steps=8, seed=3))
    assert sum(rewards) == pytest.approx(expected["total_reward"])


@pytest.mark.parametrize(("action", "rule"), [([-1, -1], "one-slot"), ([1, 1], "largest-saving")])
def test_an_action_holds_for_all_ticks_of_a_step_and_arrivals_count_from_all(action, rule):
    changes = {"workload.timing": "continuous", "workload.types": {"a": TASKS}, "radio.channels": 3}
    with gymnasium.make(NAME, agent="one-slot", steps=4, set=changes, evaluation=True) as env:
        env.reset(seed=3)
        features, rewards, *_ = zip(*(env.step(np.array(action, np.float32)) for _ in range(4)), strict=True)
    expected = summary_of(cosim.load_scenario("dqn-tsao-paper", agent=rule, steps=4, seed=3, set=changes))
    assert sum(rewards) == pytest.approx(expected["total_reward"])
    arrivals = 3 * features[2][5:] / (1 - features[2][5:])
    assert arrivals.sum() == pytest.approx(3 * 450 * TASKS["rate_hz"], rel=0.2)


def test_it_needs_limited_channels():
    with pytest.raises(CosimError, match=r"radio\.channels"):
        gymnasium.make(NAME, agent="one-slot", set={"radio.channels": None})
