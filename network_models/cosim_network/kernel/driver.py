"""The kernel as Python sees it: it owns the arrays, keeps them large enough, and runs a step."""

import math
from typing import Any, NamedTuple

import numpy as np

from cosim_network.actions import Offloading
from cosim_network.infrastructure import DeviceCpu, EdgeCpu
from cosim_network.kernel import boundary, endings, loop
from cosim_network.kernel import state as layout
from cosim_network.kernel.state import NONE, Agenda, Array, State
from cosim_network.merging import work_cycles
from cosim_network.observations import Devices, System
from cosim_network.radio.channel import Links
from cosim_network.workload.tasks import Tasks

_MANY = 2**30
_BUCKETS = 2**18
_BAND_SHARING = {"dedicated": layout.EACH, "shared": layout.SHARED, "split": layout.SPLIT}
_DISCIPLINES = {  # seats, sharing, order
    "fifo": (1, layout.EACH, layout.BY_ARRIVAL),
    "priority": (1, layout.EACH, layout.BY_PRIORITY),
    "earliest_deadline": (1, layout.EACH, layout.BY_DEADLINE),
    "equal_split": (_MANY, layout.SPLIT, layout.BY_ARRIVAL),
    "processor_sharing": (_MANY, layout.SHARED, layout.BY_ARRIVAL),
    "parallel": (_MANY, layout.EACH, layout.BY_ARRIVAL),
}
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
        compute, sites, servers = system.compute, len(bandwidth_hz), len(server_site)
        self._first_device = sites + servers + 1
        self._cpu_by_kind = np.concatenate(
            [_cpus(1, cpu) for cpu in (compute.vehicle, compute.pedestrian, compute.field)]
        )
        cells = _cpus(sites, EdgeCpu(cpu_hz=1, discipline="parallel"))
        cells["sharing"] = _BAND_SHARING[system.radio.sharing]
        edge = _cpus(servers, compute.edge)
        edge["site"] = server_site
        cloud = EdgeCpu(
            cpu_hz=compute.cloud.cpu_hz,
            kappa=compute.cloud.kappa,
            discipline="parallel",
            buffer_tasks=None,
            memory_bits=None,
        )
        site_records = np.zeros(sites, layout.SITE)
        site_records["bandwidth_hz"] = bandwidth_hz
        no_events = np.empty(0, layout.EVENT)
        ints, reals = np.empty((0, 0), np.int32), np.empty((0, 0))
        self.state = State(
            clock=_clock(system, sites, servers),
            **_task_views(np.empty(16, layout.TASK)),
            stations=_joined(cells, edge, _cpus(1, cloud)),
            devices=np.empty(0, layout.DEVICE),
            sites=site_records,
            agenda=Agenda(
                no_events, np.full(_BUCKETS + 1, NONE, np.int32), np.zeros(_BUCKETS // 64, np.int64), no_events
            ),
            taken=np.empty(16, bool),
            outcomes=np.empty(0, layout.OUTCOME),
            hops=np.empty(0, layout.HOP),
            nodes=system.graph.nodes,
            edges=system.graph.edges,
            next_site=ints,
            hop_count=ints,
            link_site=ints,
            link_rate_bps=reals,
            link_sinr=reals,
            serving=np.empty(0, np.int32),
            downlink_bps=np.empty(0),
            neighbours=ints,
            migration_shares=_NO_SHARES,
        )
        self._clock = self.state.clock[0]
        self._servers = slice(sites, sites + servers)
        self._present = np.empty(0, np.int32)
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
        devices[start:stop] = _NEW_DEVICE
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
        boundary.admit(self.state, tasks, _Choices(action.target, cycles, *action[2:]), step)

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
            self.state = state._replace(**_task_views(tasks), taken=taken, agenda=agenda)


_NEW_DEVICE = np.zeros((), layout.DEVICE)
_NEW_DEVICE["sending"] = _NEW_DEVICE["row"] = _NEW_DEVICE["cell"] = NONE
_NEW_DEVICE["stalled_since_s"] = math.inf


def _grown(array: Array, used: int, needed: int) -> Array:
    if needed <= len(array):
        return array
    larger = np.empty(needed + needed // 2, array.dtype)
    larger[:used].view(np.uint8)[:] = array[:used].view(np.uint8)  # as bytes, since records copy slowly
    return larger


def _task_views(tasks: Array) -> dict[str, Array]:
    return {"tasks": tasks, "task_outcomes": np.ndarray(len(tasks), layout.OUTCOME, tasks, strides=tasks.strides)}


def _joined(*stations: Array) -> Array:
    return np.concatenate(stations, dtype=layout.STATION)


def _cpus(count: int, settings: DeviceCpu | EdgeCpu) -> Array:
    cpus = np.zeros(count, layout.STATION)
    cpus["rate"] = np.resize(settings.cpu_hz, count)
    cpus["energy_per_cycle_j"] = settings.kappa * cpus["rate"] ** 2
    cpus["seats"], cpus["sharing"], cpus["order"] = _DISCIPLINES[settings.discipline]
    cpus["buffer_tasks"] = math.inf if settings.buffer_tasks is None else settings.buffer_tasks
    cpus["memory_bits"] = getattr(settings, "memory_bits", None) or math.inf
    cpus["due_s"] = math.inf
    return cpus


def _clock(system: System, sites: int, servers: int) -> Array:
    radio, cloud, backhaul = system.radio, system.compute.cloud, system.backhaul
    values: dict[str, Any] = {
        "until_s": -math.inf,
        "free_event": NONE,
        "ready_first": NONE,
        "parked": NONE,
        "first_server": sites,
        "cloud": sites + servers,
        "direct_access": radio.access == "direct",
        "power_w": radio.device_power_w,
        "max_efficiency": radio.max_spectral_efficiency_bps_hz or math.inf,
        "cloud_by_base_station": cloud.via == "base_station",
        "cloud_link_shared": cloud.shared_link,
        "cloud_power_w": radio.cloud_link_power_w,
        "cloud_bps": cloud.rate_bps,
        "cloud_latency_s": cloud.latency_s,
        "backhaul_bps": backhaul.rate_bps or math.inf,
        "backhaul_latency_s": backhaul.latency_s,
        "migration_horizon_s": backhaul.migration_horizon_s,
        "drop_late": system.compute.drop_late,
        "failure_factor": system.compute.failure_factor,
    }
    clock = np.zeros(1, layout.CLOCK)
    for name, value in values.items():
        clock[name] = value
    return clock
