"""Telling one state of the simulator from another, which its version number alone does not."""

from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from cosim.experiments.running.user_files import OUR_PACKAGES, digest
from cosim_maps.files import content_hash

_CHANGE_NO_RUN = ("cosim/cli/", "cosim/experiments/", "cosim/reporting/")


def fingerprint() -> str:
    """The versions of cosim, SUMO and NumPy, and a hash of cosim's code and map as they are on disk now."""
    files = {}
    for package in OUR_PACKAGES:
        root = Path(import_module(package).__path__[0])
        for file in (*root.rglob("*.py"), *root.glob("data/*.*")):
            name = file.relative_to(root.parent).as_posix()
            if name == "cosim/experiments/running/jobs.py" or not name.startswith(_CHANGE_NO_RUN):
                files[name] = content_hash(file)
    code = digest(sorted(files.items()))[:12]
    return f"cosim {version('edge-cosim')}+{code}, SUMO {version('eclipse-sumo')}, NumPy {version('numpy')}"


SIMULATOR = fingerprint()
"""That of this process, which goes on running the code that it imported, whatever is edited later."""
