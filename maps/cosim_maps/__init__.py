"""From OpenStreetMap to a road network, buildings, demand and radio sites."""

from importlib import import_module
from typing import TYPE_CHECKING

from cosim_maps.shipped import SHIPPED_MAPS

if TYPE_CHECKING:
    from cosim_maps.importing import import_map
    from cosim_maps.opening import open_map

__all__ = ["SHIPPED_MAPS", "import_map", "open_map"]

_MODULES = {"open_map": "opening", "import_map": "importing"}


def __getattr__(name: str) -> object:
    """Import on first use, so that listing the shipped maps does not load NumPy."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
