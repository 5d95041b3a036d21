"""HKDMP and its learning baselines: their weights, their training, and the worlds they must cope with."""

import numpy as np
import pytest
from safetensors.numpy import load_file

import cosim
from cosim.running import summary_of
from cosim.training.checkpoints import WEIGHTS, read_checkpoint, write_checkpoint

LEARNERS = ["hkdmp", "hdmp", "hkdmd", "hkdp", "hkdmp-plus"]


@pytest.fixture(autouse=True)
def no_pictures(monkeypatch):
    """Drawing the curves takes longer than most of these trainings."""
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)


def summary(agent, scenario="hkdmp-paper", steps=40, **changes):
    changes = {key.replace("__", "."): value for key, value in changes.items()}
    return summary_of(cosim.load_scenario(scenario, agent=agent, steps=steps, seed=77, set=changes))


def cost(*arguments, **changes):
    return summary(*arguments, **changes)["metrics"]["slot_cost"]


@pytest.mark.parametrize("agent", LEARNERS)
def test_shipped_weights_beat_random_and_the_untrained_network(agent, tmp_path):
    cosim.train("hkdmp-paper", agent=agent, out=tmp_path / "untrained", episodes=0)
    trained = cost(agent)
    assert trained < 0.5 * cost("random-placement")
    assert trained < 0.8 * cost(tmp_path / "untrained")


def test_the_plus_forms_upper_level_moves_when_that_is_cheap_and_not_when_it_is_dear():
    upper = {"agents__hkdmp-plus__points": ["placement"], "steps": 100}
    team = ["static-placement", "hkdmp-plus"]
    cheap = {"placement__cost_per_m": 5e-5}
    assert cost(team, **upper, **cheap) < 0.97 * cost("static-placement", steps=100, **cheap)
    assert summary(team, **upper, placement__cost_per_m=2e-3)["server_moves"] == 0


@pytest.mark.parametrize("agent", ["hkdmp", "hkdmp-plus"])
def test_city_weights_beat_random_and_the_untrained_network_among_sumos_traffic(agent, tmp_path):
    cosim.train("hkdmp-city", agent=agent, out=tmp_path / "untrained", episodes=0)
    city = {"scenario": "hkdmp-city", "steps": 20, "traffic__backend": "replay", "traffic__warmup_s": 10}
    trained = summary(agent, **city)
    assert trained["mean_vehicles"] + trained["mean_pedestrians"] > 200
    assert trained["metrics"]["slot_cost"] < 0.5 * cost("random-placement", **city)
    assert trained["metrics"]["slot_cost"] < 0.8 * cost(tmp_path / "untrained", **city)


@pytest.mark.parametrize("agent", ["hkdmp-plus", "kmeans-greedy", "kmeans-forecast", "random-placement"])
def test_in_continuous_time_the_length_of_a_step_changes_no_decision(agent):
    world = {"workload__timing": "continuous", "radio__update_interval_s": 0.1, "radio__sharing": "shared"}
    world |= {"compute__edge__discipline": "fifo", "placement__cost_per_m": 1e-6, "workload__rate_scale": 4}
    world |= {"shipped_weights": "city"}  # those that were trained in continuous time
    short, long = (summary(agent, steps=round(12 / step_s), step_s=step_s, **world) for step_s in (0.25, 2))
    assert short["server_moves"] == long["server_moves"] > 0
    assert short["mean_cost_s"] == pytest.approx(long["mean_cost_s"], rel=1e-6)
    assert short["total_reward"] == pytest.approx(long["total_reward"], rel=0.15)


@pytest.mark.parametrize(("agent", "episodes"), [("hkdmp", 25), ("hkdmp-plus", 6)])
def test_fresh_training_clearly_beats_the_untrained_network(agent, episodes, tmp_path):
    cosim.train("hkdmp-paper", agent=agent, out=tmp_path / "untrained", episodes=0)
    curves = cosim.train("hkdmp-paper", agent=agent, out=tmp_path / "trained", episodes=episodes)
    assert curves.slot_cost.iloc[-2:].mean() < 0.8 * curves.slot_cost.iloc[0]
    assert cost(tmp_path / "trained") < 0.8 * cost(tmp_path / "untrained")
    assert cost(tmp_path / "trained") < 0.6 * cost("random-placement")


@pytest.mark.parametrize("agent", LEARNERS)
def test_only_the_plus_form_can_tell_that_the_servers_have_become_slow_and_dear_to_move(agent):
    def decisions(**changes):
        run = summary(agent, steps=20, **changes)
        return run["local_share"], run["server_moves"], run["metrics"]["task_imbalance"]

    long_slots = {"step_s": 100, "workload__types__task__rate_hz": 0.01, "workload__deadline_s": 100}
    worse = decisions(compute__edge__cpu_hz=2e9, placement__cost_per_m=1, **long_slots)
    assert (worse == decisions(**long_slots)) == (agent != "hkdmp-plus")


def test_following_the_forecast_is_greedy_offloading_and_without_externality_it_crowds_the_servers():
    following, greedy = summary("kmeans-forecast"), summary("kmeans-greedy")
    assert following["metrics"] == pytest.approx(greedy["metrics"])
    selfish = summary("kmeans-forecast", agent__externality=False)
    assert selfish["local_share"] < following["local_share"] - 0.1
    assert selfish["metrics"]["task_cost"] > 1.03 * following["metrics"]["task_cost"]


