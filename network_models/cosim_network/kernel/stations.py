"""One model of service for cells and nodes: weighted processor sharing in virtual time.

A task in service is keyed by the virtual time at which its work is done, so a change in the number of
sharers touches the station alone. A queue is the same station with a seat for each core.
"""

import math

from cosim_network.compiling import entry, inner, rare
from cosim_network.kernel.agenda import schedule
from cosim_network.kernel.lines import join, take_all, take_first
from cosim_network.kernel.state import EACH, RUN, SERVED, WAITING, Gauge, State, Station, Task
from cosim_network.memory import NONE, Rows

# A sum is worked out anew before it is this many times what is added to it or left of it, and so loses its digits.
_MOST_LOPSIDED = 1e6


@inner
def _pace(station: Station) -> float:
    """Work a second per unit of weight. No task gets more than one core."""
    if station.sharing == EACH:
        return station.rate
    pace = station.rate / max(station.weight, station.reserved)
    return pace if station.cores == 1 else min(pace * station.cores, station.rate)


@inner
def progress(station: Station, now_s: float) -> float:
    """The work per unit of weight since the station was settled."""
    return _pace(station) * max(now_s - station.updated_s, 0.0) if station.count[SERVED] else 0.0


@inner
def backlog(station: Station, now_s: float) -> float:
    """The work that is assigned to a station and not done."""
    return max(station.backlog - progress(station, now_s) * station.weight, 0.0)


@inner
def _queued(station: Station) -> int:
    return max(station.count[WAITING] + station.count[SERVED] - station.cores, 0)


@inner
def settle(station: Station, now_s: float) -> None:
    """Bring a station up to date. This comes before any change to it."""
    elapsed_s = now_s - station.updated_s
    if elapsed_s > 0:
        done = progress(station, now_s)
        station.updated_s = now_s
        station.waiting_area += _queued(station) * elapsed_s
        station.memory_area += station.held_bits * elapsed_s
        station.virtual += done
        station.served += done * station.weight
        station.backlog -= done * station.weight


@inner
def weight_of(station: Station, task: Task) -> float:
    """A task's weight, which counts only where one core or band is divided."""
    if station.sharing == EACH or station.cores > 1:
        return 1.0
    return task.cpu_weight if task.stage == RUN else task.bandwidth_weight


@inner
def work_left(station: Station, task: Task, now_s: float) -> float:
    """Of a task in service."""
    return max(task.key - station.virtual - progress(station, now_s), 0.0) * weight_of(station, task)


@rare
def start_afresh(state: State, station: Station, without: int) -> None:
    """Count virtual time from 0 again, and add up the weights anew. The task `without`, if any, leaves the service."""
    following, station.weight = take_all(state, station, SERVED), 0.0
    while following != NONE:
        slot, task = following, state.tasks[following]
        following = task.right
        if slot != without:
            station.weight += weight_of(station, task)
            join(state, station, SERVED, slot, max(task.key - station.virtual, 0.0))
    station.virtual, station.peak_weight = 0.0, station.weight


@inner
def begin_service(state: State, station: Station, slot: int, work: float) -> None:
    """Put a task into service at a settled station. `plan_next_end` must follow."""
    weight = weight_of(station, state.tasks[slot])
    if 0 < work * _MOST_LOPSIDED < station.virtual * weight:
        start_afresh(state, station, NONE)
    station.weight += weight
    station.peak_weight = max(station.peak_weight, station.weight)
    join(state, station, SERVED, slot, station.virtual + work / weight)


@inner
def end_service(state: State, station: Station) -> float:
    """Take the first task out of service, and return the work it has left. `plan_next_end` must follow."""
    task = state.tasks[take_first(state, station, SERVED)]
    weight = weight_of(station, task)
    left = max(task.key - station.virtual, 0.0) * weight
    station.weight -= weight
    if station.count[SERVED] == 0:
        station.weight = station.peak_weight = station.virtual = 0.0
    elif station.weight * _MOST_LOPSIDED < station.peak_weight:
        start_afresh(state, station, NONE)
    return left


@inner
def plan_next_end(state: State, station: Station, action: int, index: int) -> None:
    """Schedule the end of the first service at a settled station, which makes any earlier plan stale."""
    if station.count[SERVED] == 0:
        station.due_s = math.inf
        return
    due_s = station.updated_s + max(state.tasks[station.root[SERVED]].key - station.virtual, 0.0) / _pace(station)
    if due_s != station.due_s:
        station.due_s = due_s
        schedule(state.agenda, due_s, action, index)


@entry
def read_gauges(state: State, gauges: Rows[Gauge]) -> None:
    """Read each site's cell, and then each server. Reading changes nothing, so no result depends on who looks."""
    sites = len(state.routers)
    for index, gauge in enumerate(gauges):
        station = state.cells[index] if index < sites else state.nodes[index - sites]
        elapsed_s, done = max(state.now_s - station.updated_s, 0.0), progress(station, state.now_s) * station.weight
        gauge.served, gauge.offered = station.served + done, station.offered
        gauge.waiting_area = station.waiting_area + _queued(station) * elapsed_s
        gauge.memory_area = station.memory_area + station.held_bits * elapsed_s
        gauge.backlog = max(station.backlog - done, 0.0)
        gauge.waiting, gauge.assigned = station.count[WAITING], station.assigned
