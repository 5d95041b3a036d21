"""Finding the time at which traffic that starts empty has filled its roads."""

import math
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

# In counts, which are about a second apart.
LONGEST_WAIT = 1800
SHORTEST_OUTLOOK, LONGEST_OUTLOOK = 300, 3600
ENOUGH_TO_JUDGE = 30_000
"""The outlook grows until its counts add up to this, because small numbers are noisy, and cheap to simulate."""


class Start(NamedTuple):
    time_ms: int
    levelled: bool
    """False if the number of devices is still rising."""


def levelled_start(counts: Iterator[tuple[int, int]]) -> Start | None:
    """The first time at which there are about as many devices as in the minutes that follow, on average.

    `counts` gives a time in milliseconds and the number of devices, for each second at which there are any. It
    is read no further than needed. None means that it is empty.
    """
    times_ms: list[int] = []
    sums = [0]

    def reaches(length: int) -> bool:
        for time_ms, devices in islice(counts, max(length - len(times_ms), 0)):
            times_ms.append(time_ms)
            sums.append(sums[-1] + devices)
        return len(times_ms) >= length

    if not reaches(1):
        return None
    at, end = 0, 1
    while True:
        while (
            end - at < SHORTEST_OUTLOOK or (end - at < LONGEST_OUTLOOK and sums[end] - sums[at] < ENOUGH_TO_JUDGE)
        ) and reaches(end + 1):
            end += 1
        now, level = sums[at + 1] - sums[at], (sums[end] - sums[at]) / (end - at)
        # Traffic that begins full, or has only a device or two, needs no warm-up at all.
        if now >= (0.98 * level if at else 0.9 * level - 1):
            return Start(times_ms[at], True)
        half = math.inf if reaches(end + 1) else len(times_ms) // 2  # Short traffic must leave something to run.
        if at >= min(LONGEST_WAIT, half):
            return Start(times_ms[int(min(at, half))], False)
        at += 1


def still_filling(name: str, warmup_s: float) -> str:
    """What to tell the user of a `Start` that has not levelled off."""
    return (
        f"The number of devices in {name} is still rising at step 0, after a warm-up of {warmup_s:g} s. "
        "Set traffic.warmup_s to start at another time."
    )
