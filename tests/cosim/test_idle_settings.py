"""A setting that the user gave, and that cannot act, is refused; and each such refusal is true."""

import re
import subprocess
from functools import reduce

import pandas as pd
import pytest
from typer.testing import CliRunner

import cosim
from cosim.cli import app
from cosim.scenario.conditions import CONDITIONS
from cosim.scenario.effects import patterns_of
from cosim.scenario.loading import SHIPPED_SCENARIOS, draft_scenario
from cosim.scenario.template import commented
from cosim.scenario.yaml_files import _keys_at, read_mapping
from cosim_maps.sumo_tools import binary, environment

ROAMING = {
    "map": None,
    "steps": 3,
    "agents": {"random": {}},
    "traffic": {"mobility": "random_direction", "vehicles": 6, "area_m": [300, 100]},
    "sites": {"grid": {"columns": 4, "rows": 1, "spacing_m": 80}},
    "workload": {"types": {"t": {"devices": ["vehicle", "pedestrian", "field"]}}},
}
TOWN = {"map": "helsinki", "traffic": {"mobility": "sumo"}, "traffic.vehicles": None, "traffic.area_m": [1000, 1000]}
CONFIG = TOWN | {"map": "run.sumocfg"}
FCD = TOWN | {"map": "grid.net.xml", "traffic.fcd_file": "fcd.xml"}
BUILDINGS = TOWN | {"traffic.vehicles": 6, "traffic.warmup_s": 5, "radio.rsu_range_m": 2000}
TRACE = {"workload.types": {}, "workload.trace": "tasks.csv"}
DAG = {"workload.types.t.dag.file": "dag.yaml"}
FULL_DAG = {"workload.types.t.dag.file": "full.yaml"}
SLOTS = {"field.per_rsu": 1, "slots": {}}
UMI = {"radio.path_loss": "tr38901_umi"}
CASES = [
    (CONFIG, {"traffic.vehicles": 50, "traffic.pedestrians": 50}, "`scale`"),
    (FCD, {"traffic.vehicles": 50, "traffic.pedestrians": 50}, "workload.rate_scale"),
    (FCD, {"traffic.backend": "traci", "traffic.sumo_step_s": 0.1}, "SUMO"),
    ({}, {"traffic.backend": "traci", "traffic.sumo_step_s": 0.1}, "SUMO"),
    (CONFIG, {"traffic.max_gap_s": 0.1}, "fcd_file"),
    ({}, {"traffic.pedestrians": 5}, "traffic.vehicles"),
    ({}, {"field.radius_m": 5, "compute.field.cpu_hz": 1e8}, "field.per_rsu"),
    ({}, {"compute.pedestrian.cpu_hz": 1e8}, "traffic.pedestrians"),
    ({"traffic.vehicles": 0, "field.per_rsu": 2}, {"compute.vehicle.cpu_hz": 1e8}, "traffic.vehicles"),
    (SLOTS, {"slots.sensing_radius_m": 5, "slots.busy_road_users": 1}, "busy_probability"),
    ({}, {"radio.base_station_bandwidth_hz": 1e6, "radio.base_station_height_m": 9}, "sites.base_stations"),
    ({}, {"radio.base_station_range_m": 9, "radio.base_station_path_loss": "two_ray"}, "sites.base_stations"),
    ({}, {"compute.cloud.via": "base_station"}, "sites.base_stations"),
    ({}, {"radio.channel_devices": ["field"]}, "radio.channels"),
    ({}, {"radio.path_loss_exponent": 4, "radio.reference_loss_db": 70}, "log_distance"),
    ({}, {"radio.line_of_sight": "buildings"}, "3GPP"),
    (BUILDINGS, {"radio.building_height_m": 2, "radio.wall_loss_db": 1, "radio.indoor_loss_db_per_m": 0}, "buildings"),
    (
        BUILDINGS | UMI | {"radio.line_of_sight": "buildings"},
        {"radio.wall_loss_db": 1, "radio.indoor_loss_db_per_m": 0},
        "friis",
    ),
    ({}, {"radio.shadowing_sigma_db": 9, "radio.shadowing_decorrelation_m": 1}, "shadowing: true"),
    ({"radio.fading": "rayleigh"}, {"radio.rician_k_db": 20}, "fading: rician"),
    ({}, {"radio.fading_block_s": 0.5}, "radio.fading"),
    ({}, {"radio.reuse_channels": 1, "radio.interference_window_s": 9}, "interference: true"),
    (
        {"sites.grid.columns": 1, "radio.rsu_range_m": 90, "traffic.speed_mps": 60},
        {"radio.handover_hysteresis_db": 9, "radio.handover_filter_s": 2, "radio.handover_trigger_s": 1},
        "second site",
    ),
    ({"placement.servers": 2}, {"placement.server_share": 0.25}, "placement.servers"),
    ({"workload.types.t.per_step": [4]}, {"workload.profile": [[0, 3]]}, "without per_step"),
    ({"workload.timing": "slotted"}, {"decision_interval_s": 0.4}, "continuous"),
    ({}, {"objective.energy_of": "all"}, "energy_weight"),
    *(
        (base, {f"compute.{cpu}.{key}": 0.5 for key in ("charge", "restart_charge", "harvest_w")}, "battery_j")
        for cpu, base in (
            ("vehicle", {}),
            ("field", {"field.per_rsu": 1}),
            ("pedestrian", TOWN | {"traffic.vehicles": 2, "traffic.pedestrians": 4, "traffic.warmup_s": 5}),
            ("classes.passenger", {"compute.classes": {"passenger": {}}}),
        )
    ),
    ({}, {"workload.types.t.while_parked": True}, "random_direction"),
    (TRACE, {"workload.rate_scale": 3, "workload.size_scale": 3, "workload.deadline_s": 0.01}, "workload.types"),
    (
        {"workload.types.t.per_step": [4]},
        {"workload.types.t.rate_hz": 9, "workload.types.t.arrivals": "periodic"},
        "per_step",
    ),
    ({"workload.types.t.cycles": 1e8}, {"workload.types.t.cycles_per_bit": 9}, "`cycles`"),
    (DAG, {"workload.types.t.dag.shape": "random", "workload.types.t.dag.tasks": 5}, "file"),
    (DAG, {"workload.types.t.subtypes": 5}, "file"),
    (FULL_DAG, {"workload.types.t.size_bits": 5}, "size_scale"),
    (FULL_DAG, {"workload.types.t.cycles": 5, "workload.types.t.cycles_per_bit": 5}, "file"),
    (TOWN | {"map": "wizard"}, {"traffic.vehicles": 50}, "`scale`"),
    ({}, {"workload.types.t.dag.shape": "fork_join", "workload.types.t.dag.edge_bits": 1e6}, "dag.tasks"),
    ({"services": {}}, {"services.state_bits": 1e9, "services.state_pause_s": 9}, "stateful_share"),
    ({"outages.scheduled": [{"site": 0, "start_s": 1, "duration_s": 1}]}, {"outages.repair_s": 1}, "rsu_uptime_s"),
    ({"agents": {"random": {}, "mddpg": {}}}, {"agents.mddpg.devices": ["field"]}, "offloading"),
]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    grid = ["--grid", "--grid.number", "2", "--grid.length", "200", "--output-file", folder / "grid.net.xml"]
    subprocess.run([binary("netgenerate"), *grid], env=environment(), check=True, capture_output=True)
    inputs = '<input><net-file value="grid.net.xml"/><route-files value="cars.rou.xml"/></input>'
    car = '<vehicle id="a" x="{}" y="9" angle="90" speed="5"/>'
    steps = "".join(f'<timestep time="{time_s}">{car.format(5 * time_s)}</timestep>' for time_s in range(9))
    (folder / "wizard").mkdir()
    for name, text in {
        "run.sumocfg": f"<configuration>{inputs}</configuration>",
        "double.sumocfg": f'<configuration>{inputs}<processing><scale value="2"/></processing></configuration>',
        "cars.rou.xml": '<routes><flow id="f" begin="0" end="60" period="10" from="A0A1" to="A1B1"/></routes>',
        "fcd.xml": f"<fcd-export>{steps}</fcd-export>",
        "tasks.csv": "time_s,size_bits,cycles,deadline_s\n0.5,1e6,1e8,1\n1.5,1e6,1e8,1\n",
        "wizard/osm.sumocfg": f"<configuration>{inputs}</configuration>".replace('value="', 'value="../'),
        "full.yaml": "tasks: {a: {size_bits: 1e5, cycles: 1e7}}",
        "dag.yaml": "tasks: {a: {}, b: {parents: [a]}}",
    }.items():
        (folder / name).write_text(text)
    return folder


