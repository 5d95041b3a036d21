"""Services: the programs that tasks need on an edge server, and the users' state that some of them hold."""

from functools import cache

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat

from cosim_network.compiling import entry
from cosim_network.infrastructure import Several
from cosim_network.kernel.state import Cache, Holding, Services
from cosim_network.memory import NONE, Flags, Floats, Ints, Rows, rows_of
from cosim_network.randomness import Key, fold, generator, uniform
from cosim_network.settings import Settings
from cosim_network.tables import Column, Table
from cosim_network.workload.dags import Vertex
from cosim_network.workload.settings import Range
from cosim_network.workload.tasks import Arrival

MOST_HOLDINGS = 20_000_000


class ServiceSettings(Settings):
    """Every application needs one service. Devices and the cloud have them all, but a server holds only a few."""

    count: int = Field(100, ge=1, le=1_000_000)
    """The number of services."""
    size_bits: Range = (10e6, 50e6)
    """A service's size, as a number or a range [a, b] to draw from."""
    zipf: float = Field(0.8, ge=0, le=10)
    """The service of rank k is asked for in proportion to 1 / k^zipf."""
    drift_s: PositiveFloat | None = None
    """The time after which the least popular service becomes the most popular. With null, the ranks never change."""
    session_s: PositiveFloat | None = 30
    """How long a device keeps to one service. With null, each application draws its own."""
    room_bits: NonNegativeFloat | Several[NonNegativeFloat] = 600e6
    """A server's room, which starts full of the most popular services. A list is dealt out in turn."""
    cold_start_s: NonNegativeFloat = 0.2
    """How long a service takes to start after it arrives."""
    stateful_share: float = Field(0, ge=0, le=1)
    """The share of services that hold a user's state. A session's edge tasks then run where that state is."""
    state_bits: NonNegativeFloat = 20e6
    """The size of a user's state."""
    state_pause_s: NonNegativeFloat = 0.2
    """How long tasks pause after their state arrives at a new server."""


class ServiceTable(Table):
    """A row for each service. `held` and `demand` have a column for each server."""

    size_bits: Floats
    """The room that it takes on a server."""
    stateful: Flags
    """Whether it holds a state for each user."""
    held: Flags
    """Whether the server has it, or is fetching it to keep."""
    demand: Ints
    """How many tasks have needed it since the last step began. Each counts for its device's nearest server."""


@cache
def holds_state(count: int, share: float) -> Flags:
    """Whether each of so many services holds a state. Those that do are spread evenly over the ranks."""
    return np.diff(np.floor(np.arange(count + 1) * share + 0.5)) > 0


def first_services(settings: ServiceSettings | None, servers: int) -> Services:
    """Each server with as many of the most popular services as it has room for, and no users yet."""
    if settings is None:
        return Services()
    room_bits = np.floor(np.resize(settings.room_bits, servers))  # whole bits, so that the free room stays exact
    least_bits, most_bits = np.resize(settings.size_bits, 2)
    size_bits = np.ceil(generator("services").uniform(least_bits, most_bits, settings.count))
    fitting = np.searchsorted(size_bits.cumsum(), room_bits, "right")
    most = np.searchsorted(np.sort(size_bits).cumsum(), room_bits.max(), "right")
    rank, free_bits = np.arange(settings.count), room_bits - np.append(0, size_bits.cumsum())[fitting]
    return Services(
        size_bits=size_bits,
        stateful=holds_state(settings.count, settings.stateful_share),
        holdings=rows_of(Holding, (servers, settings.count), held=rank < fitting[:, None], used=-rank, ready_s=-np.inf),
        caches=rows_of(Cache, servers, free_bits=free_bits, count=fitting, planned_service=NONE),
        held=np.tile(np.arange(most), (servers, 1)),
        demand=np.zeros((settings.count, servers), np.int32),
        cold_start_s=settings.cold_start_s,
        state_bits=settings.state_bits,
        state_pause_s=settings.state_pause_s,
        follow_hops=np.inf,
    )


class Popularity:
    """Draws the service of each application. Service 0 is the most popular at first, then service 1, and so on."""

    def __init__(self, settings: ServiceSettings, key: Key) -> None:
        reached = (np.arange(1, settings.count + 1) ** -float(settings.zipf)).cumsum()
        self._model = key, reached / reached[-1], float(settings.session_s or 0), float(settings.drift_s or np.inf)

    def assign(self, tasks: Rows[Arrival], vertices: Rows[Vertex], device_keys: Column, start_s: float) -> None:
        """Fill in the `service` of tasks that have their ids. The run began at `start_s`."""
        _assign(tasks, vertices, device_keys, start_s, *self._model)


@entry
def _assign(
    tasks: Rows[Arrival], vertices: Rows[Vertex], device_keys: Column, start_s: float,
    key: Key, reached: Floats, session_s: float, drift_s: float,
) -> None:  # fmt: skip
    service = NONE
    for task in tasks:
        if vertices[task.node].position == 0:
            drawn_s, draw = task.created_s - start_s, uniform(key, task.task_id)
            if session_s:
                own = fold(key, device_keys[task.device])
                session = int(drawn_s / session_s + uniform(own, 0))
                drawn_s, draw = max((session - uniform(own, 0)) * session_s, 0.0), uniform(own, session + 1)
            low, high = 0, len(reached) - 1
            while low < high:
                middle = (low + high) // 2
                low, high = (middle + 1, high) if reached[middle] < draw else (low, middle)
            service = (low - int(drawn_s / drift_s)) % len(reached)
        task.service = service
