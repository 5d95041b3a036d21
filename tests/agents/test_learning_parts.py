"""The learners' parts against their formulas, and every hand-written gradient against autograd."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from cosim_agents.learning.buffers import BoostedReplay, RankedReplay, UniformReplay
from cosim_agents.learning.ddpg import DDPG
from cosim_agents.learning.dqn import DQN
from cosim_agents.learning.modules import ModuleNetwork
from cosim_agents.learning.networks import MLP, Adam
from cosim_agents.learning.noise import OrnsteinUhlenbeck
from cosim_agents.learning.normaliser import Normaliser
from cosim_agents.learning.ppo import PPO, advantages
from cosim_agents.learning.settings import DDPGSettings, DQNSettings, PPOSettings
from cosim_agents.learning.state import column, section

COLUMNS = {"reward": column(), "discount": column()}


def fill(buffer, rewards):
    return buffer.add({"reward": np.array(rewards, float), "discount": np.zeros(len(rewards))})


def frequencies(slots, size):
    return np.bincount(slots, minlength=size) / len(slots)


@given(st.lists(st.integers(0, 12), min_size=1, max_size=6))
def test_the_ring_keeps_the_latest_rows_and_amends_only_those(sizes):
    buffer, total = UniformReplay(COLUMNS, 5, np.random.default_rng(0)), sum(sizes)
    ids = np.concatenate([fill(buffer, buffer.added + np.arange(size)) for size in sizes])
    buffer.add_reward(ids, 100)
    assert ids.tolist() == list(range(total))
    assert sorted(buffer.columns["reward"][: len(buffer)]) == list(range(100, 100 + total))[-5:]


def test_ranked_replay_follows_its_formulas():
    buffer = RankedReplay(COLUMNS, 50, np.random.default_rng(0), zeta=0.7, beta=0.5)
    fill(buffer, range(5))
    buffer.report(np.arange(4), np.array([0.1, -9.0, 2.0, -0.5]))
    p = (1 / np.array([5, 2, 3, 4, 1])) ** 0.7  # The row without a TD error ranks first.
    p /= p.sum()
    weight = (5 * p) ** -0.5
    batch, slots, importance = buffer.sample(200_000)
    assert frequencies(slots, 5) == pytest.approx(p, abs=0.004)
    np.testing.assert_allclose(importance, (weight / weight.max())[slots], rtol=1e-5)
    assert (batch["reward"] == slots).all()


def test_boosted_replay_samples_by_priority_and_then_forgets_it():
    buffer = BoostedReplay(COLUMNS, 50, np.random.default_rng(0))
    ids = fill(buffer, range(4))
    buffer.raise_priority(ids[[1, 3, 3]], [1, 2, 0.5])
    assert buffer.priority(ids).tolist() == [1, 2, 1, 3.5]
    assert frequencies(buffer.sample(200_000)[1], 4) == pytest.approx(np.array([1, 2, 1, 3.5]) / 7.5, abs=0.004)
    assert frequencies(buffer.sample(200_000)[1], 4) == pytest.approx(0.25, abs=0.004)

    buffer.raise_priority(ids)
    (drawn,) = buffer.sample(1)[1]
    assert buffer.priority(ids).tolist() == [1 if i == drawn else 2 for i in ids]


@pytest.mark.parametrize("theta", [0.15, 1.0])
def test_noise_has_unit_variance_and_each_row_its_own_memory(theta):
    rng = np.random.default_rng(0)
    noise, draws = OrnsteinUhlenbeck(2, theta, rng), np.empty((6, 20_000, 2))
    for step in draws:
        step[:] = noise.draw(20_000)
    assert draws.mean((1, 2)) == pytest.approx(0, abs=0.02)
    assert draws.std((1, 2)) == pytest.approx(1, abs=0.02)
    assert (draws * draws[0]).mean((1, 2)) == pytest.approx((1 - theta) ** np.arange(6), abs=0.03)
    assert (draws[..., 0] * draws[..., 1]).mean() == pytest.approx(0, abs=0.02)


def test_advantages_match_a_worked_example_with_agents_coming_and_going():
    # gamma * lambda = 0.5. Agent 7 has TD errors 1, 2, 4, so backwards: 4, 2 + 2, 1 + 2.
    # Agent 3 has 8, 6, terminates, and starts again with 10: 10, 6, 8 + 3. Agent 5 passes through.
    agent = np.array([7, 3, 3, 7, 5, 7, 3])
    td_error = np.array([1.0, 8, 6, 2, -1, 4, 10])
    carry = np.array([0.5, 0.5, 0, 0.5, 0.5, 0.5, 0.5])
    assert advantages(td_error, carry, agent).tolist() == [3, 11, 6, 4, -1, 4, 10]


def test_a_time_limit_bootstraps_but_ends_the_trajectory():
    ppo = PPO(1, 2, PPOSettings(rollout_rows=3, discount=0.5, gae_lambda=1), seed=0)
    obs = np.ones((3, 1))
    value = ppo.values(obs)[0]
    action, log_prob = ppo.act(obs)
    ppo.add(obs, action, [1, 2, 40], obs, log_prob=log_prob, agent=0, last=[False, True, False])
    returns = np.array([1 + 2 / 2 + value / 4, 2 + value / 2, 40 + value / 2])
    assert ppo.update()["value_loss"] == pytest.approx(np.mean((returns - value) ** 2))


@given(st.lists(st.integers(0, 40), max_size=4))
def test_running_statistics_do_not_depend_on_batching(cuts):
    rows = np.random.default_rng(0).normal([1e6, -3, 7], [1e5, 1e-3, 0], (40, 3))
    min_max = Normaliser(3, "min-max")
    for batch in np.split(rows, sorted(cuts)):
        min_max.observe(batch)
    assert min_max(rows).min(0) == pytest.approx(0, abs=1e-3)
    assert min_max(rows).max(0) == pytest.approx([1, 1, 0], abs=1e-3)


class Twin:
    """An MLP's present parameters under autograd."""

    def __init__(self, arrays):
        self.leaves = [torch.tensor(array, requires_grad=True) for array in arrays.values()]

    def __call__(self, x):
        x = torch.as_tensor(x)
        for i in range(0, len(self.leaves), 2):
            x = (x.relu() if i else x) @ self.leaves[i] + self.leaves[i + 1]
        return x

    def gradient(self, loss):
        return torch.cat([g.flatten() for g in torch.autograd.grad(loss, self.leaves, retain_graph=True)])


