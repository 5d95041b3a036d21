"""The `sites` section of a scenario."""

from pathlib import Path
from typing import Annotated

from pydantic import Field, PositiveFloat

from cosim_network.settings import Settings

Count = Annotated[int, Field(ge=0, le=10_000)]


class Grid(Settings):
    """RSUs in rows and columns, centred in the area, for settings without a map."""

    columns: int = Field(ge=1)
    """The number of RSUs from west to east."""
    rows: int = Field(ge=1)
    """The number of RSUs from south to north."""
    spacing_m: PositiveFloat
    """The distance between neighbours."""


class SiteSettings(Settings):
    """Where the roadside units (RSUs) and base stations stand."""

    rsus: Annotated[int, Field(ge=1)] | Path | None = None
    """A number of RSUs for the main roads, or your own file of sites. With null, the number suits the map."""
    base_stations: Count | Path | None = None
    """A number or a file of base stations, which serve devices that no RSU reaches. With null, they cover the map."""
    grid: Grid | None = None
    """If given, the RSUs stand on a grid, in place of `rsus` and `base_stations`."""
