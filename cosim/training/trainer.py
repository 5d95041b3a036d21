"""Training one learner in a scenario, while its other agents stay as they are."""

from __future__ import annotations

import os
import shlex
import shutil
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, nullcontext, suppress
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from filelock import FileLock, Timeout

from cosim.envs.episodes import TRAFFIC_SEEDS, preferring_replay, training_seeds
from cosim.errors import CosimError
from cosim.folders import uninterrupted, unused_folder, write_atomically, writing
from cosim.loop.simulation import Simulation
from cosim.loop.team import check_fit, fit_of, new_agent
from cosim.loop.world import World
from cosim.plugins import blaming, handed_to
from cosim.progress import progress_bar
from cosim.report_file import PAGE, is_report
from cosim.scenario.agent_entries import AgentChoice, label_and_use
from cosim.scenario.files import plain, with_files
from cosim.scenario.loading import ScenarioSource, load_scenario
from cosim.scenario.schema import Scenario
from cosim.scenario.stored import read_scenario_file
from cosim.scenario.yaml_files import Keys, dump, validated
from cosim.traces.run_folder import SCENARIO
from cosim.training import checkpoints
from cosim.training.curves import CURVES, Curves, curves_figure
from cosim.training.grounds import TrainingGrounds
from cosim_agents.agent import Arrays, Learner
from cosim_agents.catalogue import SHIPPED
from cosim_maps.interrupts import ending_cleanly

SECONDS_PER_CHECKPOINT = 10
_LOCK = ".lock"
_CURVES = (
    "total_reward",
    "mean_response_s",
    "mean_cost_s",
    "mean_objective",
    "success_rate",
    "mean_energy_j",
    "mean_load",
)
_SLOT_CURVES = ("ltt", "delay_slots", "jitter_slots", "media_delivery_ratio")


def train(
    scenario: ScenarioSource,
    *,
    agent: AgentChoice,
    out: str | Path,
    episodes: int | None = None,
    resume: bool = False,
    device: str = "cpu",
    traffic_seeds: int = TRAFFIC_SEEDS,
    map: str | Path | None = None,
    seed: int | None = None,
    steps: int | None = None,
    set: Mapping[str, object] | None = None,
    progress: bool = False,
) -> pd.DataFrame:
    """Train a learner into a folder, which then serves as an agent. The scenario's other agents stay as they are.

    Each episode is a run with new tasks and fading. Its seeds are never those of an evaluation.

    | in the folder | holds |
    |---|---|
    | `weights.safetensors` | what the learner needs in order to act, with its settings and the command |
    | `training.safetensors` | what resuming needs. It is renewed between episodes, at most every 10 s |
    | `scenario.yaml` | every setting of the training |
    | `curves.csv`, `curves.png` | the learning curves, with a row for each episode |
    | `tensorboard/` | the same curves, if the `tensorboard` extra is installed |

    Args:
        scenario: The name of a shipped scenario, a YAML file, a dict with the keys of such a file, or a `Scenario`.
        agent: The learner: a shipped name, a subclass of `Learner` or an instance, or `"file.py:Class"`. A folder from
            an earlier training gives the weights to start from.
        out: A folder that is new or empty, or the one to resume.
        episodes: The number of episodes, counted from the very start. By default it is the learner's own number. 0
            saves the untrained networks.
        resume: Whether to go on from the last checkpoint in `out`.
        device: Where torch keeps the networks, such as "cpu" or "cuda".
        traffic_seeds: The number of recordings of traffic that the episodes draw on.
        map: Replaces the scenario's map. It is a shipped name, an OpenStreetMap or GraphML file, a folder from
            `import_map`, or SUMO's `.net.xml` or `.sumocfg`.
        seed: The training's seed, for the first weights and the episodes. By default it is the scenario's.
        steps: The number of steps in an episode. By default it is the scenario's.
        set: Changes any other keys, as in `{"traffic.vehicles": 100}`. `agent.KEY` changes a setting of the learner.
        progress: Whether to show a progress bar.

    Returns:
        The learning curves, with a row for each episode.
    """
    checked = load_scenario(scenario, map=map, agent=agent, seed=seed, steps=steps, set=set)
    (label, use), folder = label_and_use(agent), Path(out).expanduser()
    if str(folder) in SHIPPED:
        raise CosimError(f"`--agent {folder}` means the shipped agent, so the folder needs another name.")
    name = Path(scenario).name if isinstance(scenario, str | Path) else "SCENARIO"
    words = ["cosim", "train", name, "--agent", Path(use).name]
    options = {"map": map and _short(map), "seed": seed, "steps": steps, "episodes": episodes}
    options["traffic-seeds"] = None if traffic_seeds == TRAFFIC_SEEDS else traffic_seeds
    words += [word for name, value in options.items() if value is not None for word in (f"--{name}", str(value))]
    words += [
        word
        for key, value in (set or {}).items()
        for word in ("--set", f"{key}={dump(_short(plain(value)), inline=True)}")
    ]
    trainer = Trainer(checked, label, episodes, device, traffic_seeds, shlex.join(words))
    with (
        ending_cleanly(),
        _renewing_page(folder),
        progress_bar("Recording traffic", trainer.episodes, progress) as show,
        writing(folder),
    ):
        curves = trainer.train(folder, resume, show, tensorboard=bool(find_spec("tensorboard")))
        if len(curves):
            curves_figure(curves, label).savefig(folder / "curves.png", dpi=150)
    return curves


