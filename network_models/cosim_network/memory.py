"""Memory that Python and compiled code share, declared by annotated classes.

A `Record` is one row of a NumPy array. A `Shared` object holds numbers, arrays and other such objects. Compiled code
gets it as a single address, which makes a call five times cheaper than with a tuple of arrays.
"""

import inspect
from collections.abc import Callable, Sequence
from functools import cache
from typing import TYPE_CHECKING, Annotated, ClassVar, Generic, TypeVar, cast, get_args, get_origin, overload

import numpy as np
from llvmlite import ir
from numba import extending, from_dtype, types
from numba.core import cgutils
from numba.core.cpu import CPUContext
from numba.core.datamodel import DataModelManager
from numba.core.imputils import lower_getattr_generic, lower_setattr_generic
from numba.core.pythonapi import _UnboxContext
from numba.core.typing.templates import AttributeTemplate, Signature, infer_getattr
from numba.extending import NativeValue, models, register_model, unbox
from numba.np.arrayobj import populate_array
from numba.np.numpy_support import as_dtype
from numpy.typing import ArrayLike, NDArray

Int8 = Annotated[int, "i1"]
Int32 = Annotated[int, "i4"]
Float32 = Annotated[float, "f4"]

# In a `Shared` object, an array's annotation gives its type and its number of dimensions.
Floats = Annotated[NDArray[np.float64], "f8", 1]
Ints = Annotated[NDArray[np.signedinteger], "i4", 1]
Longs = Annotated[NDArray[np.int64], "i8", 1]
Flags = Annotated[NDArray[np.bool_], "?", 1]
FloatGrid = Annotated[NDArray[np.float64], "f8", 2]
IntGrid = Annotated[NDArray[np.signedinteger], "i4", 2]

NONE = -1
_SCALARS: dict[object, str] = {int: "i8", float: "f8", bool: "?", np.uint64: "u8"}
_WORD = ir.IntType(64)
Row = TypeVar("Row")
Kept = TypeVar("Kept", bound="Shared")
Array = TypeVar("Array", bound=np.ndarray)
Emitter = Callable[[CPUContext, ir.IRBuilder, Signature, Sequence[ir.Value]], ir.Value | None]

if TYPE_CHECKING:

    class Rows(np.ndarray[tuple[int, ...], np.dtype[np.void]], Generic[Row]):
        """An array of records. A number picks a row, and a field's name picks a column."""

        @overload  # type: ignore[override]
        def __getitem__(self, index: int | np.integer) -> Row: ...
        @overload
        def __getitem__(self, index: str) -> np.ndarray: ...
        @overload
        def __getitem__(self, index: slice | np.ndarray) -> "Rows[Row]": ...
        def __getitem__(self, index: object) -> object: ...

    class Sheet(np.ndarray[tuple[int, ...], np.dtype[np.void]], Generic[Row]):
        """Records in two dimensions."""

        @overload  # type: ignore[override]
        def __getitem__(self, index: tuple[int | np.integer, int | np.integer]) -> Row: ...
        @overload
        def __getitem__(self, index: str) -> np.ndarray: ...
        @overload
        def __getitem__(self, index: int | np.integer | slice) -> Rows[Row]: ...
        def __getitem__(self, index: object) -> object: ...

else:

    class Rows(Generic[Row]):
        """The annotation of an array of records."""

    class Sheet(Generic[Row]):
        """The annotation of records in two dimensions."""


def _fields(kind: type) -> dict[str, type]:
    owners = [owner for owner in reversed(kind.__mro__) if owner.__module__ != __name__]
    return {name: hint for owner in owners for name, hint in inspect.get_annotations(owner).items()}


class Record:
    """The layout of a row. A subclass's fields follow those of its base."""

    dtype: ClassVar[np.dtype[np.void]]

    def __init_subclass__(cls) -> None:
        fields = [(name, _SCALARS.get(hint) or get_args(hint)[1]) for name, hint in _fields(cls).items()]
        cls.dtype = np.dtype(fields, align=True)


def rows_of(kind: type[Row], shape: int | tuple[int, int], /, **columns: object) -> "Rows[Row]":
    """New records, which are zero except in these columns."""
    rows = cast("Rows[Row]", np.zeros(shape, cast(Record, kind).dtype))
    for name, values in columns.items():
        rows[name] = values
    return rows


