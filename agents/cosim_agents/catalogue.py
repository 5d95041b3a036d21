"""The shipped agents by name. A module is imported only when its agent is asked for."""

from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules

from cosim_agents.agent import Agent

SHIPPED = {
    "local": "simple:Local",
    "random": "simple:Random",
    "nearest": "simple:Nearest",
    "cloud": "simple:Cloud",
    "greedy": "list_scheduling:Greedy",
    "heft": "list_scheduling:Heft",
    "cautious-driving": "cautious_driving:CautiousDriving",
}
# Each published method is a package that names its own agents and baselines.
for _package in iter_modules([str(Path(__file__).parent)]):
    if _package.ispkg:
        _agents = getattr(import_module(f"cosim_agents.{_package.name}"), "AGENTS", {})
        SHIPPED |= {name: f"{_package.name}.{place}" for name, place in _agents.items()}


def shipped_agent(name: str) -> type[Agent]:
    """The class of a name in `SHIPPED`."""
    module, class_name = SHIPPED[name].split(":")
    return getattr(import_module(f"cosim_agents.{module}"), class_name)
