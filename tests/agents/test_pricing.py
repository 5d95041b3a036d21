"""deadline-aware, marginal-cost, generalist and the floor."""

import numpy as np
import pytest
from safetensors.numpy import load_file

import cosim
from by_hand import CAPPED, answering, by_id, once
from cosim.running import summary_of
from cosim_agents.catalogue import shipped_agent
from cosim_agents.learning.evolution import Evolution

RULES = ["deadline-aware", "marginal-cost", "generalist"]
EARLIEST_DEADLINE = {"compute.drop_late": True} | {
    f"compute.{cpu}.discipline": "earliest_deadline" for cpu in ("edge", "vehicle", "pedestrian")
}
ALONE = {
    "map": None,
    "steps": 20,
    "traffic": {"mobility": "random_direction", "vehicles": 1, "speed_mps": 0, "area_m": [100, 100]},
    "sites": {"grid": {"columns": 1, "rows": 1, "spacing_m": 100}},
    "radio": {"max_spectral_efficiency_bps_hz": 1},
    "decision_interval_s": 0,
}


def summary(agent, scenario="bench-whole", steps=6, **changes):
    changes = {"traffic.backend": "replay"} | {key.replace("__", "."): value for key, value in changes.items()}
    return summary_of(cosim.load_scenario(scenario, agent=agent, steps=steps, set=changes))


def alone(agent, task, **changes):
    types = {"t": {"arrivals": "periodic", "rate_hz": 0.25, "size_bits": 2e6} | task}
    return summary_of(cosim.load_scenario(ALONE, agent=agent, set={"workload.types": types} | changes))


def test_a_timeout_of_zero_drops_a_task_at_once_with_those_that_wait_for_it(lab):
    def shed_the_first(observation):
        action = cosim.Offloading(0, timeout_s=np.where(observation.tasks.task_id == 0, 0, np.inf))
        assert np.isinf(cosim.estimate(observation, action).delay_s).tolist() == [True, True, False, False]
        return action

    tasks = by_id(lab(answering(shed_the_first), workload__types={"t": once(2, dag={"tasks": 2})}, **CAPPED))
    assert tasks.status.tolist() == ["dropped", "dropped", "done", "done"]
    assert tasks.cause[:2].tolist() == ["timeout", "parent_failed"]
    assert tasks.energy_j[:2].tolist() == [0, 0]
    assert tasks.cost_s[2:].tolist() == pytest.approx([0.2, 0.4])  # nothing stood in their way


def test_where_tasks_cannot_be_split_a_share_offloads_all(lab):
    with pytest.warns(cosim.CosimWarning, match="compute.splits is false"):
        run = lab(
            answering(cosim.Offloading(0, share=0.5)), workload__types={"t": once()}, compute__splits=False, **CAPPED
        )
    assert run.tasks.cost_s.tolist() == pytest.approx([0.1 + 0.1])
    assert summary("best-split", steps=1)["split_share"] == 0


def test_deadline_aware_runs_the_least_slack_first_and_sheds_what_cannot_be_in_time(lab):
    types = {name: once(size_bits=1e9, deadline_s=s) for name, s in {"easy": 5, "urgent": 0.15, "lost": 0.05}.items()}
    tasks = lab("deadline-aware", workload__types=types, compute__splits=False, **CAPPED).tasks.set_index("type")
    assert tasks.cost_s[["urgent", "easy"]].tolist() == pytest.approx([0.1, 0.2])
    assert (tasks.status["lost"], tasks.energy_j["lost"]) == ("dropped", 0)


def test_deadline_aware_keeps_a_task_that_is_in_time_only_if_it_overtakes_on_its_device(lab):
    types = {"long": once(size_bits=1e9, cycles=9e8), "urgent": once(size_bits=4e6, deadline_s=0.15)}
    tasks = lab("deadline-aware", workload__types=types, compute__splits=False, **CAPPED).tasks.set_index("type")
    assert (tasks.target["urgent"], tasks.cost_s["urgent"]) == ("local", pytest.approx(0.1))


