"""UAVs: their power, flight, batteries and links, against published values and by hand."""

import numpy as np
import pytest
import shapely

import cosim
from by_hand import CAPPED, answering, by_id, once
from cosim.loop.world import World
from cosim.running import summary_of
from cosim_network.uavs import Rotor

HOVER_W, CRUISE_W, FASTEST_W = 168.49, 126.03, 178.30  # Zeng, Xu and Zhang (2019), at 0, 10 and 20 m/s
WIDE = {"traffic__area_m": [1000, 1000], "workload__types": {"a": once()}}  # home is at (500, 500)
REPLAYED = {"traffic.backend": "replay"}


def flying(action):
    return type("Pilot", (answering(action),), {"points": ("flight",)})


def free_space_db(distance_m, frequency_hz=5.9e9):
    return 20 * np.log10(4 * np.pi * distance_m * frequency_hz / 299_792_458)


def snr_db(power_w, loss_db):
    """Over 20 MHz, with a noise figure of 5 dB."""
    return 10 * np.log10(power_w * 1e3) - loss_db - (-174 + 10 * np.log10(20e6) + 5)


def times_of(run, kind):
    return run.events.time_s[run.events.kind == kind].tolist()


def test_flight_takes_the_published_power(lab):
    assert Rotor().power_w([0, 10, 20]) == pytest.approx([HOVER_W, CRUISE_W, FASTEST_W], abs=0.01)
    run = lab(["local", flying(cosim.Flight([0, 6, 0], [0, -8, 20]))], uavs={"count": 3}, **WIDE)
    last = run.uavs.query("step == 9")
    assert (200e3 - last.battery_j).tolist() == pytest.approx([9 * HOVER_W, 9 * CRUISE_W, 9 * FASTEST_W], abs=0.1)
    assert last[["x_m", "y_m"]].values.tolist() == [[500, 500], [554, 428], [500, 680]]
    assert run.summary["flight_energy_j"] == pytest.approx(10 * (HOVER_W + CRUISE_W + FASTEST_W), abs=0.3)


@pytest.mark.parametrize("step_s", [0.25, 1, 3])
def test_a_uav_keeps_to_its_top_speed_and_to_the_area(lab, step_s):
    pilot = flying(np.array([[3e17, -4e17]]))
    uavs = lab(["local", pilot], round(60 / step_s), step_s=step_s, uavs={"count": 1}, **WIDE).uavs
    np.testing.assert_allclose(uavs.x_m, np.minimum(500 + 12 * uavs.time_s, 1000), atol=6.1)
    np.testing.assert_allclose(uavs.y_m, np.maximum(500 - 16 * uavs.time_s, 0), atol=8.1)
    assert uavs.query("time_s == 30")[["x_m", "y_m"]].values[0] == pytest.approx([860, 20])
    assert uavs.iloc[-1][["x_m", "y_m", "east_mps", "north_mps"]].tolist() == pytest.approx([1000, 0, 0, 0])


def test_an_agent_sees_a_uav_where_it_is_within_a_step(lab):
    def act(observation):
        assert observation.uavs.x_m == pytest.approx([500 + 10 * observation.time_s])
        return cosim.LOCAL

    changes = WIDE | {"workload__types": {"a": {"rate_hz": 5}}}
    assert len(lab([answering(act), flying(cosim.Flight(10, 0))], uavs={"count": 1}, **changes).tasks) > 20


def test_the_server_draws_on_the_battery_while_its_task_runs(lab):
    # 1e-26 * (1e9)^3 is 10 W, for the 4 s that the task takes from 0.201 s on.
    uav = {"count": 1, "cpu": {"cpu_hz": 1e9, "kappa": 1e-26, "idle_power_w": 2}}
    run = lab(answering(1), uavs=uav, workload__types={"a": once(cycles=4e9)}, **CAPPED)
    time_s = np.arange(10)
    used_j = (HOVER_W + 2) * time_s + 10 * np.clip(time_s - 0.201, 0, 4)
    assert (200e3 - run.uavs.battery_j).tolist() == pytest.approx(used_j.tolist())
    assert (run.summary["idle_energy_j"], run.summary["uav_share"]) == (pytest.approx(20), 1)


