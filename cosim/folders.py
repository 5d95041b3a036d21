"""Output folders and files that never overwrite or half-write a user's data."""

import itertools
import json
import math
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cosim.errors import CosimError
from cosim_maps.interrupts import uninterrupted as uninterrupted


def unused_folder(out: str | Path | None, name: str) -> Path:
    """`out` if nothing is in it, which is not made yet. By default, a folder that is made under `runs/`."""
    if out is None:
        return _new_folder(f"{name}-{time.strftime('%Y%m%d-%H%M%S')}")
    folder = Path(out).expanduser()
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    if not nearest.is_dir():
        raise CosimError(f"{nearest} already exists, and is a file. Choose another folder.")
    if nearest == folder and any(folder.iterdir()):
        raise CosimError(f"{folder} already exists and is not empty. Choose another folder, or delete it.")
    return folder


def _new_folder(name: str) -> Path:
    """Only making a folder settles which of the processes that start together gets its name."""
    folder, numbers = Path("runs", name), itertools.count(2)
    with writing(folder.parent.absolute()):
        folder.parent.mkdir(exist_ok=True)
        while True:
            with suppress(FileExistsError):
                folder.mkdir()
                return folder
            folder = folder.with_name(f"{name}-{next(numbers)}")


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
    except OSError as error:
        error.filename = error.filename or str(file)  # a full disk's has none
        raise
    finally:
        draft.unlink(missing_ok=True)


def write_json(file: Path, data: object) -> None:
    """Write strict JSON, in which a figure that does not exist is null."""

    def strict(value: object) -> object:
        if isinstance(value, dict):
            return {key: strict(each) for key, each in value.items()}
        return None if isinstance(value, float) and not math.isfinite(value) else value

    write_atomically(file, json.dumps(strict(data), indent=2, ensure_ascii=False) + "\n")
