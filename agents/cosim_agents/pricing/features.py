"""What `generalist` sees of a task. Every feature is a ratio, squeezed between -1 and 1, so none depends on the map."""

import math

from cosim_agents.pricing.ledger import GRADES, busy, queue_at
from cosim_agents.pricing.marginal_cost import sizes_s
from cosim_agents.pricing.offers import Books, node_line
from cosim_agents.speeds import held_up
from cosim_network.compiling import inner
from cosim_network.dense import Vector
from cosim_network.kernel.cpus import own_node
from cosim_network.kernel.foresight import NOWHERE, cell_wait_s, node_wait_s, option, parents_done_s, sender_wait_s
from cosim_network.kernel.state import Batch, State
from cosim_network.kernel.uplink import sender_of
from cosim_network.memory import NONE
from cosim_network.radio.interference import NEAR_CELLS, disturbance
from cosim_network.radio.rates import serving_bps

FEATURES = 18
_NEAREST_SERVERS = 4
_LOUDEST = 30.0  # a site that is drowned out once cannot be drowned out again


@inner
def _about(value: float, usual: float) -> float:
    """0 at the usual value, -1 at 0, and 1 at infinity."""
    return 1 - 2 * usual / (value + usual)


@inner
def _use(share: float) -> float:
    return min(2.5 * share - 1.5, 1.0) if share > 0.2 else -1.0


@inner
def disturbed(state: State, books: Books, device: int) -> tuple[float, float]:
    """Roughly the airtime that other cells lose for each second that a device sends, and the tasks that this delays."""
    lost = delayed = 0.0
    for rank in range(NEAR_CELLS):
        site, loudness = disturbance(state.radio, device, rank)
        if site != NONE:
            queue = queue_at(books.cells[site], state.now_s, cell_wait_s(state, site), GRADES - 1, True)
            share = min(busy(books.cells[site], state.now_s), 1.0) * loudness / (1 + loudness / _LOUDEST)
            lost, delayed = lost + share, delayed + share * math.log1p(queue.coming_hz * queue.backlog_s)
    return lost, delayed


@inner
def describe(state: State, batch: Batch, row: int, books: Books, lost: float, features: Vector) -> None:
    """Fill in a task's features, where `lost` is from `disturbed`. Times count in parts of the time it is allowed."""
    task, now_s = batch.tasks[row], state.now_s
    allowed_s, host = task.deadline_s - task.created_s, own_node(state, task.device)
    home, (run_s, airtime_s) = state.nodes[host], sizes_s(state, batch, row)
    power_w = home.energy_per_cycle_j * home.rate
    features[0] = _about(run_s, 0.03 * allowed_s)
    features[1] = _about(task.cycles / home.rate, 0.3 * allowed_s)
    features[2] = _about(held_up(state, batch, row) - 1, 1.0)
    features[3] = _about(parents_done_s(state, batch, row), 0.1 * allowed_s)
    features[4] = _about(node_wait_s(state, host), 0.1 * allowed_s)
    features[5] = _use(busy(node_line(state, books, host), now_s))
    features[6] = _about(state.energy_weight * power_w, 0.3 * state.delay_weight + 1e-300)
    features[7] = _about(state.cloud_latency_s, 0.1 * allowed_s)
    features[8] = _about(state.cloud_planned_s, 0.05 * allowed_s)
    features[9], features[10] = _of_servers(state, books, task.device, allowed_s)
    features[11] = _about(lost, 0.5)

    cell, rate_bps = state.radio.terminals[task.device].site, serving_bps(state.radio, task.device)
    if cell == NONE or not rate_bps:
        features[12], features[13], features[14], features[15], features[16], features[17] = 1, -1, 0, 0, 0, 0
        return
    site = state.radio.sites[cell]
    features[12] = _about(airtime_s, 0.02 * allowed_s)
    features[13] = _about(rate_bps / site.bandwidth_hz, 1.2)
    features[14] = _about(site.lossless_snr_db - site.lossless_sinr_db, 15.0)  # the interference, in dB
    features[15] = _about(cell_wait_s(state, cell), 0.05 * allowed_s)
    features[16] = _use(busy(books.cells[cell], now_s))
    features[17] = _about(sender_wait_s(state, sender_of(state, task.device, False), rate_bps), 0.03 * allowed_s)


@inner
def _of_servers(state: State, books: Books, device: int, allowed_s: float) -> tuple[float, float]:
    """How busy a device's nearest servers are, and the shortest of their backlogs."""
    servers, use, least_s = 0, 0.0, math.inf
    for column in range(min(state.cell_servers.shape[1], _NEAREST_SERVERS)):
        server = option(state, device, 2 + column)
        if server != NOWHERE and not state.nodes[server].closed:
            servers, use = servers + 1, use + busy(books.nodes[server], state.now_s)
            least_s = min(least_s, node_wait_s(state, server))
    return _use(use / servers) if servers else 1.0, _about(least_s, 0.05 * allowed_s)
