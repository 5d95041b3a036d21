import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.numpy import load_file

import cosim
from cosim.loop.world import World
from cosim.running import summary_of
from cosim.training.format_1 import todays_settings
from cosim_agents.learning.buffers import BoostedReplay
from cosim_agents.rb_dqn.baselines import SlotD3qn, SlotDqn
from cosim_agents.rb_dqn.method import RbDqn
from cosim_agents.rb_dqn.optimum import Device, solve
from cosim_agents.rb_dqn.plus import RbDqnPlus
from cosim_agents.rb_dqn.spanning import spanning
from cosim_agents.rb_dqn.transitions import transitions
from cosim_network.observations import StepResult
from cosim_network.tdma.access_points import AccessPoints
from cosim_network.tdma.features import ACTIONS, FEATURES, FIRST_BURST
from cosim_network.tdma.interface import SlotNetwork, slot_figures, summed
from cosim_network.tdma.settings import SlotSettings

# A packet every 3 slots, due within 3, and a burst of 9 slots every 12. Slot 0 sends a packet, and slots 1-9 the
# burst, in which the packets of slots 3 and 6 expire. That of slot 9 goes in slot 10, and nothing waits in slot 11.
BLOCKING = {
    "sensor": {"period_slots": 3, "deadline_slots": 3, "probability": 1},
    "camera": {"kind": "media", "period_slots": 12, "deadline_slots": 12, "burst_slots": 9, "probability": 1},
}
HARMLESS = BLOCKING | {"camera": BLOCKING["camera"] | {"burst_slots": 3}}

# What each of its slots 0-11 adds, in periods or packets. The 13 slots that are played end five sensitive packets.
WAITED = np.array([1, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1, 0]) / 3
JITTER = np.array([0, 0, 0, 0, 0, 2, 0, 0, 0, 0, 1, 0]) / 3
IN_TIME = np.array([1, 0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 0])
SYSTEM_TERM = -0.5 * (WAITED + JITTER) / (5 / 13)
REWARD = 0.1 * (SYSTEM_TERM + IN_TIME)


def logged(streams, slots, sites=(0, 0), epsilon=0, loss=0, by_device=True):
    """A step in which the first sensor goes first, and otherwise the camera."""
    devices = np.bincount(sites).max()
    weight, bias = np.zeros((4 * devices + 1, devices)), np.arange(devices) == 1
    weight[3, 0] = 2
    layers = [(weight, bias)] if by_device else [(np.zeros((FEATURES, ACTIONS)), -np.arange(ACTIONS))]
    points = AccessPoints(SlotSettings(streams=streams), np.array(sites), 0, every_slot=by_device)
    assert points.begin(slots, 1, loss)
    points.answer(SlotNetwork(layers, epsilon, log=True, by_device=by_device))
    return points.result()


def taught(kind, slots, **changes):
    """The DQN of a new learner that has stored one step and has not yet sampled it, and the stored rows."""
    agent = kind()
    agent.settings, agent.training = kind.Settings(**{"warmup_rows": 10**6} | changes), True
    agent.system = World(cosim.load_scenario("rb-dqn-paper", set={"field.per_rsu": 2})).system
    agent.build(0, "cpu")
    agent.learn(StepResult._make([None] * len(StepResult._fields))._replace(system=agent.system, slots=slots))
    dqn = agent.model.algorithm
    return dqn, {name: column[: len(dqn.buffer)] for name, column in dqn.buffer.columns.items()}


def ltt(scenario, agent, seed=7, steps=5, **changes):
    changes = {key.replace("__", "."): value for key, value in changes.items()}
    return summary_of(cosim.load_scenario(scenario, agent=agent, seed=seed, steps=steps, set=changes))["ltt"]


def test_without_backtracking_every_slot_is_one_transition_in_the_papers_terms():
    dqn, rows = taught(RbDqn, logged(BLOCKING, 13), backtracking=False)
    assert rows["action"].tolist() == [0] + [1] * 9 + [0, 1]
    # Slot 4: the sensor's packet of slot 3 is due by slot 6, and the camera's burst of slot 0 by slot 12.
    assert rows["obs"][4] == pytest.approx([0, 1 / 3, 2 / 3, 1, 1, 4 / 12, 8 / 12, 1, 4 / 12])
    assert np.array_equal(rows["next_obs"][:-1], rows["obs"][1:])
    assert rows["reward"] == pytest.approx(REWARD)
    assert rows["discount"] == pytest.approx(0.95)
    assert rows["next_mask"].all()
    assert dqn.buffer.priority(range(12)).tolist() == [1] * 12


