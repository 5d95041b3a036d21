"""The child process that steps one SUMO simulation and writes its frames to a pipe.

libsumo holds one simulation per process and takes the process down with it, hence a child. It reads a job
as JSON from its first argument and, in lockstep, a JSON command per line from standard input.
"""

import json
import os
import sys
from typing import BinaryIO

import numpy as np

from cosim.traffic import wire
from cosim.traffic.classes import CLASS_INDEX
from cosim.traffic.connection import Libsumo, Traci
from cosim.traffic.frame import PEDESTRIAN, VEHICLE, TrafficError, Trips
from cosim.traffic.parking import Parking
from cosim.traffic.roster import Roster
from cosim.traffic.shaping import Shaper
from cosim.traffic.steering import Driver
from cosim.traffic.sumo_warnings import Listener


class Camera:
    """SUMO's steps, gathered into frames."""

    def __init__(self, sumo: Libsumo | Traci, warmup_ms: int, step_ms: int, shaper: Shaper) -> None:
        self._sumo, self._step_ms, self._shaper = sumo, step_ms, shaper
        self._at_kerb = set(shaper.parked[0])
        self._roster = Roster(self._class_of)
        self._parking, self._listener = Parking(sumo.api, self._at_kerb), Listener()
        clock = sumo.api.simulation
        self._sumo_step_ms = round(clock.getDeltaT() * 1000)
        # The time that SUMO will compute next. FCD output stamps a state with the time just computed.
        self._next_ms = round(clock.getTime() * 1000)
        self._end_ms = round(clock.getEndTime() * 1000) if clock.getEndTime() >= 0 else np.inf
        self._first_ms = self._frame_ms = self._next_ms + warmup_ms
        self._departed_ms: dict[str, int] = {}
        self._finished = self._travelled_ms = self._teleports = 0
        self.driver = Driver(sumo.api, self._roster, self._at_kerb, self._sumo_step_ms / 1000)

    def next_frame(self) -> bytes:
        self._teleports = 0
        while self._next_ms <= self._frame_ms and self._next_ms < self._end_ms:
            self._step()
        time_s = self._frame_ms / 1000
        if self._frame_ms < self._end_ms:
            (moving, driving), (at_kerb, standing) = self._sumo.vehicles(), self._shaper.parked
            pedestrians, walking = self._shaper.outdoors(time_s, self._sumo.pedestrians())
            vehicles, state = [*moving, *at_kerb], np.concatenate([driving, standing, walking], axis=1)
            parked = self._parking.rows(vehicles, pedestrians, walking[2])
            ended = not state.size and not self._expects_more()
            frame = self._roster.frame(time_s, vehicles, pedestrians, state, parked, self._teleports, ended)
        else:
            frame = self._roster.frame(time_s, [], [], np.empty((4, 0)), np.empty(0, bool), self._teleports, True)
        self._frame_ms += self._step_ms
        mean_s = self._travelled_ms / self._finished / 1000 if self._finished else None
        return wire.encode(frame, Trips(self._finished, mean_s), self._listener.news())

    def _class_of(self, vehicle: str) -> int:
        return CLASS_INDEX["passenger" if vehicle in self._at_kerb else self._sumo.api.vehicle.getVehicleClass(vehicle)]

    def _expects_more(self) -> bool:
        api = self._sumo.api
        # Calibrators add vehicles that nothing announces. Without an end time, SUMO does not wait for them.
        return api.simulation.getMinExpectedNumber() > 0 or (self._end_ms < np.inf and api.calibrator.getIDCount() > 0)

    def _step(self) -> None:
        self.driver.brake()
        self._sumo.api.simulationStep()
        now_ms, events = self._next_ms, self._sumo.api.simulation
        self._next_ms += self._sumo_step_ms
        counted = now_ms > self._first_ms
        departed, arrived = events.getDepartedIDList(), events.getArrivedIDList()
        self._departed_ms.update(dict.fromkeys(departed, now_ms))
        self._parking.follow_step()
        removed = self._shaper.remove_surplus(now_ms / 1000, departed)
        for name in removed:
            self._departed_ms.pop(name, None)  # Its trip was cut short.
        for name in (*arrived, *removed):
            self._parking.forget(name)
            self.driver.forget(self._roster.forget(VEHICLE, name))
            departed_ms = self._departed_ms.pop(name, None)  # Unknown if it came with a saved state.
            if counted and departed_ms is not None:
                self._finished += 1
                self._travelled_ms += now_ms - departed_ms
        for name in events.getArrivedPersonIDList():
            self.driver.forget(self._roster.forget(PEDESTRIAN, name))
        if counted:
            self._teleports += events.getStartingTeleportNumber()


def serve(job: wire.Job, pipe: BinaryIO) -> None:
    def send(kind: bytes, body: bytes) -> None:
        pipe.write(wire.MESSAGE.pack(kind, len(body)) + body)
        pipe.flush()

    sumo = (Traci if job["socket"] else Libsumo)(job["arguments"])
    camera = Camera(sumo, job["warmup_ms"], job["step_ms"], Shaper(sumo, job["shaping_file"]))
    send(wire.FRAME, camera.next_frame())
    while not job["lockstep"]:
        send(wire.FRAME, camera.next_frame())  # Blocks when the pipe is full.
    for line in sys.stdin:
        name, arguments = json.loads(line)
        if name == "next_frame":
            send(wire.FRAME, camera.next_frame())
            continue
        try:
            send(wire.ANSWER, json.dumps(getattr(camera.driver, name)(*arguments)).encode())
        except (sumo.refusal, TrafficError) as error:
            send(wire.REFUSAL, str(error).encode())


if __name__ == "__main__":
    job = json.loads(sys.argv[1])
    try:
        serve(job, os.fdopen(job["pipe"], "wb"))
    except Exception as error:
        print(f"Error: {error}", file=sys.stderr, flush=True)
        os._exit(1)
