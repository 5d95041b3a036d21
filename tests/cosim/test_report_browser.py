"""Reports in real Chromium, used as a reader uses them."""

import dataclasses
import json
import os
import shutil
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import cosim
from cosim.reporting import plots, report
from report_browser import CHROMIUM, chromium, load

pytestmark = pytest.mark.skipif(not CHROMIUM and not os.environ.get("CI"), reason="needs Chromium on PATH")

MARKUP = '</script><!--<script><img src="x" onerror="document.title=1"><b>&amp; {{ 7*7 }} $x$ ä'
OPEN_GROUND = {
    "map": None,
    "traffic": {"mobility": "random_direction", "vehicles": 3, "area_m": [100, 100]},
    "sites": {"grid": {"columns": 1, "rows": 1, "spacing_m": 100}},
    "steps": 3,
}


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@contextmanager
def opened(browser, file):
    """The page, which must cause no console message, error or request while it is used."""
    page, faults = browser.new_page(viewport={"width": 1200, "height": 800}, offline=True), []
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("request", lambda request: request.url == file.as_uri() or faults.append(request.url))
    try:
        load(page, file)
        yield page
    finally:
        page.close()
        assert not faults


@pytest.fixture(scope="module")
def city(tmp_path_factory):
    """Helsinki, where every street, site and vehicle and one type of task has markup in its name."""
    folder = tmp_path_factory.mktemp("report") / "city"
    run = cosim.run("city", steps=8, out=folder)
    for part in [*run.parts("devices"), *run.parts("tasks")]:
        table = pd.read_parquet(part).assign(device_id=lambda table: MARKUP + table.device_id)
        table.replace({"type": {"safety": MARKUP}}).to_parquet(part, index=False)
    streets = run.geometry.streets
    streets = streets._replace(names=np.full(len(streets.names), MARKUP))
    dataclasses.replace(run.geometry, name=MARKUP, streets=streets).save_geometry(folder / "map.npz")
    sites = json.loads((folder / "sites.json").read_text())
    (folder / "sites.json").write_text(json.dumps(sites | {"names": [MARKUP + name for name in sites["names"]]}))
    return cosim.load_run(folder)


@pytest.fixture(scope="module")
def page(browser, city, tmp_path_factory):
    mailed = shutil.move(report(city), tmp_path_factory.mktemp("mailed") / "report.html")
    with opened(browser, mailed) as page:
        yield page


def scrub(page, city, step):
    page.locator("#time").fill(str(step))
    expect(page.locator("#clock")).to_have_text(f"{city.steps.time_s[step]:.0f} s")


def pixel(page, x_m, y_m):
    """Where the map shows a place."""
    x, y = page.evaluate("([x, y]) => [player.scene.view.x(x), player.scene.view.y(y)]", [x_m, y_m])
    return {"x": x, "y": y}


def loneliest_vehicle(city, step):
    """Of those that then drive off, the one farthest from any other device or site."""
    now = city.devices[city.devices.step == step]
    later = city.devices[city.devices.step == 7].set_index("device_id").reindex(now.device_id)
    places = np.concatenate([now[["x_m", "y_m"]], city.sites[["x_m", "y_m"]]])
    gap_m = np.sort(np.linalg.norm(places[: len(now), None] - places, axis=2))[:, 1]
    driven_m = np.hypot(later.x_m.to_numpy() - now.x_m, later.y_m.to_numpy() - now.y_m)
    return now.iloc[np.argmax(gap_m * (driven_m > 30) * (now.kind == "vehicle"))]


