import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", deadline=None, derandomize=True, max_examples=25, database=None)
settings.load_profile("quick")

ROOT = Path(__file__).parent.parent

# One cache for all test processes, apart from the user's, so that each map is imported once.
os.environ.setdefault("COSIM_CACHE", str(ROOT / ".pytest_cache" / "cosim"))


@pytest.fixture(scope="session")
def real_maps():
    """A folder of awkward real inputs (`osm/`, `sumo/`) that are too large to ship."""
    folder = Path(os.environ.get("COSIM_TEST_MAPS", ROOT.parent / "shared"))
    if not (folder / "osm").is_dir():
        pytest.skip("set COSIM_TEST_MAPS to a folder of real maps")
    return folder


@pytest.fixture
def alarm_is_ctrl_c():
    """Makes a timer's alarm interrupt the test as Ctrl-C would."""
    before = signal.signal(signal.SIGALRM, lambda *_: signal.raise_signal(signal.SIGINT))
    yield
    signal.signal(signal.SIGALRM, before)


@pytest.fixture
def lab(tmp_path):
    """Runs a scenario without a map: by default one fixed device beside one RSU, with instant wires."""
    import itertools

    import cosim

    folders = (tmp_path / f"run{number}" for number in itertools.count())

    def run(agent="nearest", steps=10, seed=0, **changes):
        scenario = {
            "map": None,
            "traffic": {"mobility": "random_direction", "vehicles": 1, "speed_mps": 0, "area_m": [100, 100]},
            "sites": {"grid": {"columns": 1, "rows": 1, "spacing_m": 100}},
            "compute": {"edge": {"cpu_hz": 1e9, "buffer_tasks": None}},
        }
        changes = {key.replace("__", "."): value for key, value in changes.items()}
        return cosim.run(scenario, agent=agent, steps=steps, seed=seed, set=changes, out=next(folders))

    return run


@pytest.fixture
def drive(tmp_path, lab):
    """Vehicles at these x_m, a second each (None is off the map), by RSUs at x = 0 and 300 with 20 Mbit/s.

    `places_m` is one vehicle's list, or a dict of them by id. Links change at whole seconds.
    """

    def run(places_m, agent="nearest", **changes):
        places_m = places_m if isinstance(places_m, dict) else {"car": places_m}
        rows = [
            f'<timestep time="{57600 + step}">'
            + "".join(
                f'<vehicle id="{name}" x="{x_m}" y="10" speed="0" angle="90"/>'
                for name, x_m in zip(places_m, now_m, strict=True)
                if x_m is not None
            )
            + "</timestep>"
            for step, now_m in enumerate(zip(*places_m.values(), strict=True))
        ]
        (tmp_path / "fcd.xml").write_text(f"<fcd-export>{''.join(rows)}</fcd-export>")
        (tmp_path / "sites.csv").write_text("x_m,y_m\n0,0\n300,0\n")
        place = {"traffic": None, "traffic.fcd_file": tmp_path / "fcd.xml", "traffic.warmup_s": 0}
        place["sites"] = {"rsus": tmp_path / "sites.csv", "base_stations": 0, "grid": None}
        radio = {"radio__max_spectral_efficiency_bps_hz": 1, "radio__update_interval_s": 1}
        return lab(agent, **{"steps": len(rows)} | place | radio | changes)

    return run
