"""Train sb3-contrib's masked PPO to offload tasks, and compare it with the heuristics on seeds that it has not seen.

python examples/stable_baselines.py [DECISIONS [SCENARIO [STEPS]]]
"""

import sys

import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.env_util import make_vec_env

import cosim


def main(decisions: int = 2_000_000, scenario: str = "city", steps: int = 30) -> cosim.Experiment:
    torch.set_num_threads(1)  # networks this small are slower on several
    worlds = make_vec_env("cosim/Tasks-v0", 32, seed=0, env_kwargs={"scenario": scenario, "steps": steps})
    # A task is charged as it is decided, so a short horizon is enough.
    model = MaskablePPO(
        "MlpPolicy",
        worlds,
        n_steps=256,
        batch_size=1024,
        n_epochs=4,
        gamma=0.5,
        learning_rate=lambda remaining: 2e-3 * remaining,
        seed=0,
    )
    model.learn(decisions)

    ppo = cosim.policy_agent("cosim/Tasks-v0", model, name="ppo")
    return cosim.compare(scenario, agents=[ppo, "greedy", "nearest", "random"], seeds=3, steps=steps)


if __name__ == "__main__":
    experiment = main(*(int(word) if word.isdigit() else word for word in sys.argv[1:]))
    print(experiment.ranked("mean_objective", against="greedy")[["agent", "mean", "percent", "verdict"]])
