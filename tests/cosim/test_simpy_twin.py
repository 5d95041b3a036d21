"""Whole runs against tools/simpy_twin.py, task by task. The last seconds create nothing, so that all work ends."""

import numpy as np
import pytest

import cosim
from simpy_twin import Twin

KIND = {"rate_hz": 1, "size_bits": [1e6, 6e6], "cycles_per_bit": [10, 30], "deadline_s": [1, 3], "result_bits": 4e5}
ROAMING = {
    "steps": 160,
    "step_s": 0.25,
    "traffic": {"mobility": "random_direction", "vehicles": 15, "speed_mps": 30, "area_m": [450, 300]},
    "sites__grid": {"columns": 3, "rows": 2, "spacing_m": 150},
    "radio__update_interval_s": 0.25,
    "workload__profile": [[20, 1], [20.001, 0]],
    "backhaul__rate_bps": 50e6,
}


class OwnNearest(cosim.Agent):
    def act(self, observation):
        access = observation.access
        return np.where(access.mask[:, 0], access.candidates[:, 0], cosim.LOCAL)[observation.tasks.device_row]


class Anywhere(cosim.Agent):
    def act(self, observation):
        options = cosim.estimate(observation).target
        target = options[np.arange(len(options)), self.rng.integers(options.shape[1], size=len(options))]
        return cosim.Offloading(target, share=self.rng.choice([0.25, 0.5, 1], len(options)))


def assert_twins_agree(run, **sizes):
    tasks, twin = run.tasks.sort_values("task_id"), Twin(run, **sizes)
    twin_s = twin.simulate()
    np.testing.assert_allclose(tasks.finished_s, [twin_s[task] for task in tasks.task_id], rtol=0, atol=1e-7)
    assert set(tasks.query("status == 'dropped'").task_id) == twin.lost


@pytest.mark.parametrize(("discipline", "cores"), [("fifo", 1), ("priority", 1), ("earliest_deadline", 1), ("fifo", 2)])
@pytest.mark.parametrize(("sharing", "timing"), [("shared", "continuous"), ("dedicated", "slotted")])
def test_every_task_finishes_when_its_simpy_twin_does(lab, discipline, cores, sharing, timing):
    run = lab(
        "random",
        **ROAMING,
        radio__sharing=sharing,
        radio__bandwidth_hz=5e6,
        compute__edge={"discipline": discipline, "cores": cores, "cpu_hz": 1e9 / cores},
        workload__timing=timing,
        workload__types={
            name: KIND | {"priority": priority, "dag": {"tasks": [1, 4], "edge_bits": 3e5}}
            for name, priority in (("urgent", 1), ("routine", 2))
        },
    )
    assert run.summary["handovers"] > 20 and run.tasks.queue_s.gt(0).mean() > 0.3
    assert set(run.tasks.target) == {"local", "edge", "cloud"}
    assert_twins_agree(run, edge_bits=3e5, result_bits=4e5)


def test_a_users_agent_that_is_asked_at_each_arrival_matches_the_twin(lab):
    run = lab(OwnNearest, **ROAMING, decision_interval_s=0, workload__types={"a": KIND | {"rate_hz": 3}})
    assert (run.tasks.decided_s == run.tasks.created_s).all() and run.tasks.queue_s.gt(0).mean() > 0.3
    assert_twins_agree(run, edge_bits=0, result_bits=4e5)


def test_forks_and_joins_finish_when_their_twins_do(lab):
    kind = {"rate_hz": 0.5, "size_bits": [1e6, 6e6], "cycles_per_bit": 20, "dag": {"shape": "random", "tasks": [3, 8]}}
    run = lab("random", steps=20, traffic__vehicles=10, workload__types={"a": kind})
    assert run.tasks.parents.map(len).max() == 2
    assert_twins_agree(run, edge_bits=0)


def test_peers_and_split_tasks_finish_when_their_twins_do(lab):
    kind = KIND | {"cycles_per_bit": [40, 80], "dag": {"tasks": [1, 3], "edge_bits": 3e5}}
    sidelink = {"range_m": 100, "path_loss": "friis", "interference": False, "bandwidth_hz": 20e6}
    run = lab(
        Anywhere, **ROAMING, radio__max_spectral_efficiency_bps_hz=2, sidelink=sidelink, workload__types={"a": kind}
    )
    assert run.summary["peer_share"] > 0.15 and run.summary["split_share"] > 0.3
    assert run.summary["causes"]["peer_lost"] > 3 and (run.events.kind == "relay").sum() > 3
    assert_twins_agree(run, edge_bits=3e5, result_bits=4e5)
