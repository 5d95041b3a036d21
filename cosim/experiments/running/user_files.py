"""The user's files that a scenario depends on: finding them, and telling when they change."""

import ast
import hashlib
import io
import itertools
import json
import os
import sys
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import cloudpickle

from cosim.errors import CosimError
from cosim.plugins import GIVEN, is_given
from cosim.scenario.files import with_files
from cosim.scenario.yaml_files import Keys
from cosim.training.checkpoints import WEIGHTS
from cosim_maps.files import content_hash, kind_of_map, map_file
from cosim_maps.sumo_files import config_inputs

OUR_PACKAGES = ("cosim", "cosim_agents", "cosim_maps", "cosim_network")
_DERIVED = ("__pydantic", "__signature__", "__slotnames__", "_abc")


class UserFiles(NamedTuple):
    """What one scenario needs of the user's."""

    hashes: dict[str, str]
    """Every file, by its absolute path."""
    roots: list[str]
    """The folders from which the user's code imports; empty if there is no such code."""
    given: dict[str, bytes]
    """Pickles of the classes and functions that were passed in from Python, whose files must not be run again."""
    fingerprint: str
    """Of the scenario and the files' content, wherever they lie."""


def digest(*parts: object) -> str:
    """A short hash of JSON data."""
    return hashlib.sha256(json.dumps(parts, default=str).encode()).hexdigest()[:20]


def user_files(scenario: Keys) -> UserFiles:
    """Find and hash the files of a scenario's data."""
    hashes: dict[str, str] = {}
    roots: dict[str, None] = {}
    given: dict[str, bytes] = {}
    text = json.dumps(scenario)

    def content_of(named: str) -> str:
        path, descriptions = Path(named), io.BytesIO()
        own = [key for key in GIVEN if key.startswith(f"{named}:") and json.dumps(key) in text and is_given(key)]
        given.update({reference: _pickled(reference, descriptions) for reference in own})
        if path.suffix == ".py":
            packages = GIVEN[own[0]].__module__.count(".") + (path.name == "__init__.py") if own else 0
            folders = _import_roots(path.parents[packages])
            roots.update(dict.fromkeys(map(str, folders)))
            files = _with_imports(path, folders) if path.is_file() or not own else []
        else:
            files = _data_files(path, is_map=named == scenario.get("map"))
        hashes.update({str(file): content_hash(file) for file in files})
        return digest(path.suffix, [hashes[str(file)] for file in files], descriptions.getvalue())

    fingerprint = digest(with_files(scenario, content_of))
    return UserFiles(hashes, list(roots), given, fingerprint)


class _Describer(cloudpickle.Pickler):
    """Writes a script's class as its bases and body, without the ids that differ from one run to the next."""

    def reducer_override(self, thing: object) -> object:
        if not isinstance(thing, type) or (thing.__module__ != "__main__" and "<locals>" not in thing.__qualname__):
            return super().reducer_override(thing)
        body = {k: v for k, v in vars(thing).items() if k == "__pydantic_fields__" or not k.startswith(_DERIVED)}
        return str, (thing.__qualname__,), (thing.__bases__, body)


def _pickled(reference: str, descriptions: io.BytesIO) -> bytes:
    """Its description goes into the key, since no file tells what a notebook's class or a closure holds."""
    try:
        _Describer(descriptions).dump(GIVEN[reference])
        return cloudpickle.dumps(GIVEN[reference])
    except Exception as error:
        name = reference.rpartition(":")[2]
        raise CosimError(f"{name} cannot be sent to a worker ({error}). Put it in a file: file.py:{name}.") from None


def _data_files(path: Path, is_map: bool) -> list[Path]:
    path = map_file(path) if is_map else path
    if (path / WEIGHTS).is_file():
        return [path / WEIGHTS]
    if path.is_dir():
        return sorted(file for file in path.iterdir() if file.is_file() and not file.name.startswith("."))
    if is_map and path.is_file() and _is_config(path, content_hash(path)):
        net, inputs = config_inputs(path)
        return [Path(os.path.normpath(file)) for file in (path, net, *inputs)]
    return [path]


@lru_cache(maxsize=1024)
def _is_config(file: Path, _content: str) -> bool:
    return kind_of_map(file) == "config"


def _import_roots(root: Path) -> list[Path]:
    """This folder, and those above it that are on Python's path, as a script's or a notebook's is."""
    on_path = {os.path.realpath(folder) for folder in sys.path if not str(folder).endswith("-packages")}
    return [root, *(folder for folder in root.parents if str(folder) in on_path)]


def _with_imports(file: Path, roots: list[Path]) -> list[Path]:
    """A Python file, and every module of its project that it imports, directly or not."""
    files = [file]
    for each in files if not roots[0].name.endswith("-packages") else ():  # grows as imports turn up
        for level, parts in _imports(each, content_hash(each)):
            folders = [each.parents[level - 1]] if level else [] if parts[0] in OUR_PACKAGES else roots
            for folder, depth in itertools.product(folders, range(len(parts))):
                stem = folder.joinpath(*parts[: depth + 1])
                found = (stem.with_suffix(".py"), stem / "__init__.py")
                files.extend(module for module in found if module not in files and module.is_file())
    return files


@lru_cache(maxsize=1024)
def _imports(file: Path, _content: str) -> list[tuple[int, list[str]]]:
    """The leading dots and the dotted name of each import."""
    imports = []
    with suppress(SyntaxError, ValueError):  # running the file reports these, with their line
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                imports += [(0, alias.name.split(".")) for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                package = node.module.split(".") if node.module else []
                imports += [(node.level, [*package, alias.name]) for alias in node.names]
    return imports