@pytest.fixture(autouse=True)
def _among_the_files(files, monkeypatch):
    monkeypatch.chdir(files)


def assert_same_tables(scenario, changes, other_changes, folder):
    one, other = (
        cosim.run(draft_scenario(scenario, [], each).scenario, out=folder / str(number))
        for number, each in enumerate((changes, other_changes))
    )
    assert len(one.tasks)
    for name in one.tables:
        tables = (run.table(name).filter(regex="^(?!.*(wall|decision)_s)") for run in (one, other))
        pd.testing.assert_frame_equal(*tables, check_exact=True)


@pytest.mark.parametrize(("context", "idle", "remedy"), CASES, ids=[next(iter(case[1])) for case in CASES])
def test_a_refusal_names_what_would_act_and_the_setting_really_changes_nothing(tmp_path, context, idle, remedy):
    base = draft_scenario(ROAMING, [], context).scenario
    for key, value in idle.items():
        with pytest.raises(cosim.CosimError, match=f"has no effect here: .*{re.escape(remedy)}") as refusal:
            cosim.load_scenario(base, set={key: value})
        assert key.startswith(str(refusal.value).split("`")[1])
    assert_same_tables(base, {}, idle, tmp_path)


def test_a_type_without_devices_and_an_overridden_deadline_change_nothing(tmp_path):
    base = cosim.load_scenario(ROAMING, set={"workload.deadline_s": 0.1})
    with pytest.raises(cosim.CosimError, match=r"workload\.deadline_s takes its place"):
        cosim.load_scenario(base, set={"workload.types.t.deadline_s": 9})
    with pytest.raises(cosim.CosimError, match=r"`workload\.types\.t` has no effect.*traffic\.pedestrians"):
        cosim.load_scenario(base, set={"workload.types.t.devices": ["pedestrian"]})
    types = [
        {
            "workload.types.t.deadline_s": value,
            "workload.types.walk": {"devices": ["pedestrian", "bus"], "rate_hz": value},
        }
        for value in (1, 9)
    ]
    assert_same_tables(base, *types, tmp_path)


