"""Reports in real Chromium and Firefox, used as a reader uses them."""

import dataclasses
import itertools
import json
import os
import re
import shutil
import time
from contextlib import contextmanager
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

import cosim
from cosim.experiments.analysis.results import CURVE_COLUMNS
from cosim.experiments.reading.checks import checked_sweep
from cosim.experiments.running.store import Manifest
from cosim.reporting import plots, report
from cosim.reporting.of_run import timeline
from report_browser import CHROMIUM, FIREFOX, launch, load

pytestmark = pytest.mark.xdist_group("browsers")

LAPTOP, PHONE = {"width": 1280, "height": 720}, {"width": 390, "height": 844}
LAYOUT_FAULTS = Path(__file__).with_name("layout_faults.js").read_text()
MARKUP = '</script><!--<script><img src="x" onerror="document.title=1"><b>&amp; {{ 7*7 }} $x$ ä'
OPEN_GROUND = {
    "map": None,
    "traffic": {"mobility": "random_direction", "vehicles": 3, "area_m": [100, 100]},
    "sites": {"grid": {"columns": 1, "rows": 1, "spacing_m": 100}},
    "steps": 3,
}


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="module")
def browser_called(downloads):
    started = {}

    def browser(name):
        if not {"chromium": CHROMIUM, "firefox": FIREFOX}[name] and not os.environ.get("CI"):
            pytest.skip(f"needs {name} on PATH")
        return started.get(name) or started.setdefault(name, launch(playwright, name, downloads))

    with sync_playwright() as playwright:
        yield browser


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request, browser_called):
    return browser_called(request.param)


@pytest.fixture
def chromium(browser_called):
    """For the pages that a single test opens."""
    return browser_called("chromium")


@contextmanager
def opened(browser, file, **options):
    """The page, which must cause no console message, error or request while it is used."""
    page, faults = browser.new_page(**{"viewport": LAPTOP, "offline": True} | options), []
    page.set_default_timeout(60_000)
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on(
        "request",
        lambda request: (
            request.url.startswith((file.resolve().as_uri(), "blob:", "data:")) or faults.append(request.url)
        ),
    )
    try:
        load(page, file)
        yield page
    finally:
        page.close()
        assert not faults


@pytest.fixture(scope="module")
def city(tmp_path_factory):
    """Helsinki, where every street, site and vehicle and one type of task has markup in its name.

    Its response times have five digits, it has the figures of slots too, and some of its tasks used a peer.
    """
    folder = tmp_path_factory.mktemp("report") / "city"
    run = cosim.run("city", steps=8, out=folder)
    for part in [*run.parts("devices"), *run.parts("tasks"), *run.parts("events")]:
        table = pd.read_parquet(part).assign(device_id=lambda table: MARKUP + table.device_id)
        table.replace({"type": {"safety": MARKUP}}).to_parquet(part, index=False)
    slots = {"ltt": 0.17, "delay_slots": 2.11, "jitter_slots": 1.01, "media_delivery_ratio": 0.934}
    (folder / "summary.json").write_text(json.dumps(run.summary | slots))
    for part in run.parts("steps"):
        pd.read_parquet(part).eval("mean_response_s = 100 * mean_response_s").assign(**slots).to_parquet(
            part, index=False
        )
    for part in run.parts("tasks"):
        table = pd.read_parquet(part).astype({"target": str})
        lent = (table.target == "local") & (table.index % 2 == 0)
        table = table.assign(peer_id=table.device_id.where(lent).shift(2).fillna(""), share=0.5 * lent)
        table.assign(target=table.target.mask(lent, "peer")).to_parquet(part, index=False)
    streets = run.geometry.streets
    streets = streets._replace(names=np.full(len(streets.names), MARKUP))
    dataclasses.replace(run.geometry, name=MARKUP, streets=streets).save_geometry(folder / "map.npz")
    sites = json.loads((folder / "sites.json").read_text())
    (folder / "sites.json").write_text(json.dumps(sites | {"names": [MARKUP + name for name in sites["names"]]}))
    return cosim.load_run(folder)


