"""Traffic sources, held to SUMO's own outputs on a small grid."""

import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cosim.cache import cache_dir
from cosim.errors import CosimError
from cosim.loop.feedback import Steering
from cosim.loop.population import Population
from cosim.traffic import frame_interval_s, live, open_traffic, sumo_command
from cosim.traffic.frame import KINDS, PEDESTRIAN, VEHICLE
from cosim.traffic.settings import TrafficSettings
from cosim_maps.opening import open_map
from cosim_maps.sumo_tools import binary, environment, run_tool
from cosim_network.vehicle_classes import VEHICLE_CLASSES

pytestmark = pytest.mark.filterwarnings("ignore:SUMO says")

FCD_COLUMNS = "x,y,speed,angle,vehicle"
BUSY = {"vehicles": 30, "pedestrians": 8, "warmup_s": 20}

# "twin" is a vehicle and a person, "rider" takes the bus, and "stuck" teleports along a full road.
AWKWARD_ROUTES = """<routes>
<vType id="wall" length="185" minGap="1"/>
<vehicle id="bus" depart="57600" line="1"><route edges="A1B1 B1C1"/>
  <stop lane="A1B1_1" endPos="60" duration="5"/><stop lane="B1C1_1" endPos="100" duration="5"/></vehicle>
<person id="rider" depart="57600" departPos="55"><ride from="A1B1" to="B1C1" lines="1"/>
  <walk edges="B1C1" arrivalPos="120"/></person>
<person id="twin" depart="57600"><walk from="A2B2" to="B2C2"/></person>
<vehicle id="twin" depart="57600"><route edges="A2B2 B2C2"/></vehicle>
<vehicle id="wall" type="wall" depart="57600" departPos="186"><route edges="B0C0"/>
  <stop lane="B0C0_1" endPos="187" duration="500"/></vehicle>
<vehicle id="stuck" depart="57600" departPos="150"><route edges="A0B0 B0C0 C0C1 C1C2"/></vehicle>
<vehicle id="出租车" depart="57610"><route edges="A2B2 B2C2"/></vehicle>
</routes>"""
AWKWARD_CONFIG = """<configuration>
<net-file value="grid.net.xml.gz"/><route-files value="routes.xml"/><additional-files value="sub/loop.xml"/>
<begin value="16:00:00"/><end value="57700"/><step-length value="0.5"/><seed value="7"/>
<time-to-teleport value="10"/><tripinfo-output value="trips.xml"/><log value="log.txt"/>
</configuration>"""
DETECTOR = '<additional><inductionLoop id="d" lane="A1B1_1" pos="9" period="5" file="out.xml"/></additional>'


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    folder = tmp_path_factory.mktemp("grid")
    options = "--grid --grid.number 3 --grid.length 200 --sidewalks.guess --crossings.guess -o grid.net.xml.gz"
    run_tool("netgenerate", options.split(), folder)
    return open_map(folder / "grid.net.xml.gz", cache_dir())


def scenario(folder, grid, routes=AWKWARD_ROUTES):
    (folder / "sub").mkdir(parents=True)
    shutil.copy(grid.net_file, folder)
    (folder / "routes.xml").write_text(routes, encoding="utf-8")
    (folder / "sub" / "loop.xml").write_text(DETECTOR)
    (folder / "my run,1.sumocfg").write_text(AWKWARD_CONFIG)
    return open_map(folder / "my run,1.sumocfg", cache_dir())


@pytest.fixture(scope="module")
def awkward(tmp_path_factory, grid):
    return scenario(tmp_path_factory.mktemp("user") / "北京 city, 50%20", grid)


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("COSIM_CACHE", str(tmp_path / "缓存, cache"))


def start(road_map, *, seed=0, steps=60, step_s=1.0, feedback=False, **settings):
    settings = TrafficSettings(**settings)
    return open_traffic(settings, road_map, seed=seed, steps=steps, step_s=step_s, feedback=feedback)


def take(source, count):
    return [source.next_frame() for _ in range(count)]


def play(road_map, steps=60, **options):
    with start(road_map, steps=steps, **options) as source:
        return take(source, steps), source.trips()


def steering(source, known=1000):
    population = Population(np.empty((0, 2)), [])
    population.names = [""] * known
    return Steering(source, population)


def bits(frames):
    return [[v.tobytes() if isinstance(v, np.ndarray) else v for v in frame] for frame in frames]


