"""95% intervals for means over training seeds crossed with evaluation seeds."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit


class Estimate(NamedTuple):
    """A value and its interval, which is NaN where one seed cannot give one."""

    value: Any
    low: Any
    high: Any


@dataclass(frozen=True)
class Sample:
    """Results under the same evaluation seeds, or a weighted sum of such results.

    Each part is an array of training seeds x evaluation seeds (x metrics), under its training seeds. An agent
    that was not trained has one row, under (). Parts with the same training seeds are paired, and others are
    taken as independent.
    """

    parts: dict[tuple[int, ...], NDArray[np.float64]]

    def __add__(self, other: "Sample") -> "Sample":
        return Sample(self.parts | {seeds: self.parts.get(seeds, 0) + part for seeds, part in other.parts.items()})

    def __mul__(self, factor: float) -> "Sample":
        return Sample({seeds: part * factor for seeds, part in self.parts.items()})

    def __sub__(self, other: "Sample") -> "Sample":
        return self + other * -1

    def column(self, index: int) -> "Sample":
        """The sample of one metric."""
        return Sample({seeds: part[..., index] for seeds, part in self.parts.items()})

    def estimate(self) -> Estimate:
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


def percent_of(change: Sample, base: Sample) -> Estimate:
    """`change` in percent of the size of `base`, with Fieller's interval.

    The interval holds 0 exactly if that of `change` does. An end that the data do not bound is infinite.
    """
    from scipy.optimize import brentq

    size, own = base.estimate().value, change.estimate()
    if size == 0:
        value = own.value and math.copysign(math.inf, own.value)
        return Estimate(value, 0.0 if own.low >= 0 else -math.inf, 0.0 if own.high <= 0 else math.inf)
    base, ratio = base * math.copysign(1, size), own.value / abs(size)
    if math.isnan(ratio + own.low):
        return Estimate(100 * ratio, math.nan, math.nan)

    def end(side: int) -> float:
        def beyond(distance: float) -> float:
            rest = (change - base * (ratio + side * distance)).estimate()
            return -rest.high if side > 0 else rest.low

        if beyond(0) >= 0:
            return ratio
        outside = next((distance for distance in 2.0 ** np.arange(-10, 20) if beyond(distance) > 0), None)
        return ratio + side * (math.inf if outside is None else brentq(beyond, 0, outside))

    return Estimate(100 * ratio, 100 * end(-1), 100 * end(1))


@cache
def _t(degrees_of_freedom: int) -> float:
    return float(stdtrit(degrees_of_freedom, 0.975))
