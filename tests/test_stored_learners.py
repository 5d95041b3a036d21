"""Every learner that release 0.1.0 stored acts as what it was trained as, and each method's training resumes.

tools/make_stored_samples.py made the archive with that release, so its summaries say how each learner acted then.
"""

import json
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cosim
from cosim.running import summary_of
from cosim.scenario.yaml_files import read_mapping
from cosim.training.checkpoints import read_checkpoint, stored_card
from cosim.training.trainer import Trainer

BASELINES = {
    "tdlb-ddpg": ["dqn", "ddpg"],
    "hkdmp": ["hdmp", "hkdmd", "hkdp"],
    "mddpg": ["migration-ddpg", "migration-dqn", "migration-a3c"],
    "dqn-tsao": [],
    "rb-dqn": ["slot-dqn", "slot-d3qn"],
}
METHOD_OF = {name: method for method, baselines in BASELINES.items() for name in (method, *baselines)}
AS_THEN = {"radio.update_interval_s": None, "compute.empty_results_return": False}

# The tasks are the same as then. TDLB-DDPG's inputs now come from the common estimator, and migration draws anew.
TOLERANCES = {
    "tdlb-ddpg": {"mean_cost_s": 0.01, "edge_share": 0.05, "cloud_share": 0.05},
    "hkdmp": {"mean_cost_s": 1e-4, "edge_share": 0, "server_moves": 0},
    "mddpg": {"mean_cost_s": 0.1, "tasks_migrated": 0.03},
    "dqn-tsao": {"mean_energy_j": 1e-4, "edge_share": 0, "cloud_share": 0},
    "rb-dqn": {"ltt": 1e-9},
}


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).parent / "stored" / "format-1-learners.zip", tmp_path)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", METHOD_OF)
def test_a_stored_run_acts_as_it_did(name):
    then = json.loads(Path("runs", name, "summary.json").read_bytes())
    now = summary_of(cosim.load_scenario(f"runs/{name}/scenario.yaml", set=AS_THEN if then["tasks_created"] else {}))
    assert now["tasks_created"] == then["tasks_created"]
    for figure, tolerance in TOLERANCES[METHOD_OF[name]].items():
        assert now[figure] == pytest.approx(then[figure], rel=tolerance), figure


@pytest.mark.parametrize("name", METHOD_OF)
def test_each_way_to_name_the_weights_gives_the_agent_of_the_stored_run(name):
    def last_agent(scenario, **more):
        return list(cosim.load_scenario(scenario, **more).agents.values())[-1]

    file, weights = Path("runs", name, "scenario.yaml"), Path("weights", name).absolute()
    wanted, written = last_agent(file), read_mapping(file)[0]
    assert wanted.weights == weights
    assert name not in BASELINES or wanted.use == f"{name}-plus"
    assert last_agent(written | {"agents": {}}, agent=weights) == wanted
    for entry in ({}, written["agents"][name], wanted.model_dump()):
        assert last_agent(written | {"agents": {name: entry | {"weights": weights}}}) == wanted


@pytest.mark.filterwarnings("ignore:The shipped weights of")
@pytest.mark.parametrize("method", BASELINES)
def test_a_stored_run_on_shipped_weights_gets_those_of_the_plus_form(method):
    file = Path("runs", method, "scenario.yaml")
    file.write_text(file.read_text().replace(f"../../weights/{method}", "null"))
    summary = summary_of(cosim.load_scenario(file, steps=2))
    assert summary["agents"][-1] == f"{method}-plus"


@pytest.mark.parametrize("method", BASELINES)
def test_a_training_resumes_under_todays_name(method):
    folder, name = Path("trainings", method), f"{method}-plus"
    curves, (arrays, _) = pd.read_csv(folder / "curves.csv"), read_checkpoint(folder / "training.safetensors")
    for episodes in (3, 4):  # the second time, it is in format 2
        scenario = cosim.load_scenario(folder / "scenario.yaml", agent=name)
        resumed = Trainer(scenario, name, episodes).train(folder, resume=True)
        card = stored_card(folder)
        assert (card.format_version, card.agent, card.episodes, len(resumed)) == (2, name, episodes, episodes)
    np.testing.assert_allclose(resumed.total_reward[:2], curves.total_reward)
    later, _ = read_checkpoint(folder / "training.safetensors")
    assert any(not np.array_equal(later[key], arrays[key]) for key in arrays.keys() & later.keys())


def test_resuming_under_the_former_name_gives_the_command_that_works():
    before = Path("trainings/hkdmp/training.safetensors").read_bytes()
    with pytest.raises(cosim.CosimError, match="hkdmp was the name of today's hkdmp-plus") as refusal:
        cosim.train("hkdmp-paper", agent="hkdmp", out="trainings/hkdmp", resume=True)
    assert Path("trainings/hkdmp/training.safetensors").read_bytes() == before
    _, _, scenario, _, agent, _, out, _ = shlex.split(str(refusal.value).partition("Go on with: ")[2])
    assert len(cosim.train(scenario, agent=agent, out=out, resume=True, episodes=3)) == 3
