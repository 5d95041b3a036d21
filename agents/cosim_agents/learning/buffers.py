"""Where transitions wait: three replay buffers, and PPO's rollout."""

import numpy as np
from numpy.typing import ArrayLike

from cosim_agents.learning.settings import ReplaySettings
from cosim_agents.learning.state import Arrays, Reals, Singles, section
from cosim_network.memory import Longs

_UNSEEN = np.finfo(np.float32).max


class UniformReplay:
    """A ring of the latest `capacity` transitions, sampled evenly and with replacement."""

    def __init__(self, columns: Arrays, capacity: int, rng: np.random.Generator) -> None:
        self.columns = {name: np.zeros((capacity, *c.shape[1:]), c.dtype) for name, c in columns.items()}
        self.added = 0
        self.bootstraps = False
        """Whether any transition so far had a discount above 0."""
        self._capacity, self._rng = capacity, rng
        self._priority = np.zeros(capacity, np.float32)
        self._first_priority = np.float32(1)

    def __len__(self) -> int:
        return min(self.added, self._capacity)

    def add(self, rows: Arrays) -> Longs:
        """Store rows, and return their ids, which are never reused."""
        ids = np.arange(self.added, self.added + len(rows["reward"]))
        first = self.added % self._capacity
        wraps = first + len(ids) > self._capacity
        slots = ids[-self._capacity :] % self._capacity if wraps else slice(first, first + len(ids))
        for name, stored in self.columns.items():
            stored[slots] = rows[name][-self._capacity :]
        self._priority[slots] = self._first_priority
        self.added += len(ids)
        self.bootstraps = self.bootstraps or bool(rows["discount"].any())
        return ids

    def add_reward(self, ids: ArrayLike, change: ArrayLike) -> None:
        """Amend stored rewards. Transitions that have since been overwritten are passed over."""
        np.add.at(self.columns["reward"], *self._kept(ids, change))

    def sample(self, count: int) -> tuple[Arrays, Longs, Reals | float]:
        """A batch, the slots that it came from, and the weight of each row in the loss."""
        slots, importance = self._draw(count)
        return {name: stored.take(slots, 0) for name, stored in self.columns.items()}, slots, importance

    def report(self, slots: Longs, td_error: Reals) -> None:
        """Hear the TD errors of the latest batch, which only ranked replay uses."""

    def state(self) -> Arrays:
        rows = {f"rows.{name}": c[: len(self)] for name, c in self._stored().items()}
        return rows | {"added": np.array(self.added), "bootstraps": np.array(self.bootstraps)}

    def load(self, state: Arrays) -> None:
        size = min(int(state["added"]), self._capacity)
        if wrong := {len(state[f"rows.{name}"]) for name in self._stored()} - {size}:
            raise ValueError(f"the saved buffer has {wrong.pop()} rows, but buffer_rows implies {size}")
        for name, stored in self._stored().items():
            stored[:size] = state[f"rows.{name}"]
        self.added, self.bootstraps = int(state["added"]), bool(state["bootstraps"])

    def _stored(self) -> Arrays:
        return self.columns | {"priority": self._priority}

    def _draw(self, count: int) -> tuple[Longs, Reals | float]:
        return self._rng.integers(len(self), size=count), 1.0

    def _kept(self, ids: ArrayLike, values: ArrayLike) -> tuple[Longs, Reals]:
        """The slots of those ids that are still stored, each with its value."""
        id_array, value_array = np.broadcast_arrays(np.array(ids, np.int64, ndmin=1), values)
        if ((id_array < 0) | (id_array >= self.added)).any() or not np.isfinite(value_array).all():
            raise ValueError("an amendment needs ids that `add` returned, and finite values")
        kept = id_array >= self.added - self._capacity
        return id_array[kept] % self._capacity, value_array[kept]


