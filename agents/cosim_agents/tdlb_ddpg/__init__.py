"""TDLB-DDPG: offloading dependent vehicle tasks with load balancing, and its DQN and DDPG baselines."""

AGENTS = {"tdlb-ddpg": "method.TdlbDdpg", "dqn": "actor.Dqn", "ddpg": "actor.Ddpg", "random-tier": "rules.RandomTier"}
