from types import SimpleNamespace

import numpy as np
import pytest
from scipy import integrate, stats

from cosim_network.compiling import entry
from cosim_network.radio.association import update_links
from cosim_network.radio.building import RadioPlan, Terrain, add_terminals
from cosim_network.radio.interference import colour
from cosim_network.radio.path_loss import MODELS, Paths
from cosim_network.radio.propagation import SHADOW_LEVELS_PER_SIGMA
from cosim_network.radio.rates import downlink_bps, faded_db, uplink_bps
from cosim_network.radio.settings import RadioSettings

NOISE_W = 10 ** ((-174 + 5 - 30) / 10) * 20e6
CITY = {
    "path_loss": "tr38901_umi",
    "base_station_path_loss": "tr38901_uma",
    "line_of_sight": "probability",
    "shadowing": True,
    "fading": "rician",
    "interference": True,
    "handover_hysteresis_db": 3,
}
BLOCK = [(40, -50), (60, -50), (60, 50), (40, 50), (40, -50)]
CROWD = 20_000


def channel(rsus, stations=(), *, ring=(), roof_m=np.nan, seed=0, own=None, block_s=0, **fields):
    is_station = np.arange(len(rsus) + len(stations)) >= len(rsus)
    starts = np.array([0, len(ring)] if ring else [0])
    terrain = Terrain(
        [*rsus, *stations], is_station, np.nan, np.nan, np.array(ring, float).reshape(-1, 2), starts, roof_m
    )
    radio = RadioPlan(RadioSettings(**fields), terrain, block_s, (own, None, None, None)).radio(seed)
    add_terminals(radio, 0, np.arange(CROWD if len(radio.found) < 100 else 1, dtype=np.uint64))
    return radio


@entry
def read_links(radio, sinr, rate_bps, down_bps):
    for row, device in enumerate(radio.present):
        down_bps[row] = downlink_bps(radio, device)
        for column, link in enumerate(radio.links[device]):
            if link.site >= 0:
                sinr[row, column] = 10 ** (
                    (radio.sites[link.site].lossless_sinr_db - faded_db(radio, device, link)) / 10
                )
                rate_bps[row, column] = uplink_bps(radio, device, column, 0.0)


def update(radio, xy_m, time_s=0, *, device=None, radiated_w=0.0, off=()):
    """Put devices at these places, after they have sent at this power to their site. The held RSU is left out."""
    x_m, y_m = np.array(xy_m, float).reshape(-1, 2).T
    radio.present = device = np.array(range(len(x_m)) if device is None else device, np.int32)
    terminals, radio.search_again = radio.terminals, True
    terminals["x_m"][device], terminals["y_m"][device] = x_m, y_m
    terminals["radiated_to"][device] = terminals["site"][device]
    terminals["radiated_j"][device] = radiated_w * (time_s - radio.now_s) * (terminals["site"][device] >= 0)
    radio.site_on = ~np.isin(np.arange(len(radio.sites)), off)
    update_links(radio, float(time_s))
    (sinr, rate_bps), down_bps = np.zeros((2, len(device), len(radio.found))), np.zeros(len(device))
    read_links(radio, sinr, rate_bps, down_bps)
    site, sinr, rate_bps = (np.delete(each, -2, axis=1) for each in (radio.links["site"][device], sinr, rate_bps))
    own = terminals[device]
    return SimpleNamespace(
        site=site, sinr=sinr, rate_bps=rate_bps, downlink_bps=down_bps, serving_site=own["site"],
        previous_site=own["previous_site"],
    )  # fmt: skip


def loss_db(links, column=0):
    return 10 * np.log10(0.2 / NOISE_W / links.sinr[:, column])


def formula_db(name, ground_m, clear=True, site_m=5.0):
    ground_m = np.array(ground_m, float)
    return MODELS[name].loss_db(Paths(np.hypot(ground_m, site_m - 1.5), ground_m, clear, site_m, 1.5, 5.9e9))


def crowd(x_m):
    return np.tile([x_m, 0.0], (CROWD, 1))


