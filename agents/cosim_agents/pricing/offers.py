"""The cheapest way to run one task, where it pays for its own delay and for the time that it takes on each line."""

import math
from typing import NamedTuple

from cosim_agents.pricing.ledger import GRADES, Line, Queue, grade_of, note, queue_at
from cosim_agents.speeds import held_up, home_hz, split_for, try_split
from cosim_network.compiling import inner, rare
from cosim_network.kernel.cpus import host_of, own_node
from cosim_network.kernel.foresight import (
    NOWHERE,
    Forecast,
    cell_wait_s,
    commit,
    node_wait_s,
    option,
    options,
    parents_done_s,
    weighed,
)
from cosim_network.kernel.state import CLOUD, EACH, LOCAL, Batch, State
from cosim_network.memory import NONE, Record, Rows, Shared, opener, rows_of
from cosim_network.observations import System

PARTS = ("priority", "timeout_s", "bandwidth_weight", "share", "cpu_hz")
_DEVICE_LINES = 2**13  # devices whose numbers lie this far apart share a line, and so do the sidelink's zones
_ZONE_LINES = 2**10


class Prices(Record):
    """In seconds of a task's own delay, for each second of what is named."""

    children: float  # the delay of each task that waits for this one
    local: float  # this and the next two are added to the price of delay at that kind of target
    peer: float
    cloud: float
    refill: float  # a backlog that seems to drain while the task waits for its parents
    home_refill: float
    server_overtaken: float  # a run on a server: for each task that it overtakes,
    server_coming: float  # for each task that arrives before the line is next idle,
    server: float  # and in any case
    device_overtaken: float  # the same for a run on its device or a peer
    device_coming: float
    device: float
    air_overtaken: float  # the same for airtime
    air_coming: float
    air: float
    interference: float  # this and the next are for `generalist` to add to `air`: see `features.disturbed`
    interference_coming: float
    sidelink: float
    link_coming: float  # the link to the cloud
    miss: float  # its deadline, times the chance of missing that
    margin: float  # this and the rest are factors: on its delay, where that chance is judged,
    shedding: float  # on the cost of a failure, above which it is shed,
    patience: float  # on its run and its airtime, for how long it lets others go first,
    air_patience: float
    timeout: float  # on the time after which it is not worth starting,
    speed: float  # on its device's best speed,
    kept: float  # and on the best part to keep there


class Books(Shared):
    """What a policy keeps between its decisions."""

    nodes: Rows[Line]  # the cloud's is that of its link
    cells: Rows[Line]
    prices: Rows[Prices]  # those for the task that is being decided


books_at = opener(Books)


def new_books(system: System, **prices: float) -> Books:
    """Empty ones, with these `prices`. The others are 0, or 1 if they are factors."""
    return Books(
        nodes=rows_of(Line, system.servers + 1 + _DEVICE_LINES),
        cells=rows_of(Line, len(system.site_xy_m) + _ZONE_LINES),
        prices=rows_of(Prices, 1, **dict.fromkeys(("margin", "shedding", "timeout", "speed", "kept"), 1) | prices),
    )


@inner
def node_line(state: State, books: Books, host: int) -> Line:
    """The record of a server, a device or the cloud's link."""
    return books.nodes[host if host <= state.cloud else own_node(state, (host - own_node(state, 0)) % _DEVICE_LINES)]


@inner
def cell_line(state: State, books: Books, cell: int) -> Line:
    """The record of a site's band, or of a zone of the sidelink."""
    sites = len(state.routers)
    return books.cells[cell if cell < sites else sites + (cell - sites) % _ZONE_LINES]


class _Outset(NamedTuple):
    """What is the same for all of a task's targets."""

    ready_s: float
    weight: float  # of its delay
    home: Queue
    air: Queue


@inner
def _home_run_s(forecast: Forecast) -> float:
    return forecast.run_s if forecast.target == LOCAL else forecast.home_s


