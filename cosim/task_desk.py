"""Getting tasks decided: admission, offloading, and the pool of those that wait for a later step."""

from functools import partial
from typing import Any

import numpy as np

from cosim.population import Population
from cosim.team import Asking, Team
from cosim_network.actions import LOCAL, Admission, Offloading, checked_offloading, column, combine
from cosim_network.network import Network
from cosim_network.observations import Flags, Observation
from cosim_network.workload.tasks import NO_TASKS, Tasks, concatenate


class TaskDesk:
    """Nobody decides on a task before it exists, unless the agent has promised not to look ahead."""

    def __init__(self, team: Team, network: Network, population: Population) -> None:
        self._team, self._network, self._population = team, network, population
        self.held = NO_TASKS
        """Tasks that wait for the next step's decisions."""
        self._closing_action: Offloading | None = None
        self._settled = NO_TASKS  # these leave no choice: their device is gone, or their input is at a site

    def sort(self, created: Tasks, now_s: float) -> tuple[Tasks, Tasks]:
        """The undecided tasks that exist now, and those that will arrive during the step."""
        if self.held.rows:
            self.held = self.held._replace(device_row=self._population.rows(self.held.device))
        self.held = tasks = concatenate([self.held, created])
        self._settled = NO_TASKS
        if tasks.rows and (tasks.device_row.min() < 0 or tasks.site.max() >= 0):
            settled = (tasks.device_row < 0) | (tasks.site >= 0)
            self._settled, tasks = tasks.take(settled), tasks.take(~settled)
        if not tasks.rows or tasks.created_s[-1] <= now_s:
            return tasks, NO_TASKS
        if tasks.created_s[0] > now_s:
            return NO_TASKS, tasks
        return tasks.take(tasks.created_s <= now_s), tasks.take(tasks.created_s > now_s)

    def decide(self, observation: Observation, arriving: Tasks) -> Asking[None]:
        """Take the admission and offloading decisions for the observation's tasks, and start them."""
        tasks, last = observation.tasks, observation.step + 1 == observation.system.steps
        waiting = late = NO_TASKS
        if self._team.at("admission"):
            wait = yield from self._admit(observation)
            wait &= (tasks.deadline_s > observation.time_s + observation.system.step_s) & (not last)
            wait = wait[np.arange(tasks.rows) - observation.system.graph.nodes["position"][tasks.node]]
            tasks, waiting = tasks.take(~wait), tasks.take(wait)
        if arriving.rows:
            posts = self._team.at("offloading").items()
            online = np.any([kinds & self._team.agents[label].online for label, kinds in posts], axis=0)
            if not online.all():
                on_arrival = online[observation.devices.kind[arriving.device_row]]
                arriving, late = arriving.take(on_arrival), arriving.take(~on_arrival)
            tasks = concatenate([tasks, arriving])

        action = yield from self._offload(observation._replace(point="offloading", tasks=tasks))
        if last and late.rows:  # they will start as the run ends, and no later step is there to decide them
            self._closing_action = yield from self._offload(observation._replace(point="offloading", tasks=late))
        self._network.admit(tasks, action, observation.step)
        self._start_in_place(self._settled, observation.step)
        self.held = concatenate([waiting, late])

    def release(self, step: int) -> None:
        """Hand every held task to the kernel, because the run is ending."""
        if self._closing_action:
            self._network.admit(self.held, self._closing_action, step)
        else:
            self._start_in_place(self.held, step)
        self.held, self._closing_action = NO_TASKS, None

    def _start_in_place(self, tasks: Tasks, step: int) -> None:
        """Start tasks where their input is: on their device, or on the server nearest to their site."""
        if tasks.rows:
            target = np.where(tasks.site >= 0, self._network.as_seen()[1].servers[tasks.site, 0], LOCAL)
            self._network.admit(tasks, checked_offloading(target, tasks.rows, self._network.system.servers), step)

    def _share(self, observation: Observation, kinds: Flags) -> tuple[Any, Observation]:
        """The rows of these device classes, and the observation of those tasks alone."""
        rows = np.flatnonzero(kinds[observation.devices.kind[observation.tasks.device_row]])
        return rows, observation._replace(tasks=observation.tasks.take(rows))

    def _admit(self, observation: Observation) -> Asking[Flags]:
        def checked(action: Any, rows: int) -> Any:
            return column("wait", action.wait if isinstance(action, Admission) else action, (rows,), whole=True)

        wait = np.zeros(observation.tasks.rows, bool)
        for label, kinds in self._team.at("admission").items():
            rows, own = self._share(observation, kinds)
            wait[rows] = yield from self._team.ask(label, own, partial(checked, rows=len(rows)))
        return wait

    def _offload(self, observation: Observation) -> Asking[Offloading]:
        system, posts = observation.system, self._team.at("offloading")
        parts: list[Any] = []
        for label, kinds in posts.items():
            rows, own = (None, observation) if len(posts) == 1 else self._share(observation, kinds)
            check = partial(checked_offloading, tasks=own.tasks.rows, servers=system.servers)
            parts.append((rows, (yield from self._team.ask(label, own, check))))
        return parts[0][1] if len(posts) == 1 else combine(parts, observation.tasks.rows, system.radio.device_power_w)
