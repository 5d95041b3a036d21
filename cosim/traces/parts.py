"""A table as a folder of Parquet parts, of which every visible one is finished."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import ArrayLike

from cosim_network.tables import Column

ROWS_PER_GROUP = 10_000
ROWS_PER_PART = 2_000_000
SECONDS_PER_PART = 5

Columns = dict[str, Column]
"""Once they are named, a column may also be an Arrow array."""


class PartWriter:
    """Gathers rows of NumPy columns, and writes them as `to_arrow` turns them into the table's columns.

    One group of rows at a time is encoded in the `background`, on whichever core has time for it.
    """

    def __init__(self, folder: Path, to_arrow: Callable[[Columns], Columns], background: Executor) -> None:
        self._folder, self._to_arrow = folder, to_arrow
        self._draft = folder / "_unfinished.parquet"  # readers skip names that begin with an underscore
        self._pending: list[Columns] = []
        self._pending_rows = self._part_rows = self._parts = 0
        self._writer: pq.ParquetWriter | None = None
        self._background = background
        self._writing: Future[None] | None = None
        self._failed = False
        self._part_began_s = time.monotonic()
        folder.mkdir()

    def add(self, columns: Columns) -> None:
        """Append rows."""
        if self._failed:
            return
        rows = len(next(iter(columns.values())))
        if rows or not (self._pending or self._writer or self._parts):  # an empty table still has its columns
            self._pending.append(columns)
        self._pending_rows += rows
        if self._pending_rows >= ROWS_PER_GROUP or len(self._pending) >= ROWS_PER_GROUP:
            self._write_group()
        if self._part_rows >= ROWS_PER_PART or time.monotonic() - self._part_began_s > SECONDS_PER_PART:
            self.flush()

    def flush(self) -> None:
        """Finish the current part, so that all rows so far can be read."""
        self._write_group()
        if self._writer:
            with self._giving_up_on_failure():
                self._await_write()
                self._writer.close()
            self._writer = None
            self._draft.rename(self._folder / f"part-{self._parts:06d}.parquet")
            self._parts += 1
        self._part_rows, self._part_began_s = 0, time.monotonic()

    @contextmanager
    def _giving_up_on_failure(self) -> Iterator[None]:
        """A part that cannot be written is removed, which makes room to finish the other tables."""
        try:
            yield
        except OSError:
            if self._writer:
                with suppress(OSError, pa.ArrowInvalid):
                    self._writer.close()
            self._failed, self._writer = True, None
            self._draft.unlink(missing_ok=True)
            raise

    def _write_group(self) -> None:
        if not self._pending:
            return
        batches, self._pending = self._pending, []
        self._part_rows, self._pending_rows = self._part_rows + self._pending_rows, 0
        joined = batches[0]
        if len(batches) > 1:
            joined = {name: np.concatenate([batch[name] for batch in batches]) for name in joined}
        columns = {name: _as_array(each) for name, each in self._to_arrow(joined).items()}
        fields = [pa.field(name, values.type, pa.types.is_floating(values.type)) for name, values in columns.items()]
        table = pa.table(list(columns.values()), pa.schema(fields))
        with self._giving_up_on_failure():
            self._await_write()
            self._writer = self._writer or _open(self._draft, table.schema)
            self._writing = self._background.submit(self._writer.write_table, table)

    def _await_write(self) -> None:
        if writing := self._writing:
            self._writing = None
            writing.result()


def _as_array(values: pa.Array | ArrayLike) -> pa.Array:
    """NaN becomes null, which every tool leaves out of a mean. The values are not copied."""
    if isinstance(values, pa.Array):
        return values
    array = pa.array(values)
    if not pa.types.is_floating(array.type) or not (missing := np.isnan(values)).any():
        return array
    present = pa.py_buffer(np.packbits(~missing, bitorder="little"))
    return pa.Array.from_buffers(array.type, len(array), [present, array.buffers()[1]])


def _open(file: Path, schema: pa.Schema) -> pq.ParquetWriter:
    """These encodings write several times faster than the defaults, into smaller files."""
    names = [field.name for field in schema if pa.types.is_dictionary(field.type)]
    encodings = {
        field.name: "BYTE_STREAM_SPLIT" if pa.types.is_floating(field.type) else "DELTA_BINARY_PACKED"
        for field in schema
        if pa.types.is_floating(field.type) or pa.types.is_integer(field.type)
    }
    return pq.ParquetWriter(
        file,
        schema,
        use_dictionary=names,
        column_encoding=encodings,
        compression="lz4",
        write_statistics=["step"],
        store_schema=False,  # so that names read back as text, whichever parts they fell into
        write_batch_size=2**16,
    )
