"""CSV files as spreadsheets save them: any common separator, a title row, blank rows, decimal commas."""

import csv
import gzip
import io
import math
import re
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import IO
from unicodedata import normalize

from cosim_maps.errors import MapError

MAX_TITLE_ROWS = 1000

Spellings = Mapping[str, Sequence[str]]
"""What people call each column, in order of preference, as `letters` gives it."""


def is_gzip(path: Path) -> bool:
    """By content, as downloads often come without their ending."""
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


@contextmanager
def unpacked(path: Path) -> Iterator[IO[bytes]]:
    """The bytes of a user's file, which may be gzipped."""
    try:
        with io.BufferedReader(gzip.GzipFile(path)) if is_gzip(path) else path.open("rb") as file:
            yield file
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise MapError(f"{path} is cut short or damaged ({error}).") from error
    except OSError as error:
        raise MapError(f"Cannot read {path}: {error.strerror}.") from error


def read_text(path: Path, limit_mb: int) -> str:
    """The text of a user's file."""
    limit = limit_mb * 10**6
    try:
        with unpacked(path) as file, io.TextIOWrapper(file, "utf-8-sig") as lines:
            if path.stat().st_size > limit or len(text := lines.read(limit + 1)) > limit:
                raise MapError(f"{path} is over the limit of {limit_mb} MB.")
    except UnicodeDecodeError as error:
        raise MapError(f'{path} is not UTF-8 text. In a spreadsheet, save it as "CSV UTF-8".') from error
    return text


def letters(text: str) -> str:
    """The text in lower case, without anything but letters and digits."""
    return re.sub(r"[\W_]", "", normalize("NFKC", text).lower())


def find_columns(header: Sequence[str], spellings: Spellings) -> dict[str, int]:
    """The position of each column that we know."""
    cells = [letters(cell) for cell in header]
    return {
        column: cells.index(spelling)
        for column, known in spellings.items()
        for spelling in reversed(known)
        if spelling in cells
    }


def csv_records(
    path: Path, text: str, spellings: Spellings, needed: Sequence[Sequence[str]], missing_header: str = ""
) -> Iterator[tuple[str, dict[str, str]]]:
    """Each row's place and its known cells. The header is the first line with one of the `needed` sets.

    `missing_header` is the header of a file that is known to come without one.
    """
    added = [missing_header] if missing_header else []
    try:
        for delimiter in ",;\t|":
            reader = csv.reader(chain(added, io.StringIO(text)), delimiter=delimiter, skipinitialspace=True)
            for header in islice(reader, MAX_TITLE_ROWS):
                columns = find_columns(header, spellings)
                if not any(columns.keys() >= set(names) for names in needed):
                    continue
                names = [letters(cell) for cell in header]
                if twice := [header[at] for at in columns.values() if names.count(names[at]) > 1]:
                    raise MapError(f"{path} has two columns called {twice[0]}.")
                for cells in reader:
                    if not "".join(cells).strip() or cells == header:
                        continue
                    line = f"line {reader.line_num - len(added)}"
                    if "".join(cells[len(header) :]).strip():
                        raise MapError(
                            f"{path}, {line} has more values than the header has columns. "
                            "With decimal commas, separate the columns by semicolons."
                        )
                    cells.extend([""] * len(header))
                    yield line, {name: cells[at].strip() for name, at in columns.items()}
                return
    except csv.Error as error:
        raise MapError(f"{path} is not a CSV file: {error}.") from error
    choices = ", or ".join(f"{', '.join(names[:-1])} and {names[-1]}" for names in needed)
    raise MapError(f"{path} needs a header with the columns {choices}.")


def number(where: str, column: str, cell: str, may_be_large: bool = True) -> float:
    """A cell's value, with a decimal point or comma."""
    text = normalize("NFKC", cell)
    try:
        value = float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise MapError(f"{where}: {column} is {cell!r}, which is not a number.")
    if may_be_large and re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", text):
        raise MapError(
            f"{where}: the comma in {cell!r} could mark thousands or decimals. "
            "Write the number with a decimal point, and without a thousands separator."
        )
    return value
