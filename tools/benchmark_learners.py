"""Environment steps per CPU second of DQN, DDPG and PPO, as ratios to Stable-Baselines3's.

Both sides train on one Pendulum (with five torques for DQN and PPO), on one thread, with the same networks,
batch and gradient steps per environment step. Stable-Baselines3 gets torch's fused Adam, which is faster
than its default, and no logging. Runs alternate, and the median of the paired ratios is printed.
"""

import argparse
import statistics
import time

import gymnasium as gym
import numpy as np
import stable_baselines3 as sb3
import torch
from stable_baselines3.common.noise import NormalActionNoise

from cosim_agents.learning.ddpg import DDPG
from cosim_agents.learning.dqn import DQN
from cosim_agents.learning.ppo import PPO
from cosim_agents.learning.settings import DDPGSettings, DQNSettings, PPOSettings

BATCH, WARMUP, BUFFER, ROLLOUT, EPOCHS, TARGET_PERIOD, TORQUES = 64, 64, 100_000, 512, 10, 100, 5
DISCOUNT, NOISE, EPSILON = 0.99, 0.1, 0.05


def pendulum(name: str) -> gym.Env:
    env = gym.make("Pendulum-v1", disable_env_checker=True)
    if name == "DDPG":
        return gym.wrappers.TransformAction(env, lambda a: 2 * a, gym.spaces.Box(-1, 1, (1,)))
    torques = np.linspace(-2, 2, TORQUES, dtype=np.float32)[:, None]
    return gym.wrappers.TransformAction(env, lambda a: torques[a], gym.spaces.Discrete(TORQUES))


def our_learner(name: str, width: int) -> DQN | DDPG | PPO:
    common: dict[str, object] = {"hidden": (width, width), "batch_rows": BATCH}
    if name == "PPO":
        return PPO(3, TORQUES, PPOSettings(rollout_rows=ROLLOUT, epochs=EPOCHS, **common), seed=0)
    common |= {"warmup_rows": WARMUP, "buffer_rows": BUFFER}
    if name == "DDPG":
        return DDPG(3, 1, DDPGSettings(noise_start=NOISE, noise_end=NOISE, **common), seed=0)
    settings = DQNSettings(target_period=TARGET_PERIOD, epsilon_start=EPSILON, epsilon_end=EPSILON, **common)
    return DQN(3, TORQUES, settings, seed=0)


def our_seconds(name: str, width: int, steps: int) -> float:
    env, learner = pendulum(name), our_learner(name, width)
    start = time.process_time()
    obs = env.reset(seed=0)[0][None]
    for _ in range(steps):
        if isinstance(learner, PPO):
            action, log_prob = learner.act(obs)
        else:
            action = learner.act(obs)
        next_obs, reward, terminated, truncated, _ = env.step(action[0])
        transition = obs, action, float(reward), next_obs[None], DISCOUNT * (not terminated)
        if isinstance(learner, PPO):
            learner.add(*transition, log_prob=log_prob, agent=0, last=truncated)
        else:
            learner.add(*transition)
        learner.update()
        obs = (env.reset()[0] if terminated or truncated else next_obs)[None]
    return time.process_time() - start


def sb3_seconds(name: str, width: int, steps: int) -> float:
    policy = {"net_arch": [width, width], "activation_fn": torch.nn.ReLU, "optimizer_kwargs": {"fused": True}}
    replay = {"learning_starts": WARMUP, "buffer_size": BUFFER, "train_freq": 1, "gradient_steps": 1}
    epsilon = {"exploration_initial_eps": EPSILON, "exploration_final_eps": EPSILON}
    options: dict[str, dict[str, object]] = {
        "DQN": {**replay, **epsilon, "target_update_interval": TARGET_PERIOD},
        "DDPG": {**replay, "action_noise": NormalActionNoise(np.zeros(1), np.full(1, NOISE))},
        "PPO": {"n_steps": ROLLOUT, "n_epochs": EPOCHS},
    }
    model = getattr(sb3, name)(
        "MlpPolicy", pendulum(name), batch_size=BATCH, policy_kwargs=policy, device="cpu", **options[name]
    )
    model.set_logger(sb3.common.logger.Logger(None, []))
    start = time.process_time()
    model.learn(steps, log_interval=None)
    return time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--width", type=int, default=128, help="units in each of the two hidden layers")
    parser.add_argument("--rollouts", type=int, default=4, help=f"length of a run, in {ROLLOUT} steps")
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    torch.set_num_threads(1)
    steps = args.rollouts * ROLLOUT
    print(f"2 x {args.width}, batch {BATCH}, {steps} steps; steps per CPU second")
    print(f"{'':6}{'cosim':>8}{'SB3':>8}{'ratio':>8}")
    for name in ("DQN", "DDPG", "PPO"):
        for seconds in (our_seconds, sb3_seconds):
            seconds(name, args.width, 2 * WARMUP)  # Untimed: first calls load code.
        pairs = [
            (our_seconds(name, args.width, steps), sb3_seconds(name, args.width, steps)) for _ in range(args.repeats)
        ]
        ours, theirs = (steps / statistics.median(side) for side in zip(*pairs, strict=True))
        print(f"{name:6}{ours:8.0f}{theirs:8.0f}{statistics.median(b / a for a, b in pairs):7.1f}x")


if __name__ == "__main__":
    main()
