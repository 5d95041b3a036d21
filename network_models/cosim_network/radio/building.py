"""From a scenario's settings, sites and buildings to the radio's first state."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cosim_network.memory import NONE, Flags, FloatGrid, Floats, Ints, Longs, Rows, grown, rows_of
from cosim_network.radio import propagation, state
from cosim_network.radio.buildings import share_indoors, walls_of
from cosim_network.radio.interference import victims
from cosim_network.radio.nearest import empty_grid, grid_of
from cosim_network.radio.path_loss import Model, PathLoss
from cosim_network.radio.propagation import CELLS_PER_DECORRELATION, SHADOW_CELLS, choose_model, loss_tables
from cosim_network.radio.rates import LOWEST_DB, efficiencies
from cosim_network.radio.settings import RadioSettings, SidelinkSettings
from cosim_network.radio.sidelink import Sidelink, Zone
from cosim_network.radio.state import Link, Radio, Sight, Site
from cosim_network.randomness import generator, key_of
from cosim_network.uavs import UavSettings

_REMEMBERED_SIGHTS = 2**19
_MOST_ZONES_ACROSS = 1000


class Terrain(NamedTuple):
    """What stands still. RSUs come before base stations and UAVs, and NaN leaves a value to the settings."""

    site_xy_m: FloatGrid
    is_base_station: Flags
    range_m: Floats | float = math.nan
    height_m: Floats | float = math.nan
    building_vertices_m: FloatGrid = np.empty((0, 2))
    """Closed rings, one after another, as `walls_of` takes them."""
    building_starts: Longs = np.zeros(1, np.int64)
    building_height_m: Floats | float = math.nan


class RadioPlan:
    """What the radios of all seeds share. `own` are the user's path losses for RSUs, base stations, peers and UAVs.

    `fading_block_s` is the time for which a draw of the fading holds, or 0 for the mean over the fading.
    """

    def __init__(
        self,
        settings: RadioSettings,
        terrain: Terrain,
        fading_block_s: float = 0.0,
        own: Sequence[PathLoss | None] = (None, None, None, None),
        sidelink: SidelinkSettings | None = None,
        uavs: UavSettings | None = None,
    ) -> None:
        self._settings = s = settings
        self._xy_m, is_station = np.array(terrain.site_xy_m, float).reshape(-1, 2), terrain.is_base_station
        self._tiers = np.split(
            np.arange(len(is_station)), [(~is_station).sum(), len(is_station) - (uavs.count if uavs else 0)]
        )
        self._fading_block_s = fading_block_s * (s.fading != "none")
        self.range_m = _or(terrain.range_m, np.where(is_station, s.base_station_range_m, s.rsu_range_m))
        height_m = _or(np.round(terrain.height_m, 1), np.where(is_station, s.base_station_height_m, s.rsu_height_m))
        bandwidth_hz = np.where(is_station, s.base_station_bandwidth_hz or s.bandwidth_hz, s.bandwidth_hz)

        rings = len(terrain.building_starts) - 1 if s.line_of_sight == "buildings" else 0
        roof_m = _or(terrain.building_height_m, np.full(len(terrain.building_starts) - 1, s.building_height_m))
        vertices_m = terrain.building_vertices_m[: terrain.building_starts[rings]]
        self._walls = walls_of(vertices_m, terrain.building_starts, np.maximum(roof_m - s.device_height_m, 0))
        self._sights = rows_of(Sight, _REMEMBERED_SIGHTS if rings else 0)

        bandwidth_hz[self._tiers[2]] = s.bandwidth_hz
        self._noise_w_per_hz = 10 ** ((s.noise_density_dbm_hz - 30 + s.noise_figure_db) / 10)

        def snr_db(over_hz: Floats | float) -> Floats:
            return s.antenna_gain_db + 10 * np.log10(s.device_power_w / (self._noise_w_per_hz * over_hz))

        self._sites = rows_of(
            Site,
            len(self._xy_m),
            x_m=self._xy_m[:, 0],
            y_m=self._xy_m[:, 1],
            seen_x_m=self._xy_m[:, 0],
            seen_y_m=self._xy_m[:, 1],
            range_m2=self.range_m**2,
            rise_m=height_m - s.device_height_m,
            bandwidth_hz=bandwidth_hz,
            lossless_snr_db=snr_db(bandwidth_hz),
            lossless_sinr_db=snr_db(bandwidth_hz),
        )
        models = [choose_model(s, s.path_loss, own[0])] * 3
        if own[1] or s.base_station_path_loss not in (None, s.path_loss):
            models[1] = choose_model(s, s.base_station_path_loss or "", own[1])
        if uavs:
            models[2] = choose_model(s, uavs.path_loss, own[3])
        self._losses_db: list[Floats] = []
        for model, tier in zip(models, self._tiers, strict=True):
            for each_m in np.unique(height_m[tier]).tolist():
                self._describe(self._sites, tier[height_m[tier] == each_m], model, each_m, s.frequency_hz)
        sight = self._sites["sight"][self._tiers[2]]
        self._sites["sight"][self._tiers[2]] = np.where(sight == state.BY_CHANCE, state.BY_ELEVATION, sight)
        self._sidelink, self._far_end = sidelink, rows_of(Site, 1, cosine=1)
        if sidelink:
            self._far_end["bandwidth_hz"], self._far_end["lossless_snr_db"] = (
                sidelink.bandwidth_hz,
                snr_db(sidelink.bandwidth_hz),
            )
            model = choose_model(s, sidelink.path_loss, own[2])
            self._describe(self._far_end, np.zeros(1, int), model, s.device_height_m, sidelink.frequency_hz)
        self._victims = victims(self._xy_m, self._tiers, s.reuse_channels) if s.interference else np.empty((0, 0))

    @property
    def line_of_sight(self) -> str:
        """What really blocks the paths: `buildings`, `probability`, or nothing, which is `always`."""
        sight = self._sites["sight"].max(initial=0)
        sight = state.BY_CHANCE if sight == state.BY_ELEVATION else sight
        return {state.ALWAYS_CLEAR: "always", state.BY_CHANCE: "probability"}.get(sight, "buildings")

    def radio(self, seed: int) -> Radio:
        """The radio of one run, with every site on and no devices yet."""
        s, sites, rng = self._settings, self._sites.copy(), generator(seed, "places")
        turn, sites["shift_x"], sites["shift_y"] = rng.random((3, len(sites))) * SHADOW_CELLS
        sites["cosine"], sites["sine"] = np.cos(turn), np.sin(turn)
        nearest = min(s.links, len(small_cells := np.append(self._tiers[0], self._tiers[2])))
        min_sinr_db = LOWEST_DB if s.min_snr_db is None else max(s.min_snr_db, LOWEST_DB)
        rician_k = 10 ** (s.rician_k_db / 10) if s.fading == "rician" else 0.0
        averaged = s.fading != "none" and not self._fading_block_s
        shannon, between_peers = (
            efficiencies(s.max_spectral_efficiency_bps_hz, rician_k if by_mean else None, min_sinr_db)
            for by_mean in (averaged, s.fading != "none")
        )
        between_peers = between_peers * (self._sidelink.efficiency if self._sidelink else 0)
        return Radio(
            sites=sites,
            site_on=np.ones(len(sites)),
            first_station=len(self._tiers[0]),
            site_key=rng.integers(2**64, size=len(sites), dtype=np.uint64),
            links=rows_of(Link, (0, nearest + 2)),
            found=rows_of(Link, nearest + 2),
            rsus=grid_of(self._xy_m, small_cells, nearest),
            stations=grid_of(self._xy_m, self._tiers[1], 1),
            walls=self._walls,
            sights=self._sights,
            losses_db=np.array(self._losses_db).reshape(len(self._losses_db), -1 if self._losses_db else 0),
            efficiencies=np.vstack([s.uplink_efficiency * shannon, s.downlink_efficiency * shannon, between_peers]),
            shadows=propagation.shadow_field() if s.shadowing else np.empty((0, 0)),
            victims=self._victims.copy(),
            by_place=s.shadowing or self._sites["sight"].any(),
            tile_m=propagation.TILE_M,
            wall_loss_db=s.wall_loss_db,
            indoor_loss_db_per_m=s.indoor_loss_db_per_m,
            noise_w_per_hz=self._noise_w_per_hz,
            antenna_gain=10 ** (s.antenna_gain_db / 10),
            downlink_gain_db=10 * math.log10(s.site_power_w / s.device_power_w),
            min_sinr_db=min_sinr_db,
            hysteresis_db=s.handover_hysteresis_db,
            filter_s=s.handover_filter_s,
            trigger_s=s.handover_trigger_s,
            interference_window_s=s.interference_window_s,
            fading_block_s=self._fading_block_s,
            rician_k=rician_k,
            fading_key=key_of(seed, "fading"),
            interference_key=key_of(seed, "interference"),
        )

    def sidelink(self, bounds_m: tuple[float, float, float, float]) -> Sidelink:
        """The sidelink of one run over this study area, with no devices yet."""
        if not (s := self._sidelink):
            return Sidelink()
        low_m, high_m = np.reshape(bounds_m, (2, 2))
        columns, rows = ((high_m - low_m) // s.range_m + 1).astype(int).clip(1, _MOST_ZONES_ACROSS)
        return Sidelink(
            far_end=self._far_end.copy(),
            zones=rows_of(Zone, columns * rows),
            west_m=low_m[0],
            south_m=low_m[1],
            range_m=s.range_m,
            columns=columns,
            rows=rows,
            interferes=s.interference,
            peers=np.empty((0, s.peers)),
        )

    def _describe(self, sites: Rows[Site], rows: Longs, model: Model, height_m: float, frequency_hz: float) -> None:
        """Give these sites, which share a model and a height, their tables and statistics."""
        s = self._settings
        if height_m <= model.heights_above_m:
            raise ValueError(f"its path loss needs a height above {model.heights_above_m:g} m, not {height_m:g} m")
        sight = state.BY_CHANCE if s.line_of_sight != "always" and model.knows_blockage else state.ALWAYS_CLEAR
        if self._walls.columns:
            sight = state.BY_FIRST_WALL if model.knows_blockage else state.BY_COUNTED_WALLS
        if (
            sight == state.BY_COUNTED_WALLS
            and sites is self._sites
            and height_m <= self._walls.headroom_m + s.device_height_m
        ):
            rise_m = height_m - s.device_height_m
            sites["share_indoors"][rows] = [
                share_indoors(self._walls, x_m, y_m, rise_m) for x_m, y_m in self._xy_m[rows]
            ]
        sites["table"][rows], sites["sight"][rows] = len(self._losses_db), sight
        sites["sight_decay_m"][rows] = model.sight_decay_m
        sites["sigma_db"][rows] = np.multiply(model.sigma_db, s.shadowing)
        sites["cells_per_m"][rows] = np.divide(CELLS_PER_DECORRELATION, model.decorrelation_m)
        self._losses_db += list(loss_tables(model, height_m, s.device_height_m, frequency_hz))


def add_terminals(radio: Radio, first: int, keys: np.ndarray) -> None:
    """Make room for new devices, from number `first` on. Their `keys` seed their draws."""
    stop = first + len(keys)
    if stop > len(radio.terminals):
        radio.terminals, radio.links = grown(radio.terminals, stop), grown(radio.links, stop)
        spare, links = radio.terminals[first:], radio.links[first:]
        spare["serving"] = spare["site"] = links["site"] = NONE
        spare["searched_x_m"] = spare["outdone_since_s"] = links["loss_db"] = math.inf
    radio.terminals["key"][first:stop] = keys


def add_peers(sidelink: Sidelink, first: int, asks: Flags, helps: Flags) -> None:
    """Make room for new devices, from number `first` on, which may ask for help or give it."""
    stop = first + len(asks)
    if stop > len(sidelink.asks):
        for name in ("asks", "helps", "working", "peers", "peers_found"):
            setattr(sidelink, name, grown(getattr(sidelink, name), stop))
    sidelink.asks[first:stop], sidelink.helps[first:stop] = asks, helps


def fit_grid(sidelink: Sidelink, present: Ints) -> None:
    """See that the sidelink's grid suits the number of helpers on the map."""
    count = int(sidelink.helps[present].sum())
    if not len(sidelink.listed) / 4 < count + 1 <= len(sidelink.listed):
        room, low_m = 3 * (count + 1) // 2, np.array([sidelink.west_m, sidelink.south_m])
        high_m = low_m + sidelink.range_m * np.array([sidelink.columns, sidelink.rows])
        sidelink.grid = empty_grid(low_m, high_m, room, sidelink.peers.shape[1])
        sidelink.listed, sidelink.x_m, sidelink.y_m = np.zeros(room, np.int32), np.zeros(room), np.zeros(room)


def _or(own: Floats | float, default: Floats) -> Floats:
    return np.where(np.isnan(own), default, own)
