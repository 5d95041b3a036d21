import pytest

import cosim
from cosim.scenario.loading import SHIPPED_SCENARIOS, parse_assignments
from cosim.scenario.template import commented
from cosim.scenario.yaml_files import dump
from make_scenario_reference import PAGE, reference

CLEAN = "steps: 010\nradio:\n  bandwidth_hz: 20e6\ncompute: {edge: {kappa: 1e-27}}\ntraffic: {vehicles: 1e3}\n"
READER = """
import pathlib, cosim

class Reader(cosim.Agent):
    class Settings(cosim.Settings):
        table: pathlib.Path | None = None
"""


@pytest.fixture
def load(tmp_path):
    def load(text, **arguments):
        (tmp_path / "s.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return cosim.load_scenario(tmp_path / "s.yaml", **arguments)

    return load


@pytest.mark.parametrize("text", [CLEAN, "\ufeff" + CLEAN.replace("\n", "\r\n"), CLEAN.encode("utf-16")])
def test_numbers_are_read_as_people_mean_them(load, text):
    s = load(text)
    assert (s.steps, s.radio.bandwidth_hz, s.compute.edge.kappa, s.traffic.vehicles) == (10, 20e6, 1e-27, 1000)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("radio:\n  bandwith_hz: 1", r"line 2: unknown key `radio.bandwith_hz`. Did you mean `bandwidth_hz`"),
        ("workload:\n  types:\n    a: {deadline: 1}", r"line 3: .*`workload.types.a.deadline`.*`deadline_s`"),
        ("agents:\n  greedy: {merg: true}", r"line 2: .*`agents.greedy.merg`.*`merge`"),
        ("agents: {gredy: {}}", "Did you mean `greedy`"),
        ("agents: [greedy]", "maps labels"),
        ("step_s: 0,5", "decimal point"),
        ("radio: {device_power_w: 0,5}", "decimal point"),
        ("compute: {edge: {cpu_hz: [1,5e9, 2,5e9]}}", "decimal point"),
        ("workload: {types: {a: {per_step: [1,000]}}}", "thousands"),
        ("traffic: {vehicles: 1.000}", "Write 1 or 1000"),
        ("traffic: {pedestrians: true}", "`traffic.pedestrians` is true, but should be a number"),
        ("radio:\n\xa0\xa0links: 2", "no-break space"),
        ("radio\uff1a\n  links: 2", "fullwidth colon"),
        ("radio: {fading: \u201cnone\u201d}", "quotation mark"),
        ('map: "C:\\Users\\a.osm"', "Write paths with /"),
        ("extends: STARTER", "Did you mean `starter`"),
        ("steps: 0", "line 1: `steps` is 0, but should be greater"),
        ("steps: 1\nsteps: 2", "line 2: `steps` is given twice"),
        ("workload: {types: {a: {size_bits: [5, 1]}}}", r"write \[1, 5\]"),
        ("workload: {types: {a: {size_bits: [-1, 1]}}}", "is -1, but should be greater"),
        ("workload: {types: {a: {size_bits: [1]}}}", "needs two values"),
        ("agents: {greedy: local}", "maps labels"),
        ("traffic: {speed_mps: 30}", "needs `traffic.mobility: random_direction`"),
        ("radio:\n\tlinks: 2", "not tabs"),
        ("", "is empty"),
        ("extends: s.yaml", "extends itself"),
        ("a: " + "[" * 40 + "]" * 40, "30 levels"),
        ("a: " + "[" * 5000, "30 levels|nesting depth"),
        ("a: &a [*a]", "expands"),
        ("a: !!python/object/apply:os.getcwd []", "line 1: only the tags"),
        ("steps: !!float 3e1\nseed: !!bool x", "line 2: only the tags"),
        ("description: é".encode("latin-1"), "UTF-8"),
    ],
)
def test_a_fault_is_named_with_its_place(load, text, message):
    with pytest.raises(cosim.CosimError, match=message):
        load(text)


def test_paths_are_relative_to_the_file_and_set_to_the_working_folder(load, tmp_path, monkeypatch):
    (elsewhere := tmp_path / "北京, 2").mkdir()
    monkeypatch.chdir(elsewhere)
    s = load("map: maps/a.osm\nreward: mine.py:f", set={"sites.rsus": "b.csv"})
    assert (s.map, s.reward) == (str(tmp_path / "maps/a.osm"), f"{tmp_path / 'mine.py'}:f")
    assert s.sites.rsus == elsewhere / "b.csv"


def test_an_agents_folder_and_files_are_relative_to_the_file_that_names_them(tmp_path, monkeypatch):
    (base := tmp_path / "base").mkdir()
    (base / "mine.py").write_text(READER)
    (base / "a.yaml").write_text("agents: {Reader: {use: mine.py:Reader, table: t.csv}}")
    (base / "b.yaml").write_text("agents: {trained: }")
    (base / "trained").mkdir()
    monkeypatch.chdir(tmp_path)
    for again in ([], ["base/mine.py:Reader"]):  # naming it once more keeps its settings
        assert cosim.load_scenario({"extends": "base/a.yaml"}, agent=again).agents["Reader"].table == f"{base}/t.csv"
    with pytest.raises(cosim.CosimError, match="base/trained holds no weights"):
        cosim.load_scenario("base/b.yaml")


