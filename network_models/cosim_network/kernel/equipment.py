"""What each new device gets: a node, a battery, its transmitters and an antenna."""

import math

import numpy as np
from numpy.typing import NDArray

from cosim_network.compiling import include
from cosim_network.infrastructure import DeviceCpu, each
from cosim_network.kernel import batteries
from cosim_network.kernel.building import stations
from cosim_network.kernel.state import LEFT_MAP, Battery, State, Station
from cosim_network.memory import NONE, Rows, as_bytes, grown, joined, rows_of
from cosim_network.observations import System
from cosim_network.radio.building import add_peers, add_terminals
from cosim_network.vehicle_classes import VEHICLE_CLASSES, classes_named

_MOST_VARIANTS = 100_000


class Equipment:
    """Each kind of device, and each class that has a processor of its own, takes its variants in turn."""

    def __init__(self, system: System, state: State) -> None:
        self._state, self._known, cpus = state, 0, system.compute.device_cpus
        lengths = ([len(each(values)) for values in (cpu.cpu_hz, cpu.cores, cpu.kappa, cpu.discipline)] for cpu in cpus)
        self._variants = np.array([min(math.lcm(*own), _MOST_VARIANTS) for own in lengths])
        self._first_variant, self._dealt = self._variants.cumsum() - self._variants, np.zeros(len(cpus), int)
        self._nodes = joined([stations(count, cpu) for count, cpu in zip(self._variants, cpus, strict=True)])
        self._nodes["down"] = True
        self._idle_w = np.repeat([cpu.idle_power_w for cpu in cpus], self._variants)
        self._batteries = None
        if any(cpu.battery_j for cpu in cpus):
            include(batteries)
            self._batteries = joined([_battery(cpu) for cpu in cpus]).repeat(self._variants)
            self._batteries["most_draw_w"] = _most_cpu_w(self._nodes) + self._idle_w
            self._batteries["most_draw_w"] += state.senders_per_device * state.max_power_w
        self._own_cpu = np.full(len(VEHICLE_CLASSES), NONE)
        self._own_cpu[[VEHICLE_CLASSES.index(name) for name in system.compute.classes]] = range(3, len(cpus))
        if sidelink := system.sidelink:
            self._asks, self._helps = np.array([classes_named(sidelink.devices), classes_named(sidelink.helpers)])

    def hand_out(self, kinds: NDArray[np.int8], classes: NDArray[np.int8], keys: NDArray[np.uint64]) -> None:
        """Equip the devices that are new in these lists of every device's kind, class and key."""
        state, start, stop = self._state, self._known, len(kinds)
        if start == stop:
            return
        self._known, classes = stop, classes[start:]
        add_terminals(state.radio, start, keys[start:])
        if stop > len(state.devices):
            self._grow(start, stop)
        cpu = np.where(self._own_cpu[classes] == NONE, kinds[start:], self._own_cpu[classes])
        variant = self._first_variant[cpu]
        for index in np.flatnonzero(self._variants > 1):
            rows = np.flatnonzero(cpu == index)
            variant[rows] += (self._dealt[index] + np.arange(len(rows))) % self._variants[index]
            self._dealt[index] += len(rows)
        as_bytes(state.nodes)[state.cloud + 1 :][start:stop] = as_bytes(self._nodes)[variant]
        state.devices["idle_power_w"][start:stop] = self._idle_w[variant]
        if self._batteries is not None:
            as_bytes(state.batteries)[start:stop] = as_bytes(self._batteries)[variant]
        if len(state.sidelink.zones):
            add_peers(state.sidelink, start, self._asks[classes], self._helps[classes])

    def _grow(self, start: int, stop: int) -> None:
        state, per_device = self._state, self._state.senders_per_device
        state.devices, state.senders = grown(state.devices, stop), grown(state.senders, per_device * stop)
        state.nodes = grown(state.nodes, state.cloud + 1 + len(state.devices))
        if len(state.services.size_bits):
            state.services.users = grown(state.services.users, stop)
            users = state.services.users[start:]
            users["service"] = users["state_of"] = users["planned_state_of"] = NONE
            users["follow_hops"] = math.nan
        if self._batteries is not None:
            state.batteries = grown(state.batteries, stop)
        devices, senders = state.devices[start:], state.senders[per_device * start :]
        devices["row"], devices["stopped"], devices["fresh_s"] = NONE, LEFT_MAP, math.nan
        senders["device"], senders["sideways"] = np.divmod(per_device * start + np.arange(len(senders)), per_device)
        senders["sending"], senders["cell"], senders["stalled_since_s"] = NONE, NONE, math.inf


def _battery(cpu: DeviceCpu) -> Rows[Battery]:
    capacity_j, (low_w, high_w) = cpu.battery_j or math.inf, np.resize(cpu.harvest_w, 2)
    level_j = capacity_j * cpu.charge if cpu.battery_j else math.inf
    charges = {"capacity_j": capacity_j, "level_j": level_j, "restart_j": capacity_j * cpu.restart_charge}
    return rows_of(Battery, 1, **charges, harvest_w=low_w, harvest_spread_w=high_w - low_w)


def _most_cpu_w(nodes: Rows[Station]) -> NDArray[np.float64]:
    return nodes["cores"] * nodes["rate"] * nodes["energy_per_cycle_j"]
