"""Measuring a claim, and the rules that give its verdict."""

import math
import re
from collections.abc import Callable
from typing import NamedTuple

from cosim.errors import CosimError
from cosim.experiments.analysis.intervals import Estimate, Sample, average, percent_of
from cosim.experiments.analysis.results import Results
from cosim.experiments.reading.grid import as_text, varied_axes
from cosim.experiments.reading.sweep_file import Claim
from cosim.traces.metrics import CURVE_METRICS, LATE_SHARE, name_and_unit
from cosim.wording import counted

REPRODUCED, REFUTED, INCONCLUSIVE, NOT_MEASURED = "reproduced", "not reproduced", "inconclusive", "not measured"
SMALLER, LARGER = "same direction, smaller", "same direction, larger"
NOT_TESTABLE = "not testable"
VERDICTS = (REPRODUCED, SMALLER, LARGER, INCONCLUSIVE, REFUTED, NOT_TESTABLE, NOT_MEASURED)
FEWEST_EPISODES = 50
"""In a shorter training, the moving mean covers under five episodes, so noise decides when a curve has converged."""
TOLERANCE_PERCENT = {"lower": 25, "higher": 25, "near": 25, "flat": 5, "within": 5}
_IMPROVED_BY_DROPPING = re.compile(r"response|delay(?!_slots)|makespan|stage|energy|load")
_UNKNOWN = Estimate(math.nan, math.nan, math.nan)


class Verdict(NamedTuple):
    """One of `VERDICTS`, and why it was given."""

    name: str
    reason: str


_ONE_SEED = Verdict(INCONCLUSIVE, "One seed gives no interval")


class _Finding(NamedTuple):
    estimate: Estimate[float]
    unit: str
    verdict: Verdict
    detail: str = ""


def _not_measured(reason: str) -> _Finding:
    return _Finding(_UNKNOWN, "", Verdict(NOT_MEASURED, reason))


class Judged(NamedTuple):
    """A row of the claims table."""

    claim: str
    study: str
    metric: str
    paper: str
    measured: float
    low: float
    high: float
    unit: str
    verdict: str
    detail: str
    reason: str
    by: str


class _Side(NamedTuple):
    """One side of a comparison: an agent, on the mean over some points."""

    agent: str
    points: list[str]


def judge(claim: Claim, experiment: Results) -> Judged:
    """The claim with its measurement and its verdict."""
    finding = _finding(claim, experiment) if claim.relation else _not_measured("")
    if claim.not_testable:
        finding = finding._replace(verdict=Verdict(NOT_TESTABLE, claim.not_testable.strip().removesuffix(".")))
    percent = "%" if claim.relation in ("lower", "higher") else ""
    paper = "" if claim.paper is None else as_text(claim.paper) + percent
    estimate, unit, (verdict, reason), detail = finding
    if math.isfinite(estimate.value) and math.isinf(estimate.high - estimate.low):
        reason += ". The mean that it is compared with may be 0, which leaves the percentage open"
    study = experiment.sweep.study_of(claim) if claim.relation else claim.study or ""
    return Judged(claim.text, study, claim.metric, paper, *estimate, unit, verdict, detail, reason, claim.by)


def _finding(claim: Claim, experiment: Results) -> _Finding:
    try:
        trial = _Trial(claim, experiment)
        finding = trial.finding()
    except CosimError as error:
        return _not_measured(str(error))
    if math.isnan(finding.estimate.value):
        return finding if finding.verdict.name == NOT_MEASURED else _not_measured("A run failed, or gave no value")
    if claim.metric.startswith(CURVE_METRICS) and (reason := trial.why_too_short()):
        return finding._replace(verdict=Verdict(NOT_TESTABLE, reason))
    return finding


def lead_verdict(lead: Estimate[float], paper: float | None = None, tolerance: float = 0) -> Verdict:
    """The verdict on a lead that should be above 0 and, if `paper` is given, within that share of it."""
    least, most = (0, math.inf) if paper is None else (paper * (1 - tolerance), paper * (1 + tolerance))
    holds, band = "The whole interval is on the claimed side", f"{least:.3g}% to {most:.3g}%"
    if lead.low > 0 and least <= lead.value <= most:
        return Verdict(REPRODUCED, holds if paper is None else f"{holds}, and the lead is within {band}")
    if lead.low > 0:
        return Verdict(SMALLER if lead.value < least else LARGER, f"{holds}, but the lead is outside {band}")
    if lead.high < 0:
        return Verdict(REFUTED, "The whole interval is on the other side")
    if lead.high < least:
        return Verdict(REFUTED, f"The interval includes 0, and rules out a lead of {band}")
    return (
        _ONE_SEED
        if math.isnan(lead.low)
        else Verdict(INCONCLUSIVE, "The interval includes 0, so these seeds cannot tell")
    )


