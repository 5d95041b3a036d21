"""Training a learner, and what that leaves behind: checkpoints and curves."""
