"""Services: their popularity, the servers' caches, misses and users' states, against theory and by hand."""

import numpy as np
import pytest
from scipy.optimize import brentq

import cosim
from by_hand import CAPPED, answering, by_id, once
from cosim.running import summary_of

TINY = {"size_bits": 0, "cycles": 1e3}
# A service takes 0.1 + 0.4 s from the cloud or 0.001 + 0.04 s from a neighbour, and then 0.3 s to start.
ONE = {"count": 1, "size_bits": 40e6, "cold_start_s": 0.3}


def at(point, action):
    return type(point.title(), (answering(action),), {"points": (point,)})


def zipf(count, exponent):
    weights = np.arange(1, count + 1.0) ** -exponent
    return weights / weights.sum()


@pytest.mark.parametrize(("exponent", "room"), [(0.8, 20), (1.1, 50)])
def test_lru_has_the_hit_rate_of_ches_approximation(lab, exponent, room):
    services = {"count": 200, "zipf": exponent, "size_bits": 1, "room_bits": room, "cold_start_s": 0, "session_s": None}
    busy = {
        "workload__types": {"a": TINY | {"rate_hz": 4000}},
        "compute__cloud__latency_s": 0,
        "decision_interval_s": 0,
    }
    lru, lfu = (lab(["nearest", agent], services=services, **busy) for agent in ("lru", "lfu"))
    chance = zipf(200, exponent)
    stay = brentq(lambda requests: (1 - np.exp(-chance * requests)).sum() - room, 1, 1e6)
    assert lru.summary["cache_hit_rate"] == pytest.approx(chance @ (1 - np.exp(-chance * stay)), abs=0.01)
    assert lfu.summary["cache_hit_rate"] == pytest.approx(chance[:room].sum(), abs=0.015)
    assert np.bincount(lru.tasks.service, minlength=200) / len(lru.tasks) == pytest.approx(chance, abs=0.006)
    assert lru.summary["cache_hit_rate"] == pytest.approx(lru.tasks.cache_hit.mean())