def _short(value: object) -> object:
    """A value for the checkpoint's record of its command, without the folders of this machine."""
    if isinstance(value, dict):
        return {key: _short(each) for key, each in value.items()}
    return Path(value).name if isinstance(value, str | Path) else value


def _adopt_newer_settings(before: Keys, stored: Keys, now: Keys) -> None:
    """A training stores every setting, so those that it lacks did not exist yet, and may have any value `now`."""
    for key in before.keys() & now.keys():
        if key not in stored:
            before[key] = now[key]
        elif all(isinstance(each[key], dict) for each in (before, stored, now)):
            _adopt_newer_settings(before[key], stored[key], now[key])


def _changed_keys(before: Keys, now: Keys) -> list[str]:
    """Where two scenarios differ. A file that has left its place, as in a moved project, is known by its name."""
    moved: set[str] = set()

    def known_as(path: str) -> str:
        if not Path(path).exists():
            moved.add(Path(path).name)
        return Path(path).name if Path(path).name in moved else path

    before, now = with_files(before, known_as), with_files(now, known_as)
    return [key for key in before if before[key] != now[key]]


@contextmanager
def _removed_if_fruitless(folder: Path) -> Iterator[None]:
    """A new training that fails before its first weights leaves its folder empty, for the next try."""
    try:
        yield
    finally:
        if not (folder / checkpoints.WEIGHTS).exists():
            shutil.rmtree(folder / "tensorboard", ignore_errors=True)
            for name in (SCENARIO, CURVES, _LOCK):
                (folder / name).unlink(missing_ok=True)


