"""Links between two devices, on a band of their own.

As with the zones of 3GPP's sidelink, the ground is cut into squares. The devices that send from one square share its
channel in time. Four channels repeat in a pattern of two by two, and squares on one channel disturb each other.
"""

import math

from cosim_network.compiling import inner, optional
from cosim_network.memory import NONE, Flags, Floats, IntGrid, Ints, Longs, Record, Rows, Shared
from cosim_network.radio.association import position
from cosim_network.radio.interference import NEPERS_PER_DB, window_weight
from cosim_network.radio.nearest import Grid, fill, search
from cosim_network.radio.propagation import SHADOW_CELLS, blocked_by_chance, formula_db, shadow_db, walls_db
from cosim_network.radio.rates import efficiency
from cosim_network.radio.state import ALWAYS_CLEAR, BY_CHANCE, SIDELINK, Radio, Site
from cosim_network.randomness import fold, uniform


class Zone(Record):
    """What is sent from one square: its power, and that power times where it is sent from, averaged over the window."""

    power_w: float
    x_wm: float
    y_wm: float
    radiated_j: float  # this and the next two are of the interval that has just ended
    x_jm: float
    y_jm: float


class Sidelink(Shared):
    """Its arrays are empty in a scenario without one."""

    far_end: Rows[Site]  # one record, which stands for the receiver of the path being worked out
    zones: Rows[Zone]
    west_m: float
    south_m: float
    range_m: float
    columns: int
    rows: int
    interferes: bool
    grid: Grid
    listed: Ints  # this and the next two are room to fill the grid
    x_m: Floats
    y_m: Floats
    helps: Flags  # this and the rest go by device number
    working: Flags  # on the map, with a battery that is not empty
    asks: Flags
    peers: IntGrid
    peers_found: Longs  # at which update


@optional
def update_sidelink(sidelink: Sidelink, radio: Radio, elapsed_s: float) -> None:
    """Follow an update of the links: index the devices that offer their CPUs, and average what each zone sent."""
    count = 0
    for device in radio.present:
        if sidelink.helps[device]:
            sidelink.listed[count] = device
            sidelink.x_m[count], sidelink.y_m[count] = position(radio, radio.terminals[device], radio.now_s)
            count += 1
    fill(sidelink.grid, sidelink.listed, sidelink.x_m, sidelink.y_m, count)
    if sidelink.interferes and elapsed_s > 0:
        weight = window_weight(radio, elapsed_s)
        for zone in sidelink.zones:
            zone.power_w += weight * (zone.radiated_j / elapsed_s - zone.power_w)
            zone.x_wm += weight * (zone.x_jm / elapsed_s - zone.x_wm)
            zone.y_wm += weight * (zone.y_jm / elapsed_s - zone.y_wm)
            zone.radiated_j = zone.x_jm = zone.y_jm = 0.0


@inner
def peer_of(sidelink: Sidelink, radio: Radio, device: int, rank: int) -> int:
    """One of the nearest devices in range that offer their CPUs to this one, or NONE."""
    if sidelink.peers_found[device] != radio.updates:
        _find_peers(sidelink, radio, device)
    return sidelink.peers[device, rank]


@optional
def _find_peers(sidelink: Sidelink, radio: Radio, device: int) -> None:
    x_m, y_m = position(radio, radio.terminals[device], radio.now_s)
    working, sidelink.working[device] = sidelink.working[device], False
    search(sidelink.grid, sidelink.working, x_m, y_m, sidelink.range_m)
    sidelink.working[device], sidelink.peers_found[device] = working, radio.updates
    for rank, peer in enumerate(sidelink.grid.nearest):
        sidelink.peers[device, rank] = peer if sidelink.asks[device] else NONE


@inner
def zone_of(sidelink: Sidelink, x_m: float, y_m: float) -> tuple[int, int]:
    """A place's column and row. The outer zones reach on beyond the study area."""
    column = min(max(int((x_m - sidelink.west_m) / sidelink.range_m), 0), sidelink.columns - 1)
    return column, min(max(int((y_m - sidelink.south_m) / sidelink.range_m), 0), sidelink.rows - 1)