@pytest.fixture(scope="module")
def city_page(browser, city, tmp_path_factory):
    mailed = shutil.move(report(city), tmp_path_factory.mktemp("mailed") / "report.html")
    with opened(browser, mailed) as page:
        yield page


@pytest.fixture
def page(city_page):
    city_page.evaluate("() => { player.select(null); player.events.open(false); scrollTo(0, 0); }")
    return city_page


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    """Made-up results of five agents, of which the first failed, over two axes. Each next agent costs 10% more."""
    folder, rng = tmp_path_factory.mktemp("swept"), np.random.default_rng(0)
    agents = ["failing", MARKUP, "second", "third", "fourth"]
    grid = {"rate": {"values": [1e-5, 1e-4, 1e-3, 1e-2, 1e-1], "log": True}, "cars": [10, 20, 30, 40, 50]}
    data = {
        "scenario": "/home/ada/scenarios/mine.yaml",
        "set": {"map": "/home/ada/town.osm"},
        "seeds": 3,
        "agents": dict.fromkeys(agents, "/home/ada/agent.py:Mine"),
        "studies": {"main": {"grid": grid}},
        "figures": {"wide": {"metric": "mean_energy_j", "log": True, "at": {"cars": 10}}},
        "claims": [
            {"text": "Second costs least", "metric": "mean_cost_s", "agent": "second", "is": "lower", "than": "third"}
        ],
    }
    sweep = checked_sweep(data, {}, quick=False)
    others = ["mean_response_s", "p95_response_s", "p99_response_s", "ltt", "delay_slots", "jitter_slots"]
    runs = [
        {"study": "main", "point": point.name, "agent": agent, "weights": "", "training_seed": None, "seed": seed}
        | {"error": "" if place else "broken", "cell": "", "training": ""}
        | {"steps": 40, "mean_cost_s": cost, "success_rate": cost / 99, "mean_energy_j": cost * point.at["rate"] ** 2}
        | {"decision_s_per_task": 1e-7 * cost, **dict.fromkeys(others, cost)}
        for (place, agent), point, seed in itertools.product(
            enumerate(agents), sweep.studies["main"].points(), range(3)
        )
        for cost in [point.at["cars"] * (0.9 + 0.1 * place) * rng.normal(1, 1e-4) if place else np.nan]
    ]
    pd.DataFrame(runs).astype({"training_seed": "Int64"}).to_parquet(folder / "results.parquet")
    pd.DataFrame(columns=CURVE_COLUMNS).to_parquet(folder / "curves.parquet")
    Manifest(command="sweep", name="mine", quick=False, complete=True, simulator="cosim", sweep=sweep).write(folder)
    return report(folder)


@pytest.fixture(scope="module")
def sweep_page(browser, swept):
    with opened(browser, swept) as page:
        yield page


@contextmanager
def sized(page, size):
    def resize(size):
        page.set_viewport_size(size)
        page.evaluate("async () => { for (const _ of [1, 2]) await new Promise(requestAnimationFrame); }")

    resize(size)
    try:
        yield
    finally:
        resize(LAPTOP)


def saved(button, downloads):
    """The file that a click saves. Firefox does not announce it, so both browsers are watched by their folder."""
    before, deadline = set(downloads.iterdir()), time.monotonic() + 60
    button.click()
    while time.monotonic() < deadline:
        for file in set(downloads.glob("*")) - before:
            if file.suffix not in (".part", ".crdownload") and re.search(
                rb"(</svg>|IEND....)$", file.read_bytes(), re.S
            ):
                return file
        button.page.wait_for_timeout(50)
    pytest.fail("nothing was saved")


def rows_of(table):
    return table.evaluate("table => [...table.rows].map(row => [...row.cells].map(cell => cell.textContent))")[1:]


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
    places = np.concatenate([now[["x_m", "y_m"]], city.sites[["x_m", "y_m"]], later[["x_m", "y_m"]].dropna()])
    gap_m = np.sort(np.linalg.norm(places[: len(now), None] - places, axis=2))[:, 1]
    driven_m = np.hypot(later.x_m.to_numpy() - now.x_m, later.y_m.to_numpy() - now.y_m)
    return now.iloc[np.argmax(gap_m * (driven_m > 30) * (now.kind == "vehicle"))]


