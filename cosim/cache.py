"""Where imported maps, generated demand and recorded traffic are kept between runs."""

import os
from pathlib import Path


def cache_dir() -> Path:
    """`$COSIM_CACHE`, or `cosim` in the user's cache folder. Anything in it can be made again."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "cosim"
    return Path(os.environ.get("COSIM_CACHE") or default).absolute()
