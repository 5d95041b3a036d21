"""Finding and starting the SUMO programs of the installed wheel, whatever other SUMO the machine has."""

import importlib.util
import os
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

from cosim_maps.errors import MapError

INSTALL_LIBRARIES = "sudo apt-get install libgl1 libx11-6 libxext6 libxrender1 libatomic1"


def sumo_home() -> Path:
    """The wheel's folder, found without `import sumo`, which would change `os.environ`."""
    spec = importlib.util.find_spec("sumo")
    if spec is None or spec.origin is None or not (Path(spec.origin).parent / "bin").is_dir():
        raise MapError("SUMO was not found. Install eclipse-sumo, and check that no sumo.py of yours hides it.")
    return Path(spec.origin).parent


def binary(name: str) -> Path:
    """The wheel's `sumo`, `sumo-gui` or `netconvert`."""
    path = sumo_home() / "bin" / (f"{name}.exe" if os.name == "nt" else name)
    if not path.is_file():
        raise MapError(f"The eclipse-sumo package has no program {name} (looked for {path}).")
    return path


def environment() -> dict[str, str]:
    """This process's environment, with the wheel's own data folders, for a child that runs SUMO."""
    home = sumo_home()
    proj = str(home / "data" / "proj")
    return {**os.environ, "SUMO_HOME": str(home), "PROJ_DATA": proj, "PROJ_LIB": proj}


def check_system_libraries(output: str) -> None:
    """Raise `MapError` if a failed child's output, or an `ImportError`'s text, names a missing library."""
    if missing := re.search(r"(\S+): cannot open shared object file", output):
        raise MapError(
            f"SUMO needs the system library {missing[1]}, which is not installed. "
            f"On Debian or Ubuntu, run: {INSTALL_LIBRARIES}"
        )


def run_tool(name: str, arguments: Sequence[str], folder: Path) -> None:
    """Run a SUMO program to its end in `folder`; raise `MapError` with its own words if it fails."""
    result = subprocess.run(
        [binary(name), *arguments],
        cwd=folder,
        env=environment(),
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    if result.returncode != 0:
        check_system_libraries(result.stderr)
        reason = " ".join(result.stderr.splitlines()[-5:]) or f"exit status {result.returncode}"
        raise MapError(f"SUMO's {name} failed: {reason}")