def test_the_figures_are_those_of_the_summary(page, city):
    summary = json.loads((city.folder / "summary.json").read_text())
    tiles = {tile.get_attribute("data-key"): tile.inner_text() for tile in page.locator("[data-key]").all()}
    assert tiles.keys() > {"ltt", "media_delivery_ratio"}
    assert (
        tiles.items()
        > {
            "tasks_created": f"{summary['tasks_created']:,}",
            "success_rate": f"{100 * summary['success_rate']:.1f}%",
            "mean_response_s": f"{1000 * summary['mean_response_s']:,.1f} ms",
            "mean_energy_j": f"{summary['mean_energy_j']:.3g} J",
            "mean_cpu_use": f"{100 * summary['mean_cpu_use']:.1f}%",
            "coverage": f"{100 * summary['coverage']:.1f}%",
        }.items()
    )
    bars = "name => document.querySelector(`[data-chart=${name}]`).data.flatMap(trace => trace.x)"
    assert page.evaluate(bars, "stages") == [1e3 * time_s for time_s in summary["mean_stage_s"].values() if time_s]
    totals = page.locator("[data-chart=causes] .annotation-text").all_text_contents()
    assert totals == [f"{count:,}" for count in sorted(summary["causes"].values(), reverse=True)]
    rows = page.locator("details").last.locator("tr")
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
    page.get_by_label("Site names").uncheck()
    for step in (0, 7):
        scrub(page, city, step)
        drawn = page.evaluate("""player.scene.devices.map(({row, x_m, y_m}) =>
            [player.recording.tracks.names[player.recording.tracks.device[row]], [x_m, y_m]])""")
        true = city.devices[city.devices.step == step].set_index("device_id")
        assert dict(drawn).keys() == set(true.index)
        np.testing.assert_allclose([dict(drawn)[name] for name in true.index], true[["x_m", "y_m"]], atol=0.125)
        value = page.locator(".strip output").first.inner_text()
        assert value == ("\N{EN DASH}" if step == 7 else f"{1000 * city.steps.mean_response_s[step]:,.0f} ms")
        cursor_x = page.locator(".cursor").first.bounding_box()["x"]
        seen.append((page.evaluate(opacity, pixel(page, vehicle.x_m, vehicle.y_m)), cursor_x))
    assert seen[0][0] == 255 > seen[1][0]
    assert seen[1][1] > seen[0][1] + 200

    page.locator(".track").first.click(position={"x": 45, "y": 20})
    expect(page.locator("#time")).to_have_value("0")


def test_playing_runs_to_the_end_and_zooming_scales_the_map(page, city):
    scrub(page, city, 5)
    page.get_by_label("Play", exact=True).click()
    expect(page.locator("#time")).to_have_value("7")
    expect(page.get_by_label("Play", exact=True)).to_be_visible()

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
    expect(page.locator("#subject")).to_contain_text(f"{vehicle.device_id} (vehicle")
    expect(page.locator("#about")).to_contain_text(f"{(tasks.status != 'done').sum()} of its {len(tasks)} tasks missed")
    assert page.locator("#about").inner_text().endswith(f" · {MARKUP}")  # its street
    assert page.evaluate(history, 3)[2] == pytest.approx(vehicle.speed_mps, abs=0.25)

    site = city.sites.iloc[city.servers.query("server == 5 and step == 2").site.item()]
    canvas.click(position=pixel(page, site.x_m, site.y_m))
    expect(page.locator("#subject")).to_have_text("Server 5")
    expect(page.locator("#about")).to_contain_text(site["name"])
    np.testing.assert_allclose(page.evaluate(history, 0), 100 * city.servers.query("server == 5").load, rtol=1e-3)
    canvas.hover(position=pixel(page, site.x_m + 1, site.y_m))
    expect(page.locator("#map .tip")).to_have_text(f"Server 5 at {site['name']}")
    page.get_by_role("button", name="Whole run").click()
    expect(page.locator("#subject")).to_have_text("The whole run")

    assert page.title() == page.locator("h1").inner_text() == f"{MARKUP}, with greedy"
    legend = page.locator("[data-chart=distribution] .legendtext").all_text_contents()
    assert MARKUP.replace(" ", "") in [name.replace(" ", "") for name in legend]  # a long name takes several lines
    assert page.locator("img").count() == 0


