"""Finding and starting the SUMO programs of the installed wheel, whatever other SUMO the machine has."""

import fcntl
import importlib.util
import os
import re
import signal
import subprocess
import sys
from collections.abc import Callable, Sequence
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


def kill_when_cut(lifeline: int, victim: int) -> None:
    """Have Linux kill a child that holds this reading end of a pipe once we close the other, however we end.

    `victim` is the child's process id, or minus that of its group.
    """
    if sys.platform == "linux":
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, victim)
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)


def run_tool(name: str, arguments: Sequence[str], folder: Path, meanwhile: Callable[[], object] = lambda: None) -> None:
    """Run a SUMO program to its end in `folder`; raise `MapError` with its own words if it fails."""
    lifeline_out, lifeline_in = os.pipe()
    with (
        os.fdopen(lifeline_in, "wb"),
        os.fdopen(lifeline_out, "rb") as lifeline,
        subprocess.Popen(
            [binary(name), *arguments],
            cwd=folder,
            env=environment(),
            stdin=lifeline,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
        ) as process,
    ):
        try:
            kill_when_cut(lifeline_out, process.pid)
            meanwhile()
            errors = process.communicate()[1].decode(errors="replace")
        finally:
            process.kill()
    if code := process.returncode:
        check_system_libraries(errors)
        cause = signal.strsignal(-code) if code < 0 else f"exit status {code}"
        raise MapError(f"SUMO's {name} failed ({cause}). {' '.join(errors.splitlines()[-5:])}".strip())
