"""A report as one HTML file that needs nothing else."""

import base64
import math
import zlib
from dataclasses import asdict

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from plotly.offline import get_plotlyjs

from cosim.report_file import SIGNATURE
from cosim.reporting.content import Report


def page_html(report: Report) -> str:
    """Users' text reaches the page only escaped by the template, or inside JSON."""
    environment = Environment(
        loader=PackageLoader("cosim.reporting", "web"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    data = {
        "charts": {chart.name: asdict(chart) for chart in report.charts},
        "replay": report.replay.for_page() if report.replay else None,
    }
    template = environment.get_template("page.html")
    return template.render(report=report, data=_as_json(data), plotly=get_plotlyjs(), signature=SIGNATURE)


def _as_json(value: object) -> object:
    if isinstance(value, np.ndarray):
        return _packed(value)
    if isinstance(value, dict):
        return {key: _as_json(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_as_json(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _packed(values: np.ndarray) -> dict[str, str]:
    """32-bit words as differences, byte by byte, deflated. `unpack` in web/unpack.js undoes it."""
    is_float = values.dtype.kind == "f"
    words = values.astype("<f4" if is_float else "<i4").ravel().view("<u4")
    planes = np.diff(words, prepend=np.uint32(0)).view(np.uint8).reshape(-1, 4).T
    deflate = zlib.compressobj(strategy=zlib.Z_RLE)
    packed = deflate.compress(planes.tobytes()) + deflate.flush()
    return {"$packed": base64.b64encode(packed).decode(), "type": "float" if is_float else "integer"}
