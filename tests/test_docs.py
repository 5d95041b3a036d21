"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

import cosim
import cosim_maps
from cosim.cli import app
from cosim.workload.files import read_dag

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
RUN_IN_FULL = (
    "agents",
    "devices",
    "environments",
    "first-run",
    "own-models",
    "scenarios",
    "services",
    "traces",
    "uavs",
)
PYTHON_ONLY = ("README", "maps", "radio", "traffic")


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


@pytest.fixture
def project(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    shutil.copy(Path(cosim_maps.__file__).parent / "data" / "helsinki.osm.pbf", tmp_path / "my_city.osm.pbf")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    "page", [page for page in PAGES if page.stem in RUN_IN_FULL + PYTHON_ONLY], ids=lambda p: p.stem
)
def test_a_pages_examples_run(page, project):
    assert blocks(page)
    for language, code in blocks(page):
        if language == "python":
            exec(code, {"__name__": "manual"})
        elif page.stem in PYTHON_ONLY:
            continue
        elif language == "yaml":
            (file := project / "block.yaml").write_text(code)
            assert read_dag(file, 0).edges if code.startswith("tasks:") else cosim.load_scenario(file).agents
        else:
            for line in code.splitlines():
                result = CliRunner().invoke(app, shlex.split(line, comments=True)[1:], catch_exceptions=False)
                assert result.exit_code == 0, result.output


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
    monkeypatch.setattr("cosim.experiments.sweeping.cpu_count", lambda: 1)
    exec((project / "examples" / f"{example}.py").read_text(), {"__name__": "__main__"})
    printed = capsys.readouterr().out
    cost = {agent: float(mean) for _, agent, mean, *_ in map(str.split, printed.splitlines()[1:])}
    assert cost[label] < 0.8 * cost["random"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], anchor
