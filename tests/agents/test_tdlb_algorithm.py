"""TDLB-DDPG's Algorithm 1 line by line, on two vehicles and three slots that can be worked out by hand."""

import math

import numpy as np
import pytest
import torch

import cosim
from cosim.loop.simulation import Simulation
from cosim.loop.team import Team, new_agent
from cosim.loop.world import World
from cosim_agents.tdlb_ddpg.marks import AT_RSU, IN_CLOUD, ON_DEVICE
from cosim_agents.tdlb_ddpg.state import OF_TASKS

# An upload takes 0.1 s. Driving then takes 0.2 s on the RSU, and control takes 0.1 s on its vehicle.
TASKS = """time_s,device_id,type,size_bits,cycles,deadline_s
0,device.0,autonomous_driving,2e6,4e8,3
0,device.0,autonomous_driving,2e6,4e8,3
0,device.1,vehicle_control,2e6,1e8,3
1,device.0,autonomous_driving,2e6,4e8,3
2,device.1,autonomous_driving,2e6,4e8,3
"""
WORLD = {
    "map": None,
    "steps": 3,
    "traffic": {"mobility": "random_direction", "vehicles": 2, "speed_mps": 0, "area_m": [100, 100]},
    "sites": {"grid": {"columns": 1, "rows": 1, "spacing_m": 100}},
    "radio": {"sharing": "dedicated", "max_spectral_efficiency_bps_hz": 1, "update_interval_s": None},
    "compute": {"vehicle": {"cpu_hz": 1e9}, "edge": {"cpu_hz": 2e9}, "empty_results_return": False},
    "observation": {"load_weights": [1, 0, 0, 0]},
}
TASKS_IN_GROUP, CPU_USE = 0, OF_TASKS + 3


@pytest.fixture
def episode(tmp_path):
    """Trains a new agent for one episode, without noise, and with a network that likes one choice best."""
    (tmp_path / "tasks.csv").write_text(TASKS)

    def play(name, choice=AT_RSU, **settings):
        settings["epsilon" if name == "dqn" else "noise"] = [0, 0]
        workload = {"timing": "slotted", "trace": str(tmp_path / "tasks.csv")}
        scenario = cosim.load_scenario(WORLD | {"workload": workload, "agents": {name: settings}})
        world = World(scenario)
        agent = new_agent(name, scenario.agents[name], world.system)
        agent.training = True
        agent.build(0, "cpu")
        agent.model.algorithm.network.state()["2.bias"][choice] += 1
        with Simulation(world, Team(scenario, world.system, {name: agent}), 0) as simulation:
            while not simulation.finished:
                agent.learn(simulation.run_step())
        return agent

    return play


def stored(agent):
    buffer = agent.model.algorithm.buffer
    return {name: rows[: len(buffer)] for name, rows in buffer.columns.items()}


def equation_21(response_s, load):
    return -(0.5 * response_s + 0.25 * 0.5 * load**2)


def test_line_14_stores_the_groups_state_action_reward_and_next_state(episode):
    agent = episode("tdlb-ddpg")
    # Vehicle 0's tasks end at 0.3 and 0.5 s. Table 1 keeps vehicle 1's at home, and it counts as much as those two.
    rewards = [equation_21(((0.3 + 0.5) / 2 + 0.1) / 2, 0.4), equation_21(0.3, 0.2), equation_21(0.3, 0.2)]
    assert agent._experience.slot_rewards == pytest.approx(rewards)

    rows, mean = stored(agent), np.mean(rewards[:2])
    assert rows["reward"] == pytest.approx([0, (rewards[1] - mean) / -mean], abs=1e-6)
    assert rows["action"].tolist() == [[0, 1, 0]] * 2
    assert rows["discount"] == pytest.approx([0.99] * 2)
    assert rows["obs"][:, TASKS_IN_GROUP] == pytest.approx([math.log(2) / 2, 0])
    assert (rows["obs"][:, CPU_USE] + 1) / 2 == pytest.approx([0, 0.4])
    assert (rows["next_obs"][:, CPU_USE] + 1) / 2 == pytest.approx([0.4, 0.2])
    np.testing.assert_array_equal(rows["next_obs"][0], rows["obs"][1])


