"""What a worker does: one run, or one training."""

import errno
import hashlib
import os
import pickle
import shutil
import tempfile
import threading
import traceback
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from cosim.cache import cache_dir
from cosim.envs.episodes import preferring_replay
from cosim.errors import CosimError
from cosim.experiments.running.fingerprint import SIMULATOR
from cosim.experiments.running.reloading import switch_code
from cosim.experiments.running.user_files import Code, UserFiles, digest
from cosim.folders import write_atomically
from cosim.plugins import GIVEN
from cosim.running import summary_of
from cosim.scenario.agent_entries import agent_class
from cosim.scenario.files import with_files
from cosim.scenario.schema import Scenario
from cosim.training.checkpoints import WEIGHTS
from cosim_agents.agent import Learner
from cosim_maps.files import content_hash

_one_at_a_time = threading.Lock()  # a Dask worker may have threads, but they share modules and would skew timings


class TrainingOrder(NamedTuple):
    episodes: int
    traffic_seeds: int
    command: str


class Job(NamedTuple):
    """A run or, with an `order`, a training. Equal keys give equal results."""

    key: str
    scenario: dict[str, Any]
    files: UserFiles
    label: str
    """Of the compared agent, in the scenario."""
    seed: int
    simulator: str
    order: TrainingOrder | None = None


class Parcel(NamedTuple):
    """A sweep's files by path, for workers that cannot see them."""

    key: str
    contents: dict[str, bytes]

    @classmethod
    def of(cls, files: Iterable[str]) -> "Parcel":
        contents = {file: Path(file).read_bytes() for file in sorted(files)}
        return cls(digest({file: hashlib.sha256(content).hexdigest() for file, content in contents.items()}), contents)


class Failure(NamedTuple):
    message: str


def perform(job: Job, weights: bytes | None, parcel: Parcel | None, unfinished: Path | None) -> Any:
    """A run's summary, a training's files by name, or a `Failure`.

    `weights` were trained for the compared agent. A training can resume in a folder under `unfinished`.
    Only a fault that would meet every other job too is raised.
    """
    if job.simulator != SIMULATOR:
        raise CosimError(
            f"The experiment began with {job.simulator}, but a worker has {SIMULATOR}. "
            "Install the same everywhere, and restart Python and any Dask workers after a change."
        )
    root, scratch = None, ""
    try:
        with _one_at_a_time, tempfile.TemporaryDirectory(prefix="cosim-") as scratch:
            root = _unpacked(parcel) if parcel else None
            scenario = _scenario(job, weights, root, Path(scratch))
            if job.order:
                result = _train(scenario, job.label, job.order, (unfinished or Path(scratch)) / job.key)
            else:
                result = summary_of(preferring_replay(scenario))
            for file, content in job.files.hashes.items():
                if content_hash(Path(_under(root, file))) != content:
                    raise CosimError(f"{file} changed while the experiment ran.")
            return result
    except (Exception, SystemExit) as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise CosimError(f"A worker's disk is full: {error}") from None
        if os.environ.get("COSIM_DEBUG"):
            traceback.print_exc()
        message = str(error) if isinstance(error, CosimError) else f"{type(error).__name__}: {error}"
        for folder in filter(None, (root, scratch)):  # so that equal faults read the same on every worker
            message = message.replace(str(folder), "")
        return Failure(message)


def _under(root: Path | None, path: str) -> str:
    return str(root.joinpath(*Path(path).parts[1:])) if root else path


def _unpacked(parcel: Parcel) -> Path:
    """A folder that mirrors the files' paths, so that they find each other as they do at home."""
    root = cache_dir().resolve() / "experiment-files" / parcel.key
    for path, content in parcel.contents.items():
        if not (file := Path(_under(root, path))).exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(file, content)
    return root


def _scenario(job: Job, weights: bytes | None, root: Path | None, scratch: Path) -> Scenario:
    code = [*job.files.code, *(given.code for given in job.files.given)]
    switch_code([Code(*(_under(root, path) for path in each)) for each in code], job.files.hashes)
    for given in job.files.given:
        GIVEN[f"{_under(root, given.code.file)}:{given.name}"] = pickle.loads(given.pickled)
    data: Any = with_files(job.scenario, lambda path: _under(root, path)) | {"seed": job.seed}
    if weights:
        (scratch / WEIGHTS).write_bytes(weights)
        data["agents"][job.label]["weights"] = scratch
    return Scenario.model_validate(data)


def _train(scenario: Scenario, label: str, order: TrainingOrder, folder: Path) -> dict[str, Any]:
    from cosim.traces.run_folder import SCENARIO
    from cosim.training.curves import CURVES
    from cosim.training.trainer import Trainer

    learner: Any = agent_class(str(scenario.agents[label].use))
    if learner.save_training is Learner.save_training:  # resuming from weights alone would change the result
        shutil.rmtree(folder, ignore_errors=True)
    trainer = Trainer(scenario, label, order.episodes, "cpu", order.traffic_seeds, order.command)
    try:
        trainer.train(folder, resume=True)
    except CosimError:  # the checkpoint may be what is wrong; a crash or a full disk leaves it to go on from
        shutil.rmtree(folder, ignore_errors=True)
        raise
    return {name: (folder / name).read_bytes() for name in (SCENARIO, CURVES, WEIGHTS)}