def test_link_budget_by_hand():
    # 23.01 dBm + 3 dB - 87.865 dB against noise of -95.99 dBm, and 10 dB less noise in a tenth of the band.
    heights = {"rsu_height_m": 1.5, "base_station_height_m": 1.5}
    radio = channel([(100, 0)], [(0, 1000)], antenna_gain_db=3, base_station_bandwidth_hz=2e6, **heights)
    links = update(radio, (0, 0))
    snr = 10 ** (np.array([34.135, 24.135]) / 10)
    assert links.sinr[0] == pytest.approx(snr, rel=1e-3)
    assert links.rate_bps[0] == pytest.approx([20e6, 2e6] * np.log2(1 + snr), rel=1e-4)
    assert links.downlink_bps == pytest.approx([20e6 * np.log2(1 + 5 * snr[0])], rel=1e-4)


@pytest.mark.parametrize("name", [name for name in MODELS if name != "log_distance"])
def test_the_tabulated_loss_is_the_formulas(name):
    ground_m = np.geomspace(0.1, 5000, 4000)
    links = update(channel([(0, 0)], path_loss=name, rsu_range_m=5001), np.column_stack([ground_m, 0 * ground_m]))
    assert abs(loss_db(links) - formula_db(name, ground_m)).max() < (0.05 if name == "two_ray" else 0.002)


def test_spectral_efficiency_is_capped():
    links = update(channel([(0, 0)], max_spectral_efficiency_bps_hz=6), (10, 0))
    assert links.rate_bps[0, 0] == links.downlink_bps[0] == 120e6
    factors = {"uplink_efficiency": 0.4, "downlink_efficiency": 0.6}
    links = update(channel([(0, 0)], max_spectral_efficiency_bps_hz=6, **factors), (10, 0))
    assert [links.rate_bps[0, 0], links.downlink_bps[0]] == pytest.approx([48e6, 72e6])


def test_the_base_station_serves_only_where_no_rsu_does():
    links = update(channel([(0, 0), (900, 0)], [(190, 0)]), [(190, 0), (201, 0), (5000, 0)])
    assert links.site.tolist() == [[0, 1, 2], [0, 1, 2], [1, 0, 2]]
    assert links.serving_site.tolist() == [0, 2, -1]
    assert (links.rate_bps > 0).tolist() == [[True, False, True], [False, False, True], [False] * 3]
    assert links.downlink_bps[2] == 0


def test_a_weak_link_is_unusable():
    links = update(channel([(0, 0)], min_snr_db=31), [(95, 0), (105, 0)])
    assert links.serving_site.tolist() == [0, -1]
    assert links.rate_bps[1, 0] == 0 < links.sinr[1, 0]


def test_a_site_that_is_off_gives_way_to_the_next():
    radio = channel([(10, 0), (20, 0), (30, 0)], links=2, handover_hysteresis_db=50)
    assert update(radio, (0, 0)).site.tolist() == [[0, 1, -1]]
    links = update(radio, (0, 0), off=[0])
    assert links.site.tolist() == [[1, 2, -1]]
    assert (links.previous_site[0], links.serving_site[0]) == (0, 1)
    assert update(radio, (0, 0), off=[0, 1, 2]).serving_site.tolist() == [-1]


def test_no_devices_no_rsus_or_no_sites():
    assert update(channel([(0, 0), (99, 0)], reuse_channels=1, **CITY), []).site.shape == (0, 3)
    assert update(channel([], [(0, 0)], **CITY), (10, 0)).serving_site.tolist() == [0]
    assert update(channel([], **CITY), (10, 0)).site.tolist() == [[-1]]


@pytest.mark.parametrize("links", [1, 4])
@pytest.mark.parametrize("hysteresis_db, switch_m", [(0, 101), (6, 134)])
def test_handover_waits_for_the_hysteresis(links, hysteresis_db, switch_m):
    # In free space 6 dB is a distance ratio of 1.995, which 133.2 m from one site and 66.8 m have.
    radio = channel([(0, 0), (200, 0)], links=links, handover_hysteresis_db=hysteresis_db, rsu_height_m=1.5)
    there_and_back_m = [*range(200), *range(200, 0, -1)]
    steps = [update(radio, (x_m, 0), step) for step, x_m in enumerate(there_and_back_m)]
    changes = [x_m for x_m, at in zip(there_and_back_m, steps, strict=True) if at.serving_site != at.previous_site]
    assert changes == [0, switch_m, 200 - switch_m]
    assert all(at.downlink_bps[0] > 0 for at in steps)


