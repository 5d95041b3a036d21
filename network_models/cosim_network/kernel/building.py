"""From a scenario's settings to the kernel's first state."""

import math
from typing import Any

import numpy as np

from cosim_network.infrastructure import DeviceCpu, EdgeCpu
from cosim_network.kernel import state as layout
from cosim_network.kernel.state import NONE, Agenda, Array, State
from cosim_network.observations import System

_MANY = 2**30
_BUCKETS = 2**18
_BAND_SHARING = {"dedicated": layout.EACH, "shared": layout.SHARED, "split": layout.SPLIT}
_DISCIPLINES = {  # seats, sharing, order
    "fifo": (1, layout.EACH, layout.BY_ARRIVAL),
    "priority": (1, layout.EACH, layout.BY_PRIORITY),
    "earliest_deadline": (1, layout.EACH, layout.BY_DEADLINE),
    "equal_split": (_MANY, layout.SPLIT, layout.BY_ARRIVAL),
    "processor_sharing": (_MANY, layout.SHARED, layout.BY_ARRIVAL),
    "parallel": (_MANY, layout.EACH, layout.BY_ARRIVAL),
}

NEW_DEVICE = np.zeros((), layout.DEVICE)
NEW_DEVICE["sending"] = NEW_DEVICE["row"] = NEW_DEVICE["cell"] = NONE
NEW_DEVICE["stalled_since_s"] = math.inf


def first_state(system: System, server_site: Array, bandwidth_hz: Array) -> State:
    """Idle cells, servers and cloud, with no devices, tasks or links yet."""
    compute, sites, servers = system.compute, len(bandwidth_hz), len(server_site)
    cells = _cpus(sites, EdgeCpu(cpu_hz=1, discipline="parallel"))
    cells["sharing"] = _BAND_SHARING[system.radio.sharing]
    edge = _cpus(servers, compute.edge)
    edge["site"] = server_site
    speed = compute.cloud.model_dump(include={"cpu_hz", "kappa"})
    cloud = _cpus(1, EdgeCpu(**speed, discipline="parallel", buffer_tasks=None, memory_bits=None))
    site_records = np.zeros(sites, layout.SITE)
    site_records["bandwidth_hz"] = bandwidth_hz
    no_events = np.empty(0, layout.EVENT)
    ints, reals = np.empty((0, 0), np.int32), np.empty((0, 0))
    return State(
        clock=_clock(system, sites, servers),
        **task_views(np.empty(16, layout.TASK)),
        stations=np.concatenate([cells, edge, cloud], dtype=layout.STATION),
        devices=np.empty(0, layout.DEVICE),
        sites=site_records,
        agenda=Agenda(no_events, np.full(_BUCKETS + 1, NONE, np.int32), np.zeros(_BUCKETS // 64, np.int64), no_events),
        taken=np.empty(16, bool),
        outcomes=np.empty(0, layout.OUTCOME),
        hops=np.empty(0, layout.HOP),
        nodes=system.graph.nodes,
        edges=system.graph.edges,
        next_site=ints,
        hop_count=ints,
        link_site=ints,
        link_rate_bps=reals,
        link_sinr=reals,
        serving=np.empty(0, np.int32),
        downlink_bps=np.empty(0),
        neighbours=ints,
        migration_shares=reals,
    )


def device_cpus(system: System) -> Array:
    """The station that a new device gets, by its class."""
    compute = system.compute
    return np.concatenate([_cpus(1, cpu) for cpu in (compute.vehicle, compute.pedestrian, compute.field)])


def task_views(tasks: Array) -> dict[str, Array]:
    """The two fields of `State` that show these task records."""
    return {"tasks": tasks, "task_outcomes": np.ndarray(len(tasks), layout.OUTCOME, tasks, strides=tasks.strides)}


def _cpus(count: int, settings: DeviceCpu | EdgeCpu) -> Array:
    cpus = np.zeros(count, layout.STATION)
    cpus["rate"] = np.resize(settings.cpu_hz, count)
    cpus["energy_per_cycle_j"] = settings.kappa * cpus["rate"] ** 2
    cpus["seats"], cpus["sharing"], cpus["order"] = _DISCIPLINES[settings.discipline]
    cpus["buffer_tasks"] = math.inf if settings.buffer_tasks is None else settings.buffer_tasks
    cpus["memory_bits"] = getattr(settings, "memory_bits", None) or math.inf
    cpus["due_s"] = math.inf
    return cpus


def _clock(system: System, sites: int, servers: int) -> Array:
    radio, cloud, backhaul = system.radio, system.compute.cloud, system.backhaul
    values: dict[str, Any] = {
        "until_s": -math.inf,
        "free_event": NONE,
        "ready_first": NONE,
        "parked": NONE,
        "first_server": sites,
        "cloud": sites + servers,
        "direct_access": radio.access == "direct",
        "power_w": radio.device_power_w,
        "max_efficiency": radio.max_spectral_efficiency_bps_hz or math.inf,
        "cloud_by_base_station": cloud.via == "base_station",
        "cloud_link_shared": cloud.shared_link,
        "cloud_power_w": radio.cloud_link_power_w,
        "cloud_bps": cloud.rate_bps,
        "cloud_latency_s": cloud.latency_s,
        "backhaul_bps": backhaul.rate_bps or math.inf,
        "backhaul_latency_s": backhaul.latency_s,
        "migration_horizon_s": backhaul.migration_horizon_s,
        "drop_late": system.compute.drop_late,
        "failure_factor": system.compute.failure_factor,
    }
    clock = np.zeros(1, layout.CLOCK)
    for name, value in values.items():
        clock[name] = value
    return clock
