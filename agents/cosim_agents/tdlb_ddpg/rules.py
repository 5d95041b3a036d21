"""The paper's baseline that does not learn."""

import numpy as np

from cosim_agents.agent import RuleAgent
from cosim_network.estimating import Rule
from cosim_network.shares import by_shares


class RandomTier(RuleAgent):
    """TDLB-DDPG's random baseline: the device, an RSU or the cloud, each for a third of the tasks."""

    def compiled(self) -> Rule:
        rsus, key = self.system.candidates, self.rng.integers(2**64, dtype=np.uint64)
        return by_shares(np.array([1, 1, *[1 / rsus] * rsus]), key, whole_applications=False)