def empty_rows(kind: type[Row], count: int) -> "Rows[Row]":
    """New records that are not set."""
    return np.empty(count, kind.dtype)  # type: ignore[attr-defined,return-value]


def as_bytes(rows: np.ndarray) -> NDArray[np.void]:
    """Records without their fields. NumPy copies these ten times as fast."""
    return rows.view(_opaque(rows.itemsize))


@cache
def _opaque(size: int) -> np.dtype[np.void]:
    return np.dtype(f"V{size}")


def joined(parts: "Sequence[Rows[Row]]") -> "Rows[Row]":
    """A new array of these records, one part after another."""
    return np.frombuffer(bytearray().join(map(np.ascontiguousarray, parts)), parts[0].dtype)  # type: ignore


def grown(rows: Array, needed: int, used: int | None = None) -> Array:
    """The array, or a copy with room for twice what is needed. The new part is zero, and takes no memory yet.

    If only the first rows are `used`, the rest are not copied.
    """
    if needed <= len(rows):
        return rows
    larger = np.zeros((2 * needed, *rows.shape[1:]), rows.dtype)
    as_bytes(larger)[: len(rows[:used])] = as_bytes(rows[:used])
    return cast(Array, larger)


class SharedType(types.Type):
    """Numba's view of a `Shared` class: each field's first word and its type."""

    def __init__(self, name: str, fields: dict[str, tuple[int, types.Type]]) -> None:
        self.fields = fields
        super().__init__(name)


class _Number:
    def __init__(self, word: int, kind: Callable[[float], float]) -> None:
        self._word, self._kind, self._view = (
            word,
            kind,
            "_floats" if kind is float else "_keys" if kind is np.uint64 else "_ints",
        )

    def __get__(self, owner: "Shared", _: type) -> float:
        return self._kind(owner.__dict__[self._view][self._word])

    def __set__(self, owner: "Shared", value: float) -> None:
        owner.__dict__[self._view][self._word] = float(value) if self._kind is float else int(value)


class _Pointer:
    """Without a `__get__`, Python reads the array or object straight from its owner, which keeps it alive."""

    def __init__(self, name: str, word: int, empty: np.ndarray | None) -> None:
        self._name, self._word, self.empty = name, word, empty

    def __set__(self, owner: "Shared", value: "Shared | ArrayLike") -> None:
        if self.empty is None:
            assert isinstance(value, Shared)
            words = [value.address]
        else:
            value = np.ascontiguousarray(value, self.empty.dtype)
            assert value.ndim == self.empty.ndim
            words = [value.ctypes.data, *value.shape]
        owner.__dict__[self._name] = value
        for offset, word in enumerate(words):
            owner._ints[self._word + offset] = word


class Shared:
    """Fields that both sides read and write. Only Python can replace an array. What is not given is 0 or empty."""

    _numba_type_: ClassVar[SharedType]
    _words: ClassVar[int]
    _empty: ClassVar[dict[str, np.ndarray]]

    def __init_subclass__(cls) -> None:
        fields, cls._words, cls._empty = {}, 0, {}
        for name, hint in _fields(cls).items():
            kind, size = numba_type(hint), 1
            if isinstance(kind, types.Array):
                cls._empty[name], size = np.empty((0,) * kind.ndim, as_dtype(kind.dtype)), 1 + kind.ndim
            field = _Number(cls._words, hint) if hint in _SCALARS else _Pointer(name, cls._words, cls._empty.get(name))
            setattr(cls, name, field)
            fields[name], cls._words = (cls._words, kind), cls._words + size
        cls._numba_type_ = SharedType(f"{cls.__module__}.{cls.__name__}", fields)

    def __init__(self, **values: object) -> None:
        block = np.zeros(self._words, np.int64)
        self.address = block.ctypes.data
        self._ints, self._floats, self._keys = (block.view(kind).data for kind in ("i8", "f8", "u8"))
        self.__dict__.update(self._empty)
        for name, value in values.items():
            assert name in self._numba_type_.fields, name
            setattr(self, name, value)


