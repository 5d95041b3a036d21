"""`cosim import`."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cosim.cli.options import print_table
from cosim.errors import CosimError


def import_map(
    out: Annotated[Path, Option("--out", metavar="DIR", help="A new folder.")],
    file: Annotated[
        Path | None, Argument(metavar="[FILE]", help="An .osm, .osm.gz, .osm.bz2, .pbf or .graphml file.")
    ] = None,
    bbox: Annotated[
        str | None, Option(metavar="W,S,E,N", help="The area in degrees, cut from FILE or else downloaded.")
    ] = None,
    place: Annotated[str | None, Option(metavar="NAME", help="The area by name, such as a district.")] = None,
    rsus: Annotated[str | None, Option(metavar="N|FILE", help="A number of RSUs, or your file of sites.")] = None,
    base_stations: Annotated[str | None, Option(metavar="N|FILE", help="A number or a file of base stations.")] = None,
    left_hand: Annotated[
        bool | None, Option("--left-hand/--right-hand", help="The side that traffic keeps; by default the country's.")
    ] = None,
    overpass_url: Annotated[str | None, Option(metavar="URL", help="Another server to download from.")] = None,
    nominatim_url: Annotated[str | None, Option(metavar="URL", help="Another server to look up --place at.")] = None,
) -> None:
    """Build a road network, buildings and sites from OpenStreetMap."""
    from cosim.progress import progress_bar
    from cosim_maps import importing
    from cosim_maps.sites import place_sites

    try:
        box = None if bbox is None else [float(part) for part in bbox.split(",")]
    except ValueError:
        raise CosimError(f"--bbox needs four numbers, as west,south,east,north, not {bbox!r}.") from None
    with progress_bar("Importing", 1, shown=True):
        road_map = importing.import_map(
            out,
            file=file,
            bbox=box,
            place=place,
            left_hand=left_hand,
            rsus=_number_or_file(rsus),
            base_stations=_number_or_file(base_stations),
            overpass_url=overpass_url,
            nominatim_url=nominatim_url,
        )
    print_table(importing.describe(road_map, place_sites(road_map)).items())
    print(f"Look at {out / importing.PREVIEW}, then: cosim run --map {shlex.quote(str(out))}")


def _number_or_file(text: str | None) -> int | Path | None:
    return None if text is None else int(text) if text.removeprefix("-").isdecimal() else Path(text)
