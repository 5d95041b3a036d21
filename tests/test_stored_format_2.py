"""Every learner that was stored in format 2 acts as it did, and each method's training resumes."""

import json
import shutil
from pathlib import Path
from zipfile import ZipFile

import pytest

import cosim
from cosim.running import summary_of

ARCHIVE = Path(__file__).parent / "stored" / "format-2-learners.zip"


def names_in(folder):
    with ZipFile(ARCHIVE) as archive:
        return sorted({Path(name).parts[1] for name in archive.namelist() if Path(name).match(f"{folder}/*/*")})


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    shutil.unpack_archive(ARCHIVE, tmp_path)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", names_in("runs"))
def test_a_stored_run_acts_as_it_did(name):
    then = json.loads(Path("runs", name, "summary.json").read_bytes())
    now = summary_of(cosim.load_scenario(f"runs/{name}/scenario.yaml"))
    assert now["total_reward"] == pytest.approx(then["total_reward"], rel=0.02)


@pytest.mark.parametrize("name", names_in("trainings"))
def test_a_stored_training_resumes(name):
    folder = Path("trainings", name)
    assert len(cosim.train(folder / "scenario.yaml", agent=name, episodes=3, out=folder, resume=True)) == 3
