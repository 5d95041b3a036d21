"""From a step's log of slots to transitions, and reward backtracking (the paper's Algorithm 1)."""

from typing import NamedTuple

import numpy as np

from cosim_agents.learning.buffers import BoostedReplay
from cosim_agents.learning.dqn import DQN
from cosim_network.observations import Flags, Floats
from cosim_network.tdma.features import CANDIDATES, allowed
from cosim_network.tdma.state import SlotLog


class Transitions(NamedTuple):
    """Each leads from one row of a log to a later row of the same access point."""

    log: SlotLog
    start: np.ndarray
    end: np.ndarray

    def gained(self, count: str) -> Floats:
        """By how much one of the `Counts` grew in each transition."""
        return self.log.counts[count][self.end] - self.log.counts[count][self.start]

    @property
    def idled(self) -> Flags:
        """Whether each began by leaving the slot empty, although something was waiting."""
        return self.log.action[self.start] == CANDIDATES


def transitions(log: SlotLog, backtracking: bool) -> Transitions:
    """A transition from each row to the next.

    With `backtracking`, the forced rows of a burst that made sensitive packets expire are deleted, so the
    transition that began it spans all of it. A burst is left out if the step's start or end cuts it off.
    """
    choices = np.flatnonzero(~log.forced)
    whole = log.access_point[choices[1:]] == log.access_point[choices[:-1]]
    spans = Transitions(log, choices[:-1][whole], choices[1:][whole])
    lengths = spans.end - spans.start
    if backtracking:
        lengths[spans.gained("expired_in_burst") > 0] = 1
    last = lengths.cumsum() - 1
    start = np.arange(lengths.sum()) + np.repeat(spans.start + lengths - 1 - last, lengths)
    end = start + 1
    end[last] = spans.end
    return Transitions(log, start, end)


def store(dqn: DQN, steps: Transitions, reward: Floats) -> np.ndarray:
    """Put transitions into the replay buffer, discounted by the slots that they span, and return their ids."""
    features, after = steps.log.features[steps.start], steps.log.features[steps.end]
    discount = dqn.settings.discount ** steps.gained("slots")
    return dqn.add(features, steps.log.action[steps.start], reward, after, discount, next_mask=allowed(after))


def backtrack(dqn: DQN, steps: Transitions, ids: np.ndarray, expiry_weight: float) -> None:
    """Charge each burst's first transition for the packets that it made expire, and raise its priority by one."""
    expired = steps.gained("expired_in_burst")
    guilty = expired > 0
    dqn.buffer.add_reward(ids[guilty], -expiry_weight * expired[guilty])
    if isinstance(dqn.buffer, BoostedReplay):
        dqn.buffer.raise_priority(ids[guilty])
