"""Reading a run's folder."""

import json
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cosim.errors import CosimError, CosimWarning
from cosim.wording import counted

if TYPE_CHECKING:
    import pandas as pd

    from cosim_maps.geometry import Geometry

FORMAT_VERSION = 2
"""In format 1, the devices' `snr_db` included the interference, as `sinr_db` does now."""
SUMMARY, SCENARIO, SITES, GEOMETRY = "summary.json", "scenario.yaml", "sites.json", "map.npz"


@dataclass
class Run:
    """A finished or interrupted run. Tables are read as data frames when first asked for."""

    folder: Path
    summary: dict[str, Any] = field(repr=False)

    @property
    def tables(self) -> list[str]:
        """The names of the tables that it holds."""
        return sorted({part.parent.name for part in self.folder.glob("*/part-*.parquet")})

    def parts(self, name: str) -> list[Path]:
        """A table's Parquet files, in order."""
        parts = sorted((self.folder / name).glob("part-*.parquet"))
        if not parts:
            raise CosimError(f"{self.folder} has no `{name}` table, only: {', '.join(self.tables) or 'none'}.")
        return parts

    def table(self, name: str, columns: list[str] | None = None, steps: Sequence[int] | None = None) -> "pd.DataFrame":
        """A table or, to save memory, only some of its columns and steps."""
        import pyarrow.parquet as pq

        wanted: Any = None
        if isinstance(steps, range) and steps.step == 1:
            wanted = [("step", ">=", steps.start), ("step", "<", steps.stop)]
        elif steps is not None:
            wanted = [("step", "in", [*steps, -1])]  # an empty list would have no type
        try:
            return pq.read_table(self.parts(name), columns=columns, filters=wanted, partitioning=None).to_pandas()
        except (ValueError, OSError) as error:
            raise CosimError(f"Cannot read the `{name}` table of {self.folder}: {error!s:.200}") from None

    @cached_property
    def steps(self) -> "pd.DataFrame":
        """A row per step."""
        return self.table("steps")

    @cached_property
    def devices(self) -> "pd.DataFrame":
        """A row per device and step."""
        return self.table("devices")

    @cached_property
    def servers(self) -> "pd.DataFrame":
        """A row per server and step."""
        return self.table("servers")

    @cached_property
    def tasks(self) -> "pd.DataFrame":
        """A row per task, in the order in which they ended."""
        return self.table("tasks")

    @cached_property
    def events(self) -> "pd.DataFrame":
        """A row per handover, migration hop, server move or outage."""
        return self.table("events")

    @cached_property
    def uavs(self) -> "pd.DataFrame":
        """A row per UAV and step, if the scenario has any."""
        return self.table("uavs")

    @cached_property
    def packets(self) -> "pd.DataFrame":
        """A row per packet or burst that ended, if the scenario asked for this table."""
        return self.table("packets")

    @cached_property
    def geometry(self) -> "Geometry | None":
        """The map's streets, buildings and projection; None for a scenario without a map."""
        from cosim_maps.geometry import load_geometry

        return self._read(GEOMETRY, load_geometry) if (self.folder / GEOMETRY).exists() else None

    @cached_property
    def sites(self) -> "pd.DataFrame":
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

    def _read(self, name: str, load: Callable[[Path], Any]) -> Any:
        try:
            return load(self.folder / name)
        except CosimError as error:  # whose advice is for maps
            raise CosimError(f"{self.folder / name} is missing or damaged.") from error


def load_run(folder: str | Path) -> Run:
    """Open the folder that `cosim run` wrote. A run that did not reach its end gives a `CosimWarning`."""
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


def _shortfall(summary: dict[str, Any]) -> str:
    steps = counted(summary["steps"], "step")
    if "stopped_by" in summary:
        return f"it stopped after {steps}."
    return f"it was killed, or is still going. Its summary covers {steps}, and its tables may end at another step."
