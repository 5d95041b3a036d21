"""Letting `help` show the docstrings under a class's fields, which Python itself throws away."""

import ast
import inspect
import textwrap
from collections.abc import Mapping
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import TypeVar

Class = TypeVar("Class", bound=type)


def explained(kind: Class) -> Class:
    """Give a class the docstrings that follow its annotated fields in the source, and those of its bases."""
    ours = [base for base in kind.__mro__ if base.__module__.startswith("cosim") and not base.__name__.startswith("_")]
    texts = {name: text for base in reversed(ours) for name, text in field_docstrings(base).items()}
    if not issubclass(kind, tuple):
        list_attributes(kind, texts)
        return kind
    for name, text in texts.items():
        getattr(kind, name).__doc__ = text
    kind.__new__.__annotations__ = {}  # `help` would spell out every type alias, on one line
    return kind


def list_attributes(kind: type, texts: Mapping[str, str]) -> None:
    """End a class's docstring with these attributes and what each means."""
    lines = [textwrap.indent(f"{name}: {text}", " " * 8)[4:] for name, text in texts.items()]
    if lines:
        kind.__doc__ = "\n".join([inspect.cleandoc(kind.__doc__ or ""), "", "Attributes:", *lines]).lstrip()


def field_docstrings(kind: type) -> dict[str, str]:
    """Those of a class that is defined at the top of its module, by name."""
    file = getattr(inspect.getmodule(kind), "__file__", None)
    return _classes_in(file).get(kind.__qualname__, {}) if file else {}


@cache
def _classes_in(file: str) -> dict[str, dict[str, str]]:
    classes = [node for node in ast.parse(Path(file).read_bytes()).body if isinstance(node, ast.ClassDef)]
    found: dict[str, dict[str, str]] = {each.name: {} for each in classes}
    for each in classes:
        for pair in pairwise(each.body):
            match pair:
                case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                    found[each.name][name] = inspect.cleandoc(text)
    return found
