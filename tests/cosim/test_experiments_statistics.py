"""Intervals against SciPy and by simulated coverage, and verdicts on results whose truth is known."""

import math
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from cosim.experiments.analysis.experiment import Experiment
from cosim.experiments.analysis.intervals import Sample, percent_of, stacked
from cosim.experiments.analysis.results import CURVE_COLUMNS
from cosim.experiments.publishing import files, tables
from cosim.experiments.publishing.latex import as_latex
from cosim.experiments.publishing.tables import Table, with_interval
from cosim.experiments.reading.checks import checked_sweep
from cosim.experiments.running.store import Manifest
from cosim.traces.metrics import curve_metrics


def untrained(values):
    return Sample({(): np.asarray(values, float)[None]})


def crossed(rng, trainings, seeds, spreads, repeats):
    """Results with a true mean of 0, with an effect for each training, each seed, and each run."""
    shapes = (trainings, 1, repeats), (1, seeds, repeats), (trainings, seeds, repeats)
    return sum(rng.normal(0, spread, shape) for spread, shape in zip(spreads, shapes, strict=True))


def coverage(estimate, truth=0):
    return np.mean((estimate.low <= truth) & (truth <= estimate.high))


def test_a_difference_has_the_paired_t_interval():
    rng = np.random.default_rng(0)
    first = rng.normal(5, 3, 7)
    second = first + rng.normal(0.2, 0.1, 7)
    _, low, high = (untrained(first) - untrained(second)).estimate()
    assert (low, high) == pytest.approx(tuple(stats.ttest_rel(first, second).confidence_interval()))


@pytest.mark.parametrize("spreads", [(1, 0, 0.1), (0, 1, 0.1), (0, 0, 1), (1, 1, 1), (1, 3, 0.5), (0.3, 0.3, 1)])
@pytest.mark.parametrize(("trainings", "seeds"), [(2, 2), (3, 5), (10, 20)])
def test_intervals_cover_training_and_evaluation_seeds(trainings, seeds, spreads):
    values = crossed(np.random.default_rng(1), trainings, seeds, spreads, 4000)
    covered = coverage(Sample({tuple(range(trainings)): values}).estimate())
    assert covered > 0.94
    assert trainings < 10 or covered < 0.975  # and it is not wide for nothing


def test_treating_all_runs_as_independent_would_not_cover():
    values = crossed(np.random.default_rng(1), 3, 5, (1, 0.3, 0.3), 4000)
    assert coverage(untrained(values.reshape(15, -1)).estimate()) < 0.7


@pytest.mark.parametrize("rival_trainings", [0, 3, 5])
def test_differences_cover_and_cancel_what_the_seed_does_to_both(rival_trainings):
    rng = np.random.default_rng(2)
    world = rng.normal(0, 100, (1, 5, 4000))
    own = Sample({(0, 1, 2): world + crossed(rng, 3, 5, (1, 0.5, 0.5), 4000)})
    spreads = (min(rival_trainings, 1), 0.5, 0.5)
    rival = Sample({tuple(range(rival_trainings)): world + crossed(rng, rival_trainings or 1, 5, spreads, 4000)})
    difference = (own - rival).estimate()
    assert coverage(difference) > 0.94
    assert np.mean(difference.high - difference.value) < 5


def test_percentages_cover_when_the_base_is_uncertain_too():
    rng, covered = np.random.default_rng(3), []
    for _ in range(300):
        base, own = untrained(rng.normal(-10, 2, 5)), untrained(rng.normal(-4, 0.3, 5))
        covered.append(coverage(percent_of(own - base, base), truth=60))
    assert 0.92 < np.mean(covered) < 0.98


@pytest.mark.parametrize("base_spread", [1, 30])
@pytest.mark.parametrize("lead", [0, 2, -50])
def test_a_percentage_is_surely_not_0_exactly_when_the_difference_is(lead, base_spread):
    rng = np.random.default_rng(4)
    base = untrained(rng.normal(10, base_spread, (4, 500)))
    change = Sample({(0, 1, 2): rng.normal(lead, 1 + abs(lead), (3, 4, 500))})
    percent, plain = percent_of(change, base), change.estimate()
    assert list(percent.low > 0) == list(plain.low > 0)
    assert list(percent.high < 0) == list(plain.high < 0)


