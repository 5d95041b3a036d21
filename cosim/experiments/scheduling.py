"""Getting a plan's missing jobs done, each run after the training that it needs."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any

from cosim.checkpoints import WEIGHTS
from cosim.experiments.jobs import Failure, Job
from cosim.experiments.planning import Cell
from cosim.experiments.store import Store
from cosim.experiments.workers import Workers


class Backlog:
    """The jobs of these cells whose results the store lacks."""

    def __init__(self, cells: list[Cell], store: Store) -> None:
        self._store = store
        trainings = {cell.training.key: cell.training for cell in cells if cell.training}
        runs = {cell.run.key: cell for cell in cells}
        self._trainings = {key: job for key, job in trainings.items() if not store.training(key)}
        self._cells = [cell for key, cell in runs.items() if store.summary(key) is None]
        self.jobs = [*self._trainings.values(), *(cell.run for cell in self._cells)]
        self.kept = len(trainings) + len(runs) - len(self.jobs)
        """The number of jobs that were finished before."""
        self.errors: dict[str, str] = {}
        """Why jobs failed, by key."""

    def work_off(self, workers: Workers, show: Callable[[int, str], None]) -> None:
        """Do every job, and store each result as it comes."""
        ready: deque[tuple[Job, Job | None]] = deque((job, None) for job in self._trainings.values())
        waiting: dict[str, list[tuple[Job, Job | None]]] = {key: [] for key in self._trainings}
        for cell in self._cells:
            waiting.get(cell.training.key if cell.training else "", ready).append((cell.run, cell.training))
        done = 0
        show(done, "Training" if self._trainings else "Running")
        for job, result in self._results(workers, ready):
            done += 1
            if isinstance(result, Failure):
                self.errors[job.key] = result.message
                self._store.drop_unfinished(job.key)
                for run, _ in waiting.pop(job.key, []):
                    self.errors[run.key], done = f"Its training failed: {result.message}", done + 1
            elif job.order:
                self._store.add_training(job.key, result)
                ready.extend(waiting.pop(job.key))
            else:
                self._store.add_summary(job.key, result)
            show(done, ("Training" if waiting else "Running") + (f", {len(self.errors)} failed" if self.errors else ""))

    def _results(self, workers: Workers, ready: deque[tuple[Job, Job | None]]) -> Iterator[tuple[Job, Any]]:
        running: dict[Future[Any], Job] = {}
        while ready or running:
            while ready and len(running) < workers.slots:
                job, training = ready.popleft()
                folder = training and self._store.training(training.key)
                running[workers.submit(job, (folder / WEIGHTS).read_bytes() if folder else None)] = job
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                try:
                    result = future.result()
                except Exception as error:
                    first_line = str(error).partition("\n")[0]
                    result = Failure(f"Its worker crashed or was lost ({type(error).__name__}: {first_line:.200}).")
                yield running.pop(future), result
