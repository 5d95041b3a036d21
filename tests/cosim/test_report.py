"""What a report holds, checked against pandas on the run's own tables."""

import io
import json
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

import cosim
from cosim.cli import app
from cosim.log_axes import MOST_TICKS, log_ticks
from cosim.reporting import plots, report
from cosim.reporting.content import Table
from cosim.reporting.of_run import events, run_report, timeline
from cosim.reporting.of_run.tracks import leading_bits
from cosim.wording import percent

TABLES = ["steps", "devices", "servers", "tasks", "events"]
STEPS = 23
OPEN_GROUND = {
    "map": None,
    "traffic": {"mobility": "random_direction", "vehicles": 12, "speed_mps": 15, "area_m": [500, 500]},
    "sites": {"grid": {"columns": 2, "rows": 2, "spacing_m": 200}},
}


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
    scenario = OPEN_GROUND | {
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
    sums = steps.assign(response_s=steps.mean_response_s * steps.finished)
    sums = sums.mul(steps.step < STEPS - 1, axis=0).groupby(steps.step // stride).sum()  # the last holds the drain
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
    assert replay.misses()[0]["missed"].sum() == busy.summary["tasks_created"] - busy.summary["tasks_done"]


def test_moves_migrations_outages_and_agents_columns_reach_the_map(busy, stride):
    page = run_report(busy).replay.for_page()
    for name, kind in (("moves", "server_move"), ("migrations", "migration")):
        own = busy.events[busy.events.kind == kind]
        expected = own.groupby([own.step // stride, "from_site", "to_site"]).size().reset_index()
        assert pd.DataFrame(page[name]).to_numpy().tolist() == expected.to_numpy().tolist()
    servers = busy.servers
    assert page["servers"]["site"].ravel().tolist() == list(servers.site[servers.step % stride == 0])
    weight = next(each["values"] for each in page["servers"]["measures"] if each["name"] == "weight")
    assert (weight == [0.25, 0.5, 3.0]).all()

    def down(step, site):
        of_site = (each for each in page["outages"] if (each["from"], each["to"]) == (site, -1))
        return any(each["begins"] < (step + 1) / stride <= each["ends"] for each in of_site)

    assert not servers.up.all()
    assert [down(row.step, row.site) for row in servers.itertuples()] == list(~servers.up)


def test_figures_show_the_summary_and_the_tasks(busy):
    figures, summary = plots(busy), busy.summary
    assert set(figures) == {
        "response",
        "success",
        "load",
        "energy",
        "stages",
        "causes",
        "distribution",
        "misses",
        "map",
    }

    def bars(name):
        return [bar.get_width() for bar in figures[name].axes[0].patches]

    assert sum(bars("stages")) == pytest.approx(1e3 * summary["mean_response_s"])
    stacks = np.reshape(bars("causes"), (-1, len(summary["causes"])))
    assert sorted(stacks.sum(axis=0)) == sorted(summary["causes"].values())
    assert sorted(stacks.sum(axis=1)) == sorted(busy.tasks.query("status != 'done'").target.astype(str).value_counts())
    tasks = busy.tasks[busy.tasks.type == busy.tasks.type[0]]
    response_ms = 1e3 * (tasks.finished_s - tasks.created_s).where(tasks.status.isin(["done", "late"]))
    within_ms, within = figures["distribution"].axes[0].lines[0].get_data()
    np.testing.assert_allclose(within, [100 * (response_ms < each).mean() for each in within_ms])
    figures["misses"].savefig(io.BytesIO(), format="svg")


def tables_of(run):
    """The rows of each of the page's tables, by its title."""
    cards = [card for section in run_report(run).sections for card in section.cards if isinstance(card, Table)]
    return {card.title: [[getattr(cell, "text", cell) for cell in row] for row in card.rows] for card in cards}


def test_misses_are_counted_by_where_the_task_ran_and_by_server(busy):
    tables, tasks = tables_of(busy), busy.tasks.assign(missed=lambda tasks: tasks.status != "done")

    def figures(own):
        missed = own.missed.sum()
        return [f"{missed:,}", percent(missed / len(own)), percent(missed / tasks.missed.sum())]

    words = {"local": "On their own device", "edge": "On an edge server", "cloud": "In the cloud"}
    expected = [[name, *figures(tasks[tasks.target == target])] for target, name in words.items()]
    assert [row[:4] for row in tables["Misses by where the task ran"]] == expected
    worst = tasks[tasks.server >= 0].groupby("server").missed.sum().sort_values(ascending=False, kind="stable")
    for row, server in zip(tables["Servers with the most misses"], worst.index, strict=True):
        sites = busy.servers.site[busy.servers.server == server]
        where = f"{' at' if sites.nunique() == 1 else ', mostly at'} {busy.sites['name'][sites.mode()[0]]}"
        assert row[:4] == [f"Server {server}{where}", *figures(tasks[tasks.server == server])]
    assert worst.nunique() > 1


def test_the_worst_places_are_named_after_their_street_and_site(tmp_path):
    run = cosim.run("starter", agent="local", steps=4, set={"workload.rate_scale": 3}, out=tmp_path / "run")
    missed = run.tasks.query("status != 'done'").merge(run.devices, on=["step", "device_id"])
    streets = run.geometry.streets
    named = [
        (name, shapely.LineString(line)) for name, line in zip(streets.names, streets.lines(), strict=True) if name
    ]
    names, lines = zip(*named, strict=True)

    def places(x_m, y_m):
        """At a junction, several streets are equally near."""
        gaps_m = shapely.distance(shapely.Point(x_m, y_m), lines)
        site = run.sites["name"][np.hypot(run.sites.x_m - x_m, run.sites.y_m - y_m).idxmin()]
        nearest = np.array(names)[gaps_m < gaps_m.min() + 1e-9]
        return {f"{name}, near {site}" for name in nearest} if gaps_m.min() < 50 else {f"Near {site}"}

    least, most = Counter(), Counter()
    for spot, count in (5 * (missed[["x_m", "y_m"]] / 5).round()).value_counts().items():
        most.update(dict.fromkeys(possible := places(*spot), count))
        least.update(dict.fromkeys(possible, count * (len(possible) == 1)))
    ranked = {row[0].split(". ", 1)[1]: int(row[1]) for row in tables_of(run)["Places with the most misses"]}
    assert len(ranked) == 10
    assert list(ranked.values()) == sorted(ranked.values(), reverse=True)
    assert all(least[name] <= count <= most[name] for name, count in ranked.items())
    assert all(least[name] <= min(ranked.values()) for name in least.keys() - ranked.keys())


def test_targets_causes_and_events_of_any_name_reach_the_page(folder, busy):
    """Every third task ran half on a peer, and missed for a reason that the report has no words for."""
    tasks, names = busy.tasks.astype({"target": str, "cause": str, "status": str}), busy.devices.device_id.unique()
    lent = tasks.index % 3 == 0
    tasks = tasks.assign(peer_id=np.where(lent, names[0], None), share=np.where(lent, 0.5, 1.0))
    tasks.loc[lent, ["target", "server", "status", "cause"]] = "peer", -1, "dropped", "peer_asleep"
    happened = busy.events.astype({"kind": str}).replace({"kind": {"handover": "nap"}})
    for name, table in (("tasks", tasks), ("events", happened)):
        shutil.rmtree(folder / name)
        (folder / name).mkdir()
        table.to_parquet(folder / name / "part-000000.parquet", index=False)
    run = cosim.load_run(folder)
    row = tables_of(run)["Misses by where the task ran"][1]
    assert [*row[:3], row[4]] == ["On a peer", f"{lent.sum():,}", "100.0%", "dropped: peer asleep"]
    page = run_report(run).replay.for_page()
    tracks, lending = page["tracks"], tasks[lent].groupby(["device_id", "step"]).ngroups
    assert (tracks["peer"] == tracks["names"].index(names[0])).sum() == tracks["split"].sum() == lending
    assert {each["kind"]: each["count"] for each in page["events"]} == happened.kind.value_counts().to_dict()
    assert "Split with peer" in [text.get_text() for text in plots(run)["map"].legends[0].texts]


def test_an_objective_of_its_own_is_a_headline_figure(busy, lab):
    weighed = lab(steps=2, objective__energy_weight=2)
    tiles = [{tile.key: tile.text for tile in run_report(run).tiles} for run in (busy, weighed)]
    assert "mean_objective" not in tiles[0]
    assert float(tiles[1]["mean_objective"]) == pytest.approx(weighed.summary["mean_objective"], rel=1e-3)


def test_a_list_of_events_that_is_cut_still_marks_them_all(busy, stride, monkeypatch):
    monkeypatch.setattr(events, "MAX_LISTED", 3)
    listed = next(each for each in run_report(busy).replay.for_page()["events"] if each["kind"] == "migration")
    hops = busy.events.query("kind == 'migration'")
    assert list(listed["per_frame"]) == list(np.bincount(hops.step // stride, minlength=len(listed["per_frame"])))
    np.testing.assert_allclose(listed["time"] * stride, sorted(hops.time_s[:3] - busy.steps.time_s[0]), atol=1e-5)


def test_the_map_figure_shows_the_chosen_step_even_of_a_thinned_run(busy, stride):
    row = next(busy.servers.query("not up and step % 5 > 0").itertuples())
    axes = plots(busy, time_s=row.time_s + 0.5)["map"].axes[0]
    drawn = {each.get_label(): each.get_offsets().tolist() for each in axes.collections}
    assert drawn["Vehicle"] == busy.devices.loc[busy.devices.step == row.step, ["x_m", "y_m"]].to_numpy().tolist()
    assert list(busy.sites.loc[row.site, ["x_m", "y_m"]]) in drawn["Outage"]
    assert axes.get_title("left") == f"At {row.time_s:g} s"
    with pytest.raises(cosim.CosimError, match="has no map at 1000 s"):
        plots(busy, time_s=1000)


LEARNER = """
import numpy, cosim

class Stopped(cosim.Learner):
    def act(self, observation):
        if 0.3 < self.progress < 0.4:
            raise KeyboardInterrupt
        return numpy.full(observation.tasks.rows, cosim.LOCAL)

    def learn(self, result): pass
    def load(self, arrays): pass

    def save(self):
        return {"weight": numpy.zeros(1)}
"""


def test_a_resumed_training_renews_its_page_and_an_unfinished_one_says_so(tmp_path, monkeypatch):
    def train(*more):
        words = ["train", "open.yaml", "--agent", "learner.py:Stopped", "--steps", "1", "--out", "training"]
        return CliRunner().invoke(app, [*words, *more])

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("cosim.training.trainer.SECONDS_PER_CHECKPOINT", 0)
    Path("learner.py").write_text(LEARNER)
    Path("open.yaml").write_text(json.dumps(OPEN_GROUND))
    train("--episodes", "2")
    page = report("training")
    assert "unfinished" not in page.read_text(encoding="utf-8")
    assert train("--episodes", "9", "--resume").exit_code
    assert "unfinished: it has done 3 of its 9 episodes" in page.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("share", "text"), [(1 - 57 / 190_767, "99.97%"), (1, "100.0%"), (0, "0.0%"), (3e-5, "0.003%"), (0.958, "95.8%")]
)
def test_a_share_passes_for_all_or_none_only_if_it_is(share, text):
    assert percent(share) == text


@given(st.floats(-12, 9), st.floats(0.01, 14))
def test_a_log_axis_has_a_few_ticks_that_are_far_apart(exponent, decades):
    least, most = 10**exponent, 10 ** (exponent + decades)
    places = np.log10(np.array(list(log_ticks(least, most).values())) / least) / decades
    assert 2 <= len(places) <= MOST_TICKS
    assert -1e-6 <= places[0] < places[-1] <= 1 + 1e-6
    assert np.diff(places).min() > 0.11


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
    assert plots(run).keys() == {"load", "causes", "misses", "map"}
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