@given(st.integers(0, 10_000))
def test_a_percentage_has_the_ends_of_fiellers_formula(seed):
    rng = np.random.default_rng(seed)
    base, change = rng.normal(10, 1, 6), rng.normal(3, 2, 6)
    (vc, cov), (_, vb) = stats.t.ppf(0.975, 5) ** 2 * np.cov(change, base) / 6
    c, b = change.mean(), base.mean()
    ends = sorted(100 * np.roots([b**2 - vb, -2 * (b * c - cov), c**2 - vc]))
    assert percent_of(untrained(change), untrained(base))[1:] == pytest.approx(ends, abs=1e-5)


def test_stacked_samples_keep_their_own_intervals():
    rng = np.random.default_rng(5)
    samples = [untrained(rng.normal(size=4)), Sample({(0, 1, 2): rng.normal(size=(3, 4))})]
    np.testing.assert_allclose(np.transpose(stacked(samples).estimate()), [each.estimate() for each in samples])


def test_equal_results_are_a_tie_despite_rounding():
    trained = Sample({(0, 1, 2): np.full((3, 5), 0.1)})
    _, low, high = (trained - untrained([0.1] * 5)).estimate()
    assert low <= 0 <= high


def test_one_seed_gives_no_interval_and_a_missing_run_no_mean():
    assert untrained([3]).estimate() == pytest.approx((3, math.nan, math.nan), nan_ok=True)
    assert math.isnan(untrained([3, math.nan, 4]).estimate().value)


@pytest.mark.parametrize(
    ("mean", "half", "text"),
    [
        (0.56634, 0.0754, "0.566 ± 0.075"),
        (1234.5, 120, "1234 ± 120"),
        (0.22301, 1e-6, "0.2230 ± 0.0000"),
        (6.32e-7, 8.8e-8, "(6.32 ± 0.88)e-7"),
        (1, 0, "1"),
        (0.99997, 0.00002, "0.99997 ± 0.00002"),
        (2.5, math.nan, "2.5"),
        (math.nan, math.nan, "-"),
    ],
)
def test_numbers_are_rounded_to_their_interval(mean, half, text):
    assert with_interval(mean, mean + half) == text


def test_latex_spells_out_greek_and_keeps_long_tables_on_their_pages():
    pages = as_latex(Table("", ["Δλ ≥ 1"], [[f"row {n}"] for n in range(90)]), "").split(r"\end{table}")[:-1]
    assert [page.count("row") for page in pages] == [40, 40, 10]
    assert all(r"$\Delta$$\lambda$ $\geq$ 1" in page for page in pages)


@pytest.mark.parametrize("sign", [1, -1])
def test_convergence_is_where_the_curve_has_gone_nine_tenths_of_its_way(sign):
    episode = np.arange(1, 1001)
    ramp = sign * np.clip((episode - 200) / 500, 0, 1)
    metrics = curve_metrics(pd.DataFrame({"episode": episode, "reward": ramp, "noise": (-1.0) ** episode}))
    assert metrics["convergence_episode.reward"] == pytest.approx(200 + 0.9 * 500, abs=2)
    assert (metrics["late_spread.reward"], metrics["late_spread.noise"]) == pytest.approx((0, 1), abs=0.01)


# Each agent's response time at the loads 1, 2 and 3, the spread of its noise, and its dropped tasks.
TRUTH = {
    "Good": ([8, 8.1, 8.2], 0.02, 0),
    "Bad": ([10, 12, 14], 0.02, 0),
    "Crossing": ([7, 9, 20], 0.02, 0),
    "Noisy": ([8, 8.1, 8.2], 2, 0),
    "Valley": ([9, 8.5, 9], 0.02, 0),
    "Bound": ([7.9, 7.9, 7.9], 0.02, 0),
    "Dropper": ([1, 1, 1], 0.02, 90),
    "Failed": ([5, math.nan, 5], 0.02, 0),
}


