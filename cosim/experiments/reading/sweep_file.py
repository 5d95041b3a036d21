"""Everything that a sweep file can say."""

import math
from collections.abc import Mapping
from typing import Annotated, Literal, Self, TypeVar

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, PositiveFloat, model_validator

from cosim.experiments.reading.grid import MAX_POINTS, Axis, GridPoint, distinct, points_of
from cosim.scenario.schema import MAX_SEED
from cosim.scenario.yaml_files import Keys
from cosim_network.settings import Settings

MAX_SEEDS = 10_000
Value = TypeVar("Value")


def _seed_list(seeds: object) -> list[object]:
    if isinstance(seeds, bool) or not isinstance(seeds, int | list):
        raise ValueError(f"seeds are a number such as 5, or a list such as [3, 4], not {seeds!r:.60}")
    if not 1 <= (seeds if isinstance(seeds, int) else len(seeds)) <= MAX_SEEDS:
        raise ValueError(f"the number of seeds must be from 1 to {MAX_SEEDS:,}")
    return list(range(seeds)) if isinstance(seeds, int) else seeds


def _listed(value: object) -> object:
    return value if value is None or isinstance(value, list) else [value]


Seed = Annotated[int, Field(ge=0, le=MAX_SEED)]
Seeds = Annotated[list[Seed], BeforeValidator(_seed_list), AfterValidator(distinct)]
Names = Annotated[list[str], Field(min_length=1), BeforeValidator(_listed), AfterValidator(distinct)]


class _Section(Settings):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _may_be_short(cls, data: object) -> object:
        """A section whose lines are all commented out says nothing."""
        if isinstance(data, str) and "use" in cls.model_fields:
            return {"use": data}
        if not isinstance(data, dict):
            return {} if data is None else data
        fields = cls.model_fields.items()
        sections = [field.alias or name for name, field in fields if isinstance(field.default, dict | list | str)]
        return {key: value for key, value in data.items() if value is not None or key not in sections}


class Training(_Section):
    """How learners are trained.

    The `training` of the file, of a study and of an agent are laid over each other in that order. An agent that has
    `weights` is trained further only if it has a `training` of its own. Equal trainings are done once.
    """

    seeds: Seeds = [0, 1, 2]
    """The number of trainings of each learner, or a list of their seeds."""
    episodes: int | None = Field(None, ge=0)
    """The length of each training. By default it is the learner's own number."""
    traffic_seeds: int | None = Field(None, ge=1)
    """The number of recordings of traffic that a training draws on. By default it is 8."""
    scenario: str | Keys | None = None
    """Another scenario to train in. By default it is the study's."""
    set: Keys = {}
    """Keys that are changed only while training."""


class Member(_Section):
    """An agent. Any other key is one of its settings. Without settings, the text of `use` alone will do."""

    model_config = ConfigDict(extra="allow")

    use: str | None = None
    """A shipped name, a folder from a training, or `file.py:Class`. By default it is the agent's label."""


class Contender(Member):
    """An agent that is compared. Any other key is one of its settings."""

    companions: Annotated[list[Member], BeforeValidator(_listed)] = Field([], alias="with")
    """Written `with`. Other agents that run beside it and are not trained, such as one for placement."""
    set: Keys = {}
    """Keys of the scenario that are changed only for this agent."""
    training: Training | None = None
    """Changes how this agent is trained. With null, it is not trained."""


class Study(_Section):
    """Agents at every point of a grid. A study without a grid has one point."""

    scenario: str | Keys | None = None
    """Replaces the file's scenario."""
    set: Keys = {}
    """Keys of the scenario that are changed in this study."""
    seeds: Seeds | None = None
    """Replaces the file's evaluation seeds."""
    agents: Names | None = None
    """The labels of the agents to compare. By default these are all."""
    grid: dict[str, Axis] = {}
    """The axes by name. Several axes give every combination of their values, up to 10,000 points."""
    training: Training | None = None
    """Changes how learners are trained in this study. With null, they are not trained."""
    retrain: bool | None = None
    """Whether learners are trained anew at each point.

    If not, they train in the study's scenario without its `set` and `grid`, and all points share those trainings. By
    default they are trained anew only if `set` or `grid` changes a setting of an agent.
    """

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

    def points(self, at: Mapping[str, object] | None = None) -> list[GridPoint]:
        """The points of the grid.

        Args:
            at: Keeps only the points at which these axes have these values.
        """
        return points_of(self.grid, at or {})


