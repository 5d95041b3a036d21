"""YAML as people write it, and checking it against a schema with messages that say where the fault is."""

import re
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin

import yaml
from pydantic import BaseModel, ValidationError

from cosim.errors import CosimError

MAX_BYTES = 5_000_000
MAX_DEPTH = 30
MAX_VALUES = 1_000_000
_PLAIN_FAULTS = ("extra_forbidden", "value_error")

Model = TypeVar("Model", bound=BaseModel)
Place = tuple[str | int, ...]
Origins = Mapping[Place, str]
"""Where each key was written, such as "city.yaml, line 3" or "--set"."""


class _Loader(yaml.SafeLoader):
    """YAML 1.2's scalars: 20e6 is a number, 010 is ten, and `no` and 12:30 are text."""

    yaml_implicit_resolvers = {
        first: [entry for entry in entries if entry[0].endswith((":null", ":merge"))]
        for first, entries in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


for _tag, _pattern in {
    "bool": "true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?\d+(_\d+)*",
    "float": r"[-+]?(\d+(_\d+)*\.?\d*|\.\d+)([eE][-+]?\d+)?",
}.items():
    for _side in (_Loader, _Dumper):
        _side.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"^(?:{_pattern})$"), None)
_Loader.add_constructor("tag:yaml.org,2002:int", lambda _, node: int(node.value))


def _represent_float(dumper: yaml.SafeDumper, value: float) -> yaml.Node:
    short = f"{value:g}".replace("e+0", "e").replace("e+", "e").replace("e-0", "e-")
    text = short if float(short) == value else repr(value)
    return dumper.represent_scalar(dumper.resolve(yaml.ScalarNode, text, (True, False)), text)


_Dumper.add_representer(float, _represent_float)


def dump(data: Any, inline: bool = False) -> str:
    """YAML that `parse` reads back as the same data."""
    options: dict[str, Any] = {"sort_keys": False, "allow_unicode": True, "width": 10**9 if inline else 110}
    text = yaml.dump(data, Dumper=_Dumper, default_flow_style=inline or None, **options)
    return text.removesuffix("...\n").strip() if inline else text


def parse(text: str | bytes, source: str) -> tuple[Any, dict[Place, str]]:
    """The data in a YAML text, and the line of each key."""
    try:
        depth = 0
        for event in yaml.parse(text, _Loader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH:
                raise CosimError(f"{source} is nested more than {MAX_DEPTH} levels deep.")
        loader = _Loader(text)
        root = loader.get_single_node()
        if root is None:
            return None, {}
        origins = {}
        for count, (place, line) in enumerate(_lines(root, (), source)):
            if count > MAX_VALUES or len(place) > MAX_DEPTH:
                raise CosimError(f"{source} expands to over {MAX_VALUES:,} values or {MAX_DEPTH} levels.")
            origins[place] = f"{source}, line {line}"
        return loader.construct_document(root), origins
    except yaml.MarkedYAMLError as error:
        where = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        hint = " Indent with spaces, not tabs." if "'\\t'" in str(error.problem) else ""
        raise CosimError(f"{source}{where} is not valid YAML: {error.problem}.{hint}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise CosimError(f"{source} is not YAML in UTF-8: {str(error).splitlines()[0]}.") from None


def _lines(node: yaml.Node, place: Place, source: str) -> Iterator[tuple[Place, int]]:
    children: list[tuple[Any, yaml.Node, yaml.Node]] = []
    if isinstance(node, yaml.MappingNode):
        children = [(str(key.value), key, value) for key, value in node.value]
    elif isinstance(node, yaml.SequenceNode):
        children = [(index, item, item) for index, item in enumerate(node.value)]
    seen = set()
    for name, key, value in children:
        if name in seen:
            raise CosimError(f"{source}, line {key.start_mark.line + 1}: `{name}` is given twice.")
        if isinstance(name, str) and name[:1].isdigit() and value.value == "" and node.flow_style:  # type: ignore[attr-defined]
            raise CosimError(f"{source}, line {key.start_mark.line + 1}: write numbers with a decimal point, no comma.")
        seen.add(name)
        yield (*place, name), key.start_mark.line + 1
        yield from _lines(value, (*place, name), source)


def read_mapping(path: Path) -> tuple[dict[str, Any], dict[Place, str]]:
    """The keys and values of a YAML or JSON file, and the line of each key."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise CosimError(f"{path} is larger than the limit of {MAX_BYTES // 10**6} MB.")
        data, origins = parse(path.read_bytes(), str(path))
    except OSError as error:
        raise CosimError(f"Cannot read {path}: {error.strerror}.") from None
    if not isinstance(data, dict):
        raise CosimError(f"{path} {'is empty' if data is None else 'is not YAML'}; it must hold `key: value` lines.")
    return data, origins


def did_you_mean(word: object, choices: Any) -> str:
    """A sentence that names the nearest choice, or else all of them."""
    names = list(map(str, choices))
    nearest = [name for name in names if name.startswith(f"{word}_")] or get_close_matches(str(word), names, 1)
    if nearest:
        return f"Did you mean `{nearest[0]}`?"
    return f"Choose from: {', '.join(names)}." if names else "There are none to choose from."


def validated(model: type[Model], data: Any, origins: Origins, within: Place = ()) -> Model:
    """`data` as this model, or one error that says what is wrong and where. `within` is its own place."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        faults = error.errors()
    # Of a union's branches, those that want another type altogether have least to say.
    fault = min(faults, key=lambda each: (each["type"] not in _PLAIN_FAULTS, each["type"].endswith("_type")))
    place = _written_part(data, fault["loc"])
    full = (*within, *place)
    origin = next((origins[full[:n]] for n in range(len(full), 0, -1) if full[:n] in origins), "")
    key = f"`{'.'.join(map(str, full))}`" if full else "the scenario"
    if fault["type"] == "extra_forbidden":
        message = f"unknown key {key}. {did_you_mean(place[-1], _keys_at(model, place[:-1]))}"
    elif fault["type"] == "missing" and isinstance(fault["loc"][-1], int):
        message = f"{key} needs two values."
    elif fault["type"] == "missing":
        message = f"{key} lacks `{fault['loc'][-1]}`."
    elif fault["type"] == "value_error":
        message = f"in {key}, {fault['msg'].removeprefix('Value error, ')}."
    else:
        rule = fault["msg"].removeprefix("Input ").replace("a valid dictionary or instance of", "the keys of")
        message = f"{key} is {fault['input']!r:.80}, but {rule}."
        if isinstance(fault["input"], str) and re.fullmatch(r"[-\d.]+,[\de.]+", fault["input"]):
            message += " Write numbers with a decimal point, and without commas."
    raise CosimError(f"{origin}: {message}" if origin else message[0].upper() + message[1:])


def _written_part(data: Any, location: Place) -> Place:
    """A pydantic location without the names of the union branches that it tried."""
    place = []
    for part in location:
        in_list = isinstance(data, list) and isinstance(part, int) and part < len(data)
        if in_list or (isinstance(data, dict) and part in data):
            place.append(part)
            data = data[part]
    return tuple(place)


def _keys_at(kind: Any, place: Place) -> list[str]:
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        if not place:
            return list(kind.model_fields)
        field = kind.model_fields.get(str(place[0]))
        return _keys_at(field.annotation, place[1:]) if field else []
    inner = place[1:] if get_origin(kind) in (dict, list) else place
    return [key for argument in get_args(kind) for key in _keys_at(argument, inner)]
