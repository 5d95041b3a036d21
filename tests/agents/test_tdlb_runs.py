"""TDLB-DDPG and its baselines in the simulator."""

import numba
import numpy as np
import pytest
from safetensors.numpy import load_file

import cosim
from cosim.errors import CosimError
from cosim.running import summary_of
from cosim.training.checkpoints import SHIPPED_WEIGHTS
from cosim_agents.learning.policy import Policy
from cosim_agents.tdlb_ddpg.marks import CHOICES
from cosim_agents.tdlb_ddpg.plus.features import FEATURES, best_allowed
from cosim_network.dense import dense_of

# The paper's workload without a map, at the same number of vehicles for each RSU.
SMALL = {
    "map": None,
    "traffic": {"mobility": "random_direction", "vehicles": 60, "speed_mps": 10, "area_m": [500, 500]},
    "sites": {"rsus": None, "base_stations": None, "grid": {"columns": 2, "rows": 2, "spacing_m": 250}},
}
LIGHT_LOAD = {"workload__size_scale": 0.5, "compute__cloud__rate_bps": 50e6}
SLOW_DEVICES = {"compute.vehicle.cpu_hz": 1e6, "compute.cloud.latency_s": 100}


def small(agent, **changes):
    changes = {key.replace("__", ".").replace("agent.", f"agents.{agent}."): value for key, value in changes.items()}
    return {"agent": agent, "steps": 10, "set": SMALL | changes}


def summary(agent, **changes):
    return summary_of(cosim.load_scenario("tdlb-ddpg-paper", seed=7, **small(agent, **changes)))


def trained(out, agent="tdlb-ddpg", **options):
    cosim.train("tdlb-ddpg-paper", out=out, **small(agent), **options)
    return out


def tasks_of(tmp_path, **changes):
    return cosim.run("tdlb-ddpg-paper", out=tmp_path / "run", **small("tdlb-ddpg", **changes)).tasks


@pytest.fixture(scope="module")
def rules():
    return {rule: summary(rule) for rule in ("local", "random-tier", "greedy", "cost-sum")}


def test_the_rules_stand_to_each_other_as_in_the_paper():
    local, random, greedy = (
        summary_of(cosim.load_scenario("tdlb-ddpg-paper", agent=rule, set={"traffic.backend": "replay"} | changes))
        for rule, changes in (("local", {}), ("random-tier", {}), ("greedy", {"workload.deadline_s": 3}))
    )
    assert random["mean_response_s"] / local["mean_response_s"] == pytest.approx((1 - 0.541) / (1 - 0.45), abs=0.1)
    assert greedy["success_rate"] < 0.9


def test_random_tier_sends_a_third_of_the_tasks_each_way(tmp_path):
    tasks = cosim.run("tdlb-ddpg-paper", out=tmp_path, **small("random-tier", radio__rsu_range_m=1000)).tasks
    shares = tasks.target.value_counts(normalize=True)[["local", "edge", "cloud"]]
    assert shares.tolist() == pytest.approx([1 / 3] * 3, abs=0.02)


@pytest.mark.parametrize("agent", ["tdlb-ddpg", "ddpg", "dqn"])
def test_shipped_paper_weights_beat_the_papers_rules(agent, rules):
    assert summary(agent)["mean_cost_s"] < 0.75 * min(rules[rule]["mean_cost_s"] for rule in ("local", "random-tier"))


def test_the_plus_form_and_the_sum_of_its_features_beat_greedy_but_not_the_bound(rules):
    plus = summary("tdlb-ddpg-plus", metrics={"bound_s": "cosim_agents.tdlb_ddpg.bound:cost_bound_s"})
    for cost_s in (plus["mean_cost_s"], rules["cost-sum"]["mean_cost_s"]):
        assert 0 < plus["metrics"]["bound_s"] < cost_s < 0.9 * rules["greedy"]["mean_cost_s"]


def test_shipped_city_weights_of_the_plus_form_beat_greedy_in_the_city():
    method, greedy = (
        summary_of(cosim.load_scenario("city", agent=agent, steps=15, seed=7))["mean_cost_s"]
        for agent in ("tdlb-ddpg-plus", "greedy")
    )
    assert method < 0.95 * greedy


@pytest.mark.parametrize("agent", ["tdlb-ddpg", "dqn", "tdlb-ddpg-plus"])
def test_in_continuous_time_the_length_of_a_step_changes_no_decision(agent):
    world = SMALL | {"workload.timing": "continuous", "radio.update_interval_s": 0.1}
    short, long = (
        summary_of(cosim.load_scenario("tdlb-ddpg-paper", agent=agent, steps=steps, set=world | {"step_s": 4 / steps}))
        for steps in (40, 2)
    )
    assert short["mean_cost_s"] == pytest.approx(long["mean_cost_s"], rel=1e-6)


