"""Whole runs with real SUMO, through Python and the command line."""

import json
import resource
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import psutil
import pytest

import cosim

TABLES = ("steps", "devices", "servers", "tasks", "events")
SMALL_CITY = {"traffic.vehicles": 30, "traffic.pedestrians": 8, "outages.rsu_uptime_s": 200}
COSIM = [sys.executable, "-m", "cosim"]


@pytest.fixture(scope="module")
def city(tmp_path_factory):
    return cosim.run("city", steps=30, seed=1, set=SMALL_CITY, out=tmp_path_factory.mktemp("city") / "北京, run")


def assert_same_tables(one, other):
    for name in TABLES:
        pd.testing.assert_frame_equal(*(pd.read_parquet(run.folder / name) for run in (one, other)), check_exact=True)


@pytest.mark.parametrize("backend", ["libsumo", "traci", "replay"])
def test_a_runs_own_scenario_gives_its_tables_again(city, tmp_path, backend):
    assert_same_tables(city, cosim.run(city.folder / "scenario.yaml", set={"traffic.backend": backend}, out=tmp_path))


def test_the_summary_equals_the_tables(city):
    summary, tasks = city.summary, city.tasks
    assert summary["complete"] and summary["sumo_version"] == "1.28.0"
    assert sorted(tasks.task_id) == list(range(summary["tasks_created"]))
    for status in ("created", "done", "late", "dropped", "unfinished"):
        count = len(tasks) if status == "created" else (tasks.status == status).sum()
        assert summary[f"tasks_{status}"] == city.steps[f"tasks_{status}"].sum() == count
    assert ((tasks.cause == "") == (tasks.status == "done")).all() and summary["tasks_late"]
    response_s = tasks.query("status in ('done', 'late')").eval("finished_s - created_s")
    assert summary["mean_response_s"] == pytest.approx(response_s.mean())
    assert summary["p95_response_s"] == pytest.approx(np.quantile(response_s, 0.95, method="inverted_cdf"), rel=5e-4)
    apps = tasks.groupby("app_id").filter(lambda app: app.status.isin(["done", "late"]).all()).groupby("app_id")
    assert summary["mean_makespan_s"] == pytest.approx((apps.finished_s.max() - apps.created_s.min()).mean())
    assert summary["mean_energy_j"] == pytest.approx(tasks.energy_j.mean(), rel=1e-5)
    assert summary["mean_speed_mps"] == pytest.approx(city.devices.query("kind == 'vehicle'").speed_mps.mean())
    assert summary["handovers"] == (city.events.kind == "handover").sum() > 0


def test_export_keeps_every_row(city, tmp_path):
    cosim.export(city, out=tmp_path / "csv")
    tasks = pd.read_csv(tmp_path / "csv" / "tasks.csv", dtype={"parents": str})
    assert tasks.finished_s.tolist() == city.tasks.finished_s.tolist()
    assert tasks.parents.fillna("").tolist() == [" ".join(map(str, ids)) for ids in city.tasks.parents]
    cosim.export(city.folder, out=tmp_path / "gis", format="geojson")
    features = json.loads((tmp_path / "gis/devices.geojson").read_text())["features"]
    rows = pd.DataFrame([feature["properties"] for feature in features]).astype({"battery_j": float})
    pd.testing.assert_frame_equal(rows, city.devices.drop(columns=["lon", "lat"]), check_dtype=False)
    assert all(type(feature["properties"]["time_s"]) is float for feature in features)
    points = [feature["geometry"]["coordinates"] for feature in features]
    assert np.mean(points, axis=0) == pytest.approx([24.944, 60.171], abs=0.005)


