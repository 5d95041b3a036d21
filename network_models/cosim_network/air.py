"""What the UAVs' flight does to the radio, the backhaul and the servers."""

import numpy as np

from cosim_network.kernel.driver import Kernel
from cosim_network.kernel.state import LANDED, TOOK_OFF, TURNED_HOME
from cosim_network.kernel.survey import fill_spent_j
from cosim_network.memory import NONE, Flags, FloatGrid, Floats, IntGrid, rows_of
from cosim_network.observations import System
from cosim_network.radio.interference import other_columns
from cosim_network.radio.nearest import fill
from cosim_network.radio.path_loss import Paths, friis
from cosim_network.radio.state import FlightPath
from cosim_network.tables import Column
from cosim_network.uavs import Fleet, UavSettings


class Air:
    """Keeps the kernel in step with a fleet."""

    def __init__(self, settings: UavSettings, system: System, kernel: Kernel) -> None:
        self._settings, self._system, self._kernel, self._state = settings, system, kernel, kernel.state
        self._sites = np.arange(self._state.first_uav, len(system.site_xy_m), dtype=np.int32)
        self._servers = np.arange(system.ground_servers, system.servers, dtype=np.int32)
        self.fleet = Fleet(settings, system.site_xy_m[self._sites], system.bounds_m)
        # The UAVs take the channels in turn. Each has a row of the others on its own, filled up with NONE.
        own, channels = np.arange(settings.count)[:, None], system.radio.reuse_channels
        others = own % channels + np.arange(0, settings.count, channels)
        self._on_channel = np.where((others == own) | (others >= settings.count), NONE, others)
        self._unheard_m = np.where(self._on_channel < 0, np.inf, 0)

    @property
    def site_xy_m(self) -> FloatGrid:
        """Where every site is now."""
        return np.vstack([self._system.site_xy_m[: self._state.first_uav], self.fleet.xy_m])

    def catch_up(self) -> None:
        """Bring the fleet up to now."""
        spent_j = np.empty(len(self._servers))
        fill_spent_j(self._state, self._servers, spent_j)
        self.fleet.catch_up(self._state.now_s, spent_j)

    def begin_frame(self, length_s: float) -> None:
        """Let UAVs take off, turn home and land, and let each device look for the nearest anew."""
        state, radio = self._state, self._state.radio
        self.catch_up()
        changes = self.fleet.begin_frame(length_s, state.nodes["assigned"][self._servers] > 0)
        for kind, changed in zip((TOOK_OFF, TURNED_HOME, LANDED), changes, strict=True):
            if changed.any():
                self._kernel.log(kind, origin=self._sites[changed], server=self._servers[changed])
        self.launch()
        small_cells = np.append(np.arange(radio.first_station, dtype=np.int32), self._sites)
        x_m, y_m = self.site_xy_m[small_cells].T.copy()
        fill(radio.rsus, small_cells, x_m, y_m, len(small_cells))
        if len(radio.victims):
            place_m = self.fleet.xy_m @ [1, 1j]
            nearest = np.argsort(abs(place_m[self._on_channel] - place_m[:, None]) + self._unheard_m, kind="stable")
            others = np.take_along_axis(self._on_channel, nearest[:, : radio.victims.shape[1]], 1)
            radio.victims[self._sites] = NONE
            radio.victims[self._sites, : others.shape[1]] = np.where(others < 0, NONE, others + state.first_uav)
        radio.search_again = state.links_changed = True

    def launch(self) -> None:
        """Hand the fleet's places and velocities to the radio."""
        (x_m, y_m), (east_mps, north_mps) = self.fleet.xy_m.T, self.fleet.velocity_mps.T
        self._state.radio.flights = rows_of(
            FlightPath, len(x_m), time_s=self._state.now_s, x_m=x_m, y_m=y_m, east_mps=east_mps, north_mps=north_mps
        )

    def anchor(self, site_up: Flags, ground_hops: IntGrid) -> IntGrid:
        """Link each UAV to the nearest working site on the ground, and return the hops between any two sites."""
        state, site_xy_m, uavs = self._state, self._system.site_xy_m, slice(self._state.first_uav, None)
        working, hops, routers = np.flatnonzero(site_up[: state.first_uav]), ground_hops.copy(), state.routers[uavs]
        routers["anchor"], routers["air_bps"] = NONE, 0
        if len(working):
            away_m = abs(site_xy_m[working] @ [1, 1j] - (self.fleet.xy_m @ [1, 1j])[:, None])
            ground, ground_m = working[away_m.argmin(axis=1)], away_m.min(axis=1)
            linked, rise_m = ~routers["failed"], state.radio.sites["rise_m"]
            rate_bps = self._backhaul_bps(ground_m, np.hypot(ground_m, rise_m[uavs] - rise_m[ground]).clip(1))
            routers["anchor"], routers["air_bps"] = np.where(linked, ground, NONE), linked * rate_bps
            hops[uavs] = np.where((hops[ground] >= 0) & linked[:, None], hops[ground] + 1, NONE)
            hops[:, uavs] = np.where((hops[:, ground] >= 0) & linked, hops[:, ground] + 1, NONE)
            hops[self._sites, self._sites] = 0
        return hops

    def _backhaul_bps(self, ground_m: Floats, distance_m: Floats) -> Floats:
        """A downlink's rate in free space."""
        radio, bandwidth_hz = self._system.radio, self._settings.backhaul_bandwidth_hz
        loss_db = friis(Paths(distance_m, ground_m, np.ones(len(ground_m), bool), 0, 0, radio.frequency_hz))
        received_w = radio.site_power_w * 10 ** ((radio.antenna_gain_db - loss_db) / 10)
        shannon = np.log1p(received_w / (self._state.radio.noise_w_per_hz * bandwidth_hz)) / np.log(2)
        per_hz = np.minimum(shannon, radio.max_spectral_efficiency_bps_hz or np.inf)
        return radio.downlink_efficiency * per_hz * bandwidth_hz

    def columns(self) -> dict[str, Column]:
        """Those of `Uavs`."""
        fleet, routers = self.fleet, self._state.routers[self._sites]
        motion = dict(zip(("x_m", "y_m", "east_mps", "north_mps"), (*fleet.xy_m.T, *fleet.velocity_mps.T), strict=True))
        links = {"anchor": routers["anchor"].astype(np.int32), "backhaul_bps": routers["air_bps"]}
        return (
            motion
            | links
            | {"site": self._sites, "server": self._servers, "state": fleet.state, "battery_j": fleet.battery_j}
        )


def itself_first(neighbours: IntGrid) -> IntGrid:
    """Rows of each point's nearest points, in which another one on the same spot may have come before it."""
    if (neighbours[:, 0] == np.arange(len(neighbours))).all():
        return neighbours
    others = np.take_along_axis(neighbours, other_columns(neighbours), 1)
    return np.column_stack([np.arange(len(neighbours)), others]).astype(np.int32)