@pytest.mark.parametrize(("agent", "episodes"), [("tdlb-ddpg", 50), ("dqn", 50), ("tdlb-ddpg-plus", 8)])
def test_a_short_training_clearly_beats_the_untrained_networks(tmp_path, agent, episodes):
    def cost_s(seed, episodes):
        return summary(trained(tmp_path / f"{seed}-{episodes}", agent, seed=seed, episodes=episodes))["mean_cost_s"]

    # An untrained network makes nearly the same choice for all tasks, and its seed decides which.
    learned_s = cost_s(0, episodes)
    assert learned_s < 0.75 * cost_s(0, 0)
    assert learned_s < 0.95 * cost_s(2, 0)


@pytest.mark.parametrize("agent", ["tdlb-ddpg", "tdlb-ddpg-plus"])
def test_resuming_gives_the_same_weights(tmp_path, monkeypatch, agent):
    whole = trained(tmp_path / "whole", agent, episodes=2)
    episode = cosim.training.trainer.Trainer._episode
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("cosim.training.trainer.SECONDS_PER_CHECKPOINT", -1)
        patch.setattr(
            "cosim.training.trainer.Trainer._episode", lambda self, number: 1 / (1 - number) and episode(self, 0)
        )
        trained(tmp_path / "parts", agent, episodes=2)
    parts = trained(tmp_path / "parts", agent, episodes=2, resume=True)
    np.testing.assert_equal(*(load_file(folder / "weights.safetensors") for folder in (whole, parts)))


def test_the_compiled_network_chooses_as_the_policy_does():
    rng = np.random.default_rng(0)
    policy = Policy(load_file(SHIPPED_WEIGHTS / "tdlb-ddpg-plus.city.safetensors"), FEATURES, CHOICES)
    features, allowed = rng.uniform(-1, 3, (300, FEATURES)).astype("f4"), rng.random((300, CHOICES)) < 0.7
    allowed[~allowed.any(axis=1)] = True
    network, chosen = dense_of(policy.layers), []
    choose = numba.njit(lambda network, mask: best_allowed(network, mask))
    for network.units[0, :FEATURES], mask in zip(features, allowed.tolist(), strict=True):
        chosen.append(choose(network, tuple(mask)))
    assert chosen == policy.choose(features, allowed).tolist()
    assert set(chosen) == {0, 1, 2}


def test_weights_of_another_width_are_refused():
    with pytest.raises(CosimError, match="hidden_units was 64 in training and is 8 here"):
        summary("tdlb-ddpg", agent__hidden_units=8)


@pytest.mark.parametrize(("agent", "change"), [("tdlb-ddpg", {"per_task": True}), ("tdlb-ddpg-plus", {"tau": 0.1})])
def test_a_setting_that_cannot_act_is_refused(agent, change):
    with pytest.raises(CosimError, match="acts only with `estimates"):
        summary(agent, **{f"agent__{name}": value for name, value in change.items()})


def test_episodes_without_a_next_state_are_refused(tmp_path):
    with pytest.raises(CosimError, match="at least 2 steps"):
        cosim.train("tdlb-ddpg-paper", out=tmp_path, **small("dqn") | {"steps": 1})


def test_a_group_goes_to_one_place(tmp_path):
    run = cosim.run("tdlb-ddpg-paper", out=tmp_path, **small("tdlb-ddpg", radio__rsu_range_m=1000))
    tasks = run.tasks.merge(run.devices[["step", "device_id", "site"]], on=["step", "device_id"])
    assert (tasks.groupby(["step", "site", "type"], observed=True).server.nunique(dropna=False) == 1).all()
    assert (tasks.query("target == 'edge'").eval("server != site")).any()


def test_the_bypass_follows_table_1(tmp_path):
    tasks = tasks_of(tmp_path, radio__rsu_range_m=1000)
    targets = tasks.groupby("type", observed=True).target.agg(set)
    assert targets["vehicle_control"] == {"local"}
    assert targets["health_monitoring"] == targets["post_processing"] == targets["background"] == {"cloud"}
    assert set().union(*targets) == {"local", "edge", "cloud"}


@pytest.mark.parametrize("agent", ["tdlb-ddpg", "tdlb-ddpg-plus"])
def test_an_outage_blacklists_an_rsu_until_it_is_back(tmp_path, agent):
    outage = {"outages__scheduled": [{"site": 1, "start_s": 3, "duration_s": 4}]}
    run = cosim.run("tdlb-ddpg-paper", out=tmp_path / "run", **small(agent, **outage))
    servers, tasks = run.servers, run.tasks
    assert servers[servers.blacklisted][["server", "step"]].values.tolist() == [[1, step] for step in range(3, 7)]
    assert set(servers.weight) <= {1.5, 1, 0.3}
    used_s = set(tasks[(tasks.target == "edge") & (tasks.server == 1)].decided_s)
    assert used_s & {0, 1, 2} and used_s & {7, 8, 9} and not used_s & {3, 4, 5, 6}


