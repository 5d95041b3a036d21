"""The `cosim` command. Each subcommand imports what it needs when it runs, so that `--help` is instant."""

import atexit
import gc
import os
import signal
import sys
import warnings

import typer

from cosim.cli import experiments, maps, report, runs, scenarios, training
from cosim.errors import CosimError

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
app.command("report")(report.report)
app.command("export")(runs.export)
app.command("init")(scenarios.init)
app.command("list")(scenarios.list_all)


def main() -> None:
    """Run a subcommand. What the user can put right is one message; COSIM_DEBUG=1 shows its traceback."""
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    # The arrays are small, so more threads would only take the core that SUMO needs.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    atexit.register(gc.freeze)  # Python's last sweep through the libraries' objects would take a third of a second
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    try:
        app()
    except (CosimError, OSError) as error:
        if os.environ.get("COSIM_DEBUG"):
            raise
        sys.exit("\n".join([f"Error: {error}", *getattr(error, "__notes__", ())]))
    except RuntimeError as error:
        if "home directory" not in str(error):  # pathlib has no exception of its own for this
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
