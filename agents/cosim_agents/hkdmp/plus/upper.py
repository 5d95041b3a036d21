"""Our upper level: a DQN that sees what a move is estimated to save, and what it costs."""

import numpy as np

from cosim_agents.agent import Arrays
from cosim_agents.hkdmp.level import ModelLevel
from cosim_agents.hkdmp.objective import SlotCost
from cosim_agents.hkdmp.proposals import (
    NEARBY_SITES,
    Reviews,
    estimate_placements,
    kmeans_proposal,
    moving_costs,
    single_moves,
)
from cosim_agents.learning.dqn import DQN
from cosim_agents.learning.journal import Journal
from cosim_agents.learning.settings import DQNSettings
from cosim_network.memory import Ints
from cosim_network.observations import Observation, StepResult

# A move changes a slot's cost by a few percent, so this brings inputs and rewards near to 1.
_GAIN = 10.0
_INPUT_LIMIT = 10.0
_RECENT_EPISODES = 5


class EstimatingUpper(ModelLevel[DQN]):
    """Action 0 stays. The others take K-means' proposal or, without K-means, move one server to a nearby RSU."""

    name = "upper"

    def _build(self) -> None:
        agent, s = self._agent, self._settings
        updates = agent.episodes * agent.system.steps // Reviews(agent.system).steps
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
        proposals = 1 if s.kmeans else NEARBY_SITES
        self.model = agent.new_model(DQN, 3 + 4 * proposals, 1 + proposals, dqn, seed=self._seed, device=self._device)
        self._usual_saving = np.zeros(2)
        """The mean saving of recent episodes, and the number of episodes so far."""

    def reset(self) -> None:
        self._reviews, self._decisions, self._slot_cost = Reviews(self._agent.system), Journal(), SlotCost()
        self._costs: list[float] = []

    def act(self, observation: Observation) -> Ints:
        system, servers, reviews = observation.system, observation.servers, self._reviews
        current = servers.site
        if observation.step == 0:
            self._first = current
        review = reviews.due(observation)
        if review is None or not review.tasks.rows:
            return current
        turn = review.step // reviews.steps
        proposals = kmeans_proposal(review)[None] if self._settings.kmeans else single_moves(review, turn)
        moved = (proposals != current).mean(1)
        if not (self._agent.training or moved.any()):
            return current
        placements = np.vstack([current, proposals, self._first])
        local, shared, distance_m = estimate_placements(review, placements)
        unit = max(local, 1e-9) / _GAIN
        # Against the present placement: each proposal, and last the episode's first placement.
        saving = (shared[0] - shared[1:]) / unit
        # Under `serving` access a device uploads to its nearest RSU, wherever the servers are.
        closer = _GAIN * np.log(distance_m[0] / distance_m[1:]) * (system.radio.access == "direct")
        price = moving_costs(system, current, proposals) / reviews.slots / unit
        downtime = moved * system.placement.downtime_s / reviews.span_s
        backlog = servers.backlog_cycles.sum() / servers.cpu_hz.sum() / reviews.span_s
        inputs = np.concatenate([saving, closer, price, downtime, [backlog]])[None].clip(-_INPUT_LIMIT, _INPUT_LIMIT)
        mask = np.append(True, (moved > 0) & (local > 0))[None]
        if not self._agent.training:
            return placements[self.model.policy.choose(inputs, mask)[0]]
        action = self.model.algorithm.act(inputs, mask)
        self._decisions.note(
            inputs=inputs,
            mask=mask,
            action=action,
            if_static=shared[-1:],
            unit=np.array([unit]),
            step=np.array([review.step]),
        )
        return placements[action[0]]

    def note(self, result: StepResult) -> None:
        self._costs.append(self._slot_cost(result))

    def finish_episode(self) -> dict[str, float]:
        """Learn from the episode that has just ended, with one update for each of its reviews."""
        if not self._decisions or len((rows := self._decisions.take())["step"]) < 2:
            return {}
        cost = np.add.reduceat(self._costs, rows["step"]) / np.diff(rows["step"], append=len(self._costs))
        # No action changes what the first placement would have cost, so taking that off leaves the best
        # policy as it is, and removes most of the luck in a slot's tasks. Taking off the usual saving keeps Q small.
        saving = (rows["if_static"] - cost) / rows["unit"].mean()
        self._usual_saving[1] += 1
        self._usual_saving[0] += (saving.mean() - self._usual_saving[0]) / min(self._usual_saving[1], _RECENT_EPISODES)
        reward, inputs = saving - self._usual_saving[0], rows["inputs"]
        self.model.algorithm.add(inputs[:-1], rows["action"][:-1], reward[:-1], inputs[1:], next_mask=rows["mask"][1:])
        return self.model.algorithm.updated(len(reward))

    def save(self, resumable: bool) -> Arrays:
        return super().save(resumable) | ({"usual_saving": self._usual_saving} if resumable else {})

    def load(self, arrays: Arrays, resumable: bool) -> None:
        super().load(arrays, resumable)
        if resumable:
            self._usual_saving = np.array(arrays["usual_saving"])
