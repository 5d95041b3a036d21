"""Making a process that lives on, such as a notebook's or a Dask worker's, read the user's present code."""

import importlib
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from cosim.experiments.running.user_files import OUR_PACKAGES, Code, with_imports
from cosim_maps.files import content_hash

_loaded: dict[Path, str] = {}
_roots: set[str] = set()


def switch_code(code: list[Code], originals: Iterable[str] = ()) -> None:
    """Make the next load of this code read it and its imports anew, unless it is the code in use.

    Python keeps one module per name, so an edited `helper.py`, or another folder's, would never be read.
    If the code is a copy, a module may also have come from one of its `originals`.
    """
    hashes = {file: content_hash(file) for each in code for file in with_imports(each)}
    if not hashes or hashes == _loaded:
        return
    modules = {name: getattr(module, "__dict__", {}) for name, module in sys.modules.copy().items()}
    named = [module["__file__"] for name, module in modules.items() if name.startswith("cosim_user_")]
    earlier = [Code.beside(file) for file in named]
    imported = (file for each in earlier for file in with_imports(each))
    files = {*hashes, *_loaded, *imported, *map(Path, [*named, *originals])}
    paths = {str(path) for file in files for path in (file, file.parent)}
    for name, module in modules.items():
        if name.partition(".")[0] not in ("__main__", *OUR_PACKAGES) and not paths.isdisjoint(_places_of(module)):
            del sys.modules[name]

    own = [each.import_root for each in code]
    _roots.update(each.import_root for each in earlier)
    last = [folder for folder in sys.path[1:] if folder in _roots and folder not in own]
    _roots.update(folder for folder in own if folder not in sys.path)
    sys.path[:] = dict.fromkeys([*(folder for folder in sys.path if folder not in last), *own, *last])
    importlib.invalidate_caches()
    _loaded.clear()
    _loaded.update(hashes)


def _places_of(module: dict[str, Any]) -> list[str]:
    """A module's file or, for a package without `__init__.py`, its folders."""
    if isinstance(file := module.get("__file__"), str):
        return [file]
    with suppress(KeyError, TypeError, AttributeError):
        return list(module["__path__"])
    return []
