"""A run's figures for each type of task."""

import numpy as np

from cosim.log_axes import log_ticks
from cosim.reporting.content import Chart, Series, Table, colour
from cosim.reporting.of_run.misses import target_words
from cosim.reporting.of_run.outcomes import BIN_ENDS_S, TaskTotals, TypeTotals
from cosim.wording import percent, shown
from cosim_network.tally import ratio


def type_table(outcomes: TaskTotals) -> Table:
    """A row per type of task."""
    targets, any_split = outcomes.targets, any(totals.split for totals in outcomes.types.values())
    header = ["Type", "Tasks", "Missed", "Success rate", "Mean response time"]
    header += [*(target_words(target).capitalize() for target in targets), *["Split"] * any_split]
    rows = [
        [
            name,
            shown(totals.tasks),
            shown(totals.missed),
            percent(1 - totals.missed / totals.tasks),
            shown(ratio(totals.response_s, totals.histogram.sum()), ",.1f", " ms", 1e3),
            *(percent(totals.targets[target] / totals.tasks, 0) for target in targets),
            *[percent(totals.split / totals.tasks, 0)] * any_split,
        ]
        for name, totals in outcomes.types.items()
    ]
    return Table(header, rows, "By type of task", width="full")


def distribution_chart(types: dict[str, TypeTotals]) -> Chart:
    """The share of each type's tasks that finished within a time. It is exact at each point."""
    used = np.flatnonzero(sum(totals.histogram for totals in types.values()))
    span = slice(max(used[0] - 1, 0), used[-1] + 1) if len(used) else slice(0)
    ends_ms = (1e3 * BIN_ENDS_S[span]).tolist()
    series = [
        Series(name, ends_ms, (100 * each.histogram.cumsum() / each.tasks)[span].tolist(), colour(index))
        for index, (name, each) in enumerate(types.items())
        if ends_ms
    ]
    caption = "Tasks that never finished keep a curve below 100%."
    ticks = log_ticks(ends_ms[0], ends_ms[-1]) if ends_ms else None
    return Chart(
        "distribution", "Tasks finished within", "%", series, "Response time (ms)", log_x=ticks, caption=caption
    )
