"""The network side of a run: radio, backhaul and servers around the kernel, a step at a time."""

import math
from collections import deque
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from cosim_network.actions import ActionError, Migration, Offloading, checked_shares, column
from cosim_network.infrastructure import ObservationSettings
from cosim_network.kernel.driver import Kernel, StepRecord
from cosim_network.kernel.state import WAITING
from cosim_network.kernel.survey import survey
from cosim_network.observations import Access, Cells, Devices, Flags, Floats, Ints, Servers, System
from cosim_network.radio.channel import Channel, Links
from cosim_network.randomness import Key, fold, key_of
from cosim_network.routing import routes
from cosim_network.workload.tasks import Tasks


class Network:
    """Each step: `set_outages`, `place`, `connect`, `access`, `admit`, `migrate`, `advance`."""

    def __init__(
        self, system: System, settings: ObservationSettings, channel: Channel, backhaul: Any, seed: int
    ) -> None:
        self.system, self._channel, self._backhaul = system, channel, backhaul
        self._migration_key = key_of(seed, "migration")
        sites = len(system.site_xy_m)
        self._rsus = sites - int(system.is_base_station.sum())
        self._weights = np.array(settings.load_weights) / sum(settings.load_weights)
        range_m = np.where(system.is_base_station, system.radio.base_station_range_m, system.radio.rsu_range_m)
        self._circles_m = np.column_stack([system.site_xy_m, range_m])

        self.server_site = spread(system.site_xy_m[: self._rsus], system.servers)
        self.kernel = Kernel(system, self.server_site, channel.bandwidth_hz)
        self._cpu_hz = self.kernel.servers["rate"].copy()
        edge = system.compute.edge
        self._capacity = np.empty((3, system.servers))
        self._capacity[:] = self._cpu_hz
        self._capacity[1], self._capacity[2] = edge.buffer_tasks or math.inf, edge.memory_bits or math.inf
        self._capacity *= system.step_s
        self._back_online_s = np.zeros(system.servers)
        self.now_s, self._admitted = 0.0, False
        self.set_outages(np.zeros(sites + len(backhaul), bool))
        self._index_servers()

        delay_steps = math.ceil(round(settings.staleness_s / system.step_s, 9))
        self._seen_load: deque[tuple[Servers, Floats]] = deque(maxlen=delay_steps + 1)
        self._seen_airtime_s = deque([np.zeros(sites)], delay_steps + 1)
        idle = np.zeros(sites + system.servers)
        self._measure(StepRecord(None, None, idle, idle, idle, idle))

    @property
    def servers(self) -> Servers:
        """The servers as the last step ended."""
        return self._seen_load[-1][0]

    def start_at(self, time_s: float) -> None:
        """Set the clock, before the first step."""
        self.now_s = time_s
        self.kernel.start_at(time_s)

    def set_outages(self, down: Flags) -> None:
        """Take these sites and links (numbered after the sites) out of service, and bring the rest back."""
        sites = len(self._circles_m)
        self.site_up = ~down[:sites]
        working = ~down[sites:] & self.site_up[self._backhaul].all(axis=1)
        next_site, self.hops = routes(sites, self._backhaul[working])
        self.kernel.set_routes(next_site, self.hops)

    def place(self, sites: Any) -> list[tuple[int, int, int]]:
        """Move the servers to these RSUs, and return each move as (server, from, to)."""
        wanted = column("site", sites, self.server_site.shape, whole=True)
        moved = np.flatnonzero(wanted != self.server_site).tolist()
        if not moved:
            return []
        if not 0 <= wanted.min() <= wanted.max() < self._rsus or len(set(wanted.tolist())) < len(wanted):
            raise ActionError(f"`site` must name different RSUs from 0 to {self._rsus - 1}, not {wanted.tolist()}")
        moves = [(server, int(self.server_site[server]), int(wanted[server])) for server in moved]
        for server, _, site in moves:
            self.kernel.move_server(server, site)
        self._back_online_s[moved] = self.now_s + self.system.placement.downtime_s
        self.server_site = wanted.astype(np.int32)
        self._index_servers()
        return moves

    def connect(self, step: int, devices: Devices, device_key: Any) -> Links:
        """Work out the step's links, and let the kernel carry on over them."""
        site_on = self.site_up & self._has_server if self.system.radio.access == "direct" else self.site_up
        radiated_w = self.kernel.radiated_j[devices.device] / self.system.step_s
        links = self._channel.update(step, devices.device, device_key, devices.x_m, devices.y_m, radiated_w, site_on)
        self.handed_over = (links.serving_site != links.previous_site) & (links.previous_site >= 0)
        self._devices, self._links = devices, links
        self.kernel.open_step(devices, links, self.handed_over, ~self.site_up[self.server_site])
        return links

    def access(self) -> Access:
        """What each device can reach over this step's links. Call it once a step."""
        access, airtime_backlog_s = survey(self.kernel.state, self._devices, self._cell_servers, self._circles_m)
        self._seen_airtime_s.append(airtime_backlog_s)
        return access

    def as_seen(self) -> tuple[Servers, Cells]:
        """The servers and cells as agents see them, with a load that may be stale."""
        then, bandwidth_use = self._seen_load[0]
        servers = then._replace(**self._standing())
        if self._admitted:
            servers = servers._replace(backlog_cycles=then.backlog_cycles + self.kernel.servers["offered"])
        return servers, Cells(self.site_up, self._cell_servers, bandwidth_use, self._seen_airtime_s[0])

    def admit(self, tasks: Tasks, action: Offloading, step: int) -> None:
        """Start tasks on their way, by a checked action."""
        self.kernel.admit(tasks, action, step)
        self._admitted = True

    def migrate(self, action: Any, step: int) -> None:
        """Let this step's tasks migrate by these shares."""
        action = action if isinstance(action, Migration) else Migration(action)
        shape = self._neighbours.shape
        waiting = None if action.waiting is None else checked_shares("waiting", action.waiting, shape)
        key = Key(fold(self._migration_key, step))
        self.kernel.migrate(self._neighbours, checked_shares("arriving", action.arriving, shape), waiting, key)

    def advance(self, until_s: float) -> StepRecord:
        """Simulate the rest of the step."""
        record = self.kernel.advance(until_s)
        self.now_s, self._admitted = until_s, False
        self._measure(record)
        return record

    def drain(self, duration_s: float) -> StepRecord:
        """Let the work in flight finish with everything frozen as it is; what takes longer is unfinished."""
        nobody = np.zeros(len(self.handed_over), bool)
        self.kernel.open_step(self._devices, self._links, nobody, ~self.site_up[self.server_site])
        return self.kernel.advance(self.now_s + duration_s, last=True)

    def _index_servers(self) -> None:
        xy_m, servers = self.system.site_xy_m, self.system.servers
        nearest = KDTree(xy_m[self.server_site]).query(xy_m, range(1, self.system.candidates + 1))[1]
        self._cell_servers = np.where(nearest < servers, nearest, -1).astype(np.int32)
        self._neighbours = self._cell_servers[self.server_site]
        self._has_server = np.zeros(len(xy_m), bool)
        self._has_server[self.server_site] = True

    def _standing(self) -> dict[str, Any]:
        """The columns of `Servers` that are never stale."""
        return {
            "site": self.server_site,
            "cpu_hz": self._cpu_hz,
            "up": self.site_up[self.server_site],
            "offline_s": np.maximum(self._back_online_s - self.now_s, 0),
            "neighbours": self._neighbours,
        }

    def _measure(self, record: StepRecord) -> None:
        sites, servers = len(self._circles_m), self.kernel.servers
        bandwidth_use = np.minimum(record.served[:sites] / self.system.step_s, 1)
        use = np.empty((4, len(servers)))
        use[0], use[1], use[2] = (record.served[sites:], record.waiting_task_s[sites:], record.held_bit_s[sites:])
        use[:3] /= self._capacity
        use[3] = bandwidth_use[self.server_site]
        use = use.clip(0, 1)
        measured = Servers(
            **self._standing(),
            backlog_cycles=np.maximum(servers["backlog"].round(), 0),
            arrived_cycles=record.offered_cycles[sites:],
            waiting_tasks=servers["count"][:, WAITING].copy(),
            cpu_use=use[0],
            queue_use=use[1],
            memory_use=use[2],
            bandwidth_use=use[3],
            load=self._weights @ use,
        )
        self._seen_load.append((measured, bandwidth_use))


def spread(xy_m: Floats, count: int) -> Ints:
    """`count` of these sites, each serving an equal area: k-means from far-apart sites, snapped to sites."""
    if count >= len(xy_m):
        return np.arange(len(xy_m), dtype=np.int32)
    from scipy.cluster.vq import kmeans2
    from scipy.optimize import linear_sum_assignment
    from scipy.spatial.distance import cdist

    seeds = [0]
    distance_m = np.full(len(xy_m), np.inf)
    while len(seeds) < count:
        distance_m = np.minimum(distance_m, cdist(xy_m, xy_m[seeds[-1:]])[:, 0])
        seeds.append(int(distance_m.argmax()))
    centres_m = kmeans2(xy_m, xy_m[seeds], minit="matrix")[0]
    return np.sort(linear_sum_assignment(cdist(centres_m, xy_m))[1]).astype(np.int32)
