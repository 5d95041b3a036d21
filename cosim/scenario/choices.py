"""Which of a scenario's values the user chose, as against those that were inherited or written out for them."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from cosim.scenario.schema import Scenario
from cosim.scenario.yaml_files import Place

MAP: Place = ("map",)


class Choice(NamedTuple):
    """A value that the user gave."""

    default_says_nothing: bool
    """True among settings that are all written out, and where the default takes an earlier choice back."""


Choices = dict[Place, Choice]


def leaves(data: object, place: Place = ()) -> Iterator[tuple[Place, object]]:
    """The place and value of everything in nested mappings that is not itself one."""
    if isinstance(data, Mapping):
        for key, value in data.items():
            yield from leaves(value, (*place, key))
    else:
        yield place, data


_SETTINGS = dict(leaves(Scenario().model_dump())).keys()


def is_written_out(data: Mapping[str, object]) -> bool:
    """Whether it gives most settings, as what `cosim init`, a run and `model_dump` write do, and nobody types."""
    return 2 * len(_SETTINGS & dict(leaves(data)).keys()) > len(_SETTINGS)


def typed(data: object, earlier: Choices, place: Place = ()) -> Choices:
    """Every value at or below `place`, as a choice that follows the `earlier` ones."""
    return {at: Choice(default_says_nothing=at in earlier) for at, _ in leaves(data, place)}


def edited(data: Mapping[str, object], originals: Iterable[Scenario]) -> Choices:
    """The values of a written-out scenario that differ from the nearest of those that it may have begun as."""
    values = dict(leaves(data))
    dumps = (dict(leaves(original.model_dump(mode="json"))) for original in originals)
    differences = ([at for at, value in values.items() if (at, value) not in dump.items()] for dump in dumps)
    fewest = min(differences, key=len)
    return dict.fromkeys(fewest, Choice(default_says_nothing=True))
