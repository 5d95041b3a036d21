"""The paper's upper level: a DQN that keeps the servers where they are, or redeploys them."""

from statistics import fmean

import numpy as np

from cosim_agents.agent import Arrays
from cosim_agents.hkdmp.level import ModelLevel
from cosim_agents.hkdmp.objective import SlotCost
from cosim_agents.hkdmp.proposals import Reviews, kmeans_proposal
from cosim_agents.hkdmp.scaling import TASK_INPUTS, Scaling
from cosim_agents.learning.dqn import DQN
from cosim_agents.learning.settings import DQNSettings
from cosim_agents.learning.state import Singles
from cosim_network.memory import Flags, Ints
from cosim_network.observations import Observation, StepResult

REWARD_SCALE = 5.0
"""A slot costs a few tenths, so this brings rewards near to 1."""
_FIRST_EPSILON, _LAST_EPSILON = 1.0, 0.02
_EXPLORING_SHARE = 0.2  # of the episodes


class Upper(ModelLevel[DQN]):
    """Action 0 stays, and action 1 takes K-means' proposal. Without K-means, there is one for each server and RSU.

    The state has room for `actors` tasks, and for as many servers as there were in training. Where there are more,
    it takes an even sample, and where there are fewer, it repeats some.
    """

    name = "upper"

    def _build(self, servers: int | None = None) -> None:
        s, system = self._settings, self._agent.system
        self._servers, self._rsus = servers or system.ground_servers, int((~system.is_base_station).sum())
        dqn = DQNSettings(
            hidden=s.hidden,
            learning_rate=s.learning_rate,
            discount=s.upper_discount,
            batch_rows=32,
            warmup_rows=33,
            buffer_rows=10_000,
            huber_delta=1e30,  # the mean squared error of Eq. 21
        )
        inputs = TASK_INPUTS * s.actors + (4 if s.kmeans else 2) * self._servers
        actions = 2 if s.kmeans else 1 + self._servers * self._rsus
        self.model = self._agent.new_model(DQN, inputs, actions, dqn, seed=self._seed, device=self._device)

    def reset(self) -> None:
        system = self._agent.system
        self._reviews, self._scaling, self._slot_cost = Reviews(system), Scaling(system), SlotCost()
        self._seen = _sample(system.ground_servers, self._servers)
        self._before: tuple[Singles, int] | None = None
        self._costs: list[float] = []
        self._losses: list[float] = []

    def act(self, observation: Observation) -> Ints:
        current, review = observation.servers.site, self._reviews.due(observation)
        if review is None or not review.tasks.rows:
            return current
        if self._settings.kmeans:
            proposal = kmeans_proposal(review)
            return proposal if self._choose(self._state(review, current, proposal), None) else current

        free = review.cells.up[: self._rsus].copy()
        free[current] = False
        allowed = np.concatenate([[True], *[free] * self._servers])
        if not (action := self._choose(self._state(review, current), allowed[None])):
            return current
        (server, site), moved = divmod(action - 1, self._rsus), current.copy()
        moved[self._seen[server]] = site
        return moved

    def note(self, result: StepResult) -> None:
        self._costs.append(self._slot_cost(result))

    def finish_episode(self) -> dict[str, float]:
        """The last review has no next state. The episode was cut off there and did not end, so it is not stored."""
        return {"value_loss": fmean(self._losses)} if self._losses else {}

    def save(self, resumable: bool) -> Arrays:
        return super().save(resumable) | {"upper_servers": np.array(self._servers)}

    def load(self, arrays: Arrays, resumable: bool) -> None:
        self._build(int(arrays["upper_servers"]))
        super().load(arrays, resumable)

    def _state(self, review: Observation, *placements: Ints) -> Singles:
        """The tasks with their devices' positions, and the servers' positions under each placement."""
        tasks, sites = self._scaling.tasks(review), self._scaling.sites
        if len(tasks) != self._settings.actors:
            tasks = tasks[_sample(len(tasks), self._settings.actors)]
        return np.concatenate([tasks, *(sites.take(each[self._seen], 0) for each in placements)], axis=None)[None]

    def _choose(self, state: Singles, allowed: Flags | None) -> int:
        """In training, store the transition that this state completes, update once, and act epsilon-greedily."""
        agent = self._agent
        if not agent.training:
            return int(self.model.policy.choose(state, allowed)[0])
        dqn = self.model.algorithm
        if self._before:
            dqn.add(self._before[0], [self._before[1]], [-REWARD_SCALE * fmean(self._costs)], state, next_mask=allowed)
            if figures := dqn.update():
                self._losses.append(figures["value_loss"])
        epsilon = _LAST_EPSILON + (_FIRST_EPSILON - _LAST_EPSILON) * max(1 - agent.progress / _EXPLORING_SHARE, 0)
        if agent.rng.random() < epsilon:
            action = agent.rng.integers(2) if allowed is None else agent.rng.choice(np.flatnonzero(allowed))
        else:
            action = dqn.act(state, allowed, explore=False)[0]
        self._before, self._costs = (state, int(action)), []
        return int(action)


def _sample(rows: int, wanted: int) -> Ints:
    return np.arange(wanted) * rows // wanted
