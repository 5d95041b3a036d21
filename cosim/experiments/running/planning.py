"""From a sweep to the trainings and runs that it needs, each with a key that changes when its result could."""

import itertools
import json
import shlex
from collections.abc import Callable, Sequence
from functools import cache, reduce
from pathlib import Path
from typing import NamedTuple

from cosim.envs.episodes import TRAFFIC_SEEDS
from cosim.errors import CosimError
from cosim.experiments.reading.grid import GridPoint
from cosim.experiments.reading.sweep_file import Member, Sweep, Training
from cosim.experiments.running.fingerprint import SIMULATOR
from cosim.experiments.running.jobs import Failure, Job, TrainingOrder
from cosim.experiments.running.user_files import digest, user_files
from cosim.experiments.running.workers import Workers
from cosim.scenario.agent_entries import agent_class, label_and_use, resolve_agents
from cosim.scenario.effects import objections, refuse
from cosim.scenario.files import anchored, split_code
from cosim.scenario.loading import SHIPPED_SCENARIOS, Draft, draft_scenario, scenario_name
from cosim.scenario.schema import Scenario
from cosim.scenario.yaml_files import Keys, Place, did_you_mean, dump
from cosim.training.checkpoints import shipped_weights
from cosim_agents.agent import Learner
from cosim_maps.files import content_hash

MAX_CELLS = 200_000


class Cell(NamedTuple):
    """One row of the results."""

    study: str
    point: str
    agent: str
    weights: str
    """`shipped`, `given`, `trained`, or empty for an agent that does not learn."""
    run: Job
    training: Job | None


def plan(
    sweep: Sweep, folder: Path, workers: Workers, meanwhile: Callable[[], None], only_axes_must_act: bool
) -> list[Cell]:
    """Every cell, with every scenario checked. Relative paths start from `folder`.

    The user's agents are loaded by `workers`, and `meanwhile` is called before each wait for them.
    A setting that the user gave must act in some cell, and a grid's in some cell of its own study.
    """
    planner = _Planner(sweep, folder, workers, meanwhile)
    entries = [(name, label) for name in sweep.studies for label in sweep.agents_in(name)]
    runs = 0
    for name, label in entries:
        study = sweep.studies[name]
        (first,) = study.points({key: axis.values[0] for key, axis in study.grid.items()})
        runs += study.size * len(sweep.seeds_in(name)) * len(planner.entry(name, first, label).trainings)
        if runs > MAX_CELLS:
            raise CosimError(f"This sweep has more than the limit of {MAX_CELLS:,} runs. Split it.")
    cells = []
    for name, label in entries:
        for point in sweep.studies[name].points():
            job, weights, trainings = planner.entry(name, point, label)
            for training, seed in itertools.product(trainings, sweep.seeds_in(name)):
                run = job._replace(key=digest(job.key, seed, training and training.key), seed=seed)
                cells.append(Cell(name, point.name, label, weights, run, training))
    for key, (taken, settings) in planner.shared_keys.items():
        if not taken:
            raise CosimError(f"No agent has the setting in `{key}`. {did_you_mean(key.split('.')[1], settings)}")
    refuse(reason for (study, _), reason in planner.objections.items() if study or not only_axes_must_act)
    return cells


class _Setup(NamedTuple):
    """A checked scenario, as a job without a seed."""

    job: Job
    episodes: int | None
    """How long the compared agent trains by default; None if it does not learn."""
    objections: dict[Place, str]
    changes: Keys

    @property
    def entry(self) -> Keys:
        return self.job.scenario["agents"][self.job.label]


class _Entry(NamedTuple):
    """An agent at a point: the job that each seed repeats, once after each of the trainings."""

    job: Job
    weights: str
    trainings: Sequence[Job | None]


