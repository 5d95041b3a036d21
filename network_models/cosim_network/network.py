"""The network side of a run: the kernel, and the outages, routes and placement around it."""

import math
import weakref

import numpy as np
from numpy.typing import ArrayLike

from cosim_network.actions import ActionError, Migration, checked_shares, column
from cosim_network.compiling import address_of
from cosim_network.estimating import Rule
from cosim_network.infrastructure import ObservationSettings, each
from cosim_network.kernel import changes
from cosim_network.kernel.batteries import count_all_time
from cosim_network.kernel.driver import Kernel
from cosim_network.kernel.state import LINK_DOWN, LINK_UP, MOVED, SITE_DOWN, SITE_UP
from cosim_network.memory import Flags, FloatGrid, Floats, IntGrid, Ints
from cosim_network.observations import Devices, Observation, Point, System
from cosim_network.radio.building import RadioPlan
from cosim_network.radio.nearest import nearest_points
from cosim_network.randomness import key_of
from cosim_network.routing import routes
from cosim_network.watching import Instant, Watch
from cosim_network.workload.tasks import Tasks

_NO_SHARES = np.empty((0, 0))


class Network:
    """Everything that changes the kernel goes through here, so that observations from before stay as they were.

    `site_cpu_hz` is the speed of a server that starts on each site, or NaN for the scenario's.
    """

    def __init__(
        self,
        system: System,
        settings: ObservationSettings,
        radio: RadioPlan,
        backhaul: IntGrid,
        site_cpu_hz: Floats,
        seed: int,
    ) -> None:
        self.system, self._backhaul = system, backhaul
        self._rsus = int((~system.is_base_station).sum())
        self._down = np.zeros(len(system.site_xy_m) + len(backhaul), bool)
        self._idle_servers = 0.0, 0
        self._lent: list[weakref.ref[Instant]] = []
        self.watch = Watch(system, settings)
        self.kernel = Kernel(system, radio.radio(seed), radio.sidelink(system.bounds_m), self.watch.remembered_updates)
        self.state = self.kernel.state
        self.state.migration_key, self.state.harvest_key = key_of(seed, "migration"), key_of(seed, "harvest")
        self.watch.attach(self.state)
        sites = spread(system.site_xy_m[: self._rsus], system.servers)
        self.kernel.set_server_speeds(site_cpu_hz[sites])
        self._route()
        self._stand(sites)

    def observe(self, point: Point, tasks: Tasks) -> Observation:
        """What an agent sees now. Each column is worked out when it is first read, or else when time moves on."""
        instant = Instant(self.watch)
        self._lent.append(weakref.ref(instant))
        return instant.observation(point, tasks)

    def move(self, now: Devices, then: Devices, after_s: float) -> None:
        """Put these devices on the map, bound for where they are `then`."""
        self._settle_observations()
        self.watch.follow(now, self.kernel.move(now, then, after_s))

    def set_outages(self, down: Flags) -> None:
        """Take these sites and links (numbered after the sites) out of service, and bring the rest back."""
        before, self._down, sites = self._down, down, len(self.system.site_xy_m)
        if np.array_equal(before, down):
            return
        self._settle_observations()
        for site_kind, link_kind, changed in (
            (SITE_DOWN, LINK_DOWN, down & ~before),
            (SITE_UP, LINK_UP, before & ~down),
        ):
            ends = self._backhaul[changed[sites:]]
            self.kernel.log(site_kind, origin=np.flatnonzero(changed[:sites]))
            self.kernel.log(link_kind, origin=ends[:, 0], destination=ends[:, 1])
        self._route()
        self._stand(self.watch.server_site)

    def place(self, sites: ArrayLike) -> float:
        """Move the servers to these RSUs, and return what that costs."""
        system, current = self.system, self.watch.server_site
        wanted = column("site", sites, current.shape, whole=True)
        moved = np.flatnonzero(wanted != current)
        if not len(moved):
            return 0.0
        if not 0 <= wanted.min() <= wanted.max() < self._rsus or len(set(wanted.tolist())) < len(wanted):
            raise ActionError(f"`site` must name different RSUs from 0 to {self._rsus - 1}, not {wanted.tolist()}")
        self._settle_observations()
        self.kernel.log(MOVED, origin=current[moved], destination=wanted[moved], server=moved)
        for server in moved.tolist():
            changes.pause_server(self.state, server, float(system.placement.downtime_s))
        self._stand(wanted.astype(np.int32))
        return float(
            system.placement.cost_per_m * np.hypot(*(system.site_xy_m[wanted] - system.site_xy_m[current]).T).sum()
        )

    def migrate(self, action: Migration | ArrayLike) -> None:
        """Let this step's tasks migrate by these shares."""
        arriving, waiting = action if isinstance(action, Migration) else Migration(action)
        state, shape = self.state, (self.system.servers, self.system.candidates)
        state.migration_shares = checked_shares("arriving", arriving, shape)
        if waiting is not None:
            self._settle_observations()
            changes.review_queues(state, checked_shares("waiting", waiting, shape))

    def follow_rule(self, rule: Rule | None) -> None:
        """Let the kernel take the decisions from now on by this rule, or else pause for each."""
        state = self.state
        state.rule = address_of(rule.decide, state, state.batch) if rule else 0
        if rule:
            state.rule_parameters = rule.parameters

    def begin_step(self) -> None:
        """Once the decisions at a step's start are taken."""
        if self.system.radio.sharing == "split" or "equal_split" in each(self.system.compute.edge.discipline):
            self._settle_observations()
            changes.divide_anew(self.state)

    def advance(self, until_s: float, deciding: bool = True) -> bool:
        """As `Kernel.advance`."""
        if self._lent:
            self._settle_observations()
        return self.kernel.advance(until_s, deciding)

    def time_sums(self) -> tuple[float, float, float]:
        """Since the last call: the idle energy of devices and servers, and the devices' summed age and its time."""
        state = self.state
        count_all_time(state)
        self._count_idle_servers()
        sums, (state.idle_energy_j, state.age_area, state.aged_s) = (
            (state.idle_energy_j, state.age_area, state.aged_s),
            (0, 0, 0),
        )
        return sums

    def freeze(self) -> None:
        """Update the links once more, and then never again. What waits for a decision gets it at once."""
        state = self.state
        state.update_s, state.links_changed, state.decision_interval_ns = math.inf, True, 0

    def _settle_observations(self) -> None:
        for reference in self._lent:
            if instant := reference():
                instant.settle()
        self._lent.clear()

    def _count_idle_servers(self) -> None:
        state, (since_s, servers_up) = self.state, self._idle_servers
        state.idle_energy_j += (
            self.system.compute.edge.idle_power_w * servers_up * (state.now_s - max(since_s, state.start_s))
        )
        self._idle_servers = state.now_s, servers_up

    def _route(self) -> None:
        sites = len(self.system.site_xy_m)
        working = ~self._down[sites:] & ~self._down[self._backhaul].any(axis=1)
        self.state.next_site, self.state.hop_count = routes(sites, self._backhaul[working])
        self.state.hop_count.flags.writeable = False

    def _stand(self, server_site: Ints) -> None:
        """Put the servers on these sites, of which some may be down."""
        state, system, site_up = self.state, self.system, ~self._down[: len(self.system.site_xy_m)]
        if server_site is not self.watch.server_site:
            state.cell_servers = nearest_points(system.site_xy_m[server_site], system.site_xy_m, system.candidates)
            state.cell_servers[server_site] = _itself_first(state.cell_servers[server_site])
        self._count_idle_servers()
        self._idle_servers, servers = (state.now_s, int(site_up[server_site].sum())), state.nodes[: system.servers]
        servers["site"], servers["down"] = server_site, ~site_up[server_site]
        for server in np.flatnonzero(servers["down"]).tolist():
            changes.fail_server(state, server)
        site_on = site_up & np.isin(np.arange(len(site_up)), server_site) if state.direct_access else site_up
        state.radio.search_again |= not np.array_equal(site_on, state.radio.site_on)
        state.radio.site_on, state.links_changed = site_on, True
        self.watch.stand(server_site, site_up)


def _itself_first(neighbours: IntGrid) -> IntGrid:
    """Two servers may stand on one spot."""
    order = np.argsort(neighbours != np.arange(len(neighbours))[:, None], axis=1, kind="stable")
    return np.take_along_axis(neighbours, order, 1)


def spread(xy_m: FloatGrid, count: int) -> Ints:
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