@pytest.fixture(scope="module")
def made_up_results():
    rng = np.random.default_rng(0)
    runs = [
        {"study": "main", "point": f"load={load}", "agent": agent, "weights": "", "training_seed": None}
        | {"seed": seed, "error": "", "cell": "", "training": "", "mean_response_s": rng.normal(mean, spread)}
        | {"mean_cost_s": mean + dropped, "success_rate": 1 - dropped / 100}
        | {"tasks_dropped": dropped, "tasks_unfinished": 0}
        for agent, (means, spread, dropped) in TRUTH.items()
        for load, mean in enumerate(means, 1)
        for seed in range(5)
    ]
    return pd.DataFrame(runs)


def experiment_of(results, curves=None, **more):
    data = {"scenario": "unused", "agents": dict.fromkeys(results.agent), "seeds": results.seed.nunique()}
    sweep = checked_sweep(data | {"studies": {"main": {"grid": {"load": [3, 1, 2]}}}} | more, {}, quick=False)
    manifest = Manifest(command="sweep", name="", quick=False, simulator="", sweep=sweep)
    return Experiment(Path(), manifest, results, pd.DataFrame(curves, columns=CURVE_COLUMNS))


def claim_of(agent, relation, more):
    return {"text": "", "metric": "mean_response_s", "agent": agent, "is": relation} | more


@pytest.mark.parametrize(
    ("agent", "relation", "more", "verdict", "measured"),
    [
        ("Good", "lower", {"than": "Bad", "at": {"load": 1}, "paper": 21.4}, "reproduced", 20),
        ("Good", "lower", {"than": "Bad", "at": {"load": 1}, "paper": 45}, "same direction, smaller", 20),
        ("Good", "lower", {"than": "Bad", "paper": 5}, "same direction, larger", 32.5),
        ("Bad", "lower", {"than": "Good", "at": {"load": 1}, "paper": 20}, "not reproduced", -25),
        ("Bad", "higher", {"than": "Good", "at": {"load": 1}}, "reproduced", 25),
        ("Noisy", "lower", {"than": "Good", "paper": 2}, "inconclusive", None),
        ("Noisy", "lower", {"than": "Good", "paper": 80}, "not reproduced", None),
        ("Dropper", "lower", {"than": "Good"}, "inconclusive", 87.7),
        ("Good", "higher", {"than": "Dropper"}, "inconclusive", None),
        ("Failed", "lower", {"than": "Good"}, "not measured", None),
        ("Good", "lowest", {"than": ["Bad", "Valley"]}, "reproduced", 4.7),
        ("Good", "lowest", {"than": ["Bad", "Crossing"]}, "not reproduced", -14.3),
        ("Good", "lowest", {"than": ["Bad", "Crossing"], "at": {"load": [2, 3]}}, "reproduced", 10),
        ("Good", "lowest", {"than": ["Bad", "Noisy"]}, "inconclusive", None),
        ("Good", "lowest", {}, "not measured", None),
        ("Bad", "highest", {"than": ["Good", "Valley"]}, "reproduced", 11.1),
        ("Valley", "lowest_at", {"paper": 2}, "reproduced", 5.6),
        ("Valley", "highest_at", {"paper": 2}, "not reproduced", -5.6),
        ("Good", "slower_growth", {"than": ["Bad", "Crossing"]}, "reproduced", 3.8),
        ("Crossing", "slower_growth", {"than": "Bad"}, "not reproduced", -9),
        ("Bad", "rising", {}, "reproduced", 40),
        ("Bad", "falling", {}, "not reproduced", 40),
        ("Good", "flat", {}, "reproduced", 2.5),
        ("Valley", "flat", {"tolerance": 2}, "not reproduced", -5.6),
        ("Bad", "near", {"paper": 11}, "reproduced", 12),
        ("Bad", "near", {"paper": 11, "tolerance": 5}, "not reproduced", 12),
        ("Noisy", "near", {"paper": 8, "tolerance": 5}, "inconclusive", None),
        ("Good", "within", {"than": "Bound"}, "reproduced", 2.5),
        ("Bad", "within", {"than": "Bound"}, "not reproduced", 51.9),
    ],
)
def test_verdicts(made_up_results, agent, relation, more, verdict, measured):
    (claim,) = experiment_of(made_up_results, claims=[claim_of(agent, relation, more)]).claims.itertuples()
    assert claim.reason
    assert claim.verdict == verdict
    if measured is not None:
        assert claim.measured == pytest.approx(measured, abs=0.5)
        assert claim.low < claim.measured < claim.high