def test_algorithm_1_on_one_burst_through_deletion_charge_priority_and_reset():
    dqn, rows = taught(RbDqn, logged(BLOCKING, 13))

    # Deletion: slots 2-9 are gone. Slot 1 began the burst, and still leads to slot 2 with one slot's discount.
    assert rows["obs"][:, -1] * 12 == pytest.approx([0, 1, 10, 11])
    assert rows["next_obs"][1] == pytest.approx([0, 2 / 3, 1 / 3, 0, 1, 2 / 12, 10 / 12, 1, 2 / 12])
    assert rows["discount"] == pytest.approx(0.95)

    # Charge: it has its own slot's reward, less 0.5 for each of the two packets.
    assert rows["reward"] == pytest.approx(REWARD[[0, 1, 10, 11]] - [0, 0.5 * 2, 0, 0])

    # Priority: it is sampled first, and then no more often than the others.
    assert dqn.buffer.priority(range(4)).tolist() == [1, 2, 1, 1]
    assert dqn.buffer.sample(1)[1].tolist() == [1]
    assert dqn.buffer.priority(range(4)).tolist() == [1] * 4
    assert np.bincount(dqn.buffer.sample(20_000)[1]) / 20_000 == pytest.approx(0.25, abs=0.015)


def test_raised_transitions_that_miss_a_batch_go_into_the_next_also_after_resuming():
    (dqn, _), (resumed, _) = (taught(RbDqn, logged(BLOCKING, 49), backtracking=on) for on in (True, False))
    raised = np.flatnonzero(dqn.buffer.priority(range(len(dqn.buffer))) > 1).tolist()
    resumed.load_training_state(dqn.training_state())
    assert len(raised) == 4
    assert [resumed.buffer.sample(2)[1].tolist() for _ in range(2)] == [raised[:2], raised[2:]]


def test_backtracking_leaves_a_harmless_burst_as_it_is():
    (dqn, rows), (_, plain) = (taught(RbDqn, logged(HARMLESS, 13), backtracking=on) for on in (True, False))
    assert all(np.array_equal(rows[name], plain[name]) for name in rows)
    assert dqn.buffer.priority(range(12)).tolist() == [1] * 12


@pytest.mark.parametrize("kind", [RbDqn, SlotDqn, SlotD3qn])
def test_algorithm_2_target_loss_and_update_equal_plain_autograd(kind):
    import torch

    dqn, rows = taught(kind, logged(BLOCKING, 13), hidden=(8,), batch_rows=6, target_period=2)
    dqn.settings = dqn.settings.model_copy(update={"warmup_rows": 1})
    names = [f"network.{layer}.{part}" for layer in (0, 1) for part in ("weight", "bias")]
    online = [torch.tensor(dqn.weights()[name], requires_grad=True) for name in names]
    target, moments = [each.detach().clone() for each in online], [(0, 0)] * 4
    drawn = []
    dqn.buffer.report = lambda slots, _: drawn.append(slots)

    def q(theta, state):
        out = torch.relu(state @ theta[0] + theta[1]) @ theta[2] + theta[3]
        return out[:, 2:] + out[:, :2] - out[:, :2].mean(1, keepdim=True) if kind is SlotD3qn else out

    for update in range(1, 6):
        reported = dqn.update()["value_loss"]
        s, a, r, after = (torch.tensor(rows[name][drawn[-1]]) for name in ("obs", "action", "reward", "next_obs"))
        best = q(online if kind is SlotD3qn else target, after).argmax(1)
        y = r + 0.95 * q(target, after)[range(6), best]
        loss = ((y - q(online, s)[range(6), a]) ** 2).mean()
        assert reported == pytest.approx(loss.item(), rel=1e-4)
        for at, gradient in enumerate(torch.autograd.grad(loss, online)):
            mean, square = 0.9 * moments[at][0] + 0.1 * gradient, 0.999 * moments[at][1] + 0.001 * gradient**2
            online[at].data -= 1e-3 * mean / (1 - 0.9**update) / ((square / (1 - 0.999**update)).sqrt() + 1e-8)
            moments[at] = mean, square
        if update % 2 == 0:
            target = [each.detach().clone() for each in online]
    for name, expected in zip(names, online, strict=True):
        np.testing.assert_allclose(dqn.weights()[name], expected.detach(), atol=2e-5)


