"""One pass over the tasks table, in constant memory. Types, targets and causes are those that the table has."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

import numpy as np

from cosim.reporting.of_run.replay import Replay
from cosim.reporting.of_run.timeline import Array, Labels, Piece, columns_of, pieces
from cosim.reporting.of_run.tracks import is_split
from cosim.traces.run_folder import Run

_BINS_PER_DECADE, _SHORTEST_S, _DECADES = 50, 1e-6, 11
_BINS = _BINS_PER_DECADE * _DECADES
BIN_ENDS_S = _SHORTEST_S * 10 ** (np.arange(1, _BINS + 1) / _BINS_PER_DECADE)
_COLUMNS = ["step", "device_id", "type", "target", "server", "status", "cause", "created_s", "finished_s"]
_TARGET_ORDER = ("local", "peer", "edge", "cloud")
Group = TypeVar("Group", int, str)


class Cause(NamedTuple):
    """Why a task missed, and whether it was dropped or only too slow."""

    name: str
    dropped: bool


@dataclass
class TypeTotals:
    """Sums over the tasks of one type. `histogram` counts those that finished, by their response time."""

    tasks: int = 0
    missed: int = 0
    split: int = 0
    response_s: float = 0.0
    targets: Counter[str] = field(default_factory=Counter)
    histogram: Array = field(default_factory=lambda: np.zeros(_BINS, np.int64))


class TaskTotals:
    """The totals of each type, and the causes of misses by target, server and place. It also tells `replay`."""

    def __init__(self, run: Run, replay: Replay | None) -> None:
        self.types: dict[str, TypeTotals] = defaultdict(TypeTotals)
        self.server_tasks: Counter[int] = Counter()
        self.by_target: dict[str, Counter[Cause]] = defaultdict(Counter)
        self.by_server: dict[int, Counter[Cause]] = defaultdict(Counter)
        self.by_place: dict[int, Counter[Cause]] = defaultdict(Counter)
        optional = [name for name in ("peer_id", "share", "cache_hit") if name in columns_of(run, "tasks")]
        for piece in pieces(run, "tasks", _COLUMNS + optional):
            missed, finished = ~piece["status"].among("done"), piece["status"].among("done", "late")
            response_s = np.where(finished, piece["finished_s"] - piece["created_s"], np.nan)
            self._count_types(piece, missed, response_s)
            self.server_tasks.update(dict(enumerate(np.bincount(piece["server"] + 1)[1:].tolist())))
            rows = replay.count(piece, missed, response_s) if replay else np.full(len(missed), -1)
            if missed.any():
                self._count_misses(piece, missed, rows[missed], replay)

    @property
    def targets(self) -> dict[str, int]:
        """The number of tasks that went to each target, from the nearest to the farthest."""
        counts = sum((totals.targets for totals in self.types.values()), Counter[str]())
        return {target: counts[target] for target in dict.fromkeys([*_TARGET_ORDER, *counts]) if counts[target]}

    def _count_types(self, piece: Piece, missed: Array, response_s: Array) -> None:
        target: Labels = piece["target"]
        finished = ~np.isnan(response_s)
        for code, name in enumerate(piece["type"].names):
            if not (chosen := piece["type"].codes == code).any():
                continue
            totals, times_s = self.types[name], response_s[chosen & finished]
            decades = np.log10(np.maximum(times_s / _SHORTEST_S, 1))
            totals.tasks += int(np.count_nonzero(chosen))
            totals.missed += int(np.count_nonzero(chosen & missed))
            totals.split += int(np.count_nonzero(chosen & is_split(piece["share"]))) if "share" in piece else 0
            totals.response_s += times_s.sum()
            totals.targets.update(dict(zip(target.names, np.bincount(target.codes[chosen]).tolist(), strict=False)))
            totals.histogram += np.bincount((decades * _BINS_PER_DECADE).astype(int), minlength=_BINS)[:_BINS]

    def _count_misses(self, piece: Piece, missed: Array, rows: Array, replay: Replay | None) -> None:
        causes = [Cause(name, dropped) for name in piece["cause"].names for dropped in (False, True)]
        cause = 2 * piece["cause"].codes[missed].astype(np.int64) + piece["status"].among("dropped")[missed]

        def count(into: dict[Group, Counter[Cause]], group: Array, name_of: Callable[[int], Group]) -> None:
            pairs, counts = np.unique((group.astype(np.int64) * len(causes) + cause)[group >= 0], return_counts=True)
            for pair, times in zip(pairs.tolist(), counts.tolist(), strict=True):
                number, code = divmod(pair, len(causes))
                into[name_of(number)][causes[code]] += times

        count(self.by_target, piece["target"].codes[missed], piece["target"].names.__getitem__)
        count(self.by_server, piece["server"][missed], int)
        if replay and (rows >= 0).any():
            count(self.by_place, np.where(rows >= 0, replay.places.of_row[rows], -1), int)