def test_a_run_can_be_read_on_a_laptop_and_on_a_phone(page):
    assert page.evaluate(LAYOUT_FAULTS) == []
    expect(page.locator(".controls")).to_be_in_viewport(ratio=1)
    assert any(len(label) > 5 for label in page.locator(".strip .ytick text").all_text_contents())
    with sized(page, PHONE):
        assert page.evaluate(LAYOUT_FAULTS) == []


def test_a_sweep_can_be_read_on_a_laptop_and_on_a_phone(sweep_page):
    sweep_page.get_by_text("Every metric").click()
    panels = sweep_page.locator("[data-chart^='main/mean_cost_s']")
    colours = panels.evaluate_all("plots => plots.map(plot => new Set(plot.data.map(line => line.line.color)).size)")
    assert colours == [5] * 5
    assert panels.first.locator(".xtick text").all_text_contents() == ["10⁻⁵", "10⁻⁴", "10⁻³", "10⁻²", "10⁻¹"]
    assert sweep_page.evaluate(LAYOUT_FAULTS) == []
    with sized(sweep_page, PHONE):
        assert sweep_page.evaluate(LAYOUT_FAULTS) == []


def test_the_reader_chooses_the_metric_the_point_and_the_reference(sweep_page):
    def ranking():
        table = sweep_page.locator("[data-when]:not([hidden]) table")
        return [[row[0], row[2], row[4]] for row in rows_of(table)], table.locator(".best").first.inner_text()

    best, others = f"1. {MARKUP}", [["2. second", "+10%", "worse"], ["3. third", "+20%", "worse"]]
    assert ranking() == (
        [[best, "", "best"], *others, ["4. fourth", "+30%", "worse"], ["failing", "", "no value"]],
        best,
    )
    sweep_page.get_by_label("Compare with").select_option("third")
    assert ranking()[0][:3] == [
        [best, "-16.7%", "better"],
        ["2. second", "-8.33%", "better"],
        ["3. third", "", "reference"],
    ]
    sweep_page.locator("[data-choice=Metric]").select_option("Success rate")
    sweep_page.locator("[data-choice=Point]").select_option("rate=0.01, cars=20")
    assert ranking()[1] == "1. fourth"
    assert float(rows_of(sweep_page.locator("[data-when]:not([hidden]) table"))[0][1].split()[0]) == pytest.approx(
        26 / 99, rel=1e-3
    )
    expect(sweep_page.locator("[data-chart='main/success_rate/4'] .scatterlayer")).to_be_visible()
    expect(sweep_page.locator("[data-chart='main/mean_cost_s/0']")).to_be_hidden()
    for menu in sweep_page.locator("[data-choice]").all():
        menu.select_option(index=0)


def test_a_sweep_says_how_it_was_run_and_names_no_folder(sweep_page, swept):
    expect(sweep_page.locator("header")).to_contain_text("3 seeds · 375 runs of 40 steps")
    expect(sweep_page.locator("h2").first).to_have_text("1 claim: 1 reproduced")
    expect(sweep_page.locator("pre").first).to_have_text("cosim sweep mine.yaml --map town.osm")
    expect(sweep_page.locator("pre").last).to_contain_text("scenario: mine.yaml")
    assert "/home/ada" not in swept.read_text(encoding="utf-8")
    assert sweep_page.locator("img").count() == 0


def test_the_worst_server_is_named_and_a_click_shows_it(page, city):
    missed = city.tasks.query("status != 'done' and server >= 0").server.value_counts().sort_index()
    page.locator(".card", has_text="Servers with the most misses").locator("a").first.click()
    expect(page.locator("#subject")).to_have_text(f"Server {missed.idxmax()}")
    expect(page.locator("#map")).to_be_in_viewport()
    assert (
        sum(page.locator(".strip", has_text="Missed tasks").locator(".plot").evaluate("plot => plot.data[0].y"))
        == missed.max()
    )


