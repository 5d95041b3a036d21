"""Exact optima of the paper's problem: offloading in a slot, placement in a slot, and placement over a run."""

from itertools import combinations, permutations
from math import comb

import numpy as np
from numba import njit
from scipy.spatial.distance import cdist

from cosim_agents.agent import Agent
from cosim_agents.hkdmp.prices import Prices, site_prices
from cosim_agents.hkdmp.proposals import moving_costs
from cosim_network.actions import LOCAL, Placement
from cosim_network.memory import FloatGrid, Floats, IntGrid, Longs
from cosim_network.network import spread
from cosim_network.observations import Devices, Moment, Observation, StepResult, System
from cosim_network.workload.tasks import Tasks

MAX_TASKS = 14
MAX_ORDERED_PLACEMENTS = 16**4


class Search:
    """The least cost of a slot's tasks under every placement, in a system where `Prices` are exact."""

    def __init__(self, system: System) -> None:
        radio, edge = system.radio, system.compute.edge
        self.rsu_xy_m = system.site_xy_m[~system.is_base_station]
        self.rsus, self._servers = len(self.rsu_xy_m), system.servers
        needs = {
            "radio.access: direct": radio.access == "direct",
            "radio.sharing: split": radio.sharing == "split",
            "compute.edge.discipline: equal_split": set(np.ravel(edge.discipline)) == {"equal_split"},
            "one compute.edge.cpu_hz and kappa for all servers": np.ptp(edge.cpu_hz) == np.ptp(edge.kappa) == 0,
            "compute.edge.cores: 1": set(np.ravel(edge.cores)) == {1},
            "no UAVs": system.ground_servers == system.servers,
            "no batteries": not any(cpu.battery_j for cpu in system.compute.device_cpus),
            "placement.downtime_s: 0": system.placement.downtime_s == 0,
            "nothing random in the radio: no fading or interference": radio.fading == "none" and not radio.interference,
            "radio.update_interval_s: null": system.update_interval_s == system.step_s,
            "every server among radio.links and observation.candidates": min(radio.links, system.candidates)
            >= system.servers,
            "workload.timing: slotted": system.slotted,
            "independent tasks": not len(system.graph.edges),
            "no more placements than 4 servers have on 16 RSUs": self.rsus**system.servers <= MAX_ORDERED_PLACEMENTS,
        }
        if lacking := [need for need, met in needs.items() if not met]:
            raise ValueError(f"the exhaustive search needs {'; '.join(lacking)}")
        self._sets = np.array(list(combinations(range(self.rsus), system.servers)))
        self._set_of = np.full((self.rsus,) * system.servers, comb(self.rsus, system.servers))
        for order in permutations(range(system.servers)):
            self._set_of[tuple(self._sets[:, order].T)] = np.arange(len(self._sets))

    def slot_costs(self, moment: Moment, tasks: Tasks, devices: Devices) -> Floats:
        """A task's least mean cost, indexed by each server's RSU; infinite where two servers share one."""
        if tasks.rows > MAX_TASKS or len(set(tasks.device.tolist())) < tasks.rows:
            raise ValueError(f"the exhaustive search takes at most {MAX_TASKS} tasks in a slot, and one per device")
        if tasks.result_bits.any():
            raise ValueError("the exhaustive search needs tasks with no result_bits")
        prices = site_prices(moment, tasks, devices, np.arange(self.rsus))
        totals = prices.local.sum() + _least_extras(group_extras(prices), self._sets)
        return np.append(totals / max(tasks.rows, 1), np.inf)[self._set_of]


class ExhaustivePlacement(Agent):
    """Our rule: the placement and offloading that cost least in each slot by itself; up to 14 tasks and 4 servers."""

    points = ("placement", "offloading")

    def reset(self) -> None:
        self._search = Search(self.system)
        self._placements = np.moveaxis(np.indices((self._search.rsus,) * self.system.servers, np.int32), 0, -1)

    def act(self, observation: Observation) -> Placement | Longs:
        search, current = self._search, observation.servers.site
        if observation.point == "placement":
            costs = search.slot_costs(observation.moment, observation.tasks, observation.devices)
            costs += moving_costs(self.system, current, self._placements)
            return Placement(np.array(np.unravel_index(costs.argmin(), costs.shape)))
        return optimal_targets(site_prices(observation.moment, observation.tasks, observation.devices, current))


