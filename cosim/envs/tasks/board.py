"""The memory that the environments share with their compiled code."""

import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, TypeVar, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.cpu import CPUContext
from numba.core.typing.templates import Signature
from numpy.typing import NDArray

from cosim_network.compiling import Function, entry
from cosim_network.kernel.state import Batch, State
from cosim_network.memory import Flags, Float32, FloatGrid, Floats, Int32, Ints, Longs, Record, Rows, Shared, intrinsic

Features = Annotated[NDArray[np.float32], "f4", 2]
Masks = Annotated[NDArray[np.int8], "i1", 2]
Kind = TypeVar("Kind", bound=Shared)

_COMPILED = ("board.py", "features.py", "turns.py")
_VERSION = hashlib.sha256(b"".join(Path(__file__).with_name(name).read_bytes() for name in _COMPILED)).hexdigest()[:8]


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


def cached_entry(function: Function) -> Function:
    """As `entry`, with a cache that notices edits to this package too."""
    function.__qualname__ += f"_{_VERSION}"
    return entry(function)


def _found_by_address(kind: type[Kind]) -> Callable[[int], Kind]:
    """A compiled function from an object's address to the object. Python passes a number ten times as fast."""

    def emit(context: CPUContext, builder: ir.IRBuilder, _: Signature, values: Sequence[ir.Value]) -> ir.Value:
        return builder.inttoptr(values[0], context.get_value_type(kind._numba_type_))

    return cast(Callable[[int], Kind], intrinsic(lambda _, address: (kind._numba_type_(types.int64), emit)))


board_at, turns_at = _found_by_address(Board), _found_by_address(Turns)
