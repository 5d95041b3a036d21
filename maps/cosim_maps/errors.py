"""The errors that a user can put right. Their base is here, in the package that depends on no other."""


class CosimError(Exception):
    """Something that you can put right, such as a wrong setting or a damaged file. The message says what."""


class MapError(CosimError):
    """A map, a user's table or the SUMO installation cannot be used."""


class CosimWarning(UserWarning):
    """Something about your input that you should know, although the work goes on."""
