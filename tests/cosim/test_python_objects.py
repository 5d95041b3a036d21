"""Whatever a scenario takes as a file, Python may give as an object."""

from functools import partial

import gymnasium
import numpy as np
import pandas as pd
import pytest

import cosim
from cosim.running import summary_of

OPEN_GROUND = {
    "map": None,
    "steps": 4,
    "traffic": {"mobility": "random_direction", "vehicles": 5, "speed_mps": 5, "area_m": [100, 100]},
    "sites": {"grid": {"columns": 1, "rows": 1, "spacing_m": 100}},
}


class Always(cosim.Agent):
    def __init__(self, target):
        self.target = target

    def reset(self):
        self.heard = []

    def act(self, observation):
        return self.target

    def hear(self, result):
        self.heard += result.outcomes["task_id"].tolist()


def results(scenario, **arguments):
    summary = summary_of(cosim.load_scenario(scenario, **arguments))
    return {name: summary[name] for name in ("tasks_created", "mean_cost_s", "total_reward", "coverage", "metrics")}


def test_an_instance_acts_itself_and_hears_every_task_end(tmp_path):
    agent = Always(cosim.CLOUD)
    run = cosim.run(OPEN_GROUND, agent=agent, out=tmp_path)
    assert run.summary["cloud_share"] == 1 and run.summary["agents"] == ["Always"]
    assert sorted(agent.heard) == sorted(run.tasks.task_id) and agent.heard


def test_a_stored_scenario_never_runs_a_new_instance_in_place_of_the_given_one(tmp_path, monkeypatch):
    cosim.run(OPEN_GROUND, agent=cosim.policy_agent("cosim/Tasks-v0", lambda _: 1), out=tmp_path / "run")
    monkeypatch.setattr("cosim.plugins.GIVEN", {})
    with pytest.raises(cosim.CosimError, match="only that program"):
        cosim.load_scenario(tmp_path / "run" / "scenario.yaml")


def test_an_instances_own_settings_and_points_count():
    class Tuned(cosim.Agent):
        class Settings(cosim.Settings):
            target: int = cosim.LOCAL

        def act(self, observation):
            return self.settings.target if observation.point == "offloading" else False

    agent = Tuned()
    agent.settings, agent.points = Tuned.Settings(target=cosim.CLOUD), ("admission", "offloading")
    entry = cosim.load_scenario(OPEN_GROUND, agent=agent).agents["Tuned"]
    assert entry.points == ["admission", "offloading"]
    assert results(OPEN_GROUND, agent=agent, set={"agent.target": -1}) == results(OPEN_GROUND, agent="local")
    assert results(OPEN_GROUND, agent=agent) == results(OPEN_GROUND, agent="cloud")


def test_environments_that_run_side_by_side_have_their_own_copy_of_an_instance():
    class Counting(cosim.Agent):
        points, steps = (), 0

        def hear(self, result):
            assert result.step == self.steps
            self.steps += 1

    vector = gymnasium.make_vec("cosim/Tasks-v0", 2, scenario=OPEN_GROUND, agent=Counting())
    vector.reset(seed=0)
    while not vector.step([0, 0])[3].any():
        pass


def test_instances_policies_and_functions_go_through_compare(tmp_path):
    agents = {
        "home": Always(cosim.LOCAL),
        "away": Always(cosim.CLOUD),
        "learnt": cosim.policy_agent("cosim/Tasks-v0", lambda _: 1),
        "each": cosim.policy_agent("cosim/Devices-v0", {f"user_{k}": lambda _: 0 for k in range(5)}, learners=5),
        "local": "local",
        "cloud": "cloud",
    }
    metrics = {"metrics.late": lambda result: result.totals["tasks_late"] + 7}
    experiment = cosim.compare(OPEN_GROUND, agents=agents, seeds=2, set=metrics, workers=1, out=tmp_path)
    cost = experiment.results.groupby("agent").mean_cost_s.mean()
    assert cost["home"] == cost["each"] == cost["local"] != cost["away"] == cost["learnt"] == cost["cloud"]
    assert (experiment.results.filter(like="late").max() >= 7).any() and cosim.report(tmp_path)


def test_two_instances_of_one_class_need_labels(tmp_path):
    with pytest.raises(cosim.CosimError, match="label of its own"):
        cosim.compare(OPEN_GROUND, agents=[Always(cosim.LOCAL), Always(cosim.CLOUD)], out=tmp_path)


def test_an_experiment_knows_a_policy_again_until_its_file_is_edited(tmp_path, monkeypatch):
    from cosim.experiments.running.user_files import user_files
    from cosim.plugins import reference_to

    def fingerprints():
        things = cosim.policy_agent("cosim/Tasks-v0", my_policy.predict), partial(my_policy.predict)
        return np.array([user_files({"reward": reference_to(thing)}).fingerprint for thing in things])

    (file := tmp_path / "my_policy.py").write_text("def predict(observation): return 0")
    monkeypatch.syspath_prepend(tmp_path)
    import my_policy

    before, again = fingerprints(), fingerprints()
    file.write_text("def predict(observation): return 1 + 0")
    assert (before == again).all() and (before != fingerprints()).all()


