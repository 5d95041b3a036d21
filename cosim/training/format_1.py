"""Shipped learners as format 1 stored them, in today's terms.

Since format 2, a paper's name runs the paper's algorithm. Each method's package says in `FORMAT_1` what its names
stood for before.
"""

import json
import warnings
from collections.abc import Iterable, Mapping

from cosim.errors import CosimWarning
from cosim.plugins import blaming
from cosim_agents.catalogue import FORMAT_1, shipped_agent


def todays_name(name: str) -> str:
    """The name of the agent that format 1 stored under this one."""
    return FORMAT_1[name][0] if name in FORMAT_1 else name


def todays_settings(name: str, stored: Mapping[str, object]) -> dict[str, object]:
    """Every setting with which today's agent acts as the one that was stored with this name and these settings."""
    if name not in FORMAT_1:
        return dict(stored)
    today, change = FORMAT_1[name]
    with blaming(f"Reading the stored settings of {name}"):
        changed = change(dict(stored)) if callable(change) else {**stored, **change}
    return shipped_agent(today).Settings().model_dump(mode="json") | json.loads(json.dumps(changed))


def for_shipped_weights(name: str, settings: Mapping[str, object]) -> dict[str, object]:
    """What must change in the `todays_settings` of a method that ran on shipped weights, if those were trained anew."""
    if (today := todays_name(name)) != f"{name}-plus":
        return {}
    agent = shipped_agent(today)
    defaults = agent.Settings().model_dump(mode="json")
    changes = {key: defaults[key] for key in getattr(agent, "fitted_settings", ()) if settings[key] != defaults[key]}
    if changes:
        text = f"The shipped weights of {name}, which is now {today}, have since been trained with {changes}."
        warnings.warn(f"{text} So this scenario runs with those settings.", CosimWarning, stacklevel=1)
    return changes


def caveats_on_names(names: Iterable[str]) -> list[str]:
    """What a reader of results in format 1 must know about the agents with these names."""
    return [
        f"These results are from an earlier cosim, whose {name} "
        + (f"is today's {todays_name(name)}." if todays_name(name) != name else "had other defaults than today's.")
        for name in names
        if name in FORMAT_1
    ]
