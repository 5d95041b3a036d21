"""Traffic from a running SUMO, which lives in a child process that cannot outlive us."""

import contextlib
import fcntl
import functools
import importlib.metadata
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import weakref
from abc import abstractmethod
from pathlib import Path
from typing import IO

from cosim.traffic import sumo_warnings, wire
from cosim.traffic.command import GENERATED_WARMUP_S, divert_outputs, interval_ms, plan_run, read_config
from cosim.traffic.frame import Frame, TrafficError, TrafficSource, Trips
from cosim.traffic.settings import TrafficSettings
from cosim_maps.demand import DEMAND_VERSION
from cosim_maps.road_map import RoadMap
from cosim_maps.sumo_tools import binary, check_system_libraries, environment, kill_when_cut

PIPE_BYTES = 1 << 20  # Linux's limit without privileges: 28 frames of 1000 devices.
HUGE_PAGES = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}  # SUMO follows pointers, which these make a tenth faster.


class SumoDied(TrafficError):
    """SUMO refused its input, crashed or was killed. The message ends with its last words."""


@functools.cache
def sumo_version() -> str:
    return importlib.metadata.version("eclipse-sumo")


def scenario_identity(road_map: RoadMap) -> list[object]:
    """The SUMO that runs, and what it is given. A config's options can depend on the environment."""
    return [sumo_version(), road_map.fingerprint, read_config(road_map).options]


def identity(settings: TrafficSettings, road_map: RoadMap, seed: int, step_s: float) -> list[object]:
    """Everything that the frames depend on."""
    demand = settings.model_dump(include={"vehicles", "pedestrians", "classes", "profile", "parked"})
    counts = None if road_map.config_file else [DEMAND_VERSION, demand]
    clock = [float(step_s), settings.sumo_step_s, settings.warmup_s, GENERATED_WARMUP_S]
    return [*scenario_identity(road_map), counts, int(seed), clock]


class SumoTraffic(TrafficSource):
    """Traffic that comes as `wire` messages, from SUMO itself or from a recording."""

    def __init__(self, road_map: RoadMap) -> None:
        self._road_map, self._trips, self._has_begun = road_map, Trips(0, None), False

    @abstractmethod
    def next_message(self) -> bytes:
        """The next frame, not yet decoded."""

    def next_frame(self) -> Frame:
        frame, self._trips, warnings = wire.decode(self.next_message())
        if config_file := self._road_map.config_file:
            for warning in warnings:
                sumo_warnings.show(warning, config_file.name, self._road_map.fingerprint)
            if frame.ended and not self._has_begun:
                raise TrafficError(
                    f"{config_file} has no traffic at or after step 0, which is at {frame.time_s:g} s. "
                    "Check its <route-files>, <begin> and <end>, and traffic.warmup_s."
                )
        self._has_begun = True
        return frame

    def trips(self) -> Trips:
        return self._trips


