"""The shipped agents by name. A module is imported only when its agent is asked for."""

from importlib import import_module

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


def shipped_agent(name: str) -> type[Agent]:
    """The class of a name in `SHIPPED`."""
    module, class_name = SHIPPED[name].split(":")
    return getattr(import_module(f"cosim_agents.{module}"), class_name)
