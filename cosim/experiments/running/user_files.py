"""The user's files that a scenario depends on: finding them, and telling when they change."""

import ast
import hashlib
import itertools
import json
import os
import re
import sys
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle

from cosim.errors import CosimError
from cosim.plugins import GIVEN
from cosim.scenario.files import with_files
from cosim.training.checkpoints import WEIGHTS
from cosim_maps.files import content_hash, kind_of_map
from cosim_maps.sumo_files import config_inputs

OUR_PACKAGES = ("cosim", "cosim_agents", "cosim_maps", "cosim_network")
# What differs between two pickles of one class: cloudpickle's tracking ids, and addresses in pydantic's schemas.
_PICKLE_NOISE = re.compile(rb"[0-9a-f]{32}|:\d{8,}")


class Code(NamedTuple):
    """A Python file, and the folder from which its absolute imports start."""

    file: str
    import_root: str

    @classmethod
    def beside(cls, file: str) -> "Code":
        """A file that imports its neighbours."""
        return cls(file, str(Path(file).parent))


class Given(NamedTuple):
    """A class or function that was passed in from Python, whose file must not be run again."""

    code: Code
    name: str
    pickled: bytes


class UserFiles(NamedTuple):
    """What one scenario needs of the user's."""

    hashes: dict[str, str]
    """Every file, by its absolute path."""
    code: list[Code]
    """Those of them that the scenario names as `file.py:name`."""
    given: list[Given]
    fingerprint: str
    """Of the scenario and the files' content, wherever they lie."""


def digest(*parts: Any) -> str:
    """A short hash of JSON data."""
    return hashlib.sha256(json.dumps(parts, default=str).encode()).hexdigest()[:20]


def user_files(scenario: dict[str, Any]) -> UserFiles:
    """Find and hash the files of a scenario's data."""
    hashes: dict[str, str] = {}
    code: list[Code] = []
    given: list[Given] = []
    text = json.dumps(scenario)

    def content_of(named: str) -> str:
        path = Path(named)
        own = [_given(key) for key in GIVEN if key.startswith(f"{named}:") and json.dumps(key) in text]
        given.extend(own)
        if own:
            files = [file for each in own for file in with_imports(each.code)]
        elif path.suffix == ".py":
            code.append(Code.beside(named))
            files = with_imports(code[-1]) or [path]
        else:
            files = _data_files(path, is_map=named == scenario.get("map"))
        hashes.update({str(file): content_hash(file) for file in files})
        pickles = [_PICKLE_NOISE.sub(b"", each.pickled).hex() for each in own]
        return digest(path.suffix, [hashes[str(file)] for file in files], pickles)

    return UserFiles(hashes, code, given, digest(with_files(scenario, content_of)))


def _given(reference: str) -> Given:
    thing, (file, _, name) = GIVEN[reference], reference.rpartition(":")
    packages = thing.__module__.count(".") + (Path(file).name == "__init__.py")
    try:
        return Given(Code(file, str(Path(file).parents[packages])), name, cloudpickle.dumps(thing))
    except Exception as error:
        raise CosimError(f"{name} cannot be sent to a worker ({error}). Put it in a file: file.py:{name}.") from None


def _data_files(path: Path, is_map: bool) -> list[Path]:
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


def with_imports(code: Code) -> list[Path]:
    """A Python file, if it exists, and every module of its project that it imports, directly or not.

    Imports start at its root, or at a folder above that is on Python's path, as a script's or a notebook's is.
    """
    files, root = list(filter(Path.is_file, [Path(code.file)])), Path(code.import_root)
    on_path = {os.path.realpath(folder) for folder in sys.path if not str(folder).endswith("-packages")}
    roots = [root, *(folder for folder in root.parents if str(folder) in on_path)]
    for each in files if not root.name.endswith("-packages") else ():  # grows as imports turn up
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
