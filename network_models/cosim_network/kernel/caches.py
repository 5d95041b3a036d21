"""Services on the edge servers: keeping them, fetching them, and moving the users' states that they hold."""

import math

from cosim_network.compiling import entry, inner, optional, rare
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
def _fits(services: Services, server: int, service: int, worth: float) -> bool:
    """Whether a server would have room for a service without those that are worth less than this."""
    cache, holdings, held = services.caches[server], services.holdings[server], services.held[server]
    lacking_bits, place = services.size_bits[service] - cache.free_bits, 0
    while lacking_bits > 0 and place < cache.count:
        lacking_bits -= services.size_bits[held[place]] * (_worth(services, holdings[held[place]]) < worth)
        place += 1
    return lacking_bits <= 0


@rare
def _keep(services: Services, server: int, service: int) -> bool:
    """Hold a service in place of those that are worth least, unless it is worth too little to make room for.

    Of two that are worth the same, the one that was used longer ago goes first.
    """
    cache, holdings, held = services.caches[server], services.holdings[server], services.held[server]
    if not _fits(services, server, service, _worth(services, holdings[service])):
        return False
    while cache.free_bits < services.size_bits[service]:
        least, least_worth, least_used = 0, math.inf, math.inf
        for place in range(cache.count):
            worth, used = _worth(services, holdings[held[place]]), holdings[held[place]].used
            if worth < least_worth or (worth == least_worth and used < least_used):
                least, least_worth, least_used = place, worth, used
        holdings[held[least]].held = False
        cache.free_bits += services.size_bits[held[least]]
        cache.count -= 1
        held[least] = held[cache.count]
    holdings[service].held, held[cache.count] = True, service
    cache.free_bits -= services.size_bits[service]
    cache.count += 1
    return True


@inner
def _is_planned(state: State, server: int, service: int) -> bool:
    cache = state.services.caches[server]
    return cache.plan == state.plan and cache.planned_service == service


@rare
def _fetched_s(state: State, server: int, service: int, at_s: float, really: bool) -> float:
    """When a service that is asked for at `at_s` can run. It comes from the neighbour whose way is quickest, or else
    from the cloud. Unless it is `really` fetched, the links stay as they are."""
    services, site, source, least_s = state.services, state.nodes[server].site, CLOUD, math.inf
    bits = services.size_bits[service]
    for other in state.cell_servers[site]:
        if other < 0 or other == server or state.nodes[other].down:
            continue
        holding, cache = services.holdings[other, service], services.caches[other]
        has_it = holding.held and holding.ready_s <= at_s
        if not really and _is_planned(state, other, service):
            has_it = cache.planned_held and cache.planned_s <= at_s
        way_s = wire_s(state, state.nodes[other].site, site, bits) if has_it else math.inf
        if way_s < least_s:
            source, least_s = state.nodes[other].site, way_s
    ready_s = stream(state, source, site, bits, at_s, really) + services.cold_start_s
    if really and ready_s < math.inf:
        services.fetched_bits += bits
    return ready_s


@inner
def _state_ready_s(state: State, device: int, service: int, server: int) -> float:
    user = state.services.users[device]
    return user.ready_s if user.state_of == service and user.server == server else -math.inf


@optional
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


@optional
def expected_ready_s(state: State, task: Arrival, server: int, at_s: float) -> float:
    """What `request` would return at `at_s`, after the requests that the estimator has committed."""
    holding, cache = state.services.holdings[server, task.service], state.services.caches[server]
    held, ready_s = holding.held, holding.ready_s
    if _is_planned(state, server, task.service):
        held, ready_s = cache.planned_held, cache.planned_s
    if not held and ready_s <= at_s:
        ready_s = _fetched_s(state, server, task.service, at_s, False)
    return max(ready_s, _state_ready_s(state, task.device, task.service, server))


@optional
def plan_request(state: State, task: Arrival, server: int, ready_s: float) -> None:
    """Let the estimator know, for the rest of its batch, that a task will find its service ready at this time."""
    services = state.services
    holding, cache, user = services.holdings[server, task.service], services.caches[server], services.users[task.device]
    if services.stateful[task.service]:
        user.plan, user.planned_state_of, user.planned_server = state.plan, task.service, server
    if not _is_planned(state, server, task.service):
        if holding.held:
            return
        cache.plan, cache.planned_service, cache.planned_uses, cache.planned_held = state.plan, task.service, 0, False
    if not cache.planned_held:
        cache.planned_uses += 1
        worth = _worth(services, holding) + cache.planned_uses * (services.keeps == BY_FREQUENCY)
        cache.planned_held = _fits(services, server, task.service, math.inf if services.keeps == BY_RECENCY else worth)
        cache.planned_s = ready_s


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


@inner
def expected_target(state: State, task: Arrival, target: int) -> int:
    """What `bound_target` will return, after the tasks that the estimator has committed."""
    if task.service != NONE and 0 <= target < state.cloud:
        user = state.services.users[task.device]
        if user.plan == state.plan and user.planned_state_of == task.service:
            return user.planned_server
    return bound_target(state, task, target)


@optional
def note_use(state: State, task: Arrival, target: int, nearest: int) -> None:
    """Count a task in its nearest server's demand. A session's first task on a server makes its state there."""
    services = state.services
    user = services.users[task.device]
    services.demand[task.service, nearest] += 1
    if user.state_of != task.service:
        user.state_of = NONE
    user.service = task.service
    begins = services.stateful[task.service] and 0 <= target < state.cloud and not state.nodes[target].closed
    if begins and (user.state_of == NONE or user.server != target):
        user.state_of, user.server, user.ready_s = task.service, target, -math.inf


@optional
def follow(state: State, device: int) -> None:
    """A device has changed its site. Its state moves to the nearest server if it is now too many hops away."""
    services, site = state.services, state.radio.terminals[device].site
    user = services.users[device]
    if site == NONE or user.state_of == NONE or state.nodes[user.server].down:
        return
    nearest, origin = state.cell_servers[site, 0], state.nodes[user.server].site
    most_hops = services.follow_hops if math.isnan(user.follow_hops) else user.follow_hops
    hops, destination = state.hop_count[origin, site], state.nodes[nearest].site
    can_move = nearest != user.server and not state.nodes[nearest].closed and state.hop_count[destination, origin] >= 0
    if hops <= most_hops or not can_move:
        return
    # A state that is still on its way goes on from there once it has arrived.
    arrived_s = stream(state, origin, destination, services.state_bits, state.now_s, True)
    user.server, user.ready_s = nearest, max(arrived_s, user.ready_s + arrived_s - state.now_s - services.state_pause_s)
    user.ready_s += services.state_pause_s
    log(state, STATE_MOVED, state.now_s, device, NONE, origin, destination)