def test_a_policy_gets_the_masks_and_its_own_state():
    class Recurrent:
        def predict(self, observation, state=None, episode_start=None, deterministic=False, action_masks=None):
            assert deterministic and episode_start[0] == (state is None)
            assert action_masks.tolist() == [True] * 3 + [False] * 3
            return (state or 0) % 2, (state or 0) + 1

    summary = summary_of(cosim.load_scenario(OPEN_GROUND, agent=cosim.policy_agent("cosim/Tasks-v0", Recurrent())))
    assert summary["cloud_share"] * summary["tasks_created"] == pytest.approx(summary["tasks_created"] // 2)


@pytest.mark.parametrize(
    ("arguments", "keywords", "message"),
    [
        (["cosim/Task-v0", abs], {}, "Tasks-v0"),
        (["cosim/Tasks-v0", 3], {}, "A policy is"),
        (["cosim/Tasks-v0", abs], {"scenario": "city"}, "takes no `scenario`"),
        (["cosim/Offloading-v0", abs], {"learners": 3}, "no argument"),
        (["cosim/Tasks-v0", lambda _: 9], {}, "from 0 to 5"),
        (["cosim/Tasks-v0", lambda _: 1 / 0], {}, "ZeroDivisionError"),
        (["cosim/Devices-v0", {"user_0": abs}], {"learners": 2}, "user_1 has no policy"),
    ],
)
def test_a_wrong_policy_gets_one_clear_error(arguments, keywords, message):
    with pytest.raises(cosim.CosimError, match=message):
        results(OPEN_GROUND, agent=cosim.policy_agent(*arguments, **keywords))


def test_functions_of_any_kind_keep_apart():
    def times(factor, result):
        return factor * result.step

    metrics = {"one": lambda result: 1, "two": lambda result: 2, "three": partial(times, 2), "four": partial(times, 4)}
    figures = results(OPEN_GROUND | {"metrics": metrics}, set={"reward": lambda result: result.step})
    assert figures["metrics"] == {"one": 1, "two": 2, "three": 3, "four": 6} and figures["total_reward"] == 6


def test_a_workload_function_names_its_tasks_types(tmp_path):
    def tasks(step, devices, rng):
        columns = {"device_row": [0, 1, 2], "size_bits": 1e5, "cycles": [1e6, 2e6, 3e6], "deadline_s": 1}
        return pd.DataFrame(columns | {"type": ["video", "map", "video"]})

    with pytest.raises(cosim.CosimError, match=r"'map' is none of custom.*\.types = \['map', 'video'\]"):
        results(OPEN_GROUND | {"workload": {"function": tasks}})
    tasks.types = ["video", "map"]
    run = cosim.run(OPEN_GROUND | {"workload": {"function": tasks}}, out=tmp_path)
    assert dict(zip(run.tasks.cycles, run.tasks.type, strict=True)) == {1e6: "video", 2e6: "map", 3e6: "video"}


def test_frames_give_what_their_files_give(tmp_path):
    positions = pd.DataFrame({"time_s": [0, 9] * 2, "id": [7, 7, 8, 8], "x": [0, 90, 400, 300.125], "y": [0, 5, 90, 0]})
    sites = pd.DataFrame({"x": [10.5, 350], "y": [3, 40]}, pd.Index(["west", "east"], name="name"))
    tasks = pd.DataFrame(
        {"time_s": [0.5, 0.5, 2], "device_id": [7, 7, None], "app": [1, 1, None], "task": [1, 2, None]}
        | {"parents": [None, 1, None], "size_bits": [123.456, 1e6, 2e6], "cycles": 1e8, "deadline_s": 1}
    )
    (tmp_path / "p.csv").write_text("time_s,id,x,y\n0,7,0,0\n9,7,90,5\n0,8,400,90\n9,8,300.125,0\n")
    (tmp_path / "s.csv").write_text("name,x,y\nwest,10.5,3\neast,350,40\n")
    (tmp_path / "t.csv").write_text(
        "time_s,device_id,app,task,parents,size_bits,cycles,deadline_s\n"
        "0.5,7,1,1,,123.4560,1e8,1\n0.5,7,1,2,1,1e6,1e8,1\n2,,,,,2e6,1e8,1\n"
    )

    def run(name, positions, sites, tasks):
        scenario = {"traffic": {"fcd_file": positions}, "sites": {"rsus": sites}, "workload": {"trace": tasks}}
        return cosim.run(scenario, steps=4, out=tmp_path / name)

    given, read = run("given", positions, sites, tasks), run("read", *(tmp_path / f"{name}.csv" for name in "pst"))
    for table in ("tasks", "devices", "sites"):
        pd.testing.assert_frame_equal(getattr(given, table), getattr(read, table))
    assert len(given.tasks) == 3 and {"west", "east"} <= set(np.ravel(given.sites.astype(str)))


def test_a_geodataframe_in_any_projection_places_sites():
    import geopandas

    from cosim.loop.world import World

    lonlat = pd.DataFrame({"lon": [24.940, 24.946], "lat": [60.168, 60.170]})
    projected = geopandas.GeoDataFrame(geometry=geopandas.points_from_xy(lonlat.lon, lonlat.lat), crs=4326).to_crs(3067)
    one, other = (World(cosim.load_scenario("starter", set={"sites.rsus": each})) for each in (lonlat, projected))
    assert one.sites.xy_m[:2] == pytest.approx(other.sites.xy_m[:2], abs=0.01)
