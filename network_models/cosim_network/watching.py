"""From the kernel's state to observations, at no cost for the columns that an agent does not read."""

import math
from functools import cached_property

import numpy as np

from cosim_network.admission import Channels, competes
from cosim_network.infrastructure import ObservationSettings
from cosim_network.kernel import survey
from cosim_network.kernel.driver import fill_batch
from cosim_network.kernel.state import LOCAL, MANY, Batch, Gauge, State
from cosim_network.kernel.stations import read_gauges
from cosim_network.memory import NONE, Flags, FloatGrid, Floats, IntGrid, Ints, Rows, rows_of
from cosim_network.observations import Access, Cells, Devices, Observation, Peers, Point, Servers, System
from cosim_network.radio.interference import NEAR_CELLS
from cosim_network.services import ServiceTable
from cosim_network.tables import Column, no_rows
from cosim_network.uavs import Uavs
from cosim_network.workload.tasks import Tasks

Columns = dict[str, Column]


class Watch:
    """What the observations of one run share. Nothing that it hands out is changed later."""

    def __init__(self, system: System, settings: ObservationSettings) -> None:
        self.system, self.scratch, self.server_site = system, Batch(), np.empty(0, np.int32)
        self._weights = np.array(settings.load_weights) / sum(settings.load_weights)
        self._stale = math.ceil(round(settings.staleness_s / system.update_interval_s, 9))
        self._window = max(round(settings.load_window_s / system.update_interval_s), 1)
        self.remembered_updates = self._stale + self._window + 2
        self.uavs: Columns = dict.fromkeys(Uavs.columns, np.empty(0))
        self.uavs_s = 0.0
        self._sites = len(system.site_xy_m)
        self.channels = Channels(count=system.radio.channels or 0, free=np.zeros(self._sites))
        self._step_began = rows_of(Gauge, self._sites + system.servers)
        self._reach: tuple[int, Columns] = -1, {}
        self._uses: tuple[int, Columns, Column] = -1, {}, np.empty(0)

    def attach(self, state: State) -> None:
        """Watch this kernel."""
        self.state, state.stale_updates = state, self._stale

    def follow(self, devices: Devices, velocity_mps: FloatGrid) -> None:
        """Note a new frame of the traffic."""
        self.frame = devices, velocity_mps, self.state.now_s
        if self.system.radio.channels:
            self.channels.competing = competes(devices.kind, self.system.radio)

    def track(self, uavs: Columns) -> None:
        """Note where the UAVs are, and how they fly on."""
        self.uavs, self.uavs_s = uavs, self.state.now_s

    def stand(self, server_site: Ints, site_up: Flags) -> None:
        """Note where the servers are, and which sites work."""
        self.server_site, self.site_up, self._uses = server_site, site_up, (-1, {}, np.empty(0))
        nodes, neighbours = self.state.nodes[: len(server_site)], self.state.cell_servers[server_site]
        cores, up = np.where(nodes["cores"] < MANY, nodes["cores"], 1), site_up[server_site]
        servers = {"site": server_site, "cpu_hz": nodes["rate"], "cores": cores, "up": up, "neighbours": neighbours}
        self.standing: tuple[Columns, Columns] = servers, {"up": site_up, "servers": self.state.cell_servers}

    def reach(self) -> Columns:
        """The columns of `Access` that hold until the links' next update."""
        if self._reach[0] != self.state.radio.updates:
            self._reach = self.state.radio.updates, survey.reach(self.state)
        return self._reach[1]

    def loads(self) -> tuple[Columns, Columns]:
        """The servers and the cells as agents see them, with a load that may be stale."""
        history, seen = self.state.history, max(self._last_reading() - self._stale, 0)
        if self._uses[0] != seen:
            self._uses = seen, *self._use_in_window(seen)
        gauges = history[seen % len(history)].copy() if self._stale else self._gauges()
        cells = {"bandwidth_use": self._uses[2], "airtime_backlog_s": gauges["backlog"][: self._sites]}
        return self._servers(gauges) | self._uses[1], cells

    def take_demand(self) -> IntGrid:
        """The tasks for each service and server since the last call."""
        services = self.state.services
        demand, services.demand = services.demand, np.zeros(services.demand.shape, np.int32)
        return demand

    def step_load(self) -> Servers:
        """The servers over the step that has just ended."""
        before, self._step_began = self._step_began, self._gauges()
        uses = self._use(before, self._step_began, self.system.step_s)[0]
        return Servers((self._servers(self._step_began) | uses).__getitem__)

    def imbalance(self, servers: Servers) -> float:
        """The standard deviation of the load as a step ends, in which the `servers` had this load.

        Loads even out over a longer time, so it is taken over their window, and over the step only if that is a slot.
        """
        system = self.system
        as_the_step = system.slotted or math.isclose(self._window * system.update_interval_s, system.step_s)
        load = servers.load if as_the_step else self._use_in_window(self._last_reading())[0]["load"]
        return math.sqrt(max(float(load @ load) / len(load) - (float(load.sum()) / len(load)) ** 2, 0))

    def _last_reading(self) -> int:
        return max(self.state.updates - (self.state.update_s > self.state.now_s), 0)

    def _use_in_window(self, end: int) -> tuple[Columns, Column]:
        history, start = self.state.history, max(end - self._window, 0)
        span_s = max(end - start, 1) * self.system.update_interval_s
        return self._use(history[start % len(history)], history[end % len(history)], span_s)

    def _gauges(self) -> Rows[Gauge]:
        gauges = np.empty_like(self._step_began)
        read_gauges(self.state, gauges)
        return gauges

    def _servers(self, gauges: Rows[Gauge]) -> Columns:
        own, resume_s = gauges[self._sites :], self.state.nodes["updated_s"][: self.system.servers]
        offline_s = np.maximum(resume_s - self.state.now_s, 0)
        return self.standing[0] | {
            "offline_s": offline_s,
            "backlog_cycles": own["backlog"].round(),
            "waiting_tasks": own["waiting"],
        }

    def _use(self, before: Rows[Gauge], after: Rows[Gauge], span_s: float) -> tuple[Columns, Column]:
        """The servers' columns that are means between two readings, and the use of each cell's band."""
        use, bandwidth_use = np.empty((len(survey.USES) + 1, self.system.servers)), np.empty(self._sites)
        survey.fill_uses(self.state, before, after, span_s, use, bandwidth_use)
        columns = {name: use[row] for row, name in enumerate(survey.USES)}
        columns["load"], columns["arrived_cycles"] = self._weights @ use[:-1], use[-1] * self.system.step_s
        return columns, bandwidth_use


