"""DQN-TSAO's Algorithm 1 by hand, for four tasks and one channel of 20 Mbit/s.

A megabyte takes 0.4 J to upload and 0.32 J more to reach the cloud. A gigacycle takes 1 J on a device, 0.3 J at the
edge and 0.1 J in the cloud. With 4 to 7 s of slack, Eq. 1 gives a priority of 4.5 + importance / 2.
"""

import numpy as np
import pytest
import torch

import cosim
from cosim_agents.dqn_tsao.method import CLOUD_LATER, EDGE_LATER, DqnTsao
from cosim_agents.dqn_tsao.plus import DqnTsaoPlus
from cosim_agents.dqn_tsao.pool import LATER, ON_DEVICE, TO_CLOUD, TO_EDGE


def task(slot, importance, gigacycles, megabytes):
    sizes = {"cycles": gigacycles * 1e9, "size_bits": megabytes * 8e6}
    return {"per_step": [int(slot == each) for each in range(3)], "priority": importance, "deadline_s": 8} | sizes


# They save at the edge, and in the cloud:
TYPES = {
    "c": task(0, 5, 1, 0.5),  # 0.5 and 0.54 J
    "b": task(0, 3, 4, 1),  # 2.4 and 2.88 J
    "a": task(0, 1, 2, 1),  # 1.0 and 1.08 J
    "d": task(1, 9, 2, 1),  # 1.0 and 1.08 J
}
TINY = {"radio.channels": 1, "radio.max_spectral_efficiency_bps_hz": 8, "workload.types": TYPES, "steps": 3}
UNITS_J = 7 / 3, 9 / 4  # the mean energy on the device, up to each slot


def trained(folder, wishes, kind=DqnTsao, **settings):
    """The DQN after an episode in which each task takes the first of its `wishes` that it may, or else its device."""
    agents = []

    class Scripted(kind):
        def choose(self, pool, rows, allowed):
            agents.append(self)
            names = [self.system.type_names[each] for each in pool.apps.type[rows]]
            options = [[*wishes.get(name, ()), *range(allowed.shape[1])] for name in names]
            return np.array([next(a for a in own if may[a]) for own, may in zip(options, allowed, strict=True)])

    changes = TINY | {f"agent.{name}": value for name, value in settings.items()}
    cosim.train("dqn-tsao-paper", agent=Scripted, episodes=1, out=folder / "trained", set=changes)
    return agents[0].model.algorithm


def stored(dqn):
    return {name: column[: len(dqn.buffer)].copy() for name, column in dqn.buffer.columns.items()}


def state(priority, gigacycles, megabytes, free, first_of_next_slot, booked):
    return [priority, gigacycles, megabytes, free, *first_of_next_slot, booked] + [0, 0, booked] * 5


def test_the_stored_transitions(tmp_path):
    rows = stored(trained(tmp_path, {"a": [TO_EDGE], "b": [CLOUD_LATER]}))
    # With no period known yet, the forecast repeats the present slot, whose channel would go to a, and then to d.
    states = [
        state(5, 2, 1, free=1, first_of_next_slot=(5, 1.08), booked=0),
        state(6, 4, 1, free=0, first_of_next_slot=(5, 1.08), booked=0),
        state(7, 1, 0.5, free=0, first_of_next_slot=(5, 1.08), booked=1),
        state(9, 2, 1, free=0, first_of_next_slot=(9, 1.08), booked=0),
    ]
    assert rows["obs"] == pytest.approx(np.array(states))
    assert rows["action"].tolist() == [TO_EDGE, CLOUD_LATER, ON_DEVICE, ON_DEVICE]
    # In the second slot b displaces d, so it earns E(t) - E(t'), discounted by Eq. 14.
    assert rows["reward"] == pytest.approx([1.0 / UNITS_J[0], 0.8 * (2.88 - 1.08) / UNITS_J[1], 0, 0], abs=1e-6)
    assert rows["next_obs"][:3] == pytest.approx(np.array(states[1:]))
    assert rows["discount"] == pytest.approx([0.8, 0.8, 0.8, 0])
    assert rows["next_mask"][:3].tolist() == [[True, False, False, True, True]] * 3


def test_a_second_application_is_the_last(tmp_path):
    rows = stored(trained(tmp_path, {"a": [TO_EDGE], "b": [EDGE_LATER], "c": [EDGE_LATER]}))
    # Now b displaces c, which runs on its device although a third slot is free.
    assert rows["reward"][1:] == pytest.approx([0.8 * (2.4 - 0.54) / UNITS_J[1], 0, 0], abs=1e-6)