def numba_type(hint: object) -> types.Type:
    """What compiled code makes of an annotation."""
    if hint is None or hint in _SCALARS:
        return from_dtype(np.dtype(_SCALARS[hint])) if hint else types.none
    if isinstance(hint, type):
        return from_dtype(hint.dtype) if issubclass(hint, Record) else cast(Shared, hint)._numba_type_
    if get_origin(hint) is tuple:
        return types.BaseTuple.from_types([numba_type(each) for each in get_args(hint)])
    element, dimensions = get_args(hint)[1:] or (get_args(hint)[0], 1 + (get_origin(hint) is Sheet))
    return types.Array(from_dtype(np.dtype(element)), dimensions, "C")


def signature_of(function: Callable[..., object]) -> Signature:
    """A compiled function's, from its annotations."""
    *arguments, returns = map(numba_type, inspect.get_annotations(function).values())
    return returns(*arguments)


def intrinsic(definition: Callable[..., tuple[Signature, Emitter]]) -> Callable[..., int]:
    """Numba's decorator for a function that writes its own machine code."""
    return extending.intrinsic(definition)


def opener(kind: type[Kept]) -> Callable[[int], Kept]:
    """A function by which compiled code gets the object of this `kind` that lies at an address."""

    def typed(_: object, address: types.Type) -> tuple[Signature, Emitter]:
        return kind._numba_type_(types.int64), lambda _, builder, __, values: builder.inttoptr(
            values[0], _WORD.as_pointer()
        )

    return cast(Callable[[int], Kept], intrinsic(typed))


@register_model(SharedType)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: DataModelManager, kind: SharedType) -> None:
        super().__init__(manager, kind, _WORD.as_pointer())


@unbox(SharedType)
def _unbox(kind: SharedType, shared: ir.Value, c: _UnboxContext) -> NativeValue:
    address = c.pyapi.object_getattr_string(shared, "address")
    pointer = c.builder.bitcast(c.pyapi.long_as_voidptr(address), _WORD.as_pointer())
    c.pyapi.decref(address)
    return NativeValue(pointer)


@infer_getattr
class _Attributes(AttributeTemplate):
    key = SharedType

    def generic_resolve(self, kind: SharedType, name: str) -> types.Type | None:  # type: ignore[override]
        return kind.fields[name][1] if name in kind.fields else None


def _place(context: CPUContext, builder: ir.IRBuilder, words: ir.Value, word: int, kind: types.Type) -> ir.Value:
    return builder.bitcast(builder.gep(words, [_WORD(word)]), context.get_data_type(kind).as_pointer())


@lower_getattr_generic(SharedType)
def _get(context: CPUContext, builder: ir.IRBuilder, owner: SharedType, words: ir.Value, name: str) -> ir.Value:
    word, kind = owner.fields[name]

    def fixed(offset: int) -> ir.Value:
        """Only Python changes it, which lets LLVM keep it in a register."""
        value = builder.load(builder.gep(words, [_WORD(word + offset)]))
        value.set_metadata("invariant.load", builder.module.add_metadata([]))
        return value

    if isinstance(kind, SharedType):
        return builder.inttoptr(fixed(0), _WORD.as_pointer())
    if not isinstance(kind, types.Array):
        return context.unpack_value(builder, kind, _place(context, builder, words, word, kind))
    data, *shape = map(fixed, range(1 + kind.ndim))
    array = context.make_array(kind)(context, builder)
    strides = [_WORD(context.get_abi_sizeof(context.get_data_type(kind.dtype)))]
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], length))
    shape, packed = cgutils.pack_array(builder, shape), cgutils.pack_array(builder, strides)
    populate_array(array, builder.inttoptr(data, array.data.type), shape, packed, strides[-1], meminfo=None)
    return array._getvalue()


@lower_setattr_generic(SharedType)
def _set(
    context: CPUContext, builder: ir.IRBuilder, signature: Signature, values: Sequence[ir.Value], name: str
) -> None:
    word, kind = signature.args[0].fields[name]
    assert isinstance(kind, types.Number | types.Boolean), "only Python can replace an array"
    value = context.cast(builder, values[1], signature.args[1], kind)
    context.pack_value(builder, kind, value, _place(context, builder, values[0], word, kind))
