"""What a seat sees. Every feature lies between 0 and 1, and `feature_names` explains each."""

import math

from cosim.envs.tasks.board import Board, Turns
from cosim_network.compiling import inner, rare
from cosim_network.kernel.batteries import level_j
from cosim_network.kernel.caches import expected_target
from cosim_network.kernel.cpus import host_of, own_node
from cosim_network.kernel.foresight import NOWHERE, cell_wait_s, foresee, node_wait_s, option, options, weighed
from cosim_network.kernel.state import CLOUD, LOCAL, Batch, State
from cosim_network.kernel.survey import contact_s, reachable, time_in_cell_s
from cosim_network.kernel.uplink import queued_bits, sender_of, way_across, way_up
from cosim_network.memory import NONE, Floats
from cosim_network.observations import System
from cosim_network.radio.association import position

_OF_DEVICE = ("present", "x", "y", "speed", "time_in_cell", "upload_backlog", "battery")
_OF_TASK = ("has_task", "size", "cycles", "result", "time_left", "priority", "parents", "children")
_OF_OPTION = ("reachable", "rate", "band_wait", "hops", "cpu_speed", "cpu_wait", "holds_parents", "holds_service")
_ESTIMATED = ("delay", "energy", "in_time", "merit")
REACHABLE, RATE, BAND_WAIT, HOPS, CPU_SPEED, CPU_WAIT, HOLDS_PARENTS, HOLDS_SERVICE = range(8)
DELAY, ENERGY, IN_TIME, MERIT = range(8, 12)
HAS_TASK = len(_OF_DEVICE)
_TYPES = HAS_TASK + len(_OF_TASK)

# The amounts at which a feature is one half.
BITS, RESULT_BITS, CYCLES, RATE_BPS, CPU_HZ = 1e6, 1e5, 1e9, 2e7, 1e10
WAIT_S, DEADLINE_S, CONTACT_S, SPEED_MPS, ENERGY_J = 0.1, 1.0, 10.0, 10.0, 0.1


def option_names(system: System) -> list[str]:
    """Where a task can go, in the order of `cosim.estimate`."""
    servers, peers = (f"server_{k}" for k in range(system.candidates)), (f"peer_{k}" for k in range(system.peers))
    return ["device", "cloud", *servers, *peers]


def feature_names(system: System, estimates: bool) -> list[str]:
    """The features of one agent of `cosim/Tasks-v0` or `cosim/Devices-v0`, in order.

    An amount x appears as x / (x + h), so that it is one half at the value h. OPTION is the device, the cloud, a server
    or a peer. If a task must run where its user's state is, every server's features describe that server.

    | name | meaning | h |
    |---|---|---|
    | `present` | 1 if the agent has a device | |
    | `x`, `y` | the device's place in the study area, from the south-west corner | |
    | `speed` | its speed | 10 m/s |
    | `time_in_cell` | the time until it leaves its site's range | 10 s |
    | `upload_backlog` | the data that it has yet to send | 1 Mbit |
    | `battery` | the share of its battery that is left, or 1 without a battery | |
    | `has_task` | 1 if the agent has a task to decide | |
    | `size`, `cycles`, `result` | the task's input, work and result | 1 Mbit, 10^9, 0.1 Mbit |
    | `time_left` | the time to its deadline | 1 s |
    | `priority`, `parents`, `children` | its priority, and its neighbours in its application | 1 |
    | `type.NAME` | 1 for its type | |
    | `contact.OPTION` | the time until a peer is out of range | 10 s |
    | `reachable.OPTION` | 1 if it can be reached. If not, its `delay` is 1 and its other features are 0 | |
    | `rate.OPTION` | the rate of the upload, with the whole band | 20 Mbit/s |
    | `band_wait.OPTION` | the time that the band needs for the uploads that wait | 0.1 s |
    | `hops.OPTION` | the backhaul hops to a server | 1 |
    | `cpu_speed.OPTION` | the speed of a core | 10 GHz |
    | `cpu_wait.OPTION` | the time until a core is free, or the link to the cloud | 0.1 s |
    | `holds_parents.OPTION` | the share of the task's parents that run there | |
    | `holds_service.OPTION` | 0 if it must first fetch or start the task's service | |
    | `delay.OPTION` | the estimated time until the whole task has ended there, at full speed | 0.1 s |
    | `energy.OPTION` | the estimated energy that the objective counts | 0.1 J |
    | `in_time.OPTION` | 1 if the task is estimated to meet its deadline | |
    | `merit.OPTION` | the least estimated objective of any option, over this one's | |
    """
    targets = option_names(system)
    return [
        *_OF_DEVICE,
        *_OF_TASK,
        *(f"type.{name}" for name in system.type_names),
        *(f"contact.{name}" for name in targets[2 + system.candidates :]),
        *(f"{feature}.{name}" for feature in (*_OF_OPTION, *_ESTIMATED * estimates) for name in targets),
    ]


@inner
def _squashed(amount: float, half: float) -> float:
    return amount / (amount + half)


@inner
def describe_device(board: Board, state: State, device: int, line: int) -> None:
    """Write a device's features into a line of the board."""
    seen, terminal = board.features[line], state.radio.terminals[device]
    x_m, y_m = position(state.radio, terminal, state.now_s)
    seen[0] = 1.0
    seen[1] = min(max((x_m - board.west_m) / board.width_m, 0.0), 1.0)
    seen[2] = min(max((y_m - board.south_m) / board.height_m, 0.0), 1.0)
    seen[3] = _squashed(abs(state.devices[device].speed_mps), SPEED_MPS)
    seen[4] = 0.0 if terminal.site == NONE else _squashed(time_in_cell_s(state, device), CONTACT_S)
    seen[5] = _squashed(queued_bits(state, state.senders[sender_of(state, device, False)]), BITS)
    seen[6] = 1.0
    if len(state.batteries) and state.batteries[device].capacity_j < math.inf:
        seen[6] = max(level_j(state, device)[0], 0.0) / state.batteries[device].capacity_j


