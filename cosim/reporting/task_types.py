"""One pass over the tasks table, in constant memory."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from cosim.reporting.content import Chart, Series, Table, colour, shown
from cosim.reporting.timeline import Array, pieces
from cosim.reporting.tracks import Tracks
from cosim.traces.run_folder import Run
from cosim_network.tally import TARGETS, ratio

_BINS_PER_DECADE, _SHORTEST_S, _DECADES = 50, 1e-6, 11
_BINS = _BINS_PER_DECADE * _DECADES
_COLUMNS = ["step", "device_id", "type", "target", "server", "status", "created_s", "finished_s"]


@dataclass
class TypeTotals:
    """Sums over the tasks of one type. `histogram` counts those that finished, by their response time."""

    tasks: int = 0
    missed: int = 0
    response_s: float = 0.0
    targets: Array = field(default_factory=lambda: np.zeros(len(TARGETS), np.int64))
    histogram: Array = field(default_factory=lambda: np.zeros(_BINS, np.int64))


def read_tasks(run: Run, tracks: Tracks | None) -> dict[str, TypeTotals]:
    """The totals of each type. Every task is also counted into `tracks`."""
    types: dict[str, TypeTotals] = defaultdict(TypeTotals)
    targets = {name: number for number, name in enumerate(TARGETS)}
    for piece in pieces(run, "tasks", _COLUMNS):
        missed, finished = ~piece["status"].among("done"), piece["status"].among("done", "late")
        response_s = np.where(finished, piece["finished_s"] - piece["created_s"], np.nan)
        if tracks:
            tracks.count(piece, missed, response_s)
        target = piece["target"].numbered(targets)
        for code, name in enumerate(piece["type"].names):
            chosen, totals = piece["type"].codes == code, types[name]
            times_s = response_s[chosen & finished]
            decades = np.log10(np.maximum(times_s / _SHORTEST_S, 1))
            totals.tasks += int(np.count_nonzero(chosen))
            totals.missed += int(np.count_nonzero(chosen & missed))
            totals.response_s += times_s.sum()
            totals.targets += np.bincount(target[chosen], minlength=len(TARGETS))
            totals.histogram += np.bincount((decades * _BINS_PER_DECADE).astype(int), minlength=_BINS)[:_BINS]
    return {name: totals for name, totals in types.items() if totals.tasks}


def type_table(types: dict[str, TypeTotals]) -> Table:
    """A column per type of task."""
    labels = ["Tasks", "Missed", "Success rate", "Mean response time", "Kept local", "To the edge", "To the cloud"]
    columns = [
        [
            shown(totals.tasks),
            shown(totals.missed),
            shown(1 - totals.missed / totals.tasks, ".1%"),
            shown(ratio(totals.response_s, totals.histogram.sum()), ",.1f", " ms", 1e3),
            *(shown(count / totals.tasks, ".0%") for count in totals.targets),
        ]
        for totals in types.values()
    ]
    return Table(["", *types], [list(row) for row in zip(labels, *columns, strict=True)])


def distribution_chart(types: dict[str, TypeTotals]) -> Chart:
    """The share of each type's tasks that finished within a time. It is exact at each point."""
    ends_ms = 1e3 * _SHORTEST_S * 10 ** (np.arange(1, _BINS + 1) / _BINS_PER_DECADE)
    used = np.flatnonzero(sum(totals.histogram for totals in types.values()))
    span = slice(max(used[0] - 1, 0), used[-1] + 1) if len(used) else slice(0)
    series = [
        Series(name, ends_ms[span].tolist(), (100 * each.histogram.cumsum() / each.tasks)[span].tolist(), colour(index))
        for index, (name, each) in enumerate(types.items())
    ]
    caption = "Tasks that never finished keep a curve below 100%."
    return Chart(
        "distribution", "Tasks finished within", "%", series, "Response time (ms)", log_x=True, caption=caption
    )
