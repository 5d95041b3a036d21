"""DQN-TSAO (Yang et al. 2022): tasks that get no channel may apply again in a later slot, to save energy."""

AGENTS = {
    "dqn-tsao": "method.DqnTsao",
    "dqn-tsao-plus": "plus.DqnTsaoPlus",
    "cloud-only": "baselines.CloudOnly",
    "edge-only": "baselines.EdgeOnly",
    "one-slot": "baselines.OneSlot",
    "defer": "baselines.Defer",
    "defer-above-mean": "baselines.DeferAboveMean",
    "largest-saving": "baselines.LargestSaving",
    "random-admission": "baselines.RandomAdmission",
}
BASELINES = ("cloud-only", "edge-only", "one-slot")


def _as_released(stored: dict[str, object]) -> dict[str, object]:
    additions = {"estimates": True, "replan": True, "charge_winners": True}
    return {"decline": False, "discount": 0.95, "learning_rate": 1e-3, "updates_per_slot": 2, **stored, **additions}


FORMAT_1 = {"dqn-tsao": ("dqn-tsao-plus", _as_released)}
