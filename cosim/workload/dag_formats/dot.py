"""Graphviz's DOT as daggen writes it: a node's `size` is its operations, and an edge's is its bytes."""

import math
import re
from collections.abc import Iterator
from itertools import pairwise

from cosim.workload.dag_formats.tasks import BITS_PER_BYTE, ListedTask, amount, check_count

_QUOTED = r'"(?:[^"\\]|\\.)*+"'
_ID = rf"(?:{_QUOTED}|-?[\w.]++)"
_COMMENT = re.compile(rf"(?sm)({_QUOTED})|//[^\n]*|^[ \t]*#[^\n]*|/\*.*?\*/")
_HEAD = re.compile(rf"(?i)\s*(strict\s+)?digraph\s*{_ID}?\s*\{{")
_STATEMENT = re.compile(
    rf'(?s)[\s;]*+(?:{_ID}\s*=\s*{_ID}|({_ID}(?:\s*->\s*{_ID})*+)((?:\s*\[(?:{_QUOTED}|[^]"])*+\])*+))'
)
_NAME = re.compile(f"(?s){_ID}")
_ATTRIBUTE = re.compile(rf"(?s)({_ID})\s*=\s*({_QUOTED}|\d+(?:,\d+)+|[^\s,;\]]+)")


def read_dot(text: str) -> dict[str, ListedTask]:
    """The file gives no input sizes. A task with parents gets its data from them; the type decides for the others."""
    cycles: dict[str, float] = {}
    parents: dict[str, dict[str, float]] = {}
    defaults = dict.fromkeys(("node", "edge"), math.nan)
    for words, size in _statements(text):
        if (keyword := words[0].lower()) in ("graph", *defaults):
            if size is not None and keyword != "graph":
                defaults[keyword] = amount(size, f"the size of every {keyword}")
            continue
        names = [word.strip('"') for word in words]
        for name in names:
            cycles.setdefault(name, defaults["node"])
            parents.setdefault(name, {})
        what = f"the size of {' -> '.join(names)}"
        if len(names) == 1 and size is not None:
            cycles[names[0]] = amount(size, what)
        for parent, child in pairwise(names):
            bits = (defaults["edge"] if size is None else amount(size, what)) * BITS_PER_BYTE
            parents[child][parent] = parents[child].get(parent, 0) + bits
    check_count(cycles)
    # Without its own cycles, a task's work may follow from its size, which must then not be zero.
    return {
        name: ListedTask(0 if parents[name] and not math.isnan(work) else math.nan, work, parents[name])
        for name, work in cycles.items()
    }


def _statements(text: str) -> Iterator[tuple[list[str], str | None]]:
    """The nodes that each statement names, and its `size`."""
    text = _COMMENT.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text)
    if not (head := _HEAD.match(text)):
        raise ValueError("a DAG's edges have a direction, so it must begin with `digraph`")
    at = head.end()
    while (statement := _STATEMENT.match(text, at)) and (statement[1] or "").lower() != "subgraph":
        at = statement.end()
        if statement[1]:
            attributes = {key.strip('"'): value.strip('"') for key, value in _ATTRIBUTE.findall(statement[2])}
            yield _NAME.findall(statement[1]), attributes.get("size")
    rest = text[at:].lstrip("; \t\n")
    if not rest:
        raise ValueError("it is cut short: the closing } is missing")
    if rest.strip() != "}":
        line = text.count("\n", 0, len(text) - len(rest)) + 1
        raise ValueError(f"line {line} is not a node or an edge, such as `1 -> 2 [size=500]`; subgraphs are not read")
