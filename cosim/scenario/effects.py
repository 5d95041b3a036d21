"""Finding the user's choices that cannot act in their scenario."""

from collections.abc import Iterable, Iterator

from pydantic import BaseModel

from cosim.errors import CosimError
from cosim.scenario.choices import Choices
from cosim.scenario.conditions import CONDITIONS, Condition
from cosim.scenario.schema import Scenario
from cosim.scenario.yaml_files import Origins, Place

_MOST_SHOWN = 5


def patterns_of(condition: Condition) -> Iterator[list[str]]:
    """The parts of each key that it is for."""
    start, _, ends = condition.keys.removesuffix("}").partition("{")
    return ((start + end).split(".") for end in ends.split(","))


_PATTERNS = [(pattern, condition) for condition in CONDITIONS for pattern in patterns_of(condition)]


def objections(scenario: Scenario, choices: Choices, origins: Origins) -> dict[Place, str]:
    """For each chosen setting that has conditions: why it cannot act, or empty text if it can."""
    found: dict[Place, str] = {}
    for place, choice in choices.items():
        for pattern, condition in _PATTERNS:
            key = place[: len(pattern)]
            if len(key) < len(pattern) or any(part not in ("*", name) for part, name in zip(pattern, key, strict=True)):
                continue
            value, default = _value_and_default(scenario, place)
            if value is None or (choice.default_says_nothing and value == default) or found.get(key):
                continue
            entries = [_value_and_default(scenario, key[: n + 1])[0] for n, part in enumerate(pattern) if part == "*"]
            found[key] = ""
            if tuple(condition.unless_given.split(".")) not in choices and not condition.holds(scenario, *entries):
                where = f"{origins[place]}: " if origins.get(place) else ""
                found[key] = f"{where}`{'.'.join(map(str, key))}` has no effect here: {condition.needs}."
    return found


def refuse(reasons: Iterable[str]) -> None:
    """Raise one error that gives these objections, unless all are empty."""
    if lines := list(dict.fromkeys(filter(None, reasons))):
        raise CosimError("\n".join(lines[:_MOST_SHOWN]))


def _value_and_default(scenario: Scenario, place: Place) -> tuple[object, object]:
    """Those of the setting at or above this place. The value is None for an agent that was left out."""
    value: object = scenario
    default = None
    for name in map(str, place):
        if isinstance(value, BaseModel):
            field = type(value).model_fields.get(name)
            value, default = getattr(value, name, None), field and field.default
        elif isinstance(value, dict):
            value = value.get(name)
    return value, default