def close(found, expected):
    torch.testing.assert_close(torch.as_tensor(found), expected, rtol=1e-3, atol=1e-6)


def normal(rng, *shape):
    return rng.standard_normal(shape, np.float32)


def some_mask(rng, rows):
    return (rng.random((rows, 3)) < 0.6) | np.eye(3, dtype=bool)[rng.integers(3, size=rows)]


@given(st.lists(st.integers(1, 9), min_size=2, max_size=5), st.integers(1, 9))
def test_the_mlps_gradients_match_autograd(sizes, rows):
    rng, mlp = np.random.default_rng(0), MLP(sizes, seed=0)
    twin, slope = Twin(mlp.state()), normal(rng, rows, sizes[-1])
    x = torch.tensor(normal(rng, rows, sizes[0]), requires_grad=True)
    close(mlp(x.detach().numpy()), twin(x).detach())
    mlp.backward(slope)
    loss = (twin(x) * torch.tensor(slope)).sum()
    close(mlp.gradient, twin.gradient(loss))
    close(mlp.input_gradient(slope), torch.autograd.grad(loss, x)[0])


def test_a_custom_modules_input_gradient_follows_its_loaded_weights():
    network = ModuleNetwork(lambda: torch.nn.Linear(2, 1, bias=False), seed=0)
    network.load({"weight": np.array([[2.0, -3.0]])})
    assert network(np.ones((1, 2))).tolist() == [[-1]]
    assert network.input_gradient(np.ones((1, 1))).tolist() == [[2, -3]]