@pytest.mark.parametrize("interval_s", [0.1, 0.01])
@pytest.mark.parametrize(
    ("filter_s", "trigger_s", "handover_s"), [(0, 0.64, 0.64), (2, 0, 2 * np.log(2)), (2, 0.5, 1.886)]
)
def test_handover_waits_for_the_filter_and_the_trigger_whatever_the_clock(interval_s, filter_s, trigger_s, handover_s):
    # After a jump to the mirror place, the two filtered strengths cross when each has gone half its way.
    radio = channel([(0, 0), (200, 0)], handover_filter_s=filter_s, handover_trigger_s=trigger_s)
    update(radio, (50, 0))
    times_s = np.arange(1, 3 / interval_s) * interval_s
    first_s = next(time_s for time_s in times_s if update(radio, (150, 0), time_s).serving_site[0] == 1)
    assert handover_s <= first_s <= handover_s + 2 * interval_s


def test_a_building_costs_walls_or_the_blocked_formula_but_never_both():
    xy_m = [(100, 0), (-100, 0)]
    free = update(channel([(0, 0)], ring=BLOCK, line_of_sight="buildings"), xy_m)
    assert loss_db(free) - formula_db("friis", 100) == pytest.approx([2 * 9 + 20 * 0.4, 0], abs=1e-4)
    umi = update(channel([(0, 0)], ring=BLOCK, line_of_sight="buildings", path_loss="tr38901_umi"), xy_m)
    assert loss_db(umi) == pytest.approx(formula_db("tr38901_umi", [100, 100], np.array([False, True])))


def test_a_mast_sees_over_the_roof_it_stands_on():
    radio = channel([], [(50, 0)], ring=BLOCK, line_of_sight="buildings", path_loss="tr38901_uma")
    expected_db = formula_db("tr38901_uma", [100, 14], np.array([True, False]), site_m=25)
    assert loss_db(update(radio, [(150, 0), (64, 0)])) == pytest.approx(expected_db)


def test_a_path_clears_a_building_by_its_own_height():
    # From 1.5 m at x = 100 to 25 m at x = 0, the path meets the wall at x = 60 at a height of 10.9 m.
    for roof_m, clear in ((10.8, True), (11, False)):
        radio = channel([], [(0, 0)], ring=BLOCK, roof_m=roof_m, line_of_sight="buildings", path_loss="tr38901_uma")
        assert loss_db(update(radio, (100, 0))) == pytest.approx(formula_db("tr38901_uma", [100], clear, site_m=25))


@pytest.mark.parametrize("line_of_sight", ["probability", "buildings"])
@pytest.mark.parametrize("name, decay_m", [("tr38901_umi", 36), ("tr38901_uma", 63)])
def test_line_of_sight_has_the_standards_probability(name, decay_m, line_of_sight):
    site_xy_m = np.column_stack([np.arange(4000) * 1000.0, np.zeros(4000)])
    radio = channel(site_xy_m, path_loss=name, line_of_sight=line_of_sight)

    def clear(ground_m, step=0):
        found_db = loss_db(update(radio, site_xy_m + np.array([0, ground_m]), step))
        return np.isclose(found_db, formula_db(name, ground_m))

    assert clear(16).all()
    for ground_m in (30, 80, 190):
        chance = 18 / ground_m + (1 - 18 / ground_m) * np.exp(-ground_m / decay_m)
        assert stats.binomtest(clear(ground_m).sum(), 4000, chance).pvalue > 0.001
    assert (clear(80, step=1) == clear(80, step=2)).all()
    assert (clear(80) == clear(82)).mean() > 0.97**2  # the next tile is 2 m away


