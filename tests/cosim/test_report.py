"""What a report holds, checked against pandas on the run's own tables."""

import io
import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cosim
from cosim.reporting import plots, report, timeline
from cosim.reporting.of_run import run_report
from cosim.reporting.tracks import leading_bits

TABLES = ["steps", "devices", "servers", "tasks", "events"]
STEPS = 23


class Restless(cosim.Agent):
    """Moves a server every third step, and passes half of all tasks on."""

    points = ("placement", "migration")

    def act(self, observation):
        if observation.point == "migration":
            shares = np.zeros(observation.servers.neighbours.shape)
            shares[:, :2] = 0.5
            return cosim.Migration(shares)
        return cosim.Placement([0, 1, 2 + observation.step // 3 % 2])

    def server_columns(self):
        return {"weight": np.array([0.25, 0.5, 3.0]), "kind": np.array(["a", "b", "c"])}


@pytest.fixture(scope="module")
def busy(tmp_path_factory):
    """A run without a map in which tasks miss, servers move and sites fail."""
    scenario = {
        "map": None,
        "traffic": {"mobility": "random_direction", "vehicles": 12, "speed_mps": 15, "area_m": [500, 500]},
        "sites": {"grid": {"columns": 2, "rows": 2, "spacing_m": 200}},
        "placement": {"servers": 3},
        "compute": {"edge": {"cpu_hz": 2e9, "buffer_tasks": 3}},
        "workload": {"rate_scale": 4},
        "outages": {"rsu_uptime_s": 15, "link_uptime_s": 15, "repair_s": 3},
    }
    out = tmp_path_factory.mktemp("report") / "busy"
    run = cosim.run(scenario, agent=["random", Restless], steps=STEPS, out=out)
    for key in ("tasks_late", "tasks_dropped", "tasks_migrated", "server_moves"):
        assert run.summary[key] > 0, key
    return run


@pytest.fixture
def folder(busy, tmp_path):
    return shutil.copytree(busy.folder, tmp_path / "run")


@pytest.fixture(params=[1, 5])
def stride(request, monkeypatch):
    monkeypatch.setattr(timeline, "MAX_FRAMES", -(-STEPS // request.param))
    return request.param


def test_charts_over_time_are_those_of_the_tables(busy, stride):
    content = run_report(busy)
    charts = {chart.name: chart.series[0] for chart in content.over_time}
    steps = busy.steps.assign(finished=lambda s: s.tasks_done + s.tasks_late)
    steps = steps.assign(ended=steps.finished + steps.tasks_dropped + steps.tasks_unfinished)
    sums = steps.assign(response_s=steps.mean_response_s * steps.finished).groupby(steps.step // stride).sum()
    load = busy.servers.groupby([busy.servers.step // stride, "server"]).load.mean().groupby(level=0)

    assert charts["response"].x == list(steps.time_s[::stride])
    np.testing.assert_allclose(charts["response"].y, 1e3 * sums.response_s / sums.finished)
    np.testing.assert_allclose(charts["success"].y, 100 * sums.tasks_done / sums.ended)
    np.testing.assert_allclose(charts["energy"].y, sums.energy_j / sums.ended)
    np.testing.assert_allclose(charts["load"].y, 100 * load.mean())
    np.testing.assert_allclose(charts["load"].high, 100 * load.max())
    assert any("thinned" in note for note in content.notes) == (stride > 1)


def test_every_task_counts_under_its_device_and_frame(busy, stride):
    replay = run_report(busy).replay
    tracks = replay.tracks.for_page()
    index = pd.MultiIndex.from_arrays([np.array(tracks["names"])[tracks["device"]], tracks["frame"]])
    shown = pd.DataFrame({name: tracks[name] for name in ("x_m", "tasks", "missed", "response_s", "to_cloud")}, index)
    tasks = busy.tasks.assign(
        missed=lambda t: t.status != "done",
        response_s=lambda t: (t.finished_s - t.created_s).where(t.status.isin(["done", "late"])),
        to_cloud=lambda t: t.target == "cloud",
    ).groupby(["device_id", busy.tasks.step // stride])
    places = busy.devices.groupby(["device_id", busy.devices.step // stride]).x_m.first()

    np.testing.assert_allclose(shown.x_m[places.index], places, atol=0.125)
    shown = shown.loc[tasks.size().index]
    assert list(shown.tasks) == list(tasks.size())
    assert list(shown.missed) == list(tasks.missed.sum())
    assert list(shown.to_cloud) == list(tasks.to_cloud.any())
    np.testing.assert_allclose(shown.response_s, tasks.response_s.mean(), rtol=2**-8)
    assert replay.misses()["missed"].sum() == busy.summary["tasks_created"] - busy.summary["tasks_done"]


def test_moves_migrations_outages_and_agents_columns_reach_the_map(busy, stride):
    page, events = run_report(busy).replay.for_page(), busy.events
    for name, kind in (("moves", "server_move"), ("migrations", "migration")):
        own = events[events.kind == kind]
        expected = own.groupby([own.step // stride, "from_site", "to_site"]).size().reset_index()
        assert pd.DataFrame(page[name]).to_numpy().tolist() == expected.to_numpy().tolist()
    servers = busy.servers
    assert page["servers"]["site"].ravel().tolist() == list(servers.site[servers.step % stride == 0])
    weight = next(each["values"] for each in page["servers"]["measures"] if each["name"] == "weight")
    assert (weight == [0.25, 0.5, 3.0]).all()

    def down(step, site):
        of_site = (each for each in page["outages"] if (each["from"], each["to"]) == (site, -1))
        return any(each["begins"] <= step / stride < each["ends"] for each in of_site)

    assert not servers.up.all()
    assert [down(row.step, row.site) for row in servers.itertuples()] == list(~servers.up)


def test_figures_show_the_summary_and_the_tasks(busy):
    figures, summary = plots(busy), busy.summary
    assert set(figures) == {"response", "success", "load", "energy", "stages", "causes", "distribution", "misses"}

    def bars(name):
        return [bar.get_width() for bar in figures[name].axes[0].patches]

    assert sum(bars("stages")) == pytest.approx(1e3 * summary["mean_response_s"])
    assert sorted(bars("causes")) == sorted(summary["causes"].values())
    tasks = busy.tasks[busy.tasks.type == busy.tasks.type[0]]
    response_ms = 1e3 * (tasks.finished_s - tasks.created_s).where(tasks.status.isin(["done", "late"]))
    within_ms, percent = figures["distribution"].axes[0].lines[0].get_data()
    np.testing.assert_allclose(percent, [100 * (response_ms < each).mean() for each in within_ms])
    figures["misses"].savefig(io.BytesIO(), format="svg")


@pytest.mark.parametrize("lacking", [*([table] for table in TABLES), TABLES[:3], TABLES])
def test_a_page_says_which_tables_it_goes_without(folder, lacking):
    for table in lacking:
        shutil.rmtree(folder / table)
    page = report(folder).read_text(encoding="utf-8")
    assert [table for table in TABLES if f"has no {table} table" in page] == lacking


def test_a_killed_run_whose_tables_end_at_different_steps(folder, busy):
    for table, steps in (("steps", 4), ("devices", 9), ("servers", 6)):
        for part in (folder / table).iterdir():
            part.unlink()
        getattr(busy, table).query(f"step < {steps}").to_parquet(folder / table / "part-000000.parquet", index=False)
    (folder / "summary.json").write_text(json.dumps(busy.summary | {"complete": False, "stopped_by": "/home/ada"}))
    page = report(folder).read_text(encoding="utf-8")
    assert "This run is incomplete" in page
    assert "/home/ada" not in page
    assert str(folder) not in page
    tracks = run_report(cosim.load_run(folder)).replay.tracks
    assert tracks.tasks.sum() == (busy.tasks.step < 9).sum()


def test_a_run_in_which_nothing_finishes_has_no_plots_of_response_times(lab):
    run = lab(steps=3, drain_s=0, workload__types={"endless": {"cycles_per_bit": 1e9}})
    assert plots(run).keys() == {"success", "load", "energy", "causes", "misses"}
    assert report(run).exists()


def test_only_an_earlier_report_is_replaced(folder):
    first = report(folder).read_bytes()
    assert report(str(folder)).read_bytes() == first
    (folder / "report.html").write_text("<p>My own notes</p>")
    with pytest.raises(cosim.CosimError, match="not a report of cosim's"):
        report(folder)
    assert (folder / "report.html").read_text() == "<p>My own notes</p>"


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("tasks/part-000000.parquet", "cut short"),
        ("summary.json", '{"format_version": 1}'),
        ("sites.json", "{"),
        ("scenario.yaml", "seed: 1"),
    ],
)
def test_a_damaged_folder_gets_one_message_and_no_page(folder, file, content):
    (folder / file).write_text(content)
    with pytest.raises(cosim.CosimError, match="damaged"):
        report(folder)
    assert not (folder / "report.html").exists()


def test_the_command_refuses_a_folder_without_results(tmp_path):
    ended = subprocess.run([sys.executable, "-m", "cosim", "report", tmp_path], capture_output=True, text=True)
    assert (ended.returncode, ended.stderr) == (1, f"Error: {tmp_path} holds no run, comparison, sweep or training.\n")


@given(st.floats(-1e30, 1e30, allow_subnormal=False), st.integers(1, 20))
def test_rounding_keeps_its_promise(value, bits):
    assert abs(leading_bits(np.array([value]), bits)[0] - value) <= abs(value) * 2.0**-bits
