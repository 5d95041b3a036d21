"""`cosim bench`, and training on variants of a scenario."""

import numpy as np
import pandas as pd
import pytest
import yaml
from typer.testing import CliRunner

import cosim
from cosim.cli import app
from cosim.experiments import benchmarking
from cosim.experiments.analysis.leaderboard import TEST_PLACES
from cosim.experiments.reading.checks import checked_sweep
from cosim.running import summary_of

SHIPPED = yaml.safe_load(benchmarking.CASES.read_text())
AXES = SHIPPED["studies"]["whole"]["grid"]
MINE = """
import cosim

class Mine(cosim.Agent):
    def act(self, observation):
        return cosim.LOCAL

class Mover(cosim.Agent):
    points = ("placement",)

class Braking(Mine):
    def steer(self, result, traffic):
        pass
"""


def keys_of(**at):
    return {
        key: values[AXES[axis]["values"].index(at[axis])] for axis in at for key, values in AXES[axis]["set"].items()
    }


@pytest.fixture
def small(tmp_path, monkeypatch):
    """The benchmark with two maps, one load and two steps."""

    def only(axis, rows):
        return {"values": AXES[axis]["values"][rows], "set": {key: v[rows] for key, v in AXES[axis]["set"].items()}}

    grid = {"place": only("place", slice(2, 4)), "load": only("load", slice(1, 2))}
    studies = {name: study | {"grid": grid} for name, study in SHIPPED["studies"].items()}
    cases = SHIPPED | {"studies": studies, "quick": {"seeds": [1, 2], "set": {"steps": 2}}}
    (tmp_path / "cases.yaml").write_text(yaml.safe_dump(cases, sort_keys=False))
    (tmp_path / "mine.py").write_text(MINE)
    monkeypatch.setattr(benchmarking, "CASES", tmp_path / "cases.yaml")
    monkeypatch.chdir(tmp_path)


def test_one_command_gives_one_table_and_one_page(small, tmp_path):
    words = ["bench", "--agent", "mine.py:Mine", "--quick", "--workers", "1", "--out", "out"]
    printed = CliRunner().invoke(app, words, catch_exceptions=False).output
    experiment = cosim.load_experiment("out")
    board = experiment.leaderboard.set_index("agent")
    assert (board.index[0], board.index[-1]) == ("floor", "Mine")
    assert {"greedy", "deadline-aware", "marginal-cost", "generalist"} < set(board.index)
    pd.testing.assert_frame_equal(
        pd.read_csv("out/leaderboard.csv")[board.columns], board.reset_index(drop=True), check_dtype=False
    )

    logs = np.log(experiment.results.pivot(index=["study", "point", "seed"], columns="agent", values="mean_objective"))
    by_seed = (logs["greedy"] - logs["floor"]).groupby("seed").mean()
    assert board.score["greedy"] == pytest.approx(np.exp(by_seed.mean()))
    assert board.high["greedy"] == pytest.approx(np.exp(by_seed.mean() + 12.7062 * by_seed.sem()), rel=1e-4)
    assert board.test_maps["greedy"] == pytest.approx(
        np.exp((logs["greedy"] - logs["floor"]).filter(like="suburb").mean())
    )
    page = (tmp_path / "out" / "report.html").read_text()
    for text in (printed, page, (tmp_path / "out" / "leaderboard.md").read_text()):
        assert f"{board.score['Mine']:.2f} ±" in text
        assert "no evidence" in text
    assert "cosim bench --agent mine.py:Mine --quick" in page


@pytest.mark.parametrize(
    ("agents", "message"),
    [
        ({"fast": {"use": "greedy", "set": {"compute.edge.cpu_hz": 1e12}}}, "same for all"),
        ({"helped": {"use": "greedy", "with": "shortest-delay"}}, "same for all"),
        ({"busy": {"use": "greedy", "points": ["offloading"]}}, "same for all"),
        (["floor=local"], "belongs to the floor"),
        (["mine.py:Mover"], "acts at placement, not at offloading"),
    ],
)
def test_no_agent_can_change_the_cases(small, agents, message):
    with pytest.raises(cosim.CosimError, match=message):
        cosim.bench(agents, quick=True, workers=1)