@pytest.mark.parametrize(
    "fields, x_m, sigma_db, decorrelation_m",
    [
        ({"path_loss": "tr38901_umi"}, -100, 4, 10),
        ({"path_loss": "tr38901_umi"}, 100, 7.82, 13),
        ({"path_loss": "tr38901_uma"}, 100, 6, 50),
        ({"path_loss": "friis", "shadowing_sigma_db": 8, "shadowing_decorrelation_m": 30}, -100, 8, 30),
    ],
)
def test_shadowing_is_a_normal_field_whose_correlation_decays_with_distance(fields, x_m, sigma_db, decorrelation_m):
    # Sites on one spot have independent fields, so 4000 of them are 4000 draws.
    radio = channel([(0, 0)] * 4000, ring=BLOCK, line_of_sight="buildings", shadowing=True, links=4000, **fields)

    def shadow_db(moved_m):
        found_db = 10 * np.log10(0.2 / NOISE_W / update(radio, (x_m + moved_m, 0)).sinr[0, :-1])
        return found_db - formula_db(fields["path_loss"], abs(x_m + moved_m), x_m < 0)

    first_db = shadow_db(0)
    for moved_m in (6, 10, 20):
        within_level = np.random.default_rng(moved_m).uniform(-0.5, 0.5, 4000) / SHADOW_LEVELS_PER_SIGMA
        assert stats.kstest(shadow_db(moved_m) / sigma_db + within_level, "norm").pvalue > 0.001
        correlation = np.corrcoef(first_db, shadow_db(moved_m))[0, 1]
        assert correlation == pytest.approx(np.exp(-moved_m / decorrelation_m), abs=0.05)
    assert (shadow_db(0) == first_db).all()
    assert abs(np.corrcoef(first_db[1:], first_db[:-1])[0, 1]) < 0.05


@pytest.mark.parametrize("fading, x_m, k", [("rayleigh", -100, 0), ("rician", -100, 10), ("rician", 100, 0)])
def test_the_rate_is_the_mean_over_the_fading(fading, x_m, k):
    world = {"ring": BLOCK, "line_of_sight": "buildings", "max_spectral_efficiency_bps_hz": 7.4, "min_snr_db": -10}
    links = update(channel([(0, 0)], fading=fading, rician_k_db=10, device_power_w=0.05, **world), (x_m, 0))
    sinr, power = links.sinr[0, 0], stats.ncx2(2, 2 * k, scale=1 / (2 * k + 2))
    mean = integrate.quad(lambda gain: min(np.log2(1 + sinr * gain), 7.4) * power.pdf(gain), 0.1 / sinr, 20, limit=200)
    assert links.rate_bps[0, 0] == pytest.approx(20e6 * mean[0], rel=1e-3)


@pytest.mark.parametrize("fading, x_m, k", [("rayleigh", -100, 0), ("rician", -100, 10), ("rician", 100, 0)])
def test_block_fading_has_its_distribution_and_is_independent(fading, x_m, k):
    world = {"ring": BLOCK, "line_of_sight": "buildings", "rician_k_db": 10}
    mean = update(channel([(0, 0), (0, 0)], **world), crowd(x_m))
    radio = channel([(0, 0), (0, 0)], fading=fading, block_s=1, **world)
    now, later = (update(radio, crowd(x_m), step) for step in (0, 1))
    power = now.sinr[:, 0] / mean.sinr[:, 0]
    assert stats.kstest(np.sqrt(2 * (k + 1) * power), stats.rice(np.sqrt(2 * k)).cdf).pvalue > 0.001
    for other in (later.sinr[:, 0], now.sinr[:, 1], np.roll(power, 1)):
        assert abs(np.corrcoef(power, other)[0, 1]) < 0.025
    assert (later.serving_site == mean.serving_site).all()
    assert (update(radio, crowd(x_m), 1.9).sinr == later.sinr).all()


def test_draws_depend_on_the_seed_but_not_on_row_order_or_other_devices():
    rng = np.random.default_rng(0)
    rsus, walk_m = rng.uniform(0, 900, (30, 2)), rng.uniform(0, 900, (200, 2)) + rng.normal(0, 9, (3, 200, 2))

    def sinr(seed, rows, radiated_w):
        radio = channel(rsus, [(400, 400)], seed=seed, **CITY)
        steps = [update(radio, at[rows], i, device=rows, radiated_w=radiated_w) for i, at in enumerate(walk_m)]
        return steps[-1].sinr

    everyone, shuffled = np.arange(200), rng.permutation(200)
    np.testing.assert_allclose(sinr(1, everyone, 0.1)[shuffled], sinr(1, shuffled, 0.1))
    np.testing.assert_array_equal(sinr(1, everyone, 0)[shuffled[:9]], sinr(1, shuffled[:9], 0))
    assert (sinr(1, everyone, 0) != sinr(2, everyone, 0)).mean() > 0.5


