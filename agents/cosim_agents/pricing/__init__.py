"""Agents that order the queues, shed tasks, and put a price on what a task takes from the others."""

AGENTS = {
    "deadline-aware": "deadline_aware.DeadlineAware",
    "marginal-cost": "marginal_cost.MarginalCost",
    "generalist": "generalist.Generalist",
}
