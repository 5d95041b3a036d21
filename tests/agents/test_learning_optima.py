"""Each learner, under each switch, reaches an optimum that is known in closed form."""

import numpy as np
import pytest
import torch

from cosim_agents.learning.ddpg import DDPG
from cosim_agents.learning.dqn import DQN
from cosim_agents.learning.policy import Policy
from cosim_agents.learning.ppo import PPO
from cosim_agents.learning.settings import DDPGSettings, DQNSettings, PPOSettings

torch.set_num_threads(1)

GAMMA, CELLS = 0.9, 4
ONE_HOT = np.eye(CELLS, dtype=np.float32)
SMALL = {"hidden": (32, 32), "discount": GAMMA, "learning_rate": 3e-3}
REPLAY = {"warmup_rows": 200, "exploration_updates": 400}

# A corridor. Action 0 stops for 0.3. Action 1 walks on for nothing, and pays 1 at the far end.
# Action 2 pays 5, but is always forbidden.
CORRIDOR_VALUE = GAMMA ** np.arange(CELLS)[::-1]


def corridor_mask(rows):
    return np.tile([True, True, False], (rows, 1))


def corridor(cell, action):
    """Reward, next cell (a fresh start where the walk has ended) and discount."""
    arrived = (action == 1) & (cell == CELLS - 1)
    ended = arrived | (action != 1)
    reward = 0.3 * (action == 0) + 1.0 * arrived + 5.0 * (action == 2)
    return reward, np.where(ended, 0, cell + 1), GAMMA * ~ended


def convolutional():
    nn = torch.nn
    return nn.Sequential(nn.Unflatten(1, (1, CELLS)), nn.Conv1d(1, 16, 2), nn.ReLU(), nn.Flatten(), nn.Linear(48, 3))


@pytest.mark.parametrize(
    ("switches", "module"),
    [
        ({}, None),
        ({"double": True, "dueling": True}, None),
        ({"replay": "ranked"}, None),
        ({"replay": "boosted", "normalise": "min-max"}, None),
        ({}, convolutional),
    ],
    ids=["plain", "d3qn", "ranked", "boosted", "convolutional"],
)
def test_dqn_finds_the_corridors_q_values(switches, module):
    dqn = DQN(CELLS, 3, DQNSettings(**SMALL, **REPLAY, target_period=40, **switches), seed=0, module=module)
    cell, mask = np.zeros(16, int), corridor_mask(16)
    # The forbidden action is worth most, so it would show if it leaked into a TD target.
    dqn.add(np.tile(ONE_HOT, (40, 1)), 2, 5.0)
    for _ in range(500):
        action = dqn.act(ONE_HOT[cell], mask)
        assert (action < 2).all()
        reward, following, discount = corridor(cell, action)
        dqn.add(ONE_HOT[cell], action, reward, ONE_HOT[following], discount, next_mask=mask)
        dqn.update()
        cell = following
    q = dqn.q_values(ONE_HOT)
    assert q[:, 1] == pytest.approx(CORRIDOR_VALUE, abs=0.05)
    assert q[:, 0] == pytest.approx(0.3, abs=0.05)
    assert (q[:, 2] > 2).all()
    if module is None:
        assert (Policy(dqn.weights(), CELLS, 3).choose(ONE_HOT, corridor_mask(CELLS)) == 1).all()


def test_each_transition_is_discounted_by_its_own_span():
    dqn = DQN(CELLS, 1, DQNSettings(**SMALL, warmup_rows=4, target_period=20), seed=0)
    dqn.add(ONE_HOT, 0, [0, 0, 0, 1], ONE_HOT[[3, 3, 3, 3]], [GAMMA, GAMMA**5, 0, 0])
    for _ in range(200):
        dqn.update()
    assert dqn.q_values(ONE_HOT)[:, 0] == pytest.approx([GAMMA, GAMMA**5, 0, 1], abs=0.01)


@pytest.mark.parametrize(
    "switches", [{}, {"swa": True}, {"noise": "ou", "replay": "ranked", "swa": True}], ids=["plain", "swa", "mddpg"]
)
def test_ddpg_invests_for_a_reward_two_steps_away(switches):
    # Investing a costs a^2 now, and pays a two steps later. The best a is gamma^2 / 2, worth gamma^4 / 4.
    ddpg = DDPG(4, 1, DDPGSettings(**SMALL, **REPLAY, tau=0.1, swa_period=2, **switches), seed=0)

    def state(stage, invested):
        return np.column_stack([np.tile(np.eye(3)[stage], (len(invested), 1)), invested])

    for _ in range(120):
        invested = np.zeros(16)
        for stage in range(3):
            obs = state(stage, invested)
            action = ddpg.act(obs)
            if stage == 0:
                invested = action[:, 0]
                ddpg.add(obs, action, -(invested**2), state(1, invested))
            elif stage == 1:
                ddpg.add(obs, action, 0.0, state(2, invested))
            else:
                ddpg.add(obs, action, invested)
            ddpg.update()
            ddpg.update()
    start = state(0, [0.0])
    best = Policy(ddpg.weights(), 4, 1).bounded(start)
    assert best.item() == pytest.approx(GAMMA**2 / 2, abs=0.12)
    assert ddpg.q_values(start, best).item() == pytest.approx(GAMMA**4 / 4, abs=0.04)


