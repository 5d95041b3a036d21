"""One update of the links: which sites each device considers, their loss, and which of them serves it."""

import math

from cosim_network.compiling import entry, inner, rare
from cosim_network.memory import NONE
from cosim_network.radio.interference import hear
from cosim_network.radio.nearest import ANYWHERE_M, search
from cosim_network.radio.propagation import formula_db, place_loss, tile_of
from cosim_network.radio.rates import usable
from cosim_network.radio.state import HELD, STATION, Radio, Terminal

SEARCH_AFTER_M = 10.0
"""A device looks for its nearest sites anew when it has moved this far."""
UAV_TILES = 4
"""For line of sight, a UAV is at the centre of a square of so many tiles across."""


@entry
def update_links(radio: Radio, now_s: float) -> int:
    """Bring the links of all present devices to this time. Returns how many changed their site."""
    elapsed_s, radio.now_s, changes = now_s - radio.now_s, now_s, 0
    radio.updates += 1
    if len(radio.victims) and elapsed_s > 0:
        hear(radio, elapsed_s)
    for index, path in enumerate(radio.flights):
        site, since_s = radio.sites[len(radio.sites) - len(radio.flights) + index], now_s - path.time_s
        site.x_m, site.y_m = path.x_m + path.east_mps * since_s, path.y_m + path.north_mps * since_s
        tile_m = UAV_TILES * radio.tile_m
        seen_x_m, seen_y_m = math.floor(site.x_m / tile_m + 0.5) * tile_m, math.floor(site.y_m / tile_m + 0.5) * tile_m
        site.shifted, site.seen_x_m, site.seen_y_m = (
            (seen_x_m, seen_y_m) != (site.seen_x_m, site.seen_y_m),
            seen_x_m,
            seen_y_m,
        )
    for index, site in enumerate(radio.sites):
        site.max_loss_db = site.lossless_sinr_db - radio.min_sinr_db if radio.site_on[index] else -math.inf
    weight = -math.expm1(-elapsed_s / radio.filter_s) if radio.filter_s else 1.0
    for device in radio.present:
        terminal = radio.terminals[device]
        x_m, y_m = position(radio, terminal, now_s)
        moved_m2 = (x_m - terminal.searched_x_m) ** 2 + (y_m - terminal.searched_y_m) ** 2
        if radio.search_again or moved_m2 > SEARCH_AFTER_M**2:
            _find_sites(radio, device, x_m, y_m)
        _measure(radio, device, x_m, y_m, weight)
        _associate(radio, device)
        changes += terminal.site != terminal.previous_site
    radio.search_again = False
    return changes


@inner
def position(radio: Radio, terminal: Terminal, now_s: float) -> tuple[float, float]:
    """Where a device is, on the straight line from its place in one frame of the traffic to that in the next."""
    since_s = now_s - radio.frame_s
    return terminal.x_m + terminal.east_mps * since_s, terminal.y_m + terminal.north_mps * since_s


@rare
def _find_sites(radio: Radio, device: int, x_m: float, y_m: float) -> None:
    """Fill a device's links with its nearest RSUs, its serving one and its nearest base station."""
    terminal, found, columns = radio.terminals[device], radio.found, len(radio.found)
    terminal.searched_x_m, terminal.searched_y_m = x_m, y_m
    search(radio.rsus, radio.site_on, x_m, y_m, ANYWHERE_M)
    search(radio.stations, radio.site_on, x_m, y_m, ANYWHERE_M)
    found[HELD].site = terminal.site if 0 <= terminal.serving < columns + STATION else NONE
    found[STATION].site = radio.stations.nearest[0]
    for column in range(columns + HELD):
        found[column].site = radio.rsus.nearest[column]
        if found[column].site == found[HELD].site:
            found[HELD].site = NONE
    for link in found:
        link.loss_db = link.filtered_db = math.inf
        for column in range(columns):
            if radio.links[device, column].site == link.site:
                known = radio.links[device, column]
                link.place_db, link.blocked = known.place_db, known.blocked
                link.loss_db, link.filtered_db = known.loss_db, known.filtered_db
    for column in range(columns):
        radio.links[device, column] = found[column]


@inner
def _measure(radio: Radio, device: int, x_m: float, y_m: float, weight: float) -> None:
    """Work out the loss of each link, and move its filtered loss towards that by `weight`."""
    terminal, tile_x, tile_y = radio.terminals[device], tile_of(radio, x_m), tile_of(radio, y_m)
    new_tile = tile_x != terminal.tile_x or tile_y != terminal.tile_y
    terminal.tile_x, terminal.tile_y = tile_x, tile_y
    for column in range(len(radio.found)):
        link = radio.links[device, column]
        if link.site == NONE:
            continue
        site = radio.sites[link.site]
        square_m2 = (site.x_m - x_m) ** 2 + (site.y_m - y_m) ** 2
        if square_m2 > site.range_m2:
            link.loss_db = link.filtered_db = math.inf
            continue
        fresh = link.loss_db == math.inf
        if radio.by_place and (new_tile or fresh or site.shifted):
            link.blocked, link.place_db = place_loss(radio, link.site, tile_x, tile_y)
        link.loss_db = formula_db(radio, site.table + link.blocked, square_m2) + link.place_db
        link.filtered_db = link.loss_db if fresh else link.filtered_db + weight * (link.loss_db - link.filtered_db)


@inner
def _associate(radio: Radio, device: int) -> None:
    """3GPP's event A3: another site takes over once it has been better for the time to trigger.

    A device whose link has become unusable changes at once.
    """
    terminal, station = radio.terminals[device], len(radio.found) + STATION
    serving, best, best_db = NONE, NONE, math.inf
    for column in range(station + 1):
        link = radio.links[device, column]
        if usable(radio, link, 0.0):
            if link.site == terminal.site:
                serving = column
            if (link.filtered_db < best_db and column < station) or best == NONE:
                best, best_db = column, link.filtered_db
    outdone = False
    if serving != NONE and serving != best:
        # An RSU takes over from a base station when it is safely usable, however strong the station is.
        rival = radio.sites[radio.links[device, best].site]
        to_beat_db = rival.max_loss_db if serving == station else radio.links[device, serving].filtered_db
        outdone = best_db + radio.hysteresis_db < to_beat_db
    terminal.outdone_since_s = min(terminal.outdone_since_s, radio.now_s) if outdone else math.inf
    if serving == NONE or radio.now_s - terminal.outdone_since_s >= radio.trigger_s - 1e-9:
        serving, terminal.outdone_since_s = best, math.inf
    terminal.uplink_bps = terminal.downlink_bps = 0.0 if serving == NONE else math.nan
    terminal.serving, terminal.previous_site = serving, terminal.site
    terminal.site = NONE if serving == NONE else radio.links[device, serving].site