@inner
def clear_task(board: Board, state: State, line: int) -> None:
    """Show that a seat has nothing to decide."""
    seen = board.features[line]
    if seen[HAS_TASK]:
        for column in range(HAS_TASK, len(seen)):
            seen[column] = 0.0
        for column in range(1, options(state)):
            board.masks[line, column] = 0


@inner
def _share_of_parents_at(state: State, batch: Batch, row: int, target: int) -> float:
    vertex, count = state.vertices[batch.tasks[row].node], 0
    for index in range(vertex.first_parent, vertex.first_parent + vertex.parents):
        count += batch.choices[row - vertex.position + state.edges[index].other].target == target
    return count / vertex.parents if count else 0.0


@rare
def describe_task(turns: Turns, row: int, line: int) -> None:
    """Write the features of a row of the batch into a line of the board, and the options that it can reach."""
    board, state, batch = turns.board, turns.state, turns.batch
    seen, task = board.features[line], batch.tasks[row]
    vertex, device, left_s = state.vertices[task.node], task.device, task.deadline_s - state.now_s
    seen[HAS_TASK] = 1.0
    seen[HAS_TASK + 1], seen[HAS_TASK + 2] = _squashed(task.size_bits, BITS), _squashed(task.cycles, CYCLES)
    seen[HAS_TASK + 3], seen[HAS_TASK + 4] = (
        _squashed(task.result_bits, RESULT_BITS),
        _squashed(max(left_s, 0), DEADLINE_S),
    )
    seen[HAS_TASK + 5] = _squashed(task.priority, 1.0)
    seen[HAS_TASK + 6], seen[HAS_TASK + 7] = _squashed(vertex.parents, 1.0), _squashed(vertex.children, 1.0)
    for column in range(_TYPES, len(seen)):
        seen[column] = 0.0
    seen[_TYPES + task.type] = 1.0

    count, peers, least = options(state), state.sidelink.peers.shape[1], math.inf
    first = _TYPES + board.types + peers
    for column in range(count):
        target, at = option(state, device, column), first + column
        host = host_of(state, target, device)
        possible = target == LOCAL or (target != NOWHERE and reachable(state, device, host))
        board.masks[line, column] = possible
        if not possible:
            if board.estimates:
                seen[at + DELAY * count] = 1.0
            continue
        bound = expected_target(state, task, target)  # the server that holds its user's state, whichever is named
        if bound != target and reachable(state, device, bound):
            host = bound
        node = state.nodes[host]
        seen[at + REACHABLE * count] = 1.0
        seen[at + CPU_SPEED * count] = _squashed(node.rate, CPU_HZ)
        wait_s = state.cloud_planned_s * state.cloud_link_shared if target == CLOUD else node_wait_s(state, host)
        seen[at + CPU_WAIT * count] = _squashed(wait_s, WAIT_S)
        seen[at + HOLDS_PARENTS * count] = _share_of_parents_at(state, batch, row, target)
        seen[at + HOLDS_SERVICE * count] = 1.0
        if task.service != NONE and host < state.cloud:
            holding = state.services.holdings[host, task.service]
            seen[at + HOLDS_SERVICE * count] = holding.held and holding.ready_s <= state.now_s
        if target != LOCAL:
            if target > state.cloud:
                peer = target - own_node(state, 0)
                cell, rate_bps = way_across(state, device, peer, state.power_w)
                seen[at - count] = _squashed(contact_s(state, device, peer), CONTACT_S)
            else:
                cell, rate_bps = way_up(state, device, host, state.power_w)
                seen[at + HOPS * count] = 0.0 if target == CLOUD else _squashed(state.hop_count[node.site, cell], 1.0)
            seen[at + RATE * count] = _squashed(rate_bps, RATE_BPS)
            seen[at + BAND_WAIT * count] = _squashed(cell_wait_s(state, cell), WAIT_S)
        if board.estimates:
            forecast = foresee(state, batch, row, target)
            seen[at + DELAY * count] = 1.0
            if forecast.finish_s < math.inf:
                energy_j = forecast.energy_j if state.weighs_all_energy else forecast.device_energy_j
                seen[at + DELAY * count] = _squashed(forecast.finish_s, WAIT_S)
                seen[at + ENERGY * count] = _squashed(energy_j, ENERGY_J)
                seen[at + IN_TIME * count] = forecast.finish_s <= left_s
                seen[at + MERIT * count] = max(weighed(state, batch, row, forecast), 1e-30)
                least = min(least, seen[at + MERIT * count])
    for at in range(first + MERIT * count, len(seen)):
        if seen[at]:
            seen[at] = least / seen[at]


@inner
def describe_network(state: State, seen: Floats) -> None:
    """The wait at each server, in each site's band and for the link to the cloud."""
    for server in range(state.cloud):
        seen[server] = 1.0 if state.nodes[server].down else _squashed(node_wait_s(state, server), WAIT_S)
    for site in range(len(state.routers)):
        seen[state.cloud + site] = _squashed(cell_wait_s(state, site), WAIT_S)
    seen[-1] = _squashed(state.cloud_planned_s * state.cloud_link_shared, WAIT_S)