@pytest.mark.parametrize("step_s", [0.5, 1, 2])
def test_a_low_battery_sends_a_uav_home_to_recharge(lab, step_s):
    # After t s eastwards it holds 6000 - 126.03 t J, and wants 600 + 178.3 (t / 2 + 3) J, which is more from 23 s on.
    uav = {"count": 1, "battery_j": 6000, "reserve": 0.1, "recharge_s": 7, "cpu": {"kappa": 0}}
    run = lab(["local", flying(cosim.Flight(10, 0))], round(50 / step_s), step_s=step_s, uavs=uav, **WIDE)
    assert [times_of(run, f"uav_{kind}") for kind in ("return", "landing", "takeoff")] == [[23], [35], [42]]
    uavs = run.uavs.set_index("time_s")
    assert uavs.state[[22, 24, 34, 36, 40, 42]].tolist() == [
        *["flying"],
        *["returning"] * 2,
        *["charging"] * 2,
        "flying",
    ]
    assert uavs.x_m[[22, 24, 36, 42, 44]].tolist() == pytest.approx([720, 710, 500, 500, 520])
    landed_j = 6000 - 23 * CRUISE_W - 11 * FASTEST_W - CRUISE_W
    assert uavs.battery_j[[36, 40, 42]].tolist() == pytest.approx([landed_j, landed_j, 6000], abs=0.5)
    assert run.summary["uav_landings"] == 1 and not uavs.devices[36:41].any()


@pytest.mark.parametrize(("run_s", "landing_s", "cause"), [(8.5, 9, ""), (20, 11, "uav_landed")])
def test_a_uav_finishes_its_tasks_while_it_can_and_takes_no_new_ones(lab, run_s, landing_s, cause):
    # It turns home at 9 s, with less than 3 s at 178.3 W left, and cannot hover for another second at 11 s.
    uav = {"count": 1, "battery_j": 2000, "reserve": 0, "cpu": {"cpu_hz": 1e9, "kappa": 0}}
    tasks = once(size_bits=0, cycles=run_s * 1e9) | {"per_step": [1] + [0] * 8 + [1, 0, 0, 1, 0]}
    offered = []

    def act(observation):
        offered.append(bool(cosim.estimate(observation, 1).mask[0]))
        return 1

    run = lab(answering(act), 14, uavs=uav, workload__types={"a": tasks})
    assert (times_of(run, "uav_return"), times_of(run, "uav_landing")) == ([9], [landing_s])
    assert by_id(run).cause.tolist() == [cause, "uav_landed", "uav_landed"] and offered == [True, False, False]
    assert by_id(run).finished_s.iloc[0] == pytest.approx(min(run_s + 0.002, 11), abs=1e-3)
    assert run.uavs.battery_j.min() == pytest.approx(2000 - landing_s * HOVER_W)


def test_an_empty_uav_begins_on_the_ground_and_one_that_could_never_fly_is_refused(lab):
    uavs = lab(uavs={"count": 1, "charge": 0, "recharge_s": 4}).uavs
    assert uavs.state.tolist() == ["charging"] * 4 + ["flying"] * 6 and uavs.battery_j.min() == 0
    with pytest.raises(cosim.CosimError, match="battery_j must last"):
        lab(uavs={"battery_j": 200})
    with pytest.raises(cosim.CosimError, match="unlimited cores"):
        lab(uavs={"cpu": {"discipline": "parallel"}})
    with pytest.raises(cosim.CosimError, match="no `uavs` section"):
        lab("hover")


def test_the_backhaul_is_a_free_space_link_that_both_directions_share(lab):
    uav = {"count": 1, "altitude_m": 305, "cpu": {"cpu_hz": 1e9}}
    bps = 20e6 * np.log2(1 + 10 ** (snr_db(1, free_space_db(np.hypot(300, [0, 20, 40]))) / 10))
    run = lab([answering(1), flying(cosim.Flight(20, 0))], 3, uavs=uav, workload__types={"a": once(result_bits=1e6)})
    task = run.tasks.iloc[0]
    assert run.uavs.backhaul_bps.tolist() == pytest.approx(bps.tolist(), rel=1e-4)
    assert task.backhaul_s == pytest.approx(0.001 + 2e6 / bps[0], rel=1e-4)

    # At 2 Mbit/s, the first result is ready at 1.201 s, but the second input has the link until 2.1 s.
    slow = uav | {"backhaul_bandwidth_hz": 2e6}
    tasks = by_id(lab(answering(1), uavs=slow, workload__types={"a": once(2, result_bits=1e6)}, **CAPPED))
    assert tasks.arrived_s.tolist() == pytest.approx([1.101, 2.101])
    assert tasks.finished_s.tolist() == pytest.approx([2.6 + 0.051, 3.1 + 0.051])


