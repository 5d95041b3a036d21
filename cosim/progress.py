"""A progress bar on the terminal, and a word on why the first run is slow."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext


@contextmanager
def progress_bar(description: str, total: int, shown: bool) -> Iterator[Callable[[int, str], None]]:
    """Yields a function that takes the amount done and a description. The bar goes when the block ends."""
    if not shown:
        yield lambda done, text: None
        return
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    text = progress.TextColumn("{task.description}", markup=False)
    columns = text, progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeRemainingColumn()
    options = {"transient": True, "refresh_per_second": 4, "disable": not console.is_terminal}
    bar = progress.Progress(*columns, console=console, redirect_stdout=False, **options)  # type: ignore[arg-type]
    with bar, announcing_compilation() if "numba" in sys.modules else nullcontext():
        task = bar.add_task(description, total=total)
        yield lambda done, text: bar.update(task, completed=done, description=text)


@contextmanager
def announcing_compilation() -> Iterator[None]:
    """Say so, once, if Numba finds nothing in its cache for a function of ours."""
    from numba.core import event

    class Announcer(event.Listener):
        has_spoken = False

        def on_start(self, compiling: event.Event) -> None:
            function = compiling.data["dispatcher"]
            if function.stats.cache_path and function.py_func.__module__.startswith("cosim") and not self.has_spoken:
                self.has_spoken = True
                print("Compiling the simulator. This takes some seconds, and is not needed again.", file=sys.stderr)

        def on_end(self, compiling: event.Event) -> None:
            pass

    with event.install_listener("numba:compile", Announcer()):
        yield