@inner
def _toll(queue: Queue, work_s: float, overtaken: float, coming: float, always: float) -> float:
    """The price of some work on a line. Those who come later find its backlog, and half of this work on average."""
    return work_s * (overtaken * queue.overtaken + coming * queue.coming_hz * (queue.backlog_s + work_s / 2) + always)


@inner
def _node_toll(state: State, prices: Prices, host: int, queue: Queue, run_s: float) -> float:
    work_s = run_s / state.nodes[host].cores
    if host < state.cloud:
        return _toll(queue, work_s, prices.server_overtaken, prices.server_coming, prices.server)
    return _toll(queue, work_s, prices.device_overtaken, prices.device_coming, prices.device)


@inner
def _node_queue(state: State, books: Books, host: int, grade: int) -> Queue:
    grade = grade if state.nodes[host].sharing == EACH else GRADES - 1  # nothing overtakes on a CPU that is shared
    return queue_at(node_line(state, books, host), state.now_s, node_wait_s(state, host), grade, False)


@inner
def _way_toll(state: State, books: Books, outset: _Outset, forecast: Forecast, there: Queue) -> float:
    """The price of all that the offloaded part of a task takes."""
    prices, air = books.prices[0], outset.air
    if forecast.target == CLOUD:
        link = queue_at(books.nodes[state.cloud], state.now_s, state.cloud_planned_s, GRADES - 1, False)
        toll = _toll(link, forecast.link_s, 0.0, prices.link_coming, 0.0) * state.cloud_link_shared
    else:
        toll = _node_toll(state, prices, forecast.target, there, forecast.run_s)
    always = prices.air
    if forecast.target > state.cloud:
        line, always = cell_line(state, books, forecast.cell), prices.sidelink
        air = queue_at(line, state.now_s, cell_wait_s(state, forecast.cell), GRADES - 1, False)
    refill_s = min(outset.ready_s, there.ahead_s) + min(outset.ready_s, air.ahead_s)
    toll += _toll(air, forecast.airtime_s, prices.air_overtaken, prices.air_coming, always)
    return toll + outset.weight * prices.refill * refill_s


@inner
def _cost(
    state: State, batch: Batch, row: int, books: Books, outset: _Outset, forecast: Forecast, there: Queue
) -> float:
    """The objective, with the delay of the tasks that wait for this one, and all tolls."""
    if forecast.finish_s == math.inf:
        return math.inf
    task, prices, target = batch.tasks[row], books.prices[0], forecast.target
    toll = 0.0 if target == LOCAL else _way_toll(state, books, outset, forecast, there)
    if _home_run_s(forecast):
        toll += _node_toll(state, prices, own_node(state, task.device), outset.home, _home_run_s(forecast))
        toll += outset.weight * prices.home_refill * min(outset.ready_s, outset.home.ahead_s)
    extra = prices.local * (target == LOCAL) + prices.cloud * (target == CLOUD) + prices.peer * (target > state.cloud)
    toll += (outset.weight - 1) * forecast.finish_s + outset.weight * extra * (forecast.finish_s - outset.ready_s)
    if prices.miss:
        allowed_s = task.deadline_s - task.created_s
        odds = (prices.margin * (state.now_s - task.created_s + forecast.finish_s) / allowed_s) ** 8
        toll += outset.weight * prices.miss * allowed_s * (1 - 1 / (1 + odds))
    return weighed(state, batch, row, forecast) + state.delay_weight * toll


