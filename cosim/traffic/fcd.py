"""Traffic read from SUMO's floating car data (FCD) output."""

import gzip
import zlib
from collections.abc import Generator
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from cosim.traffic.classes import class_of_type
from cosim.traffic.command import clock_ms, whole_ms
from cosim.traffic.frame import Frame, TrafficError, TrafficSource
from cosim.traffic.roster import Roster
from cosim_maps.road_map import RoadMap

COLUMNS = "x", "y", "speed", "angle"


def identity(file: Path, road_map: RoadMap | None, warmup_s: float | None, step_s: float) -> list[object]:
    """Everything that the frames depend on."""
    if not file.is_file():
        raise TrafficError(f"traffic.fcd_file: there is no file {file}.")
    stat = file.stat()
    version = [str(file.resolve()), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns]
    return [version, road_map and road_map.fingerprint, warmup_s, float(step_s)]


class FcdFile(TrafficSource):
    """Frames `step_s` apart, from `warmup_s` after the file's first time. Past its end they are empty."""

    def __init__(self, file: Path, road_map: RoadMap | None, *, warmup_s: float, step_s: float) -> None:
        self._file, self._road_map, self._roster = file, road_map, Roster(lambda name: class_of_type(self._types[name]))
        self._types: dict[str, str] = {}
        self._in_degrees = False
        self._step_ms, self._warmup_ms = whole_ms(step_s), round(warmup_s * 1000)
        self._frames = self._read_frames()

    def next_frame(self) -> Frame:
        try:
            return next(self._frames)
        except KeyError as error:
            raise TrafficError(
                f"{self._file} lacks the attribute {error}; it needs id, {', '.join(COLUMNS)}."
            ) from None
        except (ElementTree.ParseError, OSError, EOFError, ValueError, zlib.error) as error:
            raise TrafficError(f"{self._file} is not readable FCD output: {error}") from None

    def close(self) -> None:
        self._frames.close()

    def _read_frames(self) -> Generator[Frame, None, None]:
        due_ms = before_ms = period_ms = None
        for time_ms, timestep in self._timesteps():
            if due_ms is None:
                due_ms = time_ms + self._warmup_ms
            if before_ms is not None:
                if time_ms <= before_ms:
                    raise ValueError(f"its time does not advance at {time_ms / 1000} s")
                period_ms = min(period_ms or time_ms - before_ms, time_ms - before_ms)
                if self._step_ms % period_ms or self._warmup_ms % period_ms:
                    raise TrafficError(
                        f"{self._file} has positions every {period_ms / 1000} s, so step_s and "
                        "traffic.warmup_s must be multiples of that."
                    )
            before_ms = time_ms
            while due_ms <= time_ms:  # SUMO can leave out the times at which nobody is on the map.
                yield self._frame(due_ms, timestep if due_ms == time_ms else None)
                due_ms += self._step_ms
        if due_ms is None:
            raise ValueError("it has no <timestep>")
        while True:
            yield self._frame(due_ms, None)._replace(ended=True)
            due_ms += self._step_ms

    def _timesteps(self) -> Generator[tuple[int, ElementTree.Element], None, None]:
        with (gzip.open if self._file.suffix.lower() == ".gz" else open)(self._file, "rb") as stream:
            for event, element in ElementTree.iterparse(stream, ("end", "comment")):
                if event == "comment":  # SUMO notes its options at the top.
                    self._in_degrees |= '<fcd-output.geo value="true"' in element.text
                elif element.tag == "fcd-output.geo":
                    self._in_degrees = element.get("value") == "true"
                elif element.tag == "timestep":
                    yield clock_ms(element.attrib["time"]), element
                    element.clear()

    def _frame(self, time_ms: int, timestep: ElementTree.Element | None) -> Frame:
        vehicles, persons = (
            [] if timestep is None else [element.attrib for element in timestep.findall(tag)]
            for tag in ("vehicle", "person")
        )
        # Unless it was asked for the `vehicle` attribute, SUMO shows a rider only by the shared position.
        seats = {(vehicle["x"], vehicle["y"]) for vehicle in vehicles}
        walkers = [p for p in persons if not p.get("vehicle", (p["x"], p["y"]) in seats)]
        state = np.array([[row[c] for c in COLUMNS] for row in vehicles + walkers], float).reshape(-1, 4).T
        vehicle_ids, walker_ids = [row["id"] for row in vehicles], [row["id"] for row in walkers]
        if not np.isfinite(state).all():
            raise ValueError(f"a value at {time_ms / 1000} s is not finite")
        if len(set(vehicle_ids)) + len(set(walker_ids)) < state.shape[1]:
            raise ValueError(f"an id appears twice at {time_ms / 1000} s")
        if self._in_degrees and state.size:
            if self._road_map is None:
                raise TrafficError(f"{self._file} is in longitude and latitude, so it needs a map.")
            state[:2] = self._road_map.from_lonlat(state[0], state[1])
        self._types = {row["id"]: row.get("type", "") for row in vehicles}
        return self._roster.frame(time_ms / 1000, vehicle_ids, walker_ids, state, np.zeros(state.shape[1], bool))
