"""What the two levels have in common, in the paper's form and in ours."""

from abc import abstractmethod
from typing import ClassVar, Generic, cast

from cosim_agents.agent import Arrays
from cosim_agents.hkdmp.settings import HkdmpSettings
from cosim_agents.learning.models import Model, ModelLearner, Named, Part, Trained
from cosim_network.memory import Ints
from cosim_network.observations import Observation, StepResult


class Level(Part):
    """Takes one of the agent's two decisions, and learns it."""

    def __init__(self, agent: ModelLearner, seed: int, device: str) -> None:
        self._agent, self._seed, self._device = agent, seed, device
        self._settings = cast(HkdmpSettings, agent.settings)
        self._build()

    @abstractmethod
    def _build(self) -> None:
        """Make the untrained networks."""

    @abstractmethod
    def reset(self) -> None:
        """Begin an episode."""

    @abstractmethod
    def act(self, observation: Observation) -> Ints:
        """The RSU of each server, or the target of each task."""

    @abstractmethod
    def note(self, result: StepResult) -> None:
        """Hear a step's result, in training."""

    @abstractmethod
    def finish_episode(self) -> dict[str, float]:
        """Learn what is left to learn from an episode, and return figures for the curves."""


class ModelLevel(Level, Generic[Trained]):
    """A level that is one `model`, whose arrays are saved under its `name`."""

    name: ClassVar[str]
    model: Model[Trained]

    def save(self, resumable: bool) -> Arrays:
        return Named(self.name, self.model).save(resumable)

    def load(self, arrays: Arrays, resumable: bool) -> None:
        Named(self.name, self.model).load(arrays, resumable)
