"""The shipped agents by name.

Each module or package beside this one names its own in `AGENTS`, as paths from itself to their classes. All of them
are imported at start-up, so one that needs torch imports it only where it trains.
"""

from importlib import import_module
from pkgutil import iter_modules

import cosim_agents
from cosim_agents.agent import Agent

SHIPPED = {
    name: f"{module.name}.{path}"
    for module in iter_modules(cosim_agents.__path__, "cosim_agents.")
    for name, path in getattr(import_module(module.name), "AGENTS", {}).items()
}


def shipped_agent(name: str) -> type[Agent]:
    """The class of a name in `SHIPPED`."""
    module, _, class_name = SHIPPED[name].rpartition(".")
    return getattr(import_module(module), class_name)
