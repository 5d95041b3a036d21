"""From a step's log of slots to the transitions h(t) of the paper."""

from typing import NamedTuple

import numpy as np

from cosim_network.memory import Flags, Floats, Longs
from cosim_network.tdma.state import SlotLog


class Transitions(NamedTuple):
    """Each leads from the row `start` of a log to a later row `end` of the same access point."""

    log: SlotLog
    start: Longs
    end: Longs
    next_choice: Longs
    """The first row after `start` in which no burst is running."""
    expired: Floats
    """How many sensitive packets expired during the burst that it belongs to (n_d), or 0 outside bursts."""

    @property
    def forced(self) -> Flags:
        """Whether a running burst dictated the action."""
        return self.log.forced[self.start]

    def gained(self, count: str) -> Floats:
        """By how much one of the `Counts` grew in each."""
        return self.log.counts[count][self.end] - self.log.counts[count][self.start]

    def without(self, deleted: Flags) -> "Transitions":
        """The others."""
        kept = ~deleted
        return Transitions(self.log, self.start[kept], self.end[kept], self.next_choice[kept], self.expired[kept])


def transitions(log: SlotLog) -> Transitions:
    """A transition from each row to the next. A burst is left out if the step's start or end cuts it off."""
    choices = np.flatnonzero(~log.forced)
    whole = log.access_point[choices[1:]] == log.access_point[choices[:-1]]
    choice, next_choice = choices[:-1][whole], choices[1:][whole]
    rows, expired_so_far = next_choice - choice, log.counts["expired_in_burst"]
    expired = expired_so_far[next_choice] - expired_so_far[choice]
    start = np.arange(rows.sum()) + np.repeat(next_choice - rows.cumsum(), rows)
    return Transitions(log, start, start + 1, next_choice.repeat(rows), expired.repeat(rows))
