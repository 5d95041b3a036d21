"""The tables in observations and results: a NumPy array for each column."""

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import pandas as pd

Column = NDArray[Any]


class Table:
    """Columns of equal length, read as attributes. A column is fetched when it is first used, so the rest are free.

    `read` gives a column by its name. Each table has copies of its own, so changing one changes nothing else.
    """

    columns: ClassVar[tuple[str, ...]]
    """The names of its columns."""

    def __init_subclass__(cls) -> None:
        cls.columns = tuple(inspect.get_annotations(cls))

    def __init__(self, read: Callable[[str], Column]) -> None:
        self._read = read

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Column:
            if name not in self.columns:
                raise AttributeError(f"{type(self).__name__} has no column {name!r}, only {', '.join(self.columns)}")
            column = self.__dict__[name] = self._read(name).copy()
            return column

    @property
    def rows(self) -> int:
        """The number of rows."""
        return len(getattr(self, self.columns[0]))

    def take(self, rows: Column) -> Self:
        """A table of these `rows`, given as indices or as a mask."""
        return type(self)(lambda name: getattr(self, name)[rows])

    def replace(self, **columns: Column) -> Self:
        """A table with these `columns` in place of its own."""
        return type(self)(lambda name: columns[name] if name in columns else getattr(self, name))

    def to_frame(self) -> "pd.DataFrame":
        """The table as a data frame. A column with several values in each row becomes `name_0`, `name_1` and so on."""
        import pandas as pd

        flat: dict[str, Column] = {}
        for name in self.columns:
            values = getattr(self, name)
            flat |= {f"{name}_{k}": each for k, each in enumerate(values.T)} if values.ndim > 1 else {name: values}
        return pd.DataFrame({name: values for name, values in flat.items() if len(values) == self.rows})

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), ({name: getattr(self, name) for name in self.columns}.__getitem__,)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.rows} rows of {', '.join(self.columns)})"


def no_rows(_: str) -> Column:
    """Reads a table that is empty."""
    return np.empty(0)
