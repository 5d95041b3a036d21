"""Feedback from the network into traffic: drivers slow down when their safety applications fail them."""

import math

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat

from cosim_agents.agent import Agent
from cosim_agents.steering import Steering
from cosim_network import settings
from cosim_network.observations import StepResult
from cosim_network.outcomes import DONE

AGENTS = {"cautious-driving": "CautiousDriving"}


class CautiousDriving(Agent):
    """Cap a vehicle's speed for a while after one of its safety tasks is late or lost."""

    points = ()

    class Settings(settings.Settings):
        task_type: str = "safety"
        """The type of task whose misses count."""
        speed_mps: NonNegativeFloat = 3
        """The speed cap."""
        hold_s: PositiveFloat = 5
        """How long the cap lasts after the latest miss."""

    def reset(self) -> None:
        if self.settings.task_type not in self.system.type_names:
            raise ValueError(f"task_type is {self.settings.task_type!r}, not one of {self.system.type_names}")
        self._type = self.system.type_names.index(self.settings.task_type)
        self._capped_until_s: dict[int, float] = {}

    def steer(self, result: StepResult, traffic: Steering) -> None:
        outcomes, devices, capped = result.outcomes, result.devices, self._capped_until_s
        missed = outcomes.device[(outcomes.type == self._type) & (outcomes.status != DONE)]
        vehicles = np.intersect1d(missed, devices.device[devices.kind == 0]).tolist()
        slowed = [vehicle for vehicle in vehicles if vehicle not in capped]
        capped.update(dict.fromkeys(vehicles, result.time_s + self.settings.hold_s))
        released = [vehicle for vehicle, until_s in capped.items() if until_s <= result.time_s]
        for vehicle in released:
            del capped[vehicle]
        traffic.set_speeds(slowed + released, [self.settings.speed_mps] * len(slowed) + [math.nan] * len(released))
