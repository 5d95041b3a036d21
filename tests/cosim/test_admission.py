"""Limited channels, the ageing priority and exact numbers of tasks, as the simulator applies them to any policy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cosim
from cosim.errors import CosimError
from cosim_network.actions import Admission
from cosim_network.admission import ageing_priority, places_in_line

RATE_BPS = 1e6
CAPPED = {"radio__sharing": "dedicated", "radio__bandwidth_hz": RATE_BPS, "radio__max_spectral_efficiency_bps_hz": 1}


def kind(per_step, **changes):
    return {"per_step": per_step, "size_bits": 0.5 * RATE_BPS, "cycles": 1e6, "deadline_s": 50} | changes


def offloaded(run):
    return run.tasks[run.tasks["target"] != "local"]


@pytest.mark.parametrize(
    ("slack_s", "importance", "expected"),
    [(2.0, 1, 4 + 0.5), (0.5, 9, 3.5 + 4.5), (0.0, 4, 2), (1e-6, 4, 2), (-0.5, 9, -3.5 + 4.5)],
)
def test_ageing_priority_by_hand(slack_s, importance, expected):
    assert ageing_priority(np.array(slack_s), importance) == expected


@given(st.floats(-100, 100), st.floats(0, 100))
def test_waiting_never_sets_a_task_back(slack_s, waited_s):
    assert ageing_priority(np.array(slack_s - waited_s), 5) <= ageing_priority(np.array(slack_s), 5)


@given(st.lists(st.tuples(st.integers(-1, 2), st.booleans(), st.integers(0, 3)), max_size=20))
def test_places_count_those_who_ask_earlier_at_the_same_site(rows):
    site, asks, key = np.array(rows, int).reshape(-1, 3).T
    expected = [
        sum(asks[j] and site[j] == site[i] and (key[j], j) < (key[i], i) for j in range(len(rows)))
        for i in range(len(rows))
    ]
    assert places_in_line(site, asks > 0, key).tolist() == expected


def test_per_step_gives_exact_counts_on_devices_in_turn(lab):
    types = {"a": kind([3, 0], cycles=[1e6, 2e6]), "b": kind([0, 1, 2])}
    tasks = lab(steps=4, traffic__vehicles=9, workload__types=types).tasks.sort_values("task_id")
    assert "".join(tasks["type"]) == "aaa" + "b" + "aaabb" + ""
    assert tasks["created_s"].tolist() == [0, 0, 0, 1, 2, 2, 2, 2, 2]
    assert tasks["cycles"][tasks["type"] == "a"].nunique() == 6
    assert tasks["device_id"].nunique() == 9


def test_per_step_leaves_the_draws_of_other_types_alone(lab):
    rated = {"rated": {"size_bits": [1e5, 2e5]}}
    alone = lab(traffic__vehicles=3, workload__types=rated).tasks
    mixed = lab(traffic__vehicles=3, workload__types=rated | {"counted": kind([2])}).tasks
    assert sorted(mixed["size_bits"][mixed["type"] == "rated"]) == sorted(alone["size_bits"])
    assert (mixed["type"] == "counted").sum() == 20


@pytest.mark.parametrize("agent", ["nearest", "cloud"])
def test_the_important_win_and_the_rest_run_locally(lab, agent):
    types = {"routine": kind([3], priority=9), "safety": kind([2], priority=1)}
    run = lab(agent, steps=3, traffic__vehicles=15, radio__channels=2, workload__types=types, **CAPPED)
    assert offloaded(run)["type"].tolist() == ["safety"] * 6
    refusals = run.events[run.events["kind"] == "no_channel"]
    assert sorted(refusals["task_id"]) == sorted(run.tasks["task_id"][run.tasks["type"] == "routine"])
    assert run.summary["tasks_done"] == 15


def test_a_task_that_its_device_cannot_finish_beats_any_importance(lab):
    types = {"safety": kind([1], priority=1), "heavy": kind([1], priority=9, cycles=3e9, deadline_s=2)}
    run = lab(steps=1, traffic__vehicles=2, radio__channels=1, workload__types=types, **CAPPED)
    assert offloaded(run)["type"].tolist() == ["heavy"]


def test_an_upload_on_the_air_keeps_its_channel(lab):
    types = {"long": kind([1], size_bits=2.5 * RATE_BPS)}
    run = lab(steps=7, traffic__vehicles=7, radio__channels=1, workload__types=types, **CAPPED)
    assert offloaded(run)["created_s"].tolist() == [0, 3, 6]


def test_only_the_named_classes_need_a_channel(lab):
    types = {"car": kind([3]), "sensor": kind([3], devices=["field"])}
    limit = {"radio__channels": 1, "radio__channel_devices": ["field"]}
    run = lab(steps=2, traffic__vehicles=3, field__per_rsu=3, workload__types=types, **limit, **CAPPED)
    assert offloaded(run)["type"].value_counts().to_dict() == {"car": 6, "sensor": 2}


class LatestFirst(cosim.Agent):
    """Holds everything back in even steps, and then favours the task that was created last."""

    points = ("admission",)

    def act(self, observation):
        return Admission(observation.step % 2 == 0, -observation.tasks.task_id)


def test_an_agent_may_hold_tasks_back_and_set_their_priority(lab):
    changes = {"traffic__vehicles": 8, "radio__channels": 3, "workload__types": {"a": kind([2])}}
    won = offloaded(lab(["nearest", LatestFirst], steps=4, **changes, **CAPPED)).sort_values("task_id")
    assert won["task_id"].tolist() == [1, 2, 3, 5, 6, 7]
    assert won["decision_s"].tolist() == [1, 0, 0, 1, 0, 0]


def waiting_once(wait_s):
    class Patient(LatestFirst):
        def act(self, observation):
            is_new = observation.time_s - observation.tasks.created_s <= observation.system.decision_interval_s + 1e-9
            return Admission(is_new, wait_s=wait_s(observation.tasks) if callable(wait_s) else wait_s)

    return Patient


def continuous(lab, agent, step_s, **changes):
    types = {"a": {"rate_hz": 3, "cycles": 1e7, "deadline_s": [0.2, 3], "dag": {"tasks": [1, 2]}}}
    run = lab(agent, steps=round(6 / step_s), step_s=step_s, traffic__vehicles=3, workload__types=types, **changes)
    assert len(run.tasks) == run.steps["tasks_created"].sum()
    return run.tasks.sort_values("task_id")


@pytest.mark.parametrize("step_s", [0.3, 2])
@pytest.mark.parametrize("wait_s", [None, 0.035, lambda tasks: 0.1 + tasks.task_id % 5 * 0.4])
def test_a_wait_has_its_stated_length_whatever_the_step(lab, wait_s, step_s):
    tasks = continuous(lab, ["nearest", waiting_once(wait_s)], step_s)
    asked_s = np.ceil(tasks["created_s"] * 100) / 100
    stated_s = 0.1 + tasks["app_id"] % 5 * 0.4 if callable(wait_s) else 0.04  # rounded up to a tick
    due_s = np.floor(asked_s) + 1 if wait_s is None else (asked_s + stated_s).round(2)
    held = (due_s < 6) & (due_s < tasks["deadline_s"])
    assert held.sum() > 20
    assert tasks["decided_s"].to_numpy() == pytest.approx(np.where(held, due_s, asked_s))


def test_the_shortest_waits_still_let_time_pass(lab):
    class Restless(LatestFirst):
        def act(self, observation):
            return Admission(True, wait_s=1e-15)

    run = lab(Restless, steps=1, decision_interval_s=0, workload__types={"a": kind([1], deadline_s=0.0205)})
    assert run.tasks["decision_s"].tolist() == pytest.approx([0.02])


@pytest.mark.parametrize("wait_s", [0, -1, np.nan])
def test_a_wait_that_has_no_length_is_refused(lab, wait_s):
    with pytest.raises(CosimError, match="`wait_s`"):
        lab(waiting_once(wait_s), workload__types={"a": kind([2])})


class Careless(LatestFirst):
    def act(self, observation):
        return Admission(False, np.nan)


def test_a_priority_that_is_no_number_is_refused(lab):
    with pytest.raises(CosimError, match="`priority` holds NaN"):
        lab(Careless, radio__channels=1, workload__types={"a": kind([2])})


@pytest.mark.parametrize("timing", ["slotted", "continuous"])
@pytest.mark.parametrize("agent", ["greedy", "heft", "random"])
def test_no_more_applications_are_on_the_air_than_channels(lab, agent, timing):
    dag = {"shape": "chain", "tasks": [1, 3]}
    types = {"a": {"rate_hz": 0.5, "size_bits": [0.1e6, 1.5e6], "cycles": [0.2e9, 3e9], "deadline_s": 9, "dag": dag}}
    changes = {"traffic__vehicles": 20, "radio__channels": 3, "compute__edge__cpu_hz": 50e9, "workload__timing": timing}
    run = lab(agent, steps=15, workload__types=types, **changes, **CAPPED)
    sent = offloaded(run)
    sent = sent.assign(sent_s=sent["decided_s"] + sent["parents_s"] + sent["upload_s"] - 1e-4)
    held = sent.groupby("app_id").agg(from_s=("decided_s", "min"), to_s=("sent_s", "max"))
    assert max(((held["from_s"] <= now) & (now < held["to_s"])).sum() for now in held["from_s"]) == 3
    assert (run.events["kind"] == "no_channel").any()
    assert run.summary["tasks_created"] == run.steps["tasks_created"].sum()
