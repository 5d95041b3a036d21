"""The radio's memory: a record for each site, each device, and each link between the two."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from cosim_network.memory import Flags, Float32, FloatGrid, Int8, Int32, IntGrid, Ints, Record, Rows, Shared, Sheet
from cosim_network.radio.buildings import Walls
from cosim_network.radio.nearest import Grid

# What decides whether a path to a site is blocked. Counted walls add their own loss.
ALWAYS_CLEAR, BY_CHANCE, BY_ELEVATION, BY_FIRST_WALL, BY_COUNTED_WALLS = range(5)
# The last two columns of a device's links: a serving RSU that is no longer among the nearest, and a base station.
HELD, STATION = -2, -1
UPLINK, DOWNLINK, SIDELINK = range(3)

Pair = Annotated[list[float], ("f4", (2,))]
"""For a clear path and for a blocked one."""


class Site(Record):
    """An RSU, a base station or a UAV."""

    x_m: float
    y_m: float
    seen_x_m: float  # this and the next are its place for line of sight: for a UAV, the centre of its tile
    seen_y_m: float
    shifted: bool  # whether that has just changed
    range_m2: float
    max_loss_db: float  # at which a link is still usable, under the present interference
    lossless_sinr_db: float  # what a device at its usual power would get over a path with no loss
    lossless_snr_db: float
    table: Int32  # its row of `Radio.losses_db`
    sight: Int8
    rise_m: float  # of its antenna over a device's
    sight_decay_m: float
    share_indoors: float  # of a path to it that is below the roofs of the buildings that it stands in
    sigma_db: Pair
    cells_per_m: Pair  # of the shadowing field, which each site sees turned and shifted
    cosine: float
    sine: float
    shift_x: float
    shift_y: float
    bandwidth_hz: float
    interference_w: float  # averaged over the window
    heard_j: float  # this and the next three are of the interval that has just ended
    radiated_j: float
    stand_in: Int32
    soonest: float


class Link(Record):
    """The path from a device to one of the sites that it considers."""

    site: Int32
    place_db: Float32  # shadowing and walls
    loss_db: Float32  # infinite out of range
    filtered_db: Float32
    blocked: Int8


class Terminal(Record):
    """A device's antenna."""

    x_m: float  # this and the next three hold since `Radio.frame_s`
    y_m: float
    east_mps: float
    north_mps: float
    searched_x_m: Float32  # where it last looked for the nearest sites
    searched_y_m: Float32
    tile_x: Int32
    tile_y: Int32
    serving: Int32  # a column of its links, or NONE
    site: Int32
    previous_site: Int32
    radiated_to: Int32
    radiated_j: float
    uplink_bps: float  # this and the next are of the serving link, and NaN until they are first needed
    downlink_bps: float
    outdone_since_s: float  # infinite unless another site is better
    key: np.uint64


class FlightPath(Record):
    """A UAV's place at one time, and its velocity since."""

    time_s: float
    x_m: float
    y_m: float
    east_mps: float
    north_mps: float


class Sight(Record):
    """A remembered path through the buildings."""

    tag: Int32
    walls_db: Float32  # negative if it is clear


class Radio(Shared):
    """Everything that the links depend on."""

    sites: Rows[Site]
    site_on: Flags
    first_station: int
    flights: Rows[FlightPath]  # of the last sites
    terminals: Rows[Terminal]  # by device number
    links: Sheet[Link]
    present: Ints
    rsus: Grid  # and the UAVs
    stations: Grid
    walls: Walls
    sights: Rows[Sight]
    found: Rows[Link]
    losses_db: Annotated[NDArray[np.float32], "f4", 2]
    efficiencies: FloatGrid
    shadows: Annotated[NDArray[np.int8], "i1", 2]
    victims: IntGrid
    site_key: Annotated[NDArray[np.uint64], "u8", 1]

    start_s: float
    now_s: float
    frame_s: float
    updates: int
    search_again: bool
    by_place: bool  # whether a path depends on more than its length
    tile_m: float
    wall_loss_db: float
    indoor_loss_db_per_m: float
    noise_w_per_hz: float
    antenna_gain: float
    downlink_gain_db: float
    min_sinr_db: float
    hysteresis_db: float
    filter_s: float
    trigger_s: float
    interference_window_s: float
    fading_block_s: float  # 0 unless fading is drawn
    rician_k: float
    fading_key: np.uint64
    interference_key: np.uint64
