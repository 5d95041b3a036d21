"""Limited OFDMA channels: how many are free, in which order applications ask, and who gets one.

An application with any offloaded task needs a channel at its device's serving site, and keeps it until its
last upload has ended. Channels are handed out at each decision.
"""

from typing import Any, get_args

import numpy as np

from cosim_network.kernel.state import LOCAL
from cosim_network.observations import Flags, Floats, Ints, Observation
from cosim_network.radio.settings import RadioSettings
from cosim_network.workload.dags import Graph
from cosim_network.workload.settings import DeviceKind
from cosim_network.workload.tasks import Tasks


def applications(tasks: Tasks, graph: Graph) -> tuple[Any, Any]:
    """The row of each application's first task, and each task's application."""
    is_first = graph.nodes["position"][tasks.node] == 0
    return np.flatnonzero(is_first), is_first.cumsum() - 1


def competes(kind: Any, radio: RadioSettings) -> Flags:
    """Whether devices of these classes need a channel."""
    return np.array([bool(radio.channels) and name in radio.channel_devices for name in get_args(DeviceKind)])[kind]


def ageing_priority(slack_s: Floats, importance: Floats) -> Floats:
    """Yang et al. 2022, Eq. 11. The smaller goes first, and it never grows as an application waits.

    `slack_s` is how much longer it could wait and still finish on its device in time. It counts in
    milliseconds, and as at least one: a logarithm below 0 would put the most urgent last.
    """
    return 0.5 * np.sign(slack_s) * np.ceil(np.log(np.maximum(np.abs(slack_s) * 1e3, 1))) + 0.5 * importance


def plain_priority(observation: Observation) -> Floats:
    """Each application's ageing priority, with its first task's `priority` as the importance."""
    tasks = observation.tasks
    first, app = applications(tasks, observation.system.graph)
    local_s = np.bincount(app, tasks.cycles) / observation.access.cpu_hz[tasks.device_row[first]]
    return ageing_priority(tasks.deadline_s[first] - observation.time_s - local_s, tasks.priority[first])


def places_in_line(site: Any, asks: Flags, *keys: Any) -> Any:
    """How many of those that ask at the same site come before each, by these keys in turn and then by row."""
    order = np.lexsort((*keys[::-1], site))
    before = asks[order].cumsum() - asks[order]
    places = np.empty(len(order), int)
    places[order] = before - before[np.searchsorted(site[order], site[order])]
    return places


def refused(observation: Observation, target: Ints, priority: Floats) -> Flags:
    """The tasks of those applications that want a channel and get none.

    They go by `priority`, which has an entry per task and is NaN for the plain one.
    """
    tasks, system = observation.tasks, observation.system
    first, app = applications(tasks, system.graph)
    rows = tasks.device_row[first]
    asks = (np.bincount(app, (target != LOCAL) & (target < system.servers)) > 0) & competes(
        observation.devices.kind[rows], system.radio
    )
    if not asks.any():
        return asks[app]
    site = observation.access.site[rows]
    if np.isnan(rank := priority[first]).any():
        rank = np.where(np.isnan(rank), plain_priority(observation), rank)
    full = places_in_line(site, asks, rank) >= observation.cells.free_channels[site]
    return (asks & ((site < 0) | full))[app]
