"""Splits, speeds, peers, batteries, the objective and the age of information, worked out by hand."""

import numpy as np
import pytest

import cosim
from by_hand import CAPPED, answering, by_id, once

SIDELINK = {"range_m": 100, "efficiency": 1, "path_loss": "friis"}  # 10 Mbit/s under the cap
TO_PEER = answering(lambda observation: observation.peers.target[:, 0])


@pytest.mark.parametrize(("share", "response_s"), [(0.25, 0.3), (0.8, 0.44), (8 / 19, 0.55 * 8 / 19)])
def test_a_split_task_ends_when_both_parts_have(lab, share, response_s):
    # Whole, it takes 0.4 s at home, and 0.1 + 0.4 + 0.05 s at the server. At 8/19 both parts end together.
    run = lab(
        answering(cosim.Offloading(0, share=share)), workload__types={"a": once(cycles=4e8, result_bits=1e6)}, **CAPPED
    )
    task, device_j = run.tasks.iloc[0], (1 - share) * 0.4 + share * 0.1 * 0.2
    assert (len(run.tasks), task.target, run.summary["split_share"]) == (1, "edge", 1)
    assert [task.share, task.finished_s, task.device_energy_j] == pytest.approx([share, response_s, device_j])
    assert task.energy_j == pytest.approx(device_j + share * 0.004)


def test_a_split_task_fails_if_one_part_does(lab):
    outage = [{"site": 0, "start_s": 0.2, "duration_s": 1}]
    split = answering(cosim.Offloading(0, share=0.5))
    run = lab(split, workload__types={"a": once(cycles=1e9, dag={"tasks": 2})}, outages__scheduled=outage, **CAPPED)
    assert by_id(run)[["cause", "finished_s"]].values.tolist() == [["outage", 0.5], ["parent_failed", 0.5]]


@pytest.mark.parametrize(("asked_hz", "cpu_hz"), [(4e8, 4e8), (5e9, 1e9), (1, 1e8)])
def test_a_task_runs_at_the_speed_asked_for_within_the_cpus_range(lab, asked_hz, cpu_hz):
    for action, kappa in (
        (cosim.Offloading(-1, cpu_hz=asked_hz), 1e-27),
        (cosim.Offloading(0, target_cpu_hz=asked_hz), 1e-29),
    ):
        task = lab(answering(action), workload__types={"a": once(size_bits=0)}).tasks.iloc[0]
        assert [task.run_s, task.energy_j] == pytest.approx([1e8 / cpu_hz, kappa * cpu_hz**2 * 1e8])


def test_each_node_has_its_own_speed_kappa_and_discipline(lab):
    own = {"cpu_hz": [1e9, 2e9], "kappa": [1e-27, 1e-28], "discipline": ["fifo", "processor_sharing"]}
    four = {
        "workload__types": {"a": once(4, size_bits=0)},
        "traffic__vehicles": 2,
        "compute__empty_results_return": False,
    }
    at_home = lab("local", compute__vehicle=own, **four)
    at_edge = lab(answering([0, 1, 0, 1]), compute__edge=own, sites__grid__columns=2, backhaul__latency_s=0, **four)
    for run in (at_home, at_edge):
        assert by_id(run).finished_s.tolist() == pytest.approx([0.1, 0.1, 0.2, 0.1])
        assert by_id(run).energy_j.tolist() == pytest.approx([0.1, 0.04] * 2)


def test_a_peer_computes_and_sends_the_result_back(drive):
    run = drive(
        {"a": [50] * 2, "b": [90] * 2}, TO_PEER, sidelink=SIDELINK, workload__types={"a": once(result_bits=1e6)}
    )
    task = run.tasks.iloc[0]
    assert (task.target, task.device_id, task.peer_id, task.server, run.summary["peer_share"]) == (
        "peer",
        "a",
        "b",
        -1,
        1,
    )
    assert [task.upload_s, task.run_s, task.return_s] == pytest.approx([0.2, 0.1, 0.1])
    assert [task.device_energy_j, task.energy_j] == pytest.approx([0.04, 0.04 + 0.1 + 0.02])


