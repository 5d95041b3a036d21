"""Least slack first, and no work on what cannot be in time."""

import math

from cosim_agents.agent import RuleAgent
from cosim_agents.pricing.offers import PARTS, books_at, cheapest, new_books, send, shed
from cosim_network.compiling import entry, inner
from cosim_network.estimating import Rule
from cosim_network.kernel.foresight import begin
from cosim_network.kernel.state import Batch, State


class DeadlineAware(RuleAgent):
    """Our rule: each task takes its own best target, queues run by slack, and what is hopeless is shed."""

    def compiled(self) -> Rule:
        return Rule(_decide, parts=PARTS, memory=new_books(self.system))


@entry
def _decide(state: State, batch: Batch) -> int:
    books = books_at(state.rule_memory)
    begin(state)
    for row in range(batch.count):
        task, choice = batch.tasks[row], batch.choices[row]
        forecast, _ = cheapest(state, batch, row, books, math.inf, math.inf)
        left_s, run_s = task.deadline_s - state.now_s, max(forecast.run_s, forecast.home_s)
        takes_s = max(forecast.airtime_s + forecast.link_s + forecast.run_s, forecast.home_s)
        # It may yet overtake a whole queue, so it is only hopeless if it would be late even then.
        if forecast.finish_s == math.inf or takes_s >= left_s:
            shed(batch, row)
        else:
            slack_s = max(left_s - takes_s * _levels_after(state, task.node), 1e-3)
            send(state, batch, row, books, forecast, slack_s, 1.0)
            choice.timeout_s = left_s - run_s
    return 0


@inner
def _levels_after(state: State, node: int) -> int:
    """The tasks that must follow this one in a row. Each is expected to take as long as it does."""
    vertex = state.vertices[node]
    last = state.vertices[node - vertex.position + vertex.app_size - 1]
    return max(last.depth - vertex.depth, 1) if vertex.children else 0
