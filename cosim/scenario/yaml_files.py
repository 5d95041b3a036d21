"""YAML as people write it, and checking it against a schema with messages that say where the fault is."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from difflib import get_close_matches
from itertools import pairwise
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar, get_args, get_origin

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from cosim.errors import CosimError

MAX_BYTES = 5_000_000
MAX_DEPTH = 30
MAX_VALUES = 200_000
_PLAIN_FAULTS = ("extra_forbidden", "value_error")
_THOUSANDS = r"[1-9]\d{0,2}\.000"
_LOOK_ALIKES = (
    "[\xa0\u3000\uff0c\uff1a\u2018\u2019\u201c\u201d\u2013\u2212]"  # of spaces, commas, colons, quotes, minus
)
_USE_POINTS = "Write numbers with a decimal point, and without thousands separators."

Model = TypeVar("Model", bound=BaseModel)
Keys = dict[str, Any]
"""A mapping as YAML or JSON holds it, before it is checked."""
Place = tuple[str | int, ...]
Origins = Mapping[Place, str]
"""Where each key was written, such as "city.yaml, line 3" or nothing if in no file."""
_Child = tuple[str | int, yaml.Node, yaml.Node]
"""The name or index, the key and the value of an entry. A list's item is its own key."""


class _Loader(yaml.CSafeLoader):
    """YAML 1.2's scalars: 20e6 is a number, 010 is ten, and `no` and 12:30 are text.

    So is 1.000, until a schema says whether it may be a fraction.
    """

    yaml_implicit_resolvers = {
        first: [entry for entry in entries if entry[0].endswith((":null", ":merge"))]
        for first, entries in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


for _tag, _pattern in {
    "bool": "true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?\d+(_\d+)*",
    "float": rf"(?!{_THOUSANDS}$)[-+]?(\d+(_\d+)*\.?\d*|\.\d+)([eE][-+]?\d+)?",
}.items():
    for _side in (_Loader, _Dumper):
        _side.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"^(?:{_pattern})$"), None)
_Loader.add_constructor("tag:yaml.org,2002:int", lambda _, node: int(node.value))


def _represent_float(dumper: yaml.SafeDumper, value: float) -> yaml.Node:
    short = f"{value:g}".replace("e+0", "e").replace("e+", "e").replace("e-0", "e-")
    text = short if float(short) == value else repr(value)
    return dumper.represent_scalar(dumper.resolve(yaml.ScalarNode, text, (True, False)), text)


_Dumper.add_representer(float, _represent_float)
for _code in (type, FunctionType):  # as a training records the command that began it
    _Dumper.add_multi_representer(_code, lambda dumper, code: dumper.represent_str(code.__name__))


def dump(data: object, inline: bool = False) -> str:
    """YAML that `parse` reads back as the same data."""
    flow, width = (True, 10**9) if inline else (None, 110)
    text = yaml.dump(data, Dumper=_Dumper, default_flow_style=flow, sort_keys=False, allow_unicode=True, width=width)
    return text.removesuffix("...\n").strip() if inline else text