def test_marginal_cost_runs_the_short_task_first(lab):
    types = {"long": once(size_bits=1e10, cycles=5e8), "short": once(size_bits=1e10)}
    tasks = lab("marginal-cost", workload__types=types, compute__splits=False, **CAPPED).tasks.set_index("type")
    assert tasks.cost_s[["short", "long"]].tolist() == pytest.approx([0.1, 0.6])


def test_marginal_cost_charges_a_task_on_its_device_for_those_that_it_overtakes(lab):
    """At home it would end after 0.1 s, but hold up two others for that long. At the server it ends after 0.25 s."""
    types = {"long": once(2, size_bits=1e10, cycles=5e8), "short": once(size_bits=3e6)}
    run = lab("marginal-cost", workload__types=types, compute__splits=False, **CAPPED)
    assert run.tasks.set_index("type").target["short"] == "edge"


def test_a_task_that_is_shed_does_not_pay_its_groups_overhead(lab):
    action = cosim.Offloading(0, group=0, timeout_s=[0, 100])
    run = lab(answering(action), workload__types={"t": once(2)}, compute__dispatch_cycles=1e8, **CAPPED)
    assert by_id(run).run_s.iloc[1] == pytest.approx(0.2)


def test_under_overload_both_rules_do_better_than_greedy_at_what_they_aim_for():
    greedy, aware, marginal = (summary(name, workload__rate_scale=2.6) for name in ("greedy", *RULES[:2]))
    in_order = summary("greedy", workload__rate_scale=2.6, **EARLIEST_DEADLINE)
    assert 1 - aware["success_rate"] < 1 - in_order["success_rate"] < 0.7 * (1 - greedy["success_rate"])
    assert marginal["mean_cost_s"] < 0.6 * greedy["mean_cost_s"]


@pytest.mark.parametrize("scenario", ["bench-whole", "bench-split"])
def test_a_rules_actions_are_all_open_to_an_agent_in_python(scenario):
    class Asked(shipped_agent("marginal-cost")):
        def act(self, observation):
            return super().act(observation)

    assert summary(Asked, scenario, 2)["mean_objective"] == summary("marginal-cost", scenario, 2)["mean_objective"]


@pytest.mark.parametrize("agent", RULES)
@pytest.mark.parametrize("clock", [{"step_s": 0.5}, {"decision_interval_s": 0.005}, {"radio.update_interval_s": 0.05}])
def test_halving_a_clock_hardly_moves_the_cost(agent, clock):
    halved = summary(agent, "bench-split", steps=round(6 / clock.get("step_s", 1)), **clock)["mean_objective"]
    assert halved == pytest.approx(summary(agent, "bench-split")["mean_objective"], rel=0.04)


def test_the_floor_of_whole_tasks_is_what_a_device_gets_that_is_alone():
    chain = {"cycles": [2e7, 9e8], "deadline_s": 0.4, "dag": {"tasks": 3}, "result_bits": 1e5}
    floor, greedy = (alone(name, chain, **{"compute.splits": False}) for name in ("floor", "greedy"))
    assert 0 < floor["success_rate"] == greedy["success_rate"] < 1
    assert floor["mean_cost_s"] == pytest.approx(greedy["mean_cost_s"], rel=1e-5)


def test_the_floor_of_a_split_task_is_the_least_over_all_shares_and_speeds():
    share, hz = np.meshgrid(np.linspace(0, 1, 1001), np.linspace(1e8, 1e9, 901))
    delay_s = np.maximum(share * (2e6 / 20e6 + 3e8 / 10e9), (1 - share) * 3e8 / hz)
    energy_j = share * 0.2 * 2e6 / 20e6 + 1e-27 * hz**2 * (1 - share) * 3e8
    floor = alone("floor", {"cycles": 3e8}, **{"objective.energy_weight": 2})
    assert floor["mean_objective"] == pytest.approx((delay_s + 2 * energy_j).min(), rel=1e-3)


