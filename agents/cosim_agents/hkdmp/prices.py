"""The paper's cost of a task on its device, or on a server that n tasks share, from the simulator's estimates.

It is exact in the paper's setting, where band and CPU are split equally and nothing carries over between slots.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import ArrayLike

from cosim_agents.hkdmp.objective import DELAY_WEIGHT
from cosim_network.estimating import Estimate
from cosim_network.memory import FloatGrid, Floats, IntGrid, Ints, Longs, Record, Rows
from cosim_network.observations import Devices, Moment
from cosim_network.siting import TAKING_TURNS, Rivalry, SiteEstimate, estimate_at_sites, rivalry
from cosim_network.workload.tasks import Tasks

FIRST_CANDIDATE = 2
"""Among the options of an `Estimate`."""
_SWEEPS = 4


class Prices(NamedTuple):
    """A row per task, and a column per place. Among n tasks there, it costs `alone + (n - 1) * per_sharer`."""

    local: Floats
    alone: FloatGrid
    """Infinite where the place is out of reach."""
    per_sharer: FloatGrid


def prices_of(
    estimated: Estimate | SiteEstimate, tasks: Tasks, places: range, rivals: Rivalry, span_s: float = 0.0
) -> Prices:
    """The prices of these columns of an estimate. The tasks come over `span_s`, or in one instant if that is 0."""
    figures = estimated.delay_s, estimated.energy_j, estimated.device_energy_j, estimated.airtime_s, estimated.run_s
    return Prices(*_weigh(tasks.device_row, places.start, len(places), span_s, *rivals, *figures))


def site_prices(moment: Moment, tasks: Tasks, devices: Devices, sites: ArrayLike, span_s: float = 0.0) -> Prices:
    """A column for an idle server on each of these RSUs, which are one row for all devices or a row for each."""
    estimated = estimate_at_sites(moment, tasks, devices, sites)
    return prices_of(estimated, tasks, range(1, estimated.run_s.shape[1]), rivalry(moment), span_s)


@njit(cache=True)
def _weigh(
    device_row: Ints, first: int, places: int, span_s: float, on_air: float, on_cpu: float, on_energy: float,
    delay_s: FloatGrid, energy_j: FloatGrid, sending_j: FloatGrid, airtime_s: FloatGrid, run_s: FloatGrid,
) -> tuple[Floats, FloatGrid, FloatGrid]:  # fmt: skip
    rows, eta = len(device_row), DELAY_WEIGHT
    local, alone, per_sharer = np.empty(rows), np.empty((rows, places)), np.empty((rows, places))
    own_s = np.zeros(device_row.max() + 1 if rows else 0)
    for row in range(rows):
        own_s[device_row[row]] += _met_s(run_s[row, 0], span_s)
    for row in range(rows):
        siblings_s = own_s[device_row[row]] - _met_s(run_s[row, 0], span_s)
        local[row] = eta * (delay_s[row, 0] + TAKING_TURNS * siblings_s) + (1 - eta) * energy_j[row, 0]
        for place in range(places):
            at = row, first + place
            alone[row, place] = eta * delay_s[at] + (1 - eta) * energy_j[at]
            lost_s = on_air * _met_s(airtime_s[at], span_s) + on_cpu * _met_s(run_s[at], span_s)
            reachable = alone[row, place] < np.inf
            per_sharer[row, place] = eta * lost_s + (1 - eta) * on_energy * sending_j[at] if reachable else 0.0
    return local, alone, per_sharer


@njit(cache=True)
def _met_s(busy_s: float, span_s: float) -> float:
    """A time at a resource, multiplied by the chance that another task of the span is there too.

    Two such times overlap with a chance of 2 * busy_s / span_s, and at half load, waiting makes both twice as long.
    """
    return busy_s * min(4 * busy_s / span_s, 1.0) if span_s else busy_s


class _Bid(Record):
    column: int
    server: int
    alone: float
    per_sharer: float


_BID = _Bid.dtype


@njit(cache=True)
def greedy_columns(prices: Prices, server: IntGrid, servers: int, selfish: bool) -> tuple[Longs, float]:
    """Each task's column (-1 for its device), and their total cost. `server` names the server behind each price.

    The largest task goes first to where it adds least to the total or, if `selfish`, where it costs least itself.
    Then each may change its mind a few times. A server of -1 is none, and a tie goes to the lowest number.
    """
    order = np.argsort(-prices.local)
    local, (offers, first) = prices.local[order], _offers(prices, server, order)
    taken = np.full(len(order), -1)
    sharers, harm = np.zeros(servers), np.zeros(servers)  # harm: what one more task costs those already there
    for _ in range(_SWEEPS):
        changed = False
        for turn, before in enumerate(taken):
            if before >= 0:
                sharers[offers[before].server] -= 1
                harm[offers[before].server] -= offers[before].per_sharer
            best, least = -1, local[turn]
            for index in range(first[turn], first[turn + 1]):
                offer = offers[index]
                added = offer.alone + sharers[offer.server] * offer.per_sharer + (not selfish) * harm[offer.server]
                if added < least or (added == least and best >= 0 and offer.server < offers[best].server):
                    best, least = index, added
            if best >= 0:
                sharers[offers[best].server] += 1
                harm[offers[best].server] += offers[best].per_sharer
            taken[turn] = best
            changed |= best != before
        if not changed:
            break
    column, cost = np.full(len(order), -1), prices.local.copy()
    for turn, row in enumerate(order):
        if taken[turn] >= 0:
            offer = offers[taken[turn]]
            column[row], cost[row] = offer.column, offer.alone + (sharers[offer.server] - 1) * offer.per_sharer
    return column, cost.sum()


@njit(cache=True)
def _offers(prices: Prices, server: IntGrid, order: Longs) -> tuple[Rows[_Bid], Longs]:
    """The prices that beat the device, task by task in this order, and where each task's begin.

    Read in one sweep, they keep a large city's search from waiting for memory.
    """
    cheaper = (server >= 0) & (prices.alone < prices.local[:, None])
    first = np.append(0, cheaper.sum(1)[order].cumsum())
    offers, turns = np.empty(first[-1], _BID), np.empty_like(order)
    turns[order] = np.arange(len(order))
    for row, index in enumerate(first[turns]):
        for column in range(server.shape[1]):
            if cheaper[row, column]:
                offer, index = offers[index], index + 1
                offer.column, offer.server = column, server[row, column]
                offer.alone, offer.per_sharer = prices.alone[row, column], prices.per_sharer[row, column]
    return offers, first  # type: ignore[return-value]