def by_name(frames):
    """{time: {(kind, id): [x, y, speed, heading]}}"""
    names = [name for frame in frames for name in frame.new_ids]
    return {
        f.time_s: {
            (KINDS[kind], names[device]): state
            for device, kind, *state in zip(*f[1:7], strict=True)  # the six columns
        }
        for f in frames
    }


def run_sumo(arguments, *options):
    subprocess.run([*arguments, *map(str, options)], env=environment(), check=True, capture_output=True)


def assert_equals_fcd(frames, arguments, file, *options):
    run_sumo(arguments, "--fcd-output", file, "--precision", 8, "--fcd-output.attributes", FCD_COLUMNS, *options)
    if "--output-prefix" in arguments:
        file = cache_dir() / "sumo-output" / file.name
    truth = {float(step.get("time")): step for step in ElementTree.parse(file).iter("timestep")}
    for time_s, ours in by_name(frames).items():
        theirs = {
            ("vehicle" if row.tag == "vehicle" else "pedestrian", row.get("id")): row
            for row in truth[time_s]
            if not row.get("vehicle")
        }
        assert ours.keys() == theirs.keys()
        expected = [[float(theirs[key].get(c)) for c in ("x", "y", "speed", "angle")] for key in ours]
        np.testing.assert_allclose(list(ours.values()), expected, rtol=0, atol=1e-7)


@pytest.mark.parametrize(("step_s", "steps"), [(1.0, 100), (3.0, 20), (0.01, 50)])
def test_generated_traffic_equals_the_fcd_of_sumo_alone(grid, tmp_path, step_s, steps):
    settings = BUSY | {"warmup_s": 10, "pedestrians": 2, "sumo_step_s": min(step_s, 1)}
    frames, _ = play(grid, steps, seed=3, step_s=step_s, **settings)
    arguments, first_s = sumo_command(TrafficSettings(**settings), grid, seed=3, step_s=step_s, steps=steps)
    assert [f.time_s for f in frames] == pytest.approx(first_s + step_s * np.arange(steps))
    assert np.bincount(frames[0].kind).tolist() == [30, 2]
    assert_equals_fcd(frames, arguments, tmp_path / "fcd.xml")


def test_travel_time_equals_sumos_tripinfo(grid, tmp_path):
    _, trips = play(grid, 50, step_s=2.0, **BUSY)
    arguments, first_s = sumo_command(TrafficSettings(**BUSY), grid, seed=0, step_s=2.0, steps=50)
    run_sumo(arguments, "--tripinfo-output", tmp_path / "trips.xml")
    rows = ElementTree.parse(tmp_path / "trips.xml").iter("tripinfo")
    durations_s = [float(row.get("duration")) for row in rows if float(row.get("arrival")) > first_s]
    assert trips == pytest.approx((len(durations_s), np.mean(durations_s)))


@pytest.mark.parametrize("which", ["grid", "awkward"])
def test_backends_give_the_same_bits(request, which, own_cache):
    road_map = request.getfixturevalue(which)
    settings = BUSY if which == "grid" else {}
    frames, trips = play(road_map, 110, **settings)
    assert trips.finished > 0
    for other in [{"backend": "traci"}, {"backend": "replay"}, {"backend": "replay"}, {"feedback": True}]:
        other_frames, other_trips = play(road_map, 110, **settings, **other)
        assert bits(other_frames) == bits(frames)
        assert other_trips == trips


@pytest.mark.skipif(not shutil.which("Xvfb"), reason="needs a virtual screen")
def test_the_gui_shows_the_same_traffic(grid, monkeypatch):
    with subprocess.Popen(["Xvfb", "-displayfd", "1", "-nolisten", "tcp"], stdout=subprocess.PIPE) as screen:
        try:
            monkeypatch.setenv("DISPLAY", f":{int(screen.stdout.readline())}")
            assert bits(play(grid, 10, gui=True, **BUSY)[0]) == bits(play(grid, 10, **BUSY)[0])
        finally:
            screen.terminate()


def test_the_gui_without_a_screen_says_so(grid, monkeypatch):
    monkeypatch.setenv("DISPLAY", ":9731")  # unset, it means :0, which another test's screen may have taken
    with pytest.raises(CosimError, match="display"):
        play(grid, gui=True, **BUSY)


