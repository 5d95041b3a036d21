"""95% intervals for means over training seeds crossed with evaluation seeds."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

_BISECTIONS = 30
Floats = NDArray[np.float64]
Value = TypeVar("Value", bound=float | Floats)


class Estimate(NamedTuple, Generic[Value]):
    """A value and its interval, which is NaN where one seed cannot give one."""

    value: Value
    low: Value
    high: Value

    def at(self, *index: int) -> "Estimate[float]":
        """One of an array of estimates, or the only one."""
        return Estimate(*(float(np.asarray(each)[index]) for each in self))


@dataclass(frozen=True)
class Sample:
    """Results under the same evaluation seeds, or a weighted sum of such results.

    Each part is an array of training seeds x evaluation seeds (x metrics), under its training seeds. An agent
    that was not trained has one row, under (). Parts with the same training seeds are paired, and others are
    taken as independent.
    """

    parts: dict[tuple[int, ...], Floats]

    def __add__(self, other: "Sample") -> "Sample":
        return Sample(self.parts | {seeds: self.parts.get(seeds, 0) + part for seeds, part in other.parts.items()})

    def __mul__(self, factor: float | Floats) -> "Sample":
        return Sample({seeds: part * factor for seeds, part in self.parts.items()})

    def __sub__(self, other: "Sample") -> "Sample":
        return self + other * -1

    def column(self, index: int | list[int]) -> "Sample":
        """The sample of one metric, or of several."""
        return Sample({seeds: part[..., index] for seeds, part in self.parts.items()})

    def estimate(self) -> Estimate[Floats]:
        """The mean and its interval.

        Each variance component has its own t quantile (Banerjee's interval). With as few as three trainings,
        Satterthwaite's pooled degrees of freedom would give an interval that misses too often.
        """
        terms = np.array([part.mean(axis=0) for part in self.parts.values()])
        by_seed = terms.sum(axis=0)
        by_seed[abs(by_seed) < 1e-12 * abs(terms).sum(axis=0)] = 0  # rounding must not turn a tie into a sure lead
        mean, seeds = by_seed.mean(axis=0), len(by_seed)
        if seeds < 2:
            return Estimate(mean, mean * math.nan, mean * math.nan)
        between_seeds, squared = by_seed.var(axis=0, ddof=1) / seeds, 0.0
        for part in self.parts.values():
            if (trainings := len(part)) > 1:
                by_training = part.mean(axis=1, keepdims=True)
                squared += _t(trainings - 1) ** 2 * by_training[:, 0].var(axis=0, ddof=1) / trainings
                residual = (part - by_training).var(axis=0, ddof=1).sum(axis=0) / (seeds - 1)
                between_seeds = between_seeds - residual / (trainings * seeds)
        half = np.sqrt(squared + _t(seeds - 1) ** 2 * np.maximum(between_seeds, 0))
        return Estimate(mean, mean - half, mean + half)


def average(samples: list[Sample]) -> Sample:
    """The mean of several samples, seed by seed."""
    return sum(samples[1:], samples[0]) * (1 / len(samples))


def stacked(samples: list[Sample]) -> Sample:
    """Samples under the same evaluation seeds as one, whose estimates have a row for each."""
    nothing = {seeds: np.zeros_like(part) for each in samples for seeds, part in each.parts.items()}
    return Sample(
        {seeds: np.stack([each.parts.get(seeds, nothing[seeds]) for each in samples], 2) for seeds in nothing}
    )


def percent_of(change: Sample, base: Sample) -> Estimate[Floats]:
    """`change` in percent of the size of `base`, with Fieller's interval, for all their columns at once.

    The interval holds 0 exactly if that of `change` does. An end that the data do not bound is infinite.
    """
    size, own = base.estimate().value, change.estimate()
    base, ratio = base * np.sign(size), own.value / np.where(size == 0, 1, abs(size))
    holds_zero = (own.low <= 0) & (own.high >= 0)

    def end(side: int) -> Floats:
        def is_beyond(distance: Floats) -> NDArray[np.bool_]:
            rest = (change - base * (ratio + side * distance)).estimate()
            return rest.high < 0 if side > 0 else rest.low > 0

        to_zero = np.where(side * ratio < 0, abs(ratio), math.inf)
        inside, outside = np.zeros_like(ratio), np.where(holds_zero, math.inf, to_zero)
        for distance in 2.0 ** np.arange(-10, 20):
            outside = np.where((distance < outside) & is_beyond(distance), distance, outside)
            inside = np.where(distance < outside, distance, inside)
        # If the base may be 0, Fieller's set has a gap, and 0 may lie on its far side.
        outside = np.where(holds_zero & np.isfinite(to_zero) & (outside < to_zero), math.inf, outside)
        for _ in range(_BISECTIONS):
            middle = np.where(np.isinf(outside), inside, (inside + outside) / 2)
            beyond = is_beyond(middle)
            inside, outside = np.where(beyond, inside, middle), np.where(beyond, middle, outside)
        return ratio + side * np.where(np.isinf(outside), math.inf, inside)

    from_zero = Estimate(
        np.where(abs(own.value) > 0, np.copysign(math.inf, own.value), own.value),
        np.where(own.low >= 0, 0, -math.inf),
        np.where(own.high <= 0, 0, math.inf),
    )
    value, *ends = np.where(size == 0, from_zero, 100 * np.array([ratio, end(-1), end(1)]))
    return Estimate(value, *np.where(np.isnan(ratio + own.low), math.nan, ends))


@cache
def _t(degrees_of_freedom: int) -> float:
    return float(stdtrit(degrees_of_freedom, 0.975))
