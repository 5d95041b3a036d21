"""Under any legal action the run ends, its figures are finite, and nothing is had for nothing."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cosim
from by_hand import CAPPED, answering, by_id, once
from cosim.loop.simulation import Simulation
from cosim.loop.team import Team
from cosim.loop.world import World
from cosim_network.kernel.state import LATE, LOCAL, PEER, STAGES
from cosim_network.uavs import CHARGING, Rotor

pytestmark = pytest.mark.filterwarnings("ignore::cosim.errors.CosimWarning")
STEPS, EDGE_HZ, DEVICE_HZ, CAP_BPS, BATTERY_J = 12, 2e9, 1e9, 40e6, 3.0

SERVICES = {"count": 8, "size_bits": [0, 8e6], "room_bits": [1e7, 0, 2e7], "session_s": 4, "drift_s": 3}
SERVICES |= {"stateful_share": 0.5, "cold_start_s": 0.1}
UAVS = {"count": 3, "battery_j": 3000, "charge": [0.4, 0.6, 0.9], "reserve": 0, "recharge_s": 2, "altitude_m": 20}
UAVS |= {"cpu": {"cpu_hz": EDGE_HZ, "kappa": 1e-26, "cores": [1, 2], "idle_power_w": 3}}


class Chaos(cosim.Agent):
    """Half of its runs keep to everyday values, and half draw each part from its whole legal range."""

    points = ("placement", "admission", "offloading", "migration")

    def reset(self):
        self.wild = self.rng.random() < 0.5

    def act(self, observation):
        rng, rows, servers = self.rng, observation.tasks.rows, observation.servers.rows
        if observation.point == "placement":
            return rng.permutation(6)[:servers] if rng.random() < 0.3 else observation.servers.site
        if observation.point == "admission":
            return cosim.Admission(rng.random(rows) < 0.3, self.amounts(rows))
        if observation.point == "migration":
            return cosim.Migration(*self.amounts((2, *observation.servers.neighbours.shape)))
        anyone = servers + 1 + rng.choice(observation.devices.device, rows)
        offered = cosim.estimate(observation).target[np.arange(rows), rng.integers(-self.system.peers, 4, rows)]
        target = np.where(rng.random(rows) < 0.1, anyone if self.system.sidelink else 0, offered)
        parts = {name: self.amounts(rows) for name in cosim.Offloading._fields[1:] if rng.random() < 0.5}
        if not self.wild:
            parts |= {name: parts[name] * 1e9 for name in parts.keys() & {"cpu_hz", "target_cpu_hz"}}
        action = cosim.Offloading(target, **parts)._replace(share=rng.choice([0, 1e-30, 0.3, 1 - 1e-7, 1, 1], rows))
        assert not np.isnan(cosim.estimate(observation, action).delay_s).any()
        return action

    def amounts(self, shape):
        return 10.0 ** self.rng.integers(-18, 19, shape) if self.wild else self.rng.uniform(0.1, 3, shape)


class MoreChaos(Chaos):
    points = (*Chaos.points, "flight", "caching", "following")

    def act(self, observation):
        rng, shape = self.rng, (SERVICES["count"], self.system.servers)
        if observation.point == "flight":
            return 20 * np.minimum(self.amounts((3, 2)), 1e16) * rng.choice([-1, 0, 1], (3, 2))
        if observation.point == "caching":
            services = observation.services
            assert (services.size_bits @ services.held <= np.resize(SERVICES["room_bits"], shape[1])).all()
            keep = ["lru", "lfu", self.amounts(shape), -self.amounts(shape), 0][rng.integers(5)]
            return cosim.Caching(keep, [None, True, rng.random(shape) < 0.05][rng.choice(3, p=[0.5, 0.1, 0.4])])
        if observation.point == "following":
            return rng.choice([-1e18, 0, 0, 1.5, np.inf], [None, observation.devices.rows][rng.integers(2)])
        return super().act(observation)


def chaos(
    seed, discipline="fifo", sharing="shared", access="serving", timing="continuous", drain_s=0, extras=True, uavs=False
):
    kind = {"rate_hz": 1, "size_bits": [0, 8e6], "result_bits": [0, 1e6], "deadline_s": [0.5, 4]}
    device = {"cpu_hz": DEVICE_HZ, "discipline": ["fifo", "processor_sharing"], "cores": [1, 1, 2]}
    scenario = {
        "map": None,
        "steps": STEPS,
        "drain_s": drain_s,
        "traffic": {"mobility": "random_direction", "vehicles": 12, "speed_mps": 80, "area_m": [900, 600]},
        "sites": {"grid": {"columns": 3, "rows": 2, "spacing_m": 250}},
        "placement": {"servers": 4, "downtime_s": 1.3},
        "radio": {"sharing": sharing, "access": access, "handover_interruption_s": 0.2},
        "compute": {
            "edge": {"cpu_hz": EDGE_HZ, "discipline": discipline, "buffer_tasks": 4, "cores": [1, 2]},
            "vehicle": device | ({"battery_j": BATTERY_J, "idle_power_w": 0.01} if extras else {}),
            "drop_late": seed % 2,
        },
        "sidelink": {"range_m": 250, "after_parting": ["relay", "fail"][seed % 3 == 0]} if extras else None,
        "outages": {"rsu_uptime_s": 15, "link_uptime_s": 8, "repair_s": 3},
        "workload": {
            "timing": timing,
            "types": {"a": kind | {"dag": {"shape": "random", "tasks": [1, 5], "edge_bits": 1e5}}},
        },
    }
    scenario["radio"] |= {"max_spectral_efficiency_bps_hz": 2, "min_snr_db": [None, -5][seed % 2]}
    scenario["radio"] |= {"channels": [None, 2][seed % 5 == 0], "interference": sharing != "dedicated"}
    if uavs:
        scenario |= {"uavs": UAVS, "services": SERVICES}
        scenario["outages"]["scheduled"] = [{"site": "uav2", "start_s": 2.5, "duration_s": 1}]
    world = World(scenario := cosim.load_scenario(scenario, agent=MoreChaos if uavs else Chaos))
    with Simulation(world, Team(scenario, world.system), seed) as simulation:
        results = [simulation.run_step() for _ in range(STEPS)]
    ended = np.concatenate([result.outcomes for result in results])
    return simulation, results, ended[ended["task_id"].argsort()]


@settings(max_examples=60)
@given(
    seed=st.integers(0, 10**6),
    discipline=st.sampled_from(["fifo", "priority", "earliest_deadline", "equal_split", "processor_sharing"]),
    sharing=st.sampled_from(["dedicated", "shared", "split"]),
    access=st.sampled_from(["serving", "direct"]),
    timing=st.sampled_from(["slotted", "continuous"]),
    drain_s=st.sampled_from([0, 0, 100]),
    extras=st.booleans(),
    uavs=st.booleans(),
)
def test_every_task_ends_once_and_nothing_serves_more_than_it_can(seed, sharing, drain_s, extras, **choices):
    simulation, results, ended = chaos(seed, sharing=sharing, drain_s=drain_s, extras=extras, **choices)
    state, graph = simulation.network.state, simulation.world.system.graph
    assert ended["task_id"].tolist() == list(range(sum(result.created.rows for result in results)))
    assert (state.live, state.twins) == (0, 0) and not state.taken.any() and not state.devices["unsent_apps"].any()
    assert all(np.isfinite(result.totals["reward"]) for result in results)
    assert all(np.isfinite(ended[name]).all() for name in ("cost_s", "energy_j", "device_energy_j", "objective"))

    stages_s = np.array([ended[f"{stage}_s"] for stage in STAGES])
    assert stages_s.min() > -1e-4
    np.testing.assert_allclose(stages_s.sum(axis=0), ended["finished_s"] - ended["created_s"], rtol=1e-5, atol=1e-4)
    assert ((ended["status"] == 0) == (ended["cause"] < 0)).all()
    assert (ended["finished_s"] <= ended["deadline_s"])[ended["status"] == 0].all()
    for task in ended[ended["started_s"] >= 0]:
        node = graph.nodes[task["node"]]
        others = graph.edges["other"][node["first_parent"] :][: node["parents"]]
        parents = ended[task["task_id"] - node["position"] + others]
        assert (parents["status"] <= LATE).all() and (parents["finished_s"] <= task["started_s"]).all()

    # In no stretch of time has a CPU finished more cycles than it has, or a device sent more bits than its links carry.
    whole = ended[(ended["status"] <= LATE) & np.isin(ended["share"], (0, 1)) & (ended["server"] != cosim.CLOUD)]
    device = np.where(whole["server"] == PEER, whole["peer"], whole["device"])
    host = np.where(whole["server"] >= 0, whole["server"], state.cloud + 1 + device)
    for node in np.unique(host):
        runs, station = whole[host == node], state.nodes[node]
        assert_within_capacity(runs["started_s"], runs["run_s"], runs["cycles"], station["rate"] * station["cores"])
        assert (runs["run_s"] >= runs["cycles"] / station["rate"] * (1 - 1e-5) - 1e-9).all()
    sent = whole[(whole["server"] != LOCAL) & (whole["server"] != PEER)]
    for own in (sent[sent["device"] == number] for number in np.unique(sent["device"])):
        assert_within_capacity(
            own["decided_s"] + own["parents_s"], own["upload_s"] + own["offline_s"], own["size_bits"], CAP_BPS
        )
    elapsed_s = STEPS + drain_s
    assert (state.cells["served"] <= elapsed_s * (12 if sharing == "dedicated" else 1) + 1e-6).all()

    # Every joule that a node or a transmitter spent is some task's, and every one of a device's came from its battery.
    spent_j = state.nodes["spent_j"].sum() + state.senders["spent_j"].sum()
    assert ended["energy_j"].sum(dtype=float) == pytest.approx(spent_j, rel=1e-5)
    if extras and not drain_s:
        own_j = state.nodes["spent_j"][state.cloud + 1 :].sum() + state.senders["spent_j"].sum()
        idle_j, level_j = state.idle_energy_j, state.batteries["level_j"][:12]
        assert level_j.min() >= 0 and 12 * BATTERY_J - level_j.sum() == pytest.approx(own_j + idle_j, rel=1e-6)
    if choices["uavs"]:
        assert_uavs_and_services_give_nothing_away(results, ended)


def assert_uavs_and_services_give_nothing_away(results, ended):
    x_m, y_m, battery_j, state = (
        np.array([getattr(result.uavs, name) for result in results]) for name in ("x_m", "y_m", "battery_j", "state")
    )
    flown_m, aloft = np.hypot(np.diff(x_m, axis=0), np.diff(y_m, axis=0)), state[:-1] != CHARGING
    assert battery_j.min() >= 0 and (flown_m <= 20 * aloft + 1e-6).all() and not aloft.all()
    assert (abs(x_m - 450) <= 450 + 1e-6).all() and (abs(y_m - 300) <= 300 + 1e-6).all()
    assert (-np.diff(battery_j, axis=0) >= Rotor().power_w(flown_m) + 3 - 1e-6)[aloft].all()

    # Nothing runs on a UAV that is on the ground, and no task that missed runs before its service has started.
    ran = ended[(ended["status"] <= LATE) & (ended["server"] >= 0) & (ended["share"] == 1)]
    on_uavs = ran[ran["server"] >= 4]
    for time_s in (on_uavs["started_s"], on_uavs["started_s"] + on_uavs["run_s"] - 1e-5):
        assert (state[time_s.astype(int).clip(0, STEPS - 1), on_uavs["server"] - 4] != CHARGING).all()
    assert (ran["cache_hit"] >= 0).all() and (ran["service_s"][ran["cache_hit"] == 0] > 0).all()
    assert not ran["cache_hit"][ran["server"] % 3 == 1].any()  # these servers have no room


def assert_within_capacity(start_s, takes_s, work, capacity):
    end_s = start_s + takes_s
    inside = (start_s >= start_s[:, None, None]) & (end_s <= end_s[None, :, None])
    assert (inside @ work <= capacity * (np.maximum(end_s - start_s[:, None], 0) + 1e-5)).all()


def test_no_index_is_out_of_bounds(tmp_path):
    code = (
        "import sys; sys.path[:0] = sys.argv[1:]; import cosim, test_any_action as tests\n"
        "for seed in range(6): tests.chaos(seed, access=['serving', 'direct'][seed % 2], drain_s=seed, uavs=seed > 1)\n"
        "cosim.run('v2v-city', steps=5, set={'outages.rsu_uptime_s': 20, 'observation.staleness_s': 1})"
    )
    here = Path(__file__).parent
    checked = os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_OPT": "0", "NUMBA_CACHE_DIR": str(tmp_path / "compiled")}
    checked["LOKY_MAX_CPU_COUNT"] = "1"  # the other tests need the core on which a second process would compile
    subprocess.run([sys.executable, "-c", code, here, here.parent], env=checked, cwd=tmp_path, check=True)


@pytest.mark.parametrize("small", [1e-18, 1e-9, 1e-3])
def test_lopsided_weights_only_change_who_goes_first(lab, small):
    weights = answering(cosim.Offloading(0, cpu_weight=[1, small, 1e18], bandwidth_weight=[1, small, 1e18]))
    three = {"traffic__vehicles": 3, "compute__edge__discipline": "processor_sharing", **CAPPED}
    sent, ran = (lab(weights, workload__types={"a": once(3, size_bits=bits)}, **three) for bits in (2e6, 0))
    for times_s in (by_id(sent).upload_s, by_id(ran).run_s):
        assert times_s.tolist() == pytest.approx([0.2 + 0.1 * small, 0.3, 0.1])


def test_power_is_capped_and_a_whisper_is_not_heard(lab):
    def task(power_w, **changes):
        return lab(
            answering(cosim.Offloading(0, power_w=power_w)), workload__types={"a": once()}, **changes
        ).tasks.iloc[0]

    with pytest.warns(cosim.CosimWarning, match="capped at 0.2 W"):
        assert task(1e6).equals(task(0.2))
    strong = task(1e6, radio__max_device_power_w=2)
    assert strong.device_energy_j == pytest.approx(2 * strong.upload_s) and strong.upload_s < task(0.2).upload_s
    for least_db in (None, -5):
        whisper = task(1e-18, radio__min_snr_db=least_db)
        assert (whisper.status, whisper.cause, whisper.energy_j) == ("unfinished", "offline", 0)


@pytest.mark.parametrize(("part", "message"), [("cpu_weight", "processor_sharing"), ("cpu_hz", "target_cpu_hz")])
def test_a_part_that_has_no_effect_is_named(lab, part, message):
    with pytest.warns(cosim.CosimWarning, match=f"The {part} of the agent Fixed ha.*{message}"):
        lab(answering(cosim.Offloading(0, **{part: 2})))