@pytest.mark.parametrize("scenario", ["bench-whole", "bench-split"])
def test_no_agent_gets_below_the_floor_even_in_a_nearly_idle_city(scenario):
    floor, *others = (summary(name, scenario, workload__rate_scale=0.05) for name in ("floor", "best-split", *RULES))
    assert floor["mean_objective"] < min(each["mean_objective"] for each in others) < 1.3 * floor["mean_objective"]
    assert floor["success_rate"] >= max(each["success_rate"] for each in others)


def test_the_floor_of_a_hopeless_task_is_that_of_giving_up():
    task, changes = {"size_bits": 2e7, "cycles": 1e9, "deadline_s": 0.1}, {"objective.energy_weight": 1}
    floor, shedding = (alone(name, task, **changes, **{"compute.vehicle.kappa": 1e-29}) for name in ("floor", RULES[0]))
    assert floor["mean_objective"] == pytest.approx(shedding["mean_objective"]) == pytest.approx(0.2 + 0.02)


def test_the_floor_is_refused_where_it_would_mislead(tmp_path):
    with pytest.raises(cosim.CosimError, match="is a bound"):
        cosim.run("starter", agent="floor", out=tmp_path / "run")
    with pytest.raises(cosim.CosimError, match="no floor with services"):
        summary("floor", "caching-city", 1)


def test_evolution_finds_the_bottom_of_a_noisy_bowl_and_leaves_what_has_no_scale():
    rng, bottom = np.random.default_rng(0), np.array([1.0, -2, 0.5, 3])
    evolution = Evolution(np.zeros(4), np.array([1.0, 1, 1, 0]), noise=0.2, seed=0)
    for trial in range(2000):
        evolution.tell(((evolution.trial() - bottom) ** 2).sum() + rng.normal(0, 0.05), 0.05 * (1 - trial / 2000))
    assert evolution.centre == pytest.approx([1, -2, 0.5, 0], abs=0.05)


def test_the_untrained_generalist_is_marginal_cost_and_training_improves_on_it(tmp_path):
    short = {"agent.adaptive": False, "agent.learning_rate": 0.06, "step_s": 2}
    training = {"map": "porto", "steps": 1, "traffic_seeds": 1, "agent": "generalist"}
    cosim.train("bench-whole", out=tmp_path / "untrained", episodes=0, **training)
    cosim.train("bench-whole", out=tmp_path / "trained", episodes=120, set=short, **training)
    agents = "marginal-cost", tmp_path / "untrained", tmp_path / "trained"
    marginal, untrained, trained = (summary(agent, map="porto") for agent in agents)
    assert untrained["mean_cost_s"] == marginal["mean_cost_s"]
    assert trained["mean_cost_s"] < 0.97 * marginal["mean_cost_s"]


def test_a_training_that_is_resumed_within_a_pair_ends_with_the_same_weights(tmp_path, monkeypatch):
    short = {"steps": 1, "traffic_seeds": 1, "agent": "generalist", "episodes": 6}
    cosim.train("bench-whole", out=tmp_path / "straight", **short)
    tell = Evolution.tell

    def fails_in_the_fourth(self, *arguments):
        tell(self, *arguments)
        assert self._trials != 4

    with monkeypatch.context() as patch, pytest.raises(cosim.CosimError):
        patch.setattr("cosim.training.trainer.SECONDS_PER_CHECKPOINT", 0)
        patch.setattr(Evolution, "tell", fails_in_the_fourth)
        cosim.train("bench-whole", out=tmp_path / "resumed", **short)
    cosim.train("bench-whole", out=tmp_path / "resumed", resume=True, **short)
    straight, resumed = (
        load_file(tmp_path / name / "weights.safetensors")["weights"] for name in ("straight", "resumed")
    )
    assert straight.any()
    np.testing.assert_array_equal(resumed, straight)


@pytest.mark.parametrize("scenario", ["bench-whole", "bench-split"])
def test_the_shipped_generalist_beats_marginal_cost_in_a_busy_town(scenario):
    marginal, generalist = (summary(name, scenario, map="porto") for name in RULES[1:])
    assert generalist["mean_objective"] < 0.95 * marginal["mean_objective"]
    assert generalist["success_rate"] > marginal["success_rate"]
