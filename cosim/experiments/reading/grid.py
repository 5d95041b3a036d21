"""A study's axes, and the points that they span."""

import itertools
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Annotated, NamedTuple, Self, TypeVar

from pydantic import AfterValidator, ConfigDict, Field, model_validator

from cosim.scenario.yaml_files import Keys, dump
from cosim_network.settings import Settings

MAX_POINTS = 10_000
Value = TypeVar("Value")


def as_text(value: object) -> str:
    """A value as points and figures show it. Stored experiments find their rows by this text."""
    if isinstance(value, int | float) and not isinstance(value, bool):
        return _number_as_text(value)
    return value if isinstance(value, str) else dump(value, inline=True)


@lru_cache(maxsize=MAX_POINTS)
def _number_as_text(number: float) -> str:
    """Equal numbers give equal text."""
    return dump(float(number) + 0, inline=True).removesuffix(".0")


def distinct(values: list[Value]) -> list[Value]:
    """A check that no value of a list is given twice."""
    if len(set(map(as_text, values))) < len(values):
        raise ValueError("a value is given twice")
    return values


class Axis(Settings):
    """One axis of a grid. Its name is the key that it varies, unless it has `set`. A plain list will do for
    `values`."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    values: Annotated[list[object], Field(min_length=1, max_length=MAX_POINTS), AfterValidator(distinct)]
    """The values, one for each point."""
    set: dict[str, list[object]] = {}
    """Keys that move together, each with a list as long as `values`. The axis may then have any name."""
    label: str | None = None
    """Its name in figures and tables."""
    unit: str | None = None
    """Its unit in figures and tables."""
    log: bool = False
    """Whether figures draw it logarithmically."""

    @model_validator(mode="before")
    @classmethod
    def _may_be_short(cls, data: object) -> object:
        if not isinstance(data, dict | list):
            raise ValueError(f"an axis needs a list in brackets, such as [10, 20], not {as_text(data):.60}")
        return data if isinstance(data, dict) else {"values": data}

    @model_validator(mode="after")
    def _move_together(self) -> Self:
        for key, values in self.set.items():
            if len(values) != len(self.values):
                raise ValueError(f"`{key}` has {len(values)} values, but the axis has {len(self.values)}")
        if self.log and not (
            self.is_numeric and all(isinstance(each, int | float) and each > 0 for each in self.values)
        ):
            raise ValueError("a logarithmic axis needs numbers above 0")
        return self

    @property
    def is_numeric(self) -> bool:
        """Whether all its values are numbers."""
        return all(type(value) in (int, float) for value in self.values)

    def positions(self, wanted: object) -> list[int]:
        """Where some values stand on the axis. There are no positions if one of them is missing.

        Args:
            wanted: A value, or a list of them.
        """
        position = {as_text(value): index for index, value in enumerate(self.values)}
        several = wanted if isinstance(wanted, list) and as_text(wanted) not in position else [wanted]
        texts = set(map(as_text, several))
        return sorted(position[text] for text in texts) if texts <= position.keys() else []


Grid = Mapping[str, Axis]


class GridPoint(NamedTuple):
    """One combination of a study's axes."""

    at: Keys
    """Each axis's value."""
    keys: Keys

    @property
    def name(self) -> str:
        return ", ".join(f"{axis}={as_text(value)}" for axis, value in self.at.items())


def points_of(grid: Grid, at: Mapping[str, object]) -> list[GridPoint]:
    """The grid's points that `at` keeps."""
    points = []
    for positions in itertools.product(*_kept(grid, at).values()):
        point = GridPoint({}, {})
        for (name, axis), position in zip(grid.items(), positions, strict=True):
            point.at[name] = axis.values[position]
            point.keys.update({key: values[position] for key, values in (axis.set or {name: axis.values}).items()})
        points.append(point)
    return points


def varied_axes(grid: Grid, at: Mapping[str, object]) -> list[str]:
    """The axes of which `at` keeps several values."""
    return [name for name, positions in _kept(grid, at).items() if len(positions) > 1]


def _kept(grid: Grid, at: Mapping[str, object]) -> dict[str, Sequence[int]]:
    return {name: axis.positions(at[name]) if name in at else range(len(axis.values)) for name, axis in grid.items()}
