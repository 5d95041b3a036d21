"""A frame as bytes, the same in SUMO's pipe and in a recording."""

import struct

import numpy as np

from cosim.traffic.frame import Frame, Trips

MESSAGE = struct.Struct("<cI")
"""What precedes a message from SUMO's process: its kind and its length."""
FRAME, ANSWER, REFUSAL = b"F", b"A", b"R"

# time, rows, teleports, finished trips, their mean time, whether the traffic has ended
_HEADER = struct.Struct("<dqqqd?7x")


def encode(frame: Frame, trips: Trips) -> bytes:
    """Wider columns come first, so that each is aligned."""
    ids = "".join(f"{name}\0" for name in frame.new_ids).encode()
    rows, mean_s = len(frame.device), trips.mean_travel_time_s or 0.0
    header = _HEADER.pack(frame.time_s, rows, frame.teleports, trips.finished, mean_s, frame.ended)
    columns = frame.x_m, frame.y_m, frame.speed_mps, frame.heading_deg, frame.device
    narrow = frame.kind, frame.vehicle_class, frame.parked
    return b"".join([header, *(column.tobytes() for column in columns + narrow), ids])


def decode(data: bytes) -> tuple[Frame, Trips]:
    """The frame's arrays are views of `data`."""
    time_s, rows, teleports, finished, mean_s, ended = _HEADER.unpack_from(data)
    real = np.ndarray((4, rows), np.float64, data, _HEADER.size)
    at = _HEADER.size + 32 * rows
    device = np.ndarray(rows, np.int32, data, at)
    kind = np.ndarray(rows, np.int8, data, at + 4 * rows)
    vehicle_class = np.ndarray(rows, np.int8, data, at + 5 * rows)
    parked = np.ndarray(rows, np.bool_, data, at + 6 * rows)
    new_ids = data[at + 7 * rows :].decode().split("\0")[:-1]
    frame = Frame(
        time_s, device, kind, real[0], real[1], real[2], real[3], new_ids, teleports, vehicle_class, parked, ended
    )
    return frame, Trips(finished, mean_s if finished else None)
