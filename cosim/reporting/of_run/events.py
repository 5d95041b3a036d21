"""What happened when: outages, the arrows of the map, and a list of events of every kind."""

from collections import Counter, defaultdict
from typing import TypedDict

import numpy as np

from cosim.reporting.of_run.timeline import Array, Labels, Timeline, joined, pieces
from cosim.traces.run_folder import Run

MAX_LISTED = 20_000
"""Of each kind."""

_COLUMNS = ["step", "time_s", "kind", "device_id", "server", "from_site", "to_site"]
_ARROWS = {"migrations": "migration", "moves": "server_move", "states": "state_move"}

Outage = TypedDict("Outage", {"from": int, "to": int, "begins": float, "ends": float})


class EventLog:
    """One pass over the events table. Times count frames, and `devices` has each device's number."""

    def __init__(self, run: Run, timeline: Timeline, devices: dict[str, int]) -> None:
        self._timeline = timeline
        self.outages: list[Outage] = []
        """A site's outage has `to` -1, and a link's has the site at its other end."""
        self._ongoing: dict[tuple[int, int], Outage] = {}
        self._hops: dict[str, Counter[tuple[int, ...]]] = {kind: Counter() for kind in _ARROWS.values()}
        self._per_frame: dict[str, Array] = defaultdict(lambda: np.zeros(timeline.frames, np.int64))
        self._listed: dict[str, list[dict[str, Array]]] = defaultdict(list)
        for piece in pieces(run, "events", _COLUMNS):
            rows = {"time": timeline.in_frames(piece["time_s"]), "device": piece["device_id"].numbered(devices)}
            rows |= {"server": piece["server"], "from": piece["from_site"], "to": piece["to_site"]}
            self._follow_outages(piece["kind"], rows)
            for kind in piece["kind"].names:
                if (own := piece["kind"].among(kind) & (piece["step"] < timeline.steps)).any():
                    self._add(kind, timeline.frame_of(piece["step"][own]), {name: rows[name][own] for name in rows})

    def for_page(self) -> dict[str, object]:
        """Migrations and moves are counted by frame and pair of sites."""

        def hops(kind: str) -> dict[str, Array]:
            rows = np.array([(*hop, count) for hop, count in sorted(self._hops[kind].items())], np.int32)
            return dict(zip(("frame", "from", "to", "count"), rows.reshape(-1, 4).T, strict=True))

        def listed(kind: str) -> dict[str, object]:
            rows, per_frame = joined(self._listed[kind]), self._per_frame[kind]
            order = np.argsort(rows["time"], kind="stable")
            counts = {"kind": kind, "count": int(per_frame.sum()), "per_frame": per_frame}
            return counts | {name: values[order] for name, values in rows.items()}

        lists = [listed(kind) for kind in self._listed]
        return {layer: hops(kind) for layer, kind in _ARROWS.items()} | {"outages": self.outages, "events": lists}

    def _add(self, kind: str, frame: Array, rows: dict[str, Array]) -> None:
        if (room := MAX_LISTED - self._per_frame[kind].sum()) > 0:
            self._listed[kind].append({name: values[:room] for name, values in rows.items()})
        self._per_frame[kind] += np.bincount(frame, minlength=self._timeline.frames)
        if kind in self._hops:
            self._hops[kind].update(map(tuple, np.column_stack([frame, rows["from"], rows["to"]]).tolist()))

    def _follow_outages(self, kind: Labels, rows: dict[str, Array]) -> None:
        fails = kind.among("site_down", "link_down")
        for row in np.flatnonzero(fails | kind.among("site_up", "link_up")):
            one, other, time = (rows[name][row].item() for name in ("from", "to", "time"))
            if fails[row]:
                run_ends = self._timeline.steps / self._timeline.stride
                self._ongoing[one, other] = {"from": one, "to": other, "begins": time, "ends": run_ends}
                self.outages.append(self._ongoing[one, other])
            else:
                self._ongoing.pop((one, other))["ends"] = time
