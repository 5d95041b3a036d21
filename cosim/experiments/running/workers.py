"""Doing jobs on this machine, and keeping the user's code out of any process that may hold an older form of it."""

import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack
from pathlib import Path
from typing import TypeVar

from loky import BrokenProcessPool, ProcessPoolExecutor

from cosim.experiments.running.jobs import Failure, Job, Result, perform
from cosim.experiments.running.user_files import UserFiles
from cosim.plugins import ADDED_TO_PATH, GIVEN, blaming
from cosim.progress import announcing_compilation

T = TypeVar("T")
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
# loky would take a growth of 300 MB for a leak, and restart the process with a warning. torch alone takes that much.
_NO_RESTART = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"}
_for_life = ExitStack()


class _Process(ProcessPoolExecutor):
    """A pool of one, so that a crash costs only the job that caused it."""

    def __init__(self, announces: bool) -> None:
        super().__init__(1, initializer=_serve, initargs=(os.getpid(), announces), env=_ONE_THREAD | _NO_RESTART)
        self.roots: list[str] = []
        self.hashes: dict[str, str] = {}

    def suits(self, files: UserFiles) -> bool:
        """Python keeps one module per name, so it would read neither an edited `helper.py` nor another folder's."""
        same_folders = self.roots == files.roots or not (self.roots and files.roots)
        return same_folders and all(self.hashes.get(file, content) == content for file, content in files.hashes.items())


class Workers:
    """Up to `count` processes. A lone one is this process, for whatever needs none of the user's code.

    With `progress`, the first of them says when it is compiling.
    """

    def __init__(self, count: int, unfinished: Path | None = None, progress: bool = False) -> None:
        self._count, self._unfinished, self._progress = count, unfinished, progress
        self._idle: list[_Process] = []
        self._busy: dict[Future, _Process] = {}

    def slots(self) -> int:
        """How many jobs may be under way now. It is asked at least once a second."""
        return self._count

    def submit(self, job: Job, weights: bytes | None) -> Future[Result]:
        """Begin to `perform` a job."""
        if self._count > 1 or job.files.roots:
            return self.call(job.files, perform, job, weights, self._unfinished)
        future: Future[Result] = Future()
        future.set_result(perform(job, weights, self._unfinished))
        return future

    def call(self, files: UserFiles, function: Callable[..., T], *arguments: object) -> Future[T]:
        """Begin a call in a process that knows the user's code only as these files have it."""
        if process := next((each for each in self._idle if each.suits(files)), None):
            self._idle.remove(process)
        elif len(self._idle) + len(self._busy) >= self._count:
            self._idle.pop(0).shutdown(wait=False)
        process = process or _Process(announces=self._progress and not (self._idle or self._busy))
        process.roots, process.hashes = files.roots or process.roots, process.hashes | files.hashes
        path = [str(Path(folder).absolute()) for folder in sys.path if folder not in ADDED_TO_PATH] + process.roots
        try:
            future = process.submit(_call, path, files.given, function, arguments)
        except BrokenProcessPool:  # it died while idle
            return self.call(files, function, *arguments)
        self._busy[future] = process
        return future

    def result(self, future: Future[T]) -> T | Failure:
        """What a call gave. The loss of its process is a `Failure`."""
        if isinstance(future.exception(), BrokenProcessPool):
            self._busy.pop(future).shutdown()
            return Failure("Its process crashed or was killed, perhaps for lack of memory.")
        if future in self._busy:
            self._idle.append(self._busy.pop(future))
        return future.result()

    def close(self, wait: bool = False) -> None:
        """Stop all work and, if asked, `wait` for the idle processes to end."""
        while self._busy:
            self._busy.popitem()[1].shutdown(kill_workers=True)
        while self._idle:
            self._idle.pop().shutdown(wait)


def _call(path: list[str], given: dict[str, bytes], function: Callable[..., T], arguments: tuple[object, ...]) -> T:
    sys.path[:] = path
    with blaming("Loading a class or function from Python"):
        GIVEN.update({reference: pickle.loads(pickled) for reference, pickled in given.items()})
    return function(*arguments)


def _serve(parent: int, announces: bool) -> None:
    """Leave Ctrl-C to the parent, and end with it even if it is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, lambda *_: None)
    threading.Thread(target=watch, daemon=True).start()
    if announces:
        _for_life.enter_context(announcing_compilation())