def test_a_users_scenario_keeps_its_clock_and_its_folder(awkward, tmp_path, own_cache):
    folder = awkward.config_file.parent
    before = sorted(folder.rglob("*"))
    with start(awkward, vehicles=500, warmup_s=0) as source:
        frames = take(source, 105)
    assert frames[0].time_s == 57600
    assert [len(f.device) > 0 for f in frames] == [True] * 100 + [False] * 5
    arguments, first_s = sumo_command(TrafficSettings(warmup_s=0), awkward, seed=0, step_s=1.0, steps=100)
    assert first_s == 57600
    assert_equals_fcd(frames[:100], arguments, tmp_path / "fcd.xml")
    assert sorted(folder.rglob("*")) == before

    # Seed 0 is the scenario just as SUMO runs it, and other seeds vary it.
    copy = shutil.copytree(folder, tmp_path / "copy")
    config = (copy / awkward.config_file.name).rename(copy / "run.sumocfg")
    assert_equals_fcd(frames[:100], [binary("sumo"), "-c", config], tmp_path / "plain.xml")
    assert (copy / "sub" / "out.xml").exists()
    assert bits(play(awkward, 20, seed=1, warmup_s=0)[0]) != bits(frames[:20])

    seen = list(by_name(frames).values())
    assert {("vehicle", "twin"), ("pedestrian", "twin"), ("vehicle", "出租车")} <= seen[11].keys()
    names = [name for frame in frames for name in frame.new_ids]
    for key in [("pedestrian", "rider"), ("vehicle", "stuck")]:
        present = "".join("x" if key in devices else " " for devices in seen)
        assert len(present.split()) == 2, key
        assert names.count(key[1]) == 1
    assert sum(f.teleports for f in frames) == 1


STOPS = """<routes>
<vehicle id="lot" depart="57600" departPos="stop"><route edges="A0B0"/><stop parkingArea="lot" until="57620"/></vehicle>
<vehicle id="kerb" depart="57600" departPos="150"><route edges="A1B1"/>
  <stop lane="A1B1_1" endPos="160" until="57620" parking="true"/></vehicle>
<vehicle id="bus" depart="57600" departPos="stop"><route edges="A2B2"/>
  <stop busStop="bay" until="57620" parking="true"/></vehicle>
<vehicle id="halted" depart="57600" departPos="stop"><route edges="B0C0"/><stop lane="B0C0_1" until="57620"/></vehicle>
<person id="home" depart="57600"><stop edge="B1C1" until="57620"/><walk edges="B1C1" arrivalPos="20"/></person>
<person id="waiting" depart="57600" departPos="60"><ride from="B2C2" to="B2C2" lines="late"/></person>
<vehicle id="late" line="late" depart="57660"><route edges="B2C2"/>
  <stop lane="B2C2_1" startPos="50" endPos="70" duration="1"/><stop lane="B2C2_1" endPos="150" duration="1"/></vehicle>
</routes>"""
PLACES = """<additional><parkingArea id="lot" lane="A0B0_1" startPos="50" endPos="90" roadsideCapacity="3"/>
<busStop id="bay" lane="A2B2_1" startPos="50" endPos="90"/></additional>"""


@pytest.mark.parametrize("backend", ["libsumo", "traci"])
def test_parked_cars_and_persons_at_home_are_marked(grid, tmp_path, backend):
    road_map = scenario(tmp_path, grid, STOPS)
    (tmp_path / "sub" / "loop.xml").write_text(PLACES)
    frames, _ = play(road_map, 30, backend=backend, warmup_s=0)
    names = np.array([name for frame in frames for name in frame.new_ids])
    assert len(frames[15].device) == 6
    assert set(names[frames[15].device[frames[15].parked]]) == {"lot", "kerb", "home"}
    assert not any(frame.parked.any() for frame in frames[23:])


