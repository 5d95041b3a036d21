import shutil
import subprocess
import sys
import time
from importlib import import_module
from pathlib import Path
from types import ModuleType

import numpy as np
import pandas as pd
import pytest

import cosim
from cosim.envs.episodes import training_seeds
from cosim.plugins import GIVEN
from cosim.running import summary_of
from cosim.scenario.schema import MAX_SEED
from cosim.training.checkpoints import read_checkpoint, write_checkpoint

EXAMPLE = f"{Path(__file__).parents[2] / 'examples' / 'own_learner.py'}:CostModel"
COUNTER = """
import time
import numpy as np
import cosim, cosim.training.trainer

cosim.training.trainer.SECONDS_PER_CHECKPOINT = 0.05

class Counter(cosim.Learner):
    def build(self, seed, device):
        self.total = np.zeros(1)
    def act(self, observation):
        return self.rng.integers(-2, 1, observation.tasks.rows)
    def learn(self, result):
        self.total = 0.9 * self.total + result.totals["reward"]
        time.sleep(0.002)
    def fit(self):
        return {"stations": self.system.is_base_station.sum()}
    def save(self):
        return {"total": self.total}
    def load(self, arrays):
        self.total = arrays["total"]
"""


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("training") / "mine"
    cosim.train("starter", agent=EXAMPLE, out=folder, traffic_seeds=1, steps=10)
    return folder


def cost_s(agent, **arguments):
    return summary_of(cosim.load_scenario("starter", agent=agent, steps=30, **arguments))["mean_cost_s"]


def test_a_users_learner_learns_and_its_folder_is_an_agent(trained, tmp_path):
    cosim.train("starter", agent=EXAMPLE, out=tmp_path, episodes=0)
    assert cost_s(trained) < min(0.95 * cost_s("random"), 0.8 * cost_s(tmp_path))
    assert pd.read_csv(trained / "curves.csv").loss.notna().sum() == 20
    assert (trained / "curves.png").exists() and any((trained / "tensorboard").iterdir())


def test_an_untrained_or_unfit_learner_is_refused(trained):
    with pytest.raises(cosim.CosimError, match="has no trained weights"):
        cost_s(EXAMPLE)
    with pytest.raises(cosim.CosimError, match=r"observation\.candidates was 4 in training and is 2 here"):
        cost_s(trained, set={"observation.candidates": 2})
    with pytest.raises(cosim.CosimError, match="does not learn"):
        cosim.train("starter", agent="greedy", out=trained.parent / "greedy")


def test_a_checkpoint_from_elsewhere_chooses_no_code_to_run(trained, tmp_path, monkeypatch):
    monkeypatch.setenv("COSIM_CACHE", str(tmp_path))
    with pytest.raises(cosim.CosimError, match=r"--agent own_learner\.py:CostModel@"):
        cosim.load_scenario("starter", agent=trained)
    assert cosim.load_scenario("starter", agent=f"{EXAMPLE}@{trained}").agents["mine"].weights == trained


def test_a_moved_project_says_how_to_name_its_class_and_resumes(tmp_path, monkeypatch):
    monkeypatch.setattr("cosim.training.trainer.SECONDS_PER_CHECKPOINT", 10)  # so that it is put back afterwards
    old, new, other = (tmp_path / name for name in ("old", "new", "other"))
    old.mkdir()
    (old / "counter.py").write_text(COUNTER)

    def train(home, episodes):
        same = {"steps": 2, "traffic_seeds": 1, "resume": True}
        return cosim.train("starter", agent=f"{home}/counter.py:Counter", out=home / "mine", episodes=episodes, **same)

    train(old, 1)
    with pytest.raises(cosim.CosimError, match="other settings for agents"):  # it may be another class
        train(shutil.copytree(old, other), 2)
    old.rename(new)
    with pytest.raises(cosim.CosimError, match=r"no longer in .*old/counter\.py\. .* --agent counter\.py:Counter@"):
        cosim.load_scenario("starter", agent=new / "mine")
    assert train(new, 2).episode.tolist() == [1, 2]
    assert cosim.load_scenario("starter", agent=new / "mine").agents["mine"].use == f"{new}/counter.py:Counter"


