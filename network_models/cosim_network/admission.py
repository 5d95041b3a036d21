"""Limited OFDMA channels: how many are free, in which order applications ask, and who gets one.

An application with any offloaded task needs a channel at its device's serving site, and keeps it until its
last upload has ended. Channels are handed out at each decision.
"""

import math
from typing import get_args

import numpy as np

from cosim_network.compiling import entry, inner
from cosim_network.kernel.cpus import own_node
from cosim_network.kernel.state import LOCAL, NO_CHANNEL, State
from cosim_network.kernel.survey import fill_free_channels
from cosim_network.memory import NONE, Flags, Floats, Int32, Ints, Longs, Record, Rows, Shared, grown
from cosim_network.radio.settings import RadioSettings
from cosim_network.workload.dags import Graph
from cosim_network.workload.settings import DeviceKind
from cosim_network.workload.tasks import Tasks


def applications(tasks: Tasks, graph: Graph) -> tuple[Longs, Longs]:
    """The row of each application's first task, and each task's application."""
    is_first = graph.nodes["position"][tasks.node] == 0
    return np.flatnonzero(is_first), is_first.cumsum() - 1


def competes(kind: Ints, radio: RadioSettings) -> Flags:
    """Whether devices of these classes need a channel."""
    return np.array([bool(radio.channels) and name in radio.channel_devices for name in get_args(DeviceKind)])[kind]


def ageing_priority(slack_s: Floats, importance: Floats) -> Floats:
    """Yang et al. 2022, Eq. 11. The smaller goes first, and it never grows as an application waits.

    `slack_s` is how much longer it could wait and still finish on its device in time. It counts in
    milliseconds, and as at least one: a logarithm below 0 would put the most urgent last.
    """
    return 0.5 * np.sign(slack_s) * np.ceil(np.log(np.maximum(np.abs(slack_s) * 1e3, 1))) + 0.5 * importance


def places_in_line(site: Ints, asks: Flags, *keys: Floats | Ints) -> Longs:
    """How many of those that ask at the same site come before each, by these keys in turn and then by row."""
    order = np.lexsort((*keys[::-1], site))
    before = asks[order].cumsum() - asks[order]
    places = np.empty(len(order), int)
    places[order] = before - before[np.searchsorted(site[order], site[order])]
    return places


class _Request(Record):
    first: Int32  # its rows in the batch
    stop: Int32
    priority: float


class Channels(Shared):
    """What it takes to hand them out in one run."""

    count: int  # of each site
    competing: Flags  # by the devices' rows
    free: Ints
    requests: Rows[_Request]

    def hand_out(self, state: State, priority: Floats) -> None:
        """Keep at home those applications of the kernel's batch that want a channel and get none.

        They go by `priority`, which has an entry per task and is NaN for the plain one, or is empty.
        """
        if state.batch.count > len(self.requests):
            self.requests = grown(self.requests, state.batch.count)
        if asking := _list_requests(self, state, priority):
            _grant(self, state, self.requests["priority"][:asking].argsort(kind="stable"))


_ageing_priority = inner(ageing_priority)


@entry
def _list_requests(channels: Channels, state: State, priority: Floats) -> int:
    """The plain priority is the ageing one, with the first task's `priority` as the importance."""
    batch, count, first = state.batch, 0, 0
    while first < batch.count:
        task, asks, cycles = batch.tasks[first], False, 0.0
        stop = first + state.vertices[task.node].app_size
        for row in range(first, stop):
            asks |= LOCAL != batch.choices[row].target < state.cloud  # a peer needs none
            cycles += batch.tasks[row].cycles
        if asks and channels.competing[task.device_row]:
            request, count = channels.requests[count], count + 1
            request.first, request.stop, request.priority = first, stop, priority[first] if len(priority) else math.nan
            if math.isnan(request.priority):
                slack_s = task.deadline_s - state.now_s - cycles / state.nodes[own_node(state, task.device)].rate
                request.priority = _ageing_priority(slack_s, task.priority)  # type: ignore[arg-type,assignment]
        first = stop
    return count


@entry
def _grant(channels: Channels, state: State, order: Longs) -> None:
    fill_free_channels(state, channels.competing, channels.count, channels.free)
    for index in order:
        request = channels.requests[index]
        site = state.radio.terminals[state.batch.tasks[request.first].device].site
        if site != NONE and channels.free[site]:
            channels.free[site] -= 1
            continue
        for choice in state.batch.choices[request.first : request.stop]:
            if choice.target < state.cloud:
                choice.target, choice.kept_home = LOCAL, NO_CHANNEL
