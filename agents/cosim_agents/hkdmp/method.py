"""HKDMP, and the three variants that the paper compares it with."""

from typing import Any

from pydantic import Field, PositiveFloat, PositiveInt

from cosim_agents.agent import Arrays, Learner
from cosim_agents.hkdmp.lower import ACTIONS, INPUTS, Algorithm, Lower
from cosim_agents.hkdmp.prices import Pricer
from cosim_agents.hkdmp.upper import Upper
from cosim_agents.learning.policy import Policy
from cosim_agents.learning.state import section
from cosim_network import settings
from cosim_network.actions import Placement
from cosim_network.observations import Observation, StepResult


class Hkdmp(Learner):
    """HKDMP: K-means proposes where servers stand, a DQN decides whether they move, and MAPPO offloads."""

    points = ("placement", "offloading")
    episodes = 60

    class Settings(settings.Settings):
        kmeans: bool = True
        """K-means proposes the placement. Otherwise the DQN picks an RSU for one server in each step, in turn."""
        algorithm: Algorithm = "mappo"
        """The lower level: mappo and maddpg have a central critic, and ppo's sees one device alone."""
        normalise: bool = True
        """Scale the lower level's state by its least and greatest values."""
        crowding: bool = True
        """Tell each device the crowd to expect on each server. The paper trains anew for each number of devices."""
        externality: bool = False
        """Also charge each device for the cost that it adds to others on its server. This is not in the paper."""
        learning_rate: PositiveFloat = 5e-4
        """Adam's step size, for both levels."""
        upper_discount: float = Field(0.8, ge=0, lt=1)
        """Worth of the next step's reward to the DQN."""
        lower_discount: float = Field(0.3, ge=0, lt=1)
        """Worth of its next task's reward to a device."""
        gae_lambda: float = Field(0.5, ge=0, le=1)
        """How far advantages look along a device's tasks: 0 one task, 1 to the end."""
        clip: PositiveFloat = 0.2
        """PPO's limit on the change of an action's probability."""
        entropy_weight: float = Field(0.03, ge=0)
        """PPO's bonus for an undecided policy. Without enough, it stops trying its own CPU before it knows when to."""
        epochs: PositiveInt = 4
        """The lower level's passes over an episode."""
        batch_rows: PositiveInt = 32
        """The lower level's transitions per gradient step: about one step per slot in the paper's setting."""
        hidden: tuple[PositiveInt, ...] = (64, 64)
        """Widths of every network's hidden layers."""

    def build(self, seed: int, device: str) -> None:
        self._upper, self._lower = Upper(self.settings), Lower(self.settings)
        if self.training:
            self._upper.build_learner(2 * seed, device, self.episodes * self.system.steps)
            self._lower.build_learner(2 * seed + 1, device)

    def reset(self) -> None:
        self._pricer = Pricer(self.system)
        self._upper.reset()

    def act(self, observation: Observation) -> Any:
        if observation.point == "placement":
            return Placement(self._upper.act(self._pricer, observation))
        return self._lower.act(self._pricer, observation)

    def learn(self, result: StepResult) -> dict[str, float] | None:
        """The two levels learn in turn after each episode, each from what it met under the other's policy."""
        self._upper.note(result)
        self._lower.note(result.outcomes)
        if not result.last:
            return None
        figures = {"upper": self._upper.learn(), "lower": self._lower.learn(self.rng)}
        return {f"{level}_{name}": value for level, own in figures.items() for name, value in own.items()}

    def fit(self) -> dict[str, Any]:
        return {
            name: getattr(self.settings, name)
            for name in ("kmeans", "algorithm", "normalise", "crowding", "externality")
        }

    def save(self) -> Arrays:
        return _joined({name: learner.weights() for name, learner in self._learners().items()})

    def load(self, arrays: Arrays) -> None:
        if self.training:
            for name, learner in self._learners().items():
                learner.load_weights(section(arrays, name))
        else:
            self._upper.policy = Policy(section(arrays, "upper"), self._upper.inputs, self._upper.actions)
            self._lower.policy = Policy(section(arrays, "lower"), INPUTS, ACTIONS)

    def save_training(self) -> Arrays:
        levels = {name: learner.training_state() for name, learner in self._learners().items()}
        return _joined(levels) | {"usual_saving": self._upper.usual_saving}

    def load_training(self, arrays: Arrays) -> None:
        for name, learner in self._learners().items():
            learner.load_training_state(section(arrays, name))
        self._upper.usual_saving[:] = arrays["usual_saving"]

    def _learners(self) -> dict[str, Any]:
        return {"upper": self._upper.learner, "lower": self._lower.learner}


def _joined(levels: dict[str, Arrays]) -> Arrays:
    return {f"{level}.{name}": array for level, arrays in levels.items() for name, array in arrays.items()}


class Hdmp(Hkdmp):
    """HKDMP without K-means: the DQN picks the servers' RSUs itself."""

    class Settings(Hkdmp.Settings):
        kmeans: bool = False


class Hkdmd(Hkdmp):
    """HKDMP with MADDPG as its lower level."""

    class Settings(Hkdmp.Settings):
        algorithm: Algorithm = "maddpg"


class Hkdp(Hkdmp):
    """HKDMP with PPO as its lower level, whose critic sees one device alone."""

    class Settings(Hkdmp.Settings):
        algorithm: Algorithm = "ppo"