def test_a_folder_from_a_notebook_runs_the_class_as_it_is_now_defined(tmp_path, monkeypatch):
    monkeypatch.setattr("cosim.training.trainer.SECONDS_PER_CHECKPOINT", 10)  # so that it is put back afterwards
    monkeypatch.setitem(sys.modules, "__main__", notebook := ModuleType("__main__"))
    exec(COUNTER, vars(notebook))
    with pytest.raises(cosim.CosimError, match=r"cosim\.train\(SCENARIO, agent=Counter"):
        cost_s(notebook.Counter)
    cosim.train("starter", agent=notebook.Counter, out=tmp_path, episodes=0)

    exec(COUNTER.replace("self.rng.integers(-2, 1, observation.tasks.rows)", "cosim.LOCAL"), vars(notebook))
    assert cost_s(tmp_path) == cost_s("local")
    del notebook.Counter
    GIVEN.clear()
    with pytest.raises(cosim.CosimError, match=r"a class from a notebook.*FILE\.py:Counter@"):
        cost_s(tmp_path)


def test_editing_a_file_changes_no_training_that_is_under_way(tmp_path):
    file = tmp_path / "models.py"
    file.write_text(
        "def one(result): return 1\n"
        "def loss(paths): return paths.distance_m * 0 + 80\n"
        "def tasks(step, devices, rng): return dict(device_row=[0], size_bits=1, cycles=1, deadline_s=1)\n"
    )

    class Editor(cosim.Learner):
        def act(self, observation):
            file.write_text("def half_typed(")
            return cosim.LOCAL

        def learn(self, result):
            pass

        def save(self):
            return {}

    names = {"reward": "one", "metrics.one": "one", "radio.path_loss": "loss", "workload.function": "tasks"}
    own = {key: f"{file}:{name}" for key, name in names.items()}
    curves = cosim.train("starter", agent=Editor, out=tmp_path / "out", episodes=2, steps=3, traffic_seeds=1, set=own)
    assert curves.total_reward.tolist() == [3, 3]


def test_a_file_that_is_named_after_an_edit_runs_as_it_now_is(tmp_path, monkeypatch):
    file = tmp_path / "edited_policy.py"
    file.write_text("import cosim\nclass Fixed(cosim.Agent):\n    def act(self, observation): return cosim.LOCAL\n")
    monkeypatch.syspath_prepend(tmp_path)
    imported = import_module(file.stem).Fixed
    local_s = cost_s(imported)
    file.write_text(file.read_text().replace("LOCAL", "CLOUD"))
    assert cost_s(f"{file}:Fixed") != local_s == cost_s(imported)


def test_what_torch_users_often_write_gets_a_message(tmp_path):
    import torch

    (tmp_path / "loss.py").write_text("import torch\nlearned = lambda paths: torch.ones(1, requires_grad=True)")
    with pytest.raises(cosim.CosimError, match=r"path loss learned must return an array.*detach"):
        cost_s("local", set={"radio.path_loss": f"{tmp_path}/loss.py:learned"})

    class Tracked(cosim.Agent):
        def act(self, observation):
            return torch.zeros(observation.tasks.rows, requires_grad=True)

    class Unset(Tracked):
        class Settings(cosim.Settings):
            clip: float = None

    with pytest.raises(cosim.CosimError, match=r"`target` must hold numbers.*\.detach\(\)"):
        cost_s(Tracked)
    with pytest.raises(cosim.CosimError, match=r"`agents\.Unset\.clip` is empty, but should be a valid number"):
        cost_s(Unset)


