"""MDDPG, which migrates tasks between edge servers, with its baselines."""

AGENTS = {
    "mddpg": "method.Mddpg",
    "migration-ddpg": "baselines.PlainDdpg",
    "migration-dqn": "baselines.Dqn",
    "migration-a3c": "baselines.A3c",
    "no-migration": "rules.NoMigration",
    "random-migration": "rules.RandomMigration",
    "shortest-delay": "rules.ShortestDelay",
    "static-split": "rules.StaticSplit",
}
