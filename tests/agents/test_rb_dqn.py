import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.numpy import load_file

import cosim
from cosim.loop.world import World
from cosim.running import summary_of
from cosim_agents.rb_dqn.backtracking import transitions
from cosim_agents.rb_dqn.learners import RbDqn, SlotD3qn, SlotDqn
from cosim_agents.rb_dqn.optimum import Device, solve
from cosim_network.observations import StepResult
from cosim_network.tdma.access_points import AccessPoints
from cosim_network.tdma.features import ACTIONS, FEATURES, FIRST_BURST
from cosim_network.tdma.interface import SlotNetwork, slot_figures, summed
from cosim_network.tdma.settings import SlotSettings

# A packet every 3 slots, due within 3, and a burst of 9 slots every 12. Slot 0 sends a packet, and slots 1-9 the
# burst, in which the packets of slots 3 and 6 expire. That of slot 9 goes in slot 10.
BLOCKING = {
    "sensor": {"period_slots": 3, "deadline_slots": 3, "probability": 1},
    "camera": {"kind": "media", "period_slots": 12, "deadline_slots": 12, "burst_slots": 9, "probability": 1},
}
SENSITIVE_FIRST = [(np.zeros((FEATURES, ACTIONS)), -np.arange(ACTIONS))]


def logged(streams, slots, sites=(0, 0), epsilon=0, loss=0):
    points = AccessPoints(SlotSettings(streams=streams), np.array(sites), 0)
    assert points.begin(slots, 1, loss)
    points.answer(SlotNetwork(SENSITIVE_FIRST, epsilon, log=True))
    return points.result()


def taught(kind, slots, **changes):
    """The buffer of a new learner that has seen one step, and has not yet sampled it."""
    agent = kind()
    agent.settings, agent.training = kind.Settings(warmup_rows=10**6, **changes), True
    agent.build(0, "cpu")
    system = World(cosim.load_scenario("rb-dqn-paper")).system
    agent.learn(StepResult._make([None] * len(StepResult._fields))._replace(system=system, slots=slots))
    buffer = agent.model.algorithm.buffer
    return buffer, {name: column[: len(buffer)] for name, column in buffer.columns.items()}


def ltt(scenario, agent, seed=7, steps=5, **changes):
    changes = {key.replace("__", "."): value for key, value in changes.items()}
    return summary_of(cosim.load_scenario(scenario, agent=agent, seed=seed, steps=steps, set=changes))["ltt"]


def test_one_burst_through_penalty_deletion_priority_and_reset():
    slots = logged(BLOCKING, 13)
    assert slots.log.forced.tolist() == [False, False] + [True] * 8 + [False]
    _, plain = taught(RbDqn, slots, backtracking=False)
    buffer, rows = taught(RbDqn, slots)

    # Deletion: the eight forced transitions are gone, and the one that began the burst reaches slot 12.
    assert plain["action"].tolist() == [0] + [FIRST_BURST] * 9
    assert rows["action"].tolist() == [0, FIRST_BURST]
    assert np.array_equal(rows["next_obs"][1], slots.log.features[-1])
    assert rows["discount"] == pytest.approx([0.99, 0.99**11])

    # Penalty: it has the rewards of all that it spans, less 0.5 for each of the two packets.
    assert rows["reward"] == pytest.approx([plain["reward"][0], plain["reward"][1:].sum() - 0.5 * 2])
    # Those rewards: delays of 3, 3 and 2 slots, jitters of 2, 0 and 1, five packets in 13 slots, two deliveries.
    assert plain["reward"][1:].sum() == pytest.approx(-0.5 * (8 + 3) / 3 / (5 / 13) + 0.1 * 2)

    # Priority, which only drawing this very transition resets.
    drawn = False
    while not drawn:
        assert buffer.priority([0, 1]).tolist() == [1, 2]
        drawn = buffer.sample(1)[1][0] == 1
    assert buffer.priority([0, 1]).tolist() == [1, 1]


