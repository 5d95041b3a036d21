import gymnasium
import numpy as np
import pandas as pd
import pytest
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import parallel_api_test

import cosim

ALL_TABLES = ["steps", "devices", "tasks", "packets"]
TWO_POINTS = {"sites.grid.columns": 2, "field.per_rsu": [5, 3], "step_s": 0.02}


@pytest.fixture
def slotted(lab):
    """A run with three field devices on the default streams, and no other tasks."""

    def run(agent="nearest", **changes):
        return lab(agent, **{"slots": {}, "field__per_rsu": 3, "workload__types": {}, "tables": ALL_TABLES} | changes)

    return run


def test_the_summary_and_the_steps_follow_from_the_packets_table(slotted, tmp_path):
    run = slotted(steps=3, slots__loss=0.2, slots__delay_weight=0.7)
    packets, summary = run.packets, run.summary
    sensitive, bursts = (packets[packets.stream == name] for name in ("sensor", "camera"))
    jitter = sensitive.groupby("device_id").delay_slots.diff().abs().mean()
    delivery = (bursts.status == "delivered").mean()
    assert set(sensitive.device_id) == {"field0", "field2"}
    assert summary["delay_slots"] == pytest.approx(sensitive.delay_slots.mean())
    assert summary["jitter_slots"] == pytest.approx(jitter)
    assert summary["media_delivery_ratio"] == pytest.approx(delivery)
    assert summary["ltt"] == pytest.approx(0.7 * (sensitive.delay_slots.mean() + jitter) / 10 + 0.3 * (1 - delivery))
    assert run.steps.delay_slots.tolist() == pytest.approx(sensitive.groupby("step").delay_slots.mean().tolist())
    assert run.steps.reward.tolist() == (-run.steps.ltt).tolist()
    assert (packets.step == ((packets.ended_slot + 1) * 256e-6 - 1e-9) // 1).all()
    cosim.export(run, out=tmp_path / "csv")
    assert len(pd.read_csv(tmp_path / "csv" / "packets.csv")) == len(packets)


def test_the_default_is_earliest_deadline_first_and_figures_need_slots(slotted, lab):
    assert slotted().packets.equals(slotted("earliest-deadline").packets)
    assert not (lab(slots={}, field__per_rsu=1).folder / "packets").exists()
    plain = lab()
    assert "ltt" not in plain.summary
    assert "ltt" not in plain.steps


@pytest.mark.parametrize("timing", ["slotted", "continuous"])
def test_delivered_data_becomes_tasks_in_the_next_step(slotted, timing):
    task = {"cycles_per_bit": 3, "deadline_s": 0.5}
    streams = {"quiet": {}, "camera": {"kind": "media", "burst_slots": 4, "task": task}}
    changes = {"workload__timing": timing, "sites__grid__columns": 2, "field__per_rsu": 2}
    run = slotted(steps=4, slots__streams=streams, slots__loss=0.2, **changes)
    delivered = run.packets.query("stream == 'camera' and status == 'delivered' and step < 3")
    expected = delivered.groupby(["step", "device_id", "site"]).size().reset_index(name="bursts")
    tasks = run.tasks.sort_values(["step", "device_id"])
    assert len(tasks) == 6
    assert tasks.size_bits.tolist() == (expected.bursts * 4 * 12_112).tolist()
    assert tasks.server.tolist() == expected.site.tolist()
    phase_s = (tasks.created_s - run.steps.time_s[0]).to_numpy() - (expected.step + 1).to_numpy()
    assert phase_s == pytest.approx(np.tile(phase_s[:2], 3))
    assert (phase_s == 0).all() if timing == "slotted" else ((phase_s > 0) & (phase_s < 1)).all()
    assert set(tasks.type) == {"camera"}
    assert tasks.run_s.tolist() == pytest.approx((tasks.size_bits * 3 / 1e9).tolist())
    assert not (tasks.upload_s + tasks.backhaul_s + tasks.queue_s).any()


@pytest.mark.parametrize(("efficiency", "power_w"), [(1, 1e-4), (0.4, 1e-3)])
def test_loss_is_the_rayleigh_outage_of_the_devices_link(slotted, efficiency, power_w):
    streams = {"sensor": {"period_slots": 1, "deadline_slots": 1, "probability": 1}}
    radio = {"radio__device_power_w": power_w, "radio__uplink_efficiency": efficiency}
    run = slotted(slots__streams=streams, slots__loss=0.1, field__per_rsu=1, **radio)
    snr = 10 ** (run.devices.query("kind == 'field'").snr_db.mean() / 10)
    survives = np.exp(-(2 ** (12_112 / 256e-6 / 20e6 / efficiency) - 1) / snr)
    assert 0.1 < survives < 0.95
    assert run.summary["sensitive_delivery_ratio"] == pytest.approx(0.9 * survives, abs=0.01)


def test_slots_that_the_radio_could_never_carry_are_refused(slotted):
    with pytest.raises(cosim.CosimError, match="at most 10240 bits"):
        slotted(radio__max_spectral_efficiency_bps_hz=4, radio__uplink_efficiency=0.5)


def test_nothing_reaches_an_access_point_that_is_down(slotted):
    outage = [{"site": "rsu0", "start_s": 2, "duration_s": 2}]
    run = slotted(steps=6, slots__radio_loss=False, outages__scheduled=outage)
    assert (run.steps.sensitive_delivery_ratio > 0).tolist() == [True, True, False, False, True, True]


def test_packets_follow_the_traffic_nearby(slotted):
    streams = {"sensor": {"period_slots": 1, "deadline_slots": 1, "probability": 0.1, "busy_probability": 0.9}}
    slots = {"streams": streams, "sensing_radius_m": 40, "busy_road_users": 6}
    run = slotted(slots=slots, field__per_rsu=1, traffic__vehicles=12, traffic__speed_mps=20)
    field, vehicles = (run.devices.query(f"kind == '{kind}'") for kind in ("field", "vehicle"))
    near = np.hypot(vehicles.x_m - field.x_m.iloc[0], vehicles.y_m - field.y_m.iloc[0]) <= 40
    expected = 0.1 + 0.8 * np.minimum(near.groupby(vehicles.step).sum().to_numpy() / 6, 1)
    assert np.ptp(expected) > 0.2
    assert run.steps.sensitive_packets.to_numpy() / 3906 == pytest.approx(expected, abs=0.03)


class NeverSendsBursts(cosim.Agent):
    points = ("slots",)

    def act(self, observation):
        return observation.slots.candidates[:, 0]


class Confused(NeverSendsBursts):
    def act(self, observation):
        return 17


def test_a_users_agent_is_asked_choice_by_choice(slotted):
    summary = slotted(NeverSendsBursts, steps=1).summary
    assert (summary["media_delivery_ratio"], summary["sensitive_delivery_ratio"]) == (0, 1)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"field__per_rsu": 0}, "needs field devices"),
        ({"slots": None}, "packets table needs"),
        ({"slots": None, "tables": ["steps"], "agent": "quiet-gap"}, "has no `slots` section"),
        ({"slots__slot_s": 0.5, "step_s": 0.1}, "longer than step_s"),
        ({"slots__streams": {"a": {"deadline_slots": 11}}}, "at most period_slots"),
        ({"slots__streams": {"a": {"burst_slots": 2}}}, "needs `kind: media`"),
        ({"agent": Confused}, "slots action of Confused is wrong: .* from 0 to 2, not 17"),
    ],
)
def test_mistakes_are_named(slotted, changes, message):
    with pytest.raises(cosim.CosimError, match=message):
        slotted(**changes)


@pytest.mark.parametrize("changes", [{"step_s": 0.02}, TWO_POINTS])
def test_the_environment_passes_both_checkers(changes):
    check_env(gymnasium.make("cosim/Slots-v0", steps=3, set=changes).unwrapped)
    parallel_api_test(cosim.ParallelEnv("cosim/Slots-v0", steps=3, set=changes), num_cycles=300)


def test_an_episodes_rewards_add_up_to_the_runs():
    env = gymnasium.make("cosim/Slots-v0", steps=4, set=TWO_POINTS)
    env.action_space.seed(0)
    env.reset(seed=1)
    rewards, over = [], False
    while not over:
        _, reward, _, over, info = env.step(env.action_space.sample())
        rewards.append(reward)
    assert np.count_nonzero(rewards) > 50
    assert sum(rewards) == pytest.approx(info["summary"]["total_reward"] * 0.02 / 256e-6)
