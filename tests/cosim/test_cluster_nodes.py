"""Batch jobs: started together, signalled, killed, short of disk, and installed read-only."""

import errno
import os
import shutil
import signal
import subprocess
import sys
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numba
import psutil
import pytest

import cosim
from cosim import cli, running
from cosim.cache import cache_dir
from cosim.folders import unused_folder, write_atomically
from cosim.progress import progress_bar
from cosim.traffic.replay import Replay
from cosim_maps.cache_limit import hold, release, trim
from cosim_maps.interrupts import ending_cleanly, uninterrupted
from cosim_maps.opening import open_map
from cosim_maps.sumo_tools import run_tool

TINY = {
    "map": None,
    "traffic": {"mobility": "random_direction", "vehicles": 1, "area_m": [100, 100]},
    "sites": {"grid": {"columns": 1, "rows": 1, "spacing_m": 100}},
}


def wait_until(condition):
    deadline_s = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline_s
        time.sleep(0.02)


@pytest.fixture
def handle():
    """Sets this process's handler of a signal until the test ends."""
    before = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)}
    yield signal.signal
    for number, handler in before.items():
        signal.signal(number, handler)


def send(number):
    assert signal.getsignal(number) != signal.SIG_DFL, "it would end the tests"
    signal.raise_signal(number)


class TestStartingTogether:
    @pytest.fixture(autouse=True)
    def in_one_second(self, tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr("cosim.folders.time.strftime", lambda *_: "noon")

    def test_each_gets_its_own_folder(self):
        with ThreadPoolExecutor(8) as pool:
            assert len(set(pool.map(lambda _: unused_folder(None, "city"), range(40)))) == 40

    def test_a_run_that_is_overtaken_is_kept(self):
        overtaking = []

        class Overtaken(cosim.Agent):
            def act(self, observation):
                if not overtaking:
                    overtaking.append(cosim.run(TINY, steps=2, seed=2))
                return 0

        overtaken = cosim.run(TINY, agent=Overtaken, steps=2, seed=1, set={"workload.rate_scale": 20})
        assert [cosim.load_run(run.folder).summary["seed"] for run in (overtaken, *overtaking)] == [1, 2]

    def test_a_refused_comparison_leaves_no_folder(self):
        with pytest.raises(cosim.CosimError, match="nobody"):
            cosim.compare(TINY, agents=["nobody"], workers=1)
        assert not list(Path().glob("runs/*"))


class TestEndings:
    @pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGHUP])
    def test_a_signal_that_comes_twice_ends_a_background_script_cleanly(self, lab, tmp_path, handle, ending):
        class Signalled(cosim.Agent):
            def act(self, observation):
                if observation.step >= 3 and not sent:
                    sent.append(observation.step)
                    send(ending)
                    send(ending)
                return 0

        sent = []
        handle(signal.SIGINT, signal.SIG_IGN)  # as a shell script starts its background jobs
        handle(ending, signal.SIG_DFL)
        with pytest.raises(KeyboardInterrupt):
            lab(Signalled, steps=50)
        assert signal.getsignal(ending) == signal.SIG_DFL
        with pytest.warns(cosim.CosimWarning, match=f"incomplete: it stopped after {sent[0] + 1} steps"):
            run = cosim.load_run(tmp_path / "run0")
        assert len(run.steps) == sent[0] + 1 and len(run.tasks) == run.summary["tasks_created"] > 0

    def test_nohup_and_a_programs_own_handler_are_respected(self, handle):
        heard = []
        handle(signal.SIGHUP, signal.SIG_IGN)
        handle(signal.SIGTERM, lambda number, _: heard.append(number))
        with ending_cleanly(), uninterrupted():
            send(signal.SIGHUP)
            send(signal.SIGTERM)
        assert heard == [signal.SIGTERM]

    def test_what_a_kill_would_leave_is_up_to_date_and_warns(self, lab, tmp_path, monkeypatch):
        class Copying(cosim.Agent):
            def act(self, observation):
                if observation.step >= 5 and not (tmp_path / "killed").exists():
                    shutil.copytree(tmp_path / "run0", tmp_path / "killed")
                return 0

        monkeypatch.setattr(running, "SECONDS_PER_PART", 0)
        monkeypatch.setattr("cosim.traces.parts.SECONDS_PER_PART", 0)
        whole = lab(Copying)
        with pytest.warns(cosim.CosimWarning, match="killed, or is still going"):
            killed = cosim.load_run(tmp_path / "killed")
        assert killed.summary["steps"] == len(killed.steps) >= 5
        monkeypatch.undo()
        with warnings.catch_warnings(action="error", category=cosim.CosimWarning):
            assert lab(Copying).tasks.equals(whole.tasks)

    @pytest.mark.skipif(sys.platform != "linux", reason="only Linux kills a child when its pipe closes")
    @pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
    def test_a_killed_import_leaves_no_process_and_no_folder(self, tmp_path, ending):
        os.mkfifo(tmp_path / "endless.osm")  # netconvert waits for it for ever
        script = """
from pathlib import Path
from cosim_maps.folder import staged
from cosim_maps.sumo_tools import run_tool

with staged(Path("town").absolute()) as folder:
    run_tool("netconvert", ["--osm-files", str(Path("endless.osm").absolute())], folder, lambda: print(flush=True))
"""

        def is_over(process):
            with suppress(psutil.NoSuchProcess):
                return process.status() == psutil.STATUS_ZOMBIE
            return True

        with psutil.Popen([sys.executable, "-c", script], cwd=tmp_path, stdout=subprocess.PIPE) as importer:
            importer.stdout.readline()
            children = importer.children()
            try:
                assert "netconvert" in [child.name() for child in children] and list(tmp_path.glob(".unfinished-*"))
                importer.send_signal(ending)
                wait_until(lambda: all(map(is_over, children)))
            finally:
                for process in (importer, *children):
                    with suppress(psutil.NoSuchProcess):
                        process.kill()
        assert [path.name for path in tmp_path.iterdir()] == ["endless.osm"]


