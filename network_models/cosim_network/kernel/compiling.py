"""How the kernel's functions are compiled.

None of them allocates, so reference counting is off: it would cost more than the simulation.
"""

import hashlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])

_PACKAGE = Path(__file__).parent.parent
_PATTERNS = ("kernel/*.py", "tdma/*.py", "randomness.py", "radio/channel.py")
_SOURCES = [path for pattern in _PATTERNS for path in sorted(_PACKAGE.glob(pattern))]
_VERSION = hashlib.sha256(b"".join(path.read_bytes() for path in _SOURCES)).hexdigest()[:8]
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy"}
_compile: Any = partial(njit, **_OPTIONS)


def inner(function: Function) -> Function:
    """Compile a function that only other kernel functions call."""
    return _compile(function, no_cpython_wrapper=True, no_cfunc_wrapper=True, forceinline=True)


def entry(function: Function) -> Function:
    """Compile and cache a function that Python calls."""
    # Numba only notices edits to the function's own file, so its cache name covers the other files too.
    function.__qualname__ += f"_{_VERSION}"
    return _compile(function, cache=True, nogil=True)