def parse(text: str | bytes, source: str) -> tuple[object, dict[Place, str]]:
    """The data in a YAML text, and the line of each key."""
    too_large = CosimError(f"{source} expands to over {MAX_VALUES:,} values or {MAX_DEPTH} levels.")
    try:
        depth = 0
        for count, event in enumerate(yaml.parse(text, _Loader)):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if (tag := getattr(event, "tag", None)) and not tag.endswith((":float", ":int", ":str")):
                line = event.start_mark.line + 1  # type: ignore[union-attr]
                raise CosimError(f"{source}, line {line}: only the tags !!float, !!int and !!str are known, not {tag}.")
            if depth > MAX_DEPTH or count > 3 * MAX_VALUES:  # a value has at most a key, a start and an end
                raise too_large
        loader = _Loader(text)
        root = loader.get_single_node()
        if root is None:
            return None, {}
        origins = {}
        for count, (place, line) in enumerate(_lines(root, (), source)):
            if count > MAX_VALUES or len(place) > MAX_DEPTH:  # through aliases
                raise too_large
            origins[place] = f"{source}, line {line}"
        return loader.construct_document(root), origins
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        lines = (text if isinstance(text, str) else text.decode(errors="replace")).splitlines()
        problem = ", ".join(filter(None, (error.context, error.problem)))
        hint = _hint("\n".join(lines[max(line - 2, 0) : line]))
        raise CosimError(f"{source}, line {line} is not valid YAML: {problem}.{hint}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise CosimError(f"{source} is not YAML in UTF-8: {str(error).splitlines()[0]}.") from None


def _lines(node: yaml.Node, place: Place, source: str) -> Iterator[tuple[Place, int]]:
    children: list[_Child] = []
    if isinstance(node, yaml.MappingNode):
        children = [(str(key.value), key, value) for key, value in node.value]
    elif isinstance(node, yaml.SequenceNode):
        children = [(index, item, item) for index, item in enumerate(node.value)]
    if isinstance(node, yaml.CollectionNode) and node.flow_style and _splits_a_number(children):
        where = f"{source}, line {node.start_mark.line + 1}"
        raise CosimError(f"{where}: a comma may be splitting a number. {_USE_POINTS} Put a space after other commas.")
    seen = set()
    for name, key, value in children:
        if name in seen:
            raise CosimError(f"{source}, line {key.start_mark.line + 1}: `{name}` is given twice.")
        seen.add(name)
        yield (*place, name), key.start_mark.line + 1
        yield from _lines(value, (*place, name), source)


def _splits_a_number(children: list[_Child]) -> bool:
    """Whether brackets hold the like of {a: 0,5}, [1,000] or [1,5, 2,5]. In [1,5], the comma is a separator."""
    tight = spaced = False
    for (_, _, before), (_, key, value) in pairwise(children):
        if before.end_mark.line == key.start_mark.line and key.tag.endswith((":int", ":float")):
            if key.start_mark.column > before.end_mark.column + 1:
                spaced = True
            elif before.tag.endswith(":int"):
                tight |= key is value
                if re.match(r"0\d", key.value) or value.value == "":
                    return True
    return tight and spaced


def _hint(text: str) -> str:
    """A sentence on what is hard to see in a text that was refused, if anything is."""
    if found := re.search(_LOOK_ALIKES, text):
        return f" It holds a {unicodedata.name(found[0]).lower()}; type the plain character."
    hints = {
        r"(?m)^ *\t": "Indent with spaces, not tabs.",
        r'"[^"]*\\': "Write paths with /, or in single quotes.",
        r"^[-\d.]+,[\de.,]+$": _USE_POINTS,
        r"^None$": "YAML has no None: write null, or none where that is a choice.",
        r"^[a-z_]+:\S": "Put a space after the colon.",
    }
    return next((f" {hint}" for pattern, hint in hints.items() if re.search(pattern, text)), "")


def read_mapping(path: Path) -> tuple[Keys, dict[Place, str]]:
    """The keys and values of a YAML or JSON file, and the line of each key."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise CosimError(f"{path} is larger than the limit of {MAX_BYTES // 10**6} MB.")
        data, origins = parse(path.read_bytes(), str(path))
    except OSError as error:
        raise CosimError(f"Cannot read {path}: {error.strerror}.") from None
    if not isinstance(data, dict):
        fault = "is empty" if data is None else "is not YAML"
        raise CosimError(f"{path} {fault}; it must hold `key: value` lines.{_hint(str(data or '')[:100])}")
    return data, origins


def folder_of(origin: str) -> Path:
    """The folder of the file in which a key was written, or else the working folder."""
    return Path(origin.rpartition(", line ")[0]).parent


def did_you_mean(word: object, choices: Iterable[object]) -> str:
    """A sentence that names the nearest choice, or else all of them."""
    names = list(map(str, choices))
    nearest = [name for name in names if name.startswith(f"{word}_")] or get_close_matches(str(word), names, 1)
    nearest = [name for name in names if name.lower() == str(word).lower()] or nearest
    if nearest:
        return f"Did you mean `{nearest[0]}`?"
    return f"Choose from: {', '.join(names)}." if names else "There are none to choose from."


def validated(model: type[Model], data: object, origins: Origins, within: Place = ()) -> Model:
    """`data` as this model, or one error that says what is wrong and where. `within` is its own place."""

    def refusal(place: Place, message: str) -> CosimError:
        full = (*within, *place)
        origin = next((origins[full[:n]] for n in range(len(full), 0, -1) if full[:n] in origins), "")
        message = message.replace("KEY", f"`{'.'.join(map(str, full))}`" if full else "the scenario", 1)
        return CosimError(f"{origin}: {message}" if origin else message[0].upper() + message[1:])

    try:
        checked = model.model_validate(data)
    except ValidationError as error:
        # Of a union's branches, those that want another type altogether have least to say.
        fault = min(error.errors(), key=lambda f: (f["type"] not in _PLAIN_FAULTS, f["type"].endswith("_type")))
        place = _written_part(data, fault["loc"])
        raise refusal(place, _explained(fault, model, place)) from None
    for place, message in _misread(data, checked, ()):
        raise refusal(place, message)
    return checked


def _explained(fault: ErrorDetails, model: type[BaseModel], place: Place) -> str:
    """One of pydantic's errors in plain words, in which KEY stands for its place."""
    if fault["type"] == "extra_forbidden":
        hint = _hint(str(place[-1])).strip()
        return f"unknown key KEY. {hint or did_you_mean(place[-1], _keys_at(model, place[:-1]))}"
    if fault["type"] == "missing":
        return "KEY needs two values." if isinstance(fault["loc"][-1], int) else f"KEY lacks `{fault['loc'][-1]}`."
    if fault["type"] == "value_error":
        return f"in KEY, {fault['msg'].removeprefix('Value error, ')}."
    rule = {
        "model_type": "should hold keys and values",
        "list_type": "should be a list, such as [a, b]",
        "string_type": "should be text; put it in quotes",
    }.get(fault["type"], re.sub(r"^\w+ (?=should)|, unable to parse.*| after validation", "", fault["msg"]))
    if callable(fault["input"]):
        return f"KEY cannot be a function or a class: it {rule}."
    if fault["input"] is None:
        return f"KEY is empty, but {rule}."
    return f"KEY is {fault['input']!r:.80}, but {rule}.{_hint(fault['input']) if type(fault['input']) is str else ''}"


def _misread(given: object, read: object, place: Place) -> Iterator[tuple[Place, str]]:
    """Where pydantic has made a number of something that was probably not meant as that number."""
    if isinstance(given, dict) and isinstance(read, dict | BaseModel):
        for key, value in dict(read).items():
            yield from _misread(given.get(key), value, (*place, key))
    elif isinstance(given, list | tuple) and isinstance(read, list | tuple):
        for index, pair in enumerate(zip(given, read, strict=False)):
            yield from _misread(*pair, (*place, index))
    elif isinstance(given, bool) and type(read) in (int, float):
        yield place, f"KEY is {str(given).lower()}, but should be a number."
    elif isinstance(given, str) and type(read) is int and re.fullmatch(_THOUSANDS, given):
        yield place, f"KEY is {given}. Write {read} or {read}000."


def _written_part(data: object, location: Place) -> Place:
    """A pydantic location without the names of the union branches that it tried."""
    place = []
    for part in location:
        children = dict(enumerate(data)) if isinstance(data, list) else data
        if isinstance(children, dict) and part in children:
            place.append(part)
            data = children[part]
    return tuple(place)


def _keys_at(kind: object, place: Place) -> list[str]:
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        if not place:
            return [field.alias or name for name, field in kind.model_fields.items()]
        field = kind.model_fields.get(str(place[0]))
        return _keys_at(field.annotation, place[1:]) if field else []
    inner = place[1:] if get_origin(kind) in (dict, list) else place
    return [key for argument in get_args(kind) for key in _keys_at(argument, inner)]