class Trainer:
    """Trains the agent that has this label in a checked scenario."""

    def __init__(
        self,
        scenario: Scenario,
        label: str,
        episodes: int | None = None,
        device: str = "cpu",
        traffic_seeds: int = TRAFFIC_SEEDS,
        command: str = "",
    ) -> None:
        if label not in scenario.agents:
            raise CosimError(f"The agent {label} takes no decision in this scenario, so it has nothing to learn.")
        self._scenario, self._label, self._entry = scenario, label, scenario.agents[label]
        self._device, self._traffic_seeds, self._command = device, traffic_seeds, command
        world = World(preferring_replay(scenario))
        learner = new_agent(label, self._entry, world.system)
        if not isinstance(learner, Learner):
            raise CosimError(f"The agent {label} does not learn. Choose one that does, or subclass cosim.Learner.")
        self._learner, learner.training = learner, True
        self.episodes: int = learner.episodes if episodes is None else episodes
        if not isinstance(self.episodes, int | np.integer) or self.episodes < 0:
            raise CosimError("Training needs a whole number of episodes, 0 or more.")
        if not isinstance(learner.repeats, int | np.integer) or learner.repeats < 1:
            raise CosimError(f"The `repeats` of the agent {label} must be a whole number, 1 or more.")
        if command and episodes is None:  # the report tells an unfinished training by it
            self._command += f" --episodes {self.episodes}"
        self._grounds = TrainingGrounds(world, label, learner)

    def train(
        self, folder: Path, resume: bool, show: Callable[[int, str], None] = lambda *_: None, tensorboard: bool = False
    ) -> pd.DataFrame:
        """Train up to `episodes`, with a checkpoint every few seconds, and return the curves."""
        resume = resume and (folder / SCENARIO).exists()
        if not resume:
            if (folder / checkpoints.TRAINING_STATE).exists():
                raise CosimError(f"{folder} already holds a training. Add --resume, or choose another folder.")
            unused_folder(folder, "training")
        with blaming(f"Building the agent {self._label} on the device {self._device}"):
            self._learner.build(self._scenario.seed, self._device)
        if "torch" in sys.modules and "OMP_NUM_THREADS" not in os.environ:
            sys.modules["torch"].set_num_threads(1)  # networks this small are slower on several
        folder.mkdir(parents=True, exist_ok=True)
        try:
            with FileLock(folder / _LOCK, timeout=0), _removed_if_fruitless(folder) if not resume else nullcontext():
                kept = self._restore(folder) if resume else self._begin(folder)
                with closing(Curves(folder, kept, tensorboard)) as curves:
                    return self._train(folder, curves, show)
        except Timeout:
            raise CosimError(f"Another training is writing into {folder}.") from None

    def _begin(self, folder: Path) -> int:
        if (folder / checkpoints.TRAINING_STATE).exists():  # from one that started together with this one
            raise CosimError(f"Another training has written into {folder}. Choose another folder.")
        if self._entry.weights:
            self._load(self._entry.weights / checkpoints.WEIGHTS, self._learner.load)
        self._note_scenario(folder)
        return 0

    def _note_scenario(self, folder: Path) -> None:
        write_atomically(folder / SCENARIO, dump(self._scenario.model_dump(mode="json")))
        if self._entry.use not in SHIPPED:
            checkpoints.note_trained(str(self._entry.use))

    def _restore(self, folder: Path) -> int:
        stored, origins = read_scenario_file(folder / SCENARIO)
        self._refuse_former_name(folder, stored)
        before, now = (each.model_dump(mode="json") for each in (validated(Scenario, stored, origins), self._scenario))
        _adopt_newer_settings(before, stored, now)
        before["tables"] = now["tables"]  # training writes none
        if changed := _changed_keys(before, now):
            raise CosimError(
                f"{folder} was trained with other settings for {', '.join(changed)}. "
                f"To go on with those, give {folder / SCENARIO} as the scenario."
            )
        if not (folder / checkpoints.TRAINING_STATE).exists():
            return self._begin(folder)
        card = self._load(folder / checkpoints.TRAINING_STATE, self._learner.load_training)
        if card.traffic_seeds != self._traffic_seeds:
            raise CosimError(f"{folder} was trained with --traffic-seeds {card.traffic_seeds}.")
        return card.episodes

    def _refuse_former_name(self, folder: Path, stored: Keys) -> None:
        card = checkpoints.stored_card(folder) if (folder / checkpoints.WEIGHTS).exists() else None
        if card and card.agent == self._entry.use != (today := card.as_today().agent):
            agent = today if today in stored["agents"] else f"{self._label}={today}"
            words = ["cosim", "train", str(folder / SCENARIO), "--agent", agent, "--out", str(folder), "--resume"]
            words += ["--traffic-seeds", str(card.traffic_seeds)] * (card.traffic_seeds != TRAFFIC_SEEDS)
            raise CosimError(
                f"{folder} was trained when {card.agent} was the name of today's {today}. "
                f"Go on with: {shlex.join(words)}"
            )

    def _load(self, file: Path, load: Callable[[Arrays], None]) -> checkpoints.Card:
        arrays, card = checkpoints.read_checkpoint(file)
        with blaming(f"Loading {file} into the agent {self._label}"):
            check_fit(self._label, card.fit, fit_of(self._learner))
            load(arrays)
        return card

    def _train(self, folder: Path, curves: Curves, show: Callable[[int, str], None]) -> pd.DataFrame:
        saved_s = time.monotonic()
        try:
            for episode in range(len(curves.rows), self.episodes):
                curves.add(self._episode(episode))
                show(episode + 1, f"Training, reward {curves.recent('total_reward'):.4g}")
                if time.monotonic() - saved_s > SECONDS_PER_CHECKPOINT:
                    self._save(folder, curves)
                    saved_s = time.monotonic()
            self._save(folder, curves)
        except BaseException as error:
            if (folder / checkpoints.TRAINING_STATE).exists():
                error.add_note("The same command with --resume goes on from the last checkpoint.")
            raise
        return curves.table()

    def _episode(self, episode: int) -> dict[str, float]:
        began_s, learner = time.perf_counter(), self._learner
        learner.progress = episode / self.episodes
        figures = defaultdict(list)
        draw = episode // learner.repeats
        seeds = training_seeds(self._scenario.seed, draw, self._traffic_seeds)
        with Simulation(*self._grounds.of(draw), *seeds) as simulation:
            while not simulation.finished:
                with uninterrupted(), blaming(f"In episode {episode + 1}, the agent {self._label}"):
                    result = simulation.run_step()
                    learned = learner.learn(handed_to(learner, result))
                    if not isinstance(learned, Mapping | None):
                        raise TypeError(f"`learn` must return a dict of figures or None, not {learned!r:.60}")
                    for name, value in (learned or {}).items():
                        figures[name].append(float(value))
        summary = simulation.scorer.summary()
        own = {name: float(np.mean(values)) for name, values in figures.items()}
        measured = {name: summary[name] for name in (*_CURVES, *_SLOT_CURVES) if name in summary} | summary["metrics"]
        if taken := own.keys() & {"episode", "wall_s", *measured}:
            raise CosimError(f"The curves already have a column `{taken.pop()}`. Let `learn` give it another name.")
        return {"episode": episode + 1, **measured, **own, "wall_s": time.perf_counter() - began_s}

    def _save(self, folder: Path, curves: Curves) -> None:
        learner = self._learner
        with blaming(f"Saving the agent {self._label}"):
            weights, state, fit = learner.save(), learner.save_training(), fit_of(learner)
            if broken := [name for name, array in weights.items() if not np.isfinite(np.asarray(array, float)).all()]:
                raise CosimError(f"Training diverged: `{broken[0]}` is not finite. Try a lower learning rate.")
        settings, episodes = self._entry.model_extra or {}, len(curves.rows)
        card = checkpoints.Card(
            agent=str(self._entry.use),
            settings=settings,
            fit=fit,
            episodes=episodes,
            traffic_seeds=self._traffic_seeds,
            command=self._command,
        )
        with uninterrupted():  # the curves go first: they may run ahead of the checkpoint, but never behind
            curves.save()
            self._note_scenario(folder)  # after a resume, its format changes together with that of the cards
            checkpoints.write_checkpoint(folder / checkpoints.WEIGHTS, weights, card)
            checkpoints.write_checkpoint(folder / checkpoints.TRAINING_STATE, state, card)


@contextmanager
def _renewing_page(folder: Path) -> Iterator[None]:
    """If `folder` has a page, it is written anew after this work, also if the work was cut short."""
    try:
        yield
    finally:
        if is_report(folder / PAGE):
            from cosim.reporting import report

            with suppress(CosimError):  # it would hide what went wrong with the work itself
                report(folder)
