"""What the learning agents share: their checkpoints, and joining outcomes to decisions."""

import numpy as np
import pytest

from cosim_agents.learning.dqn import DQN
from cosim_agents.learning.journal import Journal, last_rows, successors
from cosim_agents.learning.models import ModelLearner, Named
from cosim_agents.learning.settings import DQNSettings

ROWS = np.random.default_rng(0).normal(size=(20, 3)).astype(np.float32)


class TwoLevels(ModelLearner):
    def build(self, seed, device):
        settings = DQNSettings(hidden=(4,), warmup_rows=1)
        self.upper, self.lower = (self.new_model(DQN, 3, 2 + k, settings, seed=2 * seed + k) for k in (0, 1))
        self.mean = np.full(2, seed + 0.5)

    def parts(self):
        return Named("upper", self.upper), Named("lower", self.lower)

    def running_arrays(self):
        return {"mean": self.mean}


def built(seed, training):
    agent = TwoLevels()
    agent.training = training
    agent.build(seed, "cpu")
    return agent


@pytest.mark.parametrize("way", ["act", "go on", "resume"])
def test_each_network_comes_back_from_its_own_arrays(way):
    trained, other = built(0, True), built(1, way != "act")
    untrained = trained.lower.policy.outputs(ROWS)
    trained.lower.algorithm.add(ROWS, 1, 1.0)
    assert trained.lower.algorithm.updated(3)["value_loss"] > 0
    assert not np.allclose(trained.lower.policy.outputs(ROWS), untrained)
    if way == "resume":
        other.load_training(trained.save_training())
    else:
        other.load(trained.save())
    assert {name.split(".")[0] for name in trained.save()} == {"upper", "lower"}
    for model, loaded in (trained.upper, other.upper), (trained.lower, other.lower):
        np.testing.assert_allclose(loaded.policy.outputs(ROWS), model.algorithm.q_values(ROWS), atol=1e-6)
    assert other.mean.tolist() == [0.5 if way == "resume" else 1.5] * 2


@pytest.mark.parametrize("count", [0, 1, 40])
def test_joins_equal_a_plain_search(count):
    ids, wanted = np.random.default_rng(count).integers(0, 15, count), np.arange(-1, 17)
    last = {each: row for row, each in enumerate(ids)}
    assert last_rows(ids, wanted).tolist() == [last.get(each, -1) for each in wanted]
    following, is_last = successors(ids)
    assert following.tolist() == [
        next((k for k in range(row + 1, count) if ids[k] == ids[row]), row) for row in range(count)
    ]
    assert np.flatnonzero(is_last).tolist() == sorted(last.values())


def test_a_journal_gives_its_rows_once():
    journal = Journal()
    journal.note(a=np.array([1, 2]))
    journal.note(a=np.array([3]))
    assert journal and journal.take()["a"].tolist() == [1, 2, 3] and not journal