def test_every_class_of_sumo_is_known_and_a_pause_is_no_end(grid, tmp_path):
    from sumolib.net.lane import SUMO_VEHICLE_CLASSES, SUMO_VEHICLE_CLASSES_DEPRECATED

    classes = [name for name in VEHICLE_CLASSES if name != "field"]
    assert set(SUMO_VEHICLE_CLASSES) - SUMO_VEHICLE_CLASSES_DEPRECATED <= set(classes)
    rows = [
        f'<vType id="{name}" vClass="{name}" length="1" accel="5" maxSpeed="9" desiredMaxSpeed="9"/>'
        f'<vehicle id="{name}" type="{name}" depart="{57600 + 2.5 * at}" arrivalPos="1.2" departLane="best">'
        '<route edges="A0B0"/></vehicle>'
        for at, name in enumerate(classes)
    ]
    frames, _ = play(scenario(tmp_path, grid, f"<routes>{''.join(rows)}</routes>"), 190, step_s=0.5, warmup_s=0)
    names = [name for frame in frames for name in frame.new_ids]
    seen = {
        names[device]: VEHICLE_CLASSES[c] for f in frames for device, c in zip(f.device, f.vehicle_class, strict=True)
    }
    assert seen == {name: name for name in classes}
    last = max(at for at, frame in enumerate(frames) if len(frame.device))
    assert any(len(frame.device) == 0 for frame in frames[:last])
    assert [frame.ended for frame in frames] == [at > last for at in range(190)]


@pytest.mark.parametrize(
    ("own_step_s", "sumo_step_s", "interval_s"), [(0.5, None, 1), (0.3, None, 0.9), (2, None, 2), (0.5, 0.1, 0.1)]
)
def test_frames_are_a_whole_number_of_sumos_steps_apart(grid, tmp_path, own_step_s, sumo_step_s, interval_s):
    road_map, settings = scenario(tmp_path, grid), TrafficSettings(sumo_step_s=sumo_step_s)
    road_map.config_file.write_text(AWKWARD_CONFIG.replace('"0.5"', f'"{own_step_s}"'))
    assert frame_interval_s(settings, road_map) == interval_s
    assert frame_interval_s(settings, grid) == (sumo_step_s or 1)


def test_an_outputs_folder_need_not_exist(awkward, tmp_path):
    config = shutil.copytree(awkward.config_file.parent, tmp_path / "clone") / awkward.config_file.name
    config.write_text(AWKWARD_CONFIG.replace("trips.xml", "output/trips.xml").replace("log.txt", "logs/log.txt"))
    assert bits(play(open_map(config, cache_dir()), 5)[0]) == bits(play(awkward, 5)[0])


def test_sumos_step_is_shortened_only_on_request(awkward):
    own, asked = (sumo_command(TrafficSettings(), awkward, seed=0, step_s=s, steps=9) for s in (1, 0.1))
    assert own == asked
    frames, _ = play(awkward, 40, step_s=0.1, sumo_step_s=0.1)
    x_m = [devices["vehicle", "twin"][0] for devices in by_name(frames).values()]
    assert frames[-1].time_s == 57603.9
    assert (np.diff(x_m) > 0).all()


def test_bus_riders_of_a_real_scenario(real_maps, tmp_path, own_cache):
    road_map = open_map(real_maps / "sumo" / "bologna" / "run.sumocfg", cache_dir())
    frames, _ = play(road_map, 5, step_s=10.0, warmup_s=200)
    arguments, _ = sumo_command(TrafficSettings(warmup_s=0), road_map, seed=0, step_s=10.0, steps=5)
    assert_equals_fcd(frames, arguments, tmp_path / "fcd.xml", "--end", 250, "--device.fcd.period", 10)


def test_two_sources_in_one_process_are_independent(grid, monkeypatch, tmp_path):
    alone = [bits(play(grid, 20, seed=seed, **BUSY)[0]) for seed in (1, 2**31 + 1)]
    assert alone[0] != alone[1]
    # Neither another SUMO nor the user's own modules may get into the child.
    for name in ("libsumo.py", "numpy.py", "randomTrips.py"):
        (tmp_path / name).write_text("raise SystemExit('shadowed')")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SUMO_HOME", str(tmp_path))
    monkeypatch.setenv("PYTHONPATH", f"{tmp_path}{os.pathsep}.", prepend=os.pathsep)
    with start(grid, seed=1, **BUSY) as one, start(grid, seed=2**31 + 1, steps=9000, **BUSY) as two:
        pairs = [(one.next_frame(), two.next_frame()) for _ in range(20)]
    assert [bits(frames) for frames in zip(*pairs, strict=True)] == alone
    assert "libsumo" not in sys.modules


def test_the_child_stays_light():
    heavy = "{'numba', 'torch', 'pydantic', 'pyarrow'}"
    code = f"import sys, cosim.traffic.worker; print({heavy} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


