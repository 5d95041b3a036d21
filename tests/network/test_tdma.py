import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cosim_network.actions import ActionError
from cosim_network.tdma.access_points import AccessPoints
from cosim_network.tdma.features import ACTIONS, FEATURES, allowed
from cosim_network.tdma.interface import IDLE, SlotNetwork, SlotRule, slot_figures, summed
from cosim_network.tdma.settings import SlotSettings, Stream
from cosim_network.tdma.state import DELIVERED, EXPIRED, OUT_OF_RETRIES, RULES

EDF = SlotRule("earliest_deadline")


def sensor(period, deadline, probability=1.0):
    return Stream(period_slots=period, deadline_slots=deadline, probability=probability)


def camera(period, deadline, burst, probability=1.0):
    return Stream(
        kind="media", period_slots=period, deadline_slots=deadline, burst_slots=burst, probability=probability
    )


def play(streams, action, stops, loss=0.0, retries=2, seed=0, sites=None, every_slot=False):
    """Each step's result. `action` is an action, or a function of the choice."""
    settings = SlotSettings(streams={str(index): stream for index, stream in enumerate(streams)}, retries=retries)
    points = AccessPoints(settings, np.array(sites or [0] * len(streams)), seed, True, every_slot)
    results = []
    for stop in stops:
        due = points.begin(stop, np.array([stream.probability for stream in streams])[points.stream], loss)
        while due:
            due = points.answer(action(points.choice()) if callable(action) else action)
        results.append(points.result())
    return results


def packets_of(results):
    return sorted(np.concatenate([result.packets for result in results]).tolist())


def figures_of(result, weight=0.5):
    return slot_figures(summed(result.counts), weight)


@st.composite
def streams(draw):
    period = draw(st.integers(1, 24))
    deadline, probability = draw(st.integers(1, period)), draw(st.floats(0.2, 1))
    if draw(st.booleans()):
        return camera(period, deadline, draw(st.integers(1, deadline)), probability)
    return sensor(period, deadline, probability)


mixes = st.lists(streams(), min_size=1, max_size=7)
losses = st.sampled_from([0, 0.1, 0.6])


def test_a_burst_that_outlasts_a_deadline_worked_by_hand():
    # Slot 0 sends the first packet, 1-7 the burst, in which the packet of slot 4 expires, and 8 the third.
    (result,) = play([sensor(4, 4), camera(12, 12, 7)], EDF, [12])
    assert packets_of([result]) == [
        (0, 0, 4, 7, 4, EXPIRED),
        (0, 1, 0, 0, 1, DELIVERED),
        (0, 1, 8, 8, 1, DELIVERED),
        (1, 7, 0, 7, 8, DELIVERED),
    ]
    figures = figures_of(result, weight=0.8)
    assert (figures["delay_slots"], figures["jitter_slots"], figures["media_delivery_ratio"]) == (2, 3, 1)
    assert figures["ltt"] == pytest.approx(0.8 * (2 + 3) / 4)
    assert (figures["slot_use"], result.counts["expired_in_burst"][0]) == (0.75, 1)


def test_a_burst_that_can_no_longer_be_in_time_is_given_up():
    (result,) = play([camera(8, 8, 5), camera(8, 8, 5)], EDF, [8])
    assert packets_of([result]) == [(0, 5, 0, 4, 5, DELIVERED), (1, 0, 0, 3, 8, EXPIRED)]
    assert figures_of(result, weight=0.8)["ltt"] == pytest.approx(0.2 * 0.5)


def test_a_lone_sensor_follows_the_truncated_geometric_law():
    (result,) = play([sensor(10, 5, 0.6)], EDF, [2_000_000], loss=0.3)
    delays, chances = np.array([1, 2, 3, 10]), np.array([0.7, 0.3 * 0.7, 0.09 * 0.7, 0.027])
    figures = figures_of(result)
    assert figures["sensitive_packets"] == pytest.approx(120_000, rel=0.01)
    assert figures["delay_slots"] == pytest.approx(delays @ chances, rel=0.01)
    assert figures["jitter_slots"] == pytest.approx(chances @ abs(delays[:, None] - delays) @ chances, rel=0.02)
    assert set(result.packets["status"]) == {DELIVERED, OUT_OF_RETRIES}
    offsets = np.bincount(result.packets["arrived_slot"] % 10) / len(result.packets)
    assert offsets == pytest.approx([1 / 6] * 6, abs=0.005)


