"""The kernel as Python sees it: it owns the arrays, keeps them large enough, and runs a step."""

from typing import NamedTuple

import numpy as np

from cosim_network.actions import Offloading
from cosim_network.kernel import boundary, endings, loop
from cosim_network.kernel import state as layout
from cosim_network.kernel.building import NEW_DEVICE, device_cpus, first_state, task_views
from cosim_network.kernel.state import LOCAL, NONE, UPLOAD, Array
from cosim_network.merging import work_cycles
from cosim_network.observations import Devices, System
from cosim_network.radio.channel import Links
from cosim_network.workload.tasks import Tasks

_NO_SHARES = np.empty((0, 0))
# Each living task adds at most this many events in a step that have not been taken off again.
_EVENTS_PER_TASK = 6


class _Choices(NamedTuple):
    target: Array
    work_cycles: Array
    priority: Array
    urgency: Array
    timeout_s: Array
    power_w: Array
    bandwidth_weight: Array
    cpu_weight: Array


class StepRecord(NamedTuple):
    """What happened in a step."""

    outcomes: Array
    """The tasks that ended, in that order."""
    hops: Array
    """The hops of migrating tasks."""
    served: Array
    """This and the next three have an entry per site and then per server: airtime or cycles."""
    waiting_task_s: Array
    held_bit_s: Array
    offered_cycles: Array

    def followed_by(self, later: "StepRecord") -> "StepRecord":
        """This step, with the outcomes and hops of a later one added."""
        outcomes = np.concatenate([self.outcomes.view(np.uint8), later.outcomes.view(np.uint8)])
        return self._replace(outcomes=outcomes.view(layout.OUTCOME), hops=np.concatenate([self.hops, later.hops]))