@pytest.mark.parametrize(
    ("decline", "actions"), [(True, [EDGE_LATER, TO_CLOUD, ON_DEVICE]), (False, [TO_EDGE, ON_DEVICE, ON_DEVICE])]
)
def test_by_eq_13_the_winner_of_a_channel_may_leave_it_to_the_next(tmp_path, decline, actions):
    rows = stored(trained(tmp_path, {"a": [EDGE_LATER], "b": [TO_CLOUD]}, decline=decline))
    assert rows["action"][:3].tolist() == actions


def test_the_transitions_of_the_plus_form(tmp_path):
    rows = stored(trained(tmp_path, {"a": [TO_EDGE], "b": [TO_CLOUD, LATER], "d": [TO_EDGE]}, DqnTsaoPlus))
    assert rows["action"].tolist() == [ON_DEVICE, LATER, TO_EDGE, TO_CLOUD, ON_DEVICE]  # c, b, a; then b and d
    rewards = [0, 0, (1.0 - 2.88) / UNITS_J[0], (2.88 - 1.0) / UNITS_J[1], 0]
    assert rows["reward"] == pytest.approx(rewards, abs=1e-6)
    assert rows["discount"] == pytest.approx([0, 0.95, 0, 0, 0])
    assert (rows["next_obs"][1] == rows["obs"][3]).all()


def q_values(weights, rows):
    """The paper's network in torch: a convolution, and three hidden layers."""
    series = rows[:, 4:].reshape(-1, 6, 3).transpose(1, 2)
    kernel = weights["kernel.weight"].reshape(16, 2, 3).transpose(1, 2)
    filtered = torch.conv1d(series, kernel, weights["kernel.bias"]).relu()
    x = torch.cat([rows[:, :4], filtered.transpose(1, 2).flatten(1)], 1)
    for i in range(4):
        x = (x.relu() if i else x) @ weights[f"dense.{i}.weight"].T + weights[f"dense.{i}.bias"]
    return x


def test_the_td_target_and_the_update(tmp_path, monkeypatch):
    dqn = trained(tmp_path, {"a": [TO_EDGE], "b": [CLOUD_LATER]})
    rows = stored(dqn)
    for _ in range(125):  # learning starts at 500 transitions
        dqn.add(*(rows[name] for name in ("obs", "action", "reward", "next_obs", "discount")))
    monkeypatch.setattr(dqn.buffer, "sample", lambda n: ({k: v.repeat(n // 4, 0) for k, v in rows.items()}, None, 1.0))
    target = {name: torch.tensor(array) for name, array in dqn.network.state().items()}
    dqn.network.flat *= 1.5  # so that the two networks differ
    online = {name: torch.tensor(array, requires_grad=True) for name, array in dqn.network.state().items()}
    assert [len(online[f"dense.{i}.bias"]) for i in range(4)] == [160, 160, 160, 5]

    low, spread = rows["obs"].min(axis=0), np.ptp(rows["obs"], axis=0)
    now, then = (torch.tensor((rows[name] - low) / np.where(spread, spread, 1)) for name in ("obs", "next_obs"))
    best_next = q_values(target, then)[:, [ON_DEVICE, EDGE_LATER, CLOUD_LATER]].max(1).values
    td_target = torch.tensor(rows["reward"]) + torch.tensor([0.8, 0.8, 0.8, 0]) * best_next
    loss = (td_target - q_values(online, now.requires_grad_())[range(4), rows["action"]]).square().mean()  # Eq. 16
    (loss / 2).backward()  # Eq. 17

    dqn.network(now.detach().numpy())
    slope = np.eye(5)[rows["action"]] * (dqn.q_values(rows["obs"]) - td_target.numpy()[:, None]) / 4
    assert dqn.network.input_gradient(slope) == pytest.approx(now.grad.numpy(), abs=1e-6)

    assert dqn.update()["value_loss"] == pytest.approx(loss.item(), rel=1e-5)
    gradient = torch.cat([weight.grad.flatten() for weight in online.values()]).numpy()
    np.testing.assert_allclose(dqn.network.gradient, gradient, atol=1e-6)
    torch.optim.Adam(online.values(), lr=1e-3).step()
    expected = torch.cat([weight.detach().flatten() for weight in online.values()]).numpy()
    clear = np.abs(gradient) > 1e-6  # Adam's first step blows up rounding errors
    np.testing.assert_allclose(dqn.network.flat[clear], expected[clear], atol=1e-5)
