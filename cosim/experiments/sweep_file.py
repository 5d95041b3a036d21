"""Everything that a sweep file can say."""

import itertools
import math
from collections.abc import Mapping
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, PositiveFloat, model_validator

from cosim.scenario.schema import MAX_SEED
from cosim.scenario.yaml_files import dump
from cosim_network.settings import Settings

MAX_SEEDS = 10_000
MAX_POINTS = 10_000


def _seed_list(seeds: Any) -> Any:
    if isinstance(seeds, int) and not 1 <= seeds <= MAX_SEEDS:
        raise ValueError(f"the number of seeds must be from 1 to {MAX_SEEDS:,}")
    return list(range(seeds)) if isinstance(seeds, int) else seeds


def _distinct(values: list[Any]) -> list[Any]:
    if len(set(map(as_text, values))) < len(values):
        raise ValueError("a value is given twice")
    return values


def _listed(value: Any) -> Any:
    return value if value is None or isinstance(value, list) else [value]


def as_text(value: Any) -> str:
    """A value as points and figures show it. Equal numbers give equal text."""
    if isinstance(value, int | float) and not isinstance(value, bool):
        return dump(float(value), inline=True).removesuffix(".0")
    return value if isinstance(value, str) else dump(value, inline=True)


Seed = Annotated[int, Field(ge=0, le=MAX_SEED)]
Seeds = Annotated[list[Seed], Field(min_length=1), BeforeValidator(_seed_list), AfterValidator(_distinct)]
Names = Annotated[list[str], Field(min_length=1), BeforeValidator(_listed), AfterValidator(_distinct)]
Keys = dict[str, Any]
"""Dotted keys of a scenario, with their values."""


class _Section(Settings):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _may_be_short(cls, data: Any) -> Any:
        return {} if data is None else cls._in_full(data)

    @classmethod
    def _in_full(cls, data: Any) -> Any:
        return data


class Training(_Section):
    """How learners are trained."""

    seeds: Seeds = [0, 1, 2]
    episodes: int | None = Field(None, ge=0)
    traffic_seeds: int | None = Field(None, ge=1)
    scenario: str | Keys | None = None
    set: Keys = {}


class Member(_Section):
    """An agent. Any other key is one of its settings."""

    model_config = ConfigDict(extra="allow")

    use: str | None = None

    @classmethod
    def _in_full(cls, data: Any) -> Any:
        return {"use": data} if isinstance(data, str) else data


class Contender(Member):
    """An agent that is compared, with what goes with it."""

    companions: Annotated[list[Member], BeforeValidator(_listed)] = Field([], alias="with")
    set: Keys = {}
    training: Training | None = None


class Axis(_Section):
    """Values of the key that is the axis's name, or else of the keys in `set`."""

    values: Annotated[list[Any], Field(min_length=1), AfterValidator(_distinct)]
    set: dict[str, list[Any]] = {}
    label: str | None = None
    unit: str | None = None
    log: bool = False

    @classmethod
    def _in_full(cls, data: Any) -> Any:
        return data if isinstance(data, dict) else {"values": data}

    @model_validator(mode="after")
    def _move_together(self) -> Self:
        for key, values in self.set.items():
            if len(values) != len(self.values):
                raise ValueError(f"`{key}` has {len(values)} values, but the axis has {len(self.values)}")
        if self.log and not (self.is_numeric and min(self.values) > 0):
            raise ValueError("a logarithmic axis needs numbers above 0")
        return self

    @property
    def is_numeric(self) -> bool:
        return all(type(value) in (int, float) for value in self.values)


class GridPoint(NamedTuple):
    """One combination of a study's axes."""

    at: dict[str, Any]
    """Each axis's value."""
    keys: Keys

    @property
    def name(self) -> str:
        return ", ".join(f"{axis}={as_text(value)}" for axis, value in self.at.items())