def test_the_figures_are_those_of_the_summary(page, city):
    summary = json.loads((city.folder / "summary.json").read_text())
    tiles = {tile.get_attribute("data-key"): tile.inner_text() for tile in page.locator("[data-key]").all()}
    assert tiles == {
        "tasks_created": f"{summary['tasks_created']:,}",
        "success_rate": f"{100 * summary['success_rate']:.1f}%",
        "mean_response_s": f"{1000 * summary['mean_response_s']:,.1f} ms",
        "mean_energy_j": f"{summary['mean_energy_j']:.3g} J",
        "mean_cpu_use": f"{100 * summary['mean_cpu_use']:.1f}%",
        "coverage": f"{100 * summary['coverage']:.1f}%",
    }
    bars = "name => document.querySelector(`[data-chart=${name}]`).data.flatMap(trace => trace.x)"
    assert page.evaluate(bars, "stages") == [1e3 * time_s for time_s in summary["mean_stage_s"].values() if time_s]
    assert sorted(page.evaluate(bars, "causes")) == sorted(summary["causes"].values())
    rows = page.locator("details:not([open]) tr")
    listed = dict(rows.evaluate_all("rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"))
    for key, value in pd.json_normalize(summary).iloc[0].items():
        if isinstance(value, int | float | np.number) and not isinstance(value, bool):
            assert float(listed[key].replace(",", "")) == pytest.approx(value, rel=1e-3), key
    expect(page.locator("#map")).to_contain_text("© OpenStreetMap contributors")


def test_scrubbing_moves_the_vehicles_and_the_charts_cursor(page, city):
    vehicle = loneliest_vehicle(city, 0)
    opacity = """({x, y}) => {
        const copy = new OffscreenCanvas(1, 1).getContext("2d");
        copy.drawImage(player.scene.context.canvas, -Math.floor(x), -Math.floor(y));
        return copy.getImageData(0, 0, 1, 1).data[3];
    }"""
    seen = []
    for step in (0, 7):
        scrub(page, city, step)
        drawn = page.evaluate("""player.scene.devices.map(({row, x_m, y_m}) =>
            [player.recording.tracks.names[player.recording.tracks.device[row]], [x_m, y_m]])""")
        true = city.devices[city.devices.step == step].set_index("device_id")
        assert dict(drawn).keys() == set(true.index)
        np.testing.assert_allclose([dict(drawn)[name] for name in true.index], true[["x_m", "y_m"]], atol=0.125)
        value = page.locator(".strip output").first.inner_text()
        assert value == f"{1000 * city.steps.mean_response_s[step]:,.0f} ms"
        cursor_x = page.locator(".cursor").first.bounding_box()["x"]
        seen.append((page.evaluate(opacity, pixel(page, vehicle.x_m, vehicle.y_m)), cursor_x))
    assert seen[0][0] == 255 > seen[1][0]
    assert seen[1][1] > seen[0][1] + 200

    page.locator(".track").first.click(position={"x": 45, "y": 20})
    expect(page.locator("#time")).to_have_value("0")


def test_playing_runs_to_the_end_and_zooming_scales_the_map(page, city):
    scrub(page, city, 5)
    page.get_by_label("Play").click()
    expect(page.locator("#time")).to_have_value("7")
    expect(page.get_by_label("Play")).to_be_visible()

    def kilometre():
        return pixel(page, 1000, 0)["x"] - pixel(page, 0, 0)["x"]

    whole = kilometre()
    page.locator("#map").get_by_label("Zoom in").click()
    assert kilometre() == pytest.approx(1.6 * whole)
    page.locator("#map").get_by_label("Show the whole map").click()
    assert kilometre() == pytest.approx(whole)


