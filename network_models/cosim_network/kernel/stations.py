"""One model of service for cells, CPUs and the cloud: weighted processor sharing in virtual time.

A task in service is keyed by the virtual time at which its work is done, so a change in the number of
sharers touches the station alone. A queue is the same station with one seat.
"""

import math

from cosim_network.kernel.agenda import schedule
from cosim_network.kernel.compiling import inner
from cosim_network.kernel.lines import join, take_first, take_ticket
from cosim_network.kernel.state import EACH, SERVED, SERVICE_ENDS, WAITING, Agenda, Array, Record


@inner
def _pace(station: Record) -> float:
    """Work a second per unit of weight."""
    if station.sharing == EACH:
        return station.rate
    return station.rate / max(station.weight, station.reserved)


@inner
def settle(station: Record, now_s: float) -> None:
    """Bring a station up to date. This comes before any change to it."""
    elapsed_s = now_s - station.updated_s
    if elapsed_s <= 0:
        return
    station.updated_s = now_s
    station.waiting_area += max(station.count[WAITING] + station.count[SERVED] - 1, 0) * elapsed_s
    station.memory_area += station.held_bits * elapsed_s
    if station.count[SERVED]:
        progress = _pace(station) * elapsed_s
        station.virtual += progress
        station.served += progress * station.weight
        station.backlog -= progress * station.weight


@inner
def share_weight(station: Record, weight: float) -> float:
    """A task's weight, which counts only where the rate is divided."""
    return 1.0 if station.sharing == EACH else weight


@inner
def begin_service(clock: Record, tasks: Array, station: Record, slot: int, work: float, weight: float) -> None:
    """Put a task into service. `plan_next_end` must follow."""
    station.weight += weight
    take_ticket(clock, tasks[slot], station.virtual + work / weight)
    join(tasks, station, SERVED, slot)


@inner
def end_service(tasks: Array, station: Record, weight: float) -> float:
    """Take the first task out of service, and return the work it has left. `plan_next_end` must follow."""
    slot = take_first(tasks, station, SERVED)
    work_left = max(tasks[slot].key - station.virtual, 0.0) * weight
    station.weight -= weight
    if station.count[SERVED] == 0:
        station.weight = station.virtual = 0.0  # so that rounding errors do not pile up
    return work_left


@inner
def plan_next_end(clock: Record, tasks: Array, agenda: Agenda, station: Record, index: int) -> None:
    """Schedule the end of the first service, which makes any earlier plan stale."""
    if station.count[SERVED] == 0:
        station.due_s = math.inf
        return
    work_left = max(tasks[station.root[SERVED]].key - station.virtual, 0.0)
    due_s = station.updated_s + work_left / _pace(station)
    if due_s != station.due_s:
        station.due_s = due_s
        schedule(clock, agenda, due_s, SERVICE_ENDS, index)