def test_the_papers_claims_and_ours_are_apart_and_one_that_is_not_testable_is_still_measured(made_up_results):
    claims = [
        claim_of("Good", "lower", {"than": "Bad", "by": "us"}),
        claim_of("Bad", "near", {"paper": 5, "not_testable": "The load is lost."}),
        {"text": "It is elegant", "not_testable": "No number says so"},
    ]
    experiment = experiment_of(made_up_results, claims=claims)
    assert list(experiment.claims.by) == ["us", "paper", "paper"]
    papers, ours = tables.claims_tables(experiment)
    assert (papers.title, ours.title) == ("The paper's 2 claims: 2 not testable", "Our 1 claim: 1 reproduced")
    assert [(row[3], row[-1]) for row in papers.rows] == [("12 s", "The load is lost"), ("-", "No number says so")]


@pytest.mark.parametrize(
    ("episodes", "converged", "claim", "verdict"),
    [
        (1000, (700, 900), {"is": "near", "paper": 700}, "reproduced"),
        (1000, (100, 900), {"is": "near", "paper": 700}, "not reproduced"),
        (200, (100, 150), {"is": "near", "paper": 700}, "not testable"),
        (20, (5, 10), {"is": "lower", "than": "Bad"}, "not testable"),
        (200, (100, 190), {"is": "lower", "than": "Bad"}, "reproduced"),
        (200, (170, 190), {"is": "lower", "than": "Bad"}, "not testable"),
    ],
)
def test_a_training_can_be_too_short_for_a_claim_on_convergence(made_up_results, episodes, converged, claim, verdict):
    metric, results = "convergence_episode.total_reward", made_up_results.query("agent in ('Good', 'Bad')")
    results = results.assign(**{metric: np.where(results.agent == "Good", *converged) + results.seed / 10})
    curves = [("main", "", agent, 0, episodes) for agent in ("Good", "Bad")]
    claims = [{"text": "", "agent": "Good", "metric": metric} | claim]
    (judged,) = experiment_of(results.reset_index(drop=True), curves, claims=claims).claims.itertuples()
    assert judged.verdict == verdict
    assert math.isfinite(judged.measured)


def test_tables_show_the_devices_energy_where_the_objective_weighs_energy(made_up_results):
    results = made_up_results.assign(mean_device_energy_j=2.0, mean_objective=made_up_results.mean_cost_s)
    assert "mean_device_energy_j" not in experiment_of(results).metrics
    weighed = experiment_of(results.assign(mean_objective=results.mean_cost_s + results.mean_device_energy_j))
    assert "Device energy per task (J)" in tables.means_table(weighed, "main", weighed.metrics).header


def test_claims_name_their_metric_and_unit_and_are_explained_and_counted(made_up_results):
    claims = [
        claim_of("Good", "slower_growth", {"than": "Bad"}),
        claim_of("Bad", "near", {"paper": 11, "tolerance": 5}),
        claim_of("Dropper", "higher", {"than": "Good", "metric": "tasks_dropped"}),
    ]
    (table,) = tables.claims_tables(experiment_of(made_up_results, claims=claims))
    growth, near, from_zero = (dict(zip(table.header, row, strict=True)) for row in table.rows)
    assert table.title == "3 claims: 2 reproduced; 1 not reproduced"
    assert growth["Metric"] == "Mean response time (s)"
    assert re.fullmatch(r"3\.\d+ s less", growth["Measured"])
    assert (near["Measured"], near["Why"]) == ("12 s", "The whole interval is outside 10.4 to 11.6 s")
    assert (from_zero["Measured"], from_zero["95% interval"]) == ("higher, from a base of 0", "at least 0%")


