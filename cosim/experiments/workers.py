"""Where jobs run: in this process, in processes of their own, or on a Dask cluster."""

import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Iterable
from concurrent.futures import Future
from functools import cache, partial
from pathlib import Path
from typing import Any

from loky import ProcessPoolExecutor

from cosim.errors import CosimError
from cosim.experiments.jobs import Job, Parcel, perform
from cosim.experiments.user_files import digest

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
CONNECT_TIMEOUT_S = 15


class Workers:
    """Does each job at once, in this process."""

    slots = 1
    """How many jobs may be under way."""

    def __init__(self, unfinished: Path) -> None:
        self._unfinished = unfinished

    def submit(self, job: Job, weights: bytes | None) -> Future[Any]:
        """The future result of `perform`. It raises only if the worker was lost."""
        future: Future[Any] = Future()
        future.set_result(perform(job, weights, None, self._unfinished))
        return future

    def close(self) -> None:
        """Stop all work."""


class LocalWorkers(Workers):
    """Each process is a pool of its own, so that a crash costs only the job that caused it."""

    def __init__(self, unfinished: Path, count: int) -> None:
        super().__init__(unfinished)
        self.slots = count
        self._latest: dict[Any, Future[Any]] = {}

    def submit(self, job: Job, weights: bytes | None) -> Future[Any]:
        pool = next((pool for pool, future in self._latest.items() if future.done()), None)
        if pool and self._latest[pool].exception():
            del self._latest[pool]
            pool.shutdown()
            pool = None
        pool = pool or ProcessPoolExecutor(1, initializer=_serve, initargs=(os.getpid(),), env=_ONE_THREAD)
        self._latest[pool] = pool.submit(perform, job, weights, None, self._unfinished)
        return self._latest[pool]

    def close(self) -> None:
        for pool, future in self._latest.items():
            pool.shutdown(wait=not future.done(), kill_workers=not future.done())


def _serve(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end with it even if it is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, lambda *_: None)
    threading.Thread(target=watch, daemon=True).start()


class DaskWorkers(Workers):
    """A cluster, which need not see the files of `jobs`."""

    slots = 2000

    def __init__(self, address: str, jobs: Iterable[Job]) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise CosimError("A scheduler needs Dask: pip install 'edge-cosim[cluster]'") from None
        hashes = {file: content for job in jobs for file, content in job.files.hashes.items()}
        contents = {file: Path(file).read_bytes() for file in hashes}
        try:
            self._client = Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
        except (OSError, ValueError) as error:
            raise CosimError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
        self._executor = self._client.get_executor(pure=False)
        self._parcel = self._sent(Parcel, digest(hashes), contents)
        self._weights = cache(partial(self._sent, bytes))
        if not self._client.nthreads():
            print(f"Waiting for a worker to join {address}.", file=sys.stderr)

    def submit(self, job: Job, weights: bytes | None) -> Future[Any]:
        if self._client.status != "running":
            raise CosimError("The connection to the Dask scheduler was lost.")
        return self._executor.submit(perform, job, weights and self._weights(weights), self._parcel, None)

    def _sent(self, kind: type, *data: Any) -> Any:
        """Data that travels once. It is a task, and not scattered, so that it outlives the worker that holds it."""
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.submit(kind, *data, pure=False)

    def close(self) -> None:
        self._client.close()
