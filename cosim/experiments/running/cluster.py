"""Jobs on a Dask cluster, which need not see the user's files."""

import logging
import math
import sys
import time
import warnings
from collections.abc import Iterable
from concurrent.futures import CancelledError, Future
from pkgutil import resolve_name
from typing import Any

from cosim.errors import CosimError
from cosim.experiments.running.jobs import Failure, Job, Parcel, perform

try:
    from distributed import Client, KilledWorker
    from distributed.utils import silence_logging_cmgr
except ImportError:
    raise CosimError("A scheduler needs Dask: pip install 'edge-cosim[cluster]'") from None

CONNECT_TIMEOUT_S = 15


class DaskWorkers:
    """Hands each worker one job at a time.

    Dask counts a worker's death against every task that is queued on it, and gives a task up after four. In a
    queue, one job that crashes, or a few workers whose time runs out, would fail sound jobs too.
    """

    def __init__(self, address: str, jobs: Iterable[Job]) -> None:
        self._parcel: Any = Parcel.of({file for job in jobs for file in job.files.hashes})
        try:
            self._client = Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
        except (OSError, ValueError) as error:
            raise CosimError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
        self._address, self._asked_s = address, -math.inf
        self._workers: list[str] | None = None
        self._busy: dict[Future[Any], str] = {}

    def slots(self) -> int:
        if time.monotonic() > self._asked_s + 0.5:
            if self._client.status != "running":
                raise self._lost()
            try:
                workers = list(self._client.nthreads())
                self._check(set(workers) - set(self._workers or ()))
            except (OSError, RuntimeError):
                raise self._lost() from None
            if not workers and self._workers != []:
                print(f"Waiting for a worker to join {self._address}.", file=sys.stderr)
            self._workers, self._asked_s = workers, time.monotonic()
        return len(self._workers or ())

    def submit(self, job: Job, weights: bytes | None) -> Future[Any]:
        if self._client.status != "running":
            raise self._lost()
        worker = min(set(self._workers or ()) - set(self._busy.values()))
        options = {"pure": False, "workers": [worker], "allow_other_workers": True}
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            if isinstance(self._parcel, Parcel):  # as a task, unlike scattered data, it outlives its workers
                self._parcel = self._client.submit(Parcel, *self._parcel, **options)
            future = self._client.get_executor(**options).submit(perform, job, weights, self._parcel, None)
        self._busy[future] = worker
        return future

    def result(self, future: Future[Any]) -> Any:
        del self._busy[future]
        try:
            return future.result()
        except KilledWorker as error:
            return Failure(f"{error.allowed_failures + 1} workers died while they ran it; see their logs.")
        except CancelledError:
            raise self._lost() from None
        except CosimError:
            raise
        except Exception as error:
            fault = f"{type(error).__name__}: {' '.join(str(error).split()):.300}"
            raise CosimError(f"The cluster cannot run a job. Can its scheduler import cosim? ({fault})") from error

    def close(self) -> None:
        with silence_logging_cmgr(logging.CRITICAL):  # an attempt to reconnect logs a traceback as it is cut short
            self._client.close()

    def _check(self, newcomers: set[str]) -> None:
        """A worker that cannot import cosim would die of its first job, and only its own log would say why."""
        if newcomers:
            name = "cosim.experiments.running.fingerprint:SIMULATOR"
            answers = self._client.run(resolve_name, name, workers=list(newcomers), on_error="return")
            for worker, found in answers.items():
                if isinstance(found, ImportError):
                    raise CosimError(f"The Dask worker {worker} cannot import cosim: {found}")

    def _lost(self) -> CosimError:
        return CosimError(f"The connection to the Dask scheduler at {self._address} was lost.")
