"""Who creates tasks in a user's own scenario, and what a run says when its files do not fit each other."""

import numpy as np
import pytest

import cosim
from by_hand import once
from cosim.errors import CosimError, CosimWarning
from cosim_maps.sumo_tools import run_tool

ROUTES = """<routes>
<vType id="bus" vClass="bus"/><vType id="bike" vClass="bicycle"/><vType id="boat" vClass="ship"/>
<vType id="train" vClass="rail"/><route id="ring" edges="A0B0 B0B1 B1A1 A1A0"/>
<vehicle id="car" route="ring" depart="0"/>
<vehicle id="bus" type="bus" depart="0"><route edges="B0B1 B1A1 A1A0"/></vehicle>
<vehicle id="bike" type="bike" depart="0"><route edges="B1A1 A1A0"/></vehicle>
<vehicle id="boat" type="boat" depart="0"><route edges="A1A0 A0B0"/></vehicle>
<vehicle id="train" type="train" depart="0"><route edges="B0A0 A0A1"/></vehicle>
<vehicle id="parked" depart="0"><route edges="A0A1"/><stop lane="A0A1_0" endPos="8" duration="999" parking="true"/></vehicle>
</routes>"""  # noqa: E501


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    folder = tmp_path_factory.mktemp("town")
    run_tool("netgenerate", ["--grid", "--grid.number=2", "--grid.length=300", "-o", "net.xml"], folder)
    (folder / "r.xml").write_text(ROUTES)
    (folder / "run.sumocfg").write_text('<configuration><n v="net.xml"/><r v="r.xml"/></configuration>')
    return folder / "run.sumocfg"


@pytest.fixture
def in_town(town, tmp_path):
    def run(steps=5, **task_type):
        scenario = {"traffic": {"warmup_s": 10}, "workload": {"types": {"t": {"arrivals": "periodic", **task_type}}}}
        return cosim.run(scenario, map=town, steps=steps, out=tmp_path / "run")

    return run


@pytest.mark.parametrize(
    ("task_type", "creators"),
    [
        ({}, {"car", "bus"}),
        ({"while_parked": True}, {"car", "bus", "parked"}),
        ({"devices": ["bicycle", "ship", "rail"]}, {"bike", "boat", "train"}),
    ],
)
def test_only_road_motor_vehicles_on_the_move_create_tasks_unless_told_otherwise(in_town, task_type, creators):
    run = in_town(**task_type)
    assert run.tasks.device_id.astype(str).value_counts().to_dict() == dict.fromkeys(creators, 5)
    devices = run.devices.drop_duplicates("device_id").set_index("device_id")
    assert devices.vehicle_class.to_dict() == {
        "car": "passenger", "bus": "bus", "bike": "bicycle", "boat": "ship", "train": "rail", "parked": "passenger",
    }  # fmt: skip
    assert devices.query("parked").index.tolist() == ["parked"]


def test_a_run_without_a_task_is_an_error_that_names_the_classes(in_town):
    with pytest.raises(CosimError, match=r"No task was created.*bicycle"):
        in_town(devices=["tram"])


def test_a_scenario_without_devices_is_an_error(tmp_path):
    with pytest.raises(CosimError, match="no devices"):
        cosim.run("starter", set={"traffic.vehicles": 0}, steps=2, out=tmp_path)


def test_steps_after_the_end_of_a_recording_change_no_figure(drive):
    def figures(steps):
        summary = drive([50] * 6, steps=steps, workload__types={"a": {"rate_hz": 8}}).summary
        return {key: value for key, value in summary.items() if not key.startswith(("wall_s", "decision_s"))}

    with pytest.warns(CosimWarning, match="ended after 6 of the 60 steps"):
        assert figures(60) == figures(6)


def test_a_sites_own_range_height_and_cpu_are_used(drive, tmp_path):
    (file := tmp_path / "own.csv").write_text("x_m,y_m,range_m,height_m,cpu_hz\n0,0,60,31.5,4e9\n300,0,,,\n")
    sites = {"rsus": file, "base_stations": 0, "grid": None}
    run = drive({"near": [0] * 2, "beyond": [70] * 2}, sites=sites, workload__types={"a": once(2)}, drain_s=1)
    first = run.devices.query("step == 0").set_index("device_id")
    assert first.site.to_dict() == {"near": 0, "beyond": -1}
    loss_db = 20 * np.log10(4 * np.pi * np.hypot(10, 30) * 5.9e9 / 299_792_458)
    assert first.snr_db["near"] == pytest.approx(10 * np.log10(0.2e3 / 20e6) - loss_db + 174 - 5, abs=0.01)
    assert run.tasks.query("device_id == 'near'").run_s.tolist() == pytest.approx([1e8 / 4e9])


@pytest.mark.parametrize(
    ("map", "asked", "used"), [("helsinki", "buildings", "buildings"), ("highway", "buildings", "probability")]
)
def test_the_summary_says_which_line_of_sight_was_used(tmp_path, map, asked, used):
    run = cosim.run("city", map=map, steps=1, set={"radio.line_of_sight": asked}, out=tmp_path)
    assert run.summary["line_of_sight"] == used


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (["1,device.0", "2,veh7", "3,veh7"], "1 device ids .* match nobody.*'veh7'"),
        ([f"{time_s},device.0" for time_s in range(1000)], "lasts 999 s"),
    ],
)
def test_a_trace_that_does_not_fit_the_run_is_pointed_out(lab, tmp_path, rows, message):
    text = "time_s,device_id,size_bits,cycles,deadline_s\n" + "".join(f"{row},1,1,1\n" for row in rows)
    (tmp_path / "tasks.csv").write_text(text)
    with pytest.warns(CosimWarning, match=message):
        lab(workload={"trace": tmp_path / "tasks.csv"})


def test_the_information_of_a_parked_car_does_not_age(town, tmp_path):
    scenario = {"traffic": {"warmup_s": 0}, "workload": {"types": {"t": {"arrivals": "periodic", "rate_hz": 4}}}}
    run = cosim.run(scenario, map=town, agent="local", steps=20, out=tmp_path)
    assert "parked" in set(run.tasks.device_id) and run.devices.query("parked").age_s.isna().all()
    assert run.summary["mean_age_s"] == pytest.approx(0.1 + 0.005 + 0.25 / 2, rel=0.05)