def test_an_actor_that_had_no_task_in_training_never_acts(tmp_path):
    few = {"episodes": 2, "steps": 20, "set": {"traffic.vehicles": 3}}
    cosim.train("hkdmp-paper", agent="hkdmp", out=tmp_path / "few", **few)
    before = summary(tmp_path / "few")
    arrays, card = read_checkpoint(tmp_path / "few" / WEIGHTS)
    for actors, matters in ((slice(3, None), False), (slice(3), True)):
        arrays["lower.actors.parameters"][actors] = 0
        write_checkpoint(tmp_path / "few" / WEIGHTS, arrays, card)
        assert (summary(tmp_path / "few")["total_reward"] != before["total_reward"]) == matters


@pytest.mark.parametrize(
    ("agent", "changes", "cause"),
    [
        ("hkdmp", {"agent__crowding": True}, "need estimated_costs"),
        ("hkdmp", {"agent__actors": 5}, "actors was 14 in training"),
        ("hdmp", {"sites__grid__rows": 3}, "the number of RSUs was 16 in training"),
        ("hkdmp-plus", {"agent__crowding": False}, "crowding was True in training"),
    ],
)
def test_settings_that_do_not_fit_the_weights_are_refused(agent, changes, cause):
    with pytest.raises(cosim.CosimError, match=cause):
        summary(agent, **changes)


@pytest.mark.parametrize(("agent", "steps", "devices"), [("hkdmp", 20, 3), ("hkdmd", 20, 30), ("hkdmp-plus", 255, 2)])
def test_resuming_gives_the_weights_of_an_unbroken_training(agent, steps, devices, tmp_path):
    # Two episodes take the upper level past its warm-up.
    arguments = {"agent": agent, "steps": steps, "set": {"traffic.vehicles": devices, f"agents.{agent}.epochs": 1}}
    cosim.train("hkdmp-paper", out=tmp_path / "whole", episodes=3, **arguments)
    cosim.train("hkdmp-paper", out=tmp_path / "parts", episodes=2, **arguments)
    cosim.train("hkdmp-paper", out=tmp_path / "parts", episodes=3, resume=True, **arguments)
    whole, parts = (load_file(tmp_path / name / "training.safetensors") for name in ("whole", "parts"))
    assert whole["upper.progress.updates"] > 0
    assert all(np.array_equal(whole[name], parts[name]) for name in whole)


WORLDS = {
    "slots without tasks": {"traffic.vehicles": 1, "workload.rate_scale": 0.3},
    "one candidate": {"observation.candidates": 1, "placement.servers": 1},
    "a server on every RSU": {"placement.servers": 16},
    "UAVs beside the servers": {"uavs": {}},
    "out of range": {"radio.rsu_range_m": 60},
    "empty tasks": {"workload.types.task.size_bits": 0},
    "serving access with outages, queues and DAGs": {
        "radio.access": "serving",
        "radio.sharing": "shared",
        "compute.edge.discipline": "fifo",
        "outages": {"rsu_uptime_s": 20, "link_uptime_s": 20, "repair_s": 10},
        "placement.downtime_s": 2,
        "workload.timing": "continuous",
        "workload.types.task.arrivals": "poisson",
        "workload.types.task.dag": {"shape": "fork_join", "tasks": [2, 4]},
    },
}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("world", WORLDS)
def test_every_agent_acts_and_trains_in_awkward_worlds(world, tmp_path):
    changes = WORLDS[world]
    created = summary("local", steps=8, **changes)["tasks_created"]
    for agent in ("hkdmp", "hdmp", "hkdmp-plus", "kmeans-greedy", "kmeans-forecast", "random-placement"):
        assert summary(agent, steps=8, **changes)["tasks_created"] == created
    for agent in ("hkdmp", "hkdmd", "hkdmp-plus"):
        cosim.train("hkdmp-paper", agent=agent, out=tmp_path / f"new-{agent}", episodes=1, steps=8, set=changes)
        assert summary(tmp_path / f"new-{agent}", steps=8, **changes)["tasks_created"] == created


def test_a_server_that_saves_energy_is_not_offered_where_it_would_be_late_and_slower():
    dear_devices = {"compute__vehicle__kappa": 1e-25, "compute__edge__cpu_hz": 0.5e9, "traffic__vehicles": 1}
    assert summary("hkdmp-plus", steps=10, **dear_devices)["local_share"] == 0
    assert summary("hkdmp-plus", steps=10, workload__deadline_s=0.3, **dear_devices)["local_share"] == 1


def test_it_can_serve_one_class_of_devices(tmp_path):
    changes = {
        "field.per_rsu": 1,
        "workload.types.task.devices": ["vehicle", "field"],
        "agents.hkdmp.devices": ["field"],
    }
    run = cosim.run("hkdmp-paper", agent=["local", "hkdmp"], steps=5, set=changes, out=tmp_path / "run")
    offloaded = run.tasks.query("target == 'edge'").device_id.astype(str)
    assert len(offloaded) > 10 and offloaded.str.startswith("field").all()


def test_charging_for_the_harm_to_others_keeps_more_tasks_on_their_devices(tmp_path):
    local_share = {}
    for externality in (False, True):
        changes = {"agent.externality": externality, "agent.learning_rate": 2e-3, "traffic.vehicles": 30}
        folder = tmp_path / str(externality)
        cosim.train("hkdmp-paper", agent="hkdmp-plus", out=folder, episodes=6, steps=30, set=changes)
        local_share[externality] = summary(folder, traffic__vehicles=30, steps=20)["local_share"]
    assert local_share[True] > local_share[False] + 0.1
