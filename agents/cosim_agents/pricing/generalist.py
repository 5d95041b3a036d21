"""`generalist`: a small network sets the prices of `marginal-cost` anew for each task. Evolution trains it."""

import math
from itertools import pairwise

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from cosim_agents.agent import Arrays, Learner, RuleAgent
from cosim_agents.learning.evolution import Evolution
from cosim_agents.learning.state import gather, scatter
from cosim_agents.pricing.features import FEATURES, describe, disturbed
from cosim_agents.pricing.marginal_cost import PRICES, decide_by_prices
from cosim_agents.pricing.offers import PARTS, Books, Prices, new_books
from cosim_network import settings
from cosim_network.compiling import entry
from cosim_network.dense import Dense, dense_of, forward
from cosim_network.estimating import Rule
from cosim_network.kernel.foresight import begin
from cosim_network.kernel.state import Batch, State
from cosim_network.memory import Floats, Shared, opener
from cosim_network.observations import StepResult

_NAMES = Prices.dtype.names or ()
_FROM_ZERO = {
    "device_coming": 0.05,
    **dict.fromkeys(("local", "peer", "cloud", "refill", "home_refill"), 0.3),
    **dict.fromkeys(("server", "device", "miss"), 0.5),
    **dict.fromkeys(("air", "sidelink", "interference", "interference_coming"), 1.0),
}
"""The prices that marginal-cost does not charge, with the size of a change that should matter."""
_PACE = {"children": 0.7, "margin": 0.3, "timeout": 0.5, "speed": 0.3, "kept": 0.4, "shedding": 0.6}
"""For prices to which the cost is more sensitive than to the rest, so that they do not drown these in training."""
_LARGEST_OUTPUT = 5.0


class GeneralistSettings(settings.Settings):
    """The network, and its training."""

    hidden: tuple[PositiveInt, ...] = ()
    """The width of each hidden layer."""
    adaptive: bool = True
    """Whether the prices depend on the task and its surroundings. If not, training finds one fixed set."""
    miss_price_s: NonNegativeFloat = 2
    """What training adds to the objective for each task that misses its deadline."""
    noise: PositiveFloat = 0.12
    """The standard deviation with which training perturbs the weights."""
    learning_rate: PositiveFloat = 0.007
    """The typical step of a weight after a pair of episodes, at first. It falls evenly to 0."""


class _Mind(Shared):
    books: Books
    network: Dense
    usual: Floats  # this and the next two have an entry for each price
    span: Floats
    pace: Floats
    prices: Floats  # those of the books, as plain numbers


_mind_at = opener(_Mind)


class Generalist(RuleAgent, Learner):
    """One small network for any map and load, which prices each task's targets, order and shedding."""

    Settings = GeneralistSettings
    settings: GeneralistSettings
    episodes = 20_000
    repeats = 2

    def fit(self) -> dict[str, object]:
        return {"hidden": self.settings.hidden, "adaptive": self.settings.adaptive}

    def build(self, seed: int, device: str) -> None:
        rng, widths = np.random.default_rng(seed), (FEATURES, *self.settings.hidden, len(_NAMES))
        # A layer's last row is its bias. The last layer starts at 0, so that training starts from marginal-cost.
        layers = [rng.normal(0, 1.5 / math.sqrt(inputs), (inputs + 1, outputs)) for inputs, outputs in pairwise(widths)]
        layers[-1][:] = 0
        scales = [np.full(layer.shape, float(self.settings.adaptive)) for layer in layers]
        scales[-1][-1] = 2  # these biases have the most to learn
        self._shapes = [layer.shape for layer in layers]
        first, scale = (np.concatenate([layer.ravel() for layer in each]) for each in (layers, scales))
        self._evolution = Evolution(first, scale, self.settings.noise, seed)

    def compiled(self) -> Rule:
        self._cost = 0.0
        flat = self._evolution.trial() if self.training else self._evolution.centre
        ends = np.cumsum([rows * columns for rows, columns in self._shapes])
        layers = [part.reshape(shape) for part, shape in zip(np.split(flat, ends[:-1]), self._shapes, strict=True)]
        books = new_books(self.system, **PRICES)
        prices = books.prices.view(np.float64)
        mind = _Mind(
            books=books,
            network=dense_of([(layer[:-1], layer[-1]) for layer in layers]),
            usual=prices.copy(),
            span=[_FROM_ZERO.get(name, usual) for name, usual in zip(_NAMES, prices, strict=True)],
            pace=[_PACE.get(name, 1) for name in _NAMES],
            prices=prices,
        )
        return Rule(_decide, parts=PARTS, memory=mind)

    def learn(self, result: StepResult) -> None:
        totals = result.totals
        missed = totals["tasks_late"] + totals["tasks_dropped"] + totals["tasks_unfinished"]
        self._cost += totals["objective"] + self.settings.miss_price_s * missed
        if result.last:  # the logarithm makes a hundredth count the same at every load
            self._evolution.tell(math.log(self._cost), self.settings.learning_rate * (1 - self.progress))

    def save(self) -> Arrays:
        return {"weights": self._evolution.centre}

    def load(self, arrays: Arrays) -> None:
        self._evolution.start_from(arrays["weights"])

    def save_training(self) -> Arrays:
        return gather({"evolution": self._evolution})

    def load_training(self, arrays: Arrays) -> None:
        scatter({"evolution": self._evolution}, arrays)


@entry
def _decide(state: State, batch: Batch) -> int:
    mind = _mind_at(state.rule_memory)
    prices, lost, delayed = mind.books.prices[0], 0.0, 0.0
    begin(state)
    for row in range(batch.count):
        if state.vertices[batch.tasks[row].node].position == 0:  # an application's tasks have one device
            lost, delayed = disturbed(state, mind.books, batch.tasks[row].device)
        describe(state, batch, row, mind.books, lost, mind.network.units[0])
        forward(mind.network)
        for index in range(len(mind.prices)):
            output = min(max(mind.pace[index] * mind.network.units[-1, index], -_LARGEST_OUTPUT), _LARGEST_OUTPUT)
            mind.prices[index] = mind.usual[index] + mind.span[index] * (math.exp(output) - 1)
        prices.air += prices.interference * lost + prices.interference_coming * delayed
        decide_by_prices(state, batch, row, mind.books)
    return 0