def test_init_writes_a_file_that_moves_with_its_folder(tmp_path):
    old, new = tmp_path / "old", tmp_path / "new"
    old.mkdir()
    (old / "mine.py").write_text(READER)
    scenario = cosim.load_scenario("starter", map=old / "helsinki", agent=f"{old}/mine.py:Reader")
    (old / "s.yaml").write_text(commented(scenario, old))
    moved = cosim.load_scenario(old.rename(new) / "s.yaml")
    assert (moved.map, moved.agents["Reader"].use) == (f"{new}/helsinki", f"{new}/mine.py:Reader")


TRACE = {"traffic.fcd_file": "town.fcd.xml"}


@pytest.mark.parametrize("name", ["starter", "city", "benchmark"])
def test_a_mobility_file_runs_without_a_map_that_nobody_chose(load, tmp_path, name):
    written = commented(cosim.load_scenario(name), tmp_path)
    assert cosim.load_scenario(name, set=TRACE).map is None
    assert cosim.load_scenario({"traffic": {"fcd_file": "town.fcd.xml"}}).map is None
    assert load(f"extends: {name}\ntraffic: {{fcd_file: town.fcd.xml}}").map is None
    assert load(written, set=TRACE).map is None
    assert load(written.replace("fcd_file: null", "fcd_file: town.fcd.xml").replace("\n", "\r\n")).map is None


def test_a_mobility_file_keeps_the_map_that_the_user_chose(load, tmp_path):
    chosen = cosim.load_scenario("city", map="helsinki", set=TRACE)
    written = commented(cosim.load_scenario("city"), tmp_path)
    assert chosen.map == "helsinki"
    assert cosim.load_scenario(chosen).map == cosim.load_scenario(chosen.model_dump()).map == "helsinki"
    assert cosim.load_scenario({"map": "helsinki"}, set=TRACE).map == "helsinki"
    assert load("extends: city\nmap: helsinki", set=TRACE).map == "helsinki"
    assert load(dump(chosen.model_dump(mode="json"))).map == "helsinki"  # as a run stores it
    assert load(commented(chosen, tmp_path)).map == "helsinki"
    assert load(written.replace("map: helsinki", "map: adlershof"), set=TRACE).map == "adlershof"


def test_set_changes_one_use_of_an_alias(load):
    s = load("workload: {types: {a: &a {rate_hz: 2}, b: *a}}", set={"workload.types.a.rate_hz": 9})
    assert [kind.rate_hz for kind in s.workload.types.values()] == [9, 2]


def test_a_comma_between_two_numbers_and_three_decimals_are_no_fault(load):
    s = load("step_s: 2.000\nworkload: {types: {a: {deadline_s: [1,5]}}}")
    assert (s.step_s, s.workload.types["a"].deadline_s) == (2, (1, 5))


def test_extends_merges_sections_but_replaces_task_types(load):
    s = load("extends: city\nradio: {fading: none}\nworkload: {types: {mine: {}}}")
    assert (s.radio.fading, s.radio.shadowing, list(s.workload.types)) == ("none", True, ["mine"])


def test_set_merges_a_section_and_an_empty_one_says_nothing(load):
    s = load("extends: city\nradio:\n  # links: 2\ncompute:\n  edge:\nmetrics:", set={"radio": {"bandwidth_hz": 10e6}})
    assert (s.radio.bandwidth_hz, s.radio.path_loss) == (10e6, "tr38901_umi")


def test_set_changes_one_key_and_refuses_a_mistyped_name():
    changes = parse_assignments(["workload.types.detection.size_bits=[1e3, 2e3]", "agent.merge=true"])
    s = cosim.load_scenario("starter", set=changes)
    assert (s.workload.types["detection"].size_bits, s.workload.types["detection"].rate_hz) == ((1e3, 2e3), 3)
    assert s.agents["greedy"].merge
    with pytest.raises(cosim.CosimError, match="Did you mean `detection`"):
        cosim.load_scenario("starter", set={"workload.types.detectoin.rate_hz": 1})


def test_loading_leaves_the_callers_data_alone():
    data, changes = {"radio": {}}, {"traffic": {"vehicles": 3}, "traffic.pedestrians": 1, "radio.links": 2}
    cosim.load_scenario(data, agent="local", set=changes)
    assert data == {"radio": {}} and changes["traffic"] == {"vehicles": 3}


def test_an_agent_replaces_only_the_decisions_that_it_takes():
    assert list(cosim.load_scenario("safety-feedback", agent="heft").agents) == ["cautious-driving", "heft"]


@pytest.mark.parametrize("name", SHIPPED_SCENARIOS)
def test_init_writes_the_same_scenario(load, tmp_path, name):
    scenario = cosim.load_scenario(name)
    assert load(commented(scenario, tmp_path)).model_dump() == scenario.model_dump()


def test_the_reference_is_up_to_date():
    assert PAGE.read_text(encoding="utf-8") == reference(), "run tools/make_scenario_reference.py"
