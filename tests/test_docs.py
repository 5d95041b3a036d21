"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import nbformat
import pytest
import typer
from typer.testing import CliRunner

import cosim
import make_tutorial
from cosim.cli import app
from cosim.envs.episodes import preferring_replay
from cosim.workload.files import read_dag

ROOT = Path(__file__).parent.parent
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md", *sorted(DOCS.rglob("*.md"))]
TESTED_APART = ("benchmark", "papers", "performance", "smart-city", "tutorial")
GUIDES = [ROOT / "README.md", *(page for page in sorted(DOCS.glob("*.md")) if page.stem not in TESTED_APART)]
# Commands that take minutes or need a file of the user's, a network or a cluster. Their syntax is still checked.
NOT_RUN = re.compile(r"reproduce|feedback\.yaml|\.osm\.pbf|kallio|taxis\.csv|SLURMCluster")
CSV_KEYS = {"maps": "sites.rsus", "mobility-files": "traffic.fcd_file", "scenarios": "workload.trace"}

# For each kind of paper, whether a run shows what that kind is about.
EVIDENCE = {
    "Offloading in time slots": lambda run: run.tasks.groupby("created_s").size().tolist() == [10] * 5,
    "Dependent tasks in a city": lambda run: run.summary["tasks_created"] >= 5 * run.summary["apps_created"],
    "Partial offloading and energy harvesting": lambda run: run.summary["split_share"] and run.devices.battery_j.any(),
    "Vehicles that compute for each other": lambda run: run.summary["peer_share"],
    "UAV trajectories": lambda run: run.summary["uav_share"] and run.uavs.east_mps.any(),
    "Service caching and service migration": lambda run: run.summary["fetched_bits"] and run.summary["state_moves"],
    "Server placement": lambda run: run.summary["server_moves"],
    "Load balancing between servers": lambda run: run.summary["tasks_migrated"],
    "Admission to scarce channels": lambda run: (run.tasks.decision_s > 0.02).any(),
    "Scheduling TDMA slots": lambda run: run.summary["sensitive_packets"] and run.summary["media_bursts"],
    "Effects on road traffic": lambda run: (
        run.summary["mean_speed_mps"] < cosim.run("city", agent="nearest", steps=5).summary["mean_speed_mps"]
    ),
}