def test_a_table_is_read_in_part(city):
    for steps in (range(2, 5), range(9, 0, -3), [7, 1], []):
        assert city.table("steps", ["step"], steps).step.tolist() == sorted(steps)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("summary.json", '{"format_version": 3}', "newer cosim"),
        ("summary.json", "[]", "summary.json is damaged"),
        ("sites.json", "{", "sites.json is missing or damaged"),
        ("map.npz", "x", "map.npz is missing or damaged"),
        ("tasks/part-000000.parquet", "", "parquet is damaged"),
    ],
)
def test_a_damaged_or_newer_run_is_named_and_not_half_exported(city, tmp_path, name, content, message):
    (shutil.copytree(city.folder, tmp_path / "copy") / name).write_text(content)
    with pytest.raises(cosim.CosimError, match=message):
        cosim.export(tmp_path / "copy", out=tmp_path / "csv")
    assert not (tmp_path / "csv").exists()


def test_a_name_never_becomes_a_formula(lab, tmp_path):
    cosim.export(lab(workload__types={"=1+1": {"rate_hz": 5}}), out=tmp_path / "csv")
    assert set(pd.read_csv(tmp_path / "csv" / "tasks.csv").type) == {"'=1+1"}


def test_a_folder_is_never_overwritten(city):
    before = (city.folder / "summary.json").read_bytes()
    for write in (lambda: cosim.run("starter", out=city.folder), lambda: cosim.export(city, out=city.folder)):
        with pytest.raises(cosim.CosimError, match="already exists"):
            write()
    with pytest.raises(cosim.CosimError, match="is a file"):
        cosim.run("starter", out=city.folder / "summary.json" / "inside")
    assert (city.folder / "summary.json").read_bytes() == before


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (np.nan, "NaN"),
        ([0] * 99, r"shape \(99,\)"),
        (7, "target 7 is not"),
        (0.5, "whole numbers"),
        (np.uint64(2**64 - 1), "beyond"),
        (cosim.Offloading(0, cpu_weight=1e308), "beyond"),
        (SystemExit(0), "failed with SystemExit"),
        (True, "not True and False"),
        (None, "must hold numbers"),
        (cosim.Offloading(0, power_w=0), "`power_w` must be above 0"),
        (ZeroDivisionError("oops"), r"agent Faulty failed with ZeroDivisionError: oops \(.*test_runs.py, line"),
    ],
)
def test_a_faulty_policy_gets_a_message_and_loses_nothing(lab, tmp_path, action, message):
    class Faulty(cosim.Agent):
        def act(self, observation):
            if observation.step == 3 and isinstance(action, BaseException):
                raise action
            return action if observation.step == 3 else 0

    with pytest.raises(cosim.CosimError, match=f"At step 3.*{message}"):
        lab(Faulty, workload__types={"a": {"arrivals": "periodic", "cycles": 2e9}})
    run = cosim.load_run(tmp_path / "run0")
    assert not run.summary["complete"] and len(run.steps) == run.summary["steps"] == 3
    assert len(run.tasks) == run.summary["tasks_created"] >= 3 and run.summary["tasks_unfinished"] >= 2


def test_users_code_cannot_change_the_world_through_what_it_is_shown(lab, tmp_path):
    class Careless(cosim.Agent):
        def act(self, observation):
            observation.tasks.cycles[:] /= 1e9
            return 0

    (tmp_path / "careless.py").write_text(
        "def reward(result):\n"
        "    result.outcomes['cost_s'] /= 10\n"
        "    result.servers.load[:] = 9\n"
        "    return 0\n"
        "def careful(result):\n"
        "    return 0\n"
    )
    rewards = [f"{tmp_path / 'careless.py'}:{name}" for name in ("reward", "careful")]
    assert_same_tables(lab(Careless, reward=rewards[0]), lab("nearest", reward=rewards[1]))


def test_server_columns_that_change_are_refused_and_lose_nothing(lab, tmp_path):
    class Fickle(cosim.Agent):
        def act(self, observation):
            self.step = observation.step
            return 0

        def server_columns(self):
            return {"mood": [1]} if self.step < 2 else {}

    with pytest.raises(cosim.CosimError, match=r"At step 2.*gave {'mood': 'float64'} before"):
        lab(Fickle)
    assert cosim.load_run(tmp_path / "run0").servers.mood.tolist() == [1, 1]


