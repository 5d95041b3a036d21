"""The one error that this package raises for anything a user can put right."""


class MapError(Exception):
    """A map, a site file or the SUMO installation cannot be used; the message says why."""
