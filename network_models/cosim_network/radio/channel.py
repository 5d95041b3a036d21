"""One step of the radio: candidates, loss, shadowing, association, interference, fading, rates."""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from cosim_network.radio.association import associate, hold_serving, in_range, recall
from cosim_network.radio.buildings import Buildings
from cosim_network.radio.fading import Shadowing, faded
from cosim_network.radio.interference import Interference
from cosim_network.radio.nearest import SiteGrid
from cosim_network.radio.path_loss import PathLoss
from cosim_network.radio.propagation import Propagation, choose_model
from cosim_network.radio.settings import RadioSettings
from cosim_network.randomness import Key, fold, key_of


class Links(NamedTuple):
    """A row per device. Columns are its nearest RSUs, by distance, and last its nearest base station."""

    site: np.ndarray
    """-1 where there is none."""
    sinr: np.ndarray
    """Linear, at `device_power_w` over the site's whole band; 0 out of range."""
    rate_bps: np.ndarray
    """Uplink rate with the whole band; 0 where the link is unusable."""
    serving: np.ndarray
    """The column of the serving link, or -1."""
    serving_site: np.ndarray
    previous_site: np.ndarray
    """The serving site in the previous update; -1 if there was none or the device is new."""
    downlink_bps: np.ndarray
    """From the serving site, with its whole band."""
    distance_m: np.ndarray
    """On the ground; infinite where there is no site."""


class _Tier(NamedTuple):
    """The RSUs, or the base stations."""

    sites: np.ndarray
    grid: SiteGrid
    paths: Propagation
    range_m: float
    first_column: int
    nearest_columns: int
    stop_column: int


class Channel:
    """The links between moving devices and fixed sites. RSUs come before base stations.

    `path_loss` and `base_station_path_loss` are the user's functions, where the settings name any.
    The buildings are rings as `Buildings` takes them, and may be empty.
    `bandwidth_hz` and `noise_w` have an entry per site, and `links` is the number of columns of `Links`.
    """

    def __init__(
        self,
        settings: RadioSettings,
        site_xy_m: np.ndarray,
        is_base_station: np.ndarray,
        building_vertices_m: np.ndarray,
        building_starts: np.ndarray,
        seed: int,
        path_loss: PathLoss | None = None,
        base_station_path_loss: PathLoss | None = None,
    ) -> None:
        self.settings = settings
        self._site_xy_m = np.array(site_xy_m, np.float64, order="C").reshape(-1, 2)
        is_base_station = np.asarray(is_base_station, bool)
        self._rsus = int((~is_base_station).sum())
        if len(is_base_station) != len(self._site_xy_m) or is_base_station[: self._rsus].any():
            raise ValueError("is_base_station needs an entry per site, with the RSUs first")
        self.links = min(settings.links, self._rsus) + 1

        station_hz = settings.base_station_bandwidth_hz or settings.bandwidth_hz
        self.bandwidth_hz = np.where(is_base_station, station_hz, settings.bandwidth_hz)
        noise_dbw_hz = settings.noise_density_dbm_hz - 30 + settings.noise_figure_db
        self.noise_w = _linear(noise_dbw_hz) * self.bandwidth_hz
        self._antenna_gain = _linear(settings.antenna_gain_db)
        self._lossless_snr = settings.device_power_w * self._antenna_gain / self.noise_w
        min_snr_db = -math.inf if settings.min_snr_db is None else settings.min_snr_db
        self._max_loss_db = 10 * np.log10(self._lossless_snr) - min_snr_db
        self._min_gain = 10 ** (-self._max_loss_db / 10)
        self._rician_k = _linear(settings.rician_k_db) if settings.fading == "rician" else 0.0

        buildings = None
        if settings.line_of_sight == "buildings" and len(building_vertices_m):
            buildings = Buildings(building_vertices_m, np.asarray(building_starts))
        self._tiers = self._make_tiers(buildings, path_loss, base_station_path_loss)
        self._interference = [
            Interference(self._site_xy_m, tier.sites, settings.reuse_channels, tier.paths, settings.shadowing)
            for tier in self._tiers
            if settings.interference and len(tier.sites) > settings.reuse_channels
        ]
        self._sight_key = key_of(seed, "line of sight")
        self._shadowing_key = key_of(seed, "shadowing")
        self._fading_key = key_of(seed, "fading")
        self._interference_key = key_of(seed, "interference")
        self._last_device = self._last_site = np.empty(0, np.int32)
        rsus, stations = self._tiers
        self._shadowing = Shadowing(rsus.paths.model, stations.paths.model, self.links + 1)

    def update(
        self,
        step: int,
        device: np.ndarray,
        key: np.ndarray,
        x_m: np.ndarray,
        y_m: np.ndarray,
        radiated_w: np.ndarray,
        site_on: np.ndarray,
    ) -> Links:
        """The links of the devices present in this step, which may come in any order.

        `device` (int32) identifies a device from step to step, and `key` (uint64) seeds its draws.
        `radiated_w` is the mean power that it sent over the previous step. A site that is not on is
        left out, and the next nearest takes its place.
        """
        settings = self.settings
        devices = len(device)
        if not devices == len(key) == len(x_m) == len(y_m) == len(radiated_w):
            raise ValueError("device, key, x_m, y_m and radiated_w need an entry per device")
        if len(site_on) != len(self._site_xy_m):
            raise ValueError("site_on needs an entry per site")
        last_row, previous_site = recall(device, self._last_device, self._last_site)

        shape = (devices, self.links + 1)
        candidate, ground_m = np.empty(shape, np.int32), np.empty(shape)
        for tier in self._tiers:
            tier.grid.nearest(site_on, x_m, y_m, candidate, ground_m, tier.first_column, tier.nearest_columns)
        hold_serving(candidate, ground_m, previous_site, x_m, y_m, self._site_xy_m, site_on, self._rsus)

        loss_db, clear = np.empty(shape), np.empty(shape, bool)
        loss_db.fill(np.inf)
        for sites, _, paths, range_m, first, _, stop in self._tiers:
            if len(sites):
                flat, *geometry = in_range(candidate, ground_m, first, stop, range_m, paths.rise_m)
                if len(flat):
                    found = paths.loss_db(self._sight_key, x_m, y_m, *geometry)
                    loss_db.ravel()[flat], clear.ravel()[flat] = found
        if settings.shadowing:
            step_key = Key(fold(self._shadowing_key, step))
            self._shadowing.add_to(loss_db, clear, candidate, step_key, key, x_m, y_m, last_row)

        hysteresis_db = settings.handover_hysteresis_db
        site, distance_m, gain, clear, serving, serving_site = associate(
            candidate, ground_m, loss_db, clear, previous_site, self._max_loss_db, hysteresis_db
        )
        self._last_device, self._last_site = device.copy(), serving_site.copy()

        floor_w = self.noise_w
        for cells in self._interference:
            keys = (self._sight_key, Key(fold(self._interference_key, step)), key)
            received_w = cells.received_w(*keys, x_m, y_m, radiated_w, site_on, serving_site, site, gain)
            floor_w = floor_w + self._antenna_gain * received_w
        fast_gain = gain
        if settings.fading != "none":
            fast_gain = faded(gain, clear, site, Key(fold(self._fading_key, step)), key, self._rician_k)

        sinr, rate_bps, downlink_bps = _rates(
            *(site, serving, gain, fast_gain, self._min_gain, self.bandwidth_hz, self.noise_w, floor_w),
            settings.device_power_w * self._antenna_gain,
            settings.site_power_w * self._antenna_gain,
            settings.max_spectral_efficiency_bps_hz or math.inf,
        )
        return Links(site, sinr, rate_bps, serving, serving_site, previous_site, downlink_bps, distance_m)

    def _make_tiers(
        self, buildings: Buildings | None, rsu_loss: PathLoss | None, station_loss: PathLoss | None
    ) -> tuple[_Tier, _Tier]:
        settings, xy_m, links = self.settings, self._site_xy_m, self.links
        rsu_model = station_model = choose_model(settings, settings.path_loss, rsu_loss)
        if station_loss or settings.base_station_path_loss not in (None, settings.path_loss):
            station_model = choose_model(settings, settings.base_station_path_loss or "", station_loss)
        to_rsus = Propagation(settings, rsu_model, settings.rsu_height_m, xy_m, buildings)
        to_stations = Propagation(settings, station_model, settings.base_station_height_m, xy_m, buildings)
        rsus, stations = np.split(np.arange(len(xy_m)), [self._rsus])
        station_range_m = settings.base_station_range_m
        return (
            _Tier(rsus, SiteGrid(xy_m, rsus), to_rsus, settings.rsu_range_m, 0, links - 1, links),
            _Tier(stations, SiteGrid(xy_m, stations), to_stations, station_range_m, links, 1, links + 1),
        )


