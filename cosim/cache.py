"""Where imported maps, generated demand, recorded traffic and, if need be, compiled code are kept between runs."""

import os
import sys
from contextlib import suppress
from pathlib import Path


def cache_dir() -> Path:
    """`$COSIM_CACHE`, or `cosim` in the user's cache folder. Anything in it can be made again."""
    if chosen := os.environ.get("COSIM_CACHE"):
        return Path(chosen).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "cosim").absolute()


def _place_compiled_code() -> None:
    """Numba keeps it beside the source, or else in the home folder, and on a cluster both may be read-only."""
    beside = Path(__file__).with_name("__pycache__")
    nearest = beside if beside.exists() else beside.parent
    if os.environ.get("NUMBA_CACHE_DIR") or (nearest.is_dir() and os.access(nearest, os.W_OK)):
        return
    with suppress(RuntimeError):  # a user without a home folder
        os.environ["NUMBA_CACHE_DIR"] = str(cache_dir() / "compiled")
    if config := sys.modules.get("numba.core.config"):
        config.reload_config()


_place_compiled_code()  # on import, since Numba chooses the place as each function is defined
