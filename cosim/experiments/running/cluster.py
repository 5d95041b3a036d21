"""Jobs on a Dask cluster, which need not see the user's files."""

import hashlib
import logging
import math
import multiprocessing
import sys
import threading
import time
import warnings
from collections.abc import Iterable
from concurrent.futures import CancelledError, Future
from multiprocessing.util import Finalize
from pathlib import Path
from pkgutil import resolve_name

from cosim.cache import cache_dir
from cosim.errors import CosimError
from cosim.experiments.running.jobs import Failure, Job, Result
from cosim.experiments.running.user_files import UserFiles, digest
from cosim.experiments.running.workers import Workers
from cosim.folders import write_atomically, writing
from cosim.scenario.files import with_files
from cosim_maps.cache_limit import hold

try:
    from distributed import Client, KilledWorker
    from distributed import Future as DaskFuture
    from distributed.utils import silence_logging_cmgr
except ImportError:
    raise CosimError("A scheduler needs Dask: pip install 'edge-cosim[cluster]'") from None

CONNECT_TIMEOUT_S = 15

_here = Workers(1)
Finalize(None, _here.close, (True,), exitpriority=100)  # or else a Dask worker that ends would hang on its child
_one_at_a_time = threading.Lock()  # a Dask worker may have threads, but they would skew timings


def perform_with_copies(job: Job, weights: bytes | None, key: str, contents: dict[str, bytes]) -> Result:
    """Do a job on a Dask worker, in a folder named for the files' content that mirrors their paths at home."""
    root = cache_dir().resolve() / "experiment-files" / key
    hold(root)

    def copy_of(path: str) -> str:
        return str(root.joinpath(*Path(path).parts[1:]))

    for path in job.files.hashes:
        if not (file := Path(copy_of(path))).exists():
            with writing(file):
                file.parent.mkdir(parents=True, exist_ok=True)
                write_atomically(file, contents[path])
    hashes = {copy_of(path): content for path, content in job.files.hashes.items()}
    given = {copy_of(reference): pickled for reference, pickled in job.files.given.items()}
    files = UserFiles(hashes, list(map(copy_of, job.files.roots)), given, job.files.fingerprint)
    job = job._replace(scenario=with_files(job.scenario, copy_of), files=files)
    multiprocessing.current_process().daemon = False  # as Dask starts it, it may have no child for the user's code
    with _one_at_a_time:
        result = _here.result(_here.submit(job, weights))
    result = result._replace(notes=tuple(note.replace(str(root), "") for note in result.notes))
    return result._replace(message=result.message.replace(str(root), "")) if isinstance(result, Failure) else result


class DaskWorkers:
    """Hands each worker one job at a time.

    Dask counts a worker's death against every task that is queued on it, and gives a task up after four. In a
    queue, one job that crashes, or a few workers whose time runs out, would fail sound jobs too.
    """

    def __init__(self, address: str, jobs: Iterable[Job]) -> None:
        files = sorted({file for job in jobs for file in job.files.hashes})
        self._contents: dict[str, bytes] | DaskFuture = {file: Path(file).read_bytes() for file in files}
        self._key = digest({file: hashlib.sha256(content).hexdigest() for file, content in self._contents.items()})
        try:
            self._client = Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
        except (OSError, ValueError) as error:
            raise CosimError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
        self._address, self._asked_s = address, -math.inf
        self._workers: list[str] | None = None
        self._busy: dict[Future[Result], str] = {}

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

    def submit(self, job: Job, weights: bytes | None) -> Future[Result]:
        if self._client.status != "running":
            raise self._lost()
        worker = min(set(self._workers or ()) - set(self._busy.values()))
        options = {"pure": False, "workers": [worker], "allow_other_workers": True}
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            if isinstance(self._contents, dict):  # as a task, unlike scattered data, it outlives its workers
                self._contents = self._client.submit(dict, self._contents, **options)
            executor = self._client.get_executor(**options)
            future = executor.submit(perform_with_copies, job, weights, self._key, self._contents)
        self._busy[future] = worker
        return future

    def result(self, future: Future[Result]) -> Result:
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