@pytest.mark.parametrize("name", ["ddpg", "dqn"])
@pytest.mark.parametrize(
    ("choice", "response_s"),
    # The cloud adds 0.02 s on its link, 0.1 s of latency and a run at 20 GHz. Its link takes one task at a time.
    [(ON_DEVICE, ((0.4 + 0.8) / 2 + 0.1) / 2), (IN_CLOUD, ((0.24 + 0.34) / 2 + 0.245) / 2)],
)
def test_the_baselines_place_every_task_by_itself(episode, name, choice, response_s):
    agent = episode(name, choice)
    assert agent._experience.slot_rewards[0] == pytest.approx(equation_21(response_s, 0))
    assert stored(agent)["obs"][:, TASKS_IN_GROUP].tolist() == [0, 0]


def before_and_after_an_update(agent, monkeypatch):
    """Its arrays around one update on both transitions, with target networks that differ from the others."""
    algorithm, rng, batch = agent.model.algorithm, np.random.default_rng(0), stored(agent)
    arrays = agent.save_training()
    for name in arrays:
        if name.startswith("target"):
            arrays[name] = rng.normal(0, 0.2, arrays[name].shape).astype(np.float32)
    agent.load_training(arrays)
    assert algorithm.updates == 0
    algorithm.settings = algorithm.settings.model_copy(update={"warmup_rows": 2, "batch_rows": 2})
    monkeypatch.setattr(algorithm.buffer, "sample", lambda count: (batch, np.arange(count), 1.0))
    algorithm.update()
    return arrays, agent.save_training(), {name: torch.tensor(rows) for name, rows in batch.items()}


def network(arrays, part):
    names = [f"{part}.{layer}.{kind}" for layer in range(3) for kind in ("weight", "bias")]
    w0, b0, w1, b1, w2, b2 = leaves = [torch.tensor(arrays[name], requires_grad=True) for name in names]
    return lambda *inputs: ((torch.cat(inputs, 1) @ w0 + b0).relu() @ w1 + b1).relu() @ w2 + b2, leaves


def flat(tensors):
    return torch.cat([tensor.detach().flatten() for tensor in tensors]).numpy()


def assert_descends(loss, leaves, after, part, adam):
    """Adam's first step keeps a tenth of the gradient, and moves each weight by the learning rate against it."""
    gradient = flat(torch.autograd.grad(loss, leaves))
    np.testing.assert_allclose(after[f"{adam}.mean"], gradient / 10, rtol=1e-3, atol=1e-8)
    clear, moved = abs(gradient) > 1e-5, flat(network(after, part)[1]) - flat(leaves)
    assert clear.sum() > 100
    np.testing.assert_allclose(moved[clear], -1e-4 * np.sign(gradient[clear]), rtol=0.01)


def test_lines_16_to_19_update_the_critic_the_actor_and_their_targets(episode, monkeypatch):
    before, after, batch = before_and_after_an_update(episode("tdlb-ddpg", tau=0.1), monkeypatch)
    state, following = batch["obs"], batch["next_obs"]
    (actor, actor_leaves), (critic, critic_leaves) = network(before, "network"), network(before, "critic")
    target_actor, target_critic = network(before, "target_actor")[0], network(before, "target_critic")[0]

    y = batch["reward"] + 0.99 * target_critic(following, target_actor(following).softmax(1))[:, 0]
    loss = ((y - critic(state, batch["action"])[:, 0]) ** 2).mean()
    assert_descends(loss, critic_leaves, after, "critic", "critic_adam")

    value = network(after, "critic")[0](state, actor(state).softmax(1))
    loss = 0.01 * (actor(state) ** 2).sum(1).mean() - value.mean()
    assert_descends(loss, actor_leaves, after, "network", "actor_adam")

    for target, part in (("target_actor", "network"), ("target_critic", "critic")):
        expected = 0.1 * flat(network(after, part)[1]) + 0.9 * flat(network(before, target)[1])
        np.testing.assert_allclose(flat(network(after, target)[1]), expected, atol=1e-6)


def test_dqn_learns_towards_the_target_networks_best_next_value(episode, monkeypatch):
    before, after, batch = before_and_after_an_update(episode("dqn"), monkeypatch)
    q, leaves = network(before, "network")
    y = batch["reward"] + 0.99 * network(before, "target")[0](batch["next_obs"]).max(1).values
    assert_descends(((y - q(batch["obs"])[:, AT_RSU]) ** 2).mean() / 2, leaves, after, "network", "adam")


@pytest.mark.parametrize("name", ["tdlb-ddpg", "ddpg", "dqn"])
def test_the_defaults_are_those_of_table_3(episode, name):
    agent = episode(name)
    settings = agent.model.algorithm.settings
    assert (agent.episodes, settings.discount, settings.learning_rate, settings.batch_rows) == (2000, 0.99, 1e-4, 64)
