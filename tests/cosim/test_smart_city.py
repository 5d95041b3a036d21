import pytest

import cosim
from cosim.running import summary_of

SHORT = {"steps": 6, "set": {"traffic.backend": "replay"}}
METHODS = ["tdlb-ddpg", "hkdmp", "dqn-tsao", "mddpg", "rb-dqn"]
LISTED = {name: f"{name}={name}-plus" for name in METHODS}


@pytest.fixture(scope="module")
def together(tmp_path_factory):
    return cosim.run("smart-city", steps=6, out=tmp_path_factory.mktemp("smart-city"))


def test_all_five_act_on_every_class_of_device(together):
    assert together.summary["agents"] == [LISTED[name] for name in METHODS]
    assert set(together.devices.kind) == {"vehicle", "pedestrian", "field"}
    assert {"safety", "augmented_reality", "analysis", "camera"} <= set(together.tasks.query("status == 'done'").type)
    assert together.summary["tasks_migrated"] and together.summary["ltt"] < 0.25
    assert sorted(together.tasks.task_id) == list(range(together.steps.tasks_created.sum()))


@pytest.mark.parametrize(
    "swap",
    ["tdlb-ddpg=greedy", "hkdmp=kmeans-greedy", "dqn-tsao=largest-saving", "mddpg=shortest-delay", "rb-dqn=quiet-gap"],
)
def test_swapping_one_method_changes_the_result_and_keeps_the_others(together, swap):
    summary = summary_of(cosim.load_scenario("smart-city", agent=swap, **SHORT))
    assert summary["agents"] == [swap if swap.startswith(name) else LISTED[name] for name in METHODS]
    assert summary["total_reward"] != together.summary["total_reward"]


@pytest.mark.parametrize("method", METHODS)
def test_one_method_trains_among_the_others(tmp_path, method):
    curves = cosim.train("smart-city", agent=LISTED[method], episodes=1, traffic_seeds=1, out=tmp_path / "new", **SHORT)
    scenario = cosim.load_scenario("smart-city", agent=f"{method}={tmp_path / 'new'}", **SHORT)
    assert {label: entry.weights for label, entry in scenario.agents.items() if entry.weights} == {
        method: tmp_path / "new"
    }
    assert len(curves) == 1 and summary_of(scenario)["tasks_done"] > 0
