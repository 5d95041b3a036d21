import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import cosim
from cosim.traces.parts import PartWriter


def test_missing_numbers_are_nulls_in_whichever_part_they_fall(tmp_path):
    values = np.random.default_rng(0).normal(size=(101, 2))
    values[50::3, 0] = np.nan
    with ThreadPoolExecutor(1) as background:
        writer = PartWriter(tmp_path / "table", dict, background)
        for rows in np.split(values, [50, 100]):
            strided = rows[:, 0]
            columns = {"strided": strided, "single": strided.astype(np.float32), "listed": strided.tolist()}
            writer.add({"step": np.arange(len(rows)), **columns})
            writer.flush()
    table = pq.read_table(tmp_path / "table")
    for name in columns:
        assert table[name].null_count == 17
        assert pc.mean(table[name]).as_py() == pytest.approx(np.nanmean(values[:, 0]))  # a NaN would spoil it
        np.testing.assert_allclose(table.to_pandas()[name], values[:, 0], rtol=1e-6)


def test_rows_with_missing_numbers_are_exported(tmp_path):
    run = cosim.run(steps=3, set={"sites.rsus": 1, "sites.base_stations": 0}, out=tmp_path / "run")
    missing = run.devices.snr_db.isna().tolist()
    assert 0 < sum(missing) < len(missing)
    cosim.export(run, out=tmp_path / "gis", format="geojson")
    features = json.loads((tmp_path / "gis" / "devices.geojson").read_text())["features"]
    assert [feature["properties"]["snr_db"] is None for feature in features] == missing