def test_on_another_device_torch_trains_the_same_network():
    rng, learners = np.random.default_rng(0), []
    rows = normal(rng, 50, 2), normal(rng, 50, 3), normal(rng, 50), normal(rng, 50, 2)
    for device in ("cpu", "cpu:0"):
        learners.append(DDPG(2, 3, DDPGSettings(warmup_rows=1), seed=0, device=device))
        learners[-1].add(*rows)
        learners[-1].updated(3)
    assert isinstance(learners[1].network, ModuleNetwork)
    for name, array in learners[0].weights().items():
        np.testing.assert_allclose(learners[1].weights()[name], array, atol=1e-5)


def test_adam_follows_its_paper_with_clipped_gradients():
    rng, mlp = np.random.default_rng(0), MLP((3, 4, 2), seed=0)
    adam, mean, square = Adam(mlp, 0.01, max_norm=2.0), 0.0, 0.0
    for t, size in enumerate([0.01, 10, 0.1, 3], 1):
        x, slope, twin = normal(rng, 5, 3), size * normal(rng, 5, 2), Twin(mlp.state())
        g = twin.gradient((twin(x) * torch.tensor(slope)).sum())
        g *= min(1, 2 / g.norm())
        mean, square = 0.9 * mean + 0.1 * g, 0.999 * square + 0.001 * g**2
        expected = torch.tensor(mlp.flat) - 0.01 * mean / (1 - 0.9**t) / ((square / (1 - 0.999**t)).sqrt() + 1e-8)
        mlp(x)
        adam.step(slope)
        close(mlp.flat, expected)


def before_update(learner, twin_learner):
    """Update `learner`. Return its state before, and the batch and weights that it drew."""
    state = learner.training_state()
    twin_learner.load_training_state(state)
    batch, _, importance = twin_learner.buffer.sample(learner.settings.batch_rows)
    learner.update()
    return state, {name: torch.tensor(array) for name, array in batch.items()}, torch.tensor(importance)


def test_d3qns_gradient_is_that_of_its_loss():
    rng = np.random.default_rng(0)
    settings = DQNSettings(warmup_rows=1, double=True, dueling=True, replay="ranked", learning_rate=0.01)
    dqn = DQN(2, 3, settings, seed=0)
    transition = normal(rng, 50, 2), rng.integers(3, size=50), normal(rng, 50), normal(rng, 50, 2)
    dqn.add(*transition, rng.random(50), next_mask=some_mask(rng, 50))
    for _ in range(5):
        dqn.update()
    state, b, importance = before_update(dqn, DQN(2, 3, settings, seed=1))
    online, target = Twin(section(state, "network")), Twin(section(state, "target"))

    def q(network, obs):
        advantage, value = network(obs).split(3, 1)
        return value + advantage - advantage.mean(1, keepdim=True)

    best = q(online, b["next_obs"]).masked_fill(~b["next_mask"], -torch.inf).argmax(1)
    y = b["reward"] + b["discount"] * q(target, b["next_obs"])[range(64), best].detach()
    losses = functional.huber_loss(q(online, b["obs"])[range(64), b["action"]], y, reduction="none")
    close(dqn.network.gradient, online.gradient((importance * losses).mean()))


