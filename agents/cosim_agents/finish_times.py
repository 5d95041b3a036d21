"""When a task would finish at each target, for policies that place one task after another in a compiled loop.

Each resource is a line of work that ends at its `free_s`, in seconds from now. A task joins a line's end when it gets
there. Work that will come later only lengthens the line, so a task that waits for its parents does not block the
idle time before it.
"""

import math
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cosim_network.actions import CLOUD, LOCAL
from cosim_network.kernel import compiling
from cosim_network.kernel.compiling import Function, inner
from cosim_network.observations import Access, Floats, Observation
from cosim_network.workload.dags import Graph
from cosim_network.workload.tasks import Tasks

NEVER_S = 1e15
PLACED = np.dtype([("finish_s", "f8"), ("target", "i8")])
"""What a loop has decided for a task."""

_int64: Any = np.int64


class Wires(NamedTuple):
    """The constants of an estimate, as times per bit or cycle and fixed delays."""

    now_s: float
    hop_bit_s: float
    hop_latency_s: float
    cloud_bit_s: float
    cloud_latency_s: float
    cloud_cycle_s: float
    dispatch_cycles: float
    band_is_shared: bool
    cloud_link_is_shared: bool
    servers_queue: bool


class Lines(NamedTuple):
    """The state of one step's estimates."""

    wires: Wires
    cpu_free_s: Floats
    radio_free_s: Floats
    server_free_s: Floats
    server_cycle_s: Floats
    link_free_s: Floats
    """Each site's band, and then the link to the cloud."""


class Inputs(NamedTuple):
    """When a task and its parents will be there, and when their outputs can be at each kind of target."""

    ready_s: float
    device_s: float
    edge_s: float
    cloud_s: float
    upload_bits: float
    """Its own, and those of parents on its device."""
    last_target: int
    """Where the output that reaches the edge last comes from."""
    last_bits: float


class Option(NamedTuple):
    """One way to run a task."""

    takes_s: float
    """From its `ready_s` to its end; `NEVER_S` if it cannot be done."""
    target: int
    site: int
    airtime_s: float
    service_s: float
    """On the CPU or, for the cloud, on its link."""


def entry(loop: Function) -> Function:
    """Compile a loop that calls this file's functions, and again whenever this file changes."""
    loop.__qualname__ += f"_{zlib.crc32(Path(__file__).read_bytes()):x}"
    return compiling.entry(loop)


def server_wait_s(observation: Observation) -> Floats:
    """Until each server could begin one more task."""
    servers, queue = observation.servers, observation.system.compute.edge.discipline != "parallel"
    return servers.offline_s + queue * servers.backlog_cycles / servers.cpu_hz


def open_lines(observation: Observation) -> Lines:
    """The lines as this step finds them."""
    system, access, cloud = observation.system, observation.access, observation.system.compute.cloud
    wires = Wires(
        now_s=float(observation.time_s),
        hop_bit_s=1 / (system.backhaul.rate_bps or math.inf),
        hop_latency_s=float(system.backhaul.latency_s),
        cloud_bit_s=1 / cloud.rate_bps,
        cloud_latency_s=float(cloud.latency_s),
        cloud_cycle_s=1 / cloud.cpu_hz,
        dispatch_cycles=float(system.compute.dispatch_cycles),
        band_is_shared=system.radio.sharing != "dedicated",
        cloud_link_is_shared=cloud.shared_link,
        servers_queue=system.compute.edge.discipline != "parallel",
    )
    return Lines(
        wires,
        cpu_free_s=access.backlog_cycles / access.cpu_hz,
        radio_free_s=access.upload_backlog_bits / np.maximum(access.rate_bps, 1.0),
        server_free_s=server_wait_s(observation),
        server_cycle_s=1 / observation.servers.cpu_hz,
        link_free_s=np.append(observation.cells.airtime_backlog_s * wires.band_is_shared, observation.cloud_backlog_s),
    )


