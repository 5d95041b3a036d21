"""Train Stable-Baselines3's PPO on offloading, and evaluate it on worlds that it has not seen."""

import gymnasium
from stable_baselines3 import PPO
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor

import cosim  # noqa: F401  (registers the environments)

training = gymnasium.make("cosim/Offloading-v0", scenario="starter", traffic_seeds=2)
evaluation = Monitor(gymnasium.make("cosim/Offloading-v0", scenario="starter", evaluation=True))

model = PPO("MlpPolicy", training, n_steps=256, gamma=0.5, learning_rate=1e-3, seed=0)
for stage in ("before", "after"):
    evaluation.reset(seed=0)
    print(stage, evaluate_policy(model, evaluation, n_eval_episodes=2)[0])
    model.learn(4096 if stage == "before" else 0)
