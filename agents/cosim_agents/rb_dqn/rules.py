"""Slot schedulers that do not learn. Their rules run inside the slot loop."""

from cosim_agents.agent import Agent
from cosim_network.observations import Observation
from cosim_network.tdma.interface import SlotRule


class EarliestDeadline(Agent):
    """Gives each slot to the packet or burst whose deadline is nearest."""

    points = ("slots",)

    def act(self, observation: Observation) -> SlotRule:
        return SlotRule("earliest_deadline")


class QuietGap(Agent):
    """Earliest deadline first, but holds a burst back for a gap in which no sensitive packet can expire."""

    points = ("slots",)

    def act(self, observation: Observation) -> SlotRule:
        return SlotRule("quiet_gap")


class RandomSlots(Agent):
    """Gives each slot to any device that has something to send."""

    points = ("slots",)

    def act(self, observation: Observation) -> SlotRule:
        return SlotRule("random")
