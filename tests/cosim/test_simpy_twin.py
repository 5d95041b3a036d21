import numpy as np
import pytest

from simpy_twin import Twin


@pytest.mark.parametrize("discipline", ["fifo", "priority", "earliest_deadline"])
@pytest.mark.parametrize(("sharing", "timing"), [("shared", "continuous"), ("dedicated", "slotted")])
def test_every_task_finishes_when_its_simpy_twin_does(lab, discipline, sharing, timing):
    kind = {"rate_hz": 1, "size_bits": [1e6, 6e6], "cycles_per_bit": [10, 30], "deadline_s": [1, 3], "result_bits": 4e5}
    run = lab(
        "random",
        steps=20,
        traffic={"mobility": "random_direction", "vehicles": 15, "speed_mps": 30, "area_m": [450, 300]},
        sites__grid={"columns": 3, "rows": 2, "spacing_m": 150},
        radio={"sharing": sharing, "bandwidth_hz": 5e6},
        compute__edge__discipline=discipline,
        backhaul__rate_bps=50e6,
        workload__timing=timing,
        workload__types={
            name: kind | {"priority": priority, "dag": {"tasks": [1, 4], "edge_bits": 3e5}}
            for name, priority in (("urgent", 1), ("routine", 2))
        },
    )
    tasks = run.tasks.sort_values("task_id")
    assert run.summary["handovers"] > 20 and tasks.queue_s.gt(0).mean() > 0.3
    assert set(tasks.target) == {"local", "edge", "cloud"}

    twin_s = Twin(run, edge_bits=3e5, result_bits=4e5).simulate()
    np.testing.assert_allclose(tasks.finished_s, [twin_s[task] for task in tasks.task_id], rtol=0, atol=1e-7)


def test_forks_and_joins_finish_when_their_twins_do(lab):
    kind = {"rate_hz": 0.5, "size_bits": [1e6, 6e6], "cycles_per_bit": 20, "dag": {"shape": "random", "tasks": [3, 8]}}
    run = lab("random", traffic__vehicles=10, workload__timing="continuous", workload__types={"a": kind})
    tasks = run.tasks.sort_values("task_id")
    assert tasks.parents.map(len).max() == 2

    twin_s = Twin(run, edge_bits=0).simulate()
    np.testing.assert_allclose(tasks.finished_s, [twin_s[task] for task in tasks.task_id], rtol=0, atol=1e-7)