class RankedReplay(UniformReplay):
    """Samples with P proportional to (1 / rank)^zeta, where the largest absolute TD error has rank 1.

    Rows weigh (N * P)^-beta, over the largest such weight. Ranks are renewed once per N / 1024 batches,
    which keeps the cost of a batch nearly flat in N; new transitions then enter at the top.
    """

    def __init__(self, columns: Arrays, capacity: int, rng: np.random.Generator, zeta: float, beta: float) -> None:
        super().__init__(columns, capacity, rng)
        self._first_priority = _UNSEEN
        self._cumulative = np.cumsum(np.arange(1.0, capacity + 1) ** -zeta)
        self._weight_exponent = zeta * beta
        self._order = np.empty(0, np.int64)
        self._batches_left = 0

    def report(self, slots: Longs, td_error: Reals) -> None:
        self._priority[slots] = np.abs(td_error)

    def state(self) -> Arrays:
        return super().state() | {"rows.order": self._order, "batches_left": np.array(self._batches_left)}

    def load(self, state: Arrays) -> None:
        super().load(state)
        self._order, self._batches_left = state["rows.order"].copy(), int(state["batches_left"])

    def _draw(self, count: int) -> tuple[Longs, Reals]:
        if self._batches_left == 0:
            self._order = np.argsort(-self._priority[: len(self)])
            self._batches_left = 1 + len(self) // 1024
        self._batches_left -= 1
        cumulative = self._cumulative[: len(self._order)]
        places = cumulative.searchsorted(self._rng.random(count) * cumulative[-1])
        importance = ((places + 1) / len(cumulative)) ** self._weight_exponent
        return self._order[places], importance.astype(np.float32)


class BoostedReplay(UniformReplay):
    """Samples in proportion to priorities that start at 1, are raised by the caller, and reset once drawn."""

    def raise_priority(self, ids: ArrayLike, gain: ArrayLike = 1.0) -> None:
        """Add to priorities. Transitions that have since been overwritten are passed over."""
        if np.less(gain, 0).any():
            raise ValueError("a priority can only be raised")
        np.add.at(self._priority, *self._kept(ids, gain))

    def priority(self, ids: ArrayLike) -> Singles:
        """The priorities of those ids that are still stored."""
        return self._priority[self._kept(ids, 0)[0]]

    def _draw(self, count: int) -> tuple[Longs, float]:
        # Lay every row's first unit of priority end to end, then the surplus of the few raised ones.
        size = len(self)
        raised = np.flatnonzero(self._priority[:size] > 1)
        ends = size + np.cumsum(self._priority[raised] - 1, dtype=np.float64)
        points = self._rng.random(count) * (ends[-1] if len(ends) else size)
        slots, in_surplus = points.astype(np.int64), points >= size
        slots[in_surplus] = raised[ends.searchsorted(points[in_surplus])]
        self._priority[slots] = 1
        return slots, 1.0


def replay_buffer(columns: Arrays, settings: ReplaySettings, rng: np.random.Generator) -> UniformReplay:
    """The buffer that the settings name."""
    if settings.replay == "ranked":
        zeta, beta = settings.rank_exponent, settings.importance_exponent
        return RankedReplay(columns, settings.buffer_rows, rng, zeta, beta)
    kind = BoostedReplay if settings.replay == "boosted" else UniformReplay
    return kind(columns, settings.buffer_rows, rng)


class Rollout:
    """Transitions that are kept until they have been learned from once."""

    def __init__(self, columns: Arrays) -> None:
        self.columns = columns
        self.clear()

    def __len__(self) -> int:
        return self._size

    def add(self, rows: Arrays) -> None:
        self._batches.append(rows)
        self._size += len(rows["reward"])

    def rows(self) -> Arrays:
        """Everything since `clear`, in the order of adding."""
        return {name: np.concatenate([batch[name] for batch in self._batches]) for name in self.columns}

    def clear(self) -> None:
        self._batches, self._size = [self.columns], 0

    def state(self) -> Arrays:
        return {f"rows.{name}": array for name, array in self.rows().items()}

    def load(self, state: Arrays) -> None:
        rows = {name: array.copy() for name, array in section(state, "rows").items()}
        if len({len(array) for array in rows.values()}) > 1:
            raise ValueError("the saved rollout's columns differ in length")
        self.clear()
        self.add(rows)
