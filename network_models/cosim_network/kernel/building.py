"""From a scenario's settings to the kernel's first state."""

import math

import numpy as np

from cosim_network.compiling import address_of, include
from cosim_network.infrastructure import Cpu, EdgeCpu
from cosim_network.kernel import caches
from cosim_network.kernel import state as layout
from cosim_network.kernel.state import CLOUD, MANY, Agenda, Batch, Gauge, Router, State, Station
from cosim_network.memory import NONE, Rows, joined, rows_of
from cosim_network.observations import System
from cosim_network.radio import sidelink as between_devices
from cosim_network.radio.association import update_links
from cosim_network.radio.sidelink import Sidelink
from cosim_network.radio.state import Radio
from cosim_network.services import first_services

_BUCKETS = 2**18
_BAND_SHARING = {"dedicated": layout.EACH, "shared": layout.SHARED, "split": layout.SPLIT}
_DISCIPLINES = {  # sharing, order
    "fifo": (layout.EACH, layout.BY_ARRIVAL),
    "priority": (layout.EACH, layout.BY_PRIORITY),
    "earliest_deadline": (layout.EACH, layout.BY_DEADLINE),
    "equal_split": (layout.SPLIT, layout.BY_ARRIVAL),
    "processor_sharing": (layout.SHARED, layout.BY_ARRIVAL),
    "parallel": (layout.EACH, layout.BY_ARRIVAL),
}


def nanoseconds(time_s: float) -> int:
    """A time on the clocks, which count whole nanoseconds."""
    return round(time_s * 1e9)


def first_state(system: System, radio: Radio, sidelink: Sidelink, remembered_updates: int) -> State:
    """Idle cells, servers and cloud, with no devices, tasks or links yet."""
    compute, cloud, backhaul, sites = system.compute, system.compute.cloud, system.backhaul, len(system.site_xy_m)
    unlimited = EdgeCpu(
        cpu_hz=cloud.cpu_hz, kappa=cloud.kappa, discipline="parallel", buffer_tasks=None, memory_bits=None
    )
    in_the_air = [stations(system.uavs.count, system.uavs.cpu)] if system.uavs else []
    nodes = joined([stations(system.ground_servers, compute.edge), *in_the_air, stations(1, unlimited)])
    nodes["site"][-1] = CLOUD
    cells = rows_of(Station, sites + len(sidelink.zones), rate=1, cores=1, sharing=layout.SHARED, due_s=math.inf)
    cells["sharing"][:sites] = _BAND_SHARING[system.radio.sharing]
    if system.services:
        include(caches)
    if system.sidelink:
        include(between_devices)
    return State(
        update_interval_ns=nanoseconds(system.update_interval_s),
        decision_interval_ns=nanoseconds(system.decision_interval_s),
        agenda=Agenda(first=np.full(_BUCKETS + 1, NONE), filled=np.zeros(_BUCKETS // 64), end_s=-math.inf, free=NONE),
        radio=radio,
        sidelink=sidelink,
        senders_per_device=2 if system.sidelink else 1,
        relays=bool(system.sidelink and system.sidelink.after_parting == "relay"),
        delay_weight=system.objective.delay_weight,
        energy_weight=system.objective.energy_weight,
        weighs_all_energy=system.objective.energy_of == "all",
        services=first_services(system.services, system.servers),
        batch=Batch(),
        ready_first=NONE,
        parked=NONE,
        nodes=nodes,
        cloud=system.servers,
        cells=cells,
        routers=rows_of(Router, sites),
        first_uav=sites - (system.servers - system.ground_servers),
        vertices=system.graph.nodes,
        edges=system.graph.edges,
        history=rows_of(Gauge, (remembered_updates, sites + system.servers)),
        connect=address_of(update_links, radio, 0.0),
        direct_access=system.radio.access == "direct",
        cloud_by_base_station=cloud.via == "base_station",
        cloud_link_shared=cloud.shared_link,
        drop_late=compute.drop_late,
        splits=compute.splits,
        empty_results_return=compute.empty_results_return,
        power_w=system.radio.device_power_w,
        max_power_w=system.radio.max_device_power_w or system.radio.device_power_w,
        interruption_s=system.radio.handover_interruption_s,
        dispatch_cycles=compute.dispatch_cycles,
        backhaul_bps=backhaul.rate_bps or math.inf,
        backhaul_latency_s=backhaul.latency_s,
        cloud_bps=cloud.rate_bps,
        cloud_power_w=system.radio.cloud_link_power_w,
        cloud_latency_s=cloud.latency_s,
        failure_factor=compute.failure_factor,
        least_cycles=math.inf,
        migration_horizon_s=backhaul.migration_horizon_s,
    )


def stations(count: int, cpu: Cpu) -> Rows[Station]:
    """So many idle processors, to which each list of values is dealt out in turn."""
    discipline = np.resize(cpu.discipline, count)
    sharing, order = np.array([_DISCIPLINES[name] for name in discipline]).reshape(count, 2).T
    rate, cores = np.resize(cpu.cpu_hz, count), np.where(discipline == "parallel", MANY, np.resize(cpu.cores, count))
    return rows_of(
        Station,
        count,
        rate=rate,
        min_speed=cpu.min_speed,
        energy_per_cycle_j=np.resize(cpu.kappa, count) * rate.astype(float) ** 2,
        cores=cores,
        seats=np.where(sharing == layout.EACH, cores, MANY),
        sharing=sharing,
        order=order,
        site=NONE,
        buffer_tasks=math.inf if cpu.buffer_tasks is None else cpu.buffer_tasks,
        memory_bits=getattr(cpu, "memory_bits", None) or math.inf,
        due_s=math.inf,
    )
