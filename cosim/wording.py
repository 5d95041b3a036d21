"""Numbers as text, for pages, tables and the terminal."""

import math

NO_FIGURE = "\N{EN DASH}"


def shown(value: float | str | None, form: str = "", unit: str = "", scale: float = 1) -> str:
    """`value` times `scale`, in the format `form` and with `unit`: by default a count in full, or four digits."""
    if isinstance(value, bool | str):
        return str(value)
    if value is None or math.isnan(value):
        return NO_FIGURE
    value *= scale
    form = form or ("," if isinstance(value, int) else ",.0f" if 1e3 <= abs(value) < 1e9 else ".4g")
    return f"{value:{form}}{unit}"


def percent(share: float | None, places: int = 1) -> str:
    """`share` in percent, with more than `places` decimals where it would otherwise pass for all or none."""
    while share is not None and 0 < share < 1 and round(100 * share, places) in (0, 100) and places < 12:
        places += 1
    return shown(share, f".{places}%")


def counted(count: float, noun: str) -> str:
    """`count` of `noun`, such as "1 run" or "1,200 runs"."""
    return f"{count:,.0f} {noun}{'' if round(count) == 1 else 's'}"
