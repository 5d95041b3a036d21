"""The error that the command line shows as one message, without a traceback."""

from cosim_maps.errors import CosimError

__all__ = ["CosimError"]
