"""`cosim/Flight-v0` and `cosim/Caching-v0`."""

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import parallel_api_test, parallel_seed_test

import cosim
from cosim.running import summary_of

NAMES = ["cosim/Flight-v0", "cosim/Caching-v0"]
SMALL = {
    "map": None,
    "steps": 6,
    "traffic": {"mobility": "random_direction", "vehicles": 20, "area_m": [900, 600]},
    "sites": {"grid": {"columns": 2, "rows": 1, "spacing_m": 300}},
    "radio": {"channels": 8},
    "uavs": {"count": 3, "charge": [1, 0.053]},
    "services": {"count": 3, "room_bits": 60e6},
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", NAMES)
def test_both_libraries_checkers_pass(name):
    check_env(gymnasium.make(name, scenario=SMALL).unwrapped)
    parallel_api_test(cosim.ParallelEnv(name, scenario=SMALL))
    parallel_seed_test(lambda: cosim.ParallelEnv(name, scenario=SMALL))


@pytest.mark.parametrize("name", NAMES)
def test_a_policy_earns_as_an_agent_what_it_earns_in_the_environment(name, tmp_path):
    env = gymnasium.make(name, scenario=SMALL, evaluation=True)
    weights = np.random.default_rng(0).normal(size=(*env.action_space.shape, *env.observation_space.shape))
    features, rewards = env.reset(seed=3)[0], []
    for _ in range(6):
        features, reward, *_ = env.step(np.tanh(weights @ features))
        rewards.append(reward)
    agent = cosim.policy_agent(name, lambda features: np.tanh(weights @ features))
    assert cosim.run(SMALL, agent=agent, seed=3, out=tmp_path).steps.reward.tolist() == rewards


@pytest.mark.parametrize("name", NAMES)
def test_a_scenario_without_the_section_is_refused(name):
    with pytest.raises(cosim.CosimError, match=r"has no `(uavs|services)` section\. See \w+-city"):
        gymnasium.make(name, scenario=SMALL | {"uavs": None, "services": None})


@pytest.mark.parametrize("name", ["Offloading-v0", "Placement-v0", "Migration-v0", "Admission-v0", "Tasks-v0"])
def test_the_other_environments_work_beside_uavs_and_services(name):
    env = gymnasium.make(f"cosim/{name}", scenario=SMALL, agent="patrol")
    env.action_space.seed(0)
    features, ended = env.reset(seed=0)[0], False
    while not ended:
        assert features in env.observation_space
        features, _, _, ended, info = env.step(env.action_space.sample())
    assert info["summary"]["uav_landings"] == 1


def cost_s(scenario, agent):
    scenario = cosim.load_scenario(scenario, agent=agent, steps=40, set={"traffic.backend": "replay"})
    return summary_of(scenario)["mean_cost_s"]


def test_the_features_of_a_uav_point_to_the_demand():
    def towards_the_demand(features):
        east, north, west, south = features[6:18].reshape(3, 4).sum(axis=0)
        return 5 * np.array([east - west, north - south])

    policy = cosim.policy_agent("cosim/Flight-v0", towards_the_demand, per_agent=True)
    assert cost_s("uav-city", policy) < 0.9 * cost_s("uav-city", "hover")


def test_weighing_recent_and_coming_users_beats_lru():
    policy = cosim.policy_agent("cosim/Caching-v0", lambda _: [1, 0, 0.1, 1, 0.5, -0.1, 0, 0, 0.5], per_agent=True)
    assert cost_s("caching-city", policy) < cost_s("caching-city", "lru")
