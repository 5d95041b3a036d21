"""Comparisons and sweeps as users run them: in this process, on local workers, and on Dask."""

import csv
import errno
import importlib.util
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pandas as pd
import psutil
import pytest
from typer.testing import CliRunner

import cosim
from cosim.cli import app
from cosim.errors import CosimError
from cosim.experiments.publishing import files as publishing
from cosim.experiments.reading.checks import checked_sweep
from cosim.experiments.running import jobs
from cosim.experiments.running.cluster import perform_with_copies
from cosim.experiments.running.fingerprint import fingerprint
from cosim.experiments.running.planning import plan
from cosim.experiments.running.workers import Workers
from cosim.experiments.sweeping import REPRODUCTIONS
from cosim.scenario.yaml_files import dump, read_mapping
from cosim_maps.sumo_tools import binary, environment

ROOT = Path(__file__).parents[2]
SCENARIO = """
map: null
steps: 4
traffic: {mobility: random_direction, vehicles: 4, area_m: [200, 200]}
sites: {grid: {columns: 2, rows: 1, spacing_m: 100}}
workload: {types: {task: {rate_hz: 5, dag: {file: dag.yaml}}}}
"""
AGENTS = """
import os, signal, time
import numpy as np
import cosim
from parts.constants import SHARE

class Fixed(cosim.Agent):
    online = True

    class Settings(cosim.Settings):
        cloud_share: float = SHARE

    def act(self, observation):
        draws = self.rng.random(len(observation.tasks.cycles))
        return cosim.Offloading(np.where(draws < self.share(), cosim.CLOUD, cosim.LOCAL))

    def share(self):
        if os.environ.get("DOOMED"):
            os.kill(os.getppid(), signal.SIGKILL)  # the Dask worker
        return self.settings.cloud_share

class Raising(Fixed):
    def share(self):
        return 1 / 0

class Crashing(Fixed):
    def share(self):
        os._exit(1)

class Stuck(Fixed):
    def share(self):
        time.sleep(float(os.environ.get("STUCK_S", 0)))
        return 0

class Mine(Fixed, cosim.Learner):
    class Settings(cosim.Settings):
        learning_rate: float = 0.1
        hidden: int = 32
        cloud_share: float = 0

    def build(self, seed, device):
        self.learned = np.random.default_rng(seed).random(1) * SHARE

    def share(self):
        return super().share() + self.learned[0]

    def learn(self, result):
        self.learned += self.settings.learning_rate * (1 - self.learned)

    def save(self):
        return {"share": self.learned}

    def load(self, arrays):
        self.learned = arrays["share"]
"""
write_figures = publishing._write_figures


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A user's working folder. Figures take most of a tiny sweep's time, so only the tests of them draw."""
    folder = tmp_path / "my project"
    (folder / "parts").mkdir(parents=True)
    files = {"lab.yaml": SCENARIO, "learner.py": AGENTS, "parts/constants.py": "SHARE = 0.5"}
    for name, text in (files | {"dag.yaml": "tasks: {a: {cycles: 1e8}}"}).items():
        (folder / name).write_text(text)
    monkeypatch.chdir(folder)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setattr(publishing, "_write_figures", lambda *_: None)
    return folder


@pytest.fixture
def work(monkeypatch):
    """Returns the agents of the runs and trainings that were really done since it was last called."""
    done, submit = [], Workers.submit

    def counted(workers, job, weights):
        done.append(("train " if job.order else "") + job.label)
        return submit(workers, job, weights)

    monkeypatch.setattr(Workers, "submit", counted)
    return lambda: sorted(done.pop() for _ in done.copy())


def sweep(out="out", workers=1, scheduler=None, **data):
    return cosim.sweep({"scenario": "lab.yaml", "seeds": 2} | data, out=out, workers=workers, scheduler=scheduler)


def planned(sweep, folder):
    with closing(Workers(1)) as workers:
        return plan(sweep, folder, workers, lambda: None, only_axes_must_act=True)


def without_timings(results):
    return results.drop(columns=results.filter(regex="wall_s|decision_s_per").columns)


def test_compare_equals_single_runs_of_live_sumo_and_says_what_it_found(home):
    words = "compare starter --agent greedy --agent random --seeds 2 --seed 3 --steps 3 --out out --workers 1"
    printed = CliRunner().invoke(app, words.split(), catch_exceptions=False).stdout
    experiment = cosim.load_experiment("out")
    alone = cosim.run("starter", agent="random", seed=4, steps=3, out="alone").summary
    runs = experiment.results.set_index(["agent", "seed"])
    assert runs.loc[("random", 4), "mean_response_s"] == alone["mean_response_s"]
    assert runs.loc[("random", 4), "mean_stage_s.upload"] == alone["mean_stage_s"]["upload"]
    assert runs.loc["random", "tasks_created"].equals(runs.loc["greedy", "tasks_created"])
    (cost,) = experiment.differences.query("metric == 'mean_cost_s'").itertuples()
    assert (cost.agent, cost.against) == ("random", "greedy")
    assert cost.difference == pytest.approx((runs.loc["random"].mean_cost_s - runs.loc["greedy"].mean_cost_s).mean())
    assert re.search(r"Mean response time \(s\) +Success rate +Cost per task \(s\)", printed)
    assert re.search(r"1\. greedy \*.*best\n +2\. random .* \+[\d.]+%", printed)


def test_settings_reach_the_agents_that_they_name(home):
    agents = ["a.1=learner.py:Fixed", "b=learner.py:Fixed", "local"]
    changes = {"agent.cloud_share": 1, "agents.a.1.cloud_share": 0}
    results = cosim.compare("lab.yaml", agents=agents, set=changes, seeds=1, out="out", workers=1).results
    assert dict(zip(results.agent, results.cloud_share, strict=True)) == {"a.1": 0, "b": 1, "local": 0}


def test_keys_move_together_and_companions_stay_fixed(home):
    axis = {"values": ["few", "many"], "set": {"traffic.vehicles": [1, 6], "steps": [2, 3]}}
    studies = {"both": {"grid": {"load": axis, "agent.cloud_share": [0, 1]}}}
    agents = {
        "Mine": {"use": "learner.py:Fixed"},
        "Split": {"use": "local", "devices": ["pedestrian"], "with": ["cloud"], "set": {"steps": 9}},
    }
    results = sweep(agents=agents, studies=studies, seeds=1).results
    columns = ["at.load", "at.agent.cloud_share", "mean_vehicles", "steps", "cloud_share"]
    assert results.query("agent == 'Mine'")[columns].to_numpy().tolist() == [
        ["few", 0, 1, 2, 0], ["few", 1, 1, 2, 1], ["many", 0, 6, 3, 0], ["many", 1, 6, 3, 1],
    ]  # fmt: skip
    assert (
        results.query("agent == 'Split'")[["steps", "cloud_share"]].to_numpy().tolist() == [[2, 1]] * 2 + [[3, 1]] * 2
    )


def test_trainings_are_shared_unless_a_study_changes_the_learner(home, work):
    experiment = sweep(
        training={"seeds": 2, "episodes": 2},
        agents={"Mine": "learner.py:Mine", "Untrained": {"use": "learner.py:Mine", "training": {"episodes": 0}}},
        studies={
            "load": {"grid": {"traffic.vehicles": [2, 4]}},
            "rate": {"agents": ["Mine"], "grid": {"agent.learning_rate": [0.1, 0]}},
        },
    )
    trainings = experiment.results.query("training_seed == 1").groupby(["agent", "point"])["training"].first()
    assert work().count("train Mine") == 2 * trainings.nunique() == 6
    assert trainings["Mine"].drop("agent.learning_rate=0").nunique() == 1
    share = experiment.means.query("metric == 'cloud_share'").set_index(["agent", "point"])
    assert share["mean"]["Mine", "traffic.vehicles=4"] > share["mean"]["Untrained", "traffic.vehicles=4"] + 0.2
    assert share["mean"]["Mine", "agent.learning_rate=0"] == share["mean"]["Untrained", "traffic.vehicles=4"]
    assert set(share["training_seeds"]) == {2}
    assert len(experiment.curves) == 3 * 2 * 2
    assert not experiment.caveats

    # A sweep's training is that of `cosim train`, and new weights in a folder are noticed.
    for seed in (0, 1):
        shutil.rmtree("trained", ignore_errors=True)
        cosim.train("lab.yaml", agent="learner.py:Mine", episodes=2, seed=seed, out="trained")
        given = cosim.compare("lab.yaml", agents=["trained"], seeds=2, out="given", workers=1).results
        same = experiment.results.query("point == 'agent.learning_rate=0.1' and training_seed == @seed")
        assert (list(given.mean_cost_s), set(given.weights)) == (list(same.mean_cost_s), {"given"})
    assert "intervals of trained are for one set of weights" in cosim.report("given").read_text(encoding="utf-8")


def test_only_what_changed_runs_again(home, work, monkeypatch):
    agents = {"Mine": "learner.py:Fixed", "Local": "local"}
    first = sweep(agents=agents, seeds=1)
    assert work() == ["Fixed", "local"]

    claim = {"text": "", "metric": "cloud_share", "agent": "Mine", "is": "higher", "than": "Renamed"}
    again = sweep(agents={"Mine": "learner.py:Fixed", "Renamed": "local"}, claims=[claim], seeds=1)
    assert (work(), list(again.results.cell)) == ([], list(first.results.cell))

    (home / "parts" / "constants.py").write_text("SHARE = 1.000")
    assert sweep(agents=agents, seeds=1).results.cloud_share[0] == 1
    assert work() == ["Fixed"]

    (home / "dag.yaml").write_text("tasks: {a: {cycles: 2e8}}")
    cells = sweep(agents=agents, seeds=1).results.cell
    assert work() == ["Fixed", "local"]

    (home / "out" / "cells" / f"{cells[1]}.json").write_text('{"cut short')
    monkeypatch.chdir(home.rename(home.with_name("moved")))
    sweep(agents=agents, seeds=1)
    assert work() == ["local"]

    monkeypatch.setattr("cosim.experiments.running.planning.SIMULATOR", "another cosim")
    with pytest.raises(CosimError, match="began with another cosim, but a worker has cosim"):
        sweep(agents=agents, seeds=1)
    assert work() == ["Fixed"]
    monkeypatch.setattr("cosim.experiments.running.jobs.SIMULATOR", "another cosim")
    sweep(agents={"Local": "local"}, seeds=1)
    assert work() == ["local"]


def test_the_simulators_fingerprint_follows_its_source_wherever_that_lies(tmp_path, monkeypatch):
    before = fingerprint()
    copy = shutil.copytree(ROOT / "cosim", tmp_path / "cosim", ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(cosim, "__path__", [str(copy)])
    (copy / "experiments" / "analysis" / "figures.py").write_text("# another style")
    assert fingerprint() == before
    (copy / "scoring.py").write_text("# another formula")
    assert fingerprint() != before


def test_a_damaged_cell_or_training_is_done_again(home, work):
    data = {"agents": {"Mine": "learner.py:Mine"}, "training": {"seeds": 3, "episodes": 2}, "seeds": 1}
    first = sweep(**data).results
    work()
    for cell, damage in zip(first.cell, ("[]", "{}", "7"), strict=True):
        (home / "out" / "cells" / f"{cell}.json").write_text(damage)
    (home / "out" / "trainings" / first.training[0] / "weights.safetensors").write_text("cut short")
    (home / "out" / "trainings" / first.training[1] / "curves.csv").write_text("episode\n1\n")
    pd.testing.assert_frame_equal(without_timings(sweep(**data).results), without_timings(first))
    assert work() == ["Mine"] * 3 + ["train Mine"] * 2


def test_a_full_disk_leaves_the_earlier_tables_and_a_rerun_leaves_nothing_stale(home, monkeypatch):
    def outputs():
        return {file.name: file.read_bytes() for file in (home / "out").iterdir() if file.is_file()}

    def fill_the_disk(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    claim = {"text": "t", "metric": "causes.outage", "agent": "local", "is": "near", "paper": 1}
    assert sweep(agents={"local": None}, claims=[claim]).claims.measured[0] == 0
    cosim.report("out")
    before = outputs()
    with monkeypatch.context() as patch:
        patch.setattr(publishing, "_write_figures", fill_the_disk)
        with pytest.raises(OSError, match="No space"):
            sweep(agents={"local": None, "Newcomer": "cloud"})
    assert outputs() == before
    sweep(agents={"local": None, "Newcomer": "cloud"})
    assert before.keys() - outputs().keys() == {"claims.csv", "claims.md"}
    assert b"Newcomer" in outputs()["report.html"]


@pytest.mark.parametrize(
    "part",
    [
        {"claims": [{"text": "t", "metric": "mean_cost", "agent": "local", "is": "near", "paper": 1}]},
        {"figures": {"f": {"metric": "mean_cost"}}},
        {"metrics": {"mean_cost": "Cost"}},
    ],
)
def test_a_mistyped_metric_is_an_error_that_costs_no_table(home, part):
    with pytest.raises(CosimError, match="Did you mean `mean_cost_s`"):
        sweep(agents={"local": None}, seeds=1, **part)
    assert "Success" in (home / "out" / "tables.tex").read_text()
    assert "Cost per task" in cosim.report("out").read_text(encoding="utf-8")


def test_a_class_from_python_runs_as_its_files_now_are(home, monkeypatch):
    monkeypatch.syspath_prepend(home)
    spec = importlib.util.spec_from_file_location("learner", home / "learner.py")
    monkeypatch.setitem(sys.modules, "learner", module := importlib.util.module_from_spec(spec))
    spec.loader.exec_module(module)
    (home / "parts" / "constants.py").write_text("SHARE = 1.000")
    (home / "learner.py").write_text(AGENTS.replace("self.settings.cloud_share", "SHARE"))
    old = module.Fixed
    assert sweep(agents={"Mine": old}, seeds=1).results.cloud_share[0] == 1

    (home / "learner.py").write_text(AGENTS.replace("self.settings.cloud_share", "0"))
    spec.loader.exec_module(module)  # as a notebook reloads it, after which only cosim knows the old class
    assert sweep(agents={"Mine": "learner.py:Fixed"}, seeds=1).results.cloud_share[0] == 0


def test_classes_and_functions_of_one_name_stay_apart(home):
    def sending_to(target):
        class Fixed(cosim.Agent):
            def act(self, observation):
                return target

        return Fixed

    agents = {"Home": sending_to(cosim.LOCAL), "Away": sending_to(cosim.CLOUD), "local": "local"}
    metrics = {"metrics.one": lambda result: 1, "metrics.two": lambda result: 2}
    results = cosim.compare("starter", agents=agents, seeds=1, steps=2, set=metrics, workers=1).results
    cost_s = results.set_index("agent").mean_cost_s
    assert cost_s["local"] == cost_s["Home"] != cost_s["Away"]
    assert (results["metrics.one"] == 1).all() and (results["metrics.two"] == 2).all()
    assert cosim.run("starter", steps=2, set=metrics).summary["metrics"] == {"one": 1, "two": 2}


def test_a_module_that_is_imported_from_the_projects_top_is_part_of_the_key(home, monkeypatch):
    monkeypatch.syspath_prepend("")  # as in a notebook
    (home / "policies").mkdir()
    (home / "policies" / "agent.py").write_text(AGENTS.replace("parts.constants", "policies.shares"))
    for share in ("0", "1.0"):
        (home / "policies" / "shares.py").write_text(f"SHARE = {share}")
        assert sweep(agents={"Mine": "policies/agent.py:Fixed"}, seeds=1).results.cloud_share[0] == float(share)


def test_two_folders_keep_their_own_modules_of_one_name(home):
    for name, share in {"v1": 0, "v2": 1}.items():
        (home / name).mkdir()
        (home / name / "agent.py").write_text(AGENTS.replace("parts.constants", "helper"))
        (home / name / "helper.py").write_text(f"SHARE = {share}\n")
    cosim.load_scenario("lab.yaml", agent="v1/agent.py:Mine")  # this process now holds the first folder's module
    agents = {"Old": "v1/agent.py:Mine", "New": "v2/agent.py:Mine"}
    results = sweep(agents=agents, seeds=1, training={"seeds": 1, "episodes": 0}).results
    assert results.cloud_share[0] == 0 < results.cloud_share[1]
    assert sys.modules.pop("helper").SHARE == 0


RESUMING_SCRIPT = """
import sys, cosim
from cosim.experiments.running.user_files import user_files
from cosim.plugins import reference_to