class FigureSpec(_Section):
    """A figure, with a panel for each metric. Its error bars and bands are 95% intervals."""

    study: str | None = None
    """The study that it shows. This is needed if there are several."""
    metric: Names
    """A metric, or a list of them. For `curves`, these are columns of the learning curves."""
    kind: Literal["lines", "bars", "curves"] | None = None
    """By default it has lines along an axis of numbers, and otherwise bars. `curves` shows the learning curves."""
    agents: Names | None = None
    """The labels of the agents to show. By default these are all."""
    at: Keys = {}
    """The points to keep, as `{AXIS: VALUE}` or `{AXIS: [VALUES]}`."""
    x: str | None = None
    """The horizontal axis. By default it is the first that has several values.

    Each value of another axis gets its own panel or, in a figure of one agent, its own line.
    """
    title: str = ""
    """A heading."""
    log: bool = False
    """Whether the metric's axis is logarithmic. It stays linear unless all means are above 0."""


Relation = Literal[
    "lower", "higher", "lowest", "highest", "lowest_at", "highest_at",
    "slower_growth", "rising", "falling", "near", "flat", "within",
]  # fmt: skip


class Claim(_Section):
    """A statement that the results can bear out or refute. The key `is` says what is measured.

    | `is` | measures | is reproduced if |
    |---|---|---|
    | `lower`, `higher` | the lead in percent over the agent in `than` | the interval is above 0 |
    | `lowest`, `highest` | the narrowest lead over any agent in `than`, at any point | every interval is above 0 |
    | `lowest_at`, `highest_at` | the narrowest lead of the axis value in `paper` | every interval is above 0 |
    | `slower_growth` | how much less it rises than each agent in `than` | every interval is above 0 |
    | `rising`, `falling` | the change from the first point to the last | the interval is on that side of 0 |
    | `near` | the mean | the interval is within `tolerance` of `paper` |
    | `flat` | the greatest change from the first point | every interval is within `tolerance` of 0 |
    | `within` | the gap to the agent in `than`, on either side | the interval is within `tolerance` of 0 |

    `lower`, `higher`, `near` and `within` take the mean over the points. Percentages are of the other side's mean, and
    an axis of numbers runs from its least value to its greatest.

    A claim is "not reproduced" if an interval lies wholly on the wrong side, and otherwise "inconclusive". If `paper`
    gives the size of a lead, a sure lead outside the tolerance is "same direction, smaller" or "same direction,
    larger". A lead in response time, energy or load is inconclusive if the lower side loses more tasks at no lower
    cost. A claim whose runs failed or were left out is "not measured".

    A claim on `convergence_episode` or `late_spread` is "not testable" if a training has fewer than 50 episodes. So is
    one on convergence if the paper's episode lies in the training's last fifth or beyond, or if no compared curve has
    levelled off before that fifth.
    """

    text: str
    """The claim in words."""
    by: Literal["paper", "us"] = "paper"
    """Who makes the claim. The paper's claims and ours are counted and shown apart."""
    not_testable: str | None = Field(None, min_length=1)
    """The reason why this sweep cannot test it. It is still measured if it has `metric`, `agent` and `is`."""
    study: str | None = None
    """The study that tests it. This is needed if there are several."""
    metric: str = ""
    """The metric that it is about."""
    agent: str = ""
    """The label of the agent that it is about."""
    relation: Relation | None = Field(None, alias="is")
    """Written `is`. What is claimed, as in the table above."""
    than: Names | None = None
    """The agent or agents that it is compared with. Where several are allowed, the default is all others."""
    at: Keys = {}
    """The points to keep, as `{AXIS: VALUE}` or `{AXIS: [VALUES]}`."""
    paper: object = None
    """The paper's figure: the percentage of a lead, the value for `near`, or the best value of an axis."""
    tolerance: PositiveFloat | None = None
    """How far the measurement may be off, in percent. By default it is 5 for `flat` and `within`, and otherwise 25."""

    @property
    def papers_number(self) -> float:
        """`paper` if it is a number, and otherwise NaN."""
        return self.paper if isinstance(self.paper, int | float) else math.nan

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
        if relation in ("lower", "higher") and is_number and self.papers_number <= 0:
            raise ValueError(f"`paper` is by how many percent it is {relation}, so it must be above 0")
        if self.agent in (self.than or ()):
            raise ValueError("an agent cannot be compared with itself")
        return self


