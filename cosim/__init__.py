"""Vehicular and mobile edge computing on real maps, coupled to SUMO."""