class Study(_Section):
    """Agents at every point of a grid."""

    scenario: str | Keys | None = None
    set: Keys = {}
    seeds: Seeds | None = None
    agents: Names | None = None
    grid: dict[str, Axis] = {}
    training: Training | None = None
    retrain: bool | None = None

    @model_validator(mode="after")
    def _is_bounded(self) -> Self:
        if math.prod(len(axis.values) for axis in self.grid.values()) > MAX_POINTS:
            raise ValueError(f"the grid has more than the limit of {MAX_POINTS:,} points")
        return self

    @property
    def retrains(self) -> bool:
        """Whether learners are trained anew at each point."""
        keys = [*self.set, *(key for name, axis in self.grid.items() for key in axis.set or [name])]
        return any(key.startswith(("agent.", "agents.")) for key in keys) if self.retrain is None else self.retrain

    def points(self, at: Mapping[str, Any] | None = None) -> list[GridPoint]:
        """The grid's points, or those of them that `at` keeps."""
        kept = {name: self.positions(name, at or {}) for name in self.grid}
        points = []
        for positions in itertools.product(*kept.values()):
            point = GridPoint({}, {})
            for (name, axis), position in zip(self.grid.items(), positions, strict=True):
                point.at[name] = axis.values[position]
                point.keys.update({key: values[position] for key, values in (axis.set or {name: axis.values}).items()})
            points.append(point)
        return points

    def positions(self, axis: str, at: Mapping[str, Any]) -> list[int]:
        """The positions on an axis that `at` keeps; none if it asks for a value that is not there."""
        values = list(map(as_text, self.grid[axis].values))
        if axis not in at:
            return list(range(len(values)))
        one = as_text(at[axis]) in values or not isinstance(at[axis], list)
        wanted = set(map(as_text, [at[axis]] if one else at[axis]))
        return sorted(map(values.index, wanted)) if wanted <= set(values) else []


class FigureSpec(_Section):
    """A figure, with a panel for each metric."""

    study: str | None = None
    metric: Names
    kind: Literal["lines", "bars", "curves"] | None = None
    agents: Names | None = None
    at: dict[str, Any] = {}
    x: str | None = None
    title: str = ""
    log: bool = False


Relation = Literal[
    "lower", "higher", "lowest", "highest", "lowest_at", "highest_at",
    "slower_growth", "rising", "falling", "near", "flat", "within",
]  # fmt: skip


class Claim(_Section):
    """A statement that the results can bear out or refute."""

    text: str
    study: str | None = None
    metric: str
    agent: str
    relation: Relation = Field(alias="is")
    than: Names | None = None
    at: dict[str, Any] = {}
    paper: Any = None
    tolerance: PositiveFloat | None = None
    """In percent."""

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        relation, is_number = self.relation, type(self.paper) in (int, float)
        if relation in ("lower", "higher", "within") and len(self.than or ()) != 1:
            raise ValueError(f"`is: {relation}` needs one agent in `than`")
        if relation in ("lowest_at", "highest_at", "near") and self.paper is None:
            raise ValueError(f"`is: {relation}` needs the value in `paper`")
        if relation in ("lower", "higher", "near") and self.paper is not None and not is_number:
            raise ValueError(f"`paper` must be a plain number, not {self.paper!r}")
        if self.agent in (self.than or ()):
            raise ValueError("an agent cannot be compared with itself")
        return self


class Sweep(_Section):
    """A whole sweep file."""

    title: str = ""
    scenario: str | Keys
    set: Keys = {}
    seeds: Seeds = [0, 1, 2, 3, 4]
    training: Training | None = None
    agents: dict[str, Contender] = Field(min_length=1)
    studies: dict[str, Study] = Field({"main": Study()}, min_length=1)
    metrics: dict[str, str] = {}
    figures: dict[str, FigureSpec] = {}
    claims: list[Claim] = []
    quick: Keys = {}

    def written(self) -> Keys:
        """What the file said, with its short forms spelt out."""
        return self.model_dump(mode="json", by_alias=True, exclude_unset=True)

    def agents_in(self, study: str) -> list[str]:
        """The labels that a study compares."""
        return self.studies[study].agents or list(self.agents)

    def study_of(self, part: FigureSpec | Claim) -> str:
        """The name of the study that a figure or claim is about."""
        return part.study or next(iter(self.studies))

    def training_of(self, study: str, label: str) -> Training | None:
        """The file's, the study's and the agent's `training`, laid over each other."""
        merged: Keys | None = None
        for level in (self, self.studies[study], self.agents[label]):
            if "training" in level.model_fields_set:
                own = level.training and level.training.model_dump(exclude_unset=True)
                merged = overlaid(merged, own)
        return None if merged is None else Training(**merged)


def overlaid(base: Any, changes: Any) -> Any:
    """`base` with `changes`: mappings merge, and anything else is replaced."""
    if not isinstance(base, dict) or not isinstance(changes, dict):
        return changes
    return base | {key: overlaid(base.get(key), value) for key, value in changes.items()}