@pytest.mark.parametrize("victim", ["cosim", "sumo"])
def test_ctrl_c_or_a_dying_sumo_leaves_tables_and_no_process(tmp_path, victim):
    command = [*COSIM, "run", "starter", "--steps", "1000000", "--out", tmp_path / "run"]
    process = psutil.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True)
    while not (tmp_path / "run" / "events").exists():
        assert process.poll() is None
        time.sleep(0.05)
    time.sleep(0.3)
    children = process.children(recursive=True)
    for each in [process, *children] if victim == "cosim" else children:
        each.send_signal(signal.SIGINT if victim == "cosim" else signal.SIGKILL)
    message = process.communicate(timeout=60)[1]

    assert process.returncode == (130 if victim == "cosim" else 1)
    assert "marked incomplete" in message and "Traceback" not in message
    assert ("Interrupted" if victim == "cosim" else "SUMO") in message
    assert children and not any(child.is_running() for child in children)
    run = cosim.load_run(tmp_path / "run")
    assert not run.summary["complete"]
    assert len(run.steps) == run.summary["steps"] and len(run.tasks) == run.summary["tasks_created"] > 0


def test_a_full_disk_gets_a_message_and_keeps_the_other_tables(city, tmp_path):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000))

    command = [*COSIM, "run", city.folder / "scenario.yaml", "--set", "workload.rate_scale=30", "--out", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=limit_file_size)
    assert done.stderr.startswith("Error: Cannot write to") and "Traceback" not in done.stderr
    run = cosim.load_run(tmp_path)
    assert not run.summary["complete"] and len(run.steps) == run.summary["steps"]


def test_help_imports_nothing_heavy():
    code = "import sys, cosim.cli; print({'numpy', 'pydantic', 'rich', 'gymnasium'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_missed_safety_tasks_slow_the_traffic(tmp_path):
    def speed_mps(agent, name):
        changes = SMALL_CITY | {"workload.types.safety.deadline_s": 0.1, "tables": []}
        return cosim.run(name, agent=agent, steps=60, set=changes, out=tmp_path / agent / name).summary[
            "mean_speed_mps"
        ]

    free_mps = speed_mps("cloud", "city")  # the cloud is too far for any safety task
    assert speed_mps("cloud", "safety-feedback") < 3 < speed_mps("greedy", "safety-feedback") <= free_mps
    with pytest.raises(cosim.CosimError, match="replay cannot follow"):
        cosim.run("safety-feedback", set={"traffic.backend": "replay"}, out=tmp_path / "replay")


@pytest.mark.parametrize(
    "name",
    [
        "osm/fremantle_lefthand.osm",
        "osm/arizona_interchange.osm.gz",
        "osm/west_oakland.osm.bz2",
        "osm/village_bavaria.osm",
        "sumo/bologna/run.sumocfg",
    ],
)
def test_awkward_maps_run_with_the_defaults(real_maps, tmp_path, name):
    summary = cosim.run(map=real_maps / name, steps=20, out=tmp_path).summary
    assert summary["tasks_done"] > 0 and summary["mean_speed_mps"] > 1


@pytest.mark.usefixtures("alarm_is_ctrl_c")
def test_ctrl_c_at_any_moment_keeps_every_task(lab, tmp_path):
    class Interrupting(cosim.Agent):
        armed = False

        def act(self, observation):
            if observation.step == 2 and not self.armed:
                self.armed = True
                signal.setitimer(signal.ITIMER_REAL, self.rng.uniform(1e-4, 3e-3))
            return 0

    for seed in range(40):
        with pytest.raises(KeyboardInterrupt):
            lab(Interrupting, steps=100_000, seed=seed, traffic__vehicles=20)
        run = cosim.load_run(tmp_path / f"run{seed}")
        assert sorted(run.tasks.task_id) == list(range(run.steps.tasks_created.sum()))
