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