def blocks(text):
    return re.findall(r"^```(\w*)\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def commands(code):
    return [shlex.split(line, comments=True)[1:] for line in re.findall(r"^cosim .*", code.replace("\\\n", ""), re.M)]


def read(page):
    return page.read_text(encoding="utf-8")


def stem(page):
    return page.stem


def sections(page):
    return dict(re.findall(r"^## (.*?)\n(.*?)(?=^## |\Z)", read(page), re.DOTALL | re.MULTILINE))


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A user's folder, whose experiments start no workers that they can do without."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("cosim.experiments.sweeping.cpu_count", lambda: 1)
    return tmp_path


@pytest.fixture
def replayed(monkeypatch):
    """Runs share recordings in place of starting SUMO each. The tests of traffic show that both give the same."""
    monkeypatch.setattr(
        "cosim.running.load_scenario", lambda *args, **keys: preferring_replay(cosim.load_scenario(*args, **keys))
    )


def check_yaml(code):
    Path("block.yaml").write_text(code)
    if code.startswith("tasks:"):
        assert read_dag(Path("block.yaml"), 0).edges
    elif code.startswith("scenario:"):
        experiment = cosim.sweep("block.yaml", quick=True)
        assert set(experiment.results.weights) == {"", "trained", "shipped"}
        assert experiment.claims.measured.notna().all()
        assert experiment.figures.keys() == experiment.sweep.figures.keys()
    else:
        assert cosim.load_scenario("block.yaml").agents


@pytest.mark.parametrize("page", [page for page in GUIDES if blocks(read(page))], ids=stem)
def test_a_pages_examples_run(page, project, request):
    if page.stem != "first-run":
        request.getfixturevalue("replayed")
    for language, code in blocks(read(page)):
        if language == "python" and not NOT_RUN.search(code):
            exec(code, {"__name__": "manual"})
        elif language == "yaml":
            check_yaml(code)
        elif language == "csv":
            Path("block.csv").write_text(code)
            assert cosim.run(steps=5, set={CSV_KEYS[page.stem]: "block.csv"}).summary["tasks_done"]
        elif page.stem != "README":  # whose commands are those of the other pages, at full length
            for words in (words for words in commands(code) if not NOT_RUN.search(" ".join(words))):
                result = CliRunner().invoke(app, words, catch_exceptions=False)
                assert result.exit_code == 0, result.output


def test_every_command_in_the_manual_parses():
    known = typer.main.get_command(app).commands
    found = [words for page in PAGES for _, code in blocks(read(page)) for words in commands(code)]
    assert found
    for name, *arguments in found:
        known[name].make_context(name, arguments)


@pytest.mark.parametrize("kind", [kind for kind, text in sections(DOCS / "papers.md").items() if blocks(text)])
def test_each_kind_of_paper_has_a_scenario_that_shows_it(kind, project, replayed):
    [(_, code)] = blocks(sections(DOCS / "papers.md")[kind])
    Path("paper.yaml").write_text(code)
    run = cosim.run("paper.yaml", steps=5)
    assert run.summary["tasks_done"]
    assert EVIDENCE[kind](run)


def test_the_tutorials_notebook_is_its_page():
    assert nbformat.read(make_tutorial.NOTEBOOK, 4) == make_tutorial.notebook(), "run tools/make_tutorial.py"


def test_the_tutorial_ends_with_a_figure_and_a_table(project, replayed):
    names = {"__name__": "tutorial"}
    for cell in make_tutorial.notebook().cells:
        if cell.cell_type == "code":
            exec(cell.source, names)
    assert names["experiment"].failures.empty
    assert names["baseline"].tasks[["upload_s", "queue_s", "run_s"]].mean().idxmax() == "upload_s"  # as the page says
    assert Path("figure.pdf").read_bytes().startswith(b"%PDF")
    assert Path("results/figures/load.pdf").exists()
    assert "Ours" in Path("results/tables.tex").read_text()


def test_the_api_reference_has_every_public_name():
    reference = "".join(map(read, (DOCS / "api").glob("*.md")))
    assert set(re.findall(r"^::: cosim\.(\w+)$", reference, re.MULTILINE)) == set(cosim.__all__) - {"__version__"}


@pytest.mark.parametrize(
    ("example", "length", "label"), [("stable_baselines", 100_000, "ppo"), ("multi_agent_ppo", 3, "mappo")]
)
def test_a_short_training_from_the_examples_beats_random(project, monkeypatch, capsys, example, length, label):
    (project / "small.yaml").write_text(
        "map: null\n"
        "traffic: {mobility: random_direction, vehicles: 200, speed_mps: 10, area_m: [400, 400]}\n"
        "sites: {grid: {columns: 3, rows: 3, spacing_m: 130}}\n"
        "workload: {types: {task: {rate_hz: 2, size_bits: 1e5, cycles: 1e8}}}\n"
    )
    monkeypatch.setattr("sys.argv", [example, str(length), "small.yaml", "2"])
    exec((project / "examples" / f"{example}.py").read_text(), {"__name__": "__main__"})
    printed = capsys.readouterr().out
    cost = {agent: float(mean) for _, agent, mean, *_ in map(str.split, printed.splitlines()[1:])}
    assert cost[label] < 0.8 * cost["random"]


@pytest.mark.parametrize("page", PAGES, ids=stem)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", read(page)):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor.startswith("cosim."):
            assert f"::: {anchor}\n" in read(file), anchor
        elif anchor:
            headings = re.findall(r"^#+ (.*)", read(file), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], anchor
