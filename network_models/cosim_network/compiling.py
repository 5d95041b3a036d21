"""How the simulator's functions are compiled, and how one compiled part calls another that it does not contain.

Hardly any of them allocates, so reference counting is off: it would cost more than the simulation.
"""

import ctypes
import gc
import hashlib
import re
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import TypeVar, cast

from llvmlite import binding, ir
from numba import njit, typeof, types
from numba.core import cgutils, config
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.cpu import CPUContext
from numba.core.registry import CPUDispatcher
from numba.core.typing.templates import ConcreteTemplate, Signature, infer_global
from numba.extending import lower_builtin

from cosim_network.memory import Emitter, intrinsic, signature_of

Function = TypeVar("Function", bound=Callable[..., object])

_LONGEST_COMPILATION_S = 120
_optional: defaultdict[str, list[tuple["Compiled", Signature, ctypes.c_void_p]]] = defaultdict(list)


class Compiled(CPUDispatcher):
    """What the decorators below make of a function."""

    @property
    def is_cached(self) -> bool:
        """Whether an `entry` has been compiled before, by any process."""
        return bool(self.overloads or self._cache._cache_file._load_index())  # type: ignore[attr-defined]

    def get_call_template(self, args: Sequence[types.Type], kws: dict[str, types.Type]) -> object:  # type: ignore
        """Takes every number at full width. Numba would compile a function anew for each constant and each size."""
        wide = {types.int8: types.int64, types.int32: types.int64, types.float32: types.float64}
        return super().get_call_template([wide.get(kind, kind) for kind in map(types.unliteral, args)], kws)

    def compile(self, sig: str | tuple[types.Type, ...] | Signature) -> Callable[..., object]:
        """Of several processes that need an entry, one compiles it, and the others wait for that."""
        with _without_garbage_collection(), ExitStack() as held:
            if self.stats.cache_path and not self.is_cached:
                from filelock import FileLock

                with suppress(OSError):  # also a timeout. It is then only compiled twice.
                    lock = Path(self.stats.cache_path, f"{self.py_func.__module__}.{self.py_func.__name__}.lock")
                    held.enter_context(FileLock(lock, _LONGEST_COMPILATION_S))
            return super().compile(sig)


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Python would search the compiler's millions of objects again and again."""
    collects = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collects:
            gc.enable()


class _Library(JITCodeLibrary):
    """An entry with all that it calls, optimised once and as a whole."""

    def _optimize_functions(self, module: binding.ModuleRef) -> None:
        module.data_layout = self._codegen._data_layout
        passes, builder = self._codegen._function_pass_manager()
        for function in module.functions:
            if not function.is_declaration:
                passes.run(function, builder)

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == binding.Linkage.linkonce_odr:
                function.linkage = "internal"
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class _Draft(_Library):
    """Code that is only ever linked into an entry. Numba would also optimise and assemble it by itself, in vain."""

    codegen = SimpleNamespace(set_env=lambda *_: None)  # which would write into the machine code

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0


class _Pipeline(Compiler):
    def compile_extra(self, func: Callable[..., object]) -> object:
        kind = _Draft if self.state.flags.no_cpython_wrapper else _Library
        self.state.library = kind(self.state.targetctx.codegen(), func.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(func)


def _compile(function: Function, **options: object) -> Function:
    options |= {"error_model": "numpy", "no_cfunc_wrapper": True, "pipeline_class": _Pipeline}
    compiled = njit(function, **{"_nrt": False} | options)  # type: ignore[call-overload]
    compiled.__class__ = Compiled
    return compiled


def inner(function: Function) -> Function:
    """Compile a function that only other compiled functions call."""
    return _compile(function, no_cpython_wrapper=True, forceinline=True)


def rare(function: Function) -> Function:
    """As `inner`, for a function that is large or seldom runs, so that its callers hold no copy of it."""
    return _compile(function, no_cpython_wrapper=True)


@cache
def _sources_hash(package: str) -> bytes:
    folders = getattr(sys.modules.get(package), "__path__", ())
    files = (path.read_bytes() for folder in folders for path in sorted(Path(folder).rglob("*.py")))
    compiled = (text for text in files if re.search(rb"@(inner|rare|entry)|numba|\((Record|Shared)\)", text))
    return hashlib.sha256(b"".join(compiled)).digest()


def _name_after_sources(function: Callable[..., object]) -> None:
    """Numba only notices edits to a function's own file, so its cache name covers its package and this one too."""
    sources = b"".join(_sources_hash(name.partition(".")[0]) for name in (__name__, function.__module__))
    checked = bytes(bool(config.BOUNDSCHECK))  # type: ignore[attr-defined]
    function.__qualname__ += f"_{hashlib.sha256(sources + checked).hexdigest()[:8]}"


def entry(function: Function) -> Function:
    """Compile and cache a function that Python calls."""
    _name_after_sources(function)
    return _compile(function, cache=True, nogil=True)


def allocating(function: Function) -> Function:
    """As `entry`, for a function that makes arrays."""
    _name_after_sources(function)
    return njit(function, cache=True, nogil=True, error_model="numpy", no_cfunc_wrapper=True)  # type: ignore


def optional(function: Function) -> Function:
    """As `rare`, for a function that only some scenarios reach. It is compiled when they `include` its module."""
    signature, address = signature_of(function), ctypes.c_void_p()
    symbol = f"{function.__module__}.{function.__name__}.address"
    binding.add_symbol(symbol, ctypes.addressof(address))
    _optional[function.__module__].append((cast(Compiled, entry(function)), signature, address))
    template = type(function.__name__, (ConcreteTemplate,), {"key": function, "cases": [signature]})
    infer_global(function, types.Function(template))

    @lower_builtin(function, *signature.args)
    def emit(context: CPUContext, builder: ir.IRBuilder, _: Signature, values: Sequence[ir.Value]) -> ir.Value:
        slot = builder.module.globals.get(symbol) or ir.GlobalVariable(builder.module, ir.IntType(64), symbol)
        with cgutils.if_unlikely(builder, cgutils.is_null(builder, found := builder.load(slot))):
            context.call_conv.return_user_exc(builder, AssertionError, (f"{function.__module__} is not included",))
        return _emit_call(context, builder, found, signature, values)

    return function


@cache
def include(module: ModuleType) -> None:
    """Let compiled code call a module's `optional` functions."""
    for compiled, signature, address in _optional[module.__name__]:
        address.value = _address(compiled, signature.args, signature.return_type)


def address_of(function: Callable[..., int], *arguments: object) -> int:
    """What `call` needs to run an `entry` on arguments like these. The entry must return an integer."""
    kinds = tuple(getattr(each, "_numba_type_", None) or typeof(each) for each in arguments)
    return _address(function, kinds, types.int64)


@cache
def _address(function: Compiled, kinds: tuple[types.Type, ...], returns: types.Type) -> int:
    function.compile(kinds)
    compiled = cast(SimpleNamespace, function.overloads[kinds])
    assert types.unliteral(compiled.signature.return_type) == returns, function
    return compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)