def test_a_click_shows_a_history_and_names_stay_text(page, city):
    scrub(page, city, 2)
    canvas, vehicle = page.locator("#map canvas").last, loneliest_vehicle(city, 2)
    history = "index => document.querySelectorAll('.strip .plot')[index].data[0].y"
    canvas.click(position=pixel(page, vehicle.x_m, vehicle.y_m))
    tasks = city.tasks[city.tasks.device_id == vehicle.device_id]
    expect(page.locator("#subject")).to_have_text(f"{vehicle.device_id} (vehicle)")
    expect(page.locator("#about")).to_contain_text(f"{(tasks.status != 'done').sum()} of its {len(tasks)} tasks missed")
    assert page.locator("#about").inner_text().endswith(f" · {MARKUP}")  # its street
    assert page.evaluate(history, 3)[2] == pytest.approx(vehicle.speed_mps, abs=0.25)

    site = city.sites.iloc[5]
    canvas.click(position=pixel(page, site.x_m, site.y_m))
    expect(page.locator("#subject")).to_have_text("Server 5")
    expect(page.locator("#about")).to_contain_text(site["name"])
    np.testing.assert_allclose(page.evaluate(history, 0), 100 * city.servers.query("server == 5").load, rtol=1e-3)
    canvas.hover(position=pixel(page, site.x_m + 1, site.y_m))
    expect(page.locator("#map .tip")).to_have_text(f"Server 5 at {site['name']}")
    page.get_by_role("button", name="Whole run").click()
    expect(page.locator("#subject")).to_have_text("The whole run")

    assert page.title() == page.locator("h1").inner_text() == f"{MARKUP}, with greedy"
    assert MARKUP in page.locator("[data-chart=distribution] .legendtext").all_text_contents()
    assert page.locator("img").count() == 0


def test_a_run_of_one_step_with_no_map_and_a_single_table(browser, tmp_path):
    run = cosim.run(OPEN_GROUND, steps=1, set={"tables": ["steps"]}, out=tmp_path / "run")
    with opened(browser, report(run)) as page:
        page.get_by_label("Play").click()
        page.locator("#map canvas").last.click(position=pixel(page, 50, 50))
        expect(page.locator("#subject")).to_have_text(run.sites["name"][0])
        expect(page.locator("footer")).not_to_contain_text("OpenStreetMap")


def test_a_comparison_shows_its_means_intervals_and_figures(browser, tmp_path):
    sweep = {"scenario": OPEN_GROUND, "seeds": 3, "agents": {"<i>near</i>": "nearest", "local": "local"}}
    experiment = cosim.sweep(sweep, out=tmp_path / "sweep", workers=1)
    with opened(browser, report(experiment.folder)) as page:
        rows = [row.locator("td").all_inner_texts() for row in page.locator("table").first.locator("tr").all()[1:]]
        assert [row[0] for row in rows] == ["<i>near</i>", "local"]
        for row, true in zip(rows, experiment.means.query("metric == 'mean_response_s'").itertuples(), strict=True):
            mean, half = map(float, row[1].split(" ± "))
            assert (mean, half) == pytest.approx((true.mean, true.high - true.mean), abs=0.06 * half)
        plot = page.locator(".plot").first
        assert sorted(plot.locator(".ytick text").all_text_contents()) == ["<i>near</i>", "local"]
        bars = plot.evaluate("plot => plot.data.map(bar => [bar.x[0], bar.x[0] + bar.error_x.array[0]])")
        np.testing.assert_allclose(bars, experiment.means.query("metric == 'mean_response_s'")[["mean", "high"]])
    assert plots(experiment.folder).keys() == experiment.figures.keys()


class Idle(cosim.Learner):
    def act(self, observation):
        return np.full(observation.tasks.rows, cosim.LOCAL)

    def learn(self, result):
        return {"loss": 1 - self.progress}

    def save(self):
        return {"weight": np.zeros(1)}


def test_a_training_shows_its_curves(browser, tmp_path):
    curves = cosim.train(OPEN_GROUND, agent=Idle, episodes=4, out=tmp_path / "training")
    with opened(browser, report(tmp_path / "training")) as page:
        for name in ("total_reward", "loss"):
            assert page.locator(f"[data-chart={name}]").evaluate("plot => plot.data[0].y") == list(curves[name])
    assert list(plots(tmp_path / "training")["loss"].axes[0].lines[0].get_ydata()) == [1, 0.75, 0.5, 0.25]
