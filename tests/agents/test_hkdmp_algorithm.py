"""Algorithm 1 of HKDMP's paper on tiny cases, against hand arithmetic and plain autograd."""

import copy
from itertools import pairwise

import numpy as np
import pytest
import torch

import cosim
from cosim.loop.simulation import Simulation
from cosim.loop.team import Team, new_agent
from cosim.loop.world import World
from cosim_agents.hkdmp.episode import Episode
from cosim_agents.hkdmp.maddpg import LOGIT_PENALTY, TAU, Maddpg
from cosim_agents.hkdmp.mappo import Mappo
from cosim_agents.hkdmp.networks import Networks
from cosim_agents.hkdmp.proposals import kmeans_proposal
from cosim_agents.hkdmp.settings import HkdmpSettings
from cosim_agents.hkdmp.upper import REWARD_SCALE


def training(name, steps):
    """A learner that explores at random among 2 devices and 2 servers, and its simulation."""
    changes = {"traffic.vehicles": 2, "placement.servers": 2, f"agents.{name}.actors": 2, f"agents.{name}.hidden": [5]}
    scenario = cosim.load_scenario("hkdmp-paper", agent=name, steps=steps, set=changes)
    world = World(scenario)
    agent = new_agent(name, scenario.agents[name], world.system)
    agent.training, agent.progress = True, 0.0
    agent.build(0, "cpu")
    return agent, Simulation(world, Team(scenario, world.system, {name: agent}), seed=1)


def played(agent, simulation):
    """Each slot's request for a placement, and its result."""
    act, requests, results = agent.act, [], []
    agent.act = lambda observation: (requests.append(observation), act(observation))[1]
    with simulation:
        while not simulation.finished:
            results.append(simulation.run_step())
            agent.learn(results[-1])
    return requests[::2], results


def scaled_tasks(results, slot):
    """D, S, x and y of each task, by Eq. 23 and then centred."""
    result, columns = results[slot], []
    for name in ("size_bits", "cycles"):
        so_far = np.concatenate([getattr(each.created, name) for each in results[: slot + 1]])
        columns.append((getattr(result.created, name) - so_far.min()) / np.ptp(so_far))
    devices = result.devices.take(result.created.device_row)
    return 2 * np.column_stack([*columns, devices.x_m / 1000, devices.y_m / 1000]) - 1


def costs(result):
    tasks = np.sort(result.outcomes, order="device")
    return 0.5 * (tasks["finished_s"] - tasks["created_s"]) + 0.5 * tasks["energy_j"]


def leaf(flat):
    return torch.tensor(flat, dtype=torch.float64, requires_grad=True)


def through(flat, sizes, rows):
    """An MLP's outputs."""
    rows = torch.as_tensor(rows, dtype=torch.float64)
    for depth, (inputs, outputs) in enumerate(pairwise(sizes)):
        weight, bias, flat = flat.split([inputs * outputs, outputs, len(flat) - (inputs + 1) * outputs])
        rows = (rows.relu() if depth else rows) @ weight.view(inputs, outputs) + bias
    return rows


class Reference:
    """One member of some networks, trained by autograd and the textbook's Adam."""

    def __init__(self, networks, member):
        self.flat, self._sizes = leaf(networks.parameters[member]), networks.sizes.tolist()
        self._mean = self._square = self._steps = 0

    def __call__(self, *parts):
        return through(self.flat, self._sizes, torch.cat([torch.as_tensor(part).double() for part in parts], 1))

    def chances(self, state, allowed):
        return self(state).masked_fill(~torch.tensor(allowed), -1e9).softmax(1)

    def descend(self, loss, rate):
        (gradient,), self._steps = torch.autograd.grad(loss, self.flat), self._steps + 1
        self._mean, self._square = 0.9 * self._mean + 0.1 * gradient, 0.999 * self._square + 0.001 * gradient**2
        mean, square = self._mean / (1 - 0.9**self._steps), self._square / (1 - 0.999**self._steps)
        self.flat.data -= rate * mean / (square.sqrt() + 1e-8)


def assert_alike(networks, references):
    np.testing.assert_allclose(networks.parameters, [each.flat.detach() for each in references], atol=2e-4)


def tiny_episode(rng):
    """Two devices, two servers and three slots. The second device cannot reach the second server in the first."""
    allowed = np.ones((2, 3, 3), bool)
    allowed[1, 0, 2] = False
    state, reward = rng.uniform(-1, 1, (2, 3, 8)).astype("f"), -rng.random((2, 3), "f")
    return Episode(state, allowed, np.array([[0, 2, 1], [1, 1, 0]]), reward, np.ones((2, 3), bool))