def _linear(decibels: float) -> float:
    return 10 ** (decibels / 10)


@njit(cache=True)
def shannon_bps(bandwidth_hz: float, sinr: float, max_efficiency: float) -> float:
    """The Shannon rate, at no more than `max_efficiency` bit/s per hertz (inf for no cap)."""
    return bandwidth_hz * min(math.log2(1.0 + sinr), max_efficiency)


@njit(cache=True)
def _rates(
    site: np.ndarray,
    serving: np.ndarray,
    gain: np.ndarray,
    fast_gain: np.ndarray,
    min_gain: np.ndarray,
    bandwidth_hz: np.ndarray,
    noise_w: np.ndarray,
    floor_w: np.ndarray,
    device_w: float,
    site_w: float,
    max_efficiency: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each link's SINR and uplink rate, and each device's downlink rate. `floor_w` adds interference."""
    sinr, rate_bps, downlink_bps = np.zeros(site.shape), np.zeros(site.shape), np.zeros(len(site))
    for row in range(len(site)):
        for link in range(site.shape[1]):
            if gain[row, link] == 0:
                continue
            to = site[row, link]
            sinr[row, link] = device_w * fast_gain[row, link] / floor_w[to]
            if link == serving[row] or gain[row, link] >= min_gain[to]:
                rate_bps[row, link] = shannon_bps(bandwidth_hz[to], sinr[row, link], max_efficiency)
            if link == serving[row]:
                snr = site_w * fast_gain[row, link] / noise_w[to]
                downlink_bps[row] = shannon_bps(bandwidth_hz[to], snr, max_efficiency)
    return sinr, rate_bps, downlink_bps
