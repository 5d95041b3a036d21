import pytest


def test_greedy_counts_what_it_has_just_assigned(lab):
    kind = {"per_step": [9], "size_bits": 0, "cycles": 1e8}
    run = lab(
        "greedy",
        steps=1,
        workload__types={"a": kind},
        sites__grid__columns=2,
        backhaul__latency_s=0,
        compute__cloud__latency_s=9,
    )
    assert run.tasks.server.value_counts().to_dict() == {-1: 3, 0: 3, 1: 3}
    assert run.tasks.finished_s.max() == pytest.approx(0.3)


def test_heft_starts_the_longest_work_first(lab):
    types = {"short": {"per_step": [4], "cycles": 1e8}, "long": {"per_step": [1], "cycles": 4e8}}
    types = {name: kind | {"size_bits": 0} for name, kind in types.items()}
    ends_s = {
        agent: lab(agent, steps=1, workload__types=types, compute__cloud__latency_s=9).tasks.finished_s.max()
        for agent in ("greedy", "heft")
    }
    assert ends_s == pytest.approx({"greedy": 0.6, "heft": 0.4})


def test_random_picks_evenly_among_what_can_be_reached(lab):
    run = lab("random", steps=100, workload__types={"a": {"rate_hz": 40, "size_bits": 1}}, sites__grid__columns=2)
    assert run.tasks.value_counts(["target", "server"], normalize=True).tolist() == pytest.approx([0.25] * 4, abs=0.025)


@pytest.mark.parametrize("agent", ["random", "nearest", "cloud", "greedy", "heft"])
def test_without_coverage_everything_stays_local(lab, agent):
    assert lab(agent, radio__rsu_range_m=1e-3).summary["local_share"] == 1


@pytest.mark.parametrize("agent", ["local", "random", "nearest", "cloud", "greedy", "heft"])
def test_an_empty_map_is_no_error(lab, agent):
    run = lab(agent, traffic__vehicles=0)
    assert run.summary["tasks_created"] == len(run.tasks) == len(run.devices) == 0