class Kernel:
    """A step is `open_step`, then any of `move_server`, `admit` and `migrate`, then `advance`."""

    def __init__(self, system: System, server_site: Array, bandwidth_hz: Array) -> None:
        self._system = system
        sites, servers = len(bandwidth_hz), len(server_site)
        self.state = first_state(system, server_site, bandwidth_hz)
        self._first_device = len(self.state.stations)
        self._cpu_by_kind = device_cpus(system)
        self._clock = self.state.clock[0]
        self._servers = slice(sites, sites + servers)
        self._present = np.empty(0, np.int32)
        self._unsent = np.empty(0, np.int32)  # the slots to search for holders, so that long queues cost nothing
        self._known_devices = 0
        self._any_urgency = False
        self._waiting_shares = _NO_SHARES
        self.radiated_j = np.empty(0)
        """By device number, what each sent in its latest step."""

    @property
    def live_tasks(self) -> int:
        """Tasks admitted that have not ended."""
        return int(self._clock["live"])

    @property
    def cloud_backlog_s(self) -> float:
        """Time until the shared link to the cloud has sent what it now holds."""
        return max(float(self._clock["cloud_free_s"] - self._clock["now_s"]), 0.0)

    @property
    def servers(self) -> Array:
        """The servers' records."""
        return self.state.stations[self._servers]

    def start_at(self, time_s: float) -> None:
        """Set the clock, before the first step."""
        self._clock["now_s"] = time_s

    def know_devices(self, kinds: Array) -> None:
        """Make room for the devices that are new in this list of every device's class."""
        start, stop = self._known_devices, len(kinds)
        if start == stop:
            return
        self._known_devices = stop
        self.radiated_j = _grown(self.radiated_j, start, stop)
        devices = _grown(self.state.devices, start, stop)
        stations = _grown(self.state.stations, self._first_device + start, self._first_device + stop)
        self.radiated_j[start:stop] = 0
        devices[start:stop] = NEW_DEVICE
        stations[self._first_device + start : self._first_device + stop] = self._cpu_by_kind[kinds[start:]]
        self.state = self.state._replace(devices=devices, stations=stations)

    def set_routes(self, next_site: Array, hop_count: Array) -> None:
        """Use these backhaul routes from now on."""
        self.state = self.state._replace(next_site=next_site, hop_count=hop_count)

    def move_server(self, server: int, site: int) -> None:
        """Put a server on another site, where it is offline for the scenario's downtime."""
        self._make_room(0)
        boundary.move_server(self.state, server, site, float(self._system.placement.downtime_s))

    def open_step(self, devices: Devices, links: Links, handed_over: Array, server_down: Array) -> None:
        """Apply the step's links and outages."""
        self.state = self.state._replace(
            link_site=links.site,
            link_rate_bps=links.rate_bps,
            link_sinr=links.sinr,
            serving=links.serving,
            downlink_bps=links.downlink_bps,
        )
        before, self._present = self._present, devices.device
        self._make_room(0)
        interruption_s = handed_over * float(self._system.radio.handover_interruption_s)
        boundary.open_step(self.state, before, self._present, interruption_s, server_down)

    def admit(self, tasks: Tasks, action: Offloading, step: int) -> None:
        """Take in tasks with their checked action."""
        cycles = work_cycles(tasks, action.target, action.group, self._system.graph, self._system.compute)
        self._any_urgency |= bool(np.asarray(action.urgency).size)
        self._make_room(tasks.rows)
        slots = np.empty(tasks.rows, np.int32)
        boundary.admit(self.state, tasks, _Choices(action.target, cycles, *action[2:]), step, slots)
        if self._system.radio.channels:
            self._unsent = np.union1d(self._unsent, slots[action.target != LOCAL])

    def channel_holders(self) -> Array:
        """Under `radio.channels`: the device's row for each application that has something left to upload."""
        tasks = self.state.tasks
        status, stage, site, server = (tasks[name][self._unsent] for name in ("status", "stage", "site", "server"))
        self._unsent = self._unsent[(status == NONE) & (stage <= UPLOAD) & (site == NONE) & (server != LOCAL)]
        rows = self.state.devices["row"][tasks["device"][np.unique(tasks["first"][self._unsent])]]
        return rows[rows != NONE]

    def migrate(self, neighbours: Array, arriving: Array, waiting: Array | None, key: np.uint64) -> None:
        """Migrate this step's tasks by these checked shares."""
        self.state = self.state._replace(neighbours=neighbours, migration_shares=arriving)
        self._waiting_shares = _NO_SHARES if waiting is None else waiting
        self._clock["migrating"], self._clock["migration_key"] = True, key

    def advance(self, until_s: float, last: bool = False) -> StepRecord:
        """Simulate up to `until_s`. If `last`, whatever lives by then ends as unfinished."""
        clock, live = self._clock, self.live_tasks
        most_hops = live * (int(self.state.hop_count.max()) + 1) if clock["migrating"] else 0
        clock["outcomes"] = clock["hops"] = 0
        self.state = state = self.state._replace(
            outcomes=np.empty(live, layout.OUTCOME), hops=np.empty(most_hops, layout.HOP)
        )
        if self._any_urgency or len(self._waiting_shares):
            boundary.review_queues(state, self._waiting_shares)
            self._waiting_shares = _NO_SHARES
        use = np.empty((4, self._first_device))
        loop.run_step(state, until_s, self._present, self.radiated_j, use)
        if last:
            endings.end_unfinished(state)
        outcomes = state.outcomes[: clock["outcomes"]]
        return StepRecord(outcomes, state.hops[: clock["hops"]], *use[:, :-1])

    def _make_room(self, new_tasks: int) -> None:
        state, slots, events = self.state, int(self._clock["slots"]), int(self._clock["events"])
        most_events = events + _EVENTS_PER_TASK * (self.live_tasks + new_tasks) + 3 * len(state.stations)
        if slots + new_tasks > len(state.tasks) or most_events > len(state.agenda.events):
            pool = _grown(state.agenda.events, events, most_events)
            agenda = state.agenda._replace(events=pool, heap=np.empty_like(pool))
            tasks, taken = (_grown(array, slots, slots + new_tasks) for array in (state.tasks, state.taken))
            self.state = state._replace(**task_views(tasks), taken=taken, agenda=agenda)


def _grown(array: Array, used: int, needed: int) -> Array:
    if needed <= len(array):
        return array
    larger = np.empty(2 * needed, array.dtype)  # the spare part takes no memory until it is used
    larger[:used].view(np.uint8)[:] = array[:used].view(np.uint8)  # as bytes, since records copy slowly
    return larger
