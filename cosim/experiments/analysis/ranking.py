"""The order of a study's agents, and how far each is from the best or from another."""

import math
from typing import NamedTuple

import numpy as np

from cosim.experiments.analysis.intervals import Estimate, Floats, average, percent_of, stacked
from cosim.experiments.analysis.results import Results
from cosim.traces.metrics import better_side

BEST, REFERENCE, BETTER, WORSE, EQUAL = "best", "reference", "better", "worse", "equal"
NOT_TOLD_APART, ONE_SEED, NO_VALUE = "not told apart", "one seed cannot tell", "no value"
NO_REFERENCE = "the reference has no value"
ALL_POINTS = "mean over all points"


class Standing(NamedTuple):
    """An agent's place. `percent` is its paired difference from `against`, in percent of that agent's mean."""

    rank: int | None
    agent: str
    mean: float
    low: float
    high: float
    against: str
    percent: float
    percent_low: float
    percent_high: float
    verdict: str


class Rankings:
    """A study's rankings by these metrics, at each of its `points`. With a grid, the first is `ALL_POINTS`."""

    def __init__(self, results: Results, study: str, metrics: list[str], at_each_point: bool = True) -> None:
        names = [point.name for point in results.sweep.studies[study].points()]
        groups = {ALL_POINTS: names} if len(names) > 1 else {}
        groups |= {name: [name] for name in names if at_each_point or not groups}
        self.points, self.metrics, self.agents = list(groups), metrics, results.sweep.agents_in(study)
        self._row_of = {point: row for row, point in enumerate(groups)}
        self._samples = {
            agent: stacked(
                [average([results.sample(study, p, agent, metrics) for p in own]) for own in groups.values()]
            )
            for agent in self.agents
        }
        self._means = {agent: sample.estimate() for agent, sample in self._samples.items()}
        self._pairs: dict[tuple[str, str], tuple[Estimate[Floats], Estimate[Floats]]] = {}

    def ranks(self, point: str, metric: str) -> dict[str, int]:
        """From the best down or, where neither side is better, from the lowest up. Equal means share a rank."""
        at, side = self._at(point, metric), better_side(metric) or -1
        means = {agent: float(f"{-side * mean.value[at]:.12g}") for agent, mean in self._means.items()}
        order = sorted((agent for agent in means if not math.isnan(means[agent])), key=means.__getitem__)
        return {agent: 1 + sum(means[other] < means[agent] for other in order) for agent in order}

    def standings(self, point: str, metric: str, against: str | None = None) -> list[Standing]:
        """Each agent against this one, by default the first in rank. Those without a mean come last."""
        at, side, ranks = self._at(point, metric), better_side(metric), self.ranks(point, metric)
        against = against or next(iter(ranks), self.agents[0])
        rows = []
        for agent in dict.fromkeys([*ranks, *self.agents]):
            mean, change, percent = (each.at(*at) for each in (self._means[agent], *self._pair(agent, against)))
            verdict = NO_REFERENCE if agent in ranks and against not in ranks else _verdict(change, side)
            if agent == against and agent in ranks:
                verdict = BEST if side and ranks[agent] == 1 else REFERENCE
            rows.append(Standing(ranks.get(agent), agent, *mean, against, *percent, verdict))
        return rows

    def _at(self, point: str, metric: str) -> tuple[int, int]:
        return self._row_of[point], self.metrics.index(metric)

    def _pair(self, agent: str, against: str) -> tuple[Estimate[Floats], Estimate[Floats]]:
        """The difference and its percentage, at all points and for all metrics at once."""
        if (agent, against) not in self._pairs:
            change = self._samples[agent] - self._samples[against]
            self._pairs[agent, against] = change.estimate(), percent_of(change, self._samples[against])
        return self._pairs[agent, against]


def _verdict(change: Estimate[float], side: int) -> str:
    if math.isnan(change.value):
        return NO_VALUE
    if math.isnan(change.low):
        return ONE_SEED
    if change.low <= 0 <= change.high:
        return EQUAL if change.low == change.high else NOT_TOLD_APART
    if not side:
        return "higher" if change.value > 0 else "lower"
    return BETTER if np.sign(change.value) == side else WORSE
