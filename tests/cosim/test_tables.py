"""Every table in an observation or a result is used in the same way."""

import pickle

import numpy as np
import pytest

import cosim
from cosim.running import summary_of
from cosim_network.tables import RecordTable, Table

IN_BOTH = ("devices", "access", "servers", "uavs")
NAMES = [
    *(f"observation.{name}" for name in (*IN_BOTH, "tasks", "cells", "peers", "services")),
    *(f"result.{name}" for name in (*IN_BOTH, "created", "outcomes", "events")),
    "estimate",
]


@pytest.fixture(scope="module")
def tables():
    found = {}

    def keep(name, table):
        if isinstance(table, Table | RecordTable) and len(table) > len(found.get(name, ())):
            found[name] = table

    class Collector(cosim.Agent):
        points = ("offloading", "caching")

        def act(self, observation):
            for name, table in observation._asdict().items():
                keep(f"observation.{name}", table)
            if observation.point == "caching":
                return cosim.Caching()
            keep("estimate", cosim.estimate(observation))
            return cosim.LOCAL

        def hear(self, result):
            for name, table in result._asdict().items():
                keep(f"result.{name}", table)

    outages = [{"site": site, "start_s": 1, "duration_s": 9} for site in range(2)]
    scenario = {
        "map": None,
        "traffic": {"mobility": "random_direction", "vehicles": 6, "area_m": [300, 300]},
        "sites": {"grid": {"columns": 2, "rows": 2, "spacing_m": 150}},
        "workload": {"timing": "slotted", "types": {"task": {"rate_hz": 2}}},
        "outages": {"scheduled": outages},
        "uavs": {"count": 2},
        "services": {"count": 3},
    }
    summary_of(cosim.load_scenario(scenario, agent=Collector, steps=3))
    assert sorted(found) == sorted(NAMES)
    return found


@pytest.mark.parametrize("name", NAMES)
def test_tables_behave_alike(tables, name):
    table = tables[name]
    key, rows = table.columns[0], len(table)
    first, mask = getattr(table, key), np.arange(rows) % 2 == 1
    assert rows == table.rows == len(first) >= 2
    assert type(first) is np.ndarray and set(table.columns) <= set(dir(table))
    for column in table.columns:
        np.testing.assert_array_equal(table[column], getattr(table, column))
    for some in (mask, [1, 0], slice(1, None)):
        for taken in (table[some], table.take(some)):
            assert type(taken) is type(table) and len(taken.to_frame()) == len(first[some])
            np.testing.assert_array_equal(getattr(taken, key), first[some])
    np.testing.assert_array_equal([row[key] for row in table], first)
    np.testing.assert_array_equal(table[1][key], first[1])
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(table))[key], first)

    before, changed = first.copy(), table.replace(**{key: 0})
    assert type(changed) is type(table) and changed[key].shape == first.shape and not changed[key].any()
    np.testing.assert_array_equal(table[key], before)
    with pytest.raises(KeyError, match=f"no column 'typo', only {key}"):
        table.replace(typo=0)


def test_frames_hold_every_column(tables):
    outcomes, events, access = (tables[f"result.{name}"] for name in ("outcomes", "events", "access"))
    for table in (outcomes, events):
        assert tuple(table.to_frame()) == table.dtype.names
    assert outcomes.to_frame().device.tolist() == outcomes.device.tolist() == outcomes["device"].tolist()
    assert access.to_frame().candidates_1.tolist() == access.candidates[:, 1].tolist()
