"""The `cosim` command. Each subcommand imports what it needs when it runs, so that `--help` is instant."""

import atexit
import errno
import gc
import os
import sys
import warnings

import typer

from cosim.cache import cache_dir
from cosim.cli import experiments, maps, report, runs, scenarios, training
from cosim.errors import CosimError
from cosim_maps.interrupts import ending_cleanly

app = typer.Typer(
    help="Vehicular and mobile edge computing on real maps, coupled to SUMO. Start with: cosim run",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.command("run")(runs.run)
app.command("import")(maps.import_map)
app.command("train")(training.train)
app.command("compare")(experiments.compare)
app.command("sweep")(experiments.sweep)
app.command("reproduce")(experiments.reproduce)
app.command("bench")(experiments.bench)
app.command("report")(report.report)
app.command("export")(runs.export)
app.command("init")(scenarios.init)
app.command("list")(scenarios.list_all)


def main() -> None:
    """Run a subcommand. What the user can put right is one message; COSIM_DEBUG=1 shows its traceback."""
    # The arrays are small, so more threads would only take the core that SUMO needs.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    atexit.register(gc.freeze)  # Python's last sweep through the libraries' objects would take a third of a second
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    try:
        with ending_cleanly():
            app()
    except (CosimError, OSError) as error:
        if os.environ.get("COSIM_DEBUG"):
            raise
        sys.exit("\n".join([f"Error: {_explained(error)}", *getattr(error, "__notes__", ())]))
    except RuntimeError as error:
        if "no locator available" in str(error):  # Numba has no exception of its own for this
            sys.exit(f"Error: Cannot write to the cache in {cache_dir()}. Set COSIM_CACHE to a folder of your own.")
        if "home directory" not in str(error):  # nor has pathlib
            raise
        sys.exit("Error: A path begins with ~ and a name that is no user's. Write ~/name, or ./~name.")
    except MemoryError as error:
        advice = "Error: Out of memory. Use fewer devices, sites or tasks."
        sys.exit("\n".join([advice, *getattr(error, "__notes__", ())]))
    except SystemExit as leaving:
        interrupt = leaving.__context__ and leaving.__context__.__context__
        if isinstance(interrupt, KeyboardInterrupt):
            print("Interrupted.", *getattr(interrupt, "__notes__", ()), file=sys.stderr)
        raise


def _explained(error: Exception) -> str:
    """A library that finds the disk full does not say which one."""
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT) and not error.filename:
        from tempfile import gettempdir

        places = f"the output's folder, the cache in {cache_dir()}, {gettempdir()} and cosim's own installation"
        return f"{error.strerror}. Check the disks of {places}."
    return str(error)
