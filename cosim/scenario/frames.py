"""Data frames as files, which is how a table from Python becomes a scenario's sites, tasks or positions."""

import hashlib
from pathlib import Path

import pandas as pd

from cosim.cache import cache_dir
from cosim.folders import write_atomically, writing


def store_frame(frame: pd.DataFrame) -> Path:
    """A file in the cache that holds the frame, in a folder named by its content.

    It is then read and checked as the user's own file would be, and a stored scenario can name it.
    """
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    content = _as_csv(frame.reset_index(named) if named else frame)
    path = cache_dir() / "frames" / hashlib.sha256(content).hexdigest()[:24] / "data-frame.csv"
    with writing(path):
        if not (path.exists() and path.read_bytes() == content):
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, content)
    return path


def _as_csv(frame: pd.DataFrame) -> bytes:
    if hasattr(frame, "to_crs"):  # a GeoDataFrame
        if frame.crs is not None:
            frame = frame.to_crs(4326)
        points = frame.geometry.representative_point()
        columns = ("x_m", "y_m") if frame.crs is None else ("lon", "lat")
        frame = pd.DataFrame(frame.drop(columns=frame.geometry.name))
        frame[columns[0]], frame[columns[1]] = points.x, points.y
    # An id stays whole although its column has gaps. With an exponent, 1.234 cannot be taken for over a thousand.
    frame = frame.convert_dtypes()
    return frame.to_csv(index=False, float_format="%.16e").encode()
