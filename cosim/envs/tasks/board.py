"""The memory that the environments share with their compiled code."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from cosim_network.kernel.state import Batch, State
from cosim_network.memory import Flags, Float32, FloatGrid, Floats, Int32, Ints, Longs, Record, Rows, Shared, opener

Features = Annotated[NDArray[np.float32], "f4", 2]
Masks = Annotated[NDArray[np.int8], "i1", 2]


class Board(Shared):
    """What the agents of all worlds see, do and earn. Its tables have a row for each seat of each world."""

    features: Features
    masks: Masks  # the options, and then each other part's levels
    actions: FloatGrid
    rewards: Floats
    totals: Floats  # of each world's rewards
    worlds: Longs  # the addresses of their `Turns`
    stalled: Longs  # the worlds that need Python before their next turn

    by_device: bool
    estimates: bool
    types: int
    west_m: float
    south_m: float
    width_m: float
    height_m: float

    choices: Longs  # how many each column of a discrete action has; empty for a continuous one
    sets_target: bool
    share_column: int  # this and the next two are NONE for a part that the action leaves alone
    speed_column: int
    power_column: int

    pays_expected: bool
    pays_actual: bool


class Deposit(Record):
    """What a seat has paid for a task that has not ended."""

    number: int  # the task's id plus 1, so that zeros are free
    paid: Float32
    seat: Int32


class Turns(Shared):
    """Whose turn it is in one world."""

    board: Board
    world: int
    state: State
    batch: Batch
    row: Ints  # of each seat's task in the batch, or NONE
    following: Ints  # for each row, the same seat's next one
    waiting: int  # tasks of the batch that the seats have yet to decide

    takes_all: bool
    eligible: Flags  # by device, as is the next
    seat_of: Ints  # it holds only if that seat's holder agrees
    holder: Ints
    vacant: int

    until_s: float  # how far compiled code may run the kernel by itself; minus infinity if not at all
    arrived: bool
    advance: int  # this and the next are addresses of compiled functions
    rule: int  # decides the tasks that no seat takes
    others: Batch

    deposits: Rows[Deposit]  # a ring, by the task's id
    seen: int  # outcomes of this step


board_at, turns_at = opener(Board), opener(Turns)