class Mine(cosim.Agent):
    class Settings(cosim.Settings):
        share: float = 0.5

    def act(self, observation):
        return TARGET

for TARGET in (cosim.LOCAL, cosim.CLOUD, cosim.LOCAL):
    print(user_files({"agents": {"Mine": {"use": reference_to(Mine)}}}).fingerprint)
    Mine.Settings()
"""


def test_a_class_without_a_file_has_the_same_key_in_each_process_until_what_it_uses_changes():
    command = [sys.executable, "-c", RESUMING_SCRIPT]
    first, second = (subprocess.run(command, check=True, capture_output=True).stdout.split() for _ in range(2))
    assert first == second
    assert first[0] == first[2] != first[1]


def test_a_failed_run_is_reported_and_stops_no_other(home):
    words = "compare lab.yaml --agent learner.py:Raising --agent local --seeds 2 --out out --workers 1"
    result = CliRunner().invoke(app, words.split())
    assert "2 of 4 runs failed" in str(result.exception)
    assert re.search(r"2 of the runs of Raising failed.*ZeroDivisionError.*learner.py, line", result.stderr)
    means = cosim.load_experiment("out").means.query("metric == 'mean_cost_s'").set_index("agent")["mean"]
    assert means.isna().to_dict() == {"Raising": True, "local": False}


def test_a_workers_warning_reaches_the_caller_once(home):
    warning = 'import warnings; warnings.warn("Mind the gap.", cosim.CosimWarning); return 0'
    (home / "learner.py").write_text(AGENTS.replace("return 1 / 0", warning))
    with pytest.warns(cosim.CosimWarning) as caught:
        sweep(agents={"Mine": "learner.py:Raising"})
    assert [str(each.message) for each in caught].count("Mind the gap.") == 1


def test_a_failed_training_leaves_no_mean_over_the_survivors(home):
    (home / "learner.py").write_text(AGENTS.replace(".random(1) * SHARE", ".random(1) * (1 // (seed - 1))"))
    experiment = sweep(agents={"Mine": "learner.py:Mine", "local": None}, training={"seeds": 3, "episodes": 2}, seeds=1)
    assert list(experiment.failures.training_seed) == [1]
    assert experiment.means.query("agent == 'Mine'")["mean"].isna().all()
    ((curve,),) = (panel.series for panel in experiment.panels("main-curves"))
    assert pd.isna(curve.mean).tolist() == [True, True]


def test_other_folders_are_never_overwritten(home):
    data = {"scenario": "lab.yaml", "seeds": 1, "agents": {"local": None}, "quick": {"set": {"steps": 2}}}
    cosim.sweep(data, out="out", workers=1)
    before = {file: file.read_bytes() for file in home.rglob("*") if file.is_file()}
    for message, attempt in {
        "not empty": lambda: cosim.sweep(data, out="parts"),
        "another experiment": lambda: cosim.compare("lab.yaml", agents=["local"], out="out"),
        "sweep sweep: local": lambda: sweep(agents={"cloud": None}),
        "holds the full run": lambda: cosim.sweep(data, out="out", quick=True),
    }.items():
        with pytest.raises(CosimError, match=message):
            attempt()
    assert {file: file.read_bytes() for file in home.rglob("*") if file.is_file()} == before

    manifest = home / "out" / "experiment.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format_version": 99}))
    with pytest.raises(CosimError, match="newer cosim"):
        cosim.load_experiment("out")


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("study: {}", r"line 3: unknown key `study`. Did you mean `studies`"),
        ("seeds: 0", "line 3: .* from 1 to 10,000"),
        ("seeds: [1, 1]", "given twice"),
        ("grid: {steps: [1]}", "line 3: a grid belongs to a study"),
        ("set: {steps: 1e999}", "finite numbers"),
        ("studies: {a: {grid: {steps: [1], x: {values: [1], set: {steps: [2]}}}}}", "two axes set `steps`"),
        ("studies: {a: {agents: [B], grid: {agents.A.cloud_share: [1]}}}", "A is not among this study's agents"),
        ("seeds: 0-4", "a number such as 5, or a list"),
        ("seeds: 10000\nstudies: {a: {grid: {steps: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11]}}}", "limit of 200,000 runs"),
        (f"studies: {{a: {{grid: {{{', '.join(f'k{n}: [1, 2]' for n in range(40))}}}}}}}", "limit is 10,000"),
        ("studies:\n a:\n  grid:\n   steps: 1, 2", "line 6: .*list in brackets"),
        ("claims: [{text: t, metric: steps, agent: A, is: lower, than: B, paper: -5}]", "above 0"),
        ("set: {seed: 3}", "seeds are in `seeds`"),
        ("set: {agent.cloud_shar: 1}", "No agent has the setting.*cloud_share"),
        ("set: {agents.C.cloud_share: 1}", "has no `C`"),
        ("set: {map: missing.osm}", "A: .*takes no map"),
        ("set: {workload.trace: missing.csv}", "Cannot read .*missing.csv"),
        ("studies: {a: {grid: {traffic.vehicle: [1]}}}", "A, traffic.vehicle=1: .* Did you mean `vehicles`"),
        ("studies: {a: {grid: {steps: [1, 1.0]}}}", "given twice"),
        ("studies: {a: {grid: {x: {values: [1, 2], set: {steps: [1]}}}}}", "`steps` has 1 values"),
        ("studies: {a: {agents: [C]}}", "line 3: there is no agent `C`"),
        ("figures: {f: {metric: steps, at: {load: 1}}}", "no axis `load`"),
        ("claims: [{text: t, metric: steps, agent: A, is: lower}]", "needs one agent in `than`"),
        ("claims: [{text: t, metric: steps, agent: A, is: flat}]", "exactly one axis"),
        ("claims: [{text: t, metric: steps, agent: A, is: lower, than: B, paper: 5%}]", "plain number"),
    ],
)
def test_faults_are_found_before_anything_runs(home, lines, message):
    (home / "sweep.yaml").write_text(f"scenario: lab.yaml\nagents: {{A: learner.py:Fixed, B: local}}\n{lines}")
    with pytest.raises(CosimError, match=message):
        cosim.sweep("sweep.yaml", out="out", workers=1)
    assert not (home / "out").exists()


def test_paths_start_at_the_sweep_file_and_empty_sections_say_nothing(home):
    (folder := home / "实验, 二").mkdir()
    (folder / "sweep.yaml").write_text("title:\nscenario: lab.yaml\nagents: {local: }\nseeds: 1\nset:\nclaims:\n")
    with pytest.raises(CosimError, match="no scenario or file"):
        cosim.sweep(folder / "sweep.yaml", out=folder / "结果", workers=1)
    (folder / "lab.yaml").write_text("extends: ../lab.yaml\nsteps: 2")
    assert cosim.sweep(folder / "sweep.yaml", out=folder / "结果", workers=1).results.steps[0] == 2


def test_labels_stay_text_and_every_output_of_a_quick_run_says_so(home, monkeypatch):
    label = r"=A1 & $\frac$ 100%_"
    data = {
        "scenario": "lab.yaml",
        "training": {"seeds": 2, "episodes": 2},
        "agents": {label: "learner.py:Mine", "Local": "local"},
        "studies": {"load": {"grid": {"traffic.vehicles": {"values": [9, 8], "label": "Cars", "unit": "per km"}}}},
        "figures": {
            "../lines": {"metric": "mean_response_s"},
            "bars": {"metric": "mean_response_s", "kind": "bars"},
            "list": {"metric": "mean_response_s", "at": {"traffic.vehicles": 8}},
            "curves": {"metric": "total_reward", "kind": "curves"},
        },
        "claims": [{"text": label, "metric": "cloud_share", "agent": label, "is": "highest"}],
        "quick": {"seeds": 2, "studies": {"load": {"grid": {"traffic.vehicles": {"values": [8, 2]}}}}},
    }
    (home / "sweep.yaml").write_bytes(dump(data).replace("\n", "\r\n").encode("utf-8-sig"))
    monkeypatch.setattr(publishing, "_write_figures", write_figures)
    monkeypatch.chdir(home.parent)
    words = ["sweep", str(home / "sweep.yaml"), "--quick", "--out", "out", "--workers", "1"]
    assert "no evidence" in CliRunner().invoke(app, words, catch_exceptions=False).stdout

    out = Path("out")
    for file in (*out.glob("*.csv"), out / "tables.tex", out / "claims.md"):
        assert "no evidence" in file.read_text()
    for file in out.glob("*.csv"):
        cells = {cell for row in csv.reader(file.read_text().splitlines()) for cell in row}
        assert f"'{label}" in cells
        assert label not in cells
    assert r"=A1 \& \$\textbackslash{}frac\$ 100\%\_" in (out / "tables.tex").read_text()
    assert len(list(out.glob("figures/*.png"))) == len(list(out.glob("figures/*.pdf"))) == 4

    experiment = cosim.load_experiment(out)
    figure = experiment.draw("../lines")
    (axes,) = figure.axes
    means = experiment.means.query("agent == @label and metric == 'mean_response_s'").sort_values("at.traffic.vehicles")
    assert axes.lines[0].get_xydata().tolist() == means[["at.traffic.vehicles", "mean"]].to_numpy().tolist()
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("Cars (per km)", "Mean response time (s)")
    assert "evidence" in figure.get_suptitle()


SCRIPT = """
import cosim