class TestReplay:
    def test_a_recording_serves_shorter_runs_without_sumo_or_leaks(self, grid, own_cache, monkeypatch):
        frames, _ = play(grid, 30, backend="replay", **BUSY)
        monkeypatch.setattr(live, "LiveSumo", None)
        handles = psutil.Process().num_fds()
        for _ in range(50):
            with start(grid, steps=10, backend="replay", **BUSY) as source:
                assert bits(take(source, 10)) == bits(frames[:10])
                assert source.sumo_version == live.sumo_version()
        assert psutil.Process().num_fds() <= handles

    def test_a_longer_run_records_anew(self, grid, own_cache):
        play(grid, 16, backend="replay", **BUSY)
        assert bits(play(grid, 30, backend="replay", **BUSY)[0]) == bits(play(grid, 30, **BUSY)[0])

    @pytest.mark.parametrize(
        "damage", [lambda data: data[:20], lambda data: data[:-99] + bytes([data[-99] ^ 1]) + data[-98:]]
    )
    def test_a_damaged_recording_is_made_again(self, grid, own_cache, damage):
        with start(grid, steps=10, backend="replay", **BUSY) as source:
            frames = take(source, 10)
        (file,) = cache_dir().glob("replays/*.frames")
        good = file.read_bytes()
        file.write_bytes(damage(good))
        with start(grid, steps=10, backend="replay", **BUSY) as source:
            assert bits(take(source, 10)) == bits(frames)
        assert file.read_bytes() == good

    def test_concurrent_first_uses_agree(self, grid, own_cache):
        with ThreadPoolExecutor() as pool:
            runs = list(pool.map(lambda n: play(grid, n, backend="replay", **BUSY)[0], (20, 30, 20)))
        assert bits(runs[0]) == bits(runs[1][:20]) == bits(runs[2])
        assert len(list(cache_dir().glob("replays/*.frames"))) == 1

    def test_feedback_is_refused(self, grid):
        with pytest.raises(CosimError, match="replay cannot follow"):
            start(grid, backend="replay", feedback=True)


@pytest.mark.parametrize("backend", ["libsumo", "traci"])
def test_feedback_changes_speed_and_route(grid, tmp_path, backend):
    routes = """<routes><vehicle id="car" depart="57600" departSpeed="max"><route edges="A0B0 B0C0"/>
    <param key="has.rerouting.device" value="true"/><param key="device.rerouting.period" value="2"/>
    </vehicle><person id="p" depart="57600"><walk from="A2B2" to="B2C2"/></person></routes>"""
    with start(scenario(tmp_path, grid, routes), backend=backend, feedback=True) as source:
        first, traffic = source.next_frame(), steering(source)
        assert first.kind.tolist() == [VEHICLE, PEDESTRIAN]
        traffic.set_speeds(first.device, [2.0, 0.3])
        speeds = np.array([f.speed_mps for f in [first, *take(source, 8)]])
        assert speeds[0, 0] > 10
        assert np.diff(speeds[:, 0]).min() >= -4.5 - 1e-9  # normal braking
        assert (speeds[4:] <= [2.0, 0.3]).all()
        traffic.set_speeds([0], [0.0])
        assert take(source, 2)[-1].speed_mps[0] < 1e-3
        traffic.set_speeds(first.device, [np.nan, None])
        assert (take(source, 6)[-1].speed_mps > [8, 0.8]).all()

        for devices, speed_mps in ([0], -1), ([True, False], 1), ([1000], 1):
            with pytest.raises(ValueError, match=r"negative|True and False|not one that SUMO moves"):
                traffic.set_speeds(devices, speed_mps)
        for bad in (["A0B0", "nowhere"], ["A0B0", "C1C2"]):
            with pytest.raises(CosimError, match="refused"):
                traffic.set_route(0, bad)
        assert traffic.route(0) == ["A0B0", "B0C0"]
        traffic.set_destination(0, "B1B2")
        assert traffic.route(0) == ["A0B0", "B0B1", "B1B2"]
        detour = ["A0B0", "B0B1", "B1C1", "C1C0"]
        traffic.set_route(0, [*detour, "C0B0", "B0B1"])
        traffic.reroute(0)
        assert traffic.route(0) == ["A0B0", "B0B1"]
        traffic.set_route(0, detour)
        path = np.array([(f.x_m[0], f.y_m[0]) for f in take(source, 75) if f.kind[0] == VEHICLE])
        assert np.hypot(*(path - (300, 200)).T).min() < 15  # the middle of B1C1
        assert source.trips().finished == 1
        traffic.set_speeds([0], [1.0])  # It has left, which is no error.


