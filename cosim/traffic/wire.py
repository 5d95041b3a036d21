"""A frame as bytes, the same in SUMO's pipe and in a recording."""

import struct
from collections.abc import Sequence
from typing import NamedTuple, TypedDict

import numpy as np

from cosim.traffic.frame import Frame, Trips

MESSAGE = struct.Struct("<cI")
"""What precedes a message from SUMO's process: its kind and its length."""
FRAME, ANSWER, REFUSAL = b"F", b"A", b"R"

# time, rows, teleports, finished trips, their mean time, new ids, whether the traffic has ended
_HEADER = struct.Struct("<dqqqdI?3x")


class Job(TypedDict):
    """What SUMO's process is to do."""

    arguments: list[str]
    socket: bool
    lockstep: bool
    warmup_ms: int
    step_ms: int
    shaping_file: str | None


class Message(NamedTuple):
    frame: Frame
    trips: Trips
    warnings: list[str]
    """What SUMO has said of the user's files since the previous frame."""


def encode(frame: Frame, trips: Trips, warnings: Sequence[str]) -> bytes:
    """Wider columns come first, so that each is aligned."""
    texts = "".join(f"{text}\0" for text in (*frame.new_ids, *warnings)).encode()
    rows, mean_s = len(frame.device), trips.mean_travel_time_s or 0.0
    header = _HEADER.pack(frame.time_s, rows, frame.teleports, trips.finished, mean_s, len(frame.new_ids), frame.ended)
    columns = frame.x_m, frame.y_m, frame.speed_mps, frame.heading_deg, frame.device
    narrow = frame.kind, frame.vehicle_class, frame.parked
    return b"".join([header, *(column.tobytes() for column in columns + narrow), texts])


def decode(data: bytes) -> Message:
    """The frame's arrays are views of `data`."""
    time_s, rows, teleports, finished, mean_s, newcomers, ended = _HEADER.unpack_from(data)
    real = np.ndarray((4, rows), np.float64, data, _HEADER.size)
    at = _HEADER.size + 32 * rows
    device = np.ndarray(rows, np.int32, data, at)
    kind = np.ndarray(rows, np.int8, data, at + 4 * rows)
    vehicle_class = np.ndarray(rows, np.int8, data, at + 5 * rows)
    parked = np.ndarray(rows, np.bool_, data, at + 6 * rows)
    texts = data[at + 7 * rows :].decode().split("\0")[:-1]
    frame = Frame(
        time_s,
        device,
        kind,
        real[0],
        real[1],
        real[2],
        real[3],
        texts[:newcomers],
        teleports,
        vehicle_class,
        parked,
        ended,
    )
    return Message(frame, Trips(finished, mean_s if finished else None), texts[newcomers:])