def test_each_condition_is_for_a_setting_that_exists():
    for *section, name in (pattern for condition in CONDITIONS for pattern in patterns_of(condition)):
        assert name == "*" or name in _keys_at(type(cosim.load_scenario()), tuple(section))


def test_the_remedy_for_a_configuration_works(tmp_path):
    once, twice = (
        cosim.run("starter", map=f"{name}.sumocfg", steps=40, out=tmp_path / name) for name in ("run", "double")
    )
    assert twice.devices.device_id.nunique() == 2 * once.devices.device_id.nunique()


@pytest.mark.parametrize(
    "changes",
    [
        {"radio.path_loss_exponent": 3, "radio.base_station_path_loss": "log_distance"},
        {"radio.wall_loss_db": 3, "radio.line_of_sight": "buildings"},
        {"radio.shadowing_sigma_db": None},
        {"map": "grid.net.xml", "traffic.vehicles": 5},
        {"map": "run.sumocfg", "compute.pedestrian.cpu_hz": 1e8},
        {"workload.types.detection.deadline_s": 3, "workload.deadline_s": 2},
        {"workload.types.detection.dag": {"tasks": [1, 3], "shape": "random", "edge_bits": 1}},
        {"workload.types.detection.dag.file": "dag.yaml", "workload.types.detection.size_bits": 5},
        {"sidelink.path_loss": "log_distance", "radio.path_loss_exponent": 3, "radio.interference_window_s": 2},
        {"traffic.vehicles": 0, "traffic.parked": 5, "compute.vehicle.cpu_hz": 1e8},
        {"traffic.classes": {"bus": 0.5}, "compute.classes.bus.cores": 2, "sidelink.helpers": ["bus"]},
        {"placement.cost_per_m": 1, "compute.common_work": 0.5},
    ],
)
def test_a_setting_that_can_act_is_taken(changes):
    data = cosim.load_scenario("starter", set=changes).model_dump(mode="json")
    for key, value in changes.items():
        found = reduce(dict.get, key.split("."), data)
        if key not in ("map", "workload.types.detection.dag.file"):  # these are made absolute
            assert value.items() <= found.items() if isinstance(value, dict) else found == value


