"""The access points of one run, driven a step at a time."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cosim_network.actions import ActionError, column
from cosim_network.dense import dense_of
from cosim_network.memory import empty_rows, rows_of
from cosim_network.randomness import key_of
from cosim_network.tdma.features import ACTIONS, FEATURES
from cosim_network.tdma.interface import SlotChoice, SlotNetwork, SlotResult, SlotRule
from cosim_network.tdma.loop import draw_first_openings, run_slots
from cosim_network.tdma.settings import SlotSettings
from cosim_network.tdma.state import (
    ASK,
    IDLE,
    NETWORK,
    RULES,
    UNANSWERED,
    Buffer,
    Counts,
    Packet,
    Point,
    Scheduler,
    SlotLog,
    Source,
    State,
)

_ASKING = Scheduler(ASK, dense_of([]), 0.0)


class AccessPoints:
    """`site` is each field device's access point, in rising order. A step is `begin`, `answer`s and `result`."""

    def __init__(self, settings: SlotSettings, site: NDArray[Any], seed: int, keep_packets: bool = False) -> None:
        sites, first, index, sizes = np.unique(site, return_index=True, return_inverse=True, return_counts=True)
        streams = list(settings.streams.values())
        self.stream = (np.arange(len(site)) - first[index]) % len(streams)
        """Each device's place among the settings' streams."""
        self.buffers = buffers = rows_of(Buffer, len(site))
        buffers["access_point"], buffers["arrived_slot"] = index, -1
        buffers["media"] = np.array([stream.kind == "media" for stream in streams])[self.stream]
        for name in ("period_slots", "deadline_slots", "burst_slots"):
            buffers[name] = np.array([getattr(stream, name) for stream in streams])[self.stream]

        sources = rows_of(Source, len(site))
        for name in ("arrival_key", "loss_key"):
            sources[name] = [key_of(seed, name, device) for device in range(len(site))]
        draw_first_openings(buffers, sources)
        points = rows_of(Point, len(sites))
        points["first"], points["stop"], points["sending"], points["answer"] = first, first + sizes, IDLE, UNANSWERED
        points["key"] = [key_of(seed, "slot choices", each) for each in sites.tolist()]
        self._state = State(
            buffers=buffers,
            sources=sources,
            access_points=points,
            counts=rows_of(Counts, len(sites)),
            candidates=np.full((len(sites), ACTIONS), IDLE),
            features=np.zeros((len(sites), FEATURES), np.float32),
            retries=settings.retries,
            packets=rows_of(Packet, 0),
            filled=np.zeros(2, np.int64),
        )
        self._keep_packets, self._stop_slot = keep_packets, 0

    def begin(self, stop_slot: int, probability: ArrayLike, loss: ArrayLike) -> bool:
        """Start a step that ends before `stop_slot`, with each device's chances. Return whether a choice is due."""
        buffers, state = self.buffers, self._state
        buffers["probability"], buffers["loss"], buffers["delivered_slots"] = probability, loss, 0
        self._slots, self._stop_slot = stop_slot - self._stop_slot, stop_slot
        room = (self._slots // buffers["period_slots"] + 2).sum() if self._keep_packets else 0
        self._state = state._replace(counts=np.zeros_like(state.counts), packets=rows_of(Packet, room))
        state.filled[:] = 0
        self._log = _empty_log(0)
        return self._run(_ASKING)

    def choice(self) -> SlotChoice:
        """The choices that are due."""
        state, slot = self._state, self._state.access_points["slot"].copy()
        asking = slot < self._stop_slot
        candidates, features = np.where(asking[:, None], state.candidates, IDLE), state.features * asking[:, None]
        return SlotChoice(asking, slot, candidates, features, state.counts.copy(), self.buffers.copy())

    def answer(self, action: Any) -> bool:
        """Go on with an agent's action, and return whether another choice is due."""
        points = self._state.access_points
        if isinstance(action, SlotRule):
            if action.name not in tuple(RULES):  # a wrong name may not be hashable
                raise ActionError(f"the rule {action.name!r} is none of {', '.join(RULES)}")
            return self._run(_ASKING._replace(rule=RULES[action.name]))
        if isinstance(action, SlotNetwork):
            scheduler = _packed(action)
            self._log = _empty_log(self._slots * len(points) if action.log else 0)
            return self._run(scheduler)
        device, asking = column("device", action, points.shape, whole=True), points["slot"] < self._stop_slot
        if (foreign := asking & (device != IDLE) & ((device < points["first"]) | (device >= points["stop"]))).any():
            row = foreign.argmax()
            raise ActionError(
                f"access point {row} takes IDLE (-1) or a device from {points['first'][row]} to "
                f"{points['stop'][row] - 1}, not {device[row]}"
            )
        points["answer"] = np.where(asking, device, UNANSWERED)
        return self._run(_ASKING)

    def result(self) -> SlotResult:
        """What the step led to, once no choice is due."""
        state = self._state
        packets, logged = state.filled
        return SlotResult(state.counts, state.packets[:packets], SlotLog._make(part[:logged] for part in self._log))

    def _run(self, scheduler: Scheduler) -> bool:
        return run_slots(self._state, scheduler, self._log, self._stop_slot) > 0


def _empty_log(rows: int) -> SlotLog:
    numbers = np.empty((2, rows), np.int64)
    features = np.empty((rows, FEATURES), np.float32)
    return SlotLog(numbers[0], features, numbers[1], np.empty(rows, bool), empty_rows(Counts, rows))


def _packed(network: SlotNetwork) -> Scheduler:
    try:
        widths = [FEATURES, *(len(bias) for _, bias in network.layers)]
    except (TypeError, ValueError):
        raise ActionError("the network's `layers` must be pairs of a weight and a bias") from None
    if len(widths) < 2 or widths[-1] < ACTIONS:
        raise ActionError(f"the network's last layer needs at least {ACTIONS} outputs")
    layers = [
        (column(f"weight {at}", weight, (widths[at], widths[at + 1])), column(f"bias {at}", bias, (widths[at + 1],)))
        for at, (weight, bias) in enumerate(network.layers)
    ]
    return Scheduler(NETWORK, dense_of(layers), float(column("epsilon", network.epsilon, ())))
