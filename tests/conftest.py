import os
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