def test_a_file_is_refused_with_its_line_and_a_later_layer_can_take_the_value_back(tmp_path):
    (file := tmp_path / "s.yaml").write_text("radio:\n  path_loss: log_distance\n  path_loss_exponent: 3")
    with pytest.raises(cosim.CosimError, match=r"s\.yaml, line 3: `radio\.path_loss_exponent` has no effect"):
        cosim.load_scenario(file, set={"radio.path_loss": "friis"})
    assert cosim.load_scenario(file, set={"radio.path_loss": "friis", "radio.path_loss_exponent": 2.7})
    with pytest.raises(cosim.CosimError, match="log_distance"):
        cosim.load_scenario("starter", set={"radio.path_loss_exponent": 2.7})


@pytest.mark.parametrize("name", SHIPPED_SCENARIOS)
def test_a_copy_of_a_shipped_scenario_has_nothing_to_refuse(name):
    assert cosim.load_scenario(read_mapping(SHIPPED_SCENARIOS[name])[0]) == cosim.load_scenario(name)


def test_values_that_the_user_did_not_give_are_spared(tmp_path):
    written = commented(cosim.load_scenario("starter"), tmp_path).replace("the place to begin", "mine")
    (file := tmp_path / "scenario.yaml").write_text(written.replace("steps: 60", "steps: 5"))
    stored = cosim.run("starter", steps=1, set={"traffic.vehicles": 7, "traffic.warmup_s": 5}, out=tmp_path / "run")
    dump = cosim.load_scenario("starter").model_dump()
    for source in ("starter", {"extends": "starter"}, file, {"extends": file}, stored.folder / "scenario.yaml", dump):
        assert cosim.load_scenario(source, map="run.sumocfg").traffic.vehicles in (7, 20)
    file.write_text(written.replace("vehicles: 20", "vehicles: 10"))  # as another shipped scenario has
    with pytest.raises(cosim.CosimError, match=r"line \d+: `traffic.vehicles`"):
        cosim.load_scenario(file, map="run.sumocfg")


def test_every_way_in_refuses(tmp_path):
    import gymnasium

    idle, out = {"radio.rician_k_db": 3}, tmp_path / "out"
    for attempt in (
        lambda: cosim.run({"radio": {"rician_k_db": 3}}, out=out),
        lambda: cosim.train("starter", agent="mddpg", set=idle, out=out),
        lambda: cosim.compare("starter", agents=["greedy"], set=idle, out=out),
        lambda: gymnasium.make("cosim/Offloading-v0", scenario="starter", set=idle),
        lambda: cosim.ParallelEnv("cosim/Offloading-v0", scenario="starter", set=idle),
        *(
            lambda command=command: CliRunner().invoke(
                app, [command, "starter", "--set", "radio.rician_k_db=3", "--out", str(out)], catch_exceptions=False
            )
            for command in ("run", "init")
        ),
    ):
        with pytest.raises(cosim.CosimError, match="fading: rician"):
            attempt()
        assert not out.exists()


def test_a_sweep_needs_a_setting_to_act_in_some_cell_and_an_axis_in_its_own_study(tmp_path, monkeypatch):
    monkeypatch.setattr("cosim.experiments.publishing.files._write_figures", lambda *_: None)

    def sweep(**data):
        data = {"scenario": ROAMING, "seeds": 1, "agents": {"random": None}} | data
        return cosim.sweep(data, out=tmp_path / "out", workers=1)

    vehicles = {"grid": {"traffic.vehicles": [5, 50]}}
    with pytest.raises(cosim.CosimError, match="`scale`"):
        sweep(studies={"acts": vehicles, "idle": vehicles | {"scenario": "city", "set": {"map": "run.sumocfg"}}})
    with pytest.raises(cosim.CosimError, match="fading: rician"):
        sweep(set={"radio.rician_k_db": 3}, studies={"a": {"grid": {"radio.fading": ["none", "rayleigh"]}}})
    grid = {"radio.fading": ["none", "rician"], "radio.rician_k_db": [0, 9]}
    costs_s = sweep(studies={"a": {"grid": grid}}).results.mean_cost_s
    assert costs_s[0] == costs_s[1] != costs_s[2] != costs_s[3]