class _Planner:
    def __init__(self, sweep: Sweep, folder: Path, workers: Workers, meanwhile: Callable[[], None]) -> None:
        self._sweep, self._folder, self._workers, self._meanwhile = sweep, folder, workers, meanwhile
        self._checked = cache(self._check)
        self.shared_keys: dict[str, tuple[bool, list[str]]] = {}
        """For each `agent.KEY`, whether some agent has it, and the settings of those that do not."""
        self.objections: dict[tuple[str, Place], str] = {}
        """Why each setting has acted in no cell yet, or empty text. Those of a grid are under its study's name."""

    def entry(self, name: str, point: GridPoint, label: str) -> _Entry:
        try:
            return self._entry(name, point, label)
        except CosimError as error:
            study = f"study {name}" if len(self._sweep.studies) > 1 else ""
            raise CosimError(f"{', '.join(filter(None, [label, study, point.name]))}: {error}") from error

    def _entry(self, name: str, point: GridPoint, label: str) -> _Entry:
        sweep, study, contender = self._sweep, self._sweep.studies[name], self._sweep.agents[label]
        source = study.scenario or sweep.scenario
        setup = self._setup(source, label, [study.set, point.keys])
        self._note(setup, name)
        weights = ""
        trainings: Sequence[Job | None] = [None]
        if setup.episodes is not None:
            weights = "given" if setup.entry["weights"] else "shipped"
            training = sweep.training_of(name, label)
            if training and (weights == "shipped" or contender.training):
                layers = [study.set, training.set, point.keys] if study.retrains else [training.set]
                training_setup = self._setup(source := training.scenario or source, label, layers)
                self._note(training_setup, name)
                weights, trainings = "trained", self._trainings(source, training_setup, training)
        return _Entry(setup.job._replace(key=self._content(setup.job, weights == "trained")), weights, trainings)

    def _note(self, setup: _Setup, study: str) -> None:
        axes = self._sweep.studies[study].axis_keys
        for place, reason in setup.objections.items():
            dotted = ".".join(map(str, place)) + "."
            on_axis = any(dotted.startswith(f"{key}.") or key.startswith(dotted) for key in axes)
            scope = study if on_axis else "", place
            self.objections[scope] = self.objections.get(scope, reason) and reason

    def _trainings(self, source: str | Keys, setup: _Setup, training: Training) -> list[Job]:
        episodes = setup.episodes or 0 if training.episodes is None else training.episodes
        traffic_seeds = training.traffic_seeds or TRAFFIC_SEEDS
        words = ["cosim", "train", scenario_name(source), "--agent", Path(setup.entry["use"]).name]
        words += ["--episodes", str(episodes), "--traffic-seeds", str(traffic_seeds)]
        for key, value in setup.changes.items():
            shown = Path(value).name if isinstance(value, str) else dump(value, inline=True)
            words += ["--set", f"{key.replace(f'agents.{setup.job.label}.', 'agent.')}={shown}"]
        content = self._content(setup.job, trained=True)
        return [
            setup.job._replace(
                key=digest(content, seed, episodes, traffic_seeds),
                seed=seed,
                order=TrainingOrder(episodes, traffic_seeds, shlex.join([*words, "--seed", str(seed)])),
            )
            for seed in training.seeds
        ]

    def _content(self, job: Job, trained: bool) -> str:
        """A hash of all that the result depends on, but for the seed."""
        variant = job.scenario["shipped_weights"]
        shipped = [
            shipped_weights(Path(entry["use"]).name, variant)
            for label, entry in job.scenario["agents"].items()
            if not entry["weights"] and not (trained and label == job.label)
        ]
        return digest(SIMULATOR, job.files.fingerprint, content_hash(*filter(Path.is_file, shipped)))

    def _setup(self, source: str | Keys, label: str, layers: list[Keys]) -> _Setup:
        contender = self._sweep.agents[label]
        slot, choice, own = self._member(contender, label)
        choices: list[str] = []
        for number, companion in enumerate(contender.companions):
            _, other, settings = self._member(companion, "", taken=slot, spare=f"{slot}-{number + 2}")
            choices, own = [*choices, other], settings | own
        changes: Keys = {}
        for layer in (self._sweep.set, own, contender.set, *layers):
            for written, value in layer.items():
                key = written if layer is own else self._key_for(label, slot, written, source, choice)
                if key is not None:
                    changes.pop(key, None)  # so that it also wins over a later key that holds it
                    changes[key] = self._anchored(key, value)
        return _Setup(*self._checked(json.dumps([source, [*choices, choice], changes, slot])), changes)

    def _member(self, member: Member, label: str, taken: str = "", spare: str = "") -> tuple[str, str, Keys]:
        """Its label in the scenario, its `--agent` text, and its settings as keys."""
        slot, use = label_and_use(member.use or label)
        slot = spare if slot == taken else slot.replace(".", "_").replace("=", "_")
        settings = dict(member.model_extra or {})
        if split_code((parts := use.partition("@"))[0]) and parts[2]:
            use, settings["weights"] = parts[0], parts[2]
        use = str(self._anchored("agents.any.use", use))
        return slot, f"{slot}={use}", {f"agents.{slot}.{key}": value for key, value in settings.items()}

    def _key_for(self, label: str, slot: str, key: str, source: str | Keys, choice: str) -> str | None:
        """A key as this label's scenario needs it, or None if it is for other agents."""
        if key == "seed":
            raise CosimError("An experiment's seeds are in `seeds`, not in the key `seed`.")
        if key.startswith("agent."):
            settings = list(self._checked(json.dumps([source, [choice], {}, slot]))[0].scenario["agents"][slot])
            has = key.split(".")[1] in settings
            taken, others = self.shared_keys.get(key, (False, []))
            self.shared_keys[key] = taken or has, list(dict.fromkeys(others + settings))
            return f"agents.{slot}.{key.removeprefix('agent.')}" if has else None
        owners = [each for each in self._sweep.agents if key.startswith(f"agents.{each}.")]
        if not owners:
            return key
        return f"agents.{slot}.{key.removeprefix(f'agents.{label}.')}" if max(owners, key=len) == label else None

    def _anchored(self, key: str, value: object) -> object:
        parts = key.split(".")
        nested: Keys = {parts[-1]: value}
        for part in reversed(parts[:-1]):
            nested = {part: nested}
        return reduce(dict.__getitem__, parts, anchored(nested, self._folder))

    def _check(self, arguments: str) -> tuple[Job, int | None, dict[Place, str]]:
        """The first three parts of a `_Setup`. The arguments are JSON, so that they can be cached."""
        source, choices, changes, slot = json.loads(arguments)
        if isinstance(source, dict):
            source = anchored(source, self._folder)
        elif source not in SHIPPED_SCENARIOS and (Path(source).suffix or (self._folder / source).exists()):
            source = self._folder / Path(source).expanduser()
        draft = draft_scenario(source, choices, {"seed": 0} | changes)
        code = user_files({"agents": {label: {"use": entry.use} for label, entry in draft.scenario.agents.items()}})
        if loading := code.roots and self._workers.call(code, _loaded, draft, slot):
            self._meanwhile()
        answer = self._workers.result(loading) if loading else _loaded(draft, slot)
        if isinstance(answer, Failure):
            raise CosimError(answer.message)
        checked, episodes = answer
        scenario = checked.model_dump(mode="json") | {"description": ""}
        job = Job("", scenario, user_files(scenario), slot, 0, SIMULATOR)
        return job, episodes, objections(checked, draft.choices, draft.origins)


def _loaded(draft: Draft, slot: str) -> tuple[Scenario, int | None]:
    """What only the agents' code can tell: their settings, and the compared one's `episodes`."""
    scenario = resolve_agents(draft.scenario, draft.origins)
    if slot not in scenario.agents:
        raise CosimError(f"The agent {slot} takes no decision in this scenario.")
    agent = agent_class(str(scenario.agents[slot].use))
    return scenario, agent.episodes if issubclass(agent, Learner) else None