class Instant:
    """The columns of one observation. They are read when first needed, and at the latest by `settle`."""

    def __init__(self, watch: Watch) -> None:
        self._watch, self._frame, self._now_s, self._current = watch, watch.frame, watch.state.now_s, True
        self._uavs, self._linked, self._observed = (watch.uavs, watch.uavs_s), False, False

    def devices(self) -> Devices:
        """Where the devices are, which needs no settling."""
        return Devices(self._device)

    def access(self) -> Access:
        """What the devices can reach."""
        self._linked = True
        return Access(self._access)

    def observation(self, point: Point, tasks: Tasks) -> Observation:
        """The tables over these columns."""
        state, self._observed, self._tasks = self._watch.state, True, tasks.records
        access = Access(no_rows) if point == "placement" else self.access()
        tables = self.devices(), access, Servers(self._server), Cells(self._cell), Peers(self._peer)
        self._standing = self._watch.standing
        self._demand = self._watch.take_demand() if point == "caching" else None
        cloud_backlog_s = max(state.cloud_free_s - self._now_s, 0.0)
        return Observation(
            point,
            state.step,
            self._now_s,
            tasks,
            *tables,
            Uavs(self._uav),
            ServiceTable(no_rows if self._demand is None else self._service),
            cloud_backlog_s,
            state.hop_count,
            self._watch.system,
            self,
        )

    def settle(self) -> None:
        """Read all that is about to change, because someone still holds the observation."""
        _: object = self._linked and (self._reach, self._queues, self._disturbances)
        if self._observed:
            _ = self._loads, self._free_channels, self._watch.system.sidelink and self._peers
            _ = self._demand is not None and self._held
        self._current = False

    @property
    def state(self) -> State:
        """The kernel as it is now, for estimates that need no links."""
        return self._watch.state

    def batch_of(self, tasks: Tasks) -> tuple[State, Batch]:
        """The kernel, and these tasks as an undecided batch for its estimator."""
        if not (self._current and self._linked):
            raise ValueError("an estimate needs the observation that is being decided now, and none at placement")
        return self._watch.state, fill_batch(self._watch.scratch, tasks.records)

    def __reduce__(self) -> tuple[object, ...]:
        return object.__new__, (Instant,), {"_current": False}

    def _device(self, name: str) -> Column:
        devices, velocity_mps, since_s = self._frame
        if name in ("x_m", "y_m"):
            return getattr(devices, name) + velocity_mps[int(name == "y_m")] * (self._now_s - since_s)
        return getattr(devices, name)

    def _uav(self, name: str) -> Column:
        columns, since_s = self._uavs
        if name in ("x_m", "y_m"):
            return columns[name] + columns["east_mps" if name == "x_m" else "north_mps"] * (self._now_s - since_s)
        return columns[name]

    def _service(self, name: str) -> Column:
        if name in ("held", "demand"):
            return getattr(self, f"_{name}")
        return getattr(self._watch.state.services, name)

    def _access(self, name: str) -> Column:
        if name in ("disturbed_sites", "disturbance"):
            return self._disturbances[name]
        if name not in survey.QUEUES:
            return self._reach[name]
        column = self._queues[survey.QUEUES.index(name)]
        return column.astype(np.int32) if name in ("service", "state_server") else column

    def _server(self, name: str) -> Column:
        return self._standing[0][name] if name in self._standing[0] else self._loads[0][name]

    def _cell(self, name: str) -> Column:
        if name in self._standing[1]:
            return self._standing[1][name]
        return self._free_channels if name == "free_channels" else self._loads[1][name]

    def _peer(self, name: str) -> Column:
        if name == "mask":
            return self._peer("rate_bps") > 0
        column = self._peers[survey.PEER_COLUMNS.index(name)]
        return column.astype(int) if name in ("target", "device") else column

    @cached_property
    def _peers(self) -> Floats:
        columns = np.zeros((len(survey.PEER_COLUMNS), len(self._tasks), self._watch.system.peers * self._linked))
        columns[0], columns[1] = LOCAL, NONE
        if columns.size:
            survey.fill_peers(self._watch.state, self._tasks, columns)
        return columns

    @cached_property
    def _held(self) -> Flags:
        return self._watch.state.services.holdings["held"].copy().T

    @cached_property
    def _reach(self) -> Columns:
        return self._watch.reach()

    @cached_property
    def _disturbances(self) -> Columns:
        shape = self._frame[0].rows, NEAR_CELLS * self._watch.system.radio.interference
        sites, ratios = np.empty(shape, np.int32), np.empty(shape)
        if sites.size:
            survey.fill_disturbances(self._watch.state, sites, ratios)
        return {"disturbed_sites": sites, "disturbance": ratios}

    @cached_property
    def _loads(self) -> tuple[Columns, Columns]:
        return self._watch.loads()

    @cached_property
    def _queues(self) -> FloatGrid:
        queues = np.empty((len(survey.QUEUES), self._frame[0].rows))
        survey.fill_queues(self._watch.state, queues)
        return queues

    @cached_property
    def _free_channels(self) -> Ints:
        watch, channels = self._watch, self._watch.system.radio.channels
        free = np.empty(len(watch.site_up) if channels else 0, np.int32)
        if channels:
            survey.fill_free_channels(watch.state, watch.channels.competing, channels, free)
        return free
