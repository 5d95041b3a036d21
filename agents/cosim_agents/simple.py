"""Offloading rules that need no estimate. A task that cannot go where they want runs on its device."""

from typing import Any

import numpy as np

from cosim_agents.agent import Agent
from cosim_network.actions import CLOUD, LOCAL
from cosim_network.observations import Observation

AGENTS = {"local": "Local", "nearest": "Nearest", "cloud": "Cloud", "random": "Random"}


class Local(Agent):
    """Run every task on its own device."""

    online = True

    def act(self, observation: Observation) -> Any:
        return LOCAL


class Nearest(Agent):
    """Send every task to the nearest edge server that can be reached."""

    online = True

    def act(self, observation: Observation) -> Any:
        access = observation.access
        first = access.candidates[np.arange(len(access.mask)), access.mask.argmax(axis=1)]
        return np.where(access.mask.any(axis=1), first, LOCAL)[observation.tasks.device_row]


class Cloud(Agent):
    """Send every task to the cloud."""

    online = True

    def act(self, observation: Observation) -> Any:
        return np.where(observation.access.cloud_site >= 0, CLOUD, LOCAL)[observation.tasks.device_row]


class Random(Agent):
    """Pick evenly among the device, the cloud and each candidate server that can be reached."""

    online = True

    def act(self, observation: Observation) -> Any:
        access, rows = observation.access, observation.tasks.device_row
        everyone = np.ones(len(access.mask), int)
        targets = np.column_stack([LOCAL * everyone, CLOUD * everyone, access.candidates])
        possible = np.column_stack([everyone > 0, access.cloud_site >= 0, access.mask])
        possible_first = np.take_along_axis(targets, np.argsort(~possible, axis=1, kind="stable"), axis=1)
        return possible_first[rows, self.rng.integers(possible.sum(axis=1)[rows])]
