"""The ticks of a logarithmic axis, for pages and for Matplotlib."""

import math
from collections.abc import Iterator

MOST_TICKS = 6
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def log_ticks(least: float, most: float) -> dict[str, float]:
    """Round values from `least` to `most` by their labels: as many as fit side by side on a narrow chart."""
    if most < least * 1.001:
        return {f"{least:.3g}": least}
    ticks = [least, most]
    for values in _ever_fewer(least, most):
        inside = [value for value in values if least * (1 - 1e-9) <= value <= most * (1 + 1e-9)]
        if len(inside) <= MOST_TICKS:
            ticks = inside if len(inside) > 1 else ticks
            break
    plain = least >= 1e-3 and most < 1e6
    return {f"{tick:,.6g}" if plain else as_power(tick): tick for tick in ticks}


def _ever_fewer(least: float, most: float) -> Iterator[list[float]]:
    decades = range(math.floor(math.log10(least)), math.ceil(math.log10(most)) + 1)
    if most < 3 * least:  # such an axis is nearly even, and so are its ticks
        unit = 10.0 ** math.floor(math.log10((most - least) / MOST_TICKS))
        for step in (unit, 2 * unit, 5 * unit, 10 * unit):
            yield [step * times for times in range(math.floor(least / step), math.ceil(most / step) + 1)]
    for digits in ((1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1, 3)):
        yield [digit * 10.0**decade for decade in decades for digit in digits]
    for stride in range(1, len(decades) + 1):
        yield [10.0**decade for decade in decades if decade % stride == 0]


def as_power(value: float) -> str:
    """`value` as a power of ten, with a factor if it needs one."""
    digits, exponent = f"{value:.4e}".split("e")
    power = "10" + str(int(exponent)).translate(_SUPERSCRIPTS)
    return power if float(digits) == 1 else f"{float(digits):g}\N{MULTIPLICATION SIGN}{power}"