def test_a_harmless_burst_is_left_as_it_is():
    slots = logged(BLOCKING | {"camera": BLOCKING["camera"] | {"burst_slots": 3}}, 13)
    (buffer, rows), (_, plain) = taught(RbDqn, slots), taught(RbDqn, slots, backtracking=False)
    assert len(buffer) == 4
    assert all(np.array_equal(rows[name], plain[name]) for name in rows)
    assert buffer.priority(range(4)).tolist() == [1] * 4


def test_the_baselines_keep_forced_transitions_and_have_rewards_of_their_own():
    slots, delay = logged(BLOCKING, 13), (1 + 3 + 3 + 2) / 3 / (5 / 13)
    (_, dqn), (_, d3qn) = taught(SlotDqn, slots), taught(SlotD3qn, slots)
    assert len(dqn["reward"]) == len(d3qn["reward"]) == 10
    assert dqn["reward"].sum() == pytest.approx(-0.5 * delay + 0.5 * 11 / (14 / 13), abs=1e-5)
    assert d3qn["reward"].sum() == pytest.approx(-0.5 * delay - 0.5 * 2 / (6 / 13))


def test_the_system_term_averages_minus_ltt_and_the_device_term_charges_idle_slots():
    slots = logged(BLOCKING, 20_000, epsilon=0.5, loss=0.1)
    system = taught(RbDqn, slots, idle_weight=0, deadline_weight=0, expiry_weight=0)[1]
    assert -system["reward"].sum() / 20_000 == pytest.approx(slot_figures(summed(slots.counts), 0.5)["ltt"], rel=0.005)
    charged = taught(RbDqn, slots, idle_weight=2, deadline_weight=0, expiry_weight=0)[1]
    assert system["reward"] - charged["reward"] == pytest.approx(2 * (system["action"] == ACTIONS - 1), abs=1e-4)


@given(st.integers(1, 200), st.booleans())
def test_transitions_join_up_within_each_access_point(slots, backtracking):
    log = logged(BLOCKING, slots, sites=(0, 0, 1, 1, 1), epsilon=0.5, loss=0.1).log
    steps = transitions(log, backtracking)
    assert np.array_equal(log.access_point[steps.start], log.access_point[steps.end])
    assert (steps.gained("slots") >= 1).all()
    same = np.diff(log.access_point[steps.start]) == 0
    assert np.array_equal(steps.end[:-1][same], steps.start[1:][same])
    assert not (backtracking and steps.gained("expired_in_burst")[log.forced[steps.start]].any())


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
def test_shipped_weights_beat_random_earliest_deadline_and_the_untrained_network(scenario, tmp_path):
    cosim.train(scenario, agent="rb-dqn", episodes=0, out=tmp_path / "untrained")
    rivals = [
        ltt(scenario, agent, traffic__backend="replay")
        for agent in ("random-slots", "earliest-deadline", tmp_path / "untrained")
    ]
    assert ltt(scenario, "rb-dqn", traffic__backend="replay") < 0.85 * min(rivals)


def test_a_short_training_beats_earliest_deadline_first(tmp_path):
    changes = {"agents.rb-dqn.exploration_updates": 1000, "agents.rb-dqn.annealing_updates": 2000}
    cosim.train("rb-dqn-paper", agent="rb-dqn", episodes=2, out=tmp_path / "short", set=changes)
    assert ltt("rb-dqn-paper", tmp_path / "short") < 0.85 * ltt("rb-dqn-paper", "earliest-deadline")


def test_resumed_training_equals_unbroken_training(tmp_path):
    common = {"agent": "rb-dqn", "steps": 2, "set": {"agents.rb-dqn.updates_per_step": 10}}
    cosim.train("rb-dqn-paper", episodes=2, out=tmp_path / "whole", **common)
    for episodes in (1, 2):
        cosim.train("rb-dqn-paper", episodes=episodes, out=tmp_path / "parts", resume=True, **common)
    whole, parts = (load_file(tmp_path / name / "weights.safetensors") for name in ("whole", "parts"))
    assert all(np.array_equal(whole[name], parts[name]) for name in whole)