def test_a_damaged_checkpoint_is_named(trained, tmp_path):
    file = shutil.copytree(trained, tmp_path / "copy") / "weights.safetensors"
    file.write_bytes(file.read_bytes()[:-100])
    with pytest.raises(cosim.CosimError, match="is damaged"):
        cost_s(file.parent)


def test_a_newer_checkpoint_is_refused(trained, tmp_path):
    arrays, card = read_checkpoint(trained / "weights.safetensors")
    assert card.format_version == 2
    write_checkpoint(tmp_path / "weights.safetensors", arrays, card.model_copy(update={"format_version": 3}))
    with pytest.raises(cosim.CosimError, match="newer cosim"):
        cost_s(tmp_path)


@pytest.mark.parametrize(("saved", "message"), [(np.nan, "diverged"), (np.array([1], object), "arrays of numbers")])
def test_a_training_that_saves_nothing_leaves_its_folder_free(tmp_path, saved, message):
    class Faulty(cosim.Learner):
        def save(self):
            return {"weight": saved}

    with pytest.raises(cosim.CosimError, match=message):
        cosim.train("starter", agent=Faulty, out=tmp_path, episodes=0)
    assert not any(tmp_path.iterdir())


def test_a_folder_is_never_taken_for_the_shipped_agent(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(cosim.CosimError, match="needs another name"):
        cosim.train("starter", agent="dqn", out="dqn")


def test_a_training_is_neither_overwritten_nor_resumed_with_other_settings(trained):
    with pytest.raises(cosim.CosimError, match="Add --resume"):
        cosim.train("starter", agent=EXAMPLE, out=trained)
    with pytest.raises(cosim.CosimError, match="other settings for steps"):
        cosim.train("starter", agent=EXAMPLE, out=trained, resume=True, steps=5)
    with pytest.raises(cosim.CosimError, match="trained with --traffic-seeds 1"):
        cosim.train("starter", agent=EXAMPLE, out=trained, resume=True, traffic_seeds=2, steps=10)


def test_one_flipped_bit_in_the_weights_is_noticed(trained, tmp_path):
    content = bytearray((trained / "weights.safetensors").read_bytes())
    content[-4] ^= 1
    (tmp_path / "weights.safetensors").write_bytes(content)
    with pytest.raises(cosim.CosimError, match=r"damaged.*checksum"):
        read_checkpoint(tmp_path / "weights.safetensors")


def test_a_killed_training_resumes_to_the_same_weights(tmp_path, monkeypatch):
    monkeypatch.setattr("cosim.training.trainer.SECONDS_PER_CHECKPOINT", 10)  # so that it is put back afterwards
    (tmp_path / "counter.py").write_text(COUNTER)
    agent, killed = f"{tmp_path / 'counter.py'}:Counter", tmp_path / "killed"
    words = ["train", "starter", "--agent", agent, "--steps", "6", "--episodes", "60", "--traffic-seeds", "1"]
    process = subprocess.Popen([sys.executable, "-m", "cosim", *words, "--out", killed])
    while not (killed / "training.safetensors").exists():
        assert process.poll() is None
        time.sleep(0.01)
    process.kill()
    process.wait()
    assert 0 < read_checkpoint(killed / "training.safetensors")[1].episodes < 60

    same = {"agent": agent, "steps": 6, "episodes": 60, "traffic_seeds": 1}
    resumed = cosim.train("starter", out=killed, resume=True, **same)
    whole = cosim.train("starter", out=tmp_path / "whole", **same)
    pd.testing.assert_frame_equal(resumed.drop(columns="wall_s"), whole.drop(columns="wall_s"), check_exact=True)
    totals = [read_checkpoint(tmp_path / name / "weights.safetensors")[0]["total"] for name in ("killed", "whole")]
    assert totals[0] == totals[1] != 0


def test_training_seeds_are_many_and_never_evaluation_seeds():
    seeds = np.array([training_seeds(0, episode, 8) for episode in range(200)])
    assert seeds.min() > MAX_SEED and len(set(seeds[:, 0])) == 200 and len(set(seeds[:, 1])) == 8
