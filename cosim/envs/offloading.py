"""`cosim/Offloading-v0`: each RSU sets shares of targets for each type of task in its cell."""

import numpy as np
from gymnasium.spaces import Box

from cosim.envs.view import View, squashed
from cosim.loop.world import World
from cosim_network.compiling import entry
from cosim_network.estimating import Rule
from cosim_network.memory import NONE, Floats, Ints, Rows
from cosim_network.observations import Observation, StepResult
from cosim_network.randomness import key_of
from cosim_network.shares import by_shares
from cosim_network.workload.tasks import Arrival


class OffloadingView(View):
    """In `cosim/Offloading-v0`, each RSU sets its cell's shares of the targets for a whole step.

    With T task types and K candidate servers, an RSU's action has T * (2 + K) numbers from -1 to 1. For each type they
    stand for the device, the cloud and the nearest servers, and each number plus 1 is that target's share. Every
    application in the cell draws one of the targets that it can reach by those shares, and stays local if none is left.

    The features come in this order. Times are in steps, and an amount x appears as x / (1 + x). With continuous
    arrivals, the new tasks are those of the last step.

    | count | feature |
    |---|---|
    | T | the time that a server needs for the cell's new tasks of each type |
    | T | their airtime |
    | 1 | the number of devices in the cell, over the mean of all cells |
    | 1 | the mean backlog of those devices' own CPUs |
    | 1 | the airtime that the cell's waiting uploads need |
    | 1 | the share of its band that is in use |
    | 1 | the backlog of the link to the cloud |
    | K | 1 for each server that is up |
    | K | each server's backlog |
    | K | each server's load, which is already a share |
    """

    points = ("offloading",)
    default_scenario = "starter"

    def __init__(self, world: World) -> None:
        system = world.system
        self.agents = [name for name, far in zip(world.sites.names, system.is_base_station, strict=True) if not far]
        self._shape = len(self.agents), len(system.type_names), 2 + system.candidates
        self.features = 2 * len(system.type_names) + 5 + 3 * system.candidates
        self.action_space = Box(-1, 1, (self._shape[1] * self._shape[2],), np.float32)

    def reset(self, seed: int) -> None:
        self._key = key_of(seed, "shares")

    def observe(self, observation: Observation, results: list[StepResult]) -> Floats:
        access, servers, cells, step_s = (
            observation.access,
            observation.servers,
            observation.cells,
            observation.system.step_s,
        )
        rsus = len(self.agents)
        # Tasks that will arrive in this step are not known yet, so those of the last step stand in for them.
        demand = np.zeros((2, *self._shape[:2]))
        if observation.system.slotted:
            _add_demand(observation.tasks.records, *_by_number(observation), demand)
        elif results:
            _add_demand(results[-1].created.records, *_by_number(observation), demand)
        cycles, airtime_s = demand
        devices = np.bincount(access.cell, minlength=rsus)
        device_backlog_s = np.bincount(access.cell, access.backlog_cycles / access.cpu_hz, rsus) / np.maximum(
            devices, 1
        )
        near = cells.servers[:rsus]
        usable = (near >= 0) & servers.up[near]
        return np.column_stack(
            [
                squashed(cycles / (servers.cpu_hz.mean() * step_s)),
                squashed(airtime_s / step_s),
                squashed(devices / max(devices.mean(), 1)),
                squashed(device_backlog_s / step_s),
                squashed(cells.airtime_backlog_s[:rsus] / step_s),
                cells.bandwidth_use[:rsus],
                np.full(rsus, squashed(observation.cloud_backlog_s / step_s)),
                usable,
                usable * squashed(servers.backlog_cycles / servers.cpu_hz / step_s)[near],
                usable * servers.load[near],
            ]
        )

    def action(self, observation: Observation, actions: Floats) -> Rule:
        return by_shares((actions + 1).reshape(self._shape), self._key)


def _by_number(observation: Observation) -> tuple[Ints, Floats]:
    """Each device's cell, which is NONE off the map, and its time per bit, by its number."""
    numbers, access = observation.devices.device, observation.access
    cell, bit_s = np.full(numbers.max(initial=0) + 1, NONE, np.int32), np.zeros(numbers.max(initial=0) + 1)
    cell[numbers], bit_s[numbers] = access.cell, (access.rate_bps > 0) / np.maximum(access.rate_bps, 1)
    return cell, bit_s


@entry
def _add_demand(tasks: Rows[Arrival], cell: Ints, bit_s: Floats, demand: Floats) -> None:
    """Sum the tasks' cycles and their airtime, by cell and type."""
    for task in tasks:
        if task.device < len(cell) and cell[task.device] != NONE:
            demand[0, cell[task.device], task.type] += task.cycles
            demand[1, cell[task.device], task.type] += task.size_bits * bit_s[task.device]
