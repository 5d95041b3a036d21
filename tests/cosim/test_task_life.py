"""What happens to a task, worked out by hand. The radio is capped at 20 Mbit/s and the server has 1 GHz."""

import numpy as np
import pytest

import cosim
from by_hand import CAPPED, answering, by_id, once
from cosim_network.kernel.state import STAGES

LEAVING = {"car": [50, None, None], "other": [50, 50, 50]}
"""The other keeps the recording going, since its end is nobody's departure."""


@pytest.mark.parametrize(
    ("target", "stages_s", "energy_j"),
    [
        (cosim.LOCAL, {"run": 0.1}, 1e-27 * 1e18 * 1e8),
        (0, {"upload": 0.1, "run": 0.1, "return": 0.05}, 0.2 * 0.1 + 1e-29 * 1e18 * 1e8),
        (cosim.CLOUD, {"upload": 0.1, "backhaul": 0.12, "run": 0.005, "return": 0.16}, 0.2 * 0.1 + 1e-29 * 4e20 * 1e8),
    ],
)
def test_time_and_energy_at_each_target(lab, target, stages_s, energy_j):
    task = lab(answering(target), workload__types={"a": once(result_bits=1e6)}, **CAPPED).tasks.iloc[0]
    assert {stage: task[f"{stage}_s"] for stage in STAGES} == pytest.approx(dict.fromkeys(STAGES, 0) | stages_s)
    assert task.energy_j == pytest.approx(energy_j)


@pytest.mark.parametrize(
    ("discipline", "finished_s"),
    [("fifo", [0.3, 0.4]), ("processor_sharing", [0.4, 0.2]), ("equal_split", [0.6, 0.2]), ("parallel", [0.3, 0.1])],
)
def test_two_tasks_under_each_way_of_sharing_a_cpu(lab, discipline, finished_s):
    types = {"long": once(size_bits=0, cycles=3e8), "short": once(size_bits=0)}
    run = lab(workload__types=types, compute__edge__discipline=discipline)
    assert by_id(run).finished_s.tolist() == pytest.approx(finished_s)


@pytest.mark.parametrize(
    ("sharing", "upload_s"), [("dedicated", [0.3, 0.1]), ("shared", [0.4, 0.2]), ("split", [0.6, 0.2])]
)
def test_two_uploads_under_each_way_of_sharing_a_band(lab, sharing, upload_s):
    types = {"large": once(size_bits=6e6), "small": once()}
    run = lab(workload__types=types, traffic__vehicles=2, radio__sharing=sharing, **CAPPED)
    assert by_id(run).upload_s.tolist() == pytest.approx(upload_s)


def test_an_actions_weights_divide_band_and_cpu(lab):
    two = {"traffic__vehicles": 2, "compute__edge__discipline": "processor_sharing", **CAPPED}
    sent = lab(answering(cosim.Offloading(0, bandwidth_weight=[3, 1])), workload__types={"a": once(2)}, **two)
    assert by_id(sent).upload_s.tolist() == pytest.approx([0.1 / 0.75, 0.2])
    ran = lab(answering(cosim.Offloading(0, cpu_weight=[1, 3])), workload__types={"a": once(2, size_bits=0)}, **two)
    assert by_id(ran).run_s.tolist() == pytest.approx([0.2, 0.1 / 0.75])


def test_an_actions_power_sets_shannons_rate_and_the_energy(lab):
    run = lab(answering(cosim.Offloading(0, power_w=0.002)), workload__types={"a": once()})
    upload_s = 2e6 / (20e6 * np.log2(1 + 10 ** (run.devices.snr_db[0] / 10) / 100))
    assert run.tasks.upload_s[0] == pytest.approx(upload_s)
    assert run.tasks.device_energy_j[0] == pytest.approx(0.002 * upload_s)


def test_an_actions_priorities_order_tasks_that_arrive_together(lab):
    run = lab(answering(cosim.Offloading(cosim.LOCAL, priority=[3, 1, 2])), workload__types={"a": once(3)})
    assert run.tasks.task_id.tolist() == [1, 2, 0]


def test_a_group_pays_the_dispatch_and_the_common_work_once(lab):
    costs = {"compute__dispatch_cycles": 5e7, "compute__common_work": 0.2, "workload__types": {"a": once(3)}}
    run = lab(answering(cosim.Offloading(0, group=[7, 7, -1])), **costs)
    assert by_id(run).run_s.tolist() == pytest.approx([0.15, 0.08, 0.15])


def test_a_handover_interrupts_an_upload_which_then_goes_on(drive):
    run = drive([50, 250, 250], workload__types={"a": once(size_bits=30e6)}, radio__handover_interruption_s=0.25)
    task = run.tasks.iloc[0]
    assert (task.created_s, task.server) == (57600, 0)
    assert [task.upload_s, task.offline_s, task.backhaul_s] == pytest.approx([1.5, 0.25, 0.031])
    assert run.events[["time_s", "kind", "device_id", "from_site", "to_site"]].values.tolist() == [
        [57601, "handover", "car", 0, 1]
    ]


