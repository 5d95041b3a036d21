"""The errors that the command line shows as one message, without a traceback."""


class CosimError(Exception):
    """Something the user can put right; the message says what."""
