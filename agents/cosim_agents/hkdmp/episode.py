"""An episode of the lower level as the paper sees it: in each slot, one transition for each actor."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cosim_agents.hkdmp.scaling import TASK_INPUTS
from cosim_agents.learning.state import Singles
from cosim_network.memory import Flags, Ints, Longs


class Episode(NamedTuple):
    """Arrays with an entry for each actor and slot. They are 0 where the actor had no task."""

    state: Singles
    allowed: Flags
    """For each action. The device's own CPU always is."""
    action: Longs
    reward: Singles
    present: Flags
    """Whether the actor had a task."""

    @classmethod
    def of(cls, actors: int, step: Ints, actor: Ints, *columns: NDArray[np.generic]) -> "Episode":
        """From a row per decision, with the first four fields as `columns`.

        If actors decide several times in a step, their first decisions form a slot, their second the next, and so on.
        """
        key = step.astype(np.int64) * actors + actor
        order, turn = np.argsort(key, kind="stable"), np.empty_like(key)
        turn[order] = np.arange(len(key)) - key.searchsorted(key[order], sorter=order)
        slots, slot = np.unique(step * (turn.max() + 1) + turn, return_inverse=True)
        fields = [np.zeros((actors, len(slots), *each.shape[1:]), each.dtype) for each in (*columns, key >= 0)]
        for field, values in zip(fields, (*columns, True), strict=True):
            field[actor, slot] = values
        episode = cls(*fields)
        episode.allowed[..., 0] = True
        return episode

    @property
    def goes_on(self) -> Flags:
        """Whether a transition leads to the actor's state in the next slot, and so is not done."""
        return self.present & np.pad(self.present[:, 1:], ((0, 0), (0, 1)))

    @property
    def global_state(self) -> Singles:
        """For each slot, all actors' tasks and positions. A critic finds the servers in its own actor's state."""
        return np.concatenate(self.state[..., :TASK_INPUTS], axis=1)
