"""The paper's Algorithm 1 line by line, against the simulator's own records and plain autograd."""

import numpy as np
import pytest
import torch

import cosim
from cosim.loop.simulation import Simulation
from cosim.loop.team import Team, new_agent
from cosim.loop.world import World
from cosim_agents.learning.state import section
from cosim_agents.mddpg.process import slot_rewards
from cosim_network.kernel.state import DROPPED, OUTAGE, Outcome
from cosim_network.memory import NONE

SLOTS, SERVERS = 6, 10


def one_episode(name, **settings):
    """A new learner after one episode of training, the servers that it saw, its actions, and all ended tasks."""
    changes = {f"agents.{name}.{key}": value for key, value in settings.items()}
    scenario = cosim.load_scenario("mddpg-paper", agent=name, steps=SLOTS, set=changes)
    world, seen, actions, ended = World(scenario), [], [], []
    agent = new_agent(name, scenario.agents[name], world.system)
    agent.training, act = True, agent.act
    agent.build(0, "cpu")

    def watched(observation):
        servers = observation.servers
        seen.append({key: getattr(servers, key).copy() for key in ("backlog_cycles", "arrived_cycles", "neighbours")})
        actions.append(act(observation))
        return actions[-1]

    agent.act = watched
    with Simulation(world, Team(scenario, world.system, {name: agent}), 0) as simulation:
        while not simulation.finished:
            result = simulation.run_step()
            agent.learn(result)
            ended.append(result.outcomes)
    return agent, seen, actions, np.concatenate(ended)


@pytest.mark.parametrize("name", ["mddpg", "migration-ddpg", "migration-dqn", "migration-a3c"])
def test_lines_8_to_11_store_the_state_the_shares_and_the_mean_delay_of_all_tasks(name):
    agent, seen, actions, task = one_episode(name, reward_scale=1)
    algorithm = agent.model.algorithm
    rows = algorithm.rollout.rows() if name == "migration-a3c" else algorithm.buffer.columns
    stored = {key: rows[key][: SLOTS * SERVERS].reshape(SLOTS, SERVERS, -1) for key in rows}
    reached_s = task["created_s"] + task["upload_s"]
    for t, (servers, action) in enumerate(zip(seen, actions, strict=True)):
        backlog_s, near = servers["backlog_cycles"] / 6e9, servers["neighbours"]
        arrivals = sum(each["arrived_cycles"] for each in seen[: t + 1]) / max(t, 1) / 6e9
        state = np.column_stack([backlog_s[near], arrivals[near], np.full(SERVERS, backlog_s.mean())])
        assert stored["obs"][t] == pytest.approx(3 * np.log1p(state) - 1.5, abs=1e-5)

        assert action.waiting is None and action.arriving.sum(1) == pytest.approx(1)
        if name.endswith("ddpg"):
            assert stored["action"][t] == pytest.approx(action.arriving)
        delays_s = (task["finished_s"] - reached_s)[reached_s // 1 == t]
        assert len(delays_s) > 10 and stored["reward"][t] == pytest.approx(-delays_s.mean(), rel=1e-4)
    assert (stored["next_obs"][:-1] == stored["obs"][1:]).all()
    assert stored["discount"] == pytest.approx(0.001)
    assert agent.episodes == 1000


def test_a_lost_task_counts_its_cost_and_an_empty_slot_nothing():
    task = np.zeros(3, Outcome.dtype)
    task["started_s"], task["finished_s"] = [101.5, np.nan, 102.5], [102, 101.2, 103]
    task["queue_s"], task["backhaul_s"], task["run_s"] = [0.7, 0.4, 0], [0.1, 0, 0], [0.5, 0, 0.5]
    task["status"], task["cause"], task["cost_s"] = [0, DROPPED, 0], [NONE, OUTAGE, NONE], [0, 10, 0]
    assert slot_rewards(task, 100, 1, 3) == pytest.approx([-(1.3 + 10) / 2, 0, -0.5])


def test_lines_12_to_16_follow_equations_14_to_22():
    # A large discount and tau, so that a mistake in the TD target or in the averages would show.
    settings = {"discount": 0.5, "tau": 0.3, "swa_period": 1, "warmup_rows": 1, "batch_rows": 8}
    agent, twin = one_episode("mddpg", **settings)[0], one_episode("mddpg", **settings)[0]
    ddpg, before = agent.model.algorithm, agent.model.algorithm.training_state()
    assert ddpg.updates == SLOTS
    drawn, slots, _ = twin.model.algorithm.buffer.sample(8)  # line 12
    s, a, r, following = (torch.tensor(drawn[key]) for key in ("obs", "action", "reward", "next_obs"))
    ddpg.update()
    after = ddpg.training_state()

    def theta(state, name):
        return [torch.tensor(array, requires_grad=True) for array in section(state, name).values()]

    def layers(weights, x):
        return ((x @ weights[0] + weights[1]).relu() @ weights[2] + weights[3]).relu() @ weights[4] + weights[5]

    def mu(weights, state):
        return layers(weights, state).softmax(1)

    def q(weights, state, action):
        return layers(weights, torch.cat([state, action], 1))[:, 0]

    def flat(tensors):
        return torch.cat([tensor.detach().flatten() for tensor in tensors]).numpy()

    def check_adam_step(name, optimiser, weights, loss):
        gradient, step = flat(torch.autograd.grad(loss, weights)), SLOTS + 1
        mean = (0.9 * before[f"{optimiser}.mean"] + 0.1 * gradient) / (1 - 0.9**step)
        square = (0.999 * before[f"{optimiser}.square"] + 0.001 * gradient**2) / (1 - 0.999**step)
        moved = flat(theta(after, name)) - flat(weights)
        assert moved == pytest.approx(-0.001 * mean / (square**0.5 + 1e-8), abs=2e-6)

    critic, actor = theta(before, "critic"), theta(before, "network")
    delta = r + 0.5 * q(theta(before, "averaged_critic"), following, mu(theta(before, "target_actor"), following))
    error = q(critic, s, a) - delta.detach()  # line 13, Eq. 14
    check_adam_step("critic", "critic_adam", critic, (error**2).mean())  # line 14, Eq. 15
    check_adam_step("network", "actor_adam", actor, -q(theta(after, "critic"), s, mu(actor, s)).mean())  # 15, Eq. 18
    assert after["buffer.rows.priority"][slots] == pytest.approx(flat([error.abs()]), abs=1e-5)  # Eq. 19
    for target, online in ("target_critic", "critic"), ("target_actor", "network"):  # line 16, Eq. 22
        expected = 0.3 * flat(theta(after, online)) + 0.7 * flat(theta(before, target))
        assert flat(theta(after, target)) == pytest.approx(expected, abs=1e-6)
    average = (SLOTS * flat(theta(before, "averaged_critic")) + flat(theta(after, "target_critic"))) / (SLOTS + 1)
    assert flat(theta(after, "averaged_critic")) == pytest.approx(average, abs=1e-6)  # Eq. 21


def test_line_5_starts_each_episode_with_new_noise():
    agent = one_episode("mddpg", warmup_rows=1, ou_theta=1e-9)[0]
    state, mask = np.zeros((SERVERS, agent.n_features)), np.ones((SERVERS, 4), bool)
    first, second = (agent.explore(state, mask)[0] for _ in range(2))
    agent.reset()
    assert second == pytest.approx(first, abs=1e-3) and agent.explore(state, mask)[0] != pytest.approx(first, abs=0.1)
