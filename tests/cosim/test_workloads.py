import numpy as np
import pytest
from scipy import stats

import cosim

TRACE = """time_s,device_id,size_bits,cycles,deadline_s,app,task,parents,edge_bits
2.5,device.0,0,200000000,4,clip,detect,decode,0
2.5,device.0,1500000,100000000,4,clip,decode,,0
0.25,nobody,1000,5000,1.5,,,,
"""


def test_poisson_gaps_are_exponential_and_periodic_ones_equal(lab):
    types = {"random": {"rate_hz": 3.3}, "regular": {"rate_hz": 0.7, "arrivals": "periodic"}}
    tasks = lab("cloud", steps=600, workload={"timing": "continuous", "types": types}).tasks.sort_values("task_id")
    gaps_s = {name: np.diff(rows.created_s) for name, rows in tasks.groupby("type")}
    assert stats.kstest(gaps_s["random"], "expon", args=(0, 1 / 3.3)).pvalue > 0.01
    np.testing.assert_allclose(gaps_s["regular"], 1 / 0.7, rtol=1e-9)


def test_policies_meet_the_same_tasks_under_one_seed(lab):
    def tasks(agent, seed):
        run = lab(agent, seed=seed, traffic__vehicles=5, workload__types={"a": {"size_bits": [1, 1e6]}})
        return run.tasks.sort_values("task_id")[["device_id", "created_s", "size_bits"]].values.tolist()

    assert tasks("random", 1) == tasks("greedy", 1) != tasks("greedy", 2)


@pytest.mark.parametrize(
    "text",
    [
        TRACE,
        "\ufeff" + TRACE.replace("\n", "\r\n"),
        "My tasks\n\n" + TRACE.replace(",", ";").replace("2.5", "2,5").replace("0.25", "0,25") + ";;;\n",
        TRACE.replace("parents", "parent").replace("device_id", "vehicle_id"),
        TRACE.replace("time_s", "Time (s)").replace("cycles", " CYCLES"),
    ],
)
def test_a_trace_gives_its_own_tasks(lab, tmp_path, text):
    (tmp_path / "tasks.csv").write_bytes(text.encode())
    tasks = lab("local", workload={"trace": tmp_path / "tasks.csv"}).tasks
    assert tasks[["device_id", "created_s", "deadline_s", "cycles", "cause"]].values.tolist() == [
        ["nobody", 0.25, 1.75, 5000, "left_map"],
        ["device.0", 2.5, 6.5, 1e8, ""],
        ["device.0", 2.5, 6.5, 2e8, ""],
    ]
    assert tasks.finished_s[1:].tolist() == pytest.approx([2.6, 2.8])
    assert tasks.parents.map(list).tolist() == [[], [], [1]]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("decode,,0", "decode,detect,0", "cycle"),
        ("detect,decode", "detect,decod", "parent 'decod'"),
        ("1500000", '"1,500"', "thousands"),
        ("1500000", "1.500", "thousands"),
        ("5000,1.5", "many,1.5", "line 4: cycles is 'many'"),
        ("edge_bits", "Cycles", "two columns called"),
        ("4,clip,decode", "5,clip,decode", "must share"),
        ("clip,detect", ",detect", "needs an `app`"),
        ("deadline_s", "due", "needs a header"),
    ],
)
def test_a_faulty_trace_names_its_fault(lab, tmp_path, old, new, message):
    (tmp_path / "tasks.csv").write_text(TRACE.replace(old, new))
    with pytest.raises(cosim.CosimError, match=message):
        lab(workload={"trace": tmp_path / "tasks.csv"})


def test_edges_of_a_dag_file_travel_only_between_places(lab, tmp_path):
    (tmp_path / "dag.json").write_text(
        '{"tasks": {"c": {"parents": {"b": 4e6}}, "a": {"cycles": 3e8}, "b": {"parents": {"a": 2e6}}}}'
    )
    kind = {"per_step": [1], "size_bits": 0, "cycles": 1e8, "dag": {"file": tmp_path / "dag.json"}}

    def makespan_s(*targets):
        class Fixed(cosim.Agent):
            def act(self, observation):
                return targets

        run = lab(Fixed, steps=1, workload__types={"a": kind}, radio__max_spectral_efficiency_bps_hz=1)
        return run.summary["mean_makespan_s"]

    assert makespan_s(-1, -1, -1) == makespan_s(0, 0, 0) == pytest.approx(0.5)
    assert makespan_s(-1, 0, -1) == pytest.approx(0.5 + 0.1 + 0.2)
