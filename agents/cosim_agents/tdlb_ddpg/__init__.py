"""TDLB-DDPG: offloading dependent vehicle tasks with load balancing. Begin with `method.py`."""

AGENTS = {
    "tdlb-ddpg": "method.TdlbDdpg",
    "tdlb-ddpg-plus": "plus.agents.TdlbDdpgPlus",
    "dqn": "learners.Dqn",
    "ddpg": "learners.Ddpg",
    "random-tier": "rules.RandomTier",
    "cost-sum": "plus.agents.CostSum",
}
BASELINES = ("dqn", "ddpg", "random-tier", "local")

_AS_RELEASED = {"estimates": True, "deadline_mask": True, "hidden_layers": 1, "buffer_rows": 40_000}
FORMAT_1 = {"tdlb-ddpg": ("tdlb-ddpg-plus", _AS_RELEASED), "dqn": ("dqn", _AS_RELEASED), "ddpg": ("ddpg", _AS_RELEASED)}