def test_a_uav_serves_a_device_beyond_the_rsus_and_links_to_the_nearest_that_works(drive):
    # It flies from x = 0 at 20 m/s, so the car at 600 is within its range from 15.5 s on.
    outage = [{"site": 1, "start_s": 18, "duration_s": 1}]
    tasks = once(result_bits=1e6) | {"per_step": [0] * 17 + [1, 0, 0]}
    pilot, uav = flying(cosim.Flight(20, 0)), {"count": 1, "range_m": 290}
    run = drive([600] * 20, ["cloud", pilot], uavs=uav, outages__scheduled=outage, workload__types={"a": tasks})
    assert run.uavs.x_m[0] == 0 and run.uavs.anchor.tolist() == [0] * 8 + [1] * 10 + [0, 1]
    assert run.devices.site.tolist() == [-1] * 16 + [2] * 4 and run.summary["uav_coverage"] == 0.2
    task = run.tasks.iloc[0]
    assert [task.upload_s, task.backhaul_s, task.return_s] == pytest.approx([0.1, 0.101 + 0.12, 0.11 + 0.051 + 0.05])


def test_the_time_in_a_uavs_cell_counts_its_own_flight(drive):
    seen_s = []

    def act(observation):
        seen_s.append(observation.access.time_in_cell_s[0])
        return cosim.Flight(20, 0)

    drive([100, 100, 100, 900], flying(act), uavs={"count": 1, "range_m": 200}, radio__rsu_range_m=1)
    assert seen_s[1:3] == pytest.approx((np.sqrt(200**2 - 10**2) + np.array([80, 60])) / 20)


@pytest.mark.parametrize(("channels", "disturbed"), [(1, True), (2, False)])
def test_uavs_on_one_channel_disturb_each_other(drive, channels, disturbed):
    radio = {"radio__interference": True, "radio__reuse_channels": channels, "radio__rsu_range_m": 1}
    types = {"a": once() | {"per_step": [4]}}
    run = drive({"a": [0] * 3, "b": [300] * 3}, uavs={"count": 2}, workload__types=types, **radio)
    devices = run.devices.query("step == 2")
    assert devices.site.tolist() == [2, 3]
    assert (devices.snr_db - devices.sinr_db > 1).tolist() == [disturbed] * 2


def test_a_device_under_a_swarm_still_has_the_nearest_rsu_as_its_cell(drive):
    seen = []
    pilot = flying(lambda observation: seen.append(observation.access) or cosim.Flight(300, 0))
    drive([900] * 4, pilot, uavs={"count": 4, "max_speed_mps": 300, "battery_j": 1e7})
    assert seen[-1].site[0] >= 2 and seen[-1].cell.tolist() == [1]


def test_an_outage_of_a_uav_is_not_a_landing(lab):
    outage = [{"site": "uav0", "start_s": 1, "duration_s": 2}]
    run = lab(answering(1), uavs={"count": 1}, outages__scheduled=outage, workload__types={"a": once(cycles=1e11)})
    assert run.tasks.cause.tolist() == ["outage"] and run.uavs.anchor.tolist()[:4] == [0, -1, -1, 0]


def test_without_buildings_a_path_is_clear_with_the_probability_of_its_elevation(lab):
    radio = {"line_of_sight": "buildings", "rsu_range_m": 0.001, "min_snr_db": None}
    place = {"traffic__vehicles": 2000, "traffic__area_m": [4000, 4000], "workload__types": {"a": once()}}
    devices = lab("local", 1, uavs={"count": 1, "altitude_m": 601.5, "range_m": 4000}, radio=radio, **place).devices
    ground_m = np.hypot(devices.x_m - 2000, devices.y_m - 2000)
    excess_db = snr_db(0.2, free_space_db(np.hypot(ground_m, 600))) - devices.sinr_db
    assert set(excess_db.round()) == {1, 20}
    elevation_deg = np.degrees(np.arctan2(600, ground_m))
    chance = 1 / (1 + 9.61 * np.exp(-0.16 * (elevation_deg - 9.61)))
    for low_deg, high_deg in ((0, 17), (17, 22), (22, 35), (35, 90)):
        band = elevation_deg.between(low_deg, high_deg)
        assert (excess_db[band] < 10).mean() == pytest.approx(chance[band].mean(), abs=0.06)


