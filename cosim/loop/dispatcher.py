"""Getting tasks decided: admission, offloading, channels, and the pool of those that wait for a later step."""

from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np

from cosim.loop.population import Population
from cosim.loop.team import Asking, Team
from cosim_network.actions import LOCAL, Admission, Offloading, checked_offloading, column, combine
from cosim_network.admission import applications, free_channels, refused
from cosim_network.network import Network
from cosim_network.observations import Events, Flags, Floats, Observation
from cosim_network.workload.tasks import NO_TASKS, Tasks, concatenate


class Dispatcher:
    """Nobody decides on a task before it exists, unless the agent has promised not to look ahead."""

    def __init__(self, team: Team, network: Network, population: Population) -> None:
        self._team, self._network, self._population = team, network, population
        self.held = NO_TASKS
        """Tasks that wait for the next step's decisions."""
        self.events: list[Events] = []
        """This step's applications that got no channel."""
        self._closing: tuple[Observation, Offloading] | None = None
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
        observation, self.events = self._with_channels(observation), []
        waiting = late = NO_TASKS
        priority = np.empty(0)
        if self._team.at("admission"):
            wait, priority = yield from self._admit(observation)
            wait &= (tasks.deadline_s > observation.time_s + observation.system.step_s) & (not last)
            wait = wait[np.arange(tasks.rows) - observation.system.graph.nodes["position"][tasks.node]]
            tasks, waiting, priority = tasks.take(~wait), tasks.take(wait), priority[~wait]
        if arriving.rows:
            posts = self._team.at("offloading").items()
            online = np.any([kinds & self._team.agents[label].online for label, kinds in posts], axis=0)
            if not online.all():
                on_arrival = online[observation.devices.kind[arriving.device_row]]
                arriving, late = arriving.take(on_arrival), arriving.take(~on_arrival)
            tasks = concatenate([tasks, arriving])

        observation = observation._replace(point="offloading", tasks=tasks)
        action = yield from self._offload(observation)
        if last and late.rows:  # they will start as the run ends, and no later step is there to decide them
            action = deepcopy(action)  # the agent may reuse its arrays
            closing = observation._replace(tasks=late)
            self._closing = closing, (yield from self._offload(closing))
        self._start(observation, action, priority)
        self._start_in_place(self._settled, observation.step)
        self.held = concatenate([waiting, late])

    def release(self, step: int) -> None:
        """Hand every held task to the kernel, because the run is ending."""
        if self._closing:
            observation, action = self._closing
            self._start(self._with_channels(observation._replace(time_s=self._network.now_s)), action, np.empty(0))
        else:
            self._start_in_place(self.held, step)
        self.held, self._closing = NO_TASKS, None

    def _with_channels(self, observation: Observation) -> Observation:
        if not observation.system.radio.channels:
            return observation
        free = free_channels(self._network.kernel.channel_holders(), observation)
        return observation._replace(cells=observation.cells._replace(free_channels=free))

    def _start(self, observation: Observation, action: Offloading, priority: Floats) -> None:
        """Start the observation's tasks, on their devices if they get no channel. `priority` is for the first."""
        tasks = observation.tasks
        if observation.system.radio.channels:
            priority = np.concatenate([priority, np.full(tasks.rows - len(priority), np.nan)])
            loses = refused(observation, action.target, priority)
            action = action._replace(target=np.where(loses, LOCAL, action.target))
            first = applications(tasks, observation.system.graph)[0]
            if len(rows := first[loses[first]]):
                time_s = np.maximum(tasks.created_s[rows], observation.time_s)
                site = observation.access.site[tasks.device_row[rows]]
                self.events.append(Events("no_channel", time_s, site, -1, tasks.device[rows], tasks.task_id[rows]))
        self._network.admit(tasks, action, observation.step)

    def _start_in_place(self, tasks: Tasks, step: int) -> None:
        """Start tasks where their input is: on their device, or on the server nearest to their site."""
        if tasks.rows:
            target = np.where(tasks.site >= 0, self._network.as_seen()[1].servers[tasks.site, 0], LOCAL)
            self._network.admit(tasks, checked_offloading(target, tasks.rows, self._network.system.servers), step)

    def _share(self, observation: Observation, kinds: Flags) -> tuple[Any, Observation]:
        """The rows of these device classes, and the observation of those tasks alone."""
        rows = np.flatnonzero(kinds[observation.devices.kind[observation.tasks.device_row]])
        return rows, observation._replace(tasks=observation.tasks.take(rows))

    def _admit(self, observation: Observation) -> Asking[tuple[Flags, Floats]]:
        """Whether each task waits, and its priority for a channel, which is NaN where none was given."""

        def checked(action: Any, rows: int) -> Any:
            wait, priority = action if isinstance(action, Admission) else Admission(action)
            priority = np.nan if priority is None else column("priority", priority, (rows,))
            return column("wait", wait, (rows,), whole=True), priority

        wait, priority = np.zeros(observation.tasks.rows, bool), np.full(observation.tasks.rows, np.nan)
        for label, kinds in self._team.at("admission").items():
            rows, own = self._share(observation, kinds)
            wait[rows], priority[rows] = yield from self._team.ask(label, own, partial(checked, rows=len(rows)))
        return wait, priority

    def _offload(self, observation: Observation) -> Asking[Offloading]:
        system, posts = observation.system, self._team.at("offloading")
        parts: list[Any] = []
        for label, kinds in posts.items():
            rows, own = (None, observation) if len(posts) == 1 else self._share(observation, kinds)
            check = partial(checked_offloading, tasks=own.tasks.rows, servers=system.servers)
            parts.append((rows, (yield from self._team.ask(label, own, check))))
        return parts[0][1] if len(posts) == 1 else combine(parts, observation.tasks.rows, system.radio.device_power_w)