def on_a_full_disk(*_):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


class Frames:
    """Stands in for SUMO, with frames of 1 kB."""

    sumo_version = "1"

    def __init__(self, steps):
        pass

    def __enter__(self):
        return self

    def close(self, *_):
        pass

    __exit__ = close

    def next_message(self):
        return bytes(1000)


@pytest.fixture
def record(tmp_path, monkeypatch):
    """Opens a recording of 100 kB, in an empty cache."""
    road_map = open_map("highway", cache_dir())
    monkeypatch.setenv("COSIM_CACHE", str(tmp_path))

    def record(name):
        replay = Replay(road_map, [name], Frames, 100)
        replay.next_message()
        return replay

    return record


class TestFullDisk:
    def test_a_recording_names_the_cache(self, record, tmp_path, monkeypatch):
        monkeypatch.setattr("cosim.traffic.replay._write", on_a_full_disk)
        with pytest.raises(cosim.CosimError, match=f"Cannot write to {tmp_path / 'replays'}: No space"):
            record("a")

    def test_a_file_names_itself(self, tmp_path, monkeypatch):
        monkeypatch.setattr(Path, "write_bytes", on_a_full_disk)
        with pytest.raises(OSError, match=r"No space.*cell\.json"):
            write_atomically(tmp_path / "cell.json", "{}")

    def test_the_command_says_where_to_look_if_a_library_does_not(self, monkeypatch):
        monkeypatch.setattr(cli, "app", on_a_full_disk)
        monkeypatch.setattr(warnings, "formatwarning", warnings.formatwarning)
        monkeypatch.setenv("OMP_NUM_THREADS", "1")
        with pytest.raises(SystemExit, match=f"No space.*{cache_dir()}"):
            cli.main()


