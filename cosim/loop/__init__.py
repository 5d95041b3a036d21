"""The simulation loop, and what it drives: the world, its devices, the agents and the scoring."""
