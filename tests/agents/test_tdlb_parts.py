"""Worked examples of TDLB-DDPG's tables and equations."""

import itertools
import math
from types import SimpleNamespace

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cosim_agents.tdlb_ddpg.balancing import blacklisted, drawn, rsu_odds, rsu_weight
from cosim_agents.tdlb_ddpg.bound import least_total_s
from cosim_agents.tdlb_ddpg.classification import TABLE_1, classify, grade_table
from cosim_agents.tdlb_ddpg.grouping import condensed, count_repeats, first_of_group, unite
from cosim_agents.tdlb_ddpg.marks import AT_RSU, IN_CLOUD, ON_DEVICE, UNDECIDED, new_marks
from cosim_agents.tdlb_ddpg.method import queue_rank
from cosim_agents.tdlb_ddpg.plus.credit import left_behind
from cosim_agents.tdlb_ddpg.plus.demand import stakes
from cosim_agents.tdlb_ddpg.plus.features import CHOICE_OF_COST, Costs
from cosim_agents.tdlb_ddpg.reward import paper_reward
from cosim_network.workload.dags import Dag, build_graph
from cosim_network.workload.tasks import Tasks


def chain(*subtypes):
    return Dag(len(subtypes), [(task - 1, task, 0.0) for task in range(1, len(subtypes))], subtypes)


def batch(*dags, **columns):
    graph, _ = build_graph(dags)
    return Tasks.of(len(graph.nodes), node=np.arange(len(graph.nodes)), **columns), graph


def classified(names, *dags, **columns):
    tasks, graph = batch(*dags, **columns)
    marks = new_marks(tasks, graph)
    classify(tasks.records, graph.nodes, grade_table(names), marks)
    return marks.view(np.recarray)


def grouped(*dags, compute=1, data=1, cell=0, **columns):
    tasks, graph = batch(*dags, **columns)
    marks = new_marks(tasks, graph)
    marks["compute"], marks["data"], marks["cell"] = compute, data, cell
    unite(tasks.records, *graph, marks)
    return marks.view(np.recarray)


def test_table_1_gives_priorities_and_sends_four_types_past_the_actor():
    classes = classified(tuple(TABLE_1), *[chain(0)] * 9, type=np.arange(9))
    assert classes.priority.tolist() == [1, 2, 2, 1, 1, 3, 2, 2, 3]
    assert classes.bypass.tolist() == [*[UNDECIDED] * 3, ON_DEVICE, UNDECIDED, UNDECIDED, *[IN_CLOUD] * 3]


def test_subtypes_span_the_grades_of_their_type():
    classes = classified(("environment_perception",), chain(0, 1, 2))
    assert classes.compute.tolist() == classes["data"].tolist() == [2, 3, 2]


def test_other_types_are_graded_by_their_numbers():
    classes = classified(
        ("mine", "background"), *[chain(0)] * 5, type=[0, 0, 0, 0, 1], cycles=[1e6, 5e8, 5e9, 5e9, 1],
        size_bits=[1e3, 1e6, 1e8, 1e8, 1], deadline_s=[0.1, 1, 60, 2, 0.1], priority=[0, 2.2, 9, 3, 1],
    )  # fmt: skip
    assert classes.compute.tolist() == [1, 3, 4, 4, 1]
    assert classes["data"].tolist() == [1, 2, 4, 4, 4]
    assert classes.priority.tolist() == [1, 2, 3, 3, 3]
    assert classes.bypass.tolist() == [ON_DEVICE, UNDECIDED, IN_CLOUD, UNDECIDED, IN_CLOUD]


def test_a_grade_does_not_depend_on_when_the_task_was_created():
    created_s = np.linspace(0, 300, 97)
    classes = classified(("mine",), *[chain(0)] * 97, created_s=created_s, deadline_s=created_s + 1)
    assert (classes.bypass == ON_DEVICE).all()


@pytest.mark.parametrize("data", [1, 2, 3, 4])
@pytest.mark.parametrize("compute", [1, 2, 3, 4])
def test_table_2(compute, data):
    groups = grouped(*[chain(0)] * 3, compute=compute, data=data, cell=[0, 0, 1])
    if 4 in (compute, data):
        assert groups.group.tolist() == groups.batch.tolist() == [-1, -1, -1]
    else:
        assert groups.group.tolist() == [0, 0, 1]
        assert groups.batch[0] == groups.batch[1] >= 0
        assert (groups.batch[2] == groups.batch[0]) == ((compute, data) != (3, 3))


def test_types_never_share_a_group():
    assert grouped(*[chain(0)] * 3, type=[0, 1, 0]).group.tolist() == [0, 1, 0]


def test_equation_13_counts_repeated_dependencies():
    tasks, graph = batch(chain(0, 1, 2), chain(0, 1), chain(1, 2), chain(0, 2))
    marks, repeats = new_marks(tasks, graph), np.zeros((1, 3, 3), np.int32)
    marks["group"] = 0
    count_repeats(tasks.records, *graph, marks, repeats)
    assert repeats.tolist() == [[[0, 2, 1], [0, 0, 2], [0, 0, 0]]]


def test_the_critical_path_runs_through_the_united_graph():
    assert grouped(chain(0, 1), chain(1, 2), chain(2, 3)).critical_path.tolist() == [4] * 6
    assert grouped(chain(0, 1), chain(1, 2), cell=[0, 0, 1, 1]).critical_path.tolist() == [2] * 4


