"""The network side of a run: the kernel, and the outages, routes and placement around it."""

import math
import weakref

import numpy as np
from numpy.typing import ArrayLike

from cosim_network.actions import ActionError, Caching, Flight, Following, Migration, checked_shares, column
from cosim_network.air import Air, itself_first
from cosim_network.compiling import address_of, include
from cosim_network.estimating import Rule
from cosim_network.infrastructure import ObservationSettings
from cosim_network.kernel import backhaul, changes
from cosim_network.kernel.batteries import count_all_time, forget_ages
from cosim_network.kernel.caches import prefetch
from cosim_network.kernel.driver import Kernel
from cosim_network.kernel.state import (
    BY_FREQUENCY,
    BY_RECENCY,
    BY_SCORE,
    LINK_DOWN,
    LINK_UP,
    MOVED,
    SITE_DOWN,
    SITE_UP,
    SPLIT,
)
from cosim_network.memory import Flags, FloatGrid, Floats, IntGrid, Ints
from cosim_network.observations import Devices, Observation, Point, System
from cosim_network.radio.building import RadioPlan
from cosim_network.radio.nearest import empty_grid, fill, search_all
from cosim_network.randomness import key_of
from cosim_network.routing import Routes
from cosim_network.uavs import CHARGING, FLYING
from cosim_network.watching import Instant, Watch
from cosim_network.workload.tasks import Tasks

_KEEPING = {"lru": BY_RECENCY, "lfu": BY_FREQUENCY}