@pytest.mark.parametrize("backtracking", [True, False])
@pytest.mark.parametrize("harmless_too", [True, False])
def test_spanning_a_burst_does_not_depend_on_backtracking(harmless_too, backtracking):
    changes = {"span_bursts": True, "span_harmless": harmless_too, "backtracking": backtracking}
    dqn, rows = taught(RbDqn, logged(BLOCKING, 13), **changes)
    assert rows["next_obs"][:, -1] * 12 == pytest.approx([1, 10, 11, 0])
    assert rows["discount"] == pytest.approx([0.95, 0.95**9, 0.95, 0.95])
    assert rows["reward"][1] == pytest.approx(REWARD[1:10].sum() - backtracking * 0.5 * 2)
    assert dqn.buffer.priority([1]) == 1 + backtracking
    _, harmless = taught(RbDqn, logged(HARMLESS, 13), **changes)
    assert len(harmless["action"]) == (10 if harmless_too else 12)


def test_the_plus_form_goes_from_one_real_choice_to_the_next():
    slots = logged(BLOCKING, 13, by_device=False)
    _, rows = taught(RbDqnPlus, slots)
    assert rows["action"].tolist() == [0, FIRST_BURST]
    assert np.array_equal(rows["next_obs"][1], slots.log.features[-1])
    assert rows["discount"] == pytest.approx([0.99, 0.99**11])
    reward = SYSTEM_TERM + 0.1 * IN_TIME
    assert rows["reward"] == pytest.approx([reward[0], reward[1:].sum() - 0.5 * 2])


@pytest.mark.parametrize(
    ("streams", "backtracking", "stored"), [(BLOCKING, True, 2), (BLOCKING, False, 10), (HARMLESS, True, 4)]
)
def test_a_training_in_format_1_goes_on_by_its_own_rules(streams, backtracking, stored):
    changes = todays_settings("rb-dqn", {"backtracking": backtracking, "warmup_rows": 10**6})
    dqn, _ = taught(RbDqnPlus, logged(streams, 13, by_device=False), **changes)
    assert (type(dqn.buffer), len(dqn.buffer)) == (BoostedReplay, stored)


def test_the_baselines_keep_every_slot_and_have_rewards_of_their_own():
    (_, dqn), (_, d3qn) = (taught(kind, logged(BLOCKING, 13)) for kind in (SlotDqn, SlotD3qn))
    delivered_slots, lost = np.array([1, 0, 0, 0, 0, 0, 0, 0, 0, 9, 1, 0]), np.isin(range(12), [5, 8])
    assert dqn["reward"] == pytest.approx(-0.5 * WAITED / (5 / 13) + 0.5 * delivered_slots / (14 / 13))
    assert d3qn["reward"] == pytest.approx(-0.5 * WAITED / (5 / 13) - 0.5 * lost / (6 / 13))


def test_the_system_term_averages_minus_ltt_and_the_device_term_charges_wasted_slots():
    slots, plain = logged(BLOCKING, 20_000, epsilon=0.5, loss=0.1), {"backtracking": False, "reward_scale": 1}
    system = taught(RbDqn, slots, idle_weight=0, deadline_weight=0, **plain)[1]
    assert -system["reward"].sum() / 20_000 == pytest.approx(slot_figures(summed(slots.counts), 0.5)["ltt"], rel=0.005)
    charged, waits = taught(RbDqn, slots, deadline_weight=0, **plain)[1], system["obs"][:, [3, 7]] > 0
    wasted = waits.any(1) & ~waits[range(len(waits)), system["action"]]
    assert wasted.any()
    assert system["reward"] - charged["reward"] == pytest.approx(wasted * 1.0, abs=1e-4)


@given(st.integers(1, 200), st.booleans(), st.sampled_from(["none", "harmful", "all"]))
def test_transitions_join_up_within_each_access_point(slots, by_device, bursts):
    log = logged(BLOCKING, slots, sites=(0, 0, 1, 1, 1), epsilon=0.5, loss=0.1, by_device=by_device).log
    steps = transitions(log) if bursts == "none" else spanning(transitions(log), harmless_too=bursts == "all")
    assert np.array_equal(log.access_point[steps.start], log.access_point[steps.end])
    assert (steps.gained("slots") >= 1).all()
    same = np.diff(log.access_point[steps.start]) == 0
    assert np.array_equal(steps.end[:-1][same], steps.start[1:][same])
    assert steps.expired[~steps.forced].sum() == steps.gained("expired_in_burst").sum()
    assert bursts == "none" or not steps.gained("expired_in_burst")[steps.forced].any()


