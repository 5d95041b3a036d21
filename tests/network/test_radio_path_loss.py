import numpy as np
import pytest
from pydantic import ValidationError

from cosim_network.radio.path_loss import MODELS, Paths, log_distance
from cosim_network.radio.settings import RadioSettings

LONG_M = [10, 100, 1000, 5000]
SHORT_M = [10, 100, 1000]

# model, line of sight, frequency, site height, device height, ground distances, losses
REFERENCE = [
    # ns-3 at 140646449, src/propagation/test/three-gpp-propagation-loss-model-test-suite.cc
    ("tr38901_umi", True, 5e9, 10, 1.5, LONG_M, [69.8591, 88.4122, 119.3114, 147.2696]),
    ("tr38901_umi", False, 5e9, 10, 1.5, LONG_M, [76.7563, 107.9432, 143.1886, 167.8617]),
    ("tr38901_uma", True, 5e9, 25, 1.5, LONG_M, [72.9380, 86.2362, 109.7252, 137.6794]),
    ("tr38901_uma", False, 5e9, 25, 1.5, LONG_M, [82.5131, 106.1356, 144.7641, 172.0753]),
    ("tr37885_urban", True, 5e9, 1.6, 1.6, SHORT_M, [68.1913, 84.8913, 101.5913]),
    ("tr37885_urban", False, 5e9, 1.6, 1.6, SHORT_M, [80.0605, 110.0605, 140.0605]),
    ("tr37885_highway", True, 5e9, 1.6, 1.6, SHORT_M, [66.3794, 86.3794, 106.3794]),
    ("tr37885_highway", False, 5e9, 1.6, 1.6, SHORT_M, [80.0605, 110.0605, 140.0605]),
    # ns-3 at 140646449, src/propagation/test/propagation-loss-model-test-suite.cc
    ("friis", True, 2398339664, 0, 0, [100, 500, 1000, 2000], [80.0460, 94.0254, 100.0460, 106.0666]),
    # Veins at 6571085f, subprojects/veins_catch/src/SimplePathlossModel.cc and TwoRayInterferenceModel.cc
    ("friis", True, 5.9e9, 2, 2, [2, 5, 10, 100], [53.8855, 61.8449, 67.8675, 87.8675]),
    ("two_ray", True, 2.4e9, 2, 2, [10, 100], [60.1960, 76.9212]),
]


def paths(ground_m, clear=True, frequency_hz=5.9e9, site_m=1.5, device_m=1.5):
    ground_m = np.array(ground_m, float)
    distance_m = np.hypot(ground_m, site_m - device_m)
    return Paths(distance_m, ground_m, np.full(len(ground_m), clear), site_m, device_m, frequency_hz)


@pytest.mark.parametrize("name, clear, frequency_hz, site_m, device_m, ground_m, expected_db", REFERENCE)
def test_loss_equals_ns3_and_veins(name, clear, frequency_hz, site_m, device_m, ground_m, expected_db):
    loss_db = MODELS[name].loss_db(paths(ground_m, clear, frequency_hz, site_m, device_m))
    assert loss_db == pytest.approx(expected_db, abs=0.01)


def test_log_distance_starts_from_its_reference():
    assert log_distance(paths([1, 100]), exponent=3, reference_loss_db=40) == pytest.approx([40, 100])
    assert log_distance(paths([1, 10]), exponent=3) == pytest.approx([47.865, 77.865], abs=0.001)


def test_two_rays_fall_with_the_fourth_power_far_away():
    plane_earth_db = 40 * np.log10(2e5) - 20 * np.log10(5 * 1.5)
    assert MODELS["two_ray"].loss_db(paths([2e5], site_m=5)) == pytest.approx([plane_earth_db], abs=0.1)


@pytest.mark.parametrize("name", MODELS)
def test_loss_is_finite_right_under_the_antenna(name):
    assert 40 < MODELS[name].loss_db(paths([0], site_m=5))[0] < 80


@pytest.mark.parametrize(
    "fields, message",
    [
        ({"path_loss": "umi"}, "tr38901_umi"),
        ({"base_station_path_loss": "free"}, "unknown path loss 'free'"),
        ({"interference": True, "sharing": "dedicated"}, "do not interfere"),
        ({"path_loss": "tr38901_umi", "device_height_m": 1}, "above 1 m"),
        ({"base_station_path_loss": "two_ray", "base_station_height_m": 0}, "base_station_height_m"),
        ({"line_of_sight": "probability"}, "formula for blocked paths"),
    ],
)
def test_settings_that_make_no_sense_are_refused(fields, message):
    with pytest.raises(ValidationError, match=message):
        RadioSettings(**fields)