@pytest.mark.parametrize("rsus, channels, name", [(5, 1, "friis"), (40, 1, "friis"), (40, 3, "tr38901_umi")])
def test_interference_equals_the_sum_over_all_devices(rsus, channels, name):
    rng = np.random.default_rng(0)
    site_xy_m, xy_m = rng.uniform(0, 1500, (rsus, 2)), 2 * rng.integers(0, 750, (1000, 2))
    radiated_w = rng.exponential(0.01, 1000) * (rng.random(1000) < 0.7)
    fields = {"reuse_channels": channels, "path_loss": name, "antenna_gain_db": 10, "links": 2, "min_snr_db": None}
    radio = channel(site_xy_m, [(700, 700)], interference=True, interference_window_s=1e-3, **fields)
    cell, found_w = update(radio, xy_m, off=[0]).serving_site[:, None], []
    for time_s in range(1, 201):
        update(radio, xy_m, time_s, radiated_w=radiated_w, off=[0])
        found_w.append(radio.sites["interference_w"].copy())

    band = np.append(colour(site_xy_m, np.arange(rsus), channels), -1)
    disturbs = (band[cell] == band[:rsus]) & (cell != np.arange(rsus))
    gain = 10 * 10 ** (-formula_db(name, np.linalg.norm(xy_m[:, None] - site_xy_m, axis=2)) / 10)
    expected_w = radiated_w @ (disturbs * gain)
    assert expected_w.min() > NOISE_W
    found_w = np.array(found_w)
    assert (found_w[:, -1] == 0).all()
    # Far cells are sampled: close in each update, and right on average. With five cells none is far.
    error = found_w[:, 1:-1] / expected_w[1:] - 1
    assert np.median(abs(error)) < (1e-5 if rsus == 5 else 0.05)
    assert (abs(error.mean(axis=0)) < 4 * stats.sem(error) + 1e-5).all()


@pytest.mark.parametrize("interval_s", [0.5, 0.05])
def test_interference_fades_over_its_window_and_makes_links_unusable(interval_s):
    radio = channel([(0, 0), (300, 0)], interference=True, reuse_channels=1, interference_window_s=2, rsu_height_m=1.5)
    xy_m, sent_w = [(140, 0), (490, 0)], np.array([2.0, 0])
    assert update(radio, xy_m).serving_site.tolist() == [0, 1]
    for tick in range(1, round(40 / interval_s) + 1):
        links = update(radio, xy_m, tick * interval_s, radiated_w=sent_w)
    heard_w = 2 * 10 ** (-formula_db("friis", 160, site_m=1.5) / 10)
    assert radio.sites["interference_w"][1] == pytest.approx(heard_w, rel=1e-4)
    assert links.serving_site.tolist() == [0, -1] and links.rate_bps[1, 0] == 0  # 11.5 dB below the interference
    for tick in range(1, round(4 / interval_s) + 1):
        links = update(radio, xy_m, 40 + tick * interval_s)
    assert radio.sites["interference_w"][1] == pytest.approx(heard_w * np.exp(-2), rel=1e-4)
    assert links.serving_site.tolist() == [0, 1]


def test_a_users_path_loss_sees_each_kind_of_site():
    def own(paths):
        return 50 + paths.site_height_m + 0.1 * paths.ground_m + 7 * ~paths.line_of_sight

    fields = {"path_loss": "mine.py:own", "line_of_sight": "buildings"}
    links = update(channel([(0, 0)], [(300, 0)], ring=BLOCK, own=own, **fields), (100, 0))
    assert [loss_db(links, 0)[0], loss_db(links, 1)[0]] == pytest.approx([72, 95])


@pytest.mark.parametrize(
    "own, message",
    [
        (lambda paths: 80.0, "shape"),
        (lambda paths: None, "for each path"),
        (lambda paths: paths.distance_m * np.nan, "returned nan at 3.5 m"),
        (lambda paths: -paths.distance_m, "0 dB or more"),
        (None, "not built in"),
    ],
)
def test_a_users_wrong_path_loss_is_named(own, message):
    with pytest.raises(ValueError, match=message):
        update(channel([(0, 0)], own=own, path_loss="mine.py:own"), (100, 0))
