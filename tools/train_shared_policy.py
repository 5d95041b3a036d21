"""Train one PPO policy that all UAVs share, or all servers' caches, and compare it with the baselines.

python tools/train_shared_policy.py Flight-v0|Caching-v0 --out DIR
"""

import argparse
import time
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecEnv, VecNormalize
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn

import cosim

LINEAR = {"pi": [], "vf": [64, 64]}  # in a training this short, PPO's usual network flew worse than random


class Setup(NamedTuple):
    scenario: str
    baselines: list[str]
    steps: int
    episode: dict[str, int]
    """Changes to the scenario while training."""
    normalise: bool
    ppo: dict[str, object]


SETUPS = {
    # One second of flight changes the reward too little to be told from its noise, so it trains on steps of five.
    "Flight-v0": Setup(
        "uav-city", ["hover", "chase-demand"], 7200, {"steps": 40, "step_s": 5}, True,
        {"gamma": 0.7, "n_steps": 240, "batch_size": 480, "learning_rate": 2e-3, "policy_kwargs": {"net_arch": LINEAR}},
    ),
    "Caching-v0": Setup(
        "caching-city", ["lru", "prefetch"], 10_000, {"steps": 100}, False,
        {"gamma": 0.9, "n_steps": 500, "batch_size": 1000, "learning_rate": 1e-3},
    ),
}  # fmt: skip


class Shared(VecEnv):
    """Shows each agent of a PettingZoo environment to Stable-Baselines3 as an environment of its own."""

    set_attr = env_method = env_is_wrapped = None  # PPO needs none of them

    def __init__(self, env: cosim.ParallelEnv) -> None:
        self._env, self._names = env, env.possible_agents
        super().__init__(len(self._names), env.observation_space(self._names[0]), env.action_space(self._names[0]))

    def reset(self) -> np.ndarray:
        seed, self._seeds[0] = self._seeds[0], None
        return self._stacked(self._env.reset(seed=seed)[0])

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = dict(zip(self._names, actions, strict=True))

    def step_wait(self) -> VecEnvStepReturn:
        seen, rewards, _, truncated, _ = self._env.step(self._actions)
        ended = self._stacked(truncated)
        infos = [{"terminal_observation": seen[name], "TimeLimit.truncated": True} for name in self._names]
        return self.reset() if ended.any() else self._stacked(seen), self._stacked(rewards), ended, infos

    def get_attr(self, name: str, indices: object = None) -> list[object]:
        return [getattr(self._env, name)] * self.num_envs

    def close(self) -> None:
        self._env.close()

    def _stacked(self, by_name: dict[str, ArrayLike]) -> np.ndarray:
        return np.array([by_name[name] for name in self._names])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=SETUPS)
    parser.add_argument("--out", required=True, help="a folder for the comparison")
    arguments = parser.parse_args()
    env_id, setup = f"cosim/{arguments.name}", SETUPS[arguments.name]

    torch.set_num_threads(1)
    began_s, env = time.process_time(), Shared(cosim.ParallelEnv(env_id, set=setup.episode, traffic_seeds=2))
    scaled = VecNormalize(env, norm_obs=setup.normalise, gamma=setup.ppo["gamma"])
    trained = PPO("MlpPolicy", scaled, n_epochs=5, seed=0, **setup.ppo).learn(setup.steps * env.num_envs).policy
    print(f"Trained for {time.process_time() - began_s:.0f} s of CPU", flush=True)

    rng, shape = np.random.default_rng(0), env.action_space.shape
    policies = {
        "random-actions": lambda _: rng.uniform(-1, 1, shape),
        "ppo": lambda features: trained.predict(scaled.normalize_obs(features), deterministic=True)[0],
    }
    agents = [cosim.policy_agent(env_id, policy, name=name, per_agent=True) for name, policy in policies.items()]
    experiment = cosim.compare(setup.scenario, agents=[*setup.baselines, *agents], workers=1, out=arguments.out)
    print(experiment.ranked(against="random-actions").to_string())


if __name__ == "__main__":
    main()