@inner
def inputs_of(tasks: Tasks, graph: Graph, access: Access, wires: Wires, placed: Any, row: int, from_s: float) -> Inputs:
    """For a task that exists at `from_s`, and whose parents are placed."""
    node = graph.nodes[tasks.node[row]]
    ready_s = device_s = edge_s = cloud_s = from_s
    bits, last_target, last_bits = tasks.size_bits[row], LOCAL, 0.0
    for index in range(node.first_parent, node.first_parent + node.parents):
        edge = graph.edges[index]
        parent = placed[row - node.position + edge.other]
        where, done_s = parent.target, parent.finish_s
        cloud_link_s = wires.cloud_latency_s * (edge.bits > 0) + edge.bits * wires.cloud_bit_s
        at_edge_s = done_s + cloud_link_s * (where == CLOUD)
        if at_edge_s >= edge_s:
            edge_s, last_target, last_bits = at_edge_s, where, edge.bits
        ready_s = max(ready_s, done_s)
        device_s = max(device_s, at_edge_s + _downlink_s(access, tasks.device_row[row], edge.bits * (where != LOCAL)))
        cloud_s = max(cloud_s, done_s + cloud_link_s * (where >= 0))
        bits += edge.bits * (where == LOCAL)
    return Inputs(ready_s, device_s, edge_s, cloud_s, bits, last_target, last_bits)


@inner
def on_device(tasks: Tasks, access: Access, lines: Lines, inputs: Inputs, row: int) -> Option:
    """Running the task where it was created."""
    device = tasks.device_row[row]
    run_s = tasks.cycles[row] / access.cpu_hz[device]
    return Option(max(inputs.device_s, lines.cpu_free_s[device]) + run_s - inputs.ready_s, LOCAL, -1, 0.0, run_s)


@inner
def at_edge(
    tasks: Tasks, access: Access, lines: Lines, inputs: Inputs, row: int, column: int, cycles: float, inputs_s: float
) -> Option:
    """Running it as so many cycles on a candidate within reach, which its parents' outputs get to at `inputs_s`."""
    wires, device, bits = lines.wires, tasks.device_row[row], inputs.upload_bits
    server, site = _int64(access.candidates[device, column]), _int64(access.candidate_site[device, column])
    airtime_s, run_s = bits / access.candidate_rate_bps[device, column], cycles * lines.server_cycle_s[server]
    sent_s = max(inputs_s, lines.radio_free_s[device], lines.link_free_s[site]) + airtime_s
    hops_s = access.candidate_hops[device, column] * (wires.hop_latency_s + bits * wires.hop_bit_s)
    end_s = max(sent_s + hops_s, lines.server_free_s[server]) + run_s
    end_s += _downlink_s(access, device, tasks.result_bits[row])
    return Option(end_s - inputs.ready_s, server, site, airtime_s, run_s)


@inner
def in_cloud(tasks: Tasks, access: Access, lines: Lines, inputs: Inputs, row: int) -> Option:
    """Running it in the cloud."""
    wires, device, bits = lines.wires, tasks.device_row[row], inputs.upload_bits
    site = _int64(access.cloud_site[device])
    if site < 0:
        return Option(NEVER_S, CLOUD, site, 0.0, 0.0)
    airtime_s, link_s = bits / access.cloud_rate_bps[device], bits * wires.cloud_bit_s
    sent_s = max(inputs.cloud_s, lines.radio_free_s[device], lines.link_free_s[site]) + airtime_s
    end_s = max(sent_s, lines.link_free_s[-1]) + link_s + wires.cloud_latency_s
    end_s += tasks.cycles[row] * wires.cloud_cycle_s
    if tasks.result_bits[row]:
        end_s += wires.cloud_latency_s + _downlink_s(access, device, tasks.result_bits[row])
    return Option(end_s - inputs.ready_s, CLOUD, site, airtime_s, link_s)


@inner
def book(lines: Lines, device: int, option: Option, from_s: float) -> None:
    """Lengthen the lines that a task joins. It exists at `from_s`."""
    if option.target == LOCAL:
        _lengthen(lines.cpu_free_s, device, from_s, option.service_s)
        return
    _lengthen(lines.radio_free_s, device, from_s, option.airtime_s)
    if lines.wires.band_is_shared:
        _lengthen(lines.link_free_s, option.site, from_s, option.airtime_s)
    if option.target == CLOUD:
        if lines.wires.cloud_link_is_shared:
            _lengthen(lines.link_free_s, -1, from_s, option.service_s)
    elif lines.wires.servers_queue:
        _lengthen(lines.server_free_s, option.target, from_s, option.service_s)


@inner
def _lengthen(free_s: Floats, line: int, from_s: float, by_s: float) -> None:
    free_s[line] = max(free_s[line], from_s) + by_s


@inner
def _downlink_s(access: Access, device: int, bits: float) -> float:
    return bits / max(access.downlink_bps[device], 1.0)