def test_a_ranking_compares_each_agent_with_the_best_even_if_the_first_has_failed(made_up_results):
    results = made_up_results.sort_values("agent", key=lambda agent: agent != "Failed", kind="stable")
    experiment = experiment_of(results.assign(mean_cost_s=results.mean_response_s + results.tasks_dropped))
    ranking = experiment.ranking.query("point == 'mean over all points'").set_index("agent")
    means = experiment.results.groupby("agent").mean_cost_s.agg(lambda costs: costs.mean(skipna=False)).sort_values()
    assert list(ranking.index) == list(means.index)
    np.testing.assert_allclose(ranking.percent, 100 * (means / means.min() - 1))
    assert (ranking.verdict.iloc[0], ranking.verdict["Bad"], ranking.verdict["Failed"]) == ("best", "worse", "no value")

    times_s = results.groupby(["point", "agent"]).mean_response_s.agg(list)
    against = experiment.ranked("mean_response_s", against="Good").query("point != 'mean over all points'")
    for row in against.query("agent not in ('Good', 'Failed')").itertuples():
        test = stats.ttest_rel(times_s[row.point, row.agent], times_s[row.point, "Good"])
        assert row.verdict == ("not told apart" if test.pvalue > 0.05 else "worse" if test.statistic > 0 else "better")
    assert set(against.verdict) >= {"reference", "better", "worse", "not told apart"}
    against_failed = experiment.ranked(against="Failed").query("point == 'load=2'")
    assert list(against_failed.verdict) == ["the reference has no value"] * 7 + ["no value"]
    by_success = experiment.ranked("success_rate").query("point == 'load=1'")
    assert list(by_success["rank"]) == [1] * 7 + [8]
    assert list(by_success.verdict) == ["best", *["equal"] * 6, "worse"]


def test_an_objective_of_its_own_decides_the_ranking(made_up_results):
    same = experiment_of(made_up_results.assign(mean_objective=made_up_results.mean_cost_s))
    other = experiment_of(made_up_results.assign(mean_objective=-made_up_results.mean_cost_s))
    assert (same.ranking.agent[0], "mean_objective" in same.metrics) == ("Bound", False)
    assert (other.ranking.agent[0], other.ranking.metric[0]) == ("Dropper", "mean_objective")


def test_one_seed_settles_nothing_and_says_so(made_up_results):
    experiment = experiment_of(made_up_results.query("seed == 0"), claims=[claim_of("Good", "lower", {"than": "Bad"})])
    assert set(experiment.ranking.verdict) == {"best", "one seed cannot tell", "no value"}
    assert experiment.claims.reason[0] == "One seed gives no interval"
    assert "may be luck" in experiment.caveats[0]


def test_latex_tables_fit_a_column_with_the_best_in_bold_and_no_exponents(made_up_results, tmp_path):
    results = made_up_results.query("point == 'load=1' and agent in ('Good', 'Bad')").assign(point="")
    more = dict.fromkeys(("mean_energy_j", "p95_response_s", "p99_response_s"), results.mean_response_s)
    results = results.assign(**more, decision_s_per_task=1e-6 * results.mean_response_s)
    files._write_tables(experiment_of(results, studies={"main": {}}), tmp_path)
    text = (tmp_path / "tables.tex").read_text()
    assert "table*" not in text
    assert max(map(len, re.findall(r"\\begin{tabular}{(\w+)}", text))) <= 6
    assert re.search(r"Good & \\textbf{8\.0\d+\\,\$\\pm\$\\,0\.0\d+}", text)
    assert not re.search(r"Bad & \\textbf|\)e-|\\times", text)
    assert r"($\mu$s)" in text
