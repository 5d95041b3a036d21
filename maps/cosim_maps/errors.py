"""The errors that a user can put right. Their base is here, in the package that depends on no other."""


class CosimError(Exception):
    """Something the user can put right; the message says what."""


class MapError(CosimError):
    """A map, a user's table or the SUMO installation cannot be used."""


class CosimWarning(UserWarning):
    """Something about the user's input that they should know, though the work goes on."""
