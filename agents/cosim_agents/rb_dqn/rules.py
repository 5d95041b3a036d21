"""Slot schedulers that do not learn. Their rules run inside the slot loop."""

from cosim_agents.agent import Agent
from cosim_network.observations import Observation
from cosim_network.settings import Settings
from cosim_network.tdma.interface import SlotRule


class EarliestDeadline(Agent):
    """A baseline of RB-DQN's paper: gives each slot to the packet or burst whose deadline is nearest."""

    points = ("slots",)

    def act(self, observation: Observation) -> SlotRule:
        return SlotRule("earliest_deadline")


class QuietGap(Agent):
    """Our rule: earliest deadline first, but a burst waits for a gap in which no sensitive packet can expire."""

    points = ("slots",)

    def act(self, observation: Observation) -> SlotRule:
        return SlotRule("quiet_gap")


class RandomSlotsSettings(Settings):
    """The random scheduler's own."""

    waiting_only: bool = False
    """Ours: choose only among the devices that have something to send."""


class RandomSlots(Agent):
    """A baseline of RB-DQN's paper: gives each slot to any device, even one that has nothing to send."""

    points = ("slots",)
    Settings = RandomSlotsSettings
    settings: RandomSlotsSettings
    every_slot = True

    def act(self, observation: Observation) -> SlotRule:
        return SlotRule("random" if self.settings.waiting_only else "any_device")