def test_a_cap_that_does_not_bind_changes_nothing(grid):
    with start(grid, feedback=True, **BUSY) as source:
        frames = []
        for _ in range(40):
            frames.append(source.next_frame())
            steering(source).set_speeds(frames[-1].device, np.full(len(frames[-1].device), 50.0))
    assert bits(frames) == bits(play(grid, 40, **BUSY)[0])


def assert_gone(processes):
    deadline = time.monotonic() + 10
    for process in processes:
        try:
            while process.status() != psutil.STATUS_ZOMBIE:
                assert time.monotonic() < deadline, process.cmdline()
                time.sleep(0.02)
        except psutil.NoSuchProcess:
            pass


@pytest.mark.parametrize("backend", ["libsumo", "traci"])
class TestEndings:
    def test_a_killed_sumo_is_reported(self, grid, backend):
        others = psutil.Process().children(recursive=True)
        with start(grid, backend=backend, feedback=True, **BUSY) as source:
            source.next_frame()
            family = [p for p in psutil.Process().children(recursive=True) if p not in others]
            family[-1].kill()
            with pytest.raises(live.SumoDied, match="SUMO stopped"):
                take(source, 5)
        source.close()
        assert_gone(family)

    def test_sumos_last_words_are_passed_on(self, grid, tmp_path, backend):
        routes = '<routes><trip id="lost" depart="57600" from="Atlantis" to="A0B0"/></routes>'
        with pytest.raises(live.SumoDied, match="Atlantis"):
            play(scenario(tmp_path, grid, routes), backend=backend)

    @pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
    def test_no_process_outlives_its_parent(self, grid, backend, ending):
        # In a day-long warm-up the child touches no pipe, and so cannot notice the loss by itself.
        script = f"""
import pathlib, signal, sys
from cosim.cache import cache_dir
from cosim.traffic import open_traffic
from cosim.traffic.settings import TrafficSettings
from cosim_maps.opening import open_map
signal.signal(signal.SIGINT, signal.default_int_handler)
settings = TrafficSettings(backend="{backend}", pedestrians=0, warmup_s=86400, sumo_step_s=0.01)
source = open_traffic(settings, open_map(sys.argv[1], cache_dir()), seed=0, steps=9, step_s=1.0)
print(flush=True)
source.next_frame()"""
        command = [sys.executable, "-c", script, grid.net_file]
        with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as parent:
            parent.stdout.readline()
            while len(family := psutil.Process(parent.pid).children(recursive=True)) < 1 + (backend == "traci"):
                assert parent.poll() is None
                time.sleep(0.01)
            os.killpg(parent.pid, ending)
        assert_gone(family)


class TestRandomDirection:
    @given(st.integers(0, 2**40), st.floats(0, 100), st.tuples(st.floats(50, 2000), st.floats(50, 2000)))
    def test_devices_stay_inside_and_follow_their_heading(self, seed, speed_mps, area_m):
        options = {"mobility": "random_direction", "seed": seed, "speed_mps": speed_mps, "area_m": area_m}
        frames, _ = play(None, 30, step_s=0.5, vehicles=9, **options)
        assert bits(frames) == bits(play(None, 30, step_s=0.5, vehicles=9, **options)[0])
        assert (frames[0].kind == VEHICLE).all()
        position_m = np.array([np.column_stack([f.x_m, f.y_m]) for f in frames])
        assert ((position_m >= 0) & (position_m <= area_m)).all()
        heading = np.radians([f.heading_deg for f in frames])[:-1]
        ahead_m = position_m[:-1] + speed_mps / 2 * np.stack([np.sin(heading), np.cos(heading)], axis=-1)
        free = ((ahead_m > 0) & (ahead_m < area_m)).all(axis=-1)
        np.testing.assert_allclose(position_m[1:][free], ahead_m[free], atol=1e-9)

    def test_devices_keep_covering_the_area(self):
        (frame,), _ = play(None, 1, mobility="random_direction", vehicles=4000, speed_mps=17, warmup_s=600)
        quadrants, *_ = np.histogram2d(frame.x_m, frame.y_m, bins=2, range=[[0, 1000]] * 2)
        assert quadrants == pytest.approx(np.full((2, 2), 1000), rel=0.1)
        assert np.mean(np.minimum(frame.x_m, frame.y_m) < 1) < 0.02
