"""What each release stored still opens, whole. The archives are never made again."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cosim
from cosim.training.checkpoints import read_card

ARCHIVES = sorted(file.name for file in (Path(__file__).parent / "stored").glob("format-?.zip"))


@pytest.fixture(params=ARCHIVES, autouse=True)
def stored(request, tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).parent / "stored" / request.param, tmp_path)
    monkeypatch.chdir(tmp_path)


def test_a_run_is_read_exported_and_reported():
    run = cosim.load_run("run")
    assert run.tables == ["devices", "events", "servers", "steps", "tasks"]
    assert (len(run.steps), len(run.devices), len(run.servers)) == (5, 50, 20)
    assert len(run.tasks) == run.summary["tasks_created"]
    assert run.tasks.cost_s.mean() == pytest.approx(run.summary["mean_cost_s"])
    assert run.sites.lat.between(60.167, 60.170).all()
    cosim.export("run", format="csv", out="csv")
    assert len(pd.read_csv("csv/tasks.csv")) == len(run.tasks)
    assert "OpenStreetMap" in cosim.report("run").read_text(encoding="utf-8")


def test_a_runs_scenario_runs_again_on_its_imported_map():
    before, again = cosim.load_run("run"), cosim.run("run/scenario.yaml", out="again")
    pd.testing.assert_frame_equal(again.sites, before.sites)
    assert (again.summary["steps"], again.summary["mean_vehicles"]) == (5, 8)


def test_a_training_acts_and_resumes():
    assert 0 < cosim.run("rb-dqn-paper", agent="training", steps=1, out="acted").summary["ltt"] < np.inf
    before = pd.read_csv("training/curves.csv")
    agent = read_card(Path("training")).agent
    curves = cosim.train("training/scenario.yaml", agent=agent, episodes=3, out="training", resume=True)
    assert len(curves) == 3
    np.testing.assert_allclose(curves.ltt[:2], before.ltt)


def test_an_experiment_gives_the_figures_that_it_stored():
    means, before = cosim.load_experiment("experiment").means, pd.read_csv("experiment/means.csv")
    both = before.merge(means, on=["agent", "metric"], suffixes=("", "_now"))
    assert len(both) == len(before) > 0
    np.testing.assert_allclose(both[["mean_now", "low_now", "high_now"]], both[["mean", "low", "high"]])
    assert "earliest-deadline" in cosim.report("experiment").read_text(encoding="utf-8")


def test_an_experiment_says_if_a_name_has_changed_its_meaning():
    experiment = cosim.load_experiment("experiment")
    noted = any("rb-dqn is today's rb-dqn-plus" in caveat for caveat in experiment.caveats)
    assert noted == (experiment.manifest.format_version == 1)