def _emit_call(
    context: CPUContext, builder: ir.IRBuilder, address: ir.Value, signature: Signature, values: Sequence[ir.Value]
) -> ir.Value:
    convention, returns, kinds = context.call_conv, signature.return_type, signature.args
    function = builder.inttoptr(address, convention.get_function_type(returns, kinds).as_pointer())
    status, result = convention.call_function(builder, function, returns, kinds, values)
    with cgutils.if_unlikely(builder, status.is_error):
        convention.return_status_propagate(builder, status)
    return result


@intrinsic
def call(_: object, address: types.Integer, arguments: types.Tuple) -> tuple[Signature, Emitter]:
    """`call(address, arguments)` runs the entry at `address_of`. Each part is then compiled once, if it is used."""

    def emit(context: CPUContext, builder: ir.IRBuilder, _: Signature, values: Sequence[ir.Value]) -> ir.Value:
        unpacked = cgutils.unpack_tuple(builder, values[1])
        return _emit_call(context, builder, values[0], types.int64(*arguments.types), unpacked)

    return types.int64(types.int64, arguments), emit


@intrinsic
def fetch_early(_: object, record: types.Record) -> tuple[Signature, Emitter]:
    """`fetch_early(record)` has the processor fetch a record that will soon be needed, without waiting for it."""

    def emit(context: CPUContext, builder: ir.IRBuilder, _: Signature, values: Sequence[ir.Value]) -> None:
        start, number = builder.bitcast(values[0], cgutils.voidptr_t), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [start.type, number, number, number])
        fetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for offset in (*range(0, record.size - 1, 64), record.size - 1):
            builder.call(fetch, [builder.gep(start, [number(offset)]), number(0), number(3), number(1)])

    return types.void(record), emit


@intrinsic
def copy_start(_: object, target: types.Record, source: types.Record) -> tuple[Signature, Emitter]:
    """`copy_start(target, source)` fills a record from a longer one that begins with the same fields."""

    def emit(context: CPUContext, builder: ir.IRBuilder, _: Signature, values: Sequence[ir.Value]) -> None:
        cgutils.raw_memcpy(builder, values[0], values[1], context.get_constant(types.intp, target.size), 1)

    return types.void(target, source), emit


@intrinsic
def stopwatch_ns(_: object) -> tuple[Signature, Emitter]:
    """`time.monotonic_ns()` for compiled code."""

    def emit(context: CPUContext, builder: ir.IRBuilder, _: Signature, values: Sequence[ir.Value]) -> ir.Value:
        word, clock = ir.IntType(64), ir.IntType(32)
        reading = cgutils.alloca_once(builder, word, size=2)
        kind = ir.FunctionType(clock, [clock, reading.type])
        read = cgutils.get_or_insert_function(builder.module, kind, "clock_gettime")
        builder.call(read, [clock(time.CLOCK_MONOTONIC), reading])
        seconds, rest_ns = (builder.load(builder.gep(reading, [word(index)])) for index in (0, 1))
        return builder.add(builder.mul(seconds, word(10**9)), rest_ns)

    return types.int64(), emit
