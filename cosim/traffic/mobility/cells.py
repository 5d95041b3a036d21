"""A table's columns as numbers and times, however they are written."""

import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cosim.traffic.frame import TrafficError
from cosim_maps.geometry import Floats

Column: TypeAlias = pa.Array | pa.ChunkedArray

_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_GROUPED = r"^[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$"
_GROUPED_BY_POINTS = r"^\s*[-+\x{2212}]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?\s*$"
_DECIMAL_COMMA = r"\d,(\d\d?|\d{4,})\s*$|\.\d{3},\d"
_CLOCK = r"^(?:(?P<days>\d+):)??(?P<hours>\d+):(?P<minutes>\d\d)(?::(?P<seconds>\d\d(?:\.\d*)?))?$"
_DATE = r"\d+([-/.])\d\d?\1\d+(?![\d,])|\d:\d\d|\d{8}T\d|[A-Za-z]{3}\W+\d"
_MISSING = pa.array(["", "na", "n/a", "#n/a", "nan", "null", "none", "-"])


def is_text(column: Column) -> bool:
    return bool(pa.types.is_string(column.type) or pa.types.is_large_string(column.type))


def has_decimal_commas(column: Column) -> bool:
    """Whether the first rows have a comma that cannot mark thousands."""
    return is_text(column) and bool(pc.any(pc.match_substring_regex(column[:1000], _DECIMAL_COMMA)).as_py())


def without_thousands_points(text: Column) -> Column:
    """In a table with decimal commas, 2.500 is 2500."""
    return pc.if_else(pc.match_substring_regex(text, _GROUPED_BY_POINTS), pc.replace_substring(text, ".", ""), text)


def numbers(column: Column, where: str, may_be_large: bool = True) -> Floats:
    """The values, with NaN for an empty cell. `where` names the file and the column for an error."""
    try:
        return _floats(column)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        if not is_text(column):
            raise TrafficError(f"{where} holds values of type {column.type}, not numbers.") from None
    text = pc.replace_substring(_tidy(column), "\N{MINUS SIGN}", "-")
    text = pc.replace_substring_regex(pc.utf8_normalize(text, "NFKC"), r"°$|[ '](\d{3})", r"\1")
    if may_be_large and pc.any(grouped := pc.match_substring_regex(text, _GROUPED)).as_py():
        if pc.any(pc.match_substring(text, ".")).as_py():
            text = pc.if_else(grouped, pc.replace_substring(text, ",", ""), text)
        elif pc.all(pc.equal(grouped, pc.match_substring(text, ","))).as_py():
            raise TrafficError(
                f"{where}: the comma in {_first(column, grouped)!r} could mark thousands or decimals. "
                "Write the numbers with a decimal point, and without a thousands separator."
            )
    text = pc.replace_substring(text, ",", ".")
    if pc.any(bad := pc.invert(pc.match_substring_regex(text, _NUMBER))).as_py():
        raise TrafficError(f"{where}: {_first(column, bad)!r} is not a number.")
    return _floats(text)


def seconds(column: Column, where: str) -> Floats:
    """Seconds, Unix times in any unit, times of day or dates, as seconds. An empty cell is NaN."""
    kind = column.type
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return _since_1970_s(column)
    if pa.types.is_duration(kind):
        return _floats(column.cast(pa.duration("us"), safe=False).cast(pa.int64())) / 1e6
    if pa.types.is_time(kind):
        column = column.cast(pa.string())
    if is_text(column):
        example = _first(_tidy(column[:1000]), None) or _first(_tidy(column), None)
        if re.match(_CLOCK, example):
            return _clock_s(_tidy(column), where)
        if re.search(_DATE, example):
            return _dates_s(column, where)
    values = numbers(column, where)
    typical = np.nanmax(values, initial=0)
    if 1.9e13 < typical < 2.2e13:  # 20200301080000
        return _dates_s(pa.array(values, from_pandas=True).cast(pa.int64(), safe=False).cast(pa.string()), where)
    if _are_spreadsheet_days(values[:1000]):
        return np.round(values * 86_400) - 25_569 * 86_400
    return values / next(unit for unit in (1e9, 1e6, 1e3, 1) if unit == 1 or typical > 1e8 * unit)