def test_ddpg_splits_load_in_proportion_to_speed_over_allowed_servers():
    # sum(share^2 / speed) is least, at 1 / sum(speed), when shares are proportional to speeds.
    # Even shares cost 15% more on average.
    ddpg = DDPG(3, 3, DDPGSettings(**SMALL, **REPLAY, noise_end=0.4, actor_learning_rate=1e-3), seed=0, shares=True)
    speed = np.tile([[1.0, 2, 1], [3, 1, 0], [0, 1, 1]], (8, 1))
    mask = speed > 0
    for _ in range(1500):
        shares = ddpg.act(speed, mask)
        ddpg.add(speed, shares, -4 * (shares**2 / np.maximum(speed, 1)).sum(1), mask=mask)
        ddpg.update()
    shares = Policy(ddpg.weights(), 3, 3).shares(speed, mask)
    assert (shares[~mask] == 0).all()
    cost = (shares**2 / np.maximum(speed, 1)).sum(1)
    assert np.mean(cost * speed.sum(1)) == pytest.approx(1, abs=0.03)


def test_ddpgs_central_critic_values_what_the_actor_cannot_see():
    ddpg = DDPG(1, 1, DDPGSettings(**SMALL, **REPLAY, tau=0.1, noise_end=0.4), seed=0, n_context=1)
    rng, obs = np.random.default_rng(0), np.ones((16, 1))
    for _ in range(600):
        hidden, action = rng.choice([-1.0, 1.0], (16, 1)), ddpg.act(obs)
        reward = (hidden - (action - 0.4) ** 2)[:, 0]
        ddpg.add(obs, action, reward, obs, 0.5, context=hidden, next_context=-hidden)
        ddpg.update()
    best = ddpg.act(obs[:2], explore=False)
    assert best == pytest.approx(0.4, abs=0.12)
    # The hidden term alternates: 1 - 1/2 + 1/4 - ... = 2/3.
    assert ddpg.q_values(obs[:2], best, np.array([[1.0], [-1.0]])) == pytest.approx([2 / 3, -2 / 3], abs=0.08)


def test_the_saturation_penalty_holds_the_actor_where_it_balances_the_reward():
    # tanh(z) - penalty * z^2 peaks where 1 - tanh(z)^2 = 2 * penalty * z: at z = 1.97 for 0.019.
    ddpg = DDPG(1, 1, DDPGSettings(**SMALL, **REPLAY, saturation_penalty=0.019), seed=0)
    obs = np.ones((16, 1))
    for _ in range(400):
        action = ddpg.act(obs)
        ddpg.add(obs, action, action[:, 0])
        ddpg.update()
    assert Policy(ddpg.weights(), 1, 1).outputs(obs) == pytest.approx(1.97, abs=0.1)


@pytest.mark.parametrize(
    "switches",
    [{"rollout_rows": 256}, {"a2c": True, "rollout_rows": 64}, {"rollout_rows": 256, "normalise": "min-max"}],
    ids=["ppo", "a2c", "normalised"],
)
def test_ppo_walks_the_corridor(switches):
    ppo = PPO(CELLS, 3, PPOSettings(**SMALL, **switches), seed=0)
    cell, mask = np.zeros(32, int), corridor_mask(32)
    for _ in range(400):
        action, log_prob = ppo.act(ONE_HOT[cell], mask)
        assert (action < 2).all()
        reward, following, discount = corridor(cell, action)
        transition = ONE_HOT[cell], action, reward, ONE_HOT[following], discount
        ppo.add(*transition, log_prob=log_prob, agent=np.arange(32), mask=mask)
        ppo.update()
        cell = following
    assert (Policy(ppo.weights(), CELLS, 3).shares(ONE_HOT, corridor_mask(CELLS))[:, 1] > 0.95).all()
    assert ppo.values(ONE_HOT) == pytest.approx(CORRIDOR_VALUE, abs=0.06)


def test_ppos_central_critic_values_what_the_actor_cannot_see():
    ppo = PPO(2, 2, PPOSettings(**SMALL, rollout_rows=256), seed=0, n_context=1)
    rng = np.random.default_rng(0)
    for _ in range(120):
        side, hidden = rng.integers(2, size=64), rng.choice([-3.0, 3.0], (64, 1))
        action, log_prob = ppo.act(np.eye(2)[side])
        reward = (action == side) + hidden[:, 0]
        ppo.add(np.eye(2)[side], action, reward, log_prob=log_prob, agent=np.arange(64), context=hidden)
        ppo.update()
    assert ppo.act(np.eye(2), explore=False)[0].tolist() == [0, 1]
    assert ppo.values(np.eye(2), np.array([[3.0], [-3.0]])) == pytest.approx([4, -2], abs=0.15)


def test_continuous_ppo_hits_a_target_that_depends_on_the_observation():
    ppo = PPO(1, 2, PPOSettings(hidden=(32, 32), learning_rate=3e-4, rollout_rows=256), seed=0, continuous=True)
    obs = np.tile([[-1.0], [1.0]], (128, 1))
    target = obs * [0.8, -0.4]
    for _ in range(60):
        action, log_prob = ppo.act(obs)
        ppo.add(obs, action, -((action - target) ** 2).sum(1), log_prob=log_prob, agent=np.arange(256))
        ppo.update()
    assert Policy(ppo.weights(), 1, 2).outputs(obs) == pytest.approx(target, abs=0.1)


def test_a2c_learns_from_actions_that_an_older_policy_took():
    ppo = PPO(1, 1, PPOSettings(hidden=(8,), learning_rate=3e-3, a2c=True, rollout_rows=32), seed=0, continuous=True)
    obs = np.ones((32, 1))
    for _ in range(10):
        episode = [ppo.act(obs) for _ in range(100)]
        for action, log_prob in episode:
            ppo.add(obs, action, -((action[:, 0] - 1) ** 2), log_prob=log_prob, agent=0)
            ppo.update()
    assert Policy(ppo.weights(), 1, 1).outputs(obs) == pytest.approx(1, abs=0.1)
