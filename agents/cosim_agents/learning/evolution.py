"""An evolution strategy with mirrored trials (Salimans et al. 2017), which needs nothing but each episode's loss."""

import math

import numpy as np

from cosim_agents.learning.state import Arrays
from cosim_network.memory import Floats
from cosim_network.randomness import generator

_PAIRS_REMEMBERED = 100
_LARGEST_STEP = 2.0
_DECAY = 0.025  # towards the first parameters, so that those which hardly matter do not wander off


class Evolution:
    """Tries a random change of the parameters and then its opposite, and steps towards the better of the two.

    The two trials of a pair should meet the same tasks. `scale` multiplies each parameter's changes and steps.
    """

    def __init__(self, first: Floats, scale: Floats, noise: float, seed: int) -> None:
        self.centre, self._scale, self._noise, self._seed = first.copy(), scale, noise, seed
        self._first = first.copy()
        self._trials, self._first_loss, self._usual_gap = 0, 0.0, 0.0

    def start_from(self, first: Floats) -> None:
        """Take these parameters in place of the first ones."""
        self.centre[:] = self._first[:] = first

    def trial(self) -> Floats:
        """The parameters for the next episode."""
        return self.centre + (-1) ** self._trials * self._noise * self._direction()

    def tell(self, loss: float, learning_rate: float) -> None:
        """Take that episode's `loss`. After a pair, step by about `learning_rate` in each parameter."""
        if self._trials % 2 == 0:
            self._first_loss = loss
        elif gap := self._first_loss - loss:
            self._usual_gap += (abs(gap) - self._usual_gap) / min(self._trials // 2 + 1, _PAIRS_REMEMBERED)
            step = math.copysign(min(abs(gap) / self._usual_gap, _LARGEST_STEP), gap)
            self.centre -= learning_rate * (step * self._direction() + _DECAY * (self.centre - self._first))
        self._trials += 1

    def state(self) -> Arrays:
        """All that it needs to go on."""
        progress = np.array([self._trials, self._first_loss, self._usual_gap])
        return {"centre": self.centre, "first": self._first, "progress": progress}

    def load(self, state: Arrays) -> None:
        """Go on from a `state`."""
        trials, self._first_loss, self._usual_gap = state["progress"].tolist()
        self.centre, self._first, self._trials = state["centre"].copy(), state["first"].copy(), int(trials)

    def _direction(self) -> Floats:
        return self._scale * generator(self._seed, "evolution", self._trials // 2).standard_normal(len(self.centre))