def test_an_event_or_a_device_can_be_looked_up(page, city):
    handovers = city.events.query("kind == 'handover'").sort_values("time_s", kind="stable")
    page.get_by_role("button", name="Events").click()
    page.locator("#kind").select_option(f"Handovers ({len(handovers)})")
    marked = re.findall(r"M(\d+)", page.locator("#marks path").get_attribute("d"))
    assert list(map(int, marked)) == sorted(set(handovers.step))
    page.locator("#events li button").nth(30).click()
    expect(page.locator("#subject")).to_contain_text(f"{handovers.device_id.iloc[30]} (")
    expect(page.locator("#clock")).to_have_text(f"{city.steps.time_s[handovers.step.iloc[30]]:.0f} s")
    page.get_by_label("Only its own").check()
    expect(page.locator("#events li")).to_have_count(list(handovers.device_id).count(handovers.device_id.iloc[30]))
    page.get_by_label("Only its own").uncheck()
    page.locator("#marks").click(position={"x": page.locator("#marks").bounding_box()["width"] - 2, "y": 6})
    expect(page.locator("#clock")).to_have_text(f"{city.steps.time_s[handovers.step.max()]:.0f} s")

    first_steps = city.devices.astype({"device_id": str}).groupby("device_id").step.min()
    scrub(page, city, 0)
    page.locator("#find").fill(f" {first_steps.idxmax().removeprefix(MARKUP).upper()} ")
    page.keyboard.press("Enter")
    expect(page.locator("#subject")).to_contain_text(f"{first_steps.idxmax()} (")
    expect(page.locator("#time")).to_have_value(str(first_steps.max()))
    page.locator("#find").fill("nobody")
    page.keyboard.press("Enter")
    assert "no device" in page.locator("#find").evaluate("box => box.validationMessage")
    page.locator("#find").fill("")


def test_the_keys_work_after_play_was_clicked(page, city):
    scrub(page, city, 0)
    page.locator("#speed").select_option("0.1")
    page.locator("#play").click()
    for key, label in (("Space", "Play"), ("Space", "Pause"), ("ArrowRight", "Play")):
        page.keyboard.press(key)
        expect(page.locator("#play")).to_have_attribute("aria-label", label)
    page.locator("#speed").select_option("5")
    scrub(page, city, 3)
    page.get_by_label("One step on").click()
    expect(page.locator("#time")).to_have_value("4")
    page.keyboard.press("ArrowLeft")
    page.get_by_label("One step back").click()
    expect(page.locator("#time")).to_have_value("2")


def test_maps_and_charts_are_saved_on_white_with_their_legends(page, city, downloads):
    scrub(page, city, 3)
    credit, causes = "© OpenStreetMap contributors", ".card:has([data-chart=causes])"
    for where, words in {
        "#map": {credit, "Vehicle", "Offload to peer", "Split task", "Load", f"At {city.steps.time_s[3]:.0f} s"},
        "#misses": {credit, "Colour: miss rate"},
        causes: {"Missed tasks by cause", "on an edge server"},
        ".strip:first-child": {"Mean response time (ms)", "Simulation time (s)"},
    }.items():
        picture = ElementTree.parse(saved(page.locator(f"{where} [data-save=svg]"), downloads)).getroot()
        texts = set(picture.itertext())
        assert words <= texts
        assert credit not in words or any(re.fullmatch(r"\d+ m", text) for text in texts)
        assert not picture.findall(".//{*}image")
    for where in ("#map", causes):
        pixels = np.array(Image.open(saved(page.locator(f"{where} [data-save=png]"), downloads)).convert("RGBA"))
        assert pixels.shape[1] > 1800
        assert 0.3 < (pixels == 255).all(axis=2).mean() < 0.97


