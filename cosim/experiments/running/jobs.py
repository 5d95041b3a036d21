"""What a worker does: one run, or one training."""

import errno
import os
import shutil
import tempfile
import traceback
import warnings
from pathlib import Path
from typing import NamedTuple

from cosim.envs.episodes import preferring_replay
from cosim.errors import CosimError, CosimWarning
from cosim.experiments.running.fingerprint import SIMULATOR
from cosim.experiments.running.user_files import UserFiles
from cosim.running import summary_of
from cosim.scenario.agent_entries import agent_class
from cosim.scenario.files import plain
from cosim.scenario.schema import Scenario
from cosim.scenario.yaml_files import Keys
from cosim.traces.run_folder import SCENARIO, Summary
from cosim.training.checkpoints import WEIGHTS
from cosim_agents.agent import Learner
from cosim_maps.files import content_hash


class TrainingOrder(NamedTuple):
    episodes: int
    traffic_seeds: int
    command: str


class Job(NamedTuple):
    """A run or, with an `order`, a training. Equal keys give equal results."""

    key: str
    scenario: Keys
    files: UserFiles
    label: str
    """Of the compared agent, in the scenario."""
    seed: int
    simulator: str
    order: TrainingOrder | None = None


class Failure(NamedTuple):
    message: str
    notes: tuple[str, ...] = ()


class Success(NamedTuple):
    data: Summary | dict[str, bytes]
    """A run's summary, or a training's files by name."""
    notes: tuple[str, ...] = ()
    """What cosim warned of."""


Result = Success | Failure


def perform(job: Job, weights: bytes | None, unfinished: Path | None) -> Result:
    """Do a job, and keep cosim's warnings for the user, who may not see what a worker prints.

    `weights` were trained for the compared agent. A training can resume in a folder under `unfinished`.
    Only a fault that would meet every other job too is raised.
    """
    if job.simulator != SIMULATOR:
        raise CosimError(
            f"The experiment began with {job.simulator}, but a worker has {SIMULATOR}. "
            "Install the same everywhere, and restart Python and any Dask workers after a change."
        )
    with warnings.catch_warnings(record=True) as caught:
        result = _attempted(job, weights, unfinished)
    notes = [each for each in caught if issubclass(each.category, CosimWarning)]
    for each in caught:
        if each not in notes:
            warnings.showwarning(each.message, each.category, each.filename, each.lineno)
    return result._replace(notes=tuple(str(each.message) for each in notes))


def _attempted(job: Job, weights: bytes | None, unfinished: Path | None) -> Result:
    scratch = ""
    try:
        with tempfile.TemporaryDirectory(prefix="cosim-") as scratch:
            data = plain(job.scenario | {"seed": job.seed})
            if weights:
                Path(scratch, WEIGHTS).write_bytes(weights)
                data["agents"][job.label]["weights"] = scratch
            scenario = Scenario.model_validate(data)
            result: Summary | dict[str, bytes]
            if job.order:
                result = _train(scenario, job.label, job.order, (unfinished or Path(scratch)) / job.key)
            else:
                result = summary_of(preferring_replay(scenario))
            for file, content in job.files.hashes.items():
                if content_hash(Path(file)) != content:
                    raise CosimError(f"{file} changed while the experiment ran.")
            return Success(result)
    except (Exception, SystemExit) as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise CosimError(f"A worker's disk is full: {error}") from None
        if os.environ.get("COSIM_DEBUG"):
            traceback.print_exc()
        message = str(error) if isinstance(error, CosimError) else f"{type(error).__name__}: {error}"
        return Failure(message.replace(scratch, ""))  # so that equal faults read the same on every worker


def _train(scenario: Scenario, label: str, order: TrainingOrder, folder: Path) -> dict[str, bytes]:
    from cosim.training.curves import CURVES
    from cosim.training.trainer import Trainer

    learner = agent_class(str(scenario.agents[label].use))
    # Resuming from weights alone would change the result.
    if issubclass(learner, Learner) and learner.save_training is Learner.save_training:
        shutil.rmtree(folder, ignore_errors=True)
    trainer = Trainer(scenario, label, order.episodes, "cpu", order.traffic_seeds, order.command)
    try:
        trainer.train(folder, resume=True)
    except CosimError:  # the checkpoint may be what is wrong; a crash or a full disk leaves it to go on from
        shutil.rmtree(folder, ignore_errors=True)
        raise
    return {name: (folder / name).read_bytes() for name in (SCENARIO, CURVES, WEIGHTS)}
