"""`cosim.estimate` against the kernel."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cosim
from by_hand import answering, by_id, once
from cosim.loop.simulation import Simulation
from cosim.loop.team import Team
from cosim.loop.world import World

OWN_LOSS = """
import numpy as np

def street(paths):
    return 45 + 24 * np.log10(paths.distance_m) + 6 * ~paths.line_of_sight
"""


@pytest.fixture(scope="module")
def own_loss(tmp_path_factory):
    file = tmp_path_factory.mktemp("radio") / "street.py"
    file.write_text(OWN_LOSS)
    return f"{file}:street"


def random_scenario(rng, own_loss):
    def pick(*values):
        return values[rng.integers(len(values))]

    def cpu(scale_hz):
        return {
            "cpu_hz": (scale_hz * rng.uniform(0.5, 2, 3)).tolist(),
            "kappa": pick(1e-27, 3e-29),
            "cores": pick(1, 3),
        }

    path_loss = pick("friis", "tr38901_umi", own_loss)
    kind = once(size_bits=pick(0, [1e5, 5e6]), cycles=[1e7, 1e9], result_bits=pick(0, [1e5, 2e7]))
    services = {"count": 4, "zipf": 0, "room_bits": rng.choice([0, 6e7, 1e8], 5).tolist(), "stateful_share": pick(0, 1)}
    return {
        "map": None,
        "steps": 1,
        "drain_s": 1e5,
        "traffic": {"mobility": "random_direction", "vehicles": 8, "speed_mps": 0, "area_m": [300, 200]},
        "sites": {"grid": {"columns": 3, "rows": 2, "spacing_m": 100}},
        "radio": {
            "path_loss": path_loss,
            "line_of_sight": "always" if path_loss == "friis" else "probability",
            "sharing": pick("dedicated", "shared", "split"),
            "access": pick("serving", "direct"),
            "shadowing": pick(True, False),
            "fading": pick("none", "rician"),
            "uplink_efficiency": pick(0.4, 1),
            "cloud_link_power_w": pick(0, 2),
        },
        "sidelink": {"path_loss": pick("tr37885_urban", own_loss)},
        "backhaul": {"rate_bps": pick(None, 5e7), "latency_s": pick(0, 0.004)},
        "compute": {
            "vehicle": cpu(1e9),
            "edge": cpu(5e9) | {"discipline": pick("fifo", "processor_sharing", "parallel")},
            "cloud": {"shared_link": pick(True, False)},
            "dispatch_cycles": pick(0, 5e7),
            "empty_results_return": pick(True, False),
        },
        "uavs": pick(None, {"count": 2, "altitude_m": pick(8, 80), "cpu": cpu(5e8), "charge": pick(1, [0, 1])}),
        "services": pick(None, services, services),
        "workload": {"types": {"a": kind | {"deadline_s": 1e5} | pick({}, {"dag": {"tasks": 3, "edge_bits": 4e5}})}},
    }


@pytest.mark.filterwarnings("ignore:The cpu_hz")
@settings(max_examples=250)
@given(st.integers(0, 10**6))
def test_the_estimate_is_exact_for_an_application_that_is_alone(own_loss, seed):
    rng, expected = np.random.default_rng(seed), []

    def act(observation):
        options, rows = cosim.estimate(observation), observation.tasks.rows
        column = (rng.random(options.mask.shape) + options.mask).argmax(axis=1)
        parts = {"power_w": (0.15, 0.2), "share": (0, 1), "cpu_hz": (1e8, 3e9), "target_cpu_hz": (1e8, 9e9)}
        parts = {name: rng.uniform(*ends, rows) for name, ends in parts.items() if rng.random() < 0.4}
        action = cosim.Offloading(options.target[np.arange(rows), column], **parts)
        expected.append(cosim.estimate(observation, action))
        if rows == 1 and not parts:
            assert options.delay_s[0, column] == expected[0].delay_s
        return action

    scenario = random_scenario(rng, own_loss)
    keeper = [["lru", "lfu", "random-caching"][seed % 3]] if scenario["services"] else []
    scenario = cosim.load_scenario(scenario, agent=[answering(act), *keeper])
    world = World(scenario)
    with Simulation(world, Team(scenario, world.system), seed) as simulation:
        ended = simulation.run_step().outcomes
    if expected[0].mask.all():
        assert ended["finished_s"] == pytest.approx(expected[0].delay_s, rel=1e-9)
        for name in ("energy_j", "device_energy_j", "objective"):
            assert ended[name] == pytest.approx(getattr(expected[0], name), rel=1e-5)
    else:  # too weak a power
        assert (ended["status"] > 1).any()


def test_the_estimate_counts_queues_and_the_tasks_before(lab):
    expected_s = []

    def act(observation):
        expected_s.extend(observation.time_s + cosim.estimate(observation, 0).delay_s)
        return 0

    run = lab(
        answering(act),
        workload__types={"a": {"rate_hz": 9, "size_bits": 0, "cycles": [0, 2e8]}},
        decision_interval_s=0.3,
    )
    assert run.tasks.queue_s.max() > 0.3 and by_id(run).finished_s.tolist() == pytest.approx(expected_s)