def test_a_page_that_is_printed_from_a_phone_keeps_its_charts_and_columns(page):
    measure = """() => {
        dispatchEvent(new Event("beforeprint"));
        const cards = [...document.querySelectorAll(".chart")].map(card => [card, card.querySelector(".main-svg")]);
        const found = {
            shares: cards.map(([card, svg]) => svg.getBoundingClientRect().width / card.clientWidth),
            columns: new Set(cards.map(([card]) => card.offsetLeft)).size,
            stacked: document.querySelector("table").matches(".stacked"),
            ground: player.scene.view.colour("ground"),
        };
        dispatchEvent(new Event("afterprint"));
        return found;
    }"""
    with sized(page, PHONE):
        found = page.evaluate(measure)
    assert found == {"shares": pytest.approx([0.94] * 3, abs=0.03), "columns": 2, "stacked": False, "ground": "#fff"}


def test_a_swipe_over_a_chart_or_a_map_scrolls_the_page(chromium, city):
    with opened(chromium, report(city), viewport=PHONE, has_touch=True, is_mobile=True) as page:
        touch = page.context.new_cdp_session(page)
        for selector in ("#map", ".track", "[data-chart=distribution]"):
            page.locator(selector).first.evaluate("each => each.scrollIntoView({block: 'center'})")
            box, before = page.locator(selector).first.bounding_box(), page.evaluate("scrollY")
            for kind, rise in (("Start", 0), *(("Move", 20 * step) for step in range(1, 6))):
                point = {"x": 200, "y": box["y"] + 0.7 * box["height"] - rise}
                touch.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": [point]})
            page.wait_for_timeout(150)  # a finger that rests does not fling the page
            touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
            assert page.evaluate("scrollY") > before + 40, selector
        expect(page.locator("#time")).to_have_value("0")


