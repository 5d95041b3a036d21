"""Turning each step's result into the rows of the tables."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from cosim.loop.simulation import Simulation
from cosim.plugins import blaming
from cosim.traces.parts import ROWS_PER_PART, Columns, PartWriter
from cosim.traffic.frame import KINDS
from cosim_network.compiling import entry
from cosim_network.kernel.state import CAUSES, EVENT_KINDS, STAGES, STATUSES, Outcome
from cosim_network.memory import Ints, Longs, Rows
from cosim_network.observations import StepResult
from cosim_network.tally import TARGETS
from cosim_network.tdma.state import PACKET_STATUSES
from cosim_network.uavs import UAV_STATES
from cosim_network.vehicle_classes import VEHICLE_CLASSES
from cosim_network.workload.dags import family

_SERVER_COLUMNS = (
    "site", "up", "backlog_cycles", "waiting_tasks", "cpu_use", "queue_use", "memory_use", "bandwidth_use", "load",
)  # fmt: skip
_DEVICE_COLUMNS = ("kind", "vehicle_class", "parked", "x_m", "y_m", "speed_mps", "heading_deg")
_ACCESS_COLUMNS = ("site", "snr_db", "sinr_db", "rate_bps", "downlink_bps", "age_s")
_TARGET_CODES = np.array(
    [TARGETS.index(name) for name in ("edge", "peer", "cloud", "local")], np.int8
)  # by 0, -3, -2, -1
_CLOCK_COLUMNS = ("created_s", "decided_s", "arrived_s", "started_s", "finished_s", "deadline_s")
_AMOUNT_COLUMNS = (*(f"{stage}_s" for stage in STAGES), "cost_s", "objective", "energy_j", "device_energy_j")


class Recorder:
    """Writes the scenario's choice of tables into a run's folder."""

    def __init__(self, folder: Path, simulation: Simulation) -> None:
        self._simulation, self._world = simulation, simulation.world
        self._background = ThreadPoolExecutor(1, "cosim-traces")
        tables = set(self._world.scenario.tables) - (set() if self._world.system.uavs else {"uavs"})
        self._writers = {
            name: PartWriter(folder / name, getattr(self, f"_named_{name}", dict), self._background)
            # The servers table calls agents, which may fail, so it comes last.
            for name in sorted(tables, key=lambda name: (name == "servers", name))
        }
        self._device_ids = pa.array([""])
        self._own_columns: dict[str, dict[str, str]] = {}

    def add(self, result: StepResult) -> None:
        """Record a step."""
        for name, writer in self._writers.items():
            if name == "tasks":
                self.add_tasks(result.outcomes)
            else:
                writer.add(getattr(self, f"_{name}")(result))

    def add_tasks(self, outcomes: Rows[Outcome]) -> None:
        """Record tasks that have ended."""
        if writer := self._writers.get("tasks"):
            # An overloaded run ends with millions at once, and would need their memory twice more.
            for start in range(0, max(len(outcomes), 1), ROWS_PER_PART // 4):
                writer.add(_as_columns(outcomes[start : start + ROWS_PER_PART // 4]))

    def close(self) -> None:
        """Finish every table. If one cannot be written, the others still are."""
        failure = None
        for writer in self._writers.values():
            try:
                writer.flush()
            except OSError as error:
                failure = error
        self._background.shutdown()
        if failure:
            raise failure

    def _steps(self, result: StepResult) -> Columns:
        return {name: np.array([value]) for name, value in result.totals.items()}

    def _devices(self, result: StepResult) -> Columns:
        devices, access = result.devices, result.access
        return {
            **_when(result, devices.rows),
            "device_id": devices.device,
            **{name: getattr(devices, name) for name in _DEVICE_COLUMNS},
            **{name: getattr(access, name) for name in _ACCESS_COLUMNS},
            "battery_j": np.where(access.battery_j < np.inf, access.battery_j, np.nan),
        }

    def _named_devices(self, columns: Columns) -> Columns:
        names = {"device_id": self._named(columns["device_id"]), "kind": _labels(columns["kind"], KINDS)}
        names["vehicle_class"] = _labels(columns["vehicle_class"], VEHICLE_CLASSES)
        return columns | names | self._degrees(columns)

    def _servers(self, result: StepResult) -> Columns:
        count = len(result.servers.site)
        columns = _when(result, count) | {"server": np.arange(count, dtype=np.int32)}
        columns |= {name: getattr(result.servers, name) for name in _SERVER_COLUMNS}
        for label, agent in self._simulation.team.agents.items():
            with blaming(f"At step {result.step}, server_columns of the agent {label}"):
                own = {name: np.array(values) for name, values in agent.server_columns().items()}
                own |= {name: values.astype(float) for name, values in own.items() if values.dtype.kind not in "bU"}
                layout = {name: values.dtype.type.__name__ for name, values in own.items()}
                if any(values.shape != (count,) for values in own.values()):
                    raise ValueError(f"each column needs {count} values")
                if self._own_columns.setdefault(label, layout) != layout:
                    raise ValueError(f"it gave {self._own_columns[label]} before, and now {layout}")
            columns |= {f"{label}.{name}" if name in columns else name: values for name, values in own.items()}
        return columns

    def _uavs(self, result: StepResult) -> Columns:
        uavs = result.uavs
        devices = np.bincount(result.access.site + 1, minlength=uavs.site[-1] + 2)[uavs.site + 1]
        return _when(result, uavs.rows) | {name: getattr(uavs, name) for name in uavs.columns} | {"devices": devices}

    def _named_uavs(self, columns: Columns) -> Columns:
        return columns | {"state": _labels(columns["state"], UAV_STATES)} | self._degrees(columns)

    def _degrees(self, columns: Columns) -> Columns:
        x_m, y_m, road_map = columns["x_m"], columns["y_m"], self._world.road_map
        lon, lat = road_map.to_lonlat(x_m, y_m) if road_map else (x_m * np.nan, y_m * np.nan)
        return {"lon": lon, "lat": lat}

    def _events(self, result: StepResult) -> Columns:
        events = result.events
        return {
            "step": np.full(len(events), result.step, np.int32),
            "time_s": events["time_s"],
            "kind": events["kind"].astype(np.int8),
            "device_id": events["device"],
            "task_id": events["task_id"],
            "server": events["server"],
            "from_site": events["origin"],
            "to_site": events["destination"],
        }

    def _named_events(self, columns: Columns) -> Columns:
        return columns | {"kind": _labels(columns["kind"], EVENT_KINDS), "device_id": self._named(columns["device_id"])}

    def _packets(self, result: StepResult) -> Columns:
        assert result.slots and self._simulation.slots
        packets = result.slots.packets
        return {
            "step": np.full(len(packets), result.step, np.int32),
            "device_id": packets["device"],
            "stream": self._simulation.slots.access_points.stream[packets["device"]],
            "site": self._world.field_site[packets["device"]],
            **{
                name: packets[name] for name in ("arrived_slot", "ended_slot", "delay_slots", "transmissions", "status")
            },
        }

    def _named_packets(self, columns: Columns) -> Columns:
        assert self._world.system.slots
        return columns | {
            "device_id": self._named(columns["device_id"]),
            "stream": _labels(columns["stream"], list(self._world.system.slots.streams)),
            "status": _labels(columns["status"], PACKET_STATUSES),
        }

    def _named_tasks(self, columns: Columns) -> Columns:
        system, server = self._world.system, columns["server"]
        app_id, offsets, parents = family(system.graph, columns["node"], columns["task_id"])
        target = _TARGET_CODES[np.minimum(server, 0)]
        return {
            "task_id": columns["task_id"],
            "app_id": app_id,
            "parents": pa.ListArray.from_arrays(offsets, parents, pa.list_(pa.field("element", pa.int64(), False))),
            "step": columns["step"],
            "type": _labels(columns["type"], system.type_names),
            "device_id": self._named(columns["device"]),
            "size_bits": columns["size_bits"],
            "cycles": columns["cycles"],
            "target": _labels(target, TARGETS),
            "server": np.maximum(server, -1),
            "peer_id": self._named(columns["peer"]),
            "share": columns["share"],
            **(self._service_columns(columns) if system.services else {}),
            **{name: columns[name] for name in (*_CLOCK_COLUMNS, *_AMOUNT_COLUMNS)},
            "status": _labels(columns["status"], STATUSES),
            "cause": _labels(columns["cause"] + np.int8(1), ("", *CAUSES)),
        }

    @staticmethod
    def _service_columns(columns: Columns) -> Columns:
        return {
            "service": columns["service"],
            "cache_hit": np.where(columns["cache_hit"] < 0, np.nan, columns["cache_hit"]),
        }

    def _named(self, numbers: Ints) -> pa.Array:
        """Device ids, which are empty for -1. The dictionary holds only those in use, so it does not grow."""
        names = self._simulation.population.names
        if len(self._device_ids) <= len(names):
            new = pa.array(names[len(self._device_ids) - 1 :], pa.string())
            self._device_ids = pa.concat_arrays([self._device_ids, new])
        used = np.zeros(len(self._device_ids), bool)
        entries = np.add(numbers, 1, dtype=np.intp)
        used[entries] = True
        indices = (used.cumsum(dtype=np.int32) - 1).take(entries)
        return pa.DictionaryArray.from_arrays(indices, self._device_ids.filter(used), safe=False)


def _when(result: StepResult, rows: int) -> Columns:
    return {"step": np.full(rows, result.step, np.int32), "time_s": np.full(rows, result.time_s)}


def _labels(codes: Ints, names: Sequence[str]) -> pa.Array:
    return pa.DictionaryArray.from_arrays(codes, _dictionary(tuple(names)), safe=False)


@lru_cache
def _dictionary(names: tuple[str, ...]) -> pa.Array:
    return pa.array(names, pa.string())


def _as_columns(records: Rows[Outcome]) -> Columns:
    """Records as contiguous columns, in one pass over them for each size of value."""
    columns: Columns = {}
    fields = records.dtype.fields
    assert fields
    for unit in (np.uint64, np.uint32, np.uint8):
        size = np.dtype(unit).itemsize
        names = [name for name, (kind, *_) in fields.items() if kind.itemsize == size]
        words = records.view(unit).reshape(len(records), records.itemsize // size)
        block = np.empty((len(names), len(records)), unit)
        _transpose(words, np.array([fields[name][1] // size for name in names]), block)
        columns |= {name: values.view(fields[name][0]) for name, values in zip(names, block, strict=True)}
    return columns


@entry
def _transpose(words: NDArray[np.generic], picked: Longs, columns: NDArray[np.generic]) -> None:
    for start in range(0, len(words), 64):
        for index, word in enumerate(picked):
            for row in range(start, min(start + 64, len(words))):
                columns[index, row] = words[row, word]
