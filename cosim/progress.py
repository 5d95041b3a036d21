"""A progress bar on the terminal."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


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
    with progress.Progress(*columns, console=console, redirect_stdout=False, **options) as bar:  # type: ignore[arg-type]
        task = bar.add_task(description, total=total)
        yield lambda done, text: bar.update(task, completed=done, description=text)