@rare
def cheapest(
    state: State, batch: Batch, row: int, books: Books, patience_s: float, air_patience_s: float
) -> tuple[Forecast, float]:
    """The best way to run a task that lets others go first for so long, and its cost. Its share and speed are set."""
    task, choice, prices = batch.tasks[row], batch.choices[row], books.prices[0]
    grade, cell, air = grade_of(patience_s), state.radio.terminals[task.device].site, Queue(0.0, math.inf, 0.0, 0.0)
    if cell != NONE:
        air = queue_at(books.cells[cell], state.now_s, cell_wait_s(state, cell), grade_of(air_patience_s), True)
    home = _node_queue(state, books, own_node(state, task.device), grade)
    weight = 1 + prices.children * (held_up(state, batch, row) - 1)
    outset, choice.home_wait_s = _Outset(parents_done_s(state, batch, row), weight, home, air), home.ahead_s

    local_hz = math.inf
    if state.energy_weight:
        per_second = weight + prices.device_overtaken * home.overtaken + prices.device
        per_second += prices.device_coming * home.coming_hz * home.backlog_s
        local_hz = home_hz(state, batch, row, state.delay_weight * max(per_second, 0.0), state.energy_weight)
        local_hz *= prices.speed
    best = away = try_split(state, batch, row, LOCAL, 1.0, local_hz)
    least, away_cost, away_queue = _cost(state, batch, row, books, outset, best, home), math.inf, home
    for column in range(2, options(state) + 1):
        target = option(state, task.device, column if column < options(state) else 1)  # the cloud is seldom best
        if target != NOWHERE:
            there = _node_queue(state, books, host_of(state, target, task.device), grade)
            forecast = _try(state, batch, row, outset, there, target, 1.0, local_hz)
            cost = _cost(state, batch, row, books, outset, forecast, there)
            if cost < away_cost:
                away, away_cost, away_queue = forecast, cost, there
    share, cpu_hz = 1.0, local_hz
    if away_cost < least:
        best, least = away, away_cost

    if state.splits and away_cost < math.inf:
        toll = state.delay_weight * _way_toll(state, books, outset, away, away_queue)
        even, split_hz = split_for(state, batch, row, away, max(toll, 0.0))
        tried, split_hz = max(1 - (1 - even) * prices.kept, 0.0), split_hz * prices.speed
        for _ in range(2 * (0 < tried < 1)):  # where the tolls are high, less should leave than what ends together
            forecast = _try(state, batch, row, outset, away_queue, away.target, tried, split_hz)
            cost = _cost(state, batch, row, books, outset, forecast, away_queue)
            if cost < least:
                best, least, share, cpu_hz = forecast, cost, tried, split_hz
            tried /= 2
    choice.share, choice.cpu_hz = share, cpu_hz
    return best, least


@inner
def _try(
    state: State, batch: Batch, row: int, outset: _Outset, there: Queue, target: int, share: float, cpu_hz: float
) -> Forecast:
    choice = batch.choices[row]
    choice.target_wait_s, choice.air_wait_s = there.ahead_s, math.inf if target > state.cloud else outset.air.ahead_s
    return try_split(state, batch, row, target, share, cpu_hz)


@inner
def send(
    state: State, batch: Batch, row: int, books: Books, forecast: Forecast, patience_s: float, air_patience_s: float
) -> None:
    """Commit a task. On a CPU, it goes before all whose patience runs out later, and on the air it gets more."""
    choice, device, grade = batch.choices[row], batch.tasks[row].device, grade_of(patience_s)
    choice.priority, choice.bandwidth_weight = state.now_s + patience_s, min(max(air_patience_s, 0.01), 10.0) ** -2
    commit(state, batch, row, forecast)
    if _home_run_s(forecast):
        _note_run(state, books, own_node(state, device), _home_run_s(forecast), grade)
    if forecast.target == CLOUD:
        note(books.nodes[state.cloud], state.now_s, forecast.link_s, 0)
    elif forecast.target != LOCAL:
        _note_run(state, books, forecast.target, forecast.run_s, grade)
    if forecast.cell != NONE:
        note(cell_line(state, books, forecast.cell), state.now_s, forecast.airtime_s, grade_of(air_patience_s))


@inner
def _note_run(state: State, books: Books, host: int, run_s: float, grade: int) -> None:
    note(node_line(state, books, host), state.now_s, run_s / state.nodes[host].cores, grade)


@inner
def shed(batch: Batch, row: int) -> None:
    """Drop a task at once. The tasks that wait for it are then seen never to finish."""
    choice = batch.choices[row]
    choice.target, choice.share, choice.timeout_s, choice.finish_s, choice.priority = LOCAL, 1.0, 0.0, math.inf, 0.0
