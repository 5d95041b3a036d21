"""The shipped agents by name.

Each module or package beside this one names its own in `AGENTS`, as paths from itself to their classes. All of them
are imported at start-up, so one that needs torch imports it only where it trains.

The package of a published method is named after it. It also lists in `BASELINES` the agents that its paper compares
with, and says in `FORMAT_1` what its learners' names stood for in checkpoints of that format.
"""

from collections.abc import Callable, Mapping
from importlib import import_module
from pkgutil import iter_modules
from typing import Literal

import cosim_agents
from cosim_agents.agent import Agent, Learner

Origin = Literal["paper's method", "plus form", "paper's baseline", "our rule", "our learner"]
SettingsChange = Mapping[str, object] | Callable[[dict[str, object]], Mapping[str, object]]
"""Settings to lay over the stored ones, or a function from the stored ones to today's."""

_MODULES = [import_module(module.name) for module in iter_modules(cosim_agents.__path__, "cosim_agents.")]

SHIPPED = {name: f"{each.__name__}.{path}" for each in _MODULES for name, path in getattr(each, "AGENTS", {}).items()}

FORMAT_1: dict[str, tuple[str, SettingsChange]] = {
    name: today for each in _MODULES for name, today in getattr(each, "FORMAT_1", {}).items()
}
"""For a name in format 1, the name that this agent has today, and how its settings change."""

_BASELINES = {name for each in _MODULES for name in getattr(each, "BASELINES", ())}


def shipped_agent(name: str) -> type[Agent]:
    """The class of a name in `SHIPPED`."""
    module, _, class_name = SHIPPED[name].rpartition(".")
    return getattr(import_module(module), class_name)


def method_of(name: str) -> str | None:
    """The published method that a shipped agent comes with, if any."""
    package = SHIPPED[name].split(".")[1]
    return package.replace("_", "-") if hasattr(import_module(f"cosim_agents.{package}"), "BASELINES") else None


def origin_of(name: str) -> Origin:
    """Whose idea a shipped agent is. A plus form is a paper's method or baseline with our additions."""
    if name == method_of(name):
        return "paper's method"
    if name.endswith("-plus"):
        return "plus form"
    if name in _BASELINES:
        return "paper's baseline"
    return "our learner" if issubclass(shipped_agent(name), Learner) else "our rule"