class Sweep(_Section):
    """A whole sweep file. Only `scenario` and `agents` are needed, and paths are relative to the file.

    Keys of the scenario are set in this order, and the last wins: the file's `set`, the agent's, the study's, and the
    point's. A sweep may have up to 200,000 runs.

    A metric is any number of a run's summary, with dots for nested ones, as in `causes.outage` or `metrics.NAME`. Each
    column of the learning curves gives two more. `late_spread.COLUMN` is its standard deviation over the last fifth of
    the episodes. `convergence_episode.COLUMN` is the first episode at which its moving mean, over a tenth of the
    training, has gone 90% of the way to the mean of that last fifth.
    """

    title: str = ""
    """The heading of its tables and its page."""
    scenario: str | Keys
    """The name of a shipped scenario, a file, or the keys of a scenario."""
    set: Keys = {}
    """Keys of the scenario that are changed in every study and training, as with `--set`."""
    seeds: Seeds = [0, 1, 2, 3, 4]
    """The number of evaluation seeds, which then count from 0, or a list of them."""
    training: Training | None = None
    """How learners are trained. Without it, they use their shipped or given weights."""
    agents: dict[str, Contender] = Field(min_length=1)
    """The agents to compare, by label."""
    studies: dict[str, Study] = Field({"main": Study()}, min_length=1)
    """The studies by name. By default there is one, called `main`, with a single point."""
    metrics: dict[str, str] = {}
    """More metrics for the tables, each with its label."""
    figures: dict[str, FigureSpec] = {}
    """The figures by name.

    By default each study gets a figure of its main metrics and one of its learning curves, unless that takes over 24
    panels. With several axes, it shows only the metric of the ranking.
    """
    claims: list[Claim] = []
    """The statements to test."""
    quick: Keys = {}
    """Keys that `--quick` lays over the file. `studies: {NAME: null}` leaves a study out."""

    def written(self) -> "Keys":
        """What the file said, with its short forms spelt out."""
        return self.model_dump(mode="json", by_alias=True, exclude_unset=True)

    def names_used(self) -> list[str]:
        """What each compared agent and each companion is: a shipped name, a folder or a class."""
        uses = [each.use or label for label, agent in self.agents.items() for each in (agent, *agent.companions)]
        return list(dict.fromkeys(use.rpartition("=")[2] for use in uses))

    def agents_in(self, study: str) -> list[str]:
        """The labels of the agents that a study compares.

        Args:
            study: The study's name.
        """
        return self.studies[study].agents or list(self.agents)

    def seeds_in(self, study: str) -> list[int]:
        """The seeds under which a study evaluates.

        Args:
            study: The study's name.
        """
        return self.studies[study].seeds or self.seeds

    def study_of(self, part: FigureSpec | Claim) -> str:
        """The name of the study that a figure or a claim is about.

        Args:
            part: The figure or the claim.
        """
        return part.study or next(iter(self.studies))

    def training_of(self, study: str, label: str) -> Training | None:
        """How an agent is trained in a study, or None if it is not.

        Args:
            study: The study's name.
            label: The agent's label.
        """
        merged: Keys | None = None
        for level in (self, self.studies[study], self.agents[label]):
            if "training" in level.model_fields_set:
                merged = overlaid(merged, level.training.model_dump(exclude_unset=True)) if level.training else None
        return None if merged is None else Training(**merged)


def overlaid(base: object, changes: Value) -> Value:
    """`base` with `changes`: mappings merge, and anything else is replaced."""
    if not isinstance(base, dict) or not isinstance(changes, dict):
        return changes
    return type(changes)(base | {key: overlaid(base.get(key), value) for key, value in changes.items()})
