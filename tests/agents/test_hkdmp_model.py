"""HKDMP's cost model, proposals and optima, against hand arithmetic, brute force and the simulator."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster.vq import kmeans2

import cosim
from cosim.envs.episodes import Episodes
from cosim.errors import CosimError
from cosim.running import summary_of
from cosim_agents.hkdmp.objective import task_costs
from cosim_agents.hkdmp.optimum import Search, optimal_targets
from cosim_agents.hkdmp.prices import Prices, greedy_columns, prices_of, site_prices
from cosim_agents.hkdmp.proposals import (
    _cluster_centres,
    distinct_sites,
    estimate_placements,
    kmeans_proposal,
    single_moves,
)
from cosim_network.actions import LOCAL
from cosim_network.siting import estimate_at_sites, rivalry

BOUND = {"metrics.bound": "cosim_agents.hkdmp.optimum:OfflineOptimum"}


def paper(agent="static-placement", steps=6, seed=0, **changes):
    changes = {key.replace("__", "."): value for key, value in changes.items()}
    return cosim.load_scenario("hkdmp-paper", agent=agent, steps=steps, seed=seed, set=changes)


def first_placement_request(**changes):
    with Episodes(paper(**changes), ["placement"]) as episodes:
        return episodes.reset(0)


def with_devices_at(observation, points_m):
    x_m, y_m = np.array(points_m, float).T
    return observation._replace(devices=observation.devices.take(np.zeros(len(x_m), int)).replace(x_m=x_m, y_m=y_m))


def on_sites(observation, sites):
    return site_prices(observation.moment, observation.tasks, observation.devices, sites)


def at(prices, columns):
    return Prices(prices.local, prices.alone.take(columns, 1), prices.per_sharer.take(columns, 1))


def costs_of(prices, target):
    return [
        prices.local[row]
        if column == LOCAL
        else prices.alone[row, column] + (list(target).count(column) - 1) * prices.per_sharer[row, column]
        for row, column in enumerate(target)
    ]


def brute_force(prices):
    tasks, columns = prices.alone.shape
    return min(sum(costs_of(prices, target)) for target in itertools.product(range(-1, columns), repeat=tasks))


def test_a_worked_example_of_the_papers_equations():
    task = {"workload__types__task__size_bits": 20e6, "workload__types__task__cycles_per_bit": 25}
    observation = first_placement_request(traffic__vehicles=1, radio__rsu_height_m=1.5, **task)
    site_x_m, site_y_m = observation.system.site_xy_m[0]
    observation = with_devices_at(observation, [(site_x_m + 60, site_y_m + 80)])
    prices = on_sites(observation, [0])

    gain, noise_w = 10**-5.8 / 100**2, 10 ** (-16.9) / 1000 * 100e6
    rate_among_three_bps = 100e6 / 3 * math.log2(1 + 0.2 * gain / noise_w)
    upload_s, run_s = 20e6 / rate_among_three_bps, 500e6 / (20e9 / 3)
    energy_j = 0.2 * upload_s + 1e-31 * 20e9**2 * 500e6
    assert prices.alone[0, 0] + 2 * prices.per_sharer[0, 0] == pytest.approx(0.5 * (upload_s + run_s) + 0.5 * energy_j)
    assert prices.local[0] == pytest.approx(0.5 * 0.5 + 0.5 * 1e-27 * 1e9**3 * 0.5)


@given(st.integers(0, 1000), st.integers(1, 14), st.integers(1, 5))
def test_the_closed_form_is_what_the_simulator_charges(seed, devices, servers):
    rng = np.random.default_rng(seed)
    # Slots so long that even the worst choices leave nothing over.
    slow = {"step_s": 100, "workload__types__task__rate_hz": 0.01, "workload__deadline_s": 100}
    scenario = paper(steps=2, traffic__vehicles=devices, placement__servers=servers, **slow)
    with Episodes(scenario, ["placement", "offloading"]) as episodes:
        request = episodes.reset(seed)
        for _ in range(2):
            sites, target = rng.permutation(16)[:servers], rng.integers(-1, servers, devices)
            foreseen = on_sites(request, sites)
            moved_m = np.hypot(*(request.system.site_xy_m[sites] - request.system.site_xy_m[request.servers.site]).T)
            request = episodes.step(sites).observation
            by_server = np.argsort(request.access.candidates[request.tasks.device_row, :servers])
            seen = prices_of(cosim.estimate(request), request.tasks, range(2, 2 + servers), rivalry(request.moment))
            assert np.take_along_axis(seen.alone, by_server, 1) == pytest.approx(foreseen.alone)

            request, (result,), _ = episodes.step(target)
            expected = costs_of(foreseen, target)
            assert task_costs(np.sort(result.outcomes, order="task_id")) == pytest.approx(expected, rel=1e-5)
            assert result.totals["reward"] == pytest.approx(-np.mean(expected) - 2e-4 * moved_m.sum(), rel=1e-5)
            counts = np.bincount(target[target >= 0], minlength=servers)
            assert result.totals["task_imbalance"] == pytest.approx(counts.std())


@pytest.mark.parametrize("access", ["direct", "serving"])
@pytest.mark.parametrize("seed", range(3))
def test_a_lone_task_takes_what_was_estimated_for_an_empty_site_under_a_users_path_loss(tmp_path, access, seed):
    (tmp_path / "loss.py").write_text("def loss(paths):\n    return 75 + paths.distance_m / 30\n")
    changes = {
        "radio": {"access": access, "path_loss": f"{tmp_path / 'loss.py'}:loss", "shadowing": True, "links": 16},
        "radio__uplink_efficiency": 0.4,
        "compute": {"dispatch_cycles": 1e8, "empty_results_return": True},
        "workload__types__task__result_bits": 5e6,
    }
    scenario = paper(steps=1, traffic__vehicles=1, placement__servers=1, **changes)
    with Episodes(scenario, ["placement", "offloading"]) as episodes:
        for column, (site, target) in enumerate([(0, LOCAL), (0, 0), (7, 0), (13, 0)]):
            request = episodes.reset(seed)
            expected = estimate_at_sites(request.moment, request.tasks, request.devices, [0, 7, 13])
            episodes.step([site])
            (task,) = episodes.step([target]).results[0].outcomes
            assert task["finished_s"] - task["created_s"] == pytest.approx(expected.delay_s[0, column], rel=1e-5)
            assert task["energy_j"] == pytest.approx(expected.energy_j[0, column], rel=1e-5)
            assert task["device_energy_j"] == pytest.approx(expected.device_energy_j[0, column], rel=1e-5)


def test_only_rsus_can_be_priced():
    with pytest.raises(ValueError, match="RSUs from 0 to 15"):
        on_sites(first_placement_request(), [16])


@given(st.integers(0, 10**6), st.integers(0, 6), st.integers(1, 3))
def test_optimal_offloading_is_that_of_brute_force_and_bounds_greedy(seed, tasks, servers):
    rng = np.random.default_rng(seed)
    alone = np.where(rng.random((tasks, servers)) < 0.2, np.inf, rng.random((tasks, servers)))
    prices = Prices(2 * rng.random(tasks), alone, rng.random((tasks, servers)) / 3)
    least = brute_force(prices)
    assert sum(costs_of(prices, optimal_targets(prices))) == pytest.approx(least)
    every_server = np.tile(np.arange(servers, dtype=np.int32), (tasks, 1))
    column, total = greedy_columns(prices, every_server, servers, selfish=False)
    assert total == pytest.approx(sum(costs_of(prices, column)))
    assert least - 1e-9 <= total <= prices.local.sum() + 1e-9


@pytest.mark.parametrize(("selfish", "columns", "total"), [(True, [0, 0], 6 + 6), (False, [0, -1], 3 + 7)])
def test_a_selfish_task_joins_a_server_though_it_costs_the_other_more_than_it_saves(selfish, columns, total):
    prices = Prices(local=np.array([10.0, 7]), alone=np.full((2, 1), 3.0), per_sharer=np.full((2, 1), 3.0))
    column, cost = greedy_columns(prices, np.zeros((2, 1), np.int32), 1, selfish)
    assert (column.tolist(), cost) == (columns, total)


def test_the_search_over_placements_is_that_of_brute_force():
    grid = {"sites__grid__columns": 3, "sites__grid__rows": 2}
    observation = first_placement_request(traffic__vehicles=4, **grid)
    search = Search(observation.system)
    costs = search.slot_costs(observation.moment, observation.tasks, observation.devices)
    prices = on_sites(observation, np.arange(6))
    for sites in itertools.product(range(6), repeat=3):
        assert costs[sites] == pytest.approx(brute_force(at(prices, sites)) / 4 if len(set(sites)) == 3 else np.inf)


def test_the_bound_is_the_best_of_all_plans_and_that_plan_attains_it_in_the_simulator():
    small = {"sites__grid": {"columns": 2, "rows": 2, "spacing_m": 500}, "placement__servers": 2}
    scenario = paper(steps=3, traffic__vehicles=3, traffic__speed_mps=100, placement__cost_per_m=1e-4, **small, **BOUND)
    placements = list(itertools.permutations(range(4), 2))

    def play(episodes, plan):
        request, results, slots = episodes.reset(1), [], []
        start = request.servers.site
        for sites in plan:
            slots.append(on_sites(request, np.arange(4)))
            episodes.step(np.array(sites))
            request, ended, _ = episodes.step(optimal_targets(at(slots[-1], sites)))
            results += ended
        return start, slots, [result.totals for result in results]

    with Episodes(scenario, ["placement", "offloading"]) as episodes:
        start, slots, totals = play(episodes, [(0, 1)] * 3)
        xy_m = episodes.world.system.site_xy_m
        least = [{sites: brute_force(at(prices, sites)) / 3 for sites in placements} for prices in slots]

        def cost(plan):
            moved_m = np.linalg.norm(np.diff(xy_m[np.array([start, *plan])], axis=0), axis=2).sum()
            return 1e-4 * moved_m + sum(slot[sites] for slot, sites in zip(least, plan, strict=True))

        best = min(itertools.product(placements, repeat=3), key=cost)
        assert len(set(best)) > 1
        assert sum(step["bound"] for step in totals) == pytest.approx(cost(best))
        assert sum(step["slot_cost"] for step in play(episodes, best)[2]) == pytest.approx(cost(best), rel=1e-5)


@pytest.mark.parametrize("agent", ["hkdmp", "hkdmp-plus", "kmeans-greedy", "static-placement", "exhaustive-placement"])
def test_no_agent_beats_the_bound_and_none_leaves_work_for_the_next_slot(agent):
    summary = summary_of(paper(agent, steps=30, traffic__vehicles=6, **BOUND))
    assert summary["success_rate"] == 1
    assert summary["metrics"]["bound"] < summary["metrics"]["slot_cost"] < 1.5 * summary["metrics"]["bound"]


def test_when_moving_is_free_the_best_of_each_slot_is_the_bound():
    metrics = summary_of(paper("exhaustive-placement", placement__cost_per_m=0, **BOUND))["metrics"]
    assert metrics["slot_cost"] == pytest.approx(metrics["bound"], rel=1e-5)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"traffic__vehicles": 15}, "at most 14 tasks"),
        ({"placement__servers": 5}, "4 servers"),
        ({"radio__fading": "rayleigh"}, "nothing random"),
        ({"radio__update_interval_s": 1}, "update_interval_s"),
        ({"workload__types__task__result_bits": 1e6}, "result_bits"),
        ({"compute__edge__cores": 2}, "cores"),
        ({"placement__downtime_s": 1}, "downtime_s"),
    ],
)
def test_the_search_refuses_what_it_cannot_solve_exactly(changes, cause):
    with pytest.raises(CosimError, match=cause):
        summary_of(paper("exhaustive-placement", **changes))


def test_kmeans_sends_each_server_to_the_nearer_crowd_and_shuns_a_failed_rsu():
    observation = first_placement_request(placement__servers=2)
    xy_m = observation.system.site_xy_m
    crowds = [xy_m[site] + offset for site in (0, 15) for offset in ((-30, 0), (30, 10), (0, 20))]
    observation = with_devices_at(observation, crowds)
    for current, expected in (([5, 10], [0, 15]), ([10, 5], [15, 0])):
        observation = observation._replace(servers=observation.servers.replace(site=np.array(current)))
        assert kmeans_proposal(observation).tolist() == expected
    observation = observation._replace(cells=observation.cells.replace(up=np.arange(16) != 15))
    assert kmeans_proposal(observation).tolist() in ([11, 0], [14, 0])


@pytest.mark.filterwarnings("ignore:One of the clusters is empty")
@given(st.integers(0, 1000), st.integers(1, 200), st.integers(1, 12))
def test_the_clusters_are_those_of_scipy(seed, devices, servers):
    rng = np.random.default_rng(seed)
    points_m, centres_m = 1000 * rng.random((devices, 2)), 1000 * rng.random((servers, 2))
    expected = kmeans2(points_m, centres_m, 5, minit="matrix")[0]
    assert _cluster_centres(*points_m.T.copy(), centres_m) == pytest.approx(expected)


def test_in_a_large_city_the_nearest_sites_give_the_estimate_of_all():
    grid = {"sites__grid": {"columns": 12, "rows": 12, "spacing_m": 200}, "traffic__area_m": [2400, 2400]}
    observation = first_placement_request(traffic__vehicles=150, placement__servers=48, **grid)
    tasks, devices = observation.tasks, observation.devices
    placements = np.stack([observation.servers.site, kmeans_proposal(observation)])
    ahead = estimate_placements(observation, placements)
    every_server = np.tile(np.arange(48, dtype=np.int32), (tasks.rows, 1))
    for sites, cost, distance_m in zip(placements, ahead.shared, ahead.distance_m, strict=True):
        total = greedy_columns(on_sites(observation, sites), every_server, 48, selfish=False)[1]
        assert cost == pytest.approx(total / tasks.rows, rel=1e-3)
        x_m, y_m = observation.system.site_xy_m[sites].T[..., None]
        assert distance_m == pytest.approx(np.hypot(x_m - devices.x_m, y_m - devices.y_m).min(0).mean())


def test_two_centres_beside_one_rsu_get_different_ones_at_the_least_distance():
    rsu_xy_m = np.array([[0.0, 0], [100, 0], [500, 0]])
    assert distinct_sites(np.array([[10.0, 0], [-10, 0]]), rsu_xy_m).tolist() == [1, 0]


@given(st.integers(0, 1000), st.integers(1, 16), st.integers(0, 5))
def test_every_proposal_is_a_valid_placement(seed, servers, devices):
    observation = first_placement_request(placement__servers=servers)
    observation = observation._replace(devices=observation.devices.take(np.arange(devices)))
    up = np.random.default_rng(seed).random(16) < 0.7
    observation = observation._replace(cells=observation.cells.replace(up=up))
    for sites in (kmeans_proposal(observation), *single_moves(observation, seed)):
        assert len(set(sites.tolist()) & set(range(16))) == servers