def band_verdict(estimate: Estimate[float], centre: float, radius: float, unit: str) -> Verdict:
    """The verdict on a value in `unit` that should lie within `radius` of `centre`."""
    band = f"{centre - radius:.3g} to {centre + radius:.3g} {unit}".replace(" %", "%").strip()
    if centre - radius <= estimate.low and estimate.high <= centre + radius:
        return Verdict(REPRODUCED, f"The whole interval is within {band}")
    if estimate.high < centre - radius or estimate.low > centre + radius:
        return Verdict(REFUTED, f"The whole interval is outside {band}")
    return _ONE_SEED if math.isnan(estimate.low) else Verdict(INCONCLUSIVE, f"The interval is only partly in {band}")


class _Trial:
    def __init__(self, claim: Claim, experiment: Results) -> None:
        self._claim, self._experiment, self._study = claim, experiment, experiment.sweep.study_of(claim)
        self._tolerance = (claim.tolerance or TOLERANCE_PERCENT.get(str(claim.relation), 0)) / 100
        self._unit = name_and_unit(experiment.label(claim.metric))[1]

    def finding(self) -> _Finding:
        claim, sweep = self._claim, self._experiment.sweep
        relation, agent, left_out = claim.relation, claim.agent, _not_measured("Its runs were left out")
        if self._study not in sweep.studies:
            return left_out
        study, present = sweep.studies[self._study], sweep.agents_in(self._study)
        grid, varied = study.points(claim.at), varied_axes(study.grid, claim.at)
        if len(varied) == 1 and study.grid[varied[0]].is_numeric:  # a trend runs as its figure does, left to right
            grid.sort(key=lambda point: point.at[varied[0]])
        points, rivals = [point.name for point in grid], claim.than or [label for label in present if label != agent]
        if not points or not {agent, *rivals} <= set(present):
            return left_out
        if relation in ("lower", "higher"):
            return self._lead(
                _Side(agent, points), _Side(rivals[0], points), None if claim.paper is None else claim.papers_number
            )
        if relation in ("lowest", "highest"):
            pairs = [(_Side(agent, [point]), _Side(rival, [point])) for point in points for rival in rivals]
            return _worst([self._lead(*pair) for pair in pairs]) if pairs else left_out
        if relation == "near":
            mean = self._sample(agent, points).estimate().at()
            verdict = band_verdict(mean, claim.papers_number, abs(claim.papers_number) * self._tolerance, self._unit)
            return _Finding(mean, self._unit, verdict)
        if relation == "within":
            return self._gap(self._sample(agent, points), self._sample(rivals[0], points), f"from {rivals[0]}")
        if len(varied) != 1:
            return left_out
        if relation in ("lowest_at", "highest_at"):
            best = [point.name for point in grid if as_text(point.at[varied[0]]) == as_text(claim.paper)]
            pairs = [(_Side(agent, best), _Side(agent, [point])) for point in points if best and point not in best]
            return _worst([self._lead(*pair) for pair in pairs]) if pairs else left_out
        if relation == "slower_growth":
            return _worst([self._slower_than(rival, points) for rival in rivals]) if rivals else left_out
        first, *later = (self._sample(agent, [point]) for point in points)
        if relation == "flat":
            gaps = [
                self._gap(each, first, f"from {points[0]} to {p}") for each, p in zip(later, points[1:], strict=True)
            ]
            return _worst(gaps, lambda value: -abs(value))
        change, sign = later[-1] - first, 1 if relation == "rising" else -1
        verdict = lead_verdict((change * sign).estimate().at())
        return _Finding(percent_of(change, first).at(), "%", verdict, f"from {points[0]} to {points[-1]}")

    def why_too_short(self) -> str:
        """Why the trainings are too short for this claim on their curves; empty if they are long enough."""
        claim, curves = self._claim, self._experiment.curves
        episodes = curves[curves["study"] == self._study].groupby("agent")["episode"].max()
        if claim.than or claim.relation not in ("lowest", "highest", "slower_growth"):
            episodes = episodes.filter([claim.agent, *(claim.than or ())])
        shortest = f"A training of {counted(int(episodes.min()), 'episode')} is too short"
        on_convergence = claim.metric.startswith("convergence_episode.")
        if on_convergence and claim.relation == "near" and claim.papers_number > (1 - LATE_SHARE) * episodes.min():
            return f"{shortest} to show a curve that stays level after episode {as_text(claim.paper)}"
        if episodes.min() < FEWEST_EPISODES:
            return f"{shortest} to tell convergence from noise, which takes {FEWEST_EPISODES}"
        points = [point.name for point in self._experiment.sweep.studies[self._study].points(claim.at)]
        shares = [self._sample(str(agent), points).estimate().at().value / most for agent, most in episodes.items()]
        if on_convergence and min(shares) > 1 - LATE_SHARE:
            return f"{shortest}: no curve had levelled off before its last fifth"
        return ""

    def _sample(self, agent: str, points: list[str], metric: str | None = None) -> Sample:
        metric = metric or self._claim.metric
        return average([self._experiment.sample(self._study, point, agent, metric) for point in points])

    def _amount(self, sample: Sample) -> str:
        return f"{sample.estimate().at().value:.4g} {self._unit}".strip()

    def _lead(self, own: _Side, rival: _Side, paper: float | None = None) -> _Finding:
        sign = -1 if str(self._claim.relation).startswith("low") else 1
        ours, theirs = self._sample(*own), self._sample(*rival)
        change = (ours - theirs) * sign
        lead = percent_of(change, theirs).at()
        verdict = lead_verdict(change.estimate().at() if paper is None else lead, paper, self._tolerance)
        where = f" at {rival.points[0]}" if len(rival.points) == 1 and rival.points[0] else ""
        detail = f"{self._amount(ours)} against {self._amount(theirs)} for {rival.agent}{where}"
        finding = _Finding(lead, "% lower" if sign < 0 else "% higher", verdict, detail)
        return self._unless_by_dropping(finding, own, rival, is_lower=sign < 0)

    def _slower_than(self, rival: str, points: list[str]) -> _Finding:
        agent, last = self._claim.agent, points[-1:]
        ours, theirs = (self._sample(label, last) - self._sample(label, points[:1]) for label in (agent, rival))
        lead = (theirs - ours).estimate().at()
        detail = f"rises by {self._amount(ours)} against {self._amount(theirs)} for {rival}"
        finding = _Finding(lead, f"{self._unit} less".strip(), lead_verdict(lead), detail)
        return self._unless_by_dropping(finding, _Side(agent, last), _Side(rival, last), is_lower=True)

    def _gap(self, own: Sample, base: Sample, detail: str) -> _Finding:
        gap = percent_of(own - base, base).at()
        return _Finding(gap, "%", band_verdict(gap, 0, 100 * self._tolerance, "%"), detail)

    def _unless_by_dropping(self, finding: _Finding, own: _Side, rival: _Side, is_lower: bool) -> _Finding:
        """A lead proves nothing if the lower side may owe it to the tasks that it lost."""
        if not _IMPROVED_BY_DROPPING.search(self._claim.metric) or self._claim.metric.startswith(CURVE_METRICS):
            return finding

        def means(metric: str) -> list[float]:
            return [self._sample(*side, metric).estimate().at().value for side in (own, rival)]

        success, cost_s = means("success_rate"), means("mean_cost_s")
        if math.isnan(sum(success)):
            return finding
        detail = f"{finding.detail}; success rate {success[0]:.3f} against {success[1]:.3f}"
        lost = [self._sample(*side, "tasks_dropped") + self._sample(*side, "tasks_unfinished") for side in (own, rival)]
        lower, higher = (0, 1) if is_lower else (1, 0)
        loses_more = (lost[lower] - lost[higher]).estimate().at().low > 0
        if finding.verdict.name in (REPRODUCED, SMALLER, LARGER) and loses_more and cost_s[lower] >= cost_s[higher]:
            reason = f"{(own, rival)[lower].agent} may owe its lower value to losing more tasks, at no lower cost"
            finding = finding._replace(verdict=Verdict(INCONCLUSIVE, reason))
        return finding._replace(detail=detail)


def _worst(findings: list[_Finding], strength: Callable[[float], float] = float) -> _Finding:
    """The finding that speaks most against a claim which needs them all."""
    order = (REFUTED, INCONCLUSIVE, REPRODUCED)
    unknown = [finding for finding in findings if math.isnan(finding.estimate.value)]
    worst = (unknown or sorted(findings, key=lambda f: (order.index(f.verdict.name), strength(f.estimate.value))))[0]
    counts = [sum(finding.verdict.name == verdict for finding in findings) for verdict in (REPRODUCED, REFUTED)]
    tally = f"holds in {counts[0]} and fails in {counts[1]} of {len(findings)} comparisons; the worst: "
    return worst._replace(detail=tally + worst.detail) if len(findings) > 1 else worst
