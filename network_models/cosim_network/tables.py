"""The tables in observations and results: a NumPy array for each column."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Sequence
from operator import itemgetter
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cosim_network.explaining import explained, field_docstrings
from cosim_network.memory import joined

if TYPE_CHECKING:
    import pandas as pd

    from cosim_network.memory import Rows
else:
    Rows = np.ndarray

Column = NDArray[Any]
"""An array of any type of number. Each table's class says which."""
Selection = Column | Sequence[int] | slice
Row = TypeVar("Row")


class _Columns:
    """What every table can do, however it holds its columns."""

    columns: ClassVar[tuple[str, ...]]
    """The names of its columns."""

    @property
    def rows(self) -> int:
        """The number of rows, which `len` gives too."""
        return len(getattr(self, self.columns[0]))

    def to_frame(self) -> pd.DataFrame:
        """The table as a data frame. A column with several values in each row becomes `name_0`, `name_1` and so on."""
        import pandas as pd

        flat: dict[str, Column] = {}
        for name, values in self._filled().items():
            flat |= {f"{name}_{k}": each for k, each in enumerate(values.T)} if values.ndim > 1 else {name: values}
        return pd.DataFrame(flat, index=pd.RangeIndex(self.rows))

    def _filled(self) -> dict[str, Column]:
        """A column that does not apply to the scenario is empty."""
        return {name: values for name in self.columns if len(values := getattr(self, name)) == self.rows}

    def _check(self, *names: str) -> None:
        for name in names:
            if name not in self.columns:
                raise KeyError(self._lacks(name))

    def _lacks(self, name: str) -> str:
        return f"{type(self).__name__} has no column {name!r}, only {', '.join(self.columns)}"


class Table(_Columns):
    """Columns of equal length, each a NumPy array. Every table in an observation or a result is used in this way.

    | you write | you get |
    |---|---|
    | `table.cycles` or `table["cycles"]` | a column |
    | `table[table.cycles > 1e9]`, `table[[0, 2]]` or `table[:5]` | a table of some rows |
    | `table[0]` or `for row in table` | a single row, whose values are read as `row["cycles"]` |
    | `len(table)` or `table.rows` | the number of rows |
    | `table.to_frame()` | a pandas data frame |

    A column is worked out when you first read it, so the others cost nothing. It is your own copy, so writing into it
    does not change the simulation.

    Args:
        read: A function that gives a column by its name.
    """

    def __init_subclass__(cls) -> None:
        cls.columns = tuple(inspect.get_annotations(explained(cls)))

    def __init__(self, read: Callable[[str], Column]) -> None:
        self._read = read

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Column:
            if name not in self.columns:
                raise AttributeError(self._lacks(name))
            column = self.__dict__[name] = self._read(name).copy()
            return column

    @overload
    def __getitem__(self, key: str) -> Column: ...
    @overload
    def __getitem__(self, key: int | np.integer) -> dict[str, Column]: ...
    @overload
    def __getitem__(self, key: Selection) -> Self: ...
    def __getitem__(self, key: str | int | np.integer | Selection) -> Column | dict[str, Column] | Self:
        if isinstance(key, str):
            self._check(key)
            return getattr(self, key)
        if isinstance(key, int | np.integer):
            return {name: values[key] for name, values in self._filled().items()}
        return self.take(key)

    def __len__(self) -> int:
        return self.rows

    def __iter__(self) -> Iterator[dict[str, Column]]:
        columns = self._filled()
        return (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))

    def __dir__(self) -> list[str]:
        return list({*super().__dir__(), *self.columns})

    def take(self, rows: Selection) -> Self:
        """A table of some of the rows.

        Args:
            rows: Their indices, a slice, or True and False for each row.
        """
        return type(self)(lambda name: column[rows] if len(column := getattr(self, name)) else column)

    def replace(self, **columns: ArrayLike) -> Self:
        """A copy of the table in which some columns have other values.

        Args:
            **columns: The new values by name, as an array or as one value for all rows.
        """
        self._check(*columns)
        new = {
            name: np.asarray(values) if np.ndim(values) else np.full_like(getattr(self, name), values)
            for name, values in columns.items()
        }
        return type(self)(lambda name: new[name] if name in new else getattr(self, name))

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), ({name: getattr(self, name) for name in self.columns}.__getitem__,)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.rows} rows of {', '.join(self.columns)})"


class RecordTable(_Columns, Rows[Row]):
    """A NumPy array of records that is used as a `Table` is. Compiled code can read it as it stands."""

    def __init_subclass__(cls) -> None:
        cls.columns, texts = tuple(inspect.get_annotations(cls)), field_docstrings(cls)
        for name in cls.columns:
            setattr(cls, name, property(itemgetter(name), doc=texts.get(name)))

    if not TYPE_CHECKING:

        def __getitem__(self, key: object) -> object:
            return np.asarray(self)[key] if isinstance(key, str) else super().__getitem__(key)

    def take(self, rows: Selection) -> Self:  # type: ignore[override]
        """A table of some of the rows.

        Args:
            rows: Their indices, a slice, or True and False for each row.
        """
        return np.asarray(self)[rows].view(type(self))

    def replace(self, **columns: ArrayLike) -> Self:
        """A copy of the table in which some columns have other values.

        Args:
            **columns: The new values by name, as an array or as one value for all rows.
        """
        self._check(*columns)
        records = joined([self])
        for name, values in columns.items():
            records[name] = values
        return records.view(type(self))


def no_rows(_: str) -> Column:
    """Reads a table that is empty."""
    return np.empty(0)
