"""Everything that a sweep file can say."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, PositiveFloat, model_validator

from cosim.experiments.reading.grid import MAX_POINTS, Axis, GridPoint, distinct, points_of
from cosim.scenario.schema import MAX_SEED
from cosim.scenario.yaml_files import Keys
from cosim_network.settings import Settings

MAX_SEEDS = 10_000


def _seed_list(seeds: Any) -> Any:
    if type(seeds) not in (int, list):
        raise ValueError(f"seeds are a number such as 5, or a list such as [3, 4], not {seeds!r:.60}")
    if not 1 <= (seeds if isinstance(seeds, int) else len(seeds)) <= MAX_SEEDS:
        raise ValueError(f"the number of seeds must be from 1 to {MAX_SEEDS:,}")
    return list(range(seeds)) if isinstance(seeds, int) else seeds


def _listed(value: Any) -> Any:
    return value if value is None or isinstance(value, list) else [value]


Seed = Annotated[int, Field(ge=0, le=MAX_SEED)]
Seeds = Annotated[list[Seed], BeforeValidator(_seed_list), AfterValidator(distinct)]
Names = Annotated[list[str], Field(min_length=1), BeforeValidator(_listed), AfterValidator(distinct)]


class _Section(Settings):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _may_be_short(cls, data: Any) -> Any:
        """A section whose lines are all commented out says nothing."""
        if isinstance(data, str) and "use" in cls.model_fields:
            return {"use": data}
        if not isinstance(data, dict):
            return {} if data is None else data
        fields = cls.model_fields.items()
        sections = [field.alias or name for name, field in fields if isinstance(field.default, dict | list | str)]
        return {key: value for key, value in data.items() if value is not None or key not in sections}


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


class Contender(Member):
    """An agent that is compared, with what goes with it."""

    companions: Annotated[list[Member], BeforeValidator(_listed)] = Field([], alias="with")
    set: Keys = {}
    training: Training | None = None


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
    def _is_a_grid(self) -> Self:
        for key in {key for key in self.axis_keys if self.axis_keys.count(key) > 1}:
            raise ValueError(f"two axes set `{key}`")
        if self.size > MAX_POINTS:
            raise ValueError(f"the grid has {self.size:,} points, and the limit is {MAX_POINTS:,}")
        return self

    @property
    def size(self) -> int:
        """The number of points."""
        return math.prod(len(axis.values) for axis in self.grid.values())

    @property
    def axis_keys(self) -> list[str]:
        """The keys that the grid sets."""
        return [key for name, axis in self.grid.items() for key in axis.set or [name]]

    @property
    def retrains(self) -> bool:
        """Whether learners are trained anew at each point."""
        keys = [*self.set, *self.axis_keys]
        return any(key.startswith(("agent.", "agents.")) for key in keys) if self.retrain is None else self.retrain

    def points(self, at: Keys | None = None) -> list[GridPoint]:
        """The grid's points, or those of them that `at` keeps."""
        return points_of(self.grid, at or {})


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
    by: Literal["paper", "us"] = "paper"
    """Who makes it. The paper's claims and ours are counted and shown apart."""
    not_testable: str | None = Field(None, min_length=1)
    """Why this sweep cannot test it. It is then still measured, if it says how."""
    study: str | None = None
    metric: str = ""
    agent: str = ""
    relation: Relation | None = Field(None, alias="is")
    than: Names | None = None
    at: dict[str, Any] = {}
    paper: Any = None
    tolerance: PositiveFloat | None = None
    """In percent."""

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        relation, is_number = self.relation, type(self.paper) in (int, float)
        measuring = {"metric": self.metric, "agent": self.agent, "is": relation}
        missing = [key for key, value in measuring.items() if not value]
        if missing and not self.not_testable:
            raise ValueError(f"a claim needs `{missing[0]}`, or else the reason why it is `not_testable`")
        if 0 < len(missing) < len(measuring):
            raise ValueError(f"to be measured, this claim also needs `{missing[0]}`")
        if relation in ("lower", "higher", "within") and len(self.than or ()) != 1:
            raise ValueError(f"`is: {relation}` needs one agent in `than`")
        if relation in ("lowest_at", "highest_at", "near") and self.paper is None:
            raise ValueError(f"`is: {relation}` needs the value in `paper`")
        if relation in ("lower", "higher", "near") and self.paper is not None and not is_number:
            raise ValueError(f"`paper` must be a plain number, not {self.paper!r}")
        if relation in ("lower", "higher") and is_number and self.paper <= 0:
            raise ValueError(f"`paper` is by how many percent it is {relation}, so it must be above 0")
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

    def names_used(self) -> list[str]:
        """What each compared agent and each companion is: a shipped name, a folder or a class."""
        uses = [each.use or label for label, agent in self.agents.items() for each in (agent, *agent.companions)]
        return list(dict.fromkeys(use.rpartition("=")[2] for use in uses))

    def agents_in(self, study: str) -> list[str]:
        """The labels that a study compares."""
        return self.studies[study].agents or list(self.agents)

    def seeds_in(self, study: str) -> list[int]:
        """The seeds under which a study evaluates."""
        return self.studies[study].seeds or self.seeds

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