class OfflineOptimum:
    """A metric whose mean over a run is the least `SlotCost` that any policy could have had in hindsight.

    It is a dynamic programme over placements. Each slot's value is the rise of the least total so far, and
    the plan behind that total changes with hindsight, so it is a bound and no policy. It ignores the agents.
    """

    def __call__(self, result: StepResult) -> float:
        system = result.system
        if result.step == 0:
            self._search = Search(system)
            xy_m = self._search.rsu_xy_m
            self._move = system.placement.cost_per_m * cdist(xy_m, xy_m)
            self._behind = np.full((len(xy_m),) * system.servers, np.inf)
            self._behind[tuple(spread(xy_m, system.servers))] = 0
        totals = self._behind
        for _ in range(system.servers):  # moves add up, so the servers can take theirs one after another
            totals = (totals[..., None] + self._move.reshape(len(totals), *[1] * (totals.ndim - 1), -1)).min(0)
        totals = totals + self._search.slot_costs(result.moment, result.created, result.devices)
        self._behind = totals - totals.min()
        return float(totals.min())


def optimal_targets(prices: Prices) -> Longs:
    """The column, or LOCAL, for each task that makes their total cost least."""
    if len(prices.local) > MAX_TASKS:
        raise ValueError(f"the exhaustive search takes at most {MAX_TASKS} tasks in a slot")
    extras = group_extras(prices)
    tables = [np.zeros(extras.shape[1])]
    for extra in extras[:-1]:
        tables.append(_with_server(tables[-1], extra))
    target, groups, left = np.full(len(prices.local), LOCAL), np.arange(extras.shape[1]), extras.shape[1] - 1
    for column in reversed(range(len(extras))):
        group = np.where(groups & ~left, np.inf, extras[column] + tables[column][left & ~groups]).argmin()
        target[group >> np.arange(len(target)) & 1 == 1] = column
        left &= ~int(group)
    return target


@njit(cache=True)
def group_extras(prices: Prices) -> FloatGrid:
    """For each column and group of tasks (a bit each), what they cost there beyond their local cost.

    It is infinite for a group that would be no dearer without one member, since no optimum needs that group.
    """
    tasks, columns = prices.alone.shape
    extras = np.zeros((columns, 1 << tasks))
    size, harm = np.zeros(1 << tasks), np.zeros(1 << tasks)
    for column in range(columns):
        extra = extras[column]
        for task in range(tasks):
            own, per_sharer = prices.alone[task, column] - prices.local[task], prices.per_sharer[task, column]
            for others in range(1 << task):
                group = others | 1 << task
                size[group], harm[group] = size[others] + 1, harm[others] + per_sharer
                extra[group] = extra[others] + own + size[others] * per_sharer + harm[others]
                if extra[group] >= extra[others]:
                    extra[group] = np.inf
                    continue
                for member in range(task):
                    if group >> member & 1 and extra[group] >= extra[group ^ 1 << member]:
                        extra[group] = np.inf
                        break
    return extras


@njit(cache=True)
def _with_server(table: Floats, extra: Floats) -> Floats:
    """The least extra cost of each group of tasks, given that for the servers so far, with one server more."""
    everyone, better = len(table) - 1, table.copy()
    for group in np.flatnonzero(extra < 0):
        rest = others = everyone ^ group
        while True:  # through all subsets of the rest
            better[others | group] = min(better[others | group], table[others] + extra[group])
            if others == 0:
                break
            others = (others - 1) & rest
    return better


@njit(cache=True)
def _least_extras(extras: FloatGrid, sets: IntGrid) -> Floats:
    """The least extra cost of all tasks for each set of columns. Sets that begin alike share their tables."""
    servers, everyone = sets.shape[1], extras.shape[1] - 1
    tables, least = np.zeros((servers, everyone + 1)), np.empty(len(sets))
    worthwhile = [np.flatnonzero(extra <= 0) for extra in extras]
    for row, columns in enumerate(sets):
        alike = row > 0
        for depth in range(servers - 1):
            alike = alike and columns[depth] == sets[row - 1, depth]
            if not alike:
                tables[depth + 1] = _with_server(tables[depth], extras[columns[depth]])
        least[row] = np.inf
        for group in worthwhile[columns[-1]]:
            least[row] = min(least[row], tables[-1, everyone ^ group] + extras[columns[-1], group])
    return least
