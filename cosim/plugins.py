"""Users' own code, named as `file.py:name` or passed in from Python."""

import hashlib
import inspect
import os
import sys
import sysconfig
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from types import ModuleType
from typing import Any, TypeVar

from cosim.errors import CosimError
from cosim.scenario.yaml_files import did_you_mean

Data = TypeVar("Data")
Result = TypeVar("Result")
OwnFunction = Callable[..., Any]
"""A user's function. Its caller checks what it returns."""

_NOT_USERS = ("<frozen", sysconfig.get_path("stdlib"), f"{Path(__file__).parent}{os.sep}")

# Objects that were passed in from Python. They may have no file, as in a notebook, and are not run again.
GIVEN: dict[str, object] = {}
_source_when_given: dict[str, bytes] = {}
_made: dict[tuple[Path, str], list[object]] = {}
NO_FILE = "defined-interactively.py"
ADDED_TO_PATH: set[str] = set()
"""The folders that are on Python's path only so that a user's file finds its neighbours."""


def split_code(reference: str) -> tuple[str, str] | None:
    """The file and the name in `file.py:name`; None if the text has another form."""
    file, _, name = reference.rpartition(":")
    return (file, name) if file.endswith(".py") else None


def reference_to(thing: object, namesakes: int = 0) -> str:
    """The `file.py:name` under which `load_object` returns this very class, function or instance.

    It replaces an earlier one of that name, unless that is among the `namesakes` that are to be used beside it.
    """
    reference = f"{_file_of(thing)}:{_name_of(thing)}{f'_{namesakes + 1}' if namesakes else ''}"
    GIVEN[reference] = thing
    if _is_in_its_file(thing) and thing.__module__ != "__main__" and _file_of(thing).is_file():
        _source_when_given[reference] = _file_of(thing).read_bytes()
    return reference


def lasting_reference_to(thing: object) -> str:
    """As `reference_to`, but instances, lambdas and what a function defines never replace their namesakes."""
    if _is_in_its_file(thing):
        return reference_to(thing)
    namesakes = _made.setdefault((_file_of(thing), _name_of(thing)), [])
    if not any(other is thing for other in namesakes):
        namesakes.append(thing)
    return reference_to(thing, [other is thing for other in namesakes].index(True))


def _is_in_its_file(thing: object) -> bool:
    """Whether running its file would make it again, under its name."""
    return (inspect.isclass(thing) or inspect.isfunction(thing)) and "<" not in thing.__qualname__


def _name_of(thing: object) -> str:
    """An instance is not named as its class is, or else a stored scenario would quietly run a new one."""
    if inspect.isclass(thing) or inspect.isfunction(thing):
        return thing.__name__
    return f"<{type(thing).__name__}>"


def in_this_program(reference: str) -> str | None:
    """The reference to a class as the running script or notebook now defines it, if it comes from there."""
    thing = vars(sys.modules["__main__"]).get(reference.rpartition(":")[2])
    is_own = inspect.isclass(thing) and thing.__module__ == "__main__"
    return reference_to(thing) if is_own and Path(reference).name.startswith(f"{_file_of(thing).name}:") else None


def module_of(thing: object) -> str:
    """The name of the module that holds its code."""
    return module_of(thing.func) if isinstance(thing, partial) else getattr(thing, "__module__", None) or "builtins"


def _file_of(thing: object) -> Path:
    file = getattr(sys.modules.get(module_of(thing)), "__file__", None)
    return Path(file if file and file.endswith(".py") else NO_FILE).resolve()


def is_given(reference: str) -> bool:
    """Whether it stands for an object from Python. Once the object's file is edited, it stands for what is there."""
    file, source = Path(reference.rpartition(":")[0]), _source_when_given.get(reference)
    return reference in GIVEN and (source is None or (file.is_file() and file.read_bytes() == source))


def load_object(reference: str) -> object:
    """What `file.py:name` names. The file runs once for each content, and may import its neighbours."""
    if is_given(reference):
        return GIVEN[reference]
    if reference.startswith("cosim_agents."):  # a shipped scenario's reward or metric
        with blaming(f"Loading {reference}"):
            return resolve_name(reference)
    code = split_code(reference)
    if code is None:
        raise CosimError(f"{reference!r} must have the form file.py:name.")
    file, name = Path(code[0]).resolve(), code[1]
    if name.startswith("<"):
        raise CosimError(f"{name} was an object in a Python program, and only that program can pass it in again.")
    try:
        source = file.read_bytes()
    except OSError as error:
        raise CosimError(f"Cannot read {file}: {error.strerror}.") from None
    module_name = f"cosim_user_{hashlib.sha256(bytes(file) + source).hexdigest()[:16]}"
    if module_name not in sys.modules:
        module = sys.modules[module_name] = ModuleType(module_name)
        module.__file__ = str(file)
        if str(file.parent) not in sys.path:
            sys.path.append(str(file.parent))
            ADDED_TO_PATH.add(str(file.parent))
        try:
            with blaming(f"Loading {file.name}"):
                exec(compile(source, file, "exec"), vars(module))
        except BaseException:
            del sys.modules[module_name]
            raise
    names = vars(sys.modules[module_name])
    if name not in names:
        own = [key for key, value in names.items() if getattr(value, "__module__", None) == module_name]
        raise CosimError(f"{file} defines no `{name}`. {did_you_mean(name, own)}")
    return names[name]


class OwnFunctions:
    """Users' functions as they were at first use, so that editing a file changes no training that is under way."""

    def __init__(self) -> None:
        self._found: dict[str, object] = {}

    def load(self, reference: str) -> OwnFunction:
        """The function, or a new instance of the class, whose exceptions become one clear error."""
        if reference not in self._found:
            self._found[reference] = load_object(reference)
        found, name = self._found[reference], reference.rpartition(":")[2]
        with blaming(name):
            function = found() if inspect.isclass(found) else found
        if not callable(function):
            raise CosimError(f"{reference} must be a function, or a class whose instances can be called.")
        return guarded(function, name)


def guarded(function: Callable[..., Result], name: str) -> Callable[..., Result]:
    """The function with its exceptions blamed on `name`, and with copies of the simulator's arrays."""

    def call(*arguments: object) -> Result:
        with blaming(name):
            return function(*(handed_to(function, argument) for argument in arguments))

    call.__name__ = name
    return call


def handed_to(code: object, data: Data) -> Data:
    """An observation or result for this agent or function. Users' code gets a copy, which it may change."""
    shipped = getattr(code, "__module__", "").startswith("cosim_agents.")
    return data if shipped or not hasattr(data, "copied") else data.copied()


@contextmanager
def blaming(who: str) -> Iterator[None]:
    """Report an exception as a failure of `who`, at the last line outside any installed library."""
    try:
        yield
    except CosimError:
        raise
    except (Exception, SystemExit) as error:
        frames = [
            frame
            for frame in traceback.extract_tb(error.__traceback__)
            if "-packages" not in frame.filename and not frame.filename.startswith(_NOT_USERS)
        ]
        where = f" ({frames[-1].filename}, line {frames[-1].lineno})" if frames else ""
        raise CosimError(f"{who} failed with {type(error).__name__}: {error}{where}") from error
