"""What every format of DAG is read into. A reader raises ValueError for a fault in its file."""

import math
from collections.abc import Sized
from typing import NamedTuple

from cosim_network.workload.settings import MAX_APP_TASKS

BITS_PER_BYTE = 8


class ListedTask(NamedTuple):
    """A task as a file gives it. An amount is NaN where the file leaves it to the task's type."""

    size_bits: float
    cycles: float
    parents: dict[str, float]
    """The bits that each passes on."""


def amount(value: object, what: str) -> float:
    """A number from a file, or NaN for None. `what` names it in a message."""
    if value is None:
        return math.nan
    try:
        number = float(str(value))
    except ValueError:
        number = math.nan
    if not 0 <= number < math.inf:
        raise ValueError(f"{what} is {value!r:.40}, but must be a number of 0 or more")
    return number


def check_count(tasks: Sized) -> None:
    """Refuse an application that is empty or too large."""
    if not 1 <= len(tasks) <= MAX_APP_TASKS:
        raise ValueError(f"an application has 1 to {MAX_APP_TASKS:,} tasks, and this has {len(tasks):,}")
