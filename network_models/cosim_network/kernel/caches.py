"""Services on the edge servers: keeping them, fetching them, and moving the users' states that they hold."""

import math

from cosim_network.compiling import entry, inner, rare
from cosim_network.kernel.agenda import log
from cosim_network.kernel.backhaul import stream, wire_s
from cosim_network.kernel.state import BY_FREQUENCY, BY_RECENCY, CLOUD, STATE_MOVED, Holding, Services, State, Task
from cosim_network.memory import NONE, IntGrid
from cosim_network.workload.tasks import Arrival


@inner
def _worth(services: Services, holding: Holding) -> float:
    if services.keeps == BY_RECENCY:
        return holding.used
    return holding.uses if services.keeps == BY_FREQUENCY else holding.score


@rare
def _keep(services: Services, server: int, service: int) -> bool:
    """Hold a service in place of those that are worth least, unless it is worth too little to make room for."""
    cache, holdings, held = services.caches[server], services.holdings[server], services.held[server]
    worth, size_bits, room_bits = _worth(services, holdings[service]), services.size_bits[service], cache.free_bits
    for place in range(cache.count * (room_bits < size_bits)):
        room_bits += services.size_bits[held[place]] * (_worth(services, holdings[held[place]]) < worth)
    if room_bits < size_bits - 1e-3:
        return False
    while cache.free_bits < size_bits - 1e-3:
        least = 0
        for place in range(1, cache.count):
            if _worth(services, holdings[held[place]]) < _worth(services, holdings[held[least]]):
                least = place
        holdings[held[least]].held = False
        cache.free_bits += services.size_bits[held[least]]
        cache.count -= 1
        held[least] = held[cache.count]
    holdings[service].held, held[cache.count] = True, service
    cache.free_bits -= size_bits
    cache.count += 1
    return True


@rare
def _fetched_s(state: State, server: int, service: int, at_s: float, really: bool) -> float:
    """When a service that is asked for at `at_s` can run. It comes from the neighbour whose way is quickest, or else
    from the cloud. Unless it is `really` fetched, the links stay as they are."""
    services, site, source, least_s = state.services, state.nodes[server].site, CLOUD, math.inf
    for other in state.cell_servers[site]:
        if other != NONE and other != server and not state.nodes[other].down:
            holding, origin = services.holdings[other, service], state.nodes[other].site
            if (
                holding.held
                and holding.ready_s <= at_s
                and wire_s(state, origin, site, services.size_bits[service]) < least_s
            ):
                source, least_s = origin, wire_s(state, origin, site, services.size_bits[service])
    services.fetched_bits += services.size_bits[service] * really
    return stream(state, source, site, services.size_bits[service], at_s, really) + services.cold_start_s


@inner
def _state_ready_s(state: State, device: int, service: int, server: int) -> float:
    user = state.services.users[device]
    return user.ready_s if user.state_of == service and user.server == server else -math.inf


@rare
def request(state: State, task: Task) -> float:
    """A task has reached a server. Returns when its service, and its user's state, will be ready there."""
    services, now_s = state.services, state.now_s
    holding = services.holdings[task.host, task.service]
    services.requests += 1
    holding.used, holding.uses = services.requests, holding.uses + 1
    task.cache_hit = holding.held and holding.ready_s <= now_s
    if not holding.held:
        if holding.ready_s <= now_s:  # or else it is on its way for another task
            ready_s = _fetched_s(state, task.host, task.service, now_s, True)
            if ready_s == math.inf:
                return ready_s
            holding.ready_s = ready_s
        _keep(services, task.host, task.service)
    return max(holding.ready_s, _state_ready_s(state, task.device, task.service, task.host))


@rare
def expected_ready_s(state: State, task: Arrival, server: int, at_s: float) -> float:
    """What `request` would return at `at_s`."""
    holding = state.services.holdings[server, task.service]
    at_hand = holding.held or holding.ready_s > at_s
    ready_s = holding.ready_s if at_hand else _fetched_s(state, server, task.service, at_s, False)
    return max(ready_s, _state_ready_s(state, task.device, task.service, server))


@entry
def prefetch(state: State, wanted: IntGrid) -> None:
    """Fetch these pairs of a server and a service, if the server works and would keep it."""
    services = state.services
    for server, service in wanted:
        holding = services.holdings[server, service]
        if not holding.held and not state.nodes[server].down:
            services.requests += 1
            holding.used, on_its_way = services.requests, holding.ready_s > state.now_s
            reachable = on_its_way or _fetched_s(state, server, service, state.now_s, False) < math.inf
            if reachable and _keep(services, server, service) and not on_its_way:
                holding.ready_s = _fetched_s(state, server, service, state.now_s, True)


@inner
def bound_target(state: State, task: Arrival, target: int) -> int:
    """Where a task really goes: one that needs its user's state goes there, whichever server was chosen."""
    if task.service != NONE and 0 <= target < state.cloud:
        user = state.services.users[task.device]
        if user.state_of == task.service and not state.nodes[user.server].closed:
            return user.server
    return target


@rare
def note_use(state: State, task: Arrival, target: int, nearest: int) -> None:
    """Count a task in its nearest server's demand. A session's first task on a server makes its state there."""
    services = state.services
    user = services.users[task.device]
    services.holdings[nearest, task.service].demand += 1
    if user.state_of != task.service:
        user.state_of = NONE
    user.service = task.service
    if (
        services.stateful[task.service]
        and 0 <= target < state.cloud
        and (user.state_of == NONE or user.server != target)
    ):
        user.state_of, user.server, user.ready_s = task.service, target, -math.inf


@rare
def follow(state: State, device: int) -> None:
    """A device has changed its site. Its state moves to the nearest server if it is now too many hops away."""
    services, site = state.services, state.radio.terminals[device].site
    user = services.users[device]
    if site == NONE or user.state_of == NONE:
        return
    nearest, origin = state.cell_servers[site, 0], state.nodes[user.server].site
    most_hops = services.follow_hops if math.isnan(user.follow_hops) else user.follow_hops
    hops, destination = state.hop_count[origin, site], state.nodes[nearest].site
    if (
        nearest == user.server
        or hops <= most_hops
        or state.nodes[nearest].closed
        or state.hop_count[destination, origin] < 0
    ):
        return
    # A state that is still on its way goes on from there once it has arrived.
    arrived_s = stream(state, origin, destination, services.state_bits, state.now_s, True)
    user.server, user.ready_s = nearest, max(arrived_s, user.ready_s + arrived_s - state.now_s - services.state_pause_s)
    user.ready_s += services.state_pause_s
    log(state, STATE_MOVED, state.now_s, device, NONE, origin, destination)