class Network:
    """Everything that changes the kernel goes through here, so that observations from before stay as they were.

    `site_cpu_hz` is the speed of a server that starts on each site, or NaN for the scenario's.
    """

    def __init__(
        self,
        system: System,
        settings: ObservationSettings,
        radio: RadioPlan,
        links: IntGrid,
        site_cpu_hz: Floats,
        seed: int,
    ) -> None:
        self.system, self._backhaul = system, links
        self._rsus = int((~system.is_base_station).sum())
        self._down = np.zeros(len(system.site_xy_m) + len(links), bool)
        self._routes = Routes(len(system.site_xy_m), links)
        self._idle_servers, self._totals = (0.0, 0), dict[str, float]()
        self._lent: list[weakref.ref[Instant]] = []
        self.watch = Watch(system, settings)
        self.kernel = Kernel(system, radio.radio(seed), radio.sidelink(system.bounds_m), self.watch.remembered_updates)
        self.state = self.kernel.state
        self.state.migration_key, self.state.harvest_key = key_of(seed, "migration"), key_of(seed, "harvest")
        self._splits = system.radio.sharing == "split" or SPLIT in self.state.nodes["sharing"][: system.servers]
        self.watch.attach(self.state)
        self._air = Air(system.uavs, system, self.kernel) if system.uavs else None
        sites = spread(system.site_xy_m[: self._rsus], system.ground_servers)
        self.kernel.set_server_speeds(site_cpu_hz[sites])
        sites = np.append(sites, np.arange(self.state.first_uav, len(system.site_xy_m), dtype=np.int32))
        corners_m = system.site_xy_m.min(axis=0), system.site_xy_m.max(axis=0)
        self._server_grid = empty_grid(*corners_m, system.servers, system.candidates)
        self._route()
        self._stand(sites)

    def instant(self) -> Instant:
        """The present, for as long as the caller keeps it."""
        instant = Instant(self.watch)
        self._lent.append(weakref.ref(instant))
        return instant

    def observe(self, point: Point, tasks: Tasks) -> Observation:
        """What an agent sees now. Each column is worked out when it is first read, or else when time moves on."""
        observation = self.instant().observation(point, tasks)
        if point == "placement" and self._air:  # the UAVs' servers are not for it to place
            ground = self.system.ground_servers
            on_rsus = self.system._replace(servers=ground, uavs=None)
            return observation._replace(servers=observation.servers.take(np.arange(ground)), system=on_rsus)
        return observation

    def move(self, now: Devices, then: Devices, after_s: float) -> None:
        """Put these devices on the map, bound for where they are `then`."""
        self._settle_observations()
        self.watch.follow(now, self.kernel.move(now, then, after_s))
        if now.parked.any() and not any(kind.while_parked for kind in self.system.types.values()):
            forget_ages(self.state, now.device[now.parked])
        if self._air:
            self._air.begin_frame(after_s)
            self._stand(self.watch.server_site)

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
        self.catch_up()
        self._stand(self.watch.server_site)

    def place(self, sites: ArrayLike) -> float:
        """Move the servers to these RSUs, and return what that costs."""
        system, current = self.system, self.watch.server_site[: self.system.ground_servers]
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
        self._stand(np.append(wanted, self.watch.server_site[len(wanted) :]).astype(np.int32))
        return float(
            system.placement.cost_per_m * np.hypot(*(system.site_xy_m[wanted] - system.site_xy_m[current]).T).sum()
        )

    def migrate(self, action: Migration | ArrayLike) -> None:
        """Let this step's tasks migrate by these shares."""
        include(backhaul)
        arriving, waiting = action if isinstance(action, Migration) else Migration(action)
        state, shape = self.state, (self.system.servers, self.system.candidates)
        state.migration_shares = checked_shares("arriving", arriving, shape)
        if waiting is not None:
            self._settle_observations()
            changes.migrate_waiting(state, checked_shares("waiting", waiting, shape))

    def fly(self, action: Flight | ArrayLike) -> None:
        """Set the UAVs' velocities until the next such call."""
        assert self._air
        count = len(self._air.fleet.state)
        east_mps, north_mps = action if isinstance(action, Flight) else column("velocity", action, (count, 2)).T
        self._air.fleet.steer(
            np.column_stack([column("east_mps", east_mps, (count,)), column("north_mps", north_mps, (count,))])
        )
        self._air.launch()
        self.watch.track(self._air.columns())

    def cache(self, action: Caching | ArrayLike) -> None:
        """Set what the servers keep services by, and fetch some."""
        (keep, fetch), services = action if isinstance(action, Caching) else Caching(action), self.state.services
        if isinstance(keep, str) and keep not in _KEEPING:
            raise ActionError(f"`keep` is lru, lfu or scores, not {keep!r}")
        if not isinstance(keep, str):
            services.holdings["score"] = column("keep", keep, services.demand.shape).T
        services.keeps = _KEEPING[keep] if isinstance(keep, str) else BY_SCORE
        if fetch is not None:
            self._settle_observations()
            service, server = np.nonzero(column("fetch", fetch, services.demand.shape) != 0)
            score = services.holdings["score"][server, service] * (services.keeps == BY_SCORE)
            prefetch(self.state, np.column_stack([server, service])[np.argsort(-score, kind="stable")].astype(np.int32))

    def follow(self, action: Following | ArrayLike) -> None:
        """Set when users' states follow them. One value for all also holds for devices that appear later."""
        max_hops, services = action.max_hops if isinstance(action, Following) else action, self.state.services
        present = self.state.radio.present
        services.users["follow_hops"][present] = column("max_hops", max_hops, present.shape)
        if np.ndim(max_hops) == 0:
            services.users["follow_hops"], services.follow_hops = math.nan, column("max_hops", max_hops, ()).item()

    def catch_up(self) -> None:
        """Bring up to date what moves on between the kernel's events."""
        if self._air:
            self._air.catch_up()
            self.watch.track(self._air.columns())

    def follow_rule(self, rule: Rule | None) -> None:
        """Let the kernel take the decisions from now on by this rule, or else pause for each."""
        state = self.state
        state.rule = address_of(rule.decide, state, state.batch) if rule else 0
        if rule:
            rule.install(state)

    def begin_step(self) -> None:
        """Once the decisions at a step's start are taken."""
        if self._splits:
            self._settle_observations()
            changes.divide_anew(self.state)

    def advance(self, until_s: float, deciding: bool = True) -> bool:
        """As `Kernel.advance`."""
        if self._lent:
            self._settle_observations()
        return self.kernel.advance(until_s, deciding)

    def step_sums(self) -> dict[str, float]:
        """Since the last call: energy that no task pays for, the bits of the services fetched, and the devices'
        summed age, `age_area`, with its time, `aged_s`."""
        state, fleet = self.state, self._air.fleet if self._air else None
        count_all_time(state)
        self._count_idle_servers()
        totals = {name: getattr(state, name) for name in ("idle_energy_j", "age_area", "aged_s")}
        totals["idle_energy_j"] += fleet.idle_energy_j if fleet else 0.0
        totals |= {
            "flight_energy_j": fleet.flight_energy_j if fleet else 0.0,
            "fetched_bits": state.services.fetched_bits,
        }
        before, self._totals = self._totals, totals
        return {name: total - before.get(name, 0.0) for name, total in totals.items()}

    def freeze(self) -> None:
        """Update the links once more, and then never again. What waits for a decision gets it at once."""
        state = self.state
        state.update_s, state.links_changed, state.decision_interval_ns = math.inf, True, 0
        state.frozen_s = state.now_s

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
        self._routes.update(working)
        self.state.next_site = self._routes.next_site

    def _stand(self, server_site: Ints) -> None:
        """Put the servers on these sites, of which some may be down or in the air."""
        state, system, site_up = self.state, self.system, ~self._down[: len(self.system.site_xy_m)]
        site_xy_m, leaving = system.site_xy_m, np.zeros(system.servers, bool)
        if air := self._air:
            site_xy_m, state.routers["failed"] = air.site_xy_m, ~site_up
            site_up[state.first_uav :] &= air.fleet.state != CHARGING
            leaving[system.ground_servers :] = air.fleet.state != FLYING
        state.hop_count = air.anchor(site_up, self._routes.hops) if air else self._routes.hops
        state.hop_count.flags.writeable = False
        if air or server_site is not self.watch.server_site:
            numbers = np.arange(system.servers, dtype=np.int32)
            fill(self._server_grid, numbers, site_xy_m[server_site, 0], site_xy_m[server_site, 1], system.servers)
            state.cell_servers = search_all(self._server_grid, site_xy_m)
            state.cell_servers[server_site] = itself_first(state.cell_servers[server_site])
        self._count_idle_servers()
        servers, down = state.nodes[: system.servers], ~site_up[server_site]
        self._idle_servers = state.now_s, int((~down[: system.ground_servers]).sum())
        servers["site"], servers["down"], servers["closed"] = server_site, down, down | leaving
        for server in np.flatnonzero(down).tolist():
            changes.fail_server(state, server)
        site_on = site_up & (np.bincount(server_site, minlength=len(site_up)) > 0) if state.direct_access else site_up
        state.radio.search_again |= not np.array_equal(site_on, state.radio.site_on)
        state.radio.site_on, state.links_changed = site_on, True
        self.watch.stand(server_site, site_up)
        if air:
            self.watch.track(air.columns())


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
