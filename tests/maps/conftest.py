import os
from pathlib import Path

import pytest

from cosim_maps import open_map


@pytest.fixture(scope="session")
def map_cache():
    return Path(os.environ["COSIM_CACHE"])


@pytest.fixture(scope="session")
def town_xml():
    """Makes OSM text for a grid of 5 x 5 junctions, 0.002 degrees apart, with the ids that JOSM gives.

    The node in row r and column c is -(100 + 10r + c). Rows are ways -10 to -14, and columns -20 to -24.
    Row 2 is a primary road, with a signal at column 2. Way -12 ends there, and -15 goes on; column 2
    likewise goes on as -25, and the left turn from -12 into -25 is forbidden.
    """

    def make(lon=11.0, lat=48.0, bounds=True, extra=""):
        def node(number, row, column, tags=""):
            place = f'lat="{lat + row * 0.002:.7f}" lon="{lon + column * 0.002:.7f}"'
            return f'<node id="{-number}" {place}>{tags}</node>'

        def way(number, nodes, **tags):
            body = [f'<nd ref="{-n}"/>' for n in nodes] + [f'<tag k="{k}" v="{v}"/>' for k, v in tags.items()]
            return f'<way id="{-number}">{"".join(body)}</way>'

        def square(number, row, column, side):
            corners = [(0, 0), (0, side), (side, side), (side, 0)]
            return [node(number + i, row + up, column + right) for i, (up, right) in enumerate(corners)]

        signal = '<tag k="highway" v="traffic_signals"/>'
        box = f'minlat="{lat - 0.001}" minlon="{lon - 0.001}" maxlat="{lat + 0.009}" maxlon="{lon + 0.009}"'
        lines = ['<?xml version="1.0" encoding="UTF-8"?>', '<osm version="0.6">', f"<bounds {box}/>" * bounds]
        lines += [node(100 + 10 * r + c, r, c, signal * (r == c == 2)) for r in range(5) for c in range(5)]
        lines += square(200, 1.2, 1.2, 0.5) + square(210, 2.1, 2.1, 0.8) + square(220, 2.3, 2.3, 0.4)
        for i in (0, 1, 3, 4):
            lines.append(way(10 + i, range(100 + 10 * i, 105 + 10 * i), highway="residential", name=f"Улица {i}"))
            lines.append(way(20 + i, range(100 + i, 150, 10), highway="residential", name=f"Column {i}"))
        lines += [
            way(12, [120, 121, 122], highway="primary", name="Улица 2"),
            way(15, [122, 123, 124], highway="primary", name="Улица 2"),
            way(22, [102, 112, 122], highway="residential", name="Column 2"),
            way(25, [122, 132, 142], highway="residential", name="Column 2"),
            way(30, [200, 201, 202, 203, 200], building="yes"),
            way(31, [210, 211, 212]),
            way(32, [210, 213, 212]),
            way(33, [220, 221, 222, 223, 220]),
            '<relation id="-1"><member type="way" ref="-31" role="outer"/>'
            '<member type="way" ref="-32" role="outer"/><member type="way" ref="-33" role="inner"/>'
            '<tag k="type" v="multipolygon"/><tag k="building" v="yes"/></relation>',
            '<relation id="-2"><member type="way" ref="-12" role="from"/>'
            '<member type="node" ref="-122" role="via"/><member type="way" ref="-25" role="to"/>'
            '<tag k="type" v="restriction"/><tag k="restriction" v="no_left_turn"/></relation>',
        ]
        return "\n".join([*lines, extra, "</osm>"])

    return make


@pytest.fixture(scope="session")
def town_file(town_xml, tmp_path_factory):
    path = tmp_path_factory.mktemp("town") / "town.osm"
    path.write_text(town_xml(), encoding="utf-8")
    return path


@pytest.fixture(scope="session")
def town(town_file, tmp_path_factory):
    return open_map(town_file, tmp_path_factory.mktemp("cache"))
