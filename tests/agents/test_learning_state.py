"""Saving, resuming, seeding, and what the learners refuse."""

import numpy as np
import pytest
import safetensors.numpy
import torch

from cosim_agents.learning.ddpg import DDPG
from cosim_agents.learning.dqn import DQN
from cosim_agents.learning.policy import Policy
from cosim_agents.learning.ppo import PPO
from cosim_agents.learning.settings import DDPGSettings, DQNSettings, PPOSettings

REPLAY = {"hidden": (8, 8), "warmup_rows": 20, "buffer_rows": 70, "exploration_updates": 30}
ROLLOUT = {"hidden": (8, 8), "rollout_rows": 32, "batch_rows": 8}
D3QN = DQNSettings(**REPLAY, double=True, dueling=True, replay="boosted", normalise="min-max", target_period=7)
MDDPG = DDPGSettings(**REPLAY, noise="ou", replay="ranked", swa=True, swa_period=3, normalise="min-max")
LEARNERS = {
    "d3qn": lambda seed: DQN(4, 3, D3QN, seed=seed),
    "module": lambda seed: DQN(4, 3, DQNSettings(**REPLAY), seed=seed, module=lambda: torch.nn.Linear(4, 3)),
    "ddpg": lambda seed: DDPG(4, 3, DDPGSettings(**REPLAY), seed=seed),
    "mddpg": lambda seed: DDPG(4, 3, MDDPG, seed=seed, shares=True, n_context=2),
    "mappo": lambda seed: PPO(4, 3, PPOSettings(**ROLLOUT, normalise="min-max"), seed=seed, n_context=2),
    "a2c": lambda seed: PPO(4, 3, PPOSettings(**ROLLOUT, a2c=True), seed=seed, continuous=True),
}


def train(learner, steps):
    """Train on batches of 0 to 6 rows."""
    for step in steps:
        rng, rows = np.random.default_rng(step), step % 7
        obs, following, context = rng.random((rows, 4)), rng.random((rows, 4)), rng.random((rows, 2))
        extra = {} if isinstance(learner, DQN) else {"context": context, "next_context": 1 - context}
        action = learner.act(obs)
        if isinstance(learner, PPO):
            action, log_prob = action
            extra |= {"log_prob": log_prob, "agent": np.arange(rows)}
        ids = learner.add(obs, action, rng.random(rows), following, **extra)
        if learner.settings is D3QN:
            learner.buffer.raise_priority(ids)
        learner.update()
    return learner


def through_a_file(arrays):
    return safetensors.numpy.load(safetensors.numpy.save(arrays))


@pytest.mark.parametrize("name", LEARNERS)
@pytest.mark.parametrize("pause", [0, 4, 33])
def test_resuming_equals_an_uninterrupted_run(name, pause):
    whole = train(LEARNERS[name](0), range(50))
    resumed = LEARNERS[name](99)
    resumed.load_training_state(through_a_file(train(LEARNERS[name](0), range(pause)).training_state()))
    assert whole.updates > 3
    np.testing.assert_equal(train(resumed, range(pause, 50)).training_state(), whole.training_state())


def test_resuming_between_two_rankings_of_a_large_buffer():
    rng = np.random.default_rng(0)
    whole, resumed = (DQN(1, 2, DQNSettings(replay="ranked"), seed=seed) for seed in range(2))
    whole.add(rng.random((5000, 1)), 0, rng.random(5000))
    whole.update()
    resumed.load_training_state(whole.training_state())
    assert [whole.update() for _ in range(9)] == [resumed.update() for _ in range(9)]


@pytest.mark.parametrize("name", LEARNERS)
def test_seeds_differ_and_leave_global_streams_alone(name):
    before = torch.get_rng_state()
    first, second = (train(LEARNERS[name](seed), range(15)).network.flat for seed in range(2))
    assert not np.array_equal(first, second)
    assert torch.equal(before, torch.get_rng_state())