class TestCacheLimit:
    def test_the_least_recently_used_recording_goes_unless_it_is_open(self, record, tmp_path, monkeypatch):
        monkeypatch.setenv("COSIM_CACHE_GB", "350e-6")
        replays = {}
        for name in ("open", "reused", "stale", "reused", "new"):
            replays[name] = record(name)
            if name != "open":
                replays[name].close()
            time.sleep(0.02)  # a file's times are coarse
        assert [name for name, replay in replays.items() if not replay._path.exists()] == ["stale"]
        replays["open"].close()

    def test_what_another_process_uses_stays_until_it_is_killed(self, tmp_path, monkeypatch):
        script = """
import pathlib, sys
from cosim_maps.demand import generate_demand
from cosim_maps.opening import open_map

cache = pathlib.Path(sys.argv[1])
generate_demand(open_map("grid.net.xml", cache), cache, vehicles=5, pedestrians=0, seed=0, duration_s=9)
print(flush=True)
input()
"""
        run_tool("netgenerate", ["--grid", "--grid.length", "200", "-o", "grid.net.xml"], tmp_path)
        cache, pipes = tmp_path / "cache", {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        monkeypatch.setenv("COSIM_CACHE_GB", "0")
        with subprocess.Popen([sys.executable, "-c", script, cache], cwd=tmp_path, **pipes) as user:
            assert user.stdout.readline()
            trim(cache)
            assert list(cache.glob("maps/*/geometry.npz")) and list(cache.glob("demand/*/*.rou.xml"))
            user.kill()
        trim(cache)
        assert not list(cache.glob("*/*"))

    def test_only_what_can_be_made_again_is_removed(self, tmp_path, monkeypatch):
        monkeypatch.setenv("COSIM_CACHE_GB", "0")
        key = "a" * 24
        kept = ["maps/my-town/map.json", "maps/.notes", f"frames/{key}/data-frame.csv", f"trained-classes/{key}"]
        for name in (*kept, f"tracks/{key}.npz", f"replays/{key}.part", f"experiment-files/{key}/home/agent.py"):
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text("content")
        hold(tmp_path / "tracks" / f"{key}.npz")
        release(tmp_path / "tracks" / f"{key}.npz")
        trim(tmp_path)
        assert {path for path in tmp_path.glob("*/**/*") if path.is_file()} == {tmp_path / name for name in kept}

    @pytest.mark.parametrize("limit", ["10 GB", "-1", "nan"])
    def test_a_limit_that_is_no_size_is_refused(self, tmp_path, monkeypatch, limit):
        monkeypatch.setenv("COSIM_CACHE_GB", limit)
        with pytest.raises(cosim.CosimError, match="COSIM_CACHE_GB must be a number"):
            trim(tmp_path)


class TestCompiling:
    def test_a_read_only_installation_and_home_compile_into_the_cache(self, tmp_path):
        # Files where folders should be keep out even root, whom permissions do not.
        (package := tmp_path / "cosim").mkdir()
        for blocked in (package / "__pycache__", tmp_path / "home"):
            blocked.touch()
        shutil.copy(cosim.cache.__file__, package)
        code = "import numba, cosim.cache\nprint(numba.njit(lambda: 1, cache=True).stats.cache_path)"
        (package / "__init__.py").write_text(code)
        variables = {"HOME": tmp_path / "home", "COSIM_CACHE": tmp_path / "cache"}
        place = subprocess.check_output([sys.executable, "-c", "import cosim"], cwd=tmp_path, env=variables, text=True)
        assert Path(place.strip()).parent == tmp_path / "cache" / "compiled"

    def test_only_a_first_run_says_that_it_compiles(self, tmp_path, monkeypatch, capsys):
        def double(number):
            return 2 * number

        double.__module__ = "cosim"
        monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
        for announcements in (1, 0):
            with progress_bar("Running", 1, shown=True):
                compiled = numba.njit(double, cache=True)
                assert compiled(2) == compiled(2.0) == 4
            assert capsys.readouterr().err.count("Compiling the simulator") == announcements
