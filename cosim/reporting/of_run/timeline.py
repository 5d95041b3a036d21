"""A run's tables in small pieces, and the frames into which a report gathers their steps."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from cosim.errors import CosimError
from cosim.traces.run_folder import Run

Array = NDArray[Any]
Piece = dict[str, Any]
"""Some rows of a table. A column of text is `Labels`, and any other is an `Array`."""

# These limits keep any page near the size of the reference run's.
MAX_FRAMES = 1500
MAX_ROWS = {"devices": 650_000, "servers": 100_000}

_TEXT_COLUMNS = ("device_id", "peer_id", "kind", "vehicle_class", "type", "target", "status", "cause", "state")


class Labels(NamedTuple):
    """A column of text, whose row `i` is `names[codes[i]]`."""

    codes: Array
    names: list[str]

    def among(self, *wanted: str) -> Array:
        """Which rows hold one of these."""
        return np.array([name in wanted for name in self.names])[self.codes]

    def numbered(self, numbers: dict[str, int]) -> Array:
        """Each row's entry in `numbers`, to which names are added as they turn up. An empty row has -1."""
        return np.array([numbers.setdefault(name, len(numbers)) if name else -1 for name in self.names])[self.codes]


class Timeline(NamedTuple):
    """A frame stands for `stride` steps, and has the time of the first."""

    start_s: float
    step_s: float
    steps: int
    stride: int

    @property
    def frames(self) -> int:
        return math.ceil(self.steps / self.stride)

    @property
    def frame_s(self) -> float:
        return self.step_s * self.stride

    @property
    def times_s(self) -> Array:
        return self.start_s + np.arange(0, self.steps, self.stride) * self.step_s

    def frame_of(self, step: Array) -> Array:
        return step.astype(np.int64) // self.stride

    def in_frames(self, time_s: Array) -> Array:
        """A time as the frames that have passed, of which the last may be a fraction."""
        return np.round((time_s - self.start_s) / self.frame_s, 6)


def timeline_of(run: Run, step_s: float) -> Timeline | None:
    """The finest frames within the limits; None if no table has a row for each step."""
    start_s, steps, stride = None, 0, 1
    for table in ("steps", "devices", "servers"):
        rows = 0
        for piece in pieces(run, table, ["step", "time_s"]):
            if start_s is None:
                start_s = float(piece["time_s"][0] - piece["step"][0] * step_s)
            steps, rows = max(steps, int(piece["step"][-1]) + 1), rows + len(piece["step"])
        stride = max(stride, math.ceil(rows / MAX_ROWS.get(table, math.inf)), math.ceil(steps / MAX_FRAMES))
    return None if start_s is None else Timeline(start_s, step_s, steps, stride)


def has_table(run: Run, table: str) -> bool:
    """Whether the run wrote any part of this table."""
    return any((run.folder / table).glob("part-*.parquet"))


def columns_of(run: Run, table: str) -> list[str]:
    """The names of a table's columns, which differ between releases and scenarios."""
    if not has_table(run, table):
        return []
    with _reading(part := run.parts(table)[0]):
        return list(pq.read_schema(part).names)


def pieces(run: Run, table: str, columns: list[str] | None = None) -> Iterator[Piece]:
    """A table's row groups, as arrays and `Labels`. A table that the run lacks has none."""
    for part in run.parts(table) if has_table(run, table) else ():
        with _reading(part):
            metadata = pq.read_metadata(part)
            text = [name for name in metadata.schema.names if name in _TEXT_COLUMNS]
            with pq.ParquetFile(part, metadata=metadata, read_dictionary=text) as file:
                for index in range(file.num_row_groups):
                    group = file.read_row_group(index, columns, use_threads=False)
                    if group.num_rows:
                        yield {name: _plain(group[name].combine_chunks()) for name in columns or group.column_names}


def joined(kept: list[dict[str, Array]]) -> dict[str, Array]:
    """Pieces as whole columns."""
    return {name: np.concatenate([piece[name] for piece in kept]) for name in kept[0]}


def mean(total: Array, count: Array) -> Array:
    """NaN where there is nothing to take the mean over."""
    return np.where(count > 0, total / np.maximum(count, 1), np.nan)


def _plain(column: pa.Array) -> Array | Labels:
    if pa.types.is_dictionary(column.type):
        names = column.dictionary.to_pylist()
        if column.null_count:
            return Labels(column.indices.cast(pa.int32()).fill_null(len(names)).to_numpy(), [*names, ""])
        return Labels(column.indices.to_numpy(), names)
    return column.to_numpy(zero_copy_only=False)


@contextmanager
def _reading(part: Path) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, KeyError) as error:
        raise CosimError(f"{part} is damaged: {error}") from None
