"""The access points of one run, driven a step at a time."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cosim_network.actions import ActionError, column
from cosim_network.dense import Dense, dense_of
from cosim_network.memory import NONE, as_bytes, empty_rows, rows_of
from cosim_network.randomness import key_of
from cosim_network.tdma.device_state import device_inputs
from cosim_network.tdma.features import ACTIONS, FEATURES
from cosim_network.tdma.interface import SlotChoice, SlotNetwork, SlotResult, SlotRule
from cosim_network.tdma.loop import draw_first_openings, run_slots, take_answers
from cosim_network.tdma.settings import SlotSettings
from cosim_network.tdma.state import (
    ASK,
    DEVICE_NETWORK,
    FEATURE_NETWORK,
    IDLE,
    RULES,
    UNANSWERED,
    Buffer,
    Counts,
    Packet,
    Point,
    SlotLog,
    Source,
    State,
)

_LONGEST_CYCLE_SLOTS = 2**62


class AccessPoints:
    """`site` is each field device's access point, in rising order. A step is `begin`, `answer`s and `result`."""

    def __init__(
        self,
        settings: SlotSettings,
        site: NDArray[np.integer],
        seed: int,
        keep_packets: bool = False,
        every_slot: bool = False,
    ) -> None:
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
        periods = [stream.period_slots for stream in streams]
        points["cycle_slots"] = [min(math.lcm(*periods[:size]), _LONGEST_CYCLE_SLOTS) for size in sizes.tolist()]
        self._state = State(
            buffers=buffers,
            sources=sources,
            access_points=points,
            retries=settings.retries,
            every_slot=every_slot,
            network=dense_of([]),
            asking=np.zeros(len(sites), bool),
            candidates=np.full((len(sites), ACTIONS), IDLE),
            features=np.zeros((len(sites), FEATURES), np.float32),
        )
        self._keep_packets, self._most_devices = keep_packets, int(sizes.max())
        self._slot, self._buffer_bytes = points["slot"], as_bytes(buffers)

    def begin(self, stop_slot: int, probability: ArrayLike, loss: ArrayLike) -> bool:
        """Start a step that ends before `stop_slot`, with each device's chances. Return whether a choice is due."""
        buffers, state = self.buffers, self._state
        buffers["probability"], buffers["loss"], buffers["delivered_slots"] = probability, loss, 0
        self._slots, state.stop_slot = stop_slot - state.stop_slot, stop_slot
        room = (self._slots // buffers["period_slots"] + 2).sum() if self._keep_packets else 0
        state.counts, state.packets, state.ended = rows_of(Counts, len(self._slot)), rows_of(Packet, room), 0
        self._count_bytes = as_bytes(state.counts)
        self._begin_log(0, FEATURES)
        return self._run(ASK)

    def choice(self) -> SlotChoice:
        """The choices that are due."""
        state = self._state
        counts, buffers = self._count_bytes.copy().view(Counts.dtype), self._buffer_bytes.copy().view(Buffer.dtype)
        return SlotChoice(
            state.asking.copy(), self._slot.copy(), state.candidates.copy(), state.features.copy(), counts, buffers
        )

    def answer(self, action: SlotRule | SlotNetwork | ArrayLike) -> bool:
        """Go on with an agent's action, and return whether another choice is due."""
        state = self._state
        if isinstance(action, SlotRule):
            if action.name not in tuple(RULES):  # a wrong name may not be hashable
                raise ActionError(f"the rule {action.name!r} is none of {', '.join(RULES)}")
            return self._run(RULES[action.name])
        if isinstance(action, SlotNetwork):
            devices = self._most_devices
            inputs, outputs = (device_inputs(devices), devices) if action.by_device else (FEATURES, ACTIONS)
            state.network = _packed(action, inputs, outputs)
            state.epsilon = float(column("epsilon", action.epsilon, ()))
            self._begin_log(self._slots * len(self._slot) if action.log else 0, inputs)
            return self._run(DEVICE_NETWORK if action.by_device else FEATURE_NETWORK)
        device = column("device", action, self._slot.shape, whole=True)
        if (row := take_answers(state, device)) != NONE:
            first, stop = (state.access_points[name][row] for name in ("first", "stop"))
            raise ActionError(
                f"access point {row} takes IDLE (-1) or a device from {first} to {stop - 1}, not {device[row]}"
            )
        return self._run(ASK)

    def result(self) -> SlotResult:
        """What the step led to, once no choice is due."""
        state = self._state
        log = SlotLog._make(part[: state.logged] for part in self._log)
        return SlotResult(state.counts, state.packets[: state.ended], log)

    def _begin_log(self, rows: int, inputs: int) -> None:
        numbers, features = np.empty((2, rows), np.int64), np.empty((rows, inputs), np.float32)
        self._log = SlotLog(numbers[0], features, numbers[1], np.empty(rows, bool), empty_rows(Counts, rows))
        state, state.logged = self._state, 0
        state.log_access_point, state.log_features, state.log_action, state.log_forced, state.log_counts = self._log

    def _run(self, rule: int) -> bool:
        self._state.rule = rule
        return run_slots(self._state) > 0


def _packed(network: SlotNetwork, inputs: int, outputs: int) -> Dense:
    try:
        widths = [inputs, *(np.shape(bias)[0] for _, bias in network.layers)]
    except (TypeError, ValueError, IndexError, RuntimeError):
        raise ActionError("the network's `layers` must be pairs of a weight and a bias") from None
    if len(widths) < 2 or widths[-1] < outputs:
        raise ActionError(f"the network's last layer needs at least {outputs} outputs")
    layers = [
        (column(f"weight {at}", weight, (widths[at], widths[at + 1])), column(f"bias {at}", bias, (widths[at + 1],)))
        for at, (weight, bias) in enumerate(network.layers)
    ]
    return dense_of(layers)
