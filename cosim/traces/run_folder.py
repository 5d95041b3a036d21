"""Reading a run's folder."""

from __future__ import annotations

import json
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from cosim.errors import CosimError, CosimWarning
from cosim.wording import counted
from cosim_network.explaining import explained

if TYPE_CHECKING:
    import pandas as pd

    from cosim_maps.geometry import Geometry

FORMAT_VERSION = 2
"""In format 1, the devices' `snr_db` included the interference, as `sinr_db` does now."""
SUMMARY, SCENARIO, SITES, GEOMETRY = "summary.json", "scenario.yaml", "sites.json", "map.npz"

Summary = dict[str, Any]
"""A run's figures as JSON holds them: numbers, text, None, and dicts and lists of these."""
Loaded = TypeVar("Loaded")


@explained
@dataclass
class Run:
    """The results of a run, as `run` and `load_run` give them. A table is read as a data frame on first use.

    Times are on the run's clock, on which step 0 is at the summary's `start_s`. Sites and servers go by their numbers,
    and -1 means none.
    """

    folder: Path
    """The folder that holds the run."""
    summary: Summary = field(repr=False)
    """The run's figures by name, such as `mean_response_s` and `success_rate`. One that does not exist is None."""

    @property
    def tables(self) -> list[str]:
        """The names of the tables that it holds."""
        return sorted({part.parent.name for part in self.folder.glob("*/part-*.parquet")})

    def parts(self, name: str) -> list[Path]:
        """The Parquet files of a table, in order.

        Args:
            name: One of `tables`.
        """
        parts = sorted((self.folder / name).glob("part-*.parquet"))
        if not parts:
            raise CosimError(f"{self.folder} has no `{name}` table, only: {', '.join(self.tables) or 'none'}.")
        return parts

    def table(self, name: str, columns: list[str] | None = None, steps: Sequence[int] | None = None) -> pd.DataFrame:
        """A table or, to save memory, only a part of it.

        Args:
            name: One of `tables`.
            columns: The columns to read. By default these are all.
            steps: The steps whose rows to read, such as `range(5, 10)`. By default these are all.
        """
        import pyarrow.parquet as pq

        wanted: list[tuple[str, str, object]] | None = None
        if isinstance(steps, range) and steps.step == 1:
            wanted = [("step", ">=", steps.start), ("step", "<", steps.stop)]
        elif steps is not None:
            wanted = [("step", "in", [*steps, -1])]  # an empty list would have no type
        try:
            return pq.read_table(self.parts(name), columns=columns, filters=wanted, partitioning=None).to_pandas()
        except (ValueError, OSError) as error:
            raise CosimError(f"Cannot read the `{name}` table of {self.folder}: {error!s:.200}") from None

    @cached_property
    def steps(self) -> pd.DataFrame:
        """A row for each step, with its counts and means, its reward, and your own metrics."""
        return self.table("steps")

    @cached_property
    def devices(self) -> pd.DataFrame:
        """A row for each device and step, with its position, its serving site and its link as the step began."""
        return self.table("devices")

    @cached_property
    def servers(self) -> pd.DataFrame:
        """A row for each server and step, with its site, its backlog and its load."""
        return self.table("servers")

    @cached_property
    def tasks(self) -> pd.DataFrame:
        """A row for each task, in the order in which they ended, with its target, times, energy and status."""
        return self.table("tasks")

    @cached_property
    def events(self) -> pd.DataFrame:
        """A row for each handover, migration, server move, outage or other event."""
        return self.table("events")

    @cached_property
    def uavs(self) -> pd.DataFrame:
        """A row for each UAV as each step began, if the scenario has any.

        It has `step`, `time_s`, the columns of `Uavs` with `state` in words, the number of `devices` that the UAV
        serves, and its `lon` and `lat`.
        """
        return self.table("uavs")

    @cached_property
    def packets(self) -> pd.DataFrame:
        """A row for each packet or burst that ended, if the scenario's `tables` asked for them."""
        return self.table("packets")

    @cached_property
    def geometry(self) -> Geometry | None:
        """The map's streets, buildings and projection, or None for a scenario without a map."""
        from cosim_maps.geometry import load_geometry

        return self._read(GEOMETRY, load_geometry) if (self.folder / GEOMETRY).exists() else None

    @cached_property
    def sites(self) -> pd.DataFrame:
        """A row per RSU, base station and UAV, with the sites that its backhaul links lead to.

        `range_m`, `height_m` and `cpu_hz` are NaN where the site has none of its own, and follows the scenario.
        """
        import numpy as np
        import pandas as pd

        from cosim_maps.sites import Sites

        sites = self._read(SITES, Sites.load)
        x_m, y_m = sites.xy_m.T
        lon, lat = self.geometry.to_lonlat(x_m, y_m) if self.geometry else (np.nan, np.nan)
        linked: list[list[int]] = [[] for _ in sites.names]
        for one, other in sites.links.tolist():
            linked[one].append(other)
            linked[other].append(one)
        kind = np.where(sites.is_base_station, "base_station", "rsu")
        kind[len(kind) - sites.uavs :] = "uav"
        place = {"x_m": x_m, "y_m": y_m, "lon": lon, "lat": lat}
        own = {"range_m": sites.range_m, "height_m": sites.height_m, "cpu_hz": sites.cpu_hz}
        labels = {"site": range(len(kind)), "name": sites.names, "kind": kind}
        return pd.DataFrame({**labels, **place, "links": linked, **own})

    def _read(self, name: str, load: Callable[[Path], Loaded]) -> Loaded:
        try:
            return load(self.folder / name)
        except CosimError as error:  # whose advice is for maps
            raise CosimError(f"{self.folder / name} is missing or damaged.") from error


def load_run(folder: str | Path) -> Run:
    """Open the folder of a run. If the run did not reach its end, this gives a `CosimWarning`.

    Args:
        folder: The folder that `run` or `cosim run` wrote.
    """
    folder = Path(folder).expanduser()
    try:
        summary = json.loads((folder / SUMMARY).read_bytes())
        newer = summary["format_version"] > FORMAT_VERSION
        shortfall = None if newer or summary["complete"] else _shortfall(summary)
    except OSError:
        raise CosimError(f"{folder} holds no {SUMMARY}, so it is not a run's folder.") from None
    except (ValueError, KeyError, TypeError):
        raise CosimError(f"{folder / SUMMARY} is damaged.") from None
    if newer:
        raise CosimError(f"{folder} was written by a newer cosim. Upgrade to open it.")
    if shortfall:
        warnings.warn(f"The run in {folder} is incomplete: {shortfall}", CosimWarning, stacklevel=2)
    return Run(folder, summary)


def _shortfall(summary: Summary) -> str:
    steps = counted(summary["steps"], "step")
    if "stopped_by" in summary:
        return f"it stopped after {steps}."
    return f"it was killed, or is still going. Its summary covers {steps}, and its tables may end at another step."