def test_a_small_cycle_is_one_atomic_task_and_a_large_one_gets_a_timeout():
    dags = chain(0, 1), chain(1, 0), chain(1, 2)
    small, large = grouped(*dags), grouped(*dags, data=[1, 3, 1, 1, 1, 1])
    assert small.atom.tolist() == [0, 0, 0, 0, 0, -1]
    assert small.critical_path.tolist() == [2] * 6
    assert not small.on_large_cycle.any()
    assert large.on_large_cycle.tolist() == [True] * 5 + [False]
    assert (large.atom == -1).all()


@given(st.sets(st.tuples(st.integers(0, 5), st.integers(0, 5)), max_size=12))
def test_cycles_and_paths_agree_with_networkx(edges):
    repeats, graph = np.zeros((1, 6, 6), np.int32), nx.DiGraph(list(edges))
    graph.add_nodes_from(range(6))
    for edge in edges:
        repeats[0][edge] = 1
    cycle, path = condensed(repeats)
    for members in nx.strongly_connected_components(graph):
        assert set(cycle[0, list(members)]) == {min(members) if len(members) > 1 else -1}
    assert path[0] == nx.dag_longest_path_length(nx.condensation(graph)) + 1


def test_a_group_follows_the_task_that_is_decided_first():
    assert first_of_group(np.array([0, -1, 0, 1, -1]), np.array([2, 4, 3, 0, 1])).tolist() == [2, 1, 2, 3, 4]


def rsus(load, up=True):
    count = len(load)
    return SimpleNamespace(load=np.array(load), up=np.full(count, up), offline_s=np.zeros(count), site=np.arange(count))


def test_equation_15_and_the_blacklist():
    servers = rsus([0.59, 0.6, 0.79, 0.8, 0.9, 0.91, 0], up=[True] * 6 + [False])
    assert rsu_weight(servers.load).tolist() == [1.5, 1, 1, 0.3, 0.3, 0.3, 1.5]
    assert blacklisted(servers).tolist() == [False] * 5 + [True] * 2


def test_equation_16_skips_a_blacklisted_rsu():
    servers = rsus([0.1, 0.95, 0.7, 0.85])
    odds = rsu_odds(rsu_weight(servers.load), blacklisted(servers))
    shares = np.bincount([drawn(odds, uniform) for uniform in np.arange(0.5, 10_000) / 10_000]) / 10_000
    total = math.exp(1.5) + math.exp(1) + math.exp(0.3)
    assert shares == pytest.approx([math.exp(1.5) / total, 0, math.exp(1) / total, math.exp(0.3) / total], abs=1e-4)
    assert drawn(np.zeros(4), 0.5) == -1


def test_equation_17_is_handed_to_the_queue_with_its_sign_turned():
    priority, urgency = queue_rank(np.array([1, 3], np.int8), np.array([2, 4]), (1, 2, 0.5))
    assert (priority.tolist(), urgency) == ([-(3 + 1), -(1 + 2)], 2)


def test_equation_21():
    servers = SimpleNamespace(load=np.array([0.2, 0.6]), neighbours=np.array([[0, 1, -1], [1, 0, -1]]))
    result = SimpleNamespace(servers=servers, outcomes={"cost_s": np.array([1.0, 3.0])})
    assert paper_reward(result) == pytest.approx(-(0.5 * 2 + 0.25 * 0.5 * (0.04 + 0.36) / 2))


@given(st.lists(st.tuples(st.integers(1, 9), st.integers(1, 20)), min_size=1, max_size=5))
def test_the_bound_is_below_every_schedule_on_two_cpus_and_the_cloud(tasks):
    def total_s(places):
        cloud_s = sum(elsewhere_s for (_, elsewhere_s), place in zip(tasks, places, strict=True) if place == 0)
        queues = [
            sorted(task[0] / hz for task, place in zip(tasks, places, strict=True) if place == hz) for hz in (1, 2)
        ]
        return cloud_s + sum(sum(itertools.accumulate(queue)) for queue in queues)

    cycles, elsewhere_s = np.array(tasks, float).T
    best_s = min(map(total_s, itertools.product(range(3), repeat=len(tasks))))
    assert least_total_s(cycles / 3, elsewhere_s) <= best_s + 1e-9


def test_the_bound_is_exact_for_equal_tasks_on_one_cpu():
    assert least_total_s(np.ones(5), np.full(5, 2.5)) == 1 + 2 + 3 * 2.5


def test_each_cost_is_summed_for_the_choice_that_it_names():
    words = {ON_DEVICE: ("local", "cpu"), AT_RSU: ("edge", "server"), IN_CLOUD: ("cloud",)}
    for name, choice in zip(Costs._fields, CHOICE_OF_COST, strict=True):
        assert set(name.split("_")) & set(words[choice])


def test_a_stake_counts_each_descendant_once():
    graph, _ = build_graph([Dag(4, [(0, 1, 0), (0, 2, 0), (1, 3, 0), (2, 3, 0)])])
    assert stakes(graph).tolist() == [4, 1.5, 1.5, 1]


@given(st.lists(st.tuples(st.integers(-1, 2), st.integers(0, 9), st.integers(0, 9), st.integers(1, 3)), min_size=1))
def test_left_behind_agrees_with_counting(visits):
    resource, enter_s, stay_s, stake = np.array(visits).T
    leave_s = enter_s + stay_s
    expected = [
        stake[(resource == own) & (own >= 0) & (enter_s <= gone_s) & (leave_s > gone_s)].sum()
        for own, gone_s in zip(resource, leave_s, strict=True)
    ]
    assert left_behind(resource, 1.0 * enter_s, 1.0 * leave_s, stake, np.arange(len(stake))).tolist() == expected