@settings(max_examples=4)
@given(st.integers(2, 4), st.integers(2, 5), st.sampled_from([0.1, 0.3]), st.integers(0, 2))
def test_the_optimum_attains_its_predicted_ltt_and_no_rule_is_below_it(deadline, burst, loss, retries):
    streams = {
        "control": {"period_slots": 6, "deadline_slots": deadline, "probability": 0.7},
        "camera": {"period_slots": 12, "deadline_slots": 8, "burst_slots": burst, "probability": 0.9},
        "status": {"period_slots": 4, "deadline_slots": 2, "probability": 0.4},
    }
    changes = {f"slots__streams__{name}__{key}": value for name, own in streams.items() for key, value in own.items()}
    changes |= {"slots__loss": loss, "slots__retries": retries, "field__per_rsu": 3}
    devices = (Device(False, 6, deadline, 1, 0.7, loss), Device(True, 12, 8, burst, 0.9, loss))
    devices += (Device(False, 4, 2, 1, 0.4, loss),)
    predicted = solve(devices, retries, (0.5 / (0.7 / 6 + 0.4 / 4), 0.5 / (0.9 / 12))).ltt
    assert ltt("rb-dqn-paper", "optimal-slots", **changes) == pytest.approx(predicted, abs=0.012)
    for rule in ("earliest-deadline", "quiet-gap", "random-slots"):
        assert ltt("rb-dqn-paper", rule, steps=50, **changes) > predicted - 0.003


def test_the_optimum_refuses_what_it_cannot_solve():
    with pytest.raises(cosim.CosimError, match="too many states"):
        ltt("rb-dqn-paper", "optimal-slots")
    for changing in ({"slots__radio_loss": True}, {"outages": {"rsu_uptime_s": 1, "repair_s": 1}}):
        with pytest.raises(cosim.CosimError, match="stay the same"):
            ltt("rb-dqn-paper", "optimal-slots", field__per_rsu=2, **changing)


@pytest.mark.parametrize("scenario", ["rb-dqn-paper", "rb-dqn-city"])
def test_shipped_weights_beat_earliest_deadline_first_which_beats_chance(scenario):
    agents = ("rb-dqn-plus", "rb-dqn", "earliest-deadline", "random-slots")
    plus, paper, rule, chance = (ltt(scenario, agent, traffic__backend="replay") for agent in agents)
    assert plus < paper < 0.85 * rule < 0.85 * chance


def test_only_the_plus_form_serves_any_number_of_devices():
    plus, rule = (ltt("rb-dqn-paper", agent, field__per_rsu=6) for agent in ("rb-dqn-plus", "earliest-deadline"))
    assert plus < 0.85 * rule
    with pytest.raises(cosim.CosimError, match="per_rsu was 5 in training and is 6 here"):
        ltt("rb-dqn-paper", "rb-dqn", field__per_rsu=6)
    with pytest.raises(cosim.CosimError, match="no `slots` section"):
        ltt("rb-dqn-paper", "rb-dqn", slots=None, field__per_rsu=0)


@pytest.mark.parametrize(("agent", "episodes"), [("rb-dqn", 15), ("rb-dqn-plus", 2)])
def test_a_short_training_beats_the_untrained_network_and_earliest_deadline_first(agent, episodes, tmp_path):
    changes = {"agent.exploration_updates": 400 * episodes, "agent.annealing_updates": 1000 * episodes}
    for name, count in (("untrained", 0), ("short", episodes)):
        cosim.train("rb-dqn-paper", agent=agent, episodes=count, out=tmp_path / name, set=changes)
    rivals = [ltt("rb-dqn-paper", rival) for rival in (tmp_path / "untrained", "earliest-deadline")]
    assert ltt("rb-dqn-paper", tmp_path / "short") < 0.85 * min(rivals)


def test_resumed_training_equals_unbroken_training(tmp_path):
    common = {"agent": "rb-dqn", "steps": 2, "set": {"agents.rb-dqn.updates_per_step": 10}}
    cosim.train("rb-dqn-paper", episodes=2, out=tmp_path / "whole", **common)
    for episodes in (1, 2):
        cosim.train("rb-dqn-paper", episodes=episodes, out=tmp_path / "parts", resume=True, **common)
    whole, parts = (load_file(tmp_path / name / "weights.safetensors") for name in ("whole", "parts"))
    assert all(np.array_equal(whole[name], parts[name]) for name in whole)