class Home(cosim.Agent):
    def act(self, observation):
        return cosim.Offloading([cosim.LOCAL] * len(observation.tasks.cycles))

agents = ["learner.py:Crashing", Home, "learner.py:Fixed", "learner.py:Stuck"]
cosim.compare("lab.yaml", agents=agents, seeds=1, out="out", workers=2)
"""


def test_a_script_without_a_main_guard_outlives_a_crash_and_its_work_outlives_a_kill(home, work):
    (home / "script.py").write_text(SCRIPT)
    script = psutil.Popen([sys.executable, "script.py"], env=os.environ | {"STUCK_S": "600"})
    try:
        while len(list(home.glob("out/cells/*.json"))) < 2:
            assert script.poll() is None
            time.sleep(0.1)
        workers = script.children()
        with pytest.raises(CosimError, match="Another experiment is writing"):
            cosim.compare("lab.yaml", agents=["learner.py:Fixed"], seeds=1, out="out", workers=1)
    finally:
        script.kill()
    assert workers
    _, left = psutil.wait_procs(workers, timeout=3)
    assert all(worker.status() == psutil.STATUS_ZOMBIE for worker in left)
    with pytest.raises(CosimError, match="has not finished"):
        cosim.load_experiment("out")

    cosim.compare("lab.yaml", agents=["learner.py:Fixed", "learner.py:Stuck"], seeds=1, out="out", workers=1)
    assert work() == ["Stuck"]


# Python reads this at its start, in the Dask worker and in each process that the worker starts.
SITE_CUSTOMIZE = """
import os, sys