@pytest.mark.parametrize(
    ("name", "method"),
    [("d3qn", "choose"), ("ddpg", "bounded"), ("mddpg", "shares"), ("mappo", "choose"), ("a2c", "outputs")],
)
def test_saved_weights_act_as_the_learner_does(name, method):
    learner, fresh = train(LEARNERS[name](0), range(40)), LEARNERS[name](1)
    weights, obs = through_a_file(learner.weights()), np.random.default_rng(0).normal(size=(50, 4))
    fresh.load_weights(weights)
    np.testing.assert_equal(fresh.act(obs, explore=False), learner.act(obs, explore=False))
    expected = learner.act(obs, explore=False)
    expected = expected[0] if isinstance(learner, PPO) else expected
    np.testing.assert_allclose(getattr(Policy(weights, 4, 3), method)(obs), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"network.1.bias": None}, r"network\.1\."),
        ({"inputs.high": None}, "lack inputs.high"),
        ({"stray": np.zeros(1)}, "hold stray"),
        ({"network.0.weight": np.zeros((5, 8))}, r"network.0.weight has shape \(5, 8\), but \(4, 8\)"),
        ({"network.2.bias": np.full(4, np.nan)}, "network.2.bias holds a value that is not finite"),
        ({"sizes.inputs_actions": np.array([4, 4])}, "trained for 4 inputs and 4 actions"),
    ],
)
def test_damaged_arrays_are_named_and_change_nothing(change, message):
    source, learner = train(LEARNERS["d3qn"](0), range(15)), LEARNERS["d3qn"](1)
    before = learner.training_state()
    for arrays, load in [
        (source.weights(), learner.load_weights),
        (source.weights(), lambda weights: Policy(weights, 4, 3)),
        (source.training_state(), learner.load_training_state),
    ]:
        with pytest.raises(ValueError, match=message):
            load({key: array for key, array in (arrays | change).items() if array is not None})
    np.testing.assert_equal(learner.training_state(), before)


def test_a_buffer_of_another_size_is_refused():
    learner = DQN(4, 3, D3QN.model_copy(update={"buffer_rows": 30}), seed=0)
    with pytest.raises(ValueError, match="buffer_rows"):
        learner.load_training_state(train(LEARNERS["d3qn"](0), range(40)).training_state())


def test_bad_rows_are_named_and_not_stored():
    dqn, obs = LEARNERS["d3qn"](0), np.ones((2, 4))
    for call, message in [
        (lambda: dqn.add(obs, 0, [1, np.nan]), "reward holds a value that is not finite"),
        (lambda: dqn.add(obs, 0, np.ones((2, 1))), r"reward has shape \(2, 1\)"),
        (lambda: dqn.add(obs, 0, 1.0, discount=0.9), "needs next_obs"),
        (lambda: dqn.add(obs, [0, -1], 1.0), "between 0 and 2"),
        (lambda: dqn.act(np.ones(4)), r"\(rows, 4\) is needed"),
        (lambda: dqn.act(obs, np.array([[1, 0, 0], [0, 0, 0]], bool)), "row 1 of the mask allows no action"),
        (lambda: dqn.buffer.add_reward(0, 1.0), "ids that `add` returned"),
        (lambda: LEARNERS["mddpg"](0).add(obs, np.ones((2, 3)), 1.0), "context is needed"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    assert len(dqn.buffer) == 0


def test_a_bandit_leaves_its_target_networks_alone():
    ddpg, obs = LEARNERS["ddpg"](0), np.ones((30, 4))
    before = ddpg.training_state()
    ddpg.add(obs, ddpg.act(obs), 1.0)
    ddpg.update()
    changed = {key.split(".")[0] for key, a in ddpg.training_state().items() if not np.array_equal(a, before[key])}
    assert {"network", "critic"} <= changed
    assert not {"target_actor", "target_critic"} & changed


def test_epsilon_falls_linearly_and_sets_the_share_of_random_actions():
    dqn = DQN(1, 4, DQNSettings(warmup_rows=1, exploration_updates=10, epsilon_end=0.2), seed=0)
    obs = np.ones((20_000, 1))
    dqn.add(obs[:1], 0, 1.0)
    for _ in range(5):
        dqn.update()
    assert dqn.epsilon == pytest.approx(0.6)
    assert np.mean(dqn.act(obs) != dqn.act(obs, explore=False)) == pytest.approx(0.6 * 3 / 4, abs=0.015)
