"""Multi-agent PPO in which every device picks its tasks' target, split, CPU speed and transmit power.

The devices share one actor, which sees only a device's own features. The critic also sees the whole network's load.

python examples/multi_agent_ppo.py [UPDATES [SCENARIO [STEPS]]]
"""

import sys

import gymnasium
import numpy as np
import torch
from torch import nn
from torch.distributions import Categorical

import cosim

DESIGN = {"learners": 256, "controls": ["target", "share", "cpu_speed", "power"]}  # a seat for every device
WORLDS, DECISIONS_PER_UPDATE, EPOCHS, BATCH = 4, 8192, 4, 1024
DISCOUNT, CLIP, LEARNING_RATE = 0.5, 0.2, 3e-3
RNG = np.random.default_rng(0)


def network(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, 64), nn.Tanh(), nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, outputs))


class Actor(nn.Module):
    """A distribution over the choices for each part of an action."""

    def __init__(self, features: int, choices: list[int]) -> None:
        super().__init__()
        self.layers, self.choices = network(features, sum(choices)), choices

    def logits(self, features: torch.Tensor, masks: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return self.layers(features).masked_fill(~masks, -1e9).split(self.choices, -1)

    def log_probability(self, features: torch.Tensor, masks: torch.Tensor, actions: torch.Tensor) -> torch.Tensor:
        parts = zip(self.logits(features, masks), actions.T, strict=True)
        return sum(Categorical(logits=logits, validate_args=False).log_prob(action) for logits, action in parts)

    @torch.no_grad()
    def predict(self, features: np.ndarray, action_masks: np.ndarray, deterministic: bool = False) -> np.ndarray:
        """For one device, or for a row each. The largest of logits with Gumbel noise is a sample."""
        parts = [part.numpy() for part in self.logits(torch.from_numpy(features), torch.from_numpy(action_masks))]
        noisy = parts if deterministic else [part + RNG.gumbel(size=part.shape) for part in parts]
        return np.stack([part.argmax(-1) for part in noisy], -1)


def collect(envs: gymnasium.vector.VectorEnv, actor: Actor) -> list[torch.Tensor]:
    """Decisions, each with the rewards that its device earned until its next one, and that one's index."""
    seats, features, has_task = (
        WORLDS * DESIGN["learners"],
        len(envs.feature_names),
        envs.feature_names.index("has_task"),
    )
    rewards, following = np.zeros(DECISIONS_PER_UPDATE + seats, np.float32), np.arange(DECISIONS_PER_UPDATE + seats)
    latest, decisions, count = np.full(seats, -1), [], 0
    while count < DECISIONS_PER_UPDATE:
        observations, loads = np.split(envs.state(), [DESIGN["learners"] * features], axis=1)
        acting = np.flatnonzero(observations[:, has_task::features])  # only a device with a task has a choice
        world, seat = np.divmod(acting, DESIGN["learners"])
        seen, masks = observations.reshape(WORLDS, -1, features)[world, seat], envs.action_masks().reshape(seats, -1)
        actions = np.zeros((seats, len(actor.choices)), int)
        actions[acting] = actor.predict(seen, masks[acting])
        decisions.append((seen, loads[world], masks[acting], actions[acting]))

        index, before = count + np.arange(len(acting)), latest[acting]
        following[before[before >= 0]] = index[before >= 0]
        latest[acting], count = index, count + len(acting)
        earned = envs.step(actions.reshape(WORLDS, -1))[4]["rewards"].ravel()
        rewards[latest[latest >= 0]] += earned[latest >= 0]
    columns = [*map(np.concatenate, zip(*decisions, strict=True)), rewards[:count], following[:count]]
    return [torch.from_numpy(column) for column in columns]


def train(updates: int, scenario: str, steps: int) -> Actor:
    envs = gymnasium.make_vec("cosim/Devices-v0", WORLDS, scenario=scenario, steps=steps, **DESIGN)
    envs.reset(seed=0)
    features, loads = len(envs.feature_names), envs.state().shape[1] - envs.single_observation_space.shape[0]
    actor = Actor(features, envs.single_action_space.nvec[: len(DESIGN["controls"])].tolist())
    critic = network(features + loads, 1)
    optimiser = torch.optim.Adam([*actor.parameters(), *critic.parameters()])
    for update in range(updates):
        optimiser.param_groups[0]["lr"] = LEARNING_RATE * (1 - update / updates)
        seen, load, masks, actions, rewards, following = collect(envs, actor)
        states = torch.cat([seen, load], 1)
        with torch.no_grad():
            old, values = actor.log_probability(seen, masks, actions), critic(states)[:, 0]
        targets = rewards + DISCOUNT * values[following]
        advantages = (targets - values - (targets - values).mean()) / (targets - values).std()
        for rows in torch.cat([torch.randperm(len(seen)) for _ in range(EPOCHS)]).split(BATCH):
            ratio = (actor.log_probability(seen[rows], masks[rows], actions[rows]) - old[rows]).exp()
            gain = torch.minimum(ratio * advantages[rows], ratio.clamp(1 - CLIP, 1 + CLIP) * advantages[rows])
            optimiser.zero_grad()
            ((critic(states[rows])[:, 0] - targets[rows]).square().mean() - gain.mean()).backward()
            optimiser.step()
    envs.close()
    return actor


def main(updates: int = 150, scenario: str = "partial-city", steps: int = 30) -> cosim.Experiment:
    torch.set_num_threads(1)  # networks this small are slower on several
    torch.manual_seed(0)
    mappo = cosim.policy_agent(
        "cosim/Devices-v0", train(updates, scenario, steps), name="mappo", per_agent=True, **DESIGN
    )
    agents = [mappo, "best-split", "lyapunov", "greedy", "random", "local"]
    return cosim.compare(scenario, agents=agents, seeds=3, steps=steps)


if __name__ == "__main__":
    experiment = main(*(int(word) if word.isdigit() else word for word in sys.argv[1:]))
    print(experiment.ranked("mean_objective")[["agent", "mean", "percent", "verdict"]])
