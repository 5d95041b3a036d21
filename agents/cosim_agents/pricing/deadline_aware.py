"""Least slack first, and no work on what cannot be in time."""

import math

from cosim_agents.agent import RuleAgent
from cosim_agents.pricing.offers import PARTS, books_at, cheapest, new_books, send, shed
from cosim_agents.speeds import try_split
from cosim_network.actions import LARGEST
from cosim_network.compiling import entry, inner
from cosim_network.estimating import Rule
from cosim_network.kernel.foresight import Forecast, begin
from cosim_network.kernel.state import LOCAL, Batch, State


class DeadlineAware(RuleAgent):
    """Each task takes its own best target, queues run by slack, and what is hopeless is shed."""

    def compiled(self) -> Rule:
        return Rule(_decide, parts=PARTS, memory=new_books(self.system))


@entry
def _decide(state: State, batch: Batch) -> int:
    books = books_at(state.rule_memory)
    begin(state)
    for row in range(batch.count):
        task, choice = batch.tasks[row], batch.choices[row]
        forecast, left_s = cheapest(state, batch, row, books, math.inf, math.inf)[0], task.deadline_s - state.now_s
        if _without_waits_s(forecast) >= left_s:  # its device may be better after all, if it overtakes the queue there
            forecast = try_split(state, batch, row, LOCAL, 1.0, LARGEST)
        if _without_waits_s(forecast) >= left_s:
            shed(batch, row)
        else:
            slack_s = max(left_s - _without_waits_s(forecast) * _levels_after(state, task.node), 1e-3)
            send(state, batch, row, books, forecast, slack_s, 1.0)
            choice.timeout_s = left_s - max(forecast.run_s, forecast.home_s)
    return 0


@inner
def _without_waits_s(forecast: Forecast) -> float:
    if forecast.finish_s == math.inf:
        return math.inf
    return max(forecast.airtime_s + forecast.link_s + forecast.run_s, forecast.home_s)


@inner
def _levels_after(state: State, node: int) -> int:
    """The tasks that must follow this one in a row. Each is expected to take as long as it does."""
    vertex = state.vertices[node]
    last = state.vertices[node - vertex.position + vertex.app_size - 1]
    return max(last.depth - vertex.depth, 1) if vertex.children else 0