def test_a_lone_camera_follows_the_binomial_law():
    (result,) = play([camera(12, 8, 6)], EDF, [1_200_000], loss=0.2, retries=8)
    in_time = sum(math.comb(8, lost) * 0.2**lost * 0.8 ** (8 - lost) for lost in range(3))
    assert figures_of(result)["media_delivery_ratio"] == pytest.approx(in_time, abs=0.005)


@given(mixes, losses, st.integers(0, 99))
def test_every_scheduler_meets_the_same_packets_and_each_packet_ends_once(mix, loss, seed):
    seen = []
    for rule in RULES:
        (result,) = play(mix, SlotRule(rule), [400], loss, seed=seed)
        packets, counts = result.packets, summed(result.counts)
        seen.append(sorted(packets[packets["arrived_slot"] < 376][["device", "arrived_slot"]].tolist()))
        assert len(set(seen[-1])) == len(seen[-1])
        assert len(packets) == counts["sensitive_packets"] + counts["bursts"]
        assert packets["transmissions"].sum() <= counts["slots_used"] <= 400
        deadlines = np.array([stream.deadline_slots for stream in mix])[packets["device"]]
        assert (packets["ended_slot"] < packets["arrived_slot"] + deadlines).all()

        # A burst owns every slot from its first transmission to its end.
        media = np.array([stream.kind == "media" for stream in mix])[packets["device"]]
        taken = [range(p["ended_slot"] - p["transmissions"] + 1, p["ended_slot"] + 1) for p in packets[media]]
        taken.append(packets["ended_slot"][~media & (packets["status"] == DELIVERED)])
        slots = [int(slot) for some in taken for slot in some]
        assert len(set(slots)) == len(slots)
    assert all(each == seen[0] for each in seen)


@given(mixes, losses, st.sampled_from(list(RULES)), st.lists(st.integers(0, 300), max_size=4))
def test_where_steps_end_changes_nothing(mix, loss, rule, stops):
    whole, pieces = (play(mix, SlotRule(rule), [*ends, 300], loss) for ends in ([], sorted(stops)))
    assert packets_of(whole) == packets_of(pieces)


@given(mixes, losses)
def test_answering_choice_by_choice_equals_the_compiled_rule(mix, loss):
    def earliest(choice):
        buffers = choice.buffers
        due = np.where(buffers["slots_left"], 2 * (buffers["arrived_slot"] + buffers["deadline_slots"]), np.inf)
        due = due + buffers["media"]
        return [np.where(buffers["access_point"] == row, due, np.inf).argmin() for row in range(2)]

    sites = [0] * len(mix) + [3] * 2
    by_hand, compiled = (play(mix, action, [70, 150], loss, sites=sites) for action in (earliest, EDF))
    assert packets_of(by_hand) == packets_of(compiled)


@given(mixes, losses, st.integers(0, 99))
def test_the_compiled_network_chooses_as_numpy_does(mix, loss, seed):
    rng = np.random.default_rng(seed)
    layers = [(rng.normal(size=shape), rng.normal(size=shape[1])) for shape in ((FEATURES, 9), (9, ACTIONS + 1))]

    def by_numpy(choice):
        assert 0 <= choice.features.min() <= choice.features.max() <= 1
        scores = np.maximum(choice.features @ layers[0][0] + layers[0][1], 0) @ layers[1][0] + layers[1][1]
        return choice.candidates[0, np.where(allowed(choice.features), scores[:, :ACTIONS], -np.inf).argmax(1)]

    runs = [play(mix, action, [150], loss) for action in (by_numpy, SlotNetwork(layers), SlotNetwork(layers, log=True))]
    assert packets_of(runs[0]) == packets_of(runs[1]) == packets_of(runs[2])


