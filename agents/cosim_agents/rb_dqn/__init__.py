"""RB-DQN: time slots for delay-sensitive packets and media bursts, with its baselines and the optimum."""

AGENTS = {
    "rb-dqn": "method.RbDqn",
    "rb-dqn-plus": "plus.RbDqnPlus",
    "slot-dqn": "baselines.SlotDqn",
    "slot-d3qn": "baselines.SlotD3qn",
    "earliest-deadline": "rules.EarliestDeadline",
    "quiet-gap": "rules.QuietGap",
    "random-slots": "rules.RandomSlots",
    "optimal-slots": "optimum.OptimalSlots",
}
BASELINES = ("slot-dqn", "slot-d3qn", "earliest-deadline", "random-slots")


def _stored_rb_dqn(stored: dict[str, object]) -> dict[str, object]:
    """In format 1, `backtracking` also made a harmful burst one transition."""
    spans = {"span_bursts": stored.get("backtracking", True), "span_harmless": False}
    return stored | spans | {"urgency_features": True, "reward_scale": 1.0, "priority_first": False}


FORMAT_1 = {
    "rb-dqn": ("rb-dqn-plus", _stored_rb_dqn),
    "slot-dqn": ("slot-dqn", {"urgency_features": True}),
    "slot-d3qn": ("slot-d3qn", {"urgency_features": True}),
    "random-slots": ("random-slots", {"waiting_only": True}),
}