def test_vehicles_under_an_overloaded_rsu_go_local_or_to_the_cloud(tmp_path):
    changes = {"observation__load_weights": [1, 0, 0, 0], "sites__grid": {"columns": 1, "rows": 1, "spacing_m": 1}}
    run = cosim.run("tdlb-ddpg-paper", out=tmp_path / "run", **small("tdlb-ddpg", **changes, **SLOW_DEVICES))
    barred_s = set(run.servers.query("blacklisted").time_s)
    assert barred_s
    assert not barred_s & set(run.tasks.query("target == 'edge'").decided_s)


def test_vehicles_under_a_blacklisted_rsu_do_not_use_its_neighbours(tmp_path):
    changes = {"observation__load_weights": [1, 0, 0, 0], "compute__edge__cpu_hz": [0.2e9, 1e11, 1e11, 1e11]}
    run = cosim.run("tdlb-ddpg-paper", out=tmp_path / "run", **small("tdlb-ddpg", **changes, **SLOW_DEVICES))
    tasks = run.tasks.merge(run.devices[["step", "device_id", "site"]], on=["step", "device_id"])
    barred = run.servers.query("blacklisted")[["step", "site"]]
    assert len(tasks.merge(barred)) > 100 and "edge" not in set(tasks.merge(barred).target)


@pytest.mark.parametrize(("order", "first"), [(True, "urgent"), (False, "relaxed")])
def test_equation_18_lets_the_nearer_deadline_go_first(lab, tmp_path, order, first):
    trace = tmp_path / "tasks.csv"
    trace.write_text(
        "time_s,type,size_bits,cycles,deadline_s\n0,a,1e3,2e8,9\n0,relaxed,1e3,2e8,9\n0,urgent,1e3,2e8,2\n"
    )
    changes = {"workload.trace": str(trace), "agents.tdlb-ddpg.order": order} | SLOW_DEVICES
    tasks = lab("tdlb-ddpg", steps=2, **changes).tasks
    assert tasks.sort_values("started_s").type.tolist()[:2] == ["a", first]


def test_a_large_cycle_times_out_and_a_small_one_does_not(tmp_path):
    tasks = tasks_of(tmp_path, agent__cycle_timeout=0.05)
    timed_out = set(tasks.query("cause == 'timeout'").type)
    assert timed_out == {"environment_perception", "health_monitoring"}


def test_only_merged_tasks_take_less_than_their_cycles(tmp_path):
    def saving_types(merge):
        tasks = tasks_of(tmp_path / str(merge), agent__merge=merge).query("target == 'edge' and status == 'done'")
        return set(tasks[tasks.run_s * 2.5e9 < 0.9 * tasks.cycles].type)

    assert saving_types(False) == set()
    saving = saving_types(True)
    assert {"autonomous_driving", "environment_perception"} <= saving
    assert not {"post_processing", "background"} & saving


@pytest.mark.parametrize(
    "changes",
    [
        {"traffic__vehicles": 1},
        {"workload__rate_scale": 0.002},
        {"placement__servers": 1, "radio__sharing": "shared", "compute__cloud__shared_link": True},
        {"radio__access": "direct", "radio__rsu_range_m": 60, "observation__candidates": 7},
        {"workload__timing": "continuous", "outages__rsu_uptime_s": 20, "observation__staleness_s": 2},
        {"agent__classify": False, "agent__merge": False, "agent__balance": False, "agent__order": False},
    ],
)
@pytest.mark.parametrize("agent", ["tdlb-ddpg", "tdlb-ddpg-plus"])
def test_it_trains_and_runs_in_other_worlds(tmp_path, agent, changes):
    changes = LIGHT_LOAD | changes
    options = small(agent, agent__updates_per_step=1, **changes)
    assert len(cosim.train("tdlb-ddpg-paper", out=tmp_path / "actor", episodes=1, **options)) == 1
    figures = summary(agent, **changes)
    # Table 1 sends 7 tasks in 18 to the cloud, even through a shared link that cannot carry them.
    feasible = 11 / 18 if agent == "tdlb-ddpg" and "compute__cloud__shared_link" in changes else 1
    assert figures["tasks_done"] >= 0.7 * feasible * figures["tasks_created"]


def test_without_its_four_other_parts_it_is_plain_ddpg(tmp_path):
    off = {f"agent__{part}": False for part in ("classify", "merge", "balance", "order")}
    for agent, changes in (("tdlb-ddpg", off), ("ddpg", {})):
        cosim.train("tdlb-ddpg-paper", out=tmp_path / agent, episodes=1, **small(agent, **changes))
    np.testing.assert_equal(*(load_file(tmp_path / agent / "weights.safetensors") for agent in ("tdlb-ddpg", "ddpg")))
