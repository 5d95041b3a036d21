"""Trained weights on disk: safetensors, with a card in the header that says what they are for."""

import hashlib
import json
import zlib
from pathlib import Path

import numpy as np
from pydantic import BaseModel
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

import cosim_agents
from cosim.cache import cache_dir
from cosim.errors import CosimError
from cosim.folders import write_atomically
from cosim.plugins import GIVEN, NO_FILE, in_this_program
from cosim.training.format_1 import todays_name, todays_settings
from cosim_agents.agent import Arrays
from cosim_agents.catalogue import FORMAT_1, SHIPPED

FORMAT_VERSION = 2
"""In format 1, a paper's name stood for its method with our additions."""
WEIGHTS = "weights.safetensors"
TRAINING_STATE = "training.safetensors"
SHIPPED_WEIGHTS = Path(cosim_agents.__file__).parent / "weights"


def shipped_weights(name: str, variant: str) -> Path:
    """The file of a shipped learner's weights. It has one for each `variant` of scenario, or one for all."""
    for_all = SHIPPED_WEIGHTS / f"{name}.safetensors"
    return for_all if for_all.exists() else SHIPPED_WEIGHTS / f"{name}.{variant}.safetensors"


class Card(BaseModel):
    """What a checkpoint holds."""

    format_version: int = FORMAT_VERSION
    agent: str
    """A shipped name, or the `file.py:Class` that was trained."""
    settings: dict[str, object]
    fit: dict[str, object]
    episodes: int
    traffic_seeds: int
    command: str
    """The command that makes these weights again."""

    def as_today(self) -> "Card":
        """The card that these weights would get today."""
        changes: dict[str, object] = {"format_version": FORMAT_VERSION}
        if self.format_version == 1 and self.agent in FORMAT_1:
            settings = todays_settings(self.agent, self.settings)
            # Their weights depended on settings alone, and today's agent may name more of those.
            changes |= {"agent": todays_name(self.agent), "settings": settings, "fit": settings}
        return self.model_copy(update=changes)

    def agent_in(self, folder: Path) -> str:
        """The agent that these weights are for.

        A checkpoint must not choose code to run, so it can only name a class that the user has trained here.
        """
        if self.agent in SHIPPED:
            return self.agent
        if defined := in_this_program(self.agent):
            return defined
        file, _, name = self.agent.rpartition(":")
        trained_here = _trained_mark(self.agent).exists()
        if trained_here and (self.agent in GIVEN or Path(file).is_file()):
            return self.agent
        if Path(file).name == NO_FILE:
            raise CosimError(
                f"{folder} holds weights for {name}, a class from a notebook. Define it there first, "
                f"or put it in a file and name that: --agent FILE.py:{name}@{folder}"
            )
        reason = (
            f"is no longer in {file}"
            if trained_here
            else "was not trained on this machine, and loading weights runs no code"
        )
        raise CosimError(
            f"{folder} holds weights for a class that {reason}. "
            f"Name the class yourself: --agent {Path(self.agent).name}@{folder}"
        )


def _trained_mark(agent: str) -> Path:
    return cache_dir() / "trained-classes" / hashlib.sha256(agent.encode()).hexdigest()


def note_trained(agent: str) -> None:
    """Remember that the user has asked to train this `file.py:Class`."""
    _trained_mark(agent).parent.mkdir(parents=True, exist_ok=True)
    _trained_mark(agent).touch()


def write_checkpoint(file: Path, arrays: Arrays, card: Card) -> None:
    """Write these arrays, so that the file is always either the old checkpoint or the new one."""
    try:
        plain = {name: np.array(array, order="C") for name, array in arrays.items()}
        content = save(plain, metadata={"cosim": card.model_dump_json(), "crc32": _checksum(plain)})
    except (SafetensorError, AttributeError, TypeError, ValueError) as error:
        raise CosimError(f"A learner must save a dict of NumPy arrays of numbers ({error!s:.100}).") from None
    write_atomically(file, content)


def _checksum(arrays: Arrays) -> str:
    crc = 0
    for name in sorted(arrays):
        crc = zlib.crc32(arrays[name].tobytes(), zlib.crc32(name.encode(), crc))
    return f"{crc:08x}"


def read_card(folder: Path) -> Card:
    """The card of a training folder's weights, in today's terms."""
    return stored_card(folder).as_today()


def stored_card(folder: Path) -> Card:
    """The card of a training folder's weights, in the format in which it was written."""
    return _read(folder / WEIGHTS, with_arrays=False)[1]


def read_checkpoint(file: Path) -> tuple[Arrays, Card]:
    """The arrays in a file, and its card in today's terms. Nothing in it is executed."""
    arrays, card = _read(file, with_arrays=True)
    return arrays, card.as_today()


def _read(file: Path, with_arrays: bool) -> tuple[Arrays, Card]:
    if not file.is_file():
        raise CosimError(f"{file.parent} holds no {file.name}, so it is not a folder from `cosim train`.")
    try:
        with safe_open(file, "numpy") as stored:
            header = stored.metadata() or {}
            card = json.loads(header["cosim"])
            if card["format_version"] > FORMAT_VERSION:
                raise CosimError(f"{file} was written by a newer cosim. Upgrade to open it.")
            arrays = {name: stored.get_tensor(name) for name in stored.keys() if with_arrays}  # noqa: SIM118
        if with_arrays and _checksum(arrays) != header["crc32"]:
            raise ValueError("its checksum does not match")
        return arrays, Card(**card)
    except (SafetensorError, OSError, KeyError, TypeError, ValueError) as error:
        raise CosimError(f"{file} is damaged, or is not a cosim checkpoint ({error!s:.100}).") from None
