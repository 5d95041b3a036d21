"""The paper's lower level: each device sees its task, its position and the servers', and picks where the task runs."""

import numpy as np

from cosim_agents.agent import Arrays
from cosim_agents.hkdmp.episode import Episode
from cosim_agents.hkdmp.level import Level
from cosim_agents.hkdmp.maddpg import Maddpg
from cosim_agents.hkdmp.mappo import Mappo
from cosim_agents.hkdmp.networks import Networks, best_actions, compiled
from cosim_agents.hkdmp.objective import task_costs
from cosim_agents.hkdmp.scaling import TASK_INPUTS, Scaling
from cosim_agents.learning.journal import Journal, last_rows
from cosim_agents.learning.state import Progress, Singles, Stateful, gather, scatter, section
from cosim_network.actions import LOCAL
from cosim_network.kernel.state import Outcome
from cosim_network.memory import Flags, IntGrid, Ints, Rows, joined
from cosim_network.observations import Observation, StepResult


class _Practised:
    """Which actors have had a task in training."""

    def __init__(self, actors: int) -> None:
        self.flags = np.zeros(actors, bool)

    def stand_ins(self) -> Ints:
        """For each actor, itself or, if others have had tasks and it has not, one of those."""
        own = np.arange(len(self.flags))
        return np.where(self.flags, own, np.resize(own[self.flags], len(own))) if self.flags.any() else own

    def state(self) -> Arrays:
        return {"flags": self.flags}

    def load(self, state: Arrays) -> None:
        self.flags[:] = state["flags"]


class Lower(Level):
    """Action 0 runs a task on its device, and action j on server j. Device i has actor i, modulo their number.

    An actor has room for as many servers as a device could choose from in training. Where there are more, it sees
    the nearest, and where there are fewer, it sees some twice.
    """

    def _build(self, servers: int | None = None) -> None:
        s, system, progress = self._settings, self._agent.system, Progress(self._seed)
        self._servers, self._practised = servers or min(system.servers, system.candidates), _Practised(s.actors)
        sizes = TASK_INPUTS + 2 * self._servers, *s.hidden, 1 + self._servers
        self.actors = Networks.new(s.actors, sizes, progress.rng, last_gain=0.01)
        self._acting: dict[str, Stateful] = {"actors": self.actors, "practised": self._practised}
        if self._agent.training:
            self.algorithm = (Maddpg if s.algorithm == "maddpg" else Mappo)(self.actors, s, progress.rng)
            self._resuming = self.algorithm.parts | self._acting | {"progress": progress}

    def reset(self) -> None:
        self._scaling, self._decisions = Scaling(self._agent.system, self._settings.normalise), Journal()
        self._actor_of = np.arange(self._settings.actors) if self._agent.training else self._practised.stand_ins()
        self._outcomes: list[Rows[Outcome]] = []

    def act(self, observation: Observation) -> Ints:
        agent, tasks, access, scaling = self._agent, observation.tasks, observation.access, self._scaling
        around = tasks.device_row, access.candidates, access.mask, observation.servers.site, scaling.sites
        state, allowed, targets = _observed(scaling.tasks(observation), *around, self._servers)
        actor = self._actor_of[tasks.device % len(self._actor_of)]
        # The greatest of the logits plus Gumbel noise is a draw from their softmax.
        noise = agent.rng.gumbel(size=allowed.shape) if agent.training else np.zeros(allowed.shape)
        action = best_actions(self.actors, actor, state, allowed, noise)
        if agent.training:
            step = np.full(tasks.rows, observation.step)
            self._decisions.note(
                task_id=tasks.task_id, step=step, actor=actor, state=state, allowed=allowed, action=action
            )
        return targets[np.arange(tasks.rows), action]

    def note(self, result: StepResult) -> None:
        self._outcomes.append(result.outcomes)

    def finish_episode(self) -> dict[str, float]:
        """Advantages need the slots that follow, so all of an episode's gradient steps are taken at its end."""
        if not self._decisions:
            return {}
        rows, outcomes = self._decisions.take(), joined(self._outcomes)
        cost = task_costs(outcomes)[last_rows(outcomes["task_id"], rows["task_id"])]
        transitions = rows["state"], rows["allowed"], rows["action"], -cost.astype(np.float32)
        self._practised.flags[rows["actor"]] = True
        return self.algorithm.learn(Episode.of(self._settings.actors, rows["step"], rows["actor"], *transitions))

    def save(self, resumable: bool) -> Arrays:
        arrays = gather(self._resuming if resumable else self._acting)
        return {f"lower.{key}": array for key, array in arrays.items()} | {"lower_servers": np.array(self._servers)}

    def load(self, arrays: Arrays, resumable: bool) -> None:
        self._build(int(arrays["lower_servers"]))
        scatter(self._resuming if resumable else self._acting, section(arrays, "lower"))
        if self._agent.training and not resumable and isinstance(self.algorithm, Maddpg):
            self.algorithm.targets[0].load(self.actors.state())


@compiled
def _observed(
    tasks: Singles, device_row: Ints, candidates: IntGrid, in_reach: Flags, site: Ints, site_xy: Singles, room: int
) -> tuple[Singles, Flags, IntGrid]:
    """For each task, its state, the actions that its radio allows, and the target that each action stands for."""
    state = np.zeros((len(tasks), TASK_INPUTS + 2 * room), np.float32)
    allowed, targets = np.zeros((len(tasks), 1 + room), np.bool_), np.empty((len(tasks), 1 + room), np.int64)
    for row in range(len(tasks)):
        near, allowed[row, 0], targets[row, 0] = candidates[device_row[row]], True, LOCAL
        for column in range(TASK_INPUTS):
            state[row, column] = tasks[row, column]
        for place in range(room):
            server = targets[row, 1 + place] = place % len(site) if len(site) <= room else near[place % len(near)]
            if server >= 0:
                for axis in range(2):
                    state[row, TASK_INPUTS + 2 * place + axis] = site_xy[site[server], axis]
                for rank in range(len(near)):
                    allowed[row, 1 + place] |= near[rank] == server and in_reach[device_row[row], rank]
    return state, allowed, targets
