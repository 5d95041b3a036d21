"""From a link's SINR to its rate: an attenuated Shannon rate, averaged over the fading or under one draw of it."""

import math
from functools import cache

import numpy as np

from cosim_network.compiling import inner, rare
from cosim_network.memory import NONE, FloatGrid, Floats
from cosim_network.radio.state import DOWNLINK, UPLINK, Link, Radio, Site
from cosim_network.randomness import fold, uniform

LOWEST_DB, HIGHEST_DB, POINTS_PER_DB = -60, 150, 32
"""The tables' range. No signal below it is received, whatever the settings."""
_FADES_DB = np.arange(-50 * POINTS_PER_DB, 12 * POINTS_PER_DB) / POINTS_PER_DB


@cache
def efficiencies(cap: float | None, rician_k: float | None, min_sinr_db: float) -> FloatGrid:
    """Shannon's bit/s per hertz over the mean SINR in dB, in a row for clear paths and one for blocked paths.

    Unless `rician_k` is None, it is the mean over fading, in which a fade below `min_sinr_db` carries nothing.
    """
    sinr_db = np.arange(LOWEST_DB * POINTS_PER_DB, HIGHEST_DB * POINTS_PER_DB + 1) / POINTS_PER_DB
    if rician_k is None:
        return np.tile(_shannon(sinr_db, cap), (2, 1))
    faded_db = LOWEST_DB + _FADES_DB[0] + np.arange(len(sinr_db) + len(_FADES_DB) - 1) / POINTS_PER_DB
    carried = _shannon(faded_db, cap) * (faded_db >= min_sinr_db)
    return np.array([np.correlate(carried, _chances(k)) for k in (rician_k, 0.0)])


def _shannon(sinr_db: Floats, cap: float | None) -> Floats:
    return np.minimum(np.log2(1 + 10 ** (sinr_db / 10)), cap or math.inf)


def _chances(k: float) -> Floats:
    """Of each of `_FADES_DB`, under Rice's distribution with a mean power of 1."""
    power = 10 ** (_FADES_DB / 10)
    beat = 2 * np.sqrt(k * (k + 1) * power)
    log_i0 = np.where(beat < 700, np.log(np.i0(beat.clip(0, 700))), beat - np.log(2 * np.pi * beat.clip(1)) / 2)
    density = power * np.exp(log_i0 - k - (k + 1) * power)
    return density / density.sum()


@inner
def efficiency(radio: Radio, row: int, sinr_db: float) -> float:
    """Look up bit/s per hertz in a row of the radio's tables."""
    place = (min(max(sinr_db, LOWEST_DB), HIGHEST_DB - 1e-9) - LOWEST_DB) * POINTS_PER_DB
    point = int(place)
    below, above = radio.efficiencies[row, point], radio.efficiencies[row, point + 1]
    return below + (above - below) * (place - point)


@inner
def rate_up_bps(radio: Radio, site: Site, blocked: int, sinr_db: float) -> float:
    """With a site's whole band, over a path that it hears at this SINR."""
    return site.bandwidth_hz * efficiency(radio, 2 * UPLINK + blocked, sinr_db)


@inner
def rate_down_bps(radio: Radio, site: Site, blocked: int, loss_db: float) -> float:
    """With a site's whole band, over a path with this loss. It is never 0."""
    snr_db = site.lossless_snr_db + radio.downlink_gain_db - loss_db
    return max(site.bandwidth_hz * efficiency(radio, 2 * DOWNLINK + blocked, snr_db), 1.0)


@rare
def fade_db(radio: Radio, device: int, link: Link) -> float:
    """The link's fading in the present block: Rician where the path is clear, and otherwise Rayleigh."""
    block = int((radio.now_s - radio.start_s) / radio.fading_block_s + 1e-6)
    key = fold(fold(fold(radio.fading_key, block), radio.terminals[device].key), link.site)
    power, k = -math.log(uniform(key, 0)), radio.rician_k * (1 - link.blocked)
    power = (k + power + 2 * math.sqrt(k * power) * math.cos(2 * math.pi * uniform(key, 1))) / (k + 1)
    return 10 * math.log10(max(power, 1e-12))


@inner
def faded_db(radio: Radio, device: int, link: Link) -> float:
    """The link's loss, with the present block's fading if that is drawn."""
    return link.loss_db - fade_db(radio, device, link) if radio.fading_block_s else link.loss_db


@inner
def usable(radio: Radio, link: Link, power_db: float) -> bool:
    """Whether a device that sends `power_db` above its usual power is heard over this link."""
    return link.site != NONE and link.loss_db - power_db <= radio.sites[link.site].max_loss_db


@rare
def uplink_bps(radio: Radio, device: int, column: int, power_db: float) -> float:
    """The rate with the whole band over one of a device's links; 0 if it is unusable at this power."""
    link = radio.links[device, column]
    if not usable(radio, link, power_db):
        return 0.0
    site = radio.sites[link.site]
    return rate_up_bps(radio, site, link.blocked, site.lossless_sinr_db + power_db - faded_db(radio, device, link))


@inner
def serving_bps(radio: Radio, device: int) -> float:
    """The rate with the whole band to the site that serves a device, at its usual power; 0 if none does."""
    terminal = radio.terminals[device]
    if math.isnan(terminal.uplink_bps):
        terminal.uplink_bps = uplink_bps(radio, device, terminal.serving, 0.0)
    return terminal.uplink_bps


@inner
def downlink_bps(radio: Radio, device: int) -> float:
    """The rate with the whole band from the site that serves a device; 0 if none does."""
    terminal = radio.terminals[device]
    if math.isnan(terminal.downlink_bps):
        link, site = radio.links[device, terminal.serving], radio.sites[terminal.site]
        terminal.downlink_bps = rate_down_bps(radio, site, link.blocked, faded_db(radio, device, link))
    return terminal.downlink_bps