def test_the_upper_level_stores_the_papers_transition_in_each_slot():
    agent, simulation = training("hkdmp", steps=12)
    requests, results = played(agent, simulation)
    buffer, xy_m = agent.upper.model.algorithm.buffer, agent.system.site_xy_m
    stored = {name: column[: len(buffer)] for name, column in buffer.columns.items()}
    assert len(buffer) == 11 and set(stored["action"]) == {0, 1} and stored["discount"] == pytest.approx(0.8)

    assert len({tuple(result.created.device) for result in results}) == 1  # each device keeps its inputs
    states, rewards = [], []
    for slot, (request, result) in enumerate(zip(requests, results, strict=True)):
        before, proposed, after = request.servers.site, kmeans_proposal(request), result.servers.site
        states.append(np.append(scaled_tasks(results, slot), xy_m[[*before, *proposed]] / 500 - 1))
        rewards.append(-costs(result).mean() - 2e-4 * np.linalg.norm(xy_m[after] - xy_m[before], axis=1).sum())
        assert slot == 11 or after.tolist() == (proposed if stored["action"][slot] else before).tolist()
    np.testing.assert_allclose(stored["obs"], states[:-1], atol=1e-6)
    np.testing.assert_allclose(stored["next_obs"], states[1:], atol=1e-6)
    np.testing.assert_allclose(stored["reward"] / REWARD_SCALE, rewards[:-1], rtol=1e-5)


