"""RB-DQN: time slots for delay-sensitive packets and media bursts, with its baselines and the optimum."""

AGENTS = {
    "rb-dqn": "learners.RbDqn",
    "slot-dqn": "learners.SlotDqn",
    "slot-d3qn": "learners.SlotD3qn",
    "earliest-deadline": "rules.EarliestDeadline",
    "quiet-gap": "rules.QuietGap",
    "random-slots": "rules.RandomSlots",
    "optimal-slots": "optimum.OptimalSlots",
}