@given(mixes, losses, st.integers(0, 99))
def test_a_network_by_device_sees_the_papers_state_and_chooses_as_numpy_does(mix, loss, seed):
    rng, most = np.random.default_rng(seed), len(mix) + 1
    layers = [(rng.normal(size=shape), rng.normal(size=shape[1])) for shape in ((4 * most + 1, 9), (9, most))]
    sites = [0] * len(mix) + [1] * most
    cycle = math.lcm(*(stream.period_slots for stream in mix))

    def sender(choice, row):
        devices, slot, state = np.flatnonzero(np.equal(sites, row)), choice.slot[row], np.zeros(4 * most + 1)
        for place, own in enumerate(choice.buffers[devices]):
            phase, deadline = slot % own["period_slots"], own["deadline_slots"]
            at = own["arrived_slot"] - (slot - phase)
            at, dt = (at, at + deadline) if at >= 0 else (0, 0)
            waits = own["slots_left"] > 0
            state[4 * place : 4 * place + 4] = own["media"], (phase - at) / deadline, (dt - phase) / deadline, waits
        state[-1] = slot % cycle / cycle
        best = (np.maximum(state @ layers[0][0] + layers[0][1], 0) @ layers[1][0] + layers[1][1]).argmax()
        return devices[best] if best < len(devices) else IDLE

    networks = [SlotNetwork(layers, log=log, by_device=True) for log in (False, True)]
    actions = [lambda choice: [sender(choice, 0), sender(choice, 1)], *networks]
    runs = [play(mix, action, [20, 60], loss, sites=sites, every_slot=True) for action in actions]
    assert packets_of(runs[0]) == packets_of(runs[1]) == packets_of(runs[2])
    assert runs[2][1].log.counts["slots"].tolist() == [*range(40)] * 2


@pytest.mark.parametrize(
    "action", [SlotRule("any_device"), SlotNetwork([(np.zeros((13, 3)), [1, 0, 0])], epsilon=1, by_device=True)]
)
def test_choosing_any_of_three_devices_follows_the_truncated_geometric_law(action):
    (result,) = play([sensor(10, 2), sensor(10, 2, 0), sensor(10, 2, 0)], action, [500_000], every_slot=True)
    assert figures_of(result)["delay_slots"] == pytest.approx(1 / 3 + 2 * 2 / 9 + 10 * 4 / 9, rel=0.01)
    assert result.counts["slots_wasted"][0] / 50_000 == pytest.approx(2 / 3 + 4 / 9, rel=0.01)


def test_exploration_is_even_over_the_open_actions_and_a_burst_allows_one():
    network = SlotNetwork([(np.zeros((FEATURES, ACTIONS)), np.arange(ACTIONS))], epsilon=1, log=True)
    log = play([sensor(5, 4), sensor(7, 5), camera(20, 15, 4), camera(24, 20, 3)], network, [50_000], 0.1)[0].log
    mask = allowed(log.features)
    assert mask[np.arange(len(mask)), log.action].all()
    assert np.array_equal(mask.sum(1) == 1, log.forced)
    expected = (mask / mask.sum(1, keepdims=True)).mean(0)
    assert np.bincount(log.action, minlength=ACTIONS) / len(mask) == pytest.approx(expected, abs=0.01)


def test_the_forecast_is_the_number_of_packets_that_then_appear():
    # The camera's burst is never sent, so there is a choice in almost every slot. It makes the horizon 12 slots.
    network = SlotNetwork([(np.zeros((FEATURES, ACTIONS)), [2, 0, 0, 0, 0, 1])], log=True)
    (result,) = play([sensor(17, 5, 0.6), camera(1000, 1000, 6)], network, [200_000])
    squashed, slot = result.log.features[:, -8:].astype(float), result.log.counts["slots"].astype(int)
    forecast = (squashed / (1 - squashed)).sum(1) / 5
    arrived = np.sort(result.packets["arrived_slot"][result.packets["device"] == 0])
    came = arrived.searchsorted(slot + 12, "right") - arrived.searchsorted(slot, "right")
    for group in np.array_split(forecast.argsort(kind="stable"), 5):
        assert came[group].mean() == pytest.approx(forecast[group].mean(), abs=0.03)


@pytest.mark.parametrize(
    ("action", "message"),
    [
        ([2, 2], "access point 0 takes IDLE .* from 0 to 1, not 2"),
        ([IDLE], "shape"),
        (SlotRule("fastest"), "none of earliest_deadline"),
        (SlotRule([1]), "none of earliest_deadline"),
        (SlotNetwork([1, 2]), "pairs of a weight and a bias"),
        (SlotNetwork([]), "at least 6 outputs"),
        (SlotNetwork([(np.zeros((5, 2)), np.zeros(2))], by_device=True), r"must have \(9, 2\)"),
        (SlotNetwork([(np.zeros((3, ACTIONS)), np.zeros(ACTIONS))]), "weight 0` has the shape"),
        (SlotNetwork([(np.full((FEATURES, ACTIONS), np.nan), np.zeros(ACTIONS))]), "NaN"),
    ],
)
def test_wrong_actions_are_refused(action, message):
    with pytest.raises(ActionError, match=message):
        play([sensor(4, 4), camera(12, 12, 7)], action, [12], sites=[0, 0, 1, 1])
