"""DQN-TSAO (Yang et al. 2022): tasks that get no channel may apply again in a later slot, to save energy."""

AGENTS = {
    "dqn-tsao": "method.DqnTsao",
    "cloud-only": "baselines.CloudOnly",
    "edge-only": "baselines.EdgeOnly",
    "one-slot": "baselines.OneSlot",
    "defer": "baselines.Defer",
    "largest-saving": "baselines.LargestSaving",
    "random-admission": "baselines.RandomAdmission",
}
