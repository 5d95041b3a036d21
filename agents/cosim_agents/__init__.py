"""Heuristics, bounds, shared learning parts and the published methods."""
