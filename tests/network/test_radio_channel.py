import numpy as np
import pytest
from cosim_network.radio.channel import Channel
from scipy import stats

from cosim_network.radio.interference import colour
from cosim_network.radio.path_loss import MODELS, Paths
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


def channel(rsus, stations=(), *, ring=(), seed=0, own=None, **fields):
    is_station = np.arange(len(rsus) + len(stations)) >= len(rsus)
    starts = np.array([0, len(ring)] if ring else [0])
    vertices_m = np.array(ring, float).reshape(-1, 2)
    return Channel(RadioSettings(**fields), [*rsus, *stations], is_station, vertices_m, starts, seed, own)


def update(radio, xy_m, step=0, *, device=None, radiated_w=0.0, off=()):
    x_m, y_m = np.array(xy_m, float).reshape(-1, 2).T.copy()
    device = np.array(range(len(x_m)) if device is None else device, np.int32)
    site_on = ~np.isin(np.arange(len(radio.bandwidth_hz)), off)
    return radio.update(step, device, device.astype(np.uint64), x_m, y_m, radiated_w + 0 * x_m, site_on)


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
    assert links.distance_m.tolist() == [[100, 1000]]
    assert all(array.flags.c_contiguous for array in links)


def test_spectral_efficiency_is_capped():
    links = update(channel([(0, 0)], max_spectral_efficiency_bps_hz=6), (10, 0))
    assert links.rate_bps[0, 0] == links.downlink_bps[0] == 120e6


def test_the_base_station_serves_only_where_no_rsu_does():
    links = update(channel([(0, 0), (900, 0)], [(190, 0)]), [(190, 0), (201, 0), (5000, 0)])
    assert links.site.tolist() == [[0, 1, 2], [0, 1, 2], [1, 0, 2]]
    assert links.serving.tolist() == links.serving_site.tolist() == [0, 2, -1]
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
    assert update(radio, (0, 0), off=[0, 1, 2]).serving.tolist() == [-1]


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
    assert all(at.site[0, at.serving[0]] == at.serving_site[0] for at in steps)
    assert all(at.rate_bps[0, at.serving[0]] > 0 for at in steps)


def test_devices_are_remembered_by_id_until_they_leave():
    radio = channel([(0, 0), (1000, 0)])
    update(radio, [(0, 0), (1000, 0)], device=[2**30, 0])
    assert update(radio, [(0, 0)] * 3, device=[0, 2**20, 2**30]).previous_site.tolist() == [1, -1, 0]
    update(radio, (0, 0), device=[0])
    assert update(radio, [(0, 0)] * 2, device=[0, 2**30]).previous_site.tolist() == [0, -1]


def test_a_building_costs_walls_or_the_blocked_formula_but_never_both():
    xy_m = [(100, 0), (-100, 0)]
    free = update(channel([(0, 0)], ring=BLOCK, line_of_sight="buildings"), xy_m)
    assert loss_db(free) - formula_db("friis", 100) == pytest.approx([2 * 9 + 20 * 0.4, 0])
    umi = update(channel([(0, 0)], ring=BLOCK, line_of_sight="buildings", path_loss="tr38901_umi"), xy_m)
    assert loss_db(umi) == pytest.approx(formula_db("tr38901_umi", [100, 100], np.array([False, True])))


def test_a_mast_sees_over_the_roof_it_stands_on():
    radio = channel([], [(50, 0)], ring=BLOCK, line_of_sight="buildings", path_loss="tr38901_uma")
    expected_db = formula_db("tr38901_uma", [100, 15], np.array([True, False]), site_m=25)
    assert loss_db(update(radio, [(150, 0), (65, 0)])) == pytest.approx(expected_db)


@pytest.mark.parametrize("line_of_sight", ["probability", "buildings"])
@pytest.mark.parametrize("name, decay_m", [("tr38901_umi", 36), ("tr38901_uma", 63)])
def test_line_of_sight_has_the_standards_probability(name, decay_m, line_of_sight):
    site_xy_m = np.column_stack([np.arange(4000) * 1000.0, np.zeros(4000)])
    radio = channel(site_xy_m, path_loss=name, line_of_sight=line_of_sight)

    def clear(ground_m, step=0):
        found_db = loss_db(update(radio, site_xy_m + np.array([0, ground_m]), step))
        return np.isclose(found_db, formula_db(name, ground_m))

    assert clear(17).all()
    for ground_m in (30, 80, 190):
        chance = 18 / ground_m + (1 - 18 / ground_m) * np.exp(-ground_m / decay_m)
        assert stats.binomtest(clear(ground_m).sum(), 4000, chance).pvalue > 0.001
    assert (clear(80, step=1) == clear(80, step=2)).all()
    assert (clear(80) == clear(81)).mean() > 0.97


