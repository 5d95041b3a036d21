"""SUMO's floating car data (FCD) as XML."""

import functools
import math
import re
from array import array
from dataclasses import replace
from pathlib import Path
from xml.parsers import expat

import numpy as np

from cosim.traffic.classes import CLASS_INDEX, class_of_type
from cosim.traffic.frame import TrafficError
from cosim.traffic.mobility.samples import Samples, Units, check_rows, seated, timesteps_of
from cosim_maps.csv_files import unpacked
from cosim_maps.sumo_files import clock_ms, is_true

_COORDINATE_OPTION = re.compile(r"""<fcd-output\.(geo|utm) value=["']([^"']*)""")


def read_fcd_xml(path: Path) -> Samples:
    """The vehicles in the file, and the persons who are not riding one."""
    reader, parser = _Reader(), expat.ParserCreate()
    parser.StartElementHandler, parser.CommentHandler = reader.element, reader.comment
    try:
        with unpacked(path) as stream:
            while chunk := stream.read(1 << 20):
                parser.Parse(chunk)
                check_rows(path, len(reader.device))
            parser.Parse(b"", True)
    except expat.ExpatError as error:
        raise TrafficError(f"{path} is not readable FCD output: {error}.") from None
    except KeyError as error:
        raise TrafficError(f"{path}, line {parser.CurrentLineNumber} lacks the attribute {error}.") from None
    except (ValueError, OverflowError, LookupError) as error:
        raise TrafficError(f"{path}, line {parser.CurrentLineNumber} is not readable FCD output: {error}.") from None
    if not reader.timesteps_s:
        raise TrafficError(f"{path} is not FCD output: it has no <timestep>. SUMO writes one with --fcd-output.")
    return reader.samples()


class _Reader:
    def __init__(self) -> None:
        self.timesteps_s: list[float] = []
        self.device = array("i")
        self._classes, self._values = array("b"), array("d")
        self._numbers: dict[str, int] = {}
        self._units: Units = "unknown"
        self._on_lanes = self._names_rides = False
        self._class_of = functools.cache(class_of_type)

    def comment(self, text: str) -> None:
        """SUMO notes its options at the top, in a comment or, with --write-metadata, as elements."""
        for option, value in _COORDINATE_OPTION.findall(text):
            self._option(option, value)

    def element(self, tag: str, attributes: dict[str, str]) -> None:
        get = attributes.get
        if tag == "vehicle":
            vehicle_class = self._class_of(get("type", ""))
            self._on_lanes = self._on_lanes or "lane" in attributes
        elif tag == "person":
            self._names_rides |= "vehicle" in attributes
            if get("vehicle"):
                return
            vehicle_class = CLASS_INDEX["pedestrian"]
        else:
            if tag == "timestep":
                self.timesteps_s.append(clock_ms(attributes["time"]) / 1000)
            elif tag in ("fcd-output.geo", "fcd-output.utm"):
                self._option(tag[-3:], get("value", ""))
            return
        x, y, nan = float(attributes["x"]), float(attributes["y"]), math.nan
        if not math.isfinite(x + y):
            raise ValueError("the position is not finite")
        if not self.timesteps_s:
            raise ValueError(f"a <{tag}> comes before any <timestep>")
        self.device.append(self._numbers.setdefault(attributes["id"], len(self._numbers)))
        self._classes.append(vehicle_class)
        self._values.extend(
            (self.timesteps_s[-1], x, y, float(get("speed", nan)), float(get("angle", nan)), float(get("pos", nan)))
        )

    def samples(self) -> Samples:
        time_s, x, y, speed_mps, heading_deg, along_lane_m = np.array(self._values).reshape(-1, 6).T
        classes = np.array(self._classes, np.int8)
        samples = Samples(list(self._numbers), np.array(self.device, np.int32), classes, time_s, x, y, "timesteps")
        samples = replace(
            samples,
            units=self._units,
            speed_mps=speed_mps.astype(np.float32),
            heading_deg=heading_deg.astype(np.float32),
            timesteps_s=timesteps_of(np.array(self.timesteps_s)),
            on_lanes=self._on_lanes,
        )
        if self._names_rides:
            return samples
        is_person = classes == CLASS_INDEX["pedestrian"]
        return samples.where(~seated(samples, is_person, None if np.isnan(along_lane_m).any() else along_lane_m))

    def _option(self, name: str, value: str) -> None:
        if is_true(value) and self._units != "geo":
            self._units = "geo" if name == "geo" else "utm"
