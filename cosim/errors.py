"""The error and the warning that the command line shows as one message each, without a traceback."""

from cosim_maps.errors import CosimError, CosimWarning

__all__ = ["CosimError", "CosimWarning"]
