"""Getting a plan's missing jobs done, each run after the training that it needs."""

import time
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import TYPE_CHECKING

from cosim.errors import CosimWarning
from cosim.experiments.running.jobs import Failure, Job, Result
from cosim.experiments.running.planning import Cell
from cosim.experiments.running.store import Store
from cosim.experiments.running.workers import Workers

if TYPE_CHECKING:
    from cosim.experiments.running.cluster import DaskWorkers

_POLL_S = 0.5


class Backlog:
    """The jobs of these cells whose results the store lacks."""

    def __init__(self, cells: list[Cell], store: Store) -> None:
        self._store = store
        trainings = {cell.training.key: cell.training for cell in cells if cell.training}
        runs = {cell.run.key: cell for cell in cells}
        self._trainings = {key: job for key, job in trainings.items() if store.curves(key) is None}
        self._cells = [cell for key, cell in runs.items() if store.summary(key) is None]
        self.jobs = [*self._trainings.values(), *(cell.run for cell in self._cells)]
        self.kept = len(trainings) + len(runs) - len(self.jobs)
        """The number of jobs that were finished before."""
        self.errors: dict[str, str] = {}
        """Why jobs failed, by key."""

    def work_off(
        self, workers: "Workers | DaskWorkers", show: Callable[[int, str], None], meanwhile: Callable[[], None]
    ) -> None:
        """Do every job, and store each result as it comes. `meanwhile` is called before each wait for a worker."""
        ready: deque[tuple[Job, Job | None]] = deque((job, None) for job in self._trainings.values())
        waiting: dict[str, list[tuple[Job, Job | None]]] = {key: [] for key in self._trainings}
        for cell in self._cells:
            waiting.get(cell.training.key if cell.training else "", ready).append((cell.run, cell.training))
        done, told = 0, set()
        show(done, "Training" if self._trainings else "Running")
        for job, result in self._results(workers, ready, meanwhile):
            done += 1
            for note in result.notes:
                if note not in told:
                    told.add(note)
                    warnings.warn(note, CosimWarning, stacklevel=1)
            if isinstance(result, Failure):
                self.errors[job.key] = result.message
                for run, _ in waiting.pop(job.key, []):
                    self.errors[run.key], done = f"Its training failed: {result.message}", done + 1
            elif job.order:
                self._store.add_training(job.key, result.data)
                ready.extend(waiting.pop(job.key))
            else:
                self._store.add_summary(job.key, result.data)
            show(done, ("Training" if waiting else "Running") + (f", {len(self.errors)} failed" if self.errors else ""))

    def _results(
        self, workers: "Workers | DaskWorkers", ready: deque[tuple[Job, Job | None]], meanwhile: Callable[[], None]
    ) -> Iterator[tuple[Job, Result]]:
        running: dict[Future[Result], Job] = {}
        while ready or running:
            slots = workers.slots()
            while ready and len(running) < slots:
                job, training = ready.popleft()
                running[workers.submit(job, self._store.weights(training.key) if training else None)] = job
            if not running:
                time.sleep(_POLL_S)
            meanwhile()
            for future in wait(running, _POLL_S, FIRST_COMPLETED).done:
                yield running.pop(future), workers.result(future)