class LiveSumo(SumoTraffic):
    def __init__(
        self, settings: TrafficSettings, road_map: RoadMap, *, seed: int, steps: int, step_s: float, feedback: bool
    ) -> None:
        super().__init__(road_map)
        plan = plan_run(settings, road_map, seed=seed, duration_s=steps * step_s)
        self.sumo_version = sumo_version()
        self._feedback, self._started = feedback, False
        arguments = [str(binary("sumo-gui" if settings.gui else "sumo")), *plan.options]
        if settings.gui:
            arguments += ["--start", "true", "--quit-on-end", "true"]

        with contextlib.ExitStack() as owned:
            if road_map.config_file:
                outputs = Path(tempfile.mkdtemp(prefix="cosim-sumo-"))
                owned.callback(shutil.rmtree, outputs, ignore_errors=True)
                arguments += divert_outputs(outputs)
            self._log = owned.enter_context(tempfile.TemporaryFile())
            job: wire.Job = {
                "arguments": arguments,
                "socket": settings.gui or settings.backend == "traci",
                # What is on the screen should be what the simulator is working on.
                "lockstep": feedback or settings.gui,
                "warmup_ms": plan.warmup_ms,
                "step_ms": interval_ms(step_s, plan.sumo_step_ms),
                "shaping_file": str(plan.shaping_file) if plan.shaping_file else None,
            }
            self._lockstep = job["lockstep"]
            self._process, self._frames = _start_worker(job, self._log, owned)
            self._release = weakref.finalize(self, _release, owned.pop_all(), os.getpid())

    def next_message(self) -> bytes:
        asks, self._started = self._lockstep and self._started, True
        return self._exchange(("next_frame", ()) if asks else None)[1]

    def close(self) -> None:
        self._release()

    def command(self, name: str, *arguments: object) -> list[str] | None:
        if not self._feedback:
            return super().command(name)
        kind, body = self._exchange((name, arguments))
        if kind == wire.REFUSAL:
            raise TrafficError(f"{name} was refused: {body.decode()}")
        return json.loads(body)

    def _exchange(self, request: tuple[str, tuple[object, ...]] | None) -> tuple[bytes, bytes]:
        if not self._release.alive:
            raise TrafficError("This traffic source is closed.")
        if request and self._process.stdin:
            with contextlib.suppress(BrokenPipeError):  # The read below finds out why.
                self._process.stdin.write(json.dumps(request).encode() + b"\n")
        kind, size = wire.MESSAGE.unpack(self._read(wire.MESSAGE.size))
        return kind, self._read(size)

    def _read(self, size: int) -> bytes:
        data = self._frames.read(size)
        if len(data) < size:
            raise self._autopsy()
        return data

    def _autopsy(self) -> SumoDied:
        self._log.seek(max(0, os.fstat(self._log.fileno()).st_size - 4000))
        lines = self._log.read().decode(errors="replace").splitlines()
        self.close()
        check_system_libraries("\n".join(lines))
        code = self._process.returncode
        first_error = next((i for i, line in enumerate(lines) if line.startswith(("Error", "FX"))), None)
        if first_error is not None:
            return SumoDied("\n".join(["SUMO stopped:", *lines[first_error:][:8]]))
        cause = signal.strsignal(-code) if code < 0 else f"exit status {code}"
        return SumoDied("\n".join([f"SUMO stopped ({cause}).", *lines[-3:]]))


def _start_worker(
    job: wire.Job, log: IO[bytes], owned: contextlib.ExitStack
) -> tuple["subprocess.Popen[bytes]", IO[bytes]]:
    """The worker and the pipe that its frames come through. Closing `owned` ends it."""
    frames_out, frames_in = os.pipe()
    lifeline_out, lifeline_in = os.pipe()
    frames = owned.enter_context(os.fdopen(frames_out, "rb"))
    owned.callback(os.close, lifeline_in)
    try:
        process = subprocess.Popen(
            # -P and the root folder keep the user's own modules from shadowing ours.
            [sys.executable, "-P", "-m", "cosim.traffic.worker", json.dumps(dict(job) | {"pipe": frames_in})],
            cwd="/",
            env=_worker_environment(),
            stdin=subprocess.PIPE,
            bufsize=0,
            stdout=log,
            stderr=log,
            pass_fds=(frames_in, lifeline_out),
            start_new_session=True,  # Ctrl-C is ours to handle, and the group can be killed as one.
        )
        owned.callback(_kill, process)
        if sys.platform == "linux":
            with contextlib.suppress(PermissionError):  # Past the user's quota, it runs less far ahead.
                fcntl.fcntl(frames_out, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
        kill_when_cut(lifeline_out, -process.pid)  # also if SUMO is busy loading, or still waiting for its client
    finally:
        os.close(frames_in)
        os.close(lifeline_out)
    return process, frames


def _worker_environment() -> dict[str, str]:
    """Without the switches and the `tools` folder by which users swap in another SUMO's `traci`."""
    variables = {name: value for name, value in environment().items() if not name.endswith("_AS_TRACI")}
    paths = variables.get("PYTHONPATH", "").split(os.pathsep)
    kept = [path for path in paths if not Path(path, "randomTrips.py").exists()]
    return HUGE_PAGES | variables | {"PYTHONPATH": os.pathsep.join(kept), "OPENBLAS_NUM_THREADS": "1"}


def _kill(process: "subprocess.Popen[bytes]") -> None:
    with process, contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)


def _release(owned: contextlib.ExitStack, owner_pid: int) -> None:
    if os.getpid() == owner_pid:  # A forked copy of the source must leave the original's SUMO alone.
        owned.close()