def test_drift_moves_the_least_popular_service_to_the_top(lab):
    services = {"count": 5, "zipf": 1, "drift_s": 2, "session_s": None}
    tasks = lab("local", 6, services=services, workload__types={"a": TINY | {"rate_hz": 3000}}).tasks
    for period, own in tasks.groupby(tasks.created_s // 2):
        assert np.bincount(own.service) / len(own) == pytest.approx(np.roll(zipf(5, 1), -int(period)), abs=0.02)


def test_a_device_keeps_to_a_service_for_a_session_and_an_application_has_one(lab):
    types = {"a": TINY | {"rate_hz": 10, "arrivals": "periodic", "dag": {"tasks": 2}}}
    services = {"count": 10**5, "zipf": 0, "session_s": 2, "room_bits": 0}
    tasks = by_id(lab("local", 20, services=services, workload__types=types, traffic__vehicles=10))
    assert (tasks.groupby("app_id").service.nunique() == 1).all()
    changes_s = [own.created_s[own.service.diff() != 0].values[1:] for _, own in tasks.groupby("device_id")]
    assert all(np.diff(own_s) == pytest.approx(2, abs=0.11) and len(own_s) >= 9 for own_s in changes_s)
    assert np.std([own_s[0] for own_s in changes_s]) > 0.3


def test_a_miss_waits_for_the_cloud_and_a_cold_start_and_holds_up_the_link(lab):
    # Uploads end at 0.1, 0.2 and 0.3 s. The second shares the first's fetch, which has the cloud's link until 0.5 s.
    types = {"a": once(3) | {"per_step": [3, 0, 1]}}
    offloading = answering(lambda observation: [0, 0, cosim.CLOUD][: observation.tasks.rows])
    run = lab(offloading, 3, services=ONE | {"room_bits": 0}, workload__types=types, **CAPPED)
    tasks = by_id(run)
    assert tasks.service_s.tolist() == pytest.approx([0.8, 0.7, 0, 0.8])
    assert tasks.arrived_s.tolist() == pytest.approx([0.9, 0.9, 0.5 + 0.02 + 0.1, 2.9])
    np.testing.assert_array_equal(tasks.cache_hit, [0, 0, np.nan, 0])
    assert run.steps.fetched_bits.tolist() == [40e6, 0, 40e6]


def test_a_miss_comes_from_a_neighbour_that_has_it_and_holds_up_its_sender(drive):
    # Only the server beside the car has room. Its sender is busy with the fetch from 0.1012 s to 0.1412 s.
    types, services = {"a": once(2, size_bits=2e5, deadline_s=0.2)}, ONE | {"room_bits": [40e6, 0]}
    run = drive([10] * 3, answering(1), services=services, workload__types=types)
    tasks = by_id(run)
    assert tasks.service_s.tolist() == pytest.approx([0.341, 0.341 - 0.0412])
    assert tasks.backhaul_s.tolist() == pytest.approx([0.0012, 0.0512 + 0.0012 - 0.02])
    assert tasks.cause.tolist() == ["service"] * 2
    down = {"outages__scheduled": [{"site": 0, "start_s": 0, "duration_s": 9}]}
    tasks = by_id(drive([290] * 3, answering(1), services=services, workload__types=types, **down))
    assert tasks.service_s.tolist() == pytest.approx([0.8, 0.79])


def test_a_server_keeps_the_best_scores_and_pays_for_each_fetch(lab):
    held = []

    def act(observation):
        held.append(np.flatnonzero(observation.services.held[:, 0]).tolist())
        scores = [[0, 1, 2, 3], [0, 9, 2, 3], [2, 9, 2, 2]][min(observation.step, 2)]
        return cosim.Caching(np.array(scores)[:, None], True)

    services = ONE | {"count": 4, "room_bits": 99e6}
    run = lab(["local", at("caching", act)], 4, services=services)
    assert held == [[0, 1], [2, 3], [1, 3], [1, 3]] and run.steps.fetched_bits.tolist() == [80e6, 40e6, 0, 0]


def test_the_demand_counts_each_task_once_at_its_nearest_server(drive):
    seen = []
    caching = at("caching", lambda observation: seen.append(observation) or cosim.Caching())
    types = {"a": once() | {"per_step": [3, 2, 0]}}
    drive([10, 290, 290], ["cloud", caching], services=ONE, workload__types=types)
    assert [observation.services.demand.tolist() for observation in seen] == [[[0, 0]], [[3, 0]], [[0, 2]]]


@pytest.mark.parametrize(
    ("agent", "server", "backhaul_s", "service_s"),
    [("never-follow", 0, 0.003, 0), ("threshold-follow", 0, 0.003, 0), ("always-follow", 1, 0, 0.501 + 0.25 - 0.1)],
)
def test_a_state_stays_behind_or_follows_for_its_transfer_and_a_pause(drive, agent, server, backhaul_s, service_s):
    services = ONE | {"stateful_share": 1, "state_bits": 5e8, "state_pause_s": 0.25}
    run = drive(
        [10, 290, 290], ["nearest", agent], services=services, workload__types={"a": once() | {"per_step": [1]}}
    )
    tasks, moves = by_id(run), run.events.query("kind == 'state_move'")
    assert tasks.server.tolist() == [0, server, server] and tasks.cache_hit.all()
    assert tasks.backhaul_s.tolist() == pytest.approx([0, backhaul_s, backhaul_s])
    assert tasks.service_s.tolist() == pytest.approx([0, service_s, 0])
    assert moves[["time_s", "from_site", "to_site"]].values.tolist() == [[57601, 0, 1]] * server
    assert run.summary["state_moves"] == server


def test_a_state_that_is_on_its_way_goes_on_only_when_it_has_arrived(drive):
    services = ONE | {"stateful_share": 1, "state_bits": 3e9, "state_pause_s": 0.25}
    types = {"a": once() | {"per_step": [1, 0, 1]}}
    run = drive([10, 290, 10], ["nearest", "always-follow"], services=services, workload__types=types)
    assert by_id(run).arrived_s.iloc[1] - 57600 == pytest.approx(1 + 2 * 3.001 + 0.25, abs=1e-6)


def test_a_state_is_lost_with_its_server(drive):
    outage = [{"site": 0, "start_s": 0.9, "duration_s": 1}]
    changes = {"services": ONE | {"stateful_share": 1}, "workload__types": {"a": once() | {"per_step": [1]}}}
    tasks = by_id(drive([140] * 4, "nearest", outages__scheduled=outage, **changes))
    assert tasks.server.tolist() == [0, 1, 1, 1] and (tasks.status == "done").all()


@pytest.mark.parametrize(("agent", "misses"), [("lru", [0, 8]), ("prefetch", [0])])
def test_prefetching_has_the_service_ready_where_a_device_is_heading(lab, tmp_path, agent, misses):
    # The car passes the middle between the RSUs after 7.5 s.
    car = '<timestep time="{0}"><vehicle id="car" x="{1}" y="10" speed="20" angle="90"/></timestep>'
    (tmp_path / "fcd.xml").write_text(f"<fcd-export>{''.join(car.format(t, 20 * t) for t in range(12))}</fcd-export>")
    (tmp_path / "sites.csv").write_text("x_m,y_m\n0,0\n300,0\n")
    place = {"traffic": None, "traffic.fcd_file": tmp_path / "fcd.xml", "traffic.warmup_s": 0}
    place["sites"] = {"rsus": tmp_path / "sites.csv", "base_stations": 0, "grid": None}
    services = ONE | {"count": 10**4, "zipf": 0, "room_bits": 40e6, "session_s": 1e9}
    run = lab(["nearest", agent], services=services, workload__types={"a": once() | {"per_step": [1]}}, **place)
    assert np.flatnonzero(by_id(run).cache_hit == 0).tolist() == misses and run.summary["fetched_bits"] == 80e6


def caching_city(agent, step_s=1, **changes):
    changes |= {"traffic.backend": "replay", "step_s": step_s}
    return summary_of(cosim.load_scenario("caching-city", agent=agent, steps=round(40 / step_s), set=changes))


def test_the_baselines_keep_their_order_on_any_clock():
    agents = (["prefetch"], ["lru"], ["most-popular"], ["random-caching"], ["prefetch", "never-follow"])
    best, lru, *others = (caching_city(agent)["mean_cost_s"] for agent in agents)
    assert best < min(lru, *others) and lru < others[1]
    assert caching_city("lru", step_s=0.5)["mean_cost_s"] == pytest.approx(lru, rel=1e-3)
    for halved in ({"step_s": 0.5}, {"radio.update_interval_s": 0.05}, {"decision_interval_s": 0.005}):
        assert caching_city("prefetch", **halved)["mean_cost_s"] == pytest.approx(best, rel=0.04)


@pytest.mark.parametrize(
    ("point", "action", "message"),
    [
        ("caching", cosim.Caching("fifo"), "lru, lfu or scores"),
        ("caching", np.zeros((1, 100)), r"must have \(100, 1\)"),
        ("caching", cosim.Caching("lru", [True]), "`fetch` has the shape"),
        ("following", np.nan, "NaN"),
        ("flight", cosim.Flight(np.inf, 0), "infinity"),
        ("flight", [1, 2], r"must have \(4, 2\)"),
    ],
)
def test_a_wrong_action_is_named(lab, point, action, message):
    with pytest.raises(cosim.CosimError, match=message):
        lab(at(point, action), **{"uavs" if point == "flight" else "services": {}})