@optional
def side_way(sidelink: Sidelink, radio: Radio, sender: int, receiver: int, power_db: float) -> tuple[int, float]:
    """The zone in which one device sends to another, and the rate with its whole band, which is 0 if they are apart."""
    one, other, far_end = radio.terminals[sender], radio.terminals[receiver], sidelink.far_end[0]
    (x_m, y_m), (to_x_m, to_y_m) = position(radio, one, radio.now_s), position(radio, other, radio.now_s)
    square_m2 = (to_x_m - x_m) ** 2 + (to_y_m - y_m) ** 2
    if square_m2 > sidelink.range_m**2 or not sidelink.working[receiver]:
        return NONE, 0.0

    # Both directions of a pair have the same draws, and they change as either device moves.
    key, blocked, loss_db = fold(radio.fading_key, one.key ^ other.key), 0, 0.0
    far_end.seen_x_m, far_end.seen_y_m = to_x_m, to_y_m
    far_end.shift_x, far_end.shift_y = uniform(key, 0) * SHADOW_CELLS, uniform(key, 1) * SHADOW_CELLS
    if far_end.sight == BY_CHANCE:
        blocked = blocked_by_chance(far_end, key, (x_m + to_x_m) / 2, (y_m + to_y_m) / 2, math.sqrt(square_m2))
    elif far_end.sight != ALWAYS_CLEAR:
        loss_db = walls_db(radio, far_end, x_m, y_m)
        blocked, loss_db = int(loss_db >= 0), max(loss_db, 0.0)
    loss_db += shadow_db(radio, far_end, blocked, x_m + to_x_m, y_m + to_y_m)
    sinr_db = far_end.lossless_snr_db + power_db - loss_db - formula_db(radio, far_end.table + blocked, square_m2)

    column, row = zone_of(sidelink, x_m, y_m)
    if sidelink.interferes:
        heard_w = radio.antenna_gain * _heard_w(sidelink, radio, column, row, to_x_m, to_y_m)
        sinr_db -= 10 * math.log10(1 + heard_w / (radio.noise_w_per_hz * far_end.bandwidth_hz))
    if sinr_db < radio.min_sinr_db:
        return NONE, 0.0
    return column * sidelink.rows + row, far_end.bandwidth_hz * efficiency(radio, 2 * SIDELINK + blocked, sinr_db)


@inner
def _heard_w(sidelink: Sidelink, radio: Radio, column: int, row: int, x_m: float, y_m: float) -> float:
    """From the eight nearest zones on a zone's channel. Where paths can be blocked, these long ones are."""
    far_end, heard_w = sidelink.far_end[0], 0.0
    table = far_end.table + (far_end.sight != ALWAYS_CLEAR and far_end.sight_decay_m < math.inf)
    for across in range(column - 2, column + 3, 2):
        for up in range(row - 2, row + 3, 2):
            if 0 <= across < sidelink.columns and 0 <= up < sidelink.rows and (across != column or up != row):
                zone = sidelink.zones[across * sidelink.rows + up]
                if zone.power_w > 1e-12:
                    square_m2 = (zone.x_wm / zone.power_w - x_m) ** 2 + (zone.y_wm / zone.power_w - y_m) ** 2
                    heard_w += zone.power_w * math.exp(-NEPERS_PER_DB * formula_db(radio, table, square_m2))
    return heard_w


@inner
def radiate(sidelink: Sidelink, radio: Radio, zone: int, device: int, energy_j: float) -> None:
    """Note what a device has sent in a zone."""
    x_m, y_m = position(radio, radio.terminals[device], radio.now_s)
    sums = sidelink.zones[zone]
    sums.radiated_j += energy_j
    sums.x_jm += energy_j * x_m
    sums.y_jm += energy_j * y_m