def test_a_thinned_run_shows_every_outage(chromium, tmp_path, monkeypatch):
    run = cosim.run(OPEN_GROUND, steps=100, set={"outages": {"rsu_uptime_s": 12, "repair_s": 2}}, out=tmp_path / "run")
    times_s = run.events.time_s[run.events.kind.isin(["site_down", "site_up"])].tolist()
    spans_s = list(itertools.zip_longest(times_s[::2], times_s[1::2], fillvalue=100))
    down = [any(begins < 5 * (frame + 1) and ends > 5 * frame for begins, ends in spans_s) for frame in range(20)]
    assert any(begins // 5 == ends // 5 for begins, ends in spans_s)
    assert not all(down)
    monkeypatch.setattr(timeline, "MAX_FRAMES", 20)
    with opened(chromium, report(run)) as page:
        page.locator("#map canvas").last.click(position=pixel(page, 50, 50))
        states = page.evaluate("""() => Array.from({length: 20}, (_, frame) => {
            player.seek(frame);
            player.draw();
            return [player.scene.down.size > 0, document.getElementById("about").textContent.startsWith("Down")];
        })""")
        assert states == [[each, each] for each in down]
        expect(page.locator("#about")).to_contain_text(f"{len(spans_s)} outages")
        assert page.locator(".strip .plot").first.evaluate("plot => plot.layout.shapes.length") == len(spans_s)


def test_a_run_of_one_step_with_no_map_and_a_single_table(chromium, tmp_path):
    run = cosim.run(OPEN_GROUND, steps=1, set={"tables": ["steps"]}, out=tmp_path / "run")
    with opened(chromium, report(run)) as page:
        page.get_by_label("Play", exact=True).click()
        page.locator("#map canvas").last.click(position=pixel(page, 50, 50))
        expect(page.locator("#subject")).to_have_text(run.sites["name"][0])
        expect(page.locator("footer")).not_to_contain_text("OpenStreetMap")


@pytest.mark.parametrize("seeds", [1, 3])
def test_a_comparison_shows_its_command_and_only_the_intervals_that_it_has(chromium, tmp_path, monkeypatch, seeds):
    monkeypatch.chdir(tmp_path)
    Path("open.yaml").write_text(json.dumps(OPEN_GROUND))
    given = {"agents": ["<i>near</i>=nearest", "local"], "set": {"workload.rate_scale": 2}, "steps": 2}
    experiment = cosim.compare("open.yaml", seeds=seeds, out="out", workers=1, **given)
    with opened(chromium, report(experiment.folder)) as page:
        means = experiment.means.query("metric == 'mean_cost_s'")
        plot = page.locator("[data-chart='main/mean_cost_s/0']")
        assert sorted(plot.locator(".ytick text").all_text_contents()) == ["<i>near</i>", "local"]
        bars = plot.evaluate("plot => plot.data.map(bar => [bar.x[0], bar.x[0] + bar.error_x?.array[0]])")
        np.testing.assert_allclose(bars, means[["mean", "high"]])
        assert plot.locator(".errorbar").count() == (2 if seeds > 1 else 0)
        assert page.locator(".note", has_text="may be luck").count() == (seeds == 1)
        expect(page.locator("[data-when]:not([hidden]) p")).to_contain_text("cost is its response time")
        agents = "--agent '<i>near</i>=nearest' --agent local"
        command = f"cosim compare open.yaml {agents} --seeds {seeds} --steps 2 --set workload.rate_scale=2"
        expect(page.locator("pre").first).to_have_text(command)
        assert page.evaluate(LAYOUT_FAULTS) == []
    assert plots(experiment.folder).keys() == experiment.figures.keys()


class Idle(cosim.Learner):
    def act(self, observation):
        return np.full(observation.tasks.rows, cosim.LOCAL)

    def learn(self, result):
        return {"loss": 1 - self.progress}

    def save(self):
        return {"weight": np.zeros(1)}


def test_a_training_shows_its_curves(chromium, tmp_path):
    curves = cosim.train(OPEN_GROUND, agent=Idle, episodes=4, out=tmp_path / "training")
    with opened(chromium, report(tmp_path / "training")) as page:
        for name in ("total_reward", "loss"):
            assert page.locator(f"[data-chart={name}]").evaluate("plot => plot.data[0].y") == list(curves[name])
    assert list(plots(tmp_path / "training")["loss"].axes[0].lines[0].get_ydata()) == [1, 0.75, 0.5, 0.25]


def test_uavs_fly_over_the_map_and_services_leave_their_marks(chromium, tmp_path):
    scenario = OPEN_GROUND | {
        "steps": 12,
        "agents": {"nearest": {}, "patrol": {}, "always-follow": {}},
        "traffic": {"mobility": "random_direction", "vehicles": 30, "speed_mps": 30, "area_m": [600, 400]},
        "sites": {"grid": {"columns": 2, "rows": 1, "spacing_m": 300}},
        "uavs": {"count": 2, "charge": [1, 0.059]},
        "services": {"stateful_share": 1, "cold_start_s": 2},
    }
    run = cosim.run(scenario, out=tmp_path)
    with opened(chromium, report(run.folder)) as page:
        shown = page.locator("#legend li:visible").all_inner_texts()
        assert {"UAV on its way home", "UAV recharging", "State move", "Cache miss"} <= {text.strip() for text in shown}
        for step in (1, 4, 9):
            page.evaluate("time => { player.step(time); player.draw(); }", step + 0.5)
            drawn, uavs = pd.DataFrame(page.evaluate("player.recording.uavs")), run.uavs.query(f"step == {step}")
            assert drawn.state.tolist() == uavs.state.tolist()
            assert drawn.x_m.tolist() == pytest.approx((uavs.x_m + uavs.east_mps / 2).tolist(), abs=0.01)
        page.evaluate("player.goTo({server: 3}, 11)")
        assert page.inner_text("#about") == "Recharging, at uav1" and "Battery" in page.inner_text("#strips")
        assert page.evaluate("player.recording.states.count.reduce((a, b) => a + b)") == run.summary["state_moves"]
        misses = "player.recording.servers.measures.find(each => each.name == 'cache_misses').values"
        assert page.evaluate(f"{misses}.reduce((a, b) => a + b)") == (run.tasks.cache_hit == 0).sum()
        assert "wait for a service or a state" in page.inner_text("body")
