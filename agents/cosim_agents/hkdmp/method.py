"""HKDMP, the three variants that the paper compares it with, and our own."""

from collections.abc import Sequence

from cosim_agents.hkdmp.level import Level
from cosim_agents.hkdmp.lower import Lower
from cosim_agents.hkdmp.plus.lower import EstimatingLower
from cosim_agents.hkdmp.plus.upper import EstimatingUpper
from cosim_agents.hkdmp.settings import HkdmpPlusSettings, HkdmpSettings, LowerAlgorithm
from cosim_agents.hkdmp.upper import Upper
from cosim_agents.learning.models import ModelLearner, Part
from cosim_network.actions import Placement
from cosim_network.memory import Ints
from cosim_network.observations import Observation, StepResult


class Hkdmp(ModelLearner):
    """The paper's method HKDMP: K-means proposes where servers stand, a DQN decides on the move, and MAPPO offloads."""

    points = ("placement", "offloading")
    Settings = HkdmpSettings
    settings: HkdmpSettings
    fitted_settings = (
        "kmeans", "algorithm", "normalise", "estimated_savings", "estimated_costs", "crowding", "externality",
    )  # fmt: skip
    episodes = 1000

    def build(self, seed: int, device: str) -> None:
        s = self.settings
        self.upper: Level = (EstimatingUpper if s.estimated_savings else Upper)(self, 2 * seed, device)
        self.lower: Level = (EstimatingLower if s.estimated_costs else Lower)(self, 2 * seed + 1, device)

    def parts(self) -> Sequence[Part]:
        return self.upper, self.lower

    def fit(self) -> dict[str, object]:
        s, fit = self.settings, super().fit()
        if not (s.estimated_savings and s.estimated_costs):
            fit |= {"actors": s.actors, "hidden": s.hidden}
        if not (s.estimated_savings or s.kmeans):
            fit["the number of RSUs"] = int((~self.system.is_base_station).sum())
        return fit

    def reset(self) -> None:
        self.upper.reset()
        self.lower.reset()

    def act(self, observation: Observation) -> Placement | Ints:
        if observation.point == "placement":
            return Placement(self.upper.act(observation))
        return self.lower.act(observation)

    def learn(self, result: StepResult) -> dict[str, float] | None:
        self.upper.note(result)
        self.lower.note(result)
        if not result.last:
            return None
        figures = {"upper": self.upper.finish_episode(), "lower": self.lower.finish_episode()}
        return {f"{level}_{name}": value for level, own in figures.items() for name, value in own.items()}


class Hdmp(Hkdmp):
    """A baseline of HKDMP's paper: without K-means, the DQN picks the servers' RSUs itself."""

    class Settings(HkdmpSettings):
        kmeans: bool = False


class Hkdmd(Hkdmp):
    """A baseline of HKDMP's paper: MADDPG is the lower level."""

    class Settings(HkdmpSettings):
        algorithm: LowerAlgorithm = "maddpg"


class Hkdp(Hkdmp):
    """A baseline of HKDMP's paper: the lower level is PPO, whose critics see one device alone."""

    class Settings(HkdmpSettings):
        algorithm: LowerAlgorithm = "ppo"


class HkdmpPlus(Hkdmp):
    """Our form of HKDMP: both levels see estimated costs, and devices see a forecast of the crowd."""

    Settings = HkdmpPlusSettings
    episodes = 60