def _are_spreadsheet_days(values: Floats) -> bool:
    """Whether these are days since 1900, which no clock in seconds would give such odd fractions."""
    odd = np.abs(values - values.round(4)) > 1e-6
    whole_seconds = np.abs(values * 86_400 - np.round(values * 86_400)) < 0.05
    return bool(odd.any() and whole_seconds.all() and ((values > 30_000) & (values < 60_000)).all())


def _floats(column: Column) -> Floats:
    return np.asarray(column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))


def _tidy(text: Column) -> Column:
    trimmed = pc.utf8_trim(text, ' \t"\N{NO-BREAK SPACE}')
    return pc.if_else(pc.is_in(pc.utf8_lower(trimmed), _MISSING), None, trimmed)


def _first(text: Column, chosen: Column | None) -> str:
    found = (text if chosen is None else text.filter(chosen)).drop_null()
    return str(found[0].as_py())[:60] if len(found) else ""


def _since_1970_s(stamps: Column) -> Floats:
    stamps = stamps.cast(pa.timestamp("us", getattr(stamps.type, "tz", None)), safe=False)
    return _floats(stamps.cast(pa.int64())) / 1e6


def _clock_s(text: Column, where: str) -> Floats:
    parts = pc.extract_regex(text, _CLOCK)
    if pc.any(bad := pc.and_(parts.is_null(), text.is_valid())).as_py():
        raise TrafficError(f"{where}: {_first(text, bad)!r} is not a time of day, as the first rows are.")
    total_s = np.zeros(len(text))
    for name, unit_s in ("days", 86_400), ("hours", 3600), ("minutes", 60), ("seconds", 1):
        total_s += unit_s * _floats(pc.utf8_lpad(pc.struct_field(parts, name), 1, "0"))
    return total_s


def _dates_s(text: Column, where: str) -> Floats:
    for kind in pa.timestamp("ns"), pa.timestamp("ns", "UTC"):  # ISO 8601, without and with a zone
        with suppress(pa.ArrowInvalid):
            text[:100].cast(kind)  # Failing is slow, so it should fail early.
            return _since_1970_s(text.cast(kind))
    return _by_distinct_value(_tidy(text), lambda distinct: _other_dates_s(distinct, where))


def _by_distinct_value(text: Column, convert: Callable[[list[str]], Floats]) -> Floats:
    distinct = pc.unique(text).drop_null()
    return _floats(pa.array(convert(distinct.to_pylist())).take(pc.index_in(text, distinct)))


def _other_dates_s(texts: list[str], where: str) -> Floats:
    """Dates that all have the form of the first one."""
    import pandas as pd
    from pandas.tseries.api import guess_datetime_format

    year_first, dotted = texts[0][:4].isdigit(), re.match(r"\d\d?\.", texts[0])
    orders = (False,) if year_first else (True,) if dotted else (False, True)  # whether the day comes first
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # pandas remarks on a first date that can be read in one order only
        forms = {guess_datetime_format(texts[0], dayfirst=day_first) or "mixed" for day_first in orders}
        if re.fullmatch(r"\d{4}-[-\d:.+TZ ]+", texts[0]):
            forms = {"ISO8601"}  # in which some rows may have fractions of a second
        readings = [
            pd.to_datetime(texts, format=form, dayfirst=day_first, utc=True, errors="coerce")
            for form in sorted(forms)
            for day_first in (orders if form == "mixed" else orders[:1])
        ]
    readings = [dates.where(dates.year >= 1900) for dates in readings]
    whole = [np.asarray((dates - pd.Timestamp(0, tz="UTC")).total_seconds()) for dates in readings if not dates.hasnans]
    if not whole:
        bad = texts[int(min(readings, key=lambda dates: dates.isna().sum()).isna().argmax())]
        raise TrafficError(f"{where}: {bad[:60]!r} is not a time like the others. Write it as 2020-03-01 08:00:00.")
    if np.ptp(whole[0] - whole[-1]) > 1:  # Within one day, the order makes no difference.
        raise TrafficError(
            f"{where}: in {texts[0]!r}, the day or the month could come first. Write it as 2020-03-01 08:00:00."
        )
    return whole[0]
