"""The shipped map `highway`: a straight motorway, which netconvert builds from a few lines."""

import tempfile
from dataclasses import replace
from pathlib import Path

from cosim_maps.convert import run_netconvert
from cosim_maps.geometry import Geometry
from cosim_maps.sumo_files import read_net

LENGTH_M = 4000
LANES_EACH_WAY = 3
SPEED_LIMIT_MPS = 120 / 3.6
VERGE_M = 15  # from the middle of the road to the edge of the study area, where the sites stand

_NODES = f'<nodes><node id="west" x="0" y="0"/><node id="east" x="{LENGTH_M}" y="0"/></nodes>'
_ROAD = f'numLanes="{LANES_EACH_WAY}" speed="{SPEED_LIMIT_MPS}" disallow="pedestrian bicycle"'
_EDGES = (
    f'<edges><edge id="eastbound" from="west" to="east" {_ROAD}/>'
    f'<edge id="westbound" from="east" to="west" {_ROAD}/></edges>'
)


def build_highway(net_file: Path) -> Geometry:
    """Write `net_file`, and return its geometry."""
    with tempfile.TemporaryDirectory(dir=net_file.parent) as scratch:
        folder = Path(scratch)
        (folder / "nodes.xml").write_text(_NODES)
        (folder / "edges.xml").write_text(_EDGES)
        files = ["--node-files=nodes.xml", "--edge-files=edges.xml", "--output-file=out.net.xml"]
        run_netconvert([*files, "--no-turnarounds", "--xml-validation=never"], folder, net_file)
    return replace(read_net(net_file, "highway"), bounds_m=(0.0, -VERGE_M, LENGTH_M, VERGE_M))