def test_a_result_follows_its_device_into_the_next_cell(drive):
    task = drive([50, 250, 250], workload__types={"a": once(cycles=1.2e9, result_bits=2e6)}).tasks.iloc[0]
    assert task.return_s == pytest.approx(0.002 + 0.001 + 0.1)


@pytest.mark.parametrize("kind", [{"size_bits": 30e6}, {"cycles": 0.9e9, "size_bits": 4e6, "result_bits": 1e6}])
def test_uploads_and_results_wait_for_coverage(drive, kind):
    run = drive([50, 900, 900, 50, 50], workload__types={"a": once(deadline_s=2, **kind)})
    task = run.tasks.iloc[0]
    assert (task.status, task.cause) == ("late", "offline")
    assert task.offline_s == pytest.approx(1.9 if "result_bits" in kind else 2)
    assert run.events.kind.tolist() == ["coverage_lost"]


@pytest.mark.parametrize(
    ("agent", "kind", "ending"),
    [
        ("local", {"cycles": 5e9}, ("dropped", "left_map")),
        ("nearest", {"size_bits": 50e6}, ("dropped", "left_map")),
        ("nearest", {"cycles": 2e9, "result_bits": 1}, ("dropped", "left_map")),
        ("nearest", {"cycles": 2e9}, ("dropped", "left_map")),
    ],
)
def test_the_work_of_a_device_that_leaves(drive, agent, kind, ending):
    task = drive(LEAVING, agent, workload__types={"a": once(**kind)}).tasks.iloc[0]
    assert (task.status, task.cause) == ending


def test_a_papers_scenario_can_leave_out_the_way_back(drive, lab):
    free = {"compute__empty_results_return": False}
    assert drive(LEAVING, workload__types={"a": once(cycles=2e9)}, **free).tasks.status[0] == "done"
    chain = {"workload__types": {"a": once(size_bits=0, dag={"tasks": 2})}}
    to_cloud_and_back = answering([cosim.CLOUD, cosim.LOCAL])
    assert lab(to_cloud_and_back, **chain).summary["mean_makespan_s"] == pytest.approx(0.1 + 0.005 + 0.1 + 0.1)
    assert lab(to_cloud_and_back, **chain, **free).summary["mean_makespan_s"] == pytest.approx(0.1 + 0.005 + 0.1)
    assert lab("cloud", workload__types={"a": once()}).tasks.return_s[0] == pytest.approx(0.1)


@pytest.mark.parametrize(
    ("agent", "kind", "changes", "causes"),
    [
        ("local", once(3, cycles=1e9), {}, ["device_cpu", "device_queue", "device_queue"]),
        ("nearest", once(3, cycles=1e9), {"radio__rsu_range_m": 1e-3}, ["no_coverage"] * 3),
        ("nearest", once(3, cycles=1e9), {"radio__channels": 1}, ["server_cpu", "no_channel", "no_channel"]),
        ("nearest", once(3, cycles=1e9, size_bits=0), {}, ["server_cpu", "server_queue", "server_queue"]),
        ("nearest", once(size_bits=20e6, dag={"tasks": 3}), {}, ["upload"] * 3),
        ("cloud", once(), {"compute__cloud__rate_bps": 1e6}, ["cloud_link"]),
        ("cloud", once(cycles=4e10), {}, ["cloud_cpu"]),
    ],
)
def test_a_misses_cause_names_what_to_change(lab, agent, kind, changes, causes):
    run = lab(agent, workload__types={"a": kind | {"deadline_s": 0.5}}, **CAPPED, **changes)
    assert by_id(run).cause.tolist() == causes


def test_an_outage_loses_the_servers_work_and_its_children(drive):
    outage = [{"site": "rsu0", "start_s": 1, "duration_s": 1}]
    run = drive([50] * 3, workload__types={"a": once(cycles=2e9, dag={"tasks": 2})}, outages__scheduled=outage)
    assert by_id(run).cause.tolist() == ["outage", "parent_failed"]
    assert by_id(run).cost_s.tolist() == [200, 200]
    assert run.servers.query("server == 0").up.tolist() == [True, False, True]
    assert run.events.kind.tolist() == ["site_down", "coverage_lost", "site_up"]


@pytest.mark.parametrize(("rows", "backhaul_s"), [(2, 3 * 0.003), (1, None)])
def test_a_broken_link_means_a_detour_or_no_route(lab, rows, backhaul_s):
    class ToTheNeighbour(cosim.Agent):
        def act(self, observation):
            return observation.access.site[0] ^ 1

    broken = [{"link": ends, "start_s": 0, "duration_s": 99} for ends in ([0, 1], [2, 3])[:rows]]
    grid = {"sites__grid": {"columns": 2, "rows": rows, "spacing_m": 100}, "workload__types": {"a": once()}}
    home = lab(**grid).devices.site[0] // 2
    task = lab(ToTheNeighbour, outages__scheduled=broken[home : home + 1], **grid).tasks.iloc[0]
    assert task.backhaul_s == pytest.approx(backhaul_s) if backhaul_s else task.cause == "no_route"


