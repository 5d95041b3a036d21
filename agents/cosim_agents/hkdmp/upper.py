"""The upper level: a DQN that keeps the servers where they are, or redeploys them."""

from typing import Any

import numpy as np

from cosim_agents.hkdmp.objective import SlotCost
from cosim_agents.hkdmp.prices import Pricer
from cosim_agents.hkdmp.proposals import NEARBY_SITES, kmeans_proposal, moving_costs, outlook, single_moves
from cosim_agents.learning.policy import Policy
from cosim_agents.learning.settings import DQNSettings
from cosim_network.observations import Observation, StepResult

# A move changes a slot's cost by a few percent, so this brings inputs and rewards near to 1.
_GAIN = 10.0
_INPUT_LIMIT = 10.0
_RECENT_EPISODES = 5


class Upper:
    """Action 0 stays. The others take K-means' proposal or, without K-means, move one server to a nearby RSU."""

    policy: Policy
    learner: Any = None

    def __init__(self, settings: Any) -> None:
        self._settings = settings
        proposals = 1 if settings.kmeans else NEARBY_SITES
        self.actions, self.inputs = 1 + proposals, 3 + 4 * proposals
        self.usual_saving = np.zeros(2)
        """The mean saving of recent episodes, and the number of episodes so far."""

    def build_learner(self, seed: int, device: str, updates: int) -> None:
        """Make the networks, for a training of about so many updates."""
        from cosim_agents.learning.dqn import DQN

        s = self._settings
        dqn = DQNSettings(
            hidden=s.hidden,
            learning_rate=s.learning_rate,
            discount=s.upper_discount,
            batch_rows=128,
            buffer_rows=10_000,
            exploration_updates=max(updates // 3, 1),
            epsilon_start=0.3,
            epsilon_end=0.02,
            huber_delta=10,
            target_period=25,
        )
        self.learner = DQN(self.inputs, self.actions, dqn, seed=seed, device=device)

    def reset(self) -> None:
        """Begin an episode."""
        self._decisions: list[tuple[Any, ...]] = []
        self._costs: list[float] = []
        self._slot_cost = SlotCost()

    def act(self, pricer: Pricer, observation: Observation) -> Any:
        """The RSU of each server."""
        system, servers, current = observation.system, observation.servers, observation.servers.site
        if observation.step == 0:
            self._first = current
        proposals = kmeans_proposal(observation)[None] if self._settings.kmeans else single_moves(observation)
        moved = (proposals != current).mean(1)
        if self.learner is None and not moved.any():
            return current
        placements = np.vstack([current, proposals, self._first])
        local, shared, distance_m = outlook(pricer, observation, placements)
        unit = max(local, 1e-9) / _GAIN
        downtime_steps = system.placement.downtime_s / system.step_s
        # Against the present placement: each proposal, and last the episode's first placement.
        saving = (shared[0] - shared[1:]) / unit
        # Under `serving` access a device uploads to its nearest RSU, wherever the servers are.
        closer = _GAIN * np.log(distance_m[0] / distance_m[1:]) * (system.radio.access == "direct")
        price = moving_costs(system, current, proposals) / unit
        backlog_steps = servers.backlog_cycles.sum() / servers.cpu_hz.sum() / system.step_s
        inputs = np.concatenate([saving, closer, price, moved * downtime_steps, [backlog_steps]])
        inputs = inputs[None].clip(-_INPUT_LIMIT, _INPUT_LIMIT)
        mask = np.append(True, (moved > 0) & (local > 0))[None]
        if self.learner is None:
            return placements[self.policy.choose(inputs, mask)[0]]
        action = self.learner.act(inputs, mask)[0]
        self._decisions.append((inputs[0], mask[0], action, shared[-1], unit))
        return placements[action]

    def note(self, result: StepResult) -> None:
        """Hear what a slot cost."""
        self._costs.append(self._slot_cost(result))

    def learn(self) -> dict[str, float]:
        """Learn from the episode that has just ended, with one update for each of its slots."""
        if len(self._decisions) < 2:
            return {}
        inputs, mask, action, if_static, unit = map(np.array, zip(*self._decisions, strict=True))
        # No action changes what the first placement would have cost, so taking that off leaves the best
        # policy as it is, and removes most of the luck in a slot's tasks. Taking off the usual saving keeps Q small.
        saving = (if_static - self._costs) / unit.mean()
        self.usual_saving[1] += 1
        self.usual_saving[0] += (saving.mean() - self.usual_saving[0]) / min(self.usual_saving[1], _RECENT_EPISODES)
        reward = saving - self.usual_saving[0]
        self.learner.add(inputs[:-1], action[:-1], reward[:-1], inputs[1:], next_mask=mask[1:])
        return [self.learner.update() for _ in reward][-1]