@pytest.mark.parametrize(
    "fields, x_m, sigma_db, decorrelation_m",
    [
        ({"path_loss": "tr38901_umi"}, -100, 4, 10),
        ({"path_loss": "tr38901_umi"}, 100, 7.82, 13),
        ({"path_loss": "tr38901_uma"}, 100, 6, 50),
        ({"path_loss": "friis", "shadowing_sigma_db": 8, "shadowing_decorrelation_m": 30}, -100, 8, 30),
    ],
)
def test_shadowing_is_normal_and_decays_with_distance_moved(fields, x_m, sigma_db, decorrelation_m):
    radio = channel([(0, 0), (0, 0)], ring=BLOCK, line_of_sight="buildings", shadowing=True, **fields)
    moves_m = [0, 0, 5, 10, 20]
    steps = [update(radio, crowd(x_m + moved_m), step) for step, moved_m in enumerate(moves_m)]
    first_db = loss_db(steps[0])
    assert (loss_db(steps[1]) == first_db).all()
    for moved_m, links in zip(moves_m, steps, strict=True):
        shadow_db = loss_db(links) - formula_db(fields["path_loss"], abs(x_m + moved_m), x_m < 0)
        assert stats.kstest(shadow_db / sigma_db, "norm").pvalue > 0.001
        correlation = np.corrcoef(first_db, shadow_db)[0, 1]
        assert correlation == pytest.approx(np.exp(-moved_m / decorrelation_m), abs=0.025)
    assert abs(np.corrcoef(first_db, loss_db(steps[0], 1))[0, 1]) < 0.025


@pytest.mark.parametrize("fading, x_m, k", [("rayleigh", -100, 0), ("rician", -100, 10), ("rician", 100, 0)])
def test_fading_has_its_distribution_and_is_independent(fading, x_m, k):
    world = {"ring": BLOCK, "line_of_sight": "buildings", "rician_k_db": 10}
    mean = update(channel([(0, 0), (0, 0)], **world), crowd(x_m))
    radio = channel([(0, 0), (0, 0)], fading=fading, **world)
    now, later = (update(radio, crowd(x_m), step) for step in (0, 1))
    power = now.sinr[:, 0] / mean.sinr[:, 0]
    assert stats.kstest(np.sqrt(2 * (k + 1) * power), stats.rice(np.sqrt(2 * k)).cdf).pvalue > 0.001
    for other in (later.sinr[:, 0], now.sinr[:, 1], np.roll(power, 1)):
        assert abs(np.corrcoef(power, other)[0, 1]) < 0.025
    assert (later.serving == mean.serving).all()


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


def interference_w(radio, xy_m, radiated_w, step, off=()):
    """What each site receives, read from the drop in its links' SINR, and the links without it."""
    quiet, loud = (update(radio, xy_m, step, radiated_w=w, off=off) for w in (0.0, radiated_w))
    heard = quiet.sinr > 0
    received_w = np.full(len(radio.bandwidth_hz), np.nan)
    received_w[quiet.site[heard]] = NOISE_W * (quiet.sinr[heard] / loud.sinr[heard] - 1)
    return received_w, quiet


@pytest.mark.parametrize("rsus, channels, name", [(5, 1, "friis"), (40, 1, "friis"), (40, 3, "tr38901_umi")])
def test_interference_equals_the_sum_over_all_devices(rsus, channels, name):
    rng = np.random.default_rng(0)
    site_xy_m, xy_m = rng.uniform(0, 1500, (rsus, 2)), rng.uniform(0, 1500, (1000, 2))
    radiated_w = rng.exponential(0.01, 1000) * (rng.random(1000) < 0.7)
    fields = {"reuse_channels": channels, "path_loss": name, "antenna_gain_db": 10, "links": 2}
    radio = channel(site_xy_m, [(700, 700)], interference=True, **fields)
    found_w, links = zip(*(interference_w(radio, xy_m, radiated_w, i, [0]) for i in range(200)), strict=True)

    cell = links[0].serving_site[:, None]
    band = np.append(colour(site_xy_m, np.arange(rsus), channels), -1)
    disturbs = (band[cell] == band[:rsus]) & (cell != np.arange(rsus))
    gain = 10 * 10 ** (-formula_db(name, np.linalg.norm(xy_m[:, None] - site_xy_m, axis=2)) / 10)
    expected_w = radiated_w @ (disturbs * gain)
    assert expected_w.min() > NOISE_W
    found_w = np.array(found_w)
    assert (found_w[:, -1] == 0).all()
    # Far cells are sampled: close in each step, and right on average. With five cells none is far.
    error = found_w[:, 1:-1] / expected_w[1:] - 1
    assert np.median(abs(error)) < (1e-9 if rsus == 5 else 0.05)
    assert (abs(error.mean(axis=0)) < 4 * stats.sem(error) + 1e-9).all()


def test_interference_includes_shadowing_whether_or_not_the_path_is_a_link():
    xy_m = np.vstack([crowd(-10), [(1000, 0)]])
    mean_w = CROWD * 1e-6 * 10 ** (-formula_db("friis", 1010) / 10) * stats.lognorm(0.4 * np.log(10)).mean()
    for range_m in (200, 2000):
        fields = {"interference": True, "reuse_channels": 1, "shadowing": True, "rsu_range_m": range_m}
        received_w, _ = interference_w(channel([(0, 0), (1000, 0)], **fields), xy_m, 1e-6, 0)
        assert received_w[1] / mean_w == pytest.approx(1, rel=0.03)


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
        (lambda paths: paths.distance_m * np.nan, "returned nan at 100.1 m"),
        (lambda paths: -paths.distance_m, "0 dB or more"),
        (None, "not built in"),
    ],
)
def test_a_users_wrong_path_loss_is_named(own, message):
    with pytest.raises(ValueError, match=message):
        update(channel([(0, 0)], own=own, path_loss="mine.py:own"), (100, 0))