def test_no_agent_can_steer_the_traffic(small):
    with pytest.raises(cosim.CosimError, match="replay"):
        summary_of(cosim.load_scenario("bench-whole", agent="mine.py:Braking", steps=1, set=SHIPPED["set"]))


@pytest.mark.parametrize(("scenario", "objective"), [("bench-whole", 0.3508), ("bench-split", 0.3121)])
def test_version_1_still_gives_its_numbers(scenario, objective):
    """If a change to a model or a scenario moves these, the benchmark needs a new version and a new leaderboard."""
    keys = SHIPPED["set"] | keys_of(place="suburb", load="rush")
    found = summary_of(cosim.load_scenario(scenario, seed=SHIPPED["seeds"][0], steps=2, set=keys))
    assert SHIPPED["title"].endswith("version 1")
    assert found["mean_objective"] == pytest.approx(objective, rel=0.01)


def test_the_training_scenario_has_none_of_the_test_maps():
    variants = cosim.load_scenario(benchmarking.TRAINING).training_variants
    trained = {change["map"] for changes in variants.values() for change in changes if "map" in change}
    assert len(trained) >= 4
    assert not trained & {keys_of(place=place)["map"] for place in TEST_PLACES}


def test_a_quick_run_has_none_of_the_test_maps_or_seeds():
    quick = checked_sweep(SHIPPED, {}, quick=True)
    places = {point.at["place"]: point.keys for study in quick.studies.values() for point in study.points()}
    assert set(places) == set(AXES["place"]["values"]) - set(TEST_PLACES)
    assert all(keys_of(place=place).items() <= keys.items() for place, keys in places.items())
    assert not set(quick.seeds) & set(SHIPPED["seeds"])


class Noting(cosim.Learner):
    repeats = 2
    met = []

    def act(self, observation):
        return cosim.LOCAL

    def learn(self, result):
        self.met.append((self.system.servers, self.system.compute.edge.cpu_hz, result.created.created_s.tobytes()))

    def save(self):
        return {}

    def load(self, arrays):
        pass


GRID = {
    "map": None,
    "steps": 1,
    "traffic": {"mobility": "random_direction", "vehicles": 20},
    "sites": {"grid": {"columns": 1, "rows": 1, "spacing_m": 100}},
}


def test_training_draws_one_change_from_each_list_and_repeats_an_episode_if_asked(tmp_path):
    variants = {
        "size": [{}, {"sites": {"grid": {"columns": 3}}}],
        "speed": [{"compute": {"edge": {"cpu_hz": hz}}} for hz in (1e9, 2e9)],
    }
    Noting.met.clear()
    cosim.train(GRID | {"training_variants": variants}, agent=Noting, episodes=40, out=tmp_path / "out")
    assert {each[:2] for each in Noting.met} == {(1, 1e9), (1, 2e9), (3, 1e9), (3, 2e9)}
    assert Noting.met[::2] == Noting.met[1::2]
    assert len(set(Noting.met)) == 20


@pytest.mark.parametrize(
    ("change", "message"), [({"radio": {"bandwith_hz": 1}}, "entry 2 of mine.*bandwidth_hz"), ({"seed": 1}, "`seed`")]
)
def test_a_wrong_variant_is_named_before_the_training_begins(tmp_path, change, message):
    with pytest.raises(cosim.CosimError, match=message):
        cosim.train(GRID | {"training_variants": {"mine": [{}, change]}}, agent=Noting, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_variants_paths_start_from_its_file(tmp_path):
    (tmp_path / "s.yaml").write_text("training_variants: {place: [{map: town.osm}, {map: porto}]}")
    variants = cosim.load_scenario(tmp_path / "s.yaml").training_variants
    assert variants == {"place": [{"map": str(tmp_path / "town.osm")}, {"map": "porto"}]}
