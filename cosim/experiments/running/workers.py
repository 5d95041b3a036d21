"""Where jobs run: in this process, or in processes of their own."""

import os
import signal
import threading
import time
from concurrent.futures import Future
from pathlib import Path
from typing import Any, Protocol

from loky import BrokenProcessPool, ProcessPoolExecutor

from cosim.experiments.running.jobs import Failure, Job, perform

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class Workers(Protocol):
    def slots(self) -> int:
        """How many jobs may be under way now. It is asked at least once a second."""

    def submit(self, job: Job, weights: bytes | None) -> Future[Any]:
        """Begin to `perform` a job."""

    def result(self, future: Future[Any]) -> Any:
        """What a finished job gave. The loss of its worker is a `Failure`."""

    def close(self) -> None:
        """Stop all work."""


class ThisProcess:
    """Does each job at once."""

    def __init__(self, unfinished: Path) -> None:
        self._unfinished = unfinished

    def slots(self) -> int:
        return 1

    def submit(self, job: Job, weights: bytes | None) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_result(perform(job, weights, None, self._unfinished))
        return future

    def result(self, future: Future[Any]) -> Any:
        return future.result()

    def close(self) -> None:
        pass


class LocalWorkers:
    """Each process is a pool of its own, so that a crash costs only the job that caused it."""

    def __init__(self, unfinished: Path, count: int) -> None:
        self._unfinished, self._count = unfinished, count
        self._idle: list[Any] = []
        self._busy: dict[Future[Any], Any] = {}

    def slots(self) -> int:
        return self._count

    def submit(self, job: Job, weights: bytes | None) -> Future[Any]:
        if not self._idle:
            self._idle.append(ProcessPoolExecutor(1, initializer=_serve, initargs=(os.getpid(),), env=_ONE_THREAD))
        try:
            future = self._idle[-1].submit(perform, job, weights, None, self._unfinished)
        except BrokenProcessPool:
            self._idle.pop().shutdown()
            return self.submit(job, weights)
        self._busy[future] = self._idle.pop()
        return future

    def result(self, future: Future[Any]) -> Any:
        self._idle.append(self._busy.pop(future))
        try:
            return future.result()
        except BrokenProcessPool:
            self._idle.pop().shutdown()
            return Failure("Its process crashed or was killed, perhaps for lack of memory.")

    def close(self) -> None:
        while self._busy:
            self._busy.popitem()[1].shutdown(kill_workers=True)
        while self._idle:
            self._idle.pop().shutdown(wait=False)


def _serve(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end with it even if it is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, lambda *_: None)
    threading.Thread(target=watch, daemon=True).start()
