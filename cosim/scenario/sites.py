"""The `sites` section of a scenario."""

from pathlib import Path
from typing import Annotated

from pydantic import Field, PositiveFloat

from cosim_network.settings import Settings

Count = Annotated[int, Field(ge=0, le=10_000)]


class Grid(Settings):
    """RSUs in rows and columns, centred in the area, for settings without a map."""

    columns: int = Field(ge=1)
    """RSUs from west to east."""
    rows: int = Field(ge=1)
    """RSUs from south to north."""
    spacing_m: PositiveFloat
    """Distance between neighbours."""


class SiteSettings(Settings):
    """Where the roadside units (RSUs) and base stations stand."""

    rsus: Annotated[int, Field(ge=1)] | Path | None = None
    """A number to spread along the main roads, or your CSV, GeoJSON or <poi> file; null suits the map."""
    base_stations: Count | Path | None = None
    """A number or a file of base stations, which serve devices that no RSU reaches; null covers the map."""
    grid: Grid | None = None
    """{columns: 4, rows: 4, spacing_m: 200} puts RSUs on a grid, in place of the two above."""
