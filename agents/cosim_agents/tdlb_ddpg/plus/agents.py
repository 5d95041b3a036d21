"""The agents that decide from our estimated costs: the plus form, and a rule that learns nothing."""

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from cosim_agents.agent import Agent
from cosim_agents.tdlb_ddpg.marks import CHOICES, new_marks
from cosim_agents.tdlb_ddpg.method import TdlbDdpg
from cosim_agents.tdlb_ddpg.plus.features import CHOICE_OF_COST, LOAD_GAIN
from cosim_agents.tdlb_ddpg.plus.placing import CostPlacer
from cosim_agents.tdlb_ddpg.settings import TdlbSettings
from cosim_network.actions import Offloading
from cosim_network.dense import dense_of
from cosim_network.memory import NONE
from cosim_network.observations import Observation
from cosim_network.settings import Settings


class PlusSettings(TdlbSettings):
    """Those of `tdlb-ddpg`, with the additions turned on that help."""

    estimates: bool = True
    per_task: bool = True
    bypass_limit: float | None = Field(1.25, ge=1)
    rsu_draws: int = Field(4, ge=1, le=64)
    hidden_layers: int = Field(1, ge=1, le=8)
    hidden_units: int = Field(32, ge=1, le=4096)
    learning_rate: PositiveFloat = 5e-3
    batch_rows: PositiveInt = 256
    buffer_rows: PositiveInt = 40_000
    updates_per_step: PositiveInt = 8


class TdlbDdpgPlus(TdlbDdpg):
    """Ours: TDLB-DDPG's four rules around an actor that places each task by 16 estimated costs."""

    Settings = PlusSettings
    episodes = 30


class CostSumSettings(Settings):
    """Those of `cost-sum`."""

    merge: bool = False
    """Group the tasks that go to one server, which earns the scenario's savings from merging."""


class CostSum(Agent):
    """Our rule: the target whose estimated costs, as tdlb-ddpg-plus sees them, have the least sum."""

    Settings = CostSumSettings
    settings: CostSumSettings

    def reset(self) -> None:
        weights = -np.eye(CHOICES)[list(CHOICE_OF_COST)]
        weights[-1] /= LOAD_GAIN
        self._placer = CostPlacer(self.system, dense_of([(weights, np.zeros(CHOICES))]), np.uint64(0))
        self._link_updates = NONE

    def act(self, observation: Observation) -> Offloading:
        state, batch = observation.moment.batch_of(observation.tasks)
        if state.radio.updates != self._link_updates:
            self._link_updates = state.radio.updates
            self._placer.look_at(observation)
        marks = new_marks(observation.tasks, self.system.graph)
        if self.settings.merge:
            marks["batch"] = 0
        return Offloading(self._placer.place(observation, state, batch, marks), 0 if self.settings.merge else None)
