"""How the simulator's functions are compiled, and how one compiled part calls another that it does not contain.

Hardly any of them allocates, so reference counting is off: it would cost more than the simulation.
"""

import hashlib
import re
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypeVar

from llvmlite import ir
from numba import njit, typeof, types
from numba.core import cgutils, config
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.registry import CPUDispatcher
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])

_FILES = (path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
_SOURCES = b"".join(text for text in _FILES if re.search(rb"@(inner|rare|entry)|numba|\((Record|Shared)\)", text))
_VERSION = hashlib.sha256(_SOURCES + bytes(bool(config.BOUNDSCHECK))).hexdigest()[:8]  # type: ignore[attr-defined]
_intrinsic: Any = intrinsic


class _Widening(CPUDispatcher):
    """Takes every number at full width. Numba would compile a function anew for each constant and each size."""

    def get_call_template(self, args: Any, kws: Any) -> Any:
        wide = {types.int8: types.int64, types.int32: types.int64, types.float32: types.float64}
        return super().get_call_template([wide.get(kind, kind) for kind in map(types.unliteral, args)], kws)


class _Draft(JITCodeLibrary):
    """Code that is only ever linked into an entry. Numba would also optimise and assemble it by itself, in vain."""

    codegen = SimpleNamespace(set_env=lambda *_: None)  # which would write into the machine code

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0


class _Drafting(Compiler):
    def compile_extra(self, func: Callable[..., object]) -> object:
        self.state.library = _Draft(self.state.targetctx.codegen(), func.__qualname__)
        return super().compile_extra(func)


def _compile(function: Function, **options: object) -> Function:
    compiler: Any = njit
    compiled = compiler(function, _nrt=False, error_model="numpy", no_cfunc_wrapper=True, **options)
    compiled.__class__ = _Widening
    return compiled


def inner(function: Function) -> Function:
    """Compile a function that only other compiled functions call."""
    return _compile(function, no_cpython_wrapper=True, pipeline_class=_Drafting, forceinline=True)


def rare(function: Function) -> Function:
    """As `inner`, for a function that is large or seldom runs, so that its callers hold no copy of it."""
    return _compile(function, no_cpython_wrapper=True, pipeline_class=_Drafting)


def entry(function: Function) -> Function:
    """Compile and cache a function that Python calls."""
    # Numba only notices edits to the function's own file, so its cache name covers the other files too.
    function.__qualname__ += f"_{_VERSION}"
    return _compile(function, cache=True, nogil=True)


def allocating(function: Function) -> Function:
    """As `entry`, for a function that makes arrays."""
    function.__qualname__ += f"_{_VERSION}"
    compiler: Any = njit
    return compiler(function, cache=True, nogil=True, error_model="numpy", no_cfunc_wrapper=True)


def address_of(function: Callable[..., int], *arguments: object) -> int:
    """What `call` needs to run an `entry` on arguments like these. The entry must return an integer."""
    return _address(function, tuple(getattr(each, "_numba_type_", None) or typeof(each) for each in arguments))


@cache
def _address(function: Any, kinds: tuple[types.Type, ...]) -> int:
    function.compile(kinds)
    compiled = function.overloads[kinds]
    assert types.unliteral(compiled.signature.return_type) == types.int64
    return compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)


@_intrinsic
def call(_: Any, address: Any, arguments: Any) -> Any:
    """`call(address, arguments)` runs the entry at `address_of`. Each part is then compiled once, if it is used."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        convention, kinds = context.call_conv, tuple(arguments)
        function = builder.inttoptr(values[0], convention.get_function_type(types.int64, kinds).as_pointer())
        unpacked = cgutils.unpack_tuple(builder, values[1])
        status, result = convention.call_function(builder, function, types.int64, kinds, unpacked)
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return result

    return types.int64(types.int64, arguments), emit


@_intrinsic
def copy_start(_: Any, target: Any, source: Any) -> Any:
    """`copy_start(target, source)` fills a record from a longer one that begins with the same fields."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        cgutils.raw_memcpy(builder, values[0], values[1], context.get_constant(types.intp, target.size), 1)

    return types.void(target, source), emit


@_intrinsic
def stopwatch_ns(_: Any) -> Any:
    """`time.monotonic_ns()` for compiled code."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        word, clock = ir.IntType(64), ir.IntType(32)
        reading = cgutils.alloca_once(builder, word, size=2)
        kind = ir.FunctionType(clock, [clock, reading.type])
        read = cgutils.get_or_insert_function(builder.module, kind, "clock_gettime")
        builder.call(read, [clock(time.CLOCK_MONOTONIC), reading])
        seconds, rest_ns = (builder.load(builder.gep(reading, [word(index)])) for index in (0, 1))
        return builder.add(builder.mul(seconds, word(10**9)), rest_ns)

    return types.int64(), emit