def test_without_kmeans_an_action_names_a_server_and_its_rsu():
    agent, simulation = training("hdmp", steps=12)
    requests, results = played(agent, simulation)
    stored = agent.upper.model.algorithm.buffer.columns
    assert stored["obs"].shape[1] == 2 * 4 + 2 * 2
    for slot, action in enumerate(stored["action"][:11]):
        expected = requests[slot].servers.site.tolist()
        if action:
            expected[(action - 1) // 16] = (action - 1) % 16
        assert results[slot].servers.site.tolist() == expected
        taken = {1 + 16 * server + site for server in (0, 1) for site in expected}
        assert set(np.flatnonzero(~stored["next_mask"][slot])) == taken


def test_the_dqn_descends_the_squared_td_error_once_in_each_slot():
    agent, simulation = training("hkdmp", steps=40)
    dqn, draws = agent.upper.model.algorithm, []
    target, sample = leaf(dqn.network.flat), dqn.buffer.sample
    dqn.buffer.sample = lambda rows: (draws.append((drawn := sample(rows), leaf(dqn.network.flat))), drawn)[1]
    played(agent, simulation)
    assert len(draws) == 39 - 32  # once there are more transitions than a batch holds

    (batch, *_), online = draws[-1]
    sizes = 2 * 4 + 2 * 2 + 2 * 2, 5, 2
    y = torch.tensor(batch["reward"]) + 0.8 * through(target, sizes, batch["next_obs"]).max(1).values  # Eq. 19
    loss = ((y - through(online, sizes, batch["obs"])[range(32), batch["action"]]) ** 2).mean()  # Eq. 21
    np.testing.assert_allclose(dqn.network.gradient, torch.autograd.grad(loss / 2, online)[0], atol=1e-5)
    assert (dqn.network.flat - online.detach().numpy()) @ -dqn.network.gradient > 0


def test_each_device_stores_its_own_state_action_and_reward():
    agent, simulation = training("hkdmp", steps=10)
    episodes, learn = [], agent.lower.algorithm.learn
    agent.lower.algorithm.learn = lambda episode: (episodes.append(episode), learn(episode))[1]
    results, (episode,) = played(agent, simulation)[1], episodes
    for slot, result in enumerate(results):
        servers = agent.system.site_xy_m[result.servers.site].ravel() / 500 - 1
        own = scaled_tasks(results, slot)[result.created.device.argsort()]
        np.testing.assert_allclose(episode.state[:, slot], np.c_[own, [servers] * 2], atol=1e-6)
        assert episode.action[:, slot].tolist() == (np.sort(result.outcomes, order="device")["server"] + 1).tolist()
        np.testing.assert_allclose(episode.reward[:, slot], -costs(result), rtol=1e-5)
    assert episode.allowed.all() and episode.goes_on.tolist() == [[True] * 9 + [False]] * 2
    assert agent.lower.algorithm.parts["actor_adams"].steps.tolist() == [10, 10]  # one in each slot


@pytest.mark.parametrize("algorithm", ["mappo", "ppo"])
def test_ppo_follows_the_papers_equations(algorithm):
    rng, rate = np.random.default_rng(0), 0.03
    settings = HkdmpSettings(algorithm=algorithm, actors=2, hidden=(5, 4), epochs=5, learning_rate=rate)
    learner, episode = Mappo(Networks.new(2, (8, 5, 4, 3), rng), settings, rng), tiny_episode(rng)
    actors, critics = ([Reference(each, i) for i in (0, 1)] for each in (learner.actors, learner.critics))
    learner.learn(episode)

    others = [episode.state[0, :, :4], episode.state[1, :, :4]] if algorithm == "mappo" else []
    values = torch.stack([critics[i](episode.state[i], *others)[:, 0] for i in (0, 1)]).detach()
    (r0, r1, r2), (v0, v1, v2) = torch.tensor(episode.reward).T, values.T
    d0, d1, d2 = r0 + 0.3 * v1 - v0, r1 + 0.3 * v2 - v1, r2 - v2
    advantages = torch.stack([d0 + 0.15 * d1 + 0.15**2 * d2, d1 + 0.15 * d2, d2], 1)  # Eq. 26
    standardised, clipped = (advantages - advantages.mean()) / advantages.std(correction=0), False
    for i, (actor, critic, state, taken) in enumerate(zip(actors, critics, episode.state, episode.action, strict=True)):
        old = actor.chances(state, episode.allowed[i])[range(3), taken].detach()
        for _ in range(5):
            chances = actor.chances(state, episode.allowed[i])
            ratio = chances[range(3), taken] / old  # Eq. 29
            gains = ratio * standardised[i], ratio.clamp(0.8, 1.2) * standardised[i]  # Eq. 28
            entropy = -(chances * (chances + 1e-30).log()).sum(1)
            actor.descend(-(torch.minimum(*gains) + 0.1 * entropy).mean(), rate)
            critic.descend(((critic(state, *others)[:, 0] - values[i] - advantages[i]) ** 2).mean(), rate)  # Eq. 30
            clipped |= bool((gains[1] < gains[0]).any())
    assert clipped
    assert_alike(learner.actors, actors)
    assert_alike(learner.critics, critics)


def test_maddpg_follows_lowes_equations():
    rng, rate, draws = np.random.default_rng(0), 0.03, []
    settings = HkdmpSettings(algorithm="maddpg", actors=2, hidden=(5, 4), epochs=4, batch_rows=6, learning_rate=rate)
    learner, episode = Maddpg(Networks.new(2, (8, 5, 4, 3), rng), settings, rng), tiny_episode(rng)
    actors, critics = ([Reference(each, i) for i in (0, 1)] for each in (learner.actors, learner.critics))
    target_actors, target_critics = copy.deepcopy((actors, critics))
    sample = learner.buffer.sample
    learner.buffer.sample = lambda rows: (draws.append((drawn := sample(rows))[1]), drawn)[1]
    learner.learn(episode)
    assert len(draws) == 4

    def q(critic, i, state, actions):
        return critic(state[i], state[0, :, :4], actions[0], state[1, :, :4], actions[1])[:, 0]

    for now in draws:
        then = (now + 1) % 3
        state, following, taken = episode.state[:, now], episode.state[:, then], np.eye(3)[episode.action[:, now]]
        planned = [target_actors[i].chances(following[i], episode.allowed[i, then]) for i in (0, 1)]
        for i in (0, 1):
            future = torch.tensor(now < 2) * q(target_critics[i], i, following, planned).detach()
            y = torch.tensor(episode.reward[i, now]) + 0.3 * future
            critics[i].descend(((q(critics[i], i, state, taken) - y) ** 2).mean(), rate)
            actions, allowed = list(taken), episode.allowed[i, now]
            actions[i] = actors[i].chances(state[i], allowed)
            penalty = LOGIT_PENALTY * (actors[i](state[i]) ** 2 * torch.tensor(allowed)).sum(1)
            actors[i].descend((penalty - q(critics[i], i, state, actions)).mean(), rate)
            for target, online in ((target_actors[i], actors[i]), (target_critics[i], critics[i])):
                target.flat.data.lerp_(online.flat.data, TAU)
    assert_alike(learner.actors, actors)
    assert_alike(learner.critics, critics)
    assert_alike(learner.targets[0], target_actors)
    assert_alike(learner.targets[1], target_critics)


def test_several_decisions_of_one_actor_in_a_step_take_successive_slots():
    step, actor, reward = np.array([0, 0, 0, 0, 3]), np.array([1, 0, 1, 1, 0]), -np.arange(1, 6, dtype="f")
    episode = Episode.of(2, step, actor, np.ones((5, 6), "f"), np.ones((5, 2), bool), np.ones(5, int), reward)
    assert episode.reward.tolist() == [[-2, 0, 0, -5], [-1, -3, -4, 0]]
    assert episode.goes_on.tolist() == [[False] * 4, [True, True, False, False]]


@pytest.mark.parametrize(("algorithm", "kind"), [("mappo", Mappo), ("maddpg", Maddpg)])
def test_an_actor_without_tasks_learns_nothing(algorithm, kind):
    rng = np.random.default_rng(0)
    actors, episode = Networks.new(2, (8, 5, 3), rng), tiny_episode(rng)
    before, episode.present[1] = actors.copy(), False
    kind(actors, HkdmpSettings(algorithm=algorithm, actors=2), rng).learn(episode)
    assert (actors.parameters != before.parameters).any(1).tolist() == [True, False]
