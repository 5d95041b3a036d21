"""Where each device was in each frame, and what became of the tasks that it created there."""

import numpy as np

from cosim.reporting.of_run.timeline import Array, Piece, Timeline, columns_of, joined, mean, pieces
from cosim.traces.run_folder import Run

_MEASURED = ["x_m", "y_m", "heading_deg", "speed_mps", "site"]
_CELLS_ACROSS = 48


class Tracks:
    """A row per device and frame, ordered by device. It shows the frame's first step that has the device."""

    def __init__(self, run: Run, timeline: Timeline) -> None:
        self._timeline = timeline
        self.numbers: dict[str, int] = {}
        """Each device's number, by its id."""
        self._kinds: dict[str, int] = {}
        self._classes: dict[str, int] = {}
        present = columns_of(run, "devices")
        sinr = "sinr_db" if "sinr_db" in present else "snr_db"  # its name in format 1
        classed = "vehicle_class" if "vehicle_class" in present else "kind"
        measured = _MEASURED + ["battery_j"] * ("battery_j" in present)
        kept = [{name: np.empty(0, np.int32) for name in ("key", "kind", "class", "sinr_db", *measured)}]
        just_seen, self._last_step = np.empty(0, np.int64), -1
        for piece in pieces(run, "devices", list({"step", "device_id", "kind", classed, sinr, *measured})):
            piece |= {"key": self._key(piece), "sinr_db": piece[sinr], "class": piece[classed].numbered(self._classes)}
            piece["kind"] = piece["kind"].numbered(self._kinds)
            keys, first = np.unique(piece["key"], return_index=True)
            new, just_seen = first[~np.isin(keys, just_seen)], keys  # a frame may span many pieces
            kept.append({name: piece[name][new] for name in kept[0]})
            self._last_step = piece["step"][-1]
        columns = joined(kept)
        self._keys, first = np.unique(columns.pop("key"), return_index=True)
        self._names = list(self.numbers)
        self.columns = {name: values[first] for name, values in columns.items()}
        self.tasks, self.missed, self._finished, self._response_s = np.zeros((4, len(first)))
        self._to_cloud, self._split = np.zeros((2, len(first)), bool)
        self._server, self._peer = np.full((2, len(first)), -1, np.int32)  # of several, that of the last task to end

    def count(self, tasks: Piece, missed: Array, response_s: Array) -> Array:
        """Add a piece of the tasks table, in which `response_s` is NaN for tasks that never finished.

        Returns each task's row, or -1 if it has none.
        """
        if not len(self._keys):
            return np.full(len(missed), -1)
        keys, frames = self._key(tasks), self._timeline.frames
        distinct, which = np.unique(keys, return_inverse=True)  # searching in order is several times as fast
        row = np.searchsorted(self._keys, distinct, side="right")[which] - 1  # a device that left keeps its last row
        known = (row >= 0) & (self._keys[row] // frames == keys // frames)
        known &= tasks["step"] <= self._last_step  # a killed run may have flushed more tasks than devices
        finished = known & ~np.isnan(response_s)
        np.add.at(self.tasks, row[known], 1.0)
        np.add.at(self.missed, row[known & missed], 1.0)
        np.add.at(self._finished, row[finished], 1.0)
        np.add.at(self._response_s, row[finished], response_s[finished])
        at_edge = known & (tasks["server"] >= 0)
        self._server[row[at_edge]] = tasks["server"][at_edge]
        self._to_cloud[row[known & tasks["target"].among("cloud")]] = True
        if "peer_id" in tasks:
            at_peer = known & tasks["target"].among("peer")
            self._peer[row[at_peer]] = tasks["peer_id"].numbered(self.numbers)[at_peer]
        if "share" in tasks:
            self._split[row[known & is_split(tasks["share"])]] = True
        return np.where(known, row, -1)

    def misses_by_cell(self, size_m: float) -> dict[str, Array]:
        """The tasks of each cell that had a miss, at their mean position, in a grid over a map of this size."""
        x_m, y_m = self.columns["x_m"], self.columns["y_m"]
        cell_m = size_m / _CELLS_ACROSS
        cell = np.unique(x_m // cell_m * 2**20 + y_m // cell_m, return_inverse=True)[1]
        tasks, missed = np.bincount(cell, self.tasks), np.bincount(cell, self.missed)
        cells = {
            "x_m": mean(np.bincount(cell, x_m * self.tasks), tasks),
            "y_m": mean(np.bincount(cell, y_m * self.tasks), tasks),
            "radius_m": 0.7 * cell_m * np.sqrt(missed / missed.max(initial=1)),
            "tasks": tasks.astype(np.int32),
            "missed": missed.astype(np.int32),
        }
        largest_first = np.argsort(-missed, kind="stable")[: np.count_nonzero(missed)]
        return {name: values[largest_first] for name, values in cells.items()}

    def for_page(self) -> dict[str, object]:
        """The rows, rounded to what can be seen, which is what lets them compress."""
        columns = self.columns
        device, frame = np.divmod(self._keys, self._timeline.frames)
        return {
            "names": self._names,
            "other_names": list(self.numbers)[len(self._names) :],  # of devices that only events or tasks name
            "kinds": list(self._kinds),
            "classes": list(self._classes),
            "device": device,
            "frame": frame,
            "kind": columns["kind"],
            "class": columns["class"],
            "x_m": _nearest(columns["x_m"], 0.25),
            "y_m": _nearest(columns["y_m"], 0.25),
            "heading_deg": _nearest(columns["heading_deg"], 4),
            "speed_mps": _nearest(columns["speed_mps"], 0.5),
            "site": columns["site"],
            "sinr_db": _nearest(columns["sinr_db"], 1),
            "battery_j": leading_bits(columns["battery_j"], 10) if "battery_j" in columns else None,
            "tasks": self.tasks.astype(np.int32),
            "missed": self.missed.astype(np.int32),
            "response_s": leading_bits(mean(self._response_s, self._finished), 8),
            "server": self._server,
            "to_cloud": self._to_cloud,
            "peer": self._peer,
            "split": self._split,
        }

    def _key(self, piece: Piece) -> Array:
        device = piece["device_id"].numbered(self.numbers)
        return device * self._timeline.frames + self._timeline.frame_of(piece["step"])


def is_split(share: Array) -> Array:
    """Whether a task that offloaded this share of its work ran in two places."""
    return (share > 0) & (share < 1)


def leading_bits(values: Array, bits: int) -> Array:
    """Values rounded to within one part in `2 ** bits`."""
    fraction, exponent = np.frexp(values)
    return np.ldexp(_nearest(fraction, 2.0**-bits), exponent)


def _nearest(values: Array, unit: float) -> Array:
    return np.round(values / unit) * unit