def test_random_outages_have_their_mean_lengths():
    from cosim_network.outages import Outages, OutageSettings

    settings = OutageSettings(rsu_uptime_s=300, repair_s=100)
    outages = Outages(settings, ["site"] * 200, np.zeros(200, bool), np.empty((0, 2)), np.uint64(0))
    down = np.array([outages.down_at(second * 10**9) for second in range(5000)])
    assert down.mean() == pytest.approx(0.25, rel=0.06)
    assert down.sum() / (down[1:] & ~down[:-1]).sum() == pytest.approx(100, rel=0.06)


def test_giving_up_never_costs_less_than_finishing_late(lab):
    overload = {"workload__types": {"a": once(20, cycles=1e9, deadline_s=2.5)}, "steps": 3}
    late, dropped = lab(**overload), lab(compute__drop_late=True, **overload)
    cut_short = lab(drain_s=0, **overload)
    assert late.summary["causes"] == {"server_queue": 18}
    assert dropped.summary["causes"].keys() == {"server_queue", "expired"}
    assert cut_short.summary["tasks_unfinished"] == 18
    assert dropped.summary["mean_response_s"] < late.summary["mean_response_s"]
    for run in (dropped, cut_short):
        assert run.summary["mean_cost_s"] >= late.summary["mean_cost_s"]
        assert run.summary["total_reward"] <= late.summary["total_reward"]


def test_stale_load_is_the_load_of_earlier_steps(lab):
    seen = {}

    class Watching(cosim.Agent):
        def act(self, observation):
            seen.setdefault(observation.step, observation.servers.cpu_use[0])
            return 0

    types = {"task": {"rate_hz": 4}, "each step": {"per_step": [1]}}
    run = lab(Watching, observation__staleness_s=3, workload__types=types)
    assert run.servers.cpu_use.nunique() > 3
    assert list(seen.values()) == pytest.approx([0] * 4 + run.servers.cpu_use[:6].tolist())


@pytest.mark.parametrize("discipline", ["fifo", "processor_sharing", "equal_split"])
def test_unfinished_work_is_paid_for(lab, discipline):
    run = lab(workload__types={"a": once(3, size_bits=0, cycles=1e11)}, drain_s=0, compute__edge__discipline=discipline)
    assert run.summary["tasks_unfinished"] == 3
    assert run.tasks.energy_j.sum() == pytest.approx(1e-29 * 1e18 * 1e10)


def test_a_result_does_not_arrive_through_a_failed_rsu(lab):
    outage = [{"site": 0, "start_s": 1, "duration_s": 2}]
    task = lab(workload__types={"a": once(result_bits=30e6)}, outages__scheduled=outage, **CAPPED).tasks.iloc[0]
    assert [task.finished_s, task.offline_s] == pytest.approx([3 + 1.5, 3 - 1.7])


@pytest.mark.parametrize("step_s", [1, 10])
def test_an_upload_that_has_begun_ends_whatever_the_step(lab, step_s):
    types = {"a": once(size_bits=50e6, deadline_s=0.5)}
    task = lab(workload__types=types, compute__drop_late=True, step_s=step_s, **CAPPED).tasks.iloc[0]
    assert (task.cause, task.finished_s) == ("expired", pytest.approx(2.5))


def test_a_crowd_that_outgrows_every_array_is_served_like_any_other(lab):
    count = 60_000
    crowd = once(count, size_bits=20, cycles=1e4)
    run = lab(steps=1, workload__types={"crowd": crowd}, compute__edge__memory_bits=None, **CAPPED)
    np.testing.assert_allclose(by_id(run).finished_s, 1e-6 + 1e-5 * np.arange(1, count + 1), rtol=1e-9)


def test_queues_past_the_limit_stop_the_run_and_keep_its_tasks(lab, monkeypatch, tmp_path):
    monkeypatch.setattr("cosim.loop.simulation.MAX_TASKS_IN_FLIGHT", 25)
    monkeypatch.setattr("cosim.traces.recorder.ROWS_PER_PART", 28)
    with pytest.raises(cosim.CosimError, match="At step 3, the queues hold more than the limit of 25 tasks"):
        lab(workload__types={"endless": once(per_step=[10], cycles=1e12)})
    assert sorted(cosim.load_run(tmp_path / "run0").tasks.task_id) == list(range(30))


def test_scenarios_keep_their_own_classes_of_one_name(tmp_path):
    made = [cosim.load_scenario("starter", agent=answering(where), steps=2) for where in (cosim.LOCAL, cosim.CLOUD)]
    shares = [cosim.run(each, out=tmp_path / str(number)).summary["cloud_share"] for number, each in enumerate(made)]
    assert shares == [0, 1]
