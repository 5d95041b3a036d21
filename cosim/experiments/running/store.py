"""An experiment's folder: whose it is, and the runs and trainings that are finished."""

import json
import shutil
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import BaseModel, ValidationError

from cosim.errors import CosimError
from cosim.experiments.reading.sweep_file import Sweep
from cosim.folders import unused_folder, write_atomically, write_json
from cosim.traces.run_folder import Summary
from cosim.training.checkpoints import WEIGHTS, read_card

if TYPE_CHECKING:
    import pandas as pd

FORMAT_VERSION = 2
"""In format 1, a paper's name stood for its method with our additions, and a claim did not say whose it was."""
MANIFEST = "experiment.json"
BENCH = "bench"


class Manifest(BaseModel):
    """What `experiment.json` holds."""

    format_version: int = FORMAT_VERSION
    command: str
    name: str
    quick: bool
    complete: bool = False
    """Whether the folder's tables have been written. They are those of `sweep`."""
    simulator: str
    """The fingerprint of the code that gave the results."""
    sweep: Sweep

    def write(self, folder: Path) -> None:
        write_json(folder / MANIFEST, self.model_dump(exclude={"sweep"}) | {"sweep": self.sweep.written()})


def read_manifest(folder: Path) -> Manifest:
    """The manifest of an experiment's folder."""
    file = folder / MANIFEST
    if not file.is_file():
        raise CosimError(f"{folder} holds no {MANIFEST}, so it is not from `cosim compare`, `sweep` or `reproduce`.")
    try:
        data = json.loads(file.read_bytes())
        if data["format_version"] > FORMAT_VERSION:
            raise CosimError(f"{folder} was written by a newer cosim. Upgrade to open it.")
        return Manifest(**data)
    except (KeyError, TypeError, ValueError, ValidationError):
        raise CosimError(f"{file} is damaged, or is not from cosim. Choose another folder.") from None


def check_owner(folder: Path, wanted: Manifest) -> Manifest | None:
    """Refuse a folder that holds anything but this experiment. Returns the manifest that is there."""
    if not (folder / MANIFEST).exists():
        unused_folder(folder, wanted.name)
        return None
    found = read_manifest(folder)
    same_agents = found.sweep.agents.keys() & wanted.sweep.agents.keys()
    if (found.command, found.name) != (wanted.command, wanted.name) or not same_agents:
        agents = ", ".join(found.sweep.agents)
        raise CosimError(f"{folder} holds another experiment ({found.command} {found.name}: {agents}). Choose another.")
    if wanted.quick and not found.quick:
        raise CosimError(f"{folder} holds the full run, whose tables a quick one would replace. Choose another folder.")
    return found


class Store:
    """Results by their jobs' keys. Each appears whole or not at all."""

    def __init__(self, folder: Path) -> None:
        self._cells, self._trainings = folder / "cells", folder / "trainings"
        self.unfinished = self._trainings / ".unfinished"

    def summary(self, key: str) -> Summary | None:
        """A run's summary, unless it is missing or damaged."""
        try:
            summary = json.loads((self._cells / f"{key}.json").read_bytes())
            return summary if summary["complete"] else None
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return None

    def add_summary(self, key: str, summary: Summary) -> None:
        self._cells.mkdir(exist_ok=True)
        write_json(self._cells / f"{key}.json", summary)

    def curves(self, key: str) -> "pd.DataFrame | None":
        """A training's learning curves, unless it is missing or damaged."""
        from cosim.training.curves import read_curves

        try:
            episodes, curves = read_card(self._trainings / key).episodes, read_curves(self._trainings / key)
        except CosimError:
            return None
        return curves if len(curves) == episodes else None

    def weights(self, key: str) -> bytes:
        """Those of a finished training."""
        return (self._trainings / key / WEIGHTS).read_bytes()

    def add_training(self, key: str, files: dict[str, bytes]) -> None:
        (self._trainings / key).mkdir(parents=True, exist_ok=True)
        for name in sorted(files, key=lambda name: name == WEIGHTS):  # without them, it counts as unfinished
            write_atomically(self._trainings / key / name, files[name])
        shutil.rmtree(self.unfinished / key, ignore_errors=True)
