"""Each task pays for the delay that it causes others."""

from cosim_agents.agent import RuleAgent
from cosim_agents.pricing.offers import PARTS, Books, books_at, cheapest, new_books, send, shed
from cosim_agents.speeds import held_up
from cosim_network.compiling import entry, inner
from cosim_network.estimating import Rule
from cosim_network.kernel.endings import objective
from cosim_network.kernel.foresight import begin, option
from cosim_network.kernel.state import Batch, State
from cosim_network.radio.rates import serving_bps

PRICES = {
    "children": 1.0,
    **dict.fromkeys(("server_overtaken", "device_overtaken", "air_overtaken"), 1.0),
    # The rest were the best of a few values each in Helsinki, in Porto and on the motorway. Queueing theory would
    # charge 1 for those who come later, but they can go elsewhere. On a device, no charge for them was best.
    **dict.fromkeys(("server_coming", "air_coming", "link_coming"), 0.25),
    "patience": 300.0,
    "air_patience": 100.0,
    "shedding": 0.6,
}


class MarginalCost(RuleAgent):
    """The least cost to a task and to all whom it delays, with short tasks first and costly ones shed."""

    def compiled(self) -> Rule:
        return Rule(_decide, parts=PARTS, memory=new_books(self.system, **PRICES))


@inner
def sizes_s(state: State, batch: Batch, row: int) -> tuple[float, float]:
    """A task's run on its nearest server, and its airtime, which is 0 without a link."""
    task = batch.tasks[row]
    rate_bps, server = serving_bps(state.radio, task.device), state.nodes[max(option(state, task.device, 2), 0)]
    return task.cycles / server.rate, task.size_bits / rate_bps if rate_bps else 0.0


@inner
def decide_by_prices(state: State, batch: Batch, row: int, books: Books) -> None:
    """Decide one task at the prices in the `books`."""
    task, prices, tasks = batch.tasks[row], books.prices[0], held_up(state, batch, row)
    run_s, airtime_s = sizes_s(state, batch, row)
    patience_s, air_patience_s = prices.patience * run_s / tasks + 1e-9, prices.air_patience * airtime_s / tasks + 1e-9
    forecast, cost = cheapest(state, batch, row, books, patience_s, air_patience_s)
    failure_s = state.failure_factor * (task.deadline_s - task.created_s)
    weight = 1 + prices.children * (tasks - 1)
    if cost > prices.shedding * objective(state, task.device, task.cycles, weight * failure_s, 0.0, True):
        shed(batch, row)
    else:
        send(state, batch, row, books, forecast, patience_s, air_patience_s)
        worth_s = task.created_s + failure_s - state.now_s - max(forecast.run_s, forecast.home_s)
        batch.choices[row].timeout_s = max(prices.timeout * worth_s, 1e-9)


@entry
def _decide(state: State, batch: Batch) -> int:
    begin(state)
    for row in range(batch.count):
        decide_by_prices(state, batch, row, books_at(state.rule_memory))
    return 0
