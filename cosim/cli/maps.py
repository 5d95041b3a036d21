"""`cosim import`."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cosim.cli.options import print_table
from cosim.errors import CosimError


def import_map(
    out: Annotated[Path, Option("--out", metavar="DIR", help="A new folder.")],
    file: Annotated[Path | None, Argument(metavar="[FILE]", help="An .osm, .osm.gz, .osm.bz2 or .pbf file.")] = None,
    bbox: Annotated[
        str | None, Option(metavar="W,S,E,N", help="The area in degrees, cut from FILE or else downloaded.")
    ] = None,
    place: Annotated[str | None, Option(metavar="NAME", help="The area by name, such as a district.")] = None,
    rsus: Annotated[str | None, Option(metavar="N|FILE", help="A number of RSUs, or your CSV or GeoJSON file.")] = None,
    base_stations: Annotated[int | None, Option(metavar="N", help="The number of base stations.")] = None,
    left_hand: Annotated[
        bool | None, Option("--left-hand/--right-hand", help="The side that traffic keeps; by default the country's.")
    ] = None,
) -> None:
    """Build a road network, buildings and sites from OpenStreetMap."""
    from cosim.progress import progress_bar
    from cosim_maps import importing
    from cosim_maps.sites import place_sites

    try:
        box = None if bbox is None else [float(part) for part in bbox.split(",")]
    except ValueError:
        raise CosimError(f"--bbox needs four numbers, as west,south,east,north, not {bbox!r}.") from None
    sites = None if rsus is None else int(rsus) if rsus.removeprefix("-").isdecimal() else Path(rsus)
    with progress_bar("Importing", 1, shown=True):
        road_map = importing.import_map(
            out, file=file, bbox=box, place=place, left_hand=left_hand, rsus=sites, base_stations=base_stations
        )
    print_table(importing.describe(road_map, place_sites(road_map)).items())
    print(f"Look at {out / importing.PREVIEW}, then: cosim run --map {shlex.quote(str(out))}")