@pytest.mark.parametrize(
    ("peer_m", "kind", "after_parting", "cause", "finished_s"),
    [
        (250, {}, "relay", "", 1.7 + 0.05 + 0.002 + 0.05),
        (250, {}, "fail", "peer_lost", 1.7),
        (250, {"size_bits": 15e6}, "relay", "peer_lost", 1),
        (None, {}, "relay", "peer_lost", 1),
    ],
)
def test_what_happens_when_peers_part(drive, peer_m, kind, after_parting, cause, finished_s):
    places_m, sidelink = {"a": [50] * 3, "b": [90, peer_m, peer_m]}, SIDELINK | {"after_parting": after_parting}
    run = drive(
        places_m, TO_PEER, sidelink=sidelink, workload__types={"a": once(cycles=1.5e9, result_bits=1e6, **kind)}
    )
    assert (run.tasks.cause[0], run.tasks.finished_s[0] - 57600) == (cause, pytest.approx(finished_s))
    assert (run.events.kind == "relay").sum() == (not cause)


def test_the_nearest_peers_are_offered_with_their_true_contact_time(lab):
    seen = []
    roaming = {"mobility": "random_direction", "vehicles": 300, "speed_mps": 10, "area_m": [3000, 3000]}
    watch = answering(lambda observation: seen.append(observation) or cosim.LOCAL)
    lab(watch, steps=1, traffic=roaming, sidelink={"peers": 3}, workload__types={"a": once(300)})
    devices, peers = seen[0].devices, seen[0].peers
    place_m, velocity_mps = devices.x_m + 1j * devices.y_m, 10j * np.exp(-1j * np.radians(devices.heading_deg))
    apart_m = abs(place_m - place_m[:, None])
    nearest = apart_m.argsort(axis=1)[:, 1:4]
    assert peers.device.tolist() == np.where(np.take_along_axis(apart_m, nearest, 1) <= 150, nearest, -1).tolist()
    own, rank = np.nonzero(peers.mask & (peers.contact_s < 3600))
    other = peers.device[own, rank]
    then_m = place_m[other] - place_m[own] + (velocity_mps[other] - velocity_mps[own]) * peers.contact_s[own, rank]
    assert len(own) > 300 and abs(then_m) == pytest.approx(150, rel=1e-4)


def test_a_zones_senders_take_turns_and_zones_on_one_channel_disturb_each_other(drive):
    def upload_s(second_pair_m, **changes):
        places_m = {
            name: [x_m] * 4 for name, x_m in zip("acbd", (10, second_pair_m, 30, second_pair_m + 20), strict=True)
        }
        to_partner = answering(
            lambda observation: observation.peers.target[
                np.arange(2), (observation.peers.device == [[2], [3]]).argmax(1)
            ]
        )
        types = {"a": once(2, size_bits=60e6)}
        run = drive(places_m, to_partner, sidelink=SIDELINK, workload__types=types, steps=4, **changes)
        return run.tasks.upload_s.mean()

    assert upload_s(50) == pytest.approx(2 * upload_s(400)) == pytest.approx(12)
    uncapped = {"radio__max_spectral_efficiency_bps_hz": None, "radio__update_interval_s": 0.01}
    start_m = 10 + 100  # the zones begin at the study area's edge, wherever that is: of two neighbours, one interferes
    times_s = sorted(upload_s(start_m + zones * 100, **uncapped) for zones in (0, 1))
    assert times_s[1] > 1.5 * times_s[0]


def test_only_helpers_take_tasks_and_buses_can_carry_servers(tmp_path):
    changes = {"sidelink.helpers": ["bus"], "traffic.backend": "replay"}
    run = cosim.run("v2v-city", steps=10, set=changes, out=tmp_path)
    helped, buses = (
        run.tasks.query("target == 'peer' and status == 'done'"),
        run.devices.query("vehicle_class == 'bus'"),
    )
    assert len(helped) > 100 and set(helped.peer_id) <= set(buses.device_id)
    np.testing.assert_allclose(helped.run_s, helped.cycles / 5e9, rtol=1e-4)


@pytest.mark.parametrize("interval_s", [1, 0.1, 0.013])
def test_an_empty_battery_stops_its_device_until_it_is_charged(lab, interval_s):
    # Computing takes 1 W and idling 0.25 W, against a harvest of 0.5 W.
    battery = {"battery_j": 3, "idle_power_w": 0.25, "harvest_w": 0.5, "restart_charge": 0.49}
    types = {"a": once(cycles=1e10, per_step=[1, 0, 0, 0, 0, 1, 0, 0, 1, 0])}
    run = lab("local", compute__vehicle=battery, workload__types=types, radio__update_interval_s=interval_s)
    events, tasks = run.events, by_id(run)
    assert events.kind.tolist() == ["battery_empty", "battery_recharged", "battery_empty"]
    assert events.time_s[0] == pytest.approx(4, abs=3e-3) and 6.93 < events.time_s[1] < 6.94 + interval_s
    assert tasks.cause.tolist() == ["battery_empty"] * 3 and tasks.energy_j[:2].tolist() == pytest.approx(
        [4, 0], abs=3e-3
    )
    assert run.devices.battery_j[:7].tolist() == pytest.approx([3, 2.25, 1.5, 0.75, 0, 0.5, 1], abs=3e-3)
    assert run.summary["idle_energy_j"] == pytest.approx(0.25 * (events.time_s[0] + 10 - events.time_s[1]))


