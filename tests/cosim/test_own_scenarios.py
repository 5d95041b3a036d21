"""A user's .sumocfg: where its run starts, and what the user is told."""

import re
import subprocess
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cosim.cache import cache_dir
from cosim.errors import CosimError, CosimWarning
from cosim.traffic import live, open_traffic, sumo_command
from cosim.traffic.levelling import levelled_start
from cosim.traffic.settings import TrafficSettings
from cosim_maps.opening import open_map
from cosim_maps.route_files import lost_demand
from cosim_maps.sumo_tools import binary, environment, run_tool, sumo_home

pytestmark = pytest.mark.filterwarnings("error::cosim.errors.CosimWarning")

RING = '<route id="ring" edges="A0B0 B0C0 C0C1 C1C2 C2B2 B2A2 A2A1 A1A0"/>'


@pytest.fixture(scope="module")
def net(tmp_path_factory):
    folder = tmp_path_factory.mktemp("net")
    run_tool("netgenerate", ["--grid", "--grid.number=3", "--grid.length=200", "-o", "net.xml"], folder)
    return folder / "net.xml"


@pytest.fixture
def scenario(net, tmp_path):
    def make(demand, options=""):
        (tmp_path / "r.xml").write_text(f"<routes>{RING}{demand}</routes>")
        (tmp_path / "run.sumocfg").write_text(f'<configuration><n v="{net}"/><r v="r.xml"/>{options}</configuration>')
        return open_map(tmp_path / "run.sumocfg", cache_dir())

    return make


def play(road_map, steps=1, seed=0, feedback=False, **settings):
    traffic = TrafficSettings(**settings)
    with open_traffic(traffic, road_map, seed=seed, steps=steps, step_s=1.0, feedback=feedback) as source:
        return [source.next_frame() for _ in range(steps)]


def flow(begin, end):
    return f'<flow id="f{begin}" route="ring" begin="{begin}" end="{end}" period="4"/>'


def start_of(counts):
    return levelled_start((1000 * second, count) for second, count in enumerate(counts) if count)


