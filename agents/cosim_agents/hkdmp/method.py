"""HKDMP, and the three variants that the paper compares it with."""

import numpy as np

from cosim_agents.agent import Arrays
from cosim_agents.hkdmp.lower import Lower
from cosim_agents.hkdmp.settings import HkdmpSettings, LowerAlgorithm
from cosim_agents.hkdmp.upper import Upper
from cosim_agents.learning.algorithm import Algorithm
from cosim_agents.learning.models import Model, ModelLearner
from cosim_network.actions import Placement
from cosim_network.memory import Longs
from cosim_network.observations import Observation, StepResult


class Hkdmp(ModelLearner):
    """HKDMP: K-means proposes where servers stand, a DQN decides whether they move, and MAPPO offloads."""

    points = ("placement", "offloading")
    Settings = HkdmpSettings
    fitted_settings = ("kmeans", "algorithm", "normalise", "crowding", "externality")
    episodes = 60

    def build(self, seed: int, device: str) -> None:
        self._upper, self._lower = Upper(self, 2 * seed, device), Lower(self, 2 * seed + 1, device)

    def models(self) -> dict[str, Model[Algorithm]]:
        return {"upper": self._upper.model, "lower": self._lower.model}

    def reset(self) -> None:
        self._upper.reset(self.system)
        self._lower.reset(self.system)

    def act(self, observation: Observation) -> Placement | Longs:
        if observation.point == "placement":
            return Placement(self._upper.act(observation))
        return self._lower.act(observation)

    def learn(self, result: StepResult) -> dict[str, float] | None:
        """The two levels learn in turn after each episode, each from what it met under the other's policy."""
        self._upper.note(result)
        self._lower.note(result.outcomes)
        if not result.last:
            return None
        figures = {"upper": self._upper.learn(), "lower": self._lower.learn(self.rng)}
        return {f"{level}_{name}": value for level, own in figures.items() for name, value in own.items()}

    def save_training(self) -> Arrays:
        return super().save_training() | {"usual_saving": self._upper.usual_saving}

    def load_training(self, arrays: Arrays) -> None:
        super().load_training(arrays)
        self._upper.usual_saving = np.array(arrays["usual_saving"])


class Hdmp(Hkdmp):
    """HKDMP without K-means: the DQN picks the servers' RSUs itself."""

    class Settings(HkdmpSettings):
        kmeans: bool = False


class Hkdmd(Hkdmp):
    """HKDMP with MADDPG as its lower level."""

    class Settings(HkdmpSettings):
        algorithm: LowerAlgorithm = "maddpg"


class Hkdp(Hkdmp):
    """HKDMP with PPO as its lower level, whose critic sees one device alone."""

    class Settings(HkdmpSettings):
        algorithm: LowerAlgorithm = "ppo"