def test_a_random_harvest_has_its_mean_whatever_the_clock(lab):
    battery = {"battery_j": 1000, "charge": 0.1, "harvest_w": [0, 1]}
    fine_j, coarse_j = (
        lab(
            steps=401,
            workload__types={"a": once(cycles=0, size_bits=0)},
            compute__vehicle=battery,
            radio__update_interval_s=interval_s,
        ).devices.battery_j
        for interval_s in (0.3, 1)
    )
    assert fine_j.tolist() == pytest.approx(coarse_j.tolist())
    assert [fine_j.diff().mean(), fine_j.diff().std()] == pytest.approx([0.5, 12**-0.5], rel=0.1)


def test_servers_draw_idle_power_while_they_are_up(lab):
    outage = [{"site": 0, "start_s": 2.5, "duration_s": 3}]
    assert lab(compute__edge__idle_power_w=10, outages__scheduled=outage).summary["idle_energy_j"] == pytest.approx(70)


@pytest.mark.parametrize(("energy_of", "energy_j"), [("device", 0.02), ("all", 0.021)])
def test_the_objective_weighs_delay_and_energy_and_sets_the_reward(lab, energy_of, energy_j):
    objective = {"delay_weight": 0.3, "energy_weight": 5, "energy_of": energy_of}
    run = lab(steps=1, objective=objective, workload__types={"a": once()}, **CAPPED)
    assert run.summary["mean_objective"] == pytest.approx(0.3 * 0.2 + 5 * energy_j) == -run.summary["total_reward"]


def test_missing_saves_no_energy(lab):
    def objective(action):
        types, energy_only = {"a": once(deadline_s=0.2)}, {"delay_weight": 0, "energy_weight": 1}
        return lab(answering(action), objective=energy_only, workload__types=types).summary["mean_objective"]

    assert objective(cosim.Offloading(-1, cpu_hz=6e8)) == pytest.approx(0.036)
    assert (
        objective(cosim.Offloading(-1, cpu_hz=1e8))
        == objective(cosim.Offloading(0, power_w=1e-18))
        == pytest.approx(0.2)
    )


@pytest.mark.parametrize("step_s", [100, 7])
def test_the_age_of_information_of_an_mm1_queue(lab, step_s):
    kind = {"rate_hz": 50, "size_bits": 0, "cycles": {"exponential": 1e7}, "deadline_s": 100}
    run = lab("local", steps=1400 // step_s, step_s=step_s, decision_interval_s=0, workload__types={"a": kind})
    assert run.summary["mean_age_s"] == pytest.approx(
        0.01 * (1 + 1 / 0.5 + 0.5**2 / (1 - 0.5)), rel=0.02
    )  # Kaul et al.


def test_a_battery_does_not_idle_on_after_the_run(lab):
    cpu = {"battery_j": 20, "idle_power_w": 1}
    assert lab(workload__types={"a": once(cycles=3e10)}, compute__vehicle=cpu).summary["batteries_emptied"] == 0


def test_a_tiny_battery_beside_a_hungry_cpu_still_pays_for_uploads(lab):
    cpu = {"battery_j": 0.05, "harvest_w": 0.1, "cpu_hz": 4e9}
    run = lab(workload__types={"a": {"arrivals": "periodic"}}, compute__vehicle=cpu, **CAPPED)
    assert run.summary["success_rate"] == 1 and run.devices.battery_j.min() > 0.039


def test_a_sliver_of_a_task_does_no_common_work_for_the_others(lab):
    action = cosim.Offloading(0, group=0, share=[1e-9, 1, 1])
    run = lab(answering(action), compute__common_work=0.9, workload__types={"a": once(3)})
    assert by_id(run).run_s.tolist()[1:] == pytest.approx([0.1, 0.01])
