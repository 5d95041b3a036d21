"""Getting tasks decided: admission, offloading, channels, and the pool of those that wait."""

import warnings
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from cosim.errors import CosimWarning
from cosim.loop.team import Asking, Outside, Team
from cosim.loop.waiting import Waiting
from cosim_network.actions import Admission, Offloading, OffloadingLike, column, write_choices
from cosim_network.estimating import Rule
from cosim_network.infrastructure import Cpu, each
from cosim_network.kernel.driver import fill_batch
from cosim_network.kernel.state import Batch
from cosim_network.memory import Flags, Floats, as_bytes, joined
from cosim_network.merging import merge
from cosim_network.network import Network
from cosim_network.observations import Point, System
from cosim_network.workload.tasks import NO_TASKS, Tasks


class Dispatcher:
    """Lets time pass, and asks the agents at each tick of the decision clock at which a task waits."""

    def __init__(self, team: Team, network: Network) -> None:
        self._team, self._network, self._system = team, network, network.system
        self.waiting = Waiting(network.system, network.state)
        self._own, self._rules = Batch(), dict[str, Rule]()
        self._admitting, self._offloading = team.at("admission"), team.at("offloading")
        # One agent's answer is then all there is to a decision.
        self._plain = len(self._offloading) == 1 and not self._admitting and not self._system.radio.channels
        self._idle_parts = _idle_parts(self._system, network.state.max_power_w)
        self._opening, self._sets_speed = False, ""

    def renew_rules(self) -> None:
        """Replace the rules that agents gave for the step that has ended."""
        self._rules = {
            label: rule for label in self._offloading if (rule := self._team.agents[label].offloading_rule())
        }
        self._network.follow_rule(next(iter(self._rules.values()), None) if self._plain else None)

    def open_step(self) -> Asking[None]:
        """Take the decisions that are due as a step begins. The caller from outside is asked even if none is."""
        self._opening = True
        self._bring_back()
        if self._network.advance(-np.inf) or any(map(self._is_due, [*self._admitting, *self._offloading])):
            yield from self._decide()
            self._network.advance(-np.inf)
        self._opening = False

    def run_until(self, time_s: float) -> Asking[None]:
        """Simulate up to this time."""
        while True:
            self._bring_back()
            stop_s = min(time_s, self.waiting.next_s)
            if self._network.advance(stop_s):
                yield from self._decide()
            elif stop_s == time_s:
                return

    def notes(self, ran_on_devices: bool) -> list[str]:
        """What the user should know about the agents' actions, once the run has ended."""
        if ran_on_devices or not self._sets_speed:
            return []
        return [f"The cpu_hz of the agent {self._sets_speed} had no effect, as no task ran on its own device. "
                "target_cpu_hz sets the speed at the target."]  # fmt: skip

    def _bring_back(self) -> None:
        if self.waiting.tasks and self.waiting.next_s <= (now_s := self._network.state.now_s):
            self._network.kernel.post(self.waiting.release(now_s), NO_TASKS)

    def _decide(self) -> Asking[None]:
        """Fill in the choices of the kernel's batch."""
        batch = self._network.state.batch
        tasks, priority = Tasks(joined([batch.tasks[: batch.count]])), np.empty(0)
        if self._admitting:
            wait, priority = yield from self._admit(tasks)
            if wait.any():
                tasks, priority = tasks.take(~wait), priority[~wait]
                fill_batch(batch, tasks.records)
        for index, label in enumerate(self._offloading):
            if len(self._offloading) == 1:
                yield from self._offload(label, tasks, batch)
                continue
            rows = self._rows_of("offloading", label, tasks)
            own = tasks.take(rows)
            yield from self._offload(label, own, fill_batch(self._own, own.records))
            choices = self._own.choices[: own.rows]
            choices["group"] = np.floor(choices["group"]) * len(self._offloading) + index  # no two agents' groups meet
            as_bytes(batch.choices[: batch.count])[rows] = as_bytes(choices)
        if self._system.radio.channels and tasks.rows:
            self._network.watch.channels.hand_out(self._network.state, priority)
        merge(batch, self._system)

    def _is_due(self, label: str) -> bool:
        return self._opening and isinstance(self._team.agents[label], Outside)

    def _rows_of(self, point: Point, label: str, tasks: Tasks) -> Flags:
        return self._team.rows_of(point, label, tasks, self._network.watch.frame[0])

    def _offload(self, label: str, tasks: Tasks, batch: Batch) -> Asking[None]:
        if label not in self._rules and (tasks.rows or self._is_due(label)):
            yield from self._team.ask(
                label, self._network.observe("offloading", tasks), partial(self._use, label, batch)
            )
        if rule := self._rules.get(label):
            with self._team.deciding():
                rule.apply(self._network.state, batch)

    def _use(self, label: str, batch: Batch, action: OffloadingLike | Rule) -> None:
        if isinstance(action, Rule):
            self._rules[label] = action
            self._network.follow_rule(action if self._plain else None)
            return
        write_choices(action, batch, self._network.state)
        if isinstance(action, Offloading):
            self._note_idle_parts(label, action, batch)

    def _note_idle_parts(self, label: str, action: Offloading, batch: Batch) -> None:
        """Say once for each part that it does not do what the agent must think."""
        if action.cpu_hz is not None:
            self._sets_speed = label
        for name, reason in list(self._idle_parts.items()):
            if getattr(action, name) is None:
                continue
            if (
                name != "power_w"
                or (batch.choices["power_w"][: batch.count] > self._network.state.max_power_w * 1.001).any()
            ):
                warnings.warn(f"The {name} of the agent {label} {reason}.", CosimWarning, stacklevel=1)
                del self._idle_parts[name]

    def _admit(self, tasks: Tasks) -> Asking[tuple[Flags, Floats]]:
        """Hold back the tasks that wait. Returns which do, and each one's priority for a channel, or NaN."""

        def checked(rows: int, action: Admission | ArrayLike) -> tuple[Floats, Floats | float, Floats | float]:
            wait, priority, wait_s = action if isinstance(action, Admission) else Admission(action)
            priority = np.nan if priority is None else column("priority", priority, (rows,))
            wait_s = np.nan if wait_s is None else column("wait_s", wait_s, (rows,))
            return column("wait", wait, (rows,), whole=True), priority, wait_s

        wait, (priority, wait_s) = np.zeros(tasks.rows, bool), np.full((2, tasks.rows), np.nan)
        for label in self._admitting:
            own = tasks.take(rows := self._rows_of("admission", label, tasks))
            if own.rows or self._is_due(label):
                asking = self._team.ask(label, self._network.observe("admission", own), partial(checked, own.rows))
                wait[rows], priority[rows], wait_s[rows] = yield from asking
        return self.waiting.hold(tasks, wait, wait_s) if wait.any() else wait, priority


def _idle_parts(system: System, cap_w: float) -> dict[str, str]:
    """The parts of an action that cannot act in this system, and why."""
    parts = {"power_w": f"is capped at {cap_w:g} W. To allow more, set radio.max_device_power_w"}
    if not system.compute.splits:
        parts["share"] = "splits no task, as compute.splits is false"
    cpus: list[Cpu] = [system.compute.edge, *system.compute.device_cpus]
    if not any({"processor_sharing", "equal_split"} & {*each(cpu.discipline)} and 1 in each(cpu.cores) for cpu in cpus):
        parts["cpu_weight"] = "has no effect: it needs a CPU with one core and the discipline processor_sharing"
    if system.radio.sharing == "dedicated" and not system.sidelink:
        parts["bandwidth_weight"] = "has no effect, as no band is shared. Set radio.sharing to shared"
    return parts