def test_a_uav_sees_over_a_building_by_that_buildings_own_height(tmp_path):
    radio = {"shadowing": False, "fading": "none", "interference": False, "rsu_range_m": 0.001, "min_snr_db": None}
    changes = {f"radio.{name}": value for name, value in radio.items()} | REPLAYED
    changes |= {"sites.base_stations": 0, "uavs": {"count": 1, "altitude_m": 121.5, "range_m": 2000}}
    scenario = cosim.load_scenario("city", steps=40, set=changes)
    run, road_map = cosim.run(scenario, out=tmp_path), World(scenario).road_map
    devices, uav_m = run.devices.query("site >= 0 and step % 5 == 0"), run.uavs[["x_m", "y_m"]].values[0]
    device_m = devices[["x_m", "y_m"]].values.astype(float)
    loss_db = free_space_db(np.hypot(np.hypot(*(device_m - uav_m).T), 120), 3.5e9)
    blocked = (snr_db(0.2, loss_db) + 8 - devices.sinr_db > 10).values

    vertices_m, starts = road_map.buildings
    rings = shapely.linearrings(vertices_m, indices=np.repeat(np.arange(len(starts) - 1), np.diff(starts)))
    device_m, uav_m = np.floor(device_m / 2 + 0.5) * 2, np.floor(uav_m / 8 + 0.5) * 8  # the centres of their tiles

    def by_geometry(height_m):
        paths = shapely.linestrings(np.stack(np.broadcast_arrays(device_m, uav_m), axis=1))
        path, ring = shapely.STRtree(rings).query(paths, "intersects")
        wall_m = shapely.distance(shapely.points(device_m[path]), shapely.intersection(paths[path], rings[ring]))
        below_roof = 1.5 + 120 * wall_m / shapely.length(paths[path]) <= height_m[ring]
        return np.bincount(path, below_roof, len(paths)) > 0

    own_m = np.nan_to_num(road_map.building_height_m, nan=20)
    assert (by_geometry(own_m) == blocked).mean() > 0.998 and 0.1 < blocked.mean() < 0.9
    assert (by_geometry(np.full_like(own_m, 20)) != blocked).mean() > 0.01


def uav_city(agent, step_s=1, seconds=40, **changes):
    changes |= REPLAYED | {"step_s": step_s}
    return summary_of(cosim.load_scenario("uav-city", agent=agent, steps=round(seconds / step_s), set=changes))


def test_chasing_the_demand_beats_hovering_on_any_clock():
    hovering, chasing = (uav_city(agent)["mean_cost_s"] for agent in ("hover", "chase-demand"))
    assert chasing < 0.95 * hovering
    assert uav_city("hover", step_s=0.5)["mean_cost_s"] == pytest.approx(hovering, rel=1e-3)
    for halved in ({"step_s": 0.5}, {"radio.update_interval_s": 0.05}, {"decision_interval_s": 0.005}):
        assert uav_city("chase-demand", **halved)["mean_cost_s"] == pytest.approx(chasing, rel=0.04)


def test_a_patrol_circles_its_home(lab):
    uavs = lab(["local", "patrol"], 60, uavs={"count": 2}, agents__patrol__radius_m=100, **WIDE).uavs.query("step > 20")
    np.testing.assert_allclose(np.hypot(uavs.x_m - 500, uavs.y_m - 500), 100)
    np.testing.assert_allclose(np.hypot(uavs.east_mps, uavs.north_mps), 10, rtol=1e-3)


@pytest.mark.filterwarnings("ignore::cosim.errors.CosimWarning")
@pytest.mark.parametrize("method", ["hkdmp-plus", "mddpg", "tdlb-ddpg", "dqn-tsao", "rb-dqn"])
def test_the_methods_run_beside_uavs_and_services(method):
    changes = REPLAYED | {"uavs": {"charge": [1, 0.053]}, "services": {"stateful_share": 0.3}}
    city, agents = f"{method.removesuffix('-plus')}-city", [method, "patrol", "prefetch"]
    summary = summary_of(cosim.load_scenario(city, agent=agents, steps=8, set=changes))
    assert summary["uav_landings"] == 2 and summary["success_rate"] > 0.5