def keep_out(event, arguments):
    if event == "open" and str(arguments[0]).startswith(os.environ["CLIENTS_FOLDER"]):
        raise PermissionError("This worker shares no folder with the client.")
    if event == "socket.connect" and arguments[1][0] != "127.0.0.1":
        raise RuntimeError("This test stays on loopback.")

sys.addaudithook(keep_out)
"""
DASK_WORKER = """
import asyncio, multiprocessing, os, sys
from distributed import Worker

async def serve():
    options = {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"}
    async with Worker(sys.argv[1], nthreads=1, local_directory=os.getcwd(), **options) as worker:
        await worker.finished()

multiprocessing.current_process().daemon = True  # as under a nanny
asyncio.run(serve())
"""


def test_a_dask_cluster_that_loses_a_worker_gives_the_local_result(home, tmp_path, monkeypatch):
    from distributed import LocalCluster

    monkeypatch.setattr("distributed.utils._get_ip", lambda *_, **__: "127.0.0.1")  # it would probe an outside address
    data = {"agents": {"Mine": "learner.py:Mine", "Fixed": "learner.py:Fixed"}, "training": {"seeds": 2, "episodes": 1}}
    local = sweep(out="local", **data)
    options = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    workers = []
    with LocalCluster(n_workers=0, host="127.0.0.1", scheduler_port=0, scheduler_kwargs=options) as cluster:
        try:
            for doomed in ("yes", ""):
                (folder := tmp_path / f"worker-{doomed}").mkdir()
                command = [sys.executable, "-c", DASK_WORKER, cluster.scheduler_address]
                (folder / "sitecustomize.py").write_text(SITE_CUSTOMIZE)
                variables = os.environ | {"COSIM_CACHE": str(folder), "DOOMED": doomed, "CLIENTS_FOLDER": str(home)}
                variables["PYTHONPATH"] = os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))
                workers.append(subprocess.Popen(command, cwd=folder, env=variables))
            cluster.wait_for_workers(2, timeout=120)
            remote = sweep(out="remote", workers=None, scheduler=cluster.scheduler_address, **data)
            assert [worker.poll() for worker in workers] == [-signal.SIGKILL, None]

            (home / "parts" / "constants.py").write_text("SHARE = 1.000")
            edited = sweep(out="remote", workers=None, scheduler=cluster.scheduler_address, **data).results
            assert set(edited.query("agent == 'Fixed'").cloud_share) == {1}
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    assert remote.failures.empty
    pd.testing.assert_frame_equal(without_timings(remote.results), without_timings(local.results), check_exact=True)
    pd.testing.assert_frame_equal(without_timings(remote.curves), without_timings(local.curves), check_exact=True)


def test_a_scheduler_that_is_not_there_is_one_error_and_leaves_no_folder(home, monkeypatch):
    monkeypatch.setattr("cosim.experiments.running.cluster.CONNECT_TIMEOUT_S", 0.1)
    with socket.socket() as closed, pytest.raises(CosimError, match="Cannot reach a Dask scheduler"):
        closed.bind(("127.0.0.1", 0))
        sweep(agents={"local": None}, workers=None, scheduler=f"127.0.0.1:{closed.getsockname()[1]}")
    assert not (home / "out").exists()


def test_a_sumo_configuration_travels_with_its_inputs_and_they_are_part_of_the_key(home):
    (home / "config").mkdir()
    grid = ["--grid", "--grid.number", "2", "--grid.length", "200", "--output-file", "grid.net.xml"]
    subprocess.run([binary("netgenerate"), *grid], env=environment(), check=True, capture_output=True)
    inputs = '<net-file value="../grid.net.xml"/><route-files value="cars.rou.xml"/>'
    (home / "config" / "my.sumo.cfg").write_text(f"<configuration><input>{inputs}</input></configuration>")
    data = {"scenario": {"map": "config/my.sumo.cfg", "steps": 3}, "seeds": 1, "agents": {"local": None}}
    runs = []
    for depart_s in (50, 0):
        car = f'<vehicle id="car" depart="{depart_s}"><route edges="A0A1"/></vehicle>'
        (home / "config" / "cars.rou.xml").write_text(f"<routes>{car}</routes>")
        runs += [cell.run for cell in planned(checked_sweep(data, {}, quick=False), home)]
    assert runs[0].key != runs[1].key
    assert "changed while the experiment ran" in jobs.perform(runs[0], None, None).message

    contents = {file: Path(file).read_bytes() for file in runs[1].files.hashes}
    for file in contents:
        Path(file).unlink()
    assert perform_with_copies(runs[1], None, home.parent.name + runs[1].key, contents).data["mean_vehicles"] > 0


@pytest.mark.parametrize("file", [ROOT / "examples" / "sweep.yaml", *REPRODUCTIONS.values()], ids=lambda f: f.stem)
def test_shipped_sweeps_are_valid_and_train_on_three_seeds(file):
    full, quick = (checked_sweep(*read_mapping(file), quick) for quick in (False, True))
    trainings = [full.training_of(study, label) for study in full.studies for label in full.agents_in(study)]
    assert file not in REPRODUCTIONS.values() or max(len(each.seeds) for each in trainings if each) >= 3
    assert planned(quick, file.parent)
