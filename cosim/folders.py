"""Output folders and files that never overwrite or half-write a user's data."""

import json
import math
import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cosim.errors import CosimError

_holding_back = False


def unused_folder(out: str | Path | None, name: str) -> Path:
    """`out` if nothing is in it, or by default a new name under `runs/`. It is not made yet."""
    if out is None:
        stamp = f"{name}-{time.strftime('%Y%m%d-%H%M%S')}"
        names = (Path("runs") / (f"{stamp}-{n}" if n > 1 else stamp) for n in range(1, 10_000))
        return next(folder for folder in names if not folder.exists())
    folder = Path(out).expanduser()
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    if not nearest.is_dir():
        raise CosimError(f"{nearest} already exists, and is a file. Choose another folder.")
    if nearest == folder and any(folder.iterdir()):
        raise CosimError(f"{folder} already exists and is not empty. Choose another folder, or delete it.")
    return folder


@contextmanager
def writing(place: Path) -> Iterator[None]:
    """Report a full disk, or any other failure to write, as one that concerns this file or folder."""
    try:
        yield
    except OSError as error:
        refusal = CosimError(f"Cannot write to {place}: {os.strerror(error.errno) if error.errno else error}.")
        refusal.__notes__ = getattr(error, "__notes__", [])
        raise refusal from error


def write_atomically(file: Path, content: str | bytes) -> None:
    """Replace a file in one step, so that a kill or a full disk leaves the old one whole."""
    draft = file.with_name(f".{file.name}.{os.getpid()}")
    try:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


def write_json(file: Path, data: Any) -> None:
    """Write strict JSON, in which a figure that does not exist is null."""

    def strict(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: strict(each) for key, each in value.items()}
        return None if isinstance(value, float) and not math.isfinite(value) else value

    write_atomically(file, json.dumps(strict(data), indent=2, ensure_ascii=False) + "\n")


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold back Ctrl-C until the block has ended, unless it is pressed twice.

    Steps run under this: Numba does not survive an interrupt that arrives as it hands back its results.
    """
    global _holding_back
    if threading.current_thread() is not threading.main_thread() or _holding_back:
        yield
        return
    received: list[int] = []

    def hold_back(number: int, _: object) -> None:
        if received:
            raise KeyboardInterrupt
        received.append(number)

    handler = signal.signal(signal.SIGINT, hold_back)
    try:
        _holding_back = True
        yield
    finally:
        _holding_back = False
        signal.signal(signal.SIGINT, handler)
        if received:
            signal.raise_signal(signal.SIGINT)