@pytest.mark.parametrize("shares", [False, True])
def test_ddpgs_gradients_are_those_of_its_losses(shares):
    rng = np.random.default_rng(0)
    settings = DDPGSettings(warmup_rows=1, replay="ranked", swa=True, swa_period=2, tau=0.3)
    ddpg, other = (DDPG(2, 3, settings, seed=seed, shares=shares) for seed in range(2))
    masks = {"mask": some_mask(rng, 50), "next_mask": some_mask(rng, 50)} if shares else {}
    ddpg.add(normal(rng, 50, 2), normal(rng, 50, 3), normal(rng, 50), normal(rng, 50, 2), **masks)
    snapshots = []
    for _ in range(3):
        ddpg.update()
        ddpg.update()
        snapshots.append(ddpg.training_state()["target_critic.0.weight"])
    state, b, importance = before_update(ddpg, other)
    np.testing.assert_allclose(state["averaged_critic.0.weight"], np.mean(snapshots, 0), atol=1e-6)
    followed = 0.7 * state["target_actor.0.weight"] + 0.3 * ddpg.weights()["network.0.weight"]
    np.testing.assert_allclose(ddpg.training_state()["target_actor.0.weight"], followed, atol=1e-6)
    names = "network", "target_actor", "critic", "averaged_critic"
    actor, target_actor, critic, averaged = (Twin(section(state, name)) for name in names)

    def q(network, obs, logits, mask):
        action = logits.masked_fill(~mask, -torch.inf).softmax(1) if shares else logits.tanh()
        return network(torch.cat([obs, action], 1))[:, 0]

    y = b["reward"] + 0.99 * q(averaged, b["next_obs"], target_actor(b["next_obs"]), b.get("next_mask"))
    error = critic(torch.cat([b["obs"], b["action"]], 1))[:, 0] - y.detach()
    close(ddpg.critic.gradient, critic.gradient((importance * error**2).mean()))
    logits = actor(b["obs"])
    penalty = settings.saturation_penalty * (logits**2 * b.get("mask", 1)).sum(1)
    loss = (penalty - q(Twin(ddpg.critic.state()), b["obs"], logits, b.get("mask"))).mean()
    close(ddpg.network.gradient, actor.gradient(loss))


@pytest.mark.parametrize(("continuous", "a2c"), [(False, False), (True, False), (False, True)])
def test_ppos_gradients_are_those_of_its_losses(continuous, a2c):
    rng = np.random.default_rng(0)
    settings = PPOSettings(rollout_rows=64, epochs=1, a2c=a2c, entropy_weight=0.3, max_gradient_norm=1e9)
    ppo = PPO(2, 3, settings, seed=0, continuous=continuous)
    ppo.network.flat *= 3
    obs, reward, mask = normal(rng, 64, 2), normal(rng, 64), None if continuous else some_mask(rng, 64)
    action, log_prob = ppo.act(obs, mask)
    stale = log_prob + 0.3 * normal(rng, 64)
    actor, critic = Twin(ppo.network.state()), Twin(ppo.critic.state())
    ppo.add(obs, action, reward, log_prob=stale, agent=0, mask=mask)
    statistics = ppo.update()

    if continuous:
        mean, spread = actor(obs).chunk(2, 1)
        policy = torch.distributions.Independent(torch.distributions.Normal(mean, (3 * spread.tanh() - 1).exp()), 1)
    else:
        policy = torch.distributions.Categorical(logits=actor(obs).masked_fill(~torch.tensor(mask), -1e9))
    new = policy.log_prob(torch.tensor(action))
    close(log_prob, new.detach())
    assert statistics["entropy"] == pytest.approx(policy.entropy().mean().item(), abs=1e-5)
    error = torch.tensor(reward) - critic(obs)[:, 0]
    advantage = ((error - error.mean()) / error.std(correction=0)).detach()
    ratio = (new - torch.tensor(stale)).exp()
    clipped = torch.minimum(ratio * advantage, ratio.clamp(0.8, 1.2) * advantage)
    gain = ratio.detach().clamp(max=1) * new * advantage if a2c else clipped
    close(ppo.network.gradient, actor.gradient(-(gain + 0.3 * policy.entropy()).mean()))
    close(ppo.critic.gradient, critic.gradient((error**2).mean() / 2))
