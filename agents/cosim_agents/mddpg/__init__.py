"""MDDPG, which migrates tasks between edge servers, with its baselines."""

AGENTS = {
    "mddpg": "method.Mddpg",
    "mddpg-plus": "plus.MddpgPlus",
    "migration-ddpg": "baselines.PlainDdpg",
    "migration-dqn": "baselines.Dqn",
    "migration-a3c": "baselines.A3c",
    "no-migration": "rules.NoMigration",
    "random-migration": "rules.RandomMigration",
    "shortest-delay": "rules.ShortestDelay",
    "static-split": "rules.StaticSplit",
}

BASELINES = ("migration-dqn", "migration-a3c")

# Format 1 stored every setting that it had, so only the newer ones need pinning.
_RELEASED = {
    "detailed_state": True,
    "move_waiting": True,
    "own_reward": True,
    "hindsight": True,
    "reward_scale": 1,
}
FORMAT_1 = {
    "mddpg": ("mddpg-plus", _RELEASED),
    "migration-ddpg": ("migration-ddpg", _RELEASED),
    "migration-dqn": ("migration-dqn", _RELEASED | {"hindsight": False}),
    "migration-a3c": ("migration-a3c", _RELEASED),
}
