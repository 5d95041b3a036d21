"""`help()` and an editor explain every public name, field, method and argument."""

import ast
import inspect
import pydoc
import re
import tomllib
from functools import cached_property
from pathlib import Path

import pytest

import cosim
from cosim.envs.episodes import Driver
from cosim.experiments.reading import grid, sweep_file
from cosim_network.explaining import field_docstrings
from cosim_network.workload.dags import Graph

ROOT = Path(__file__).parent.parent
OF_SWEEP_FILES = ("Sweep", "Study", "Training", "Contender", "FigureSpec", "Claim")
PUBLIC = {name: getattr(cosim, name) for name in cosim.__all__} | {"Axis": grid.Axis, "Graph": Graph}
PUBLIC |= {name: getattr(sweep_file, name) for name in OF_SWEEP_FILES}
CLASSES = [name for name, thing in PUBLIC.items() if inspect.isclass(thing)]
FUNCTIONS = [name for name, thing in PUBLIC.items() if inspect.isfunction(thing)]
MADE_BY_COSIM = {cosim.Run, cosim.Experiment, cosim.Table, cosim.Steering}
LONGEST_LINE = 500


def our_bases(kind):
    """`Driver` is what the environments are built on, and no part of what `Episodes` offers."""
    return [base for base in kind.__mro__ if base.__module__.startswith("cosim") and base is not Driver]


def faults_of(function, docstring):
    """Its arguments must be those under `Args:`, each with a real type."""
    parameters = {name: each for name, each in inspect.signature(function).parameters.items() if name != "self"}
    section = re.search(r"^Args:\n((?:    .*\n?)+)", docstring or "", re.MULTILINE)
    explained = re.findall(r"^    \**(\w+): \S", section[1], re.MULTILINE) if section else []
    faults = [] if docstring else ["has no docstring"]
    if explained != list(parameters):
        faults.append(f"takes {list(parameters)}, but explains {explained}")
    hints = [inspect.signature(function).return_annotation, *(each.annotation for each in parameters.values())]
    return faults + [f"has the type {hint}" for hint in hints if re.search(r"\b(Any|_empty)\b", str(hint))]


def test_the_check_finds_each_fault():
    def bare(count, size: "Any") -> None: ...  # noqa: F821

    assert len(faults_of(bare, None)) == 4
    assert faults_of(bare, "Do.\n\nArgs:\n    count: Many.")[0] == "takes ['count', 'size'], but explains ['count']"


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_explains_its_arguments(name):
    assert faults_of(PUBLIC[name], inspect.getdoc(PUBLIC[name])) == []


@pytest.mark.parametrize("name", CLASSES)
def test_a_class_explains_its_methods_and_fields(name):
    kind, faults = PUBLIC[name], {}
    shown = " ".join(pydoc.render_doc(kind, renderer=pydoc.plaintext).replace(" | ", " ").split())
    assert vars(kind)["__doc__"] and not kind.__doc__.startswith((f"{name}(", "Attributes:"))
    for base in our_bases(kind):
        for key, member in vars(base).items():
            if key == "__init__" and MADE_BY_COSIM.isdisjoint(kind.__mro__):
                faults[key] = faults_of(member, inspect.getdoc(base))
            elif key.startswith(("_", "model_")):
                continue
            elif inspect.isfunction(member) or isinstance(member, classmethod):
                faults[key] = faults_of(getattr(base, key), member.__doc__ and inspect.cleandoc(member.__doc__))
            elif isinstance(member, property | cached_property) and not member.__doc__:
                faults[key] = ["has no docstring"]
        for key in inspect.get_annotations(base).keys() - {"columns"}:
            if text := field_docstrings(base).get(key):  # which is what an editor shows
                faults[key] = [] if " ".join(text.split()[:8]) in shown else ["is not in help()"]
            elif not key.startswith("_"):
                faults[key] = ["has no docstring"]
    assert {key: found for key, found in faults.items() if found} == {}


@pytest.mark.parametrize("name", [*CLASSES, *FUNCTIONS])
def test_help_is_readable(name):
    own = re.split(r"inherited from (?!cosim)\w+\.", pydoc.render_doc(PUBLIC[name], renderer=pydoc.plaintext))[0]
    assert "Alias for field number" not in own
    assert [line for line in own.splitlines() if len(line) > LONGEST_LINE] == []


def test_every_setting_of_a_scenario_is_explained():
    sections = cosim.Scenario.model_json_schema()["$defs"]
    fields = {
        f"{name}.{key}": field for name in sections for key, field in sections[name].get("properties", {}).items()
    }
    assert len(fields) > 150
    assert [key for key, field in fields.items() if not field.get("description")] == []


def test_the_package_explains_its_constants_and_editors_know_every_name():
    constants = PUBLIC.keys() - {*CLASSES, *FUNCTIONS}
    assert [name for name in constants if f"`{name}`" not in cosim.__doc__] == []
    imports = [node for node in ast.walk(ast.parse(inspect.getsource(cosim))) if isinstance(node, ast.ImportFrom)]
    for_editors = {each.asname: node.module for node in imports for each in node.names if each.asname}
    assert for_editors == cosim._MODULE_OF
    assert cosim.__version__ == tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    for status in ("done", "late", "dropped", "unfinished"):
        assert cosim.STATUSES[getattr(cosim, status.upper())] == status
