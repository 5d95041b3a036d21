"""A map that is ready to simulate."""

from dataclasses import dataclass
from pathlib import Path

from cosim_maps.geometry import Geometry


@dataclass(frozen=True, eq=False)
class RoadMap(Geometry):
    """A `Geometry` with the files that SUMO runs on."""

    net_file: Path
    fingerprint: str  # a hash of the content of everything that affects traffic or radio
    config_file: Path | None = None  # a user's .sumocfg, which brings its own demand
    sites_file: Path | None = None  # the sites chosen at import
    site_offset_m: tuple[float, float] = (0, 0)  # from the middle of a road to the sites generated along it