class TestLevelling:
    @given(st.integers(20, 5000), st.integers(1, 1200), st.integers(0, 500))
    def test_a_ramp_is_waited_out(self, level, ramp_s, empty_s):
        counts = np.interp(np.arange(9000), [empty_s, empty_s + ramp_s], [0, level]).astype(int)
        time_ms, levelled = start_of(counts.tolist())
        assert levelled
        assert counts[time_ms // 1000] >= 0.9 * level - 1
        assert time_ms <= 1000 * (empty_s + ramp_s)

    def test_a_burst_is_not_waited_out(self):
        assert 20_000 < start_of([*range(60), *range(60, 0, -1)]).time_ms < 60_000

    def test_a_stray_early_car_is_not_the_start(self):
        assert start_of([1] * 90 + [0] * 5000 + [300] * 999).time_ms == 5_090_000

    def test_a_few_devices_need_no_warm_up(self):
        assert start_of([0] * 7 + [1] * 30 + [2] * 50 + [1] * 30) == (7000, True)

    def test_the_wait_has_a_limit_and_leaves_half_of_short_traffic(self):
        assert start_of(range(1, 86_400)) == (1_800_000, False)
        assert start_of(range(1, 101)) == (50_000, False)
        assert start_of([]) is None


class TestStart:
    def test_it_waits_for_late_demand_to_fill_the_network(self, scenario, monkeypatch):
        road_map = scenario('<vType id="DEFAULT_VEHTYPE" speedDev="0"/>' + flow(900, 3000))
        steady = np.mean([len(frame.device) for frame in play(road_map, 300, warmup_s=1500)])
        first = play(road_map, 9)
        assert 1000 < first[0].time_s < 1100
        assert np.mean([len(frame.device) for frame in first]) == pytest.approx(steady, rel=0.05)
        assert sumo_command(TrafficSettings(), road_map, seed=0, step_s=1, steps=1).warmup_end_s == first[0].time_s
        for other in {"backend": "traci"}, {"backend": "replay"}, {"feedback": True}:
            assert [f.x_m.tolist() for f in play(road_map, 9, **other)] == [f.x_m.tolist() for f in first]
        assert play(road_map, seed=5)[0].time_s == first[0].time_s
        assert [(f.time_s, len(f.device), f.ended) for f in play(road_map, warmup_s=10)] == [(10, 0, False)]
        monkeypatch.setattr(live, "LiveSumo", None)  # Neither the trial nor the run is needed again.
        assert play(road_map, 9, backend="replay")[0].time_s == first[0].time_s

    def test_people_at_home_are_not_yet_traffic(self, scenario):
        sleepers = '<personFlow id="p" begin="0" end="1" number="90"><stop edge="A1B1" until="2000"/></personFlow>'
        (frame,) = play(scenario(sleepers + flow(400, 1500)))
        assert frame.parked.sum() == 90
        assert len(frame.device) > 90 + 25

    def test_a_saved_state_starts_at_once(self, scenario, tmp_path):
        parked = (
            '<vehicle id="p" route="ring" depart="0"><stop edge="A0B0" endPos="30" until="999" parking="1"/></vehicle>'
        )
        config = scenario(parked + flow(0, 900)).config_file
        saving = ["--save-state.times", "30", "--save-state.files", tmp_path / "state.xml", "--end", "31"]
        subprocess.run([binary("sumo"), "-c", config, *saving], env=environment(), check=True, capture_output=True)
        (frame,) = play(scenario(parked + flow(0, 900), '<load-state v="state.xml"/><begin v="30"/>'))
        assert (frame.time_s, frame.parked.sum()) == (30, 1)

    def test_a_scenario_that_ends_while_it_fills_says_so(self, scenario):
        with pytest.warns(CosimWarning, match="still rising at step 0, after a warm-up of 50 s"):
            assert play(scenario(flow(0, 900), '<end v="100"/>'))[0].time_s == 50

    @pytest.mark.parametrize(
        ("demand", "options", "warmup_s"),
        [("", "", None), ("", "", 0), (flow(500, 900), '<end v="100"/>', None), (flow(0, 9), "", 900)],
    )
    def test_no_demand_is_an_error(self, scenario, demand, options, warmup_s):
        with pytest.raises(CosimError, match=r"Nobody sets off|has no traffic"):
            play(scenario(demand, options), warmup_s=warmup_s)


class TestWarnings:
    ODD = "".join(f'<vehicle id="v{n}" route="ring" depart="{n}" arrivalPos="999"/>' for n in range(3))

    def test_each_kind_reaches_the_user_once_from_any_backend(self, scenario):
        road_map = scenario(self.ODD)
        for backend in ("libsumo", "traci", "replay", "replay"):
            with pytest.warns(CosimWarning, match="SUMO says of run.sumocfg: Vehicle 'v0' will not be able") as said:
                play(road_map, 9, backend=backend, warmup_s=0)
            assert len(said) == 1

    def test_a_config_can_switch_them_off(self, scenario):
        with warnings.catch_warnings(record=True, action="always") as said:
            play(scenario(self.ODD, '<no-warnings v="true"/>'), warmup_s=0)
        assert not said


class TestLostDemand:
    def test_it_is_an_error_long_before_sumo_would_notice(self, scenario):
        cars = "".join(f'<vehicle id="v{t}" route="ring" depart="{t}"/>' for t in (0, 3000, 5, 9))
        with pytest.raises(CosimError, match=r"drop 2 of its entries, such as 'v5' at 5 s.*'v3000'"):
            play(scenario(cars), warmup_s=0)
        assert len(play(scenario(cars, '<route-steps v="0"/>'), warmup_s=20)[0].device) == 3

    @pytest.mark.parametrize("seed", range(6))
    def test_the_count_is_sumos(self, scenario, seed):
        rng = np.random.default_rng(seed)
        forms = [
            '<vehicle id="{}" route="ring" depart="{}"/>',
            '<vehicle id="{}" route="ring" depart="{}" line="7"/>',
            '<trip id="{}" from="A0B0" to="B0C0" depart="0:00:{}"/>',
            '<flow id="{}" route="ring" begin="{}" end="99" number="3"/>',
            '<person id="{}" depart="{}"><walk edges="A0B0"/></person>',
            '<personFlow id="{}" begin="{}" end="99" number="1"><walk edges="A0B0"/></personFlow>',
        ]
        demand = "".join(rng.choice(forms).format(n, rng.integers(10, 50)) for n in range(6))
        config = scenario(demand, '<end v="60"/>').config_file
        said = subprocess.run([binary("sumo"), "-c", config], env=environment(), check=True, capture_output=True)
        ours = re.search(r"drop (\d+)", lost_demand(config))
        assert int(ours[1] if ours else 0) == said.stderr.count(b"should be sorted")


def test_variables_in_a_config_mean_the_same_to_sumo(tmp_path, monkeypatch):
    monkeypatch.setenv("SUMO_HOME", str(tmp_path))
    monkeypatch.setenv("WHEN", "7")
    (tmp_path / "$WHEN.xml").write_text('<routes><vehicle id="a" depart="7"><route edges="1si"/></vehicle></routes>')
    net = "${SUMO_HOME}/tools/game/cross/cross.net.xml"
    config = f'<configuration><n v="{net}"/><r v="$WHEN${{UNSET}}.xml"/><begin v="${{WHEN}}"/></configuration>'
    (tmp_path / "run.sumocfg").write_text(config)
    road_map = open_map(tmp_path / "run.sumocfg", cache_dir())
    assert road_map.net_file.is_relative_to(sumo_home())
    (frame,) = play(road_map, warmup_s=0)
    assert (frame.time_s, frame.new_ids) == (7, ["a"])
