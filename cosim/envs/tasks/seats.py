"""One world's seats, as Python hands them their batches."""

import math

import numpy as np

from cosim.envs.tasks.board import Board, Deposit, Turns
from cosim.envs.tasks.turns import claim_seats, take_turns
from cosim_network.actions import Offloading
from cosim_network.compiling import address_of
from cosim_network.estimating import Rule
from cosim_network.kernel import loop
from cosim_network.kernel.state import Batch, State
from cosim_network.memory import NONE, Flags, grown, rows_of
from cosim_network.observations import Devices, Observation
from cosim_network.workload.tasks import Tasks

_DEPOSITS_PER_DEVICE = 128
_FEWEST_DEPOSITS = 2**14


class Seats:
    """Those of one `world` on the `board`, for one run. They take the tasks of these `kinds` of devices."""

    def __init__(self, board: Board, world: int, kinds: Flags) -> None:
        count = len(board.features) // len(board.worlds)
        self._board, self._kinds = board, kinds
        self._frame: Devices | None = None
        self.turns = Turns(
            board=board,
            world=world,
            row=np.full(count, NONE),
            takes_all=kinds.all() and not board.by_device,
            holder=np.full(count, NONE),
            until_s=-math.inf,
            others=Batch(),
        )
        board.worlds[world] = self.turns.address

    def meet(self, devices: Devices) -> None:
        """Take note of the devices on the map. One that has left or parked gives up its seat."""
        turns = self.turns
        if devices is self._frame or turns.takes_all:
            return
        self._frame, needed = devices, int(devices.device.max(initial=0)) + 1
        if needed > len(turns.eligible):
            turns.eligible, turns.seat_of = grown(turns.eligible, needed), grown(turns.seat_of, needed)
        if not self._board.by_device:
            turns.eligible[devices.device] = self._kinds[devices.kind]
            return
        turns.eligible[:] = False
        turns.eligible[devices.device] = self._kinds[devices.kind] & ~devices.parked
        turns.holder[~turns.eligible[turns.holder]] = NONE
        turns.vacant = int(np.count_nonzero(turns.holder == NONE))

    def claim(self, tasks: Tasks, devices: Devices) -> Flags:
        """As `Agent.claim`."""
        self.meet(devices)
        claim_seats(self.turns.address, tasks.records, claimed := np.empty(tasks.rows, bool))
        return claimed

    def ask(self, observation: Observation) -> bool:
        """Begin on an observation's tasks, and return whether there are any. `answer` follows their last turn."""
        return self._begin(*observation.moment.batch_of(observation.tasks), observation.tasks.rows)

    def answer(self) -> Offloading:
        """What the seats have decided for that observation."""
        board, batch = self._board, self.turns.batch
        choices = batch.choices[: batch.count]
        parts = {"share": board.share_column, "cpu_hz": board.speed_column, "power_w": board.power_column}
        return Offloading(choices["target"], **{name: choices[name] for name in parts if parts[name] != NONE})

    def run(self, state: State, until_s: float, rule: Rule | None) -> bool:
        """Begin on the kernel's own batch, and go on to each later one before `until_s` without Python.

        The `rule` decides the tasks that no seat takes. Returns whether the seats have a turn.
        """
        turns, room = self.turns, len(state.batch.tasks)
        if rule:
            turns.rule = address_of(rule.decide, state, state.batch)
            rule.install(state)
            if room > len(turns.others.tasks):
                turns.others.tasks, turns.others.choices = (
                    grown(turns.others.tasks, room),
                    grown(turns.others.choices, room),
                )
        turns.until_s = until_s
        return self._begin(state, state.batch, room)

    def leave(self) -> None:
        """Make sure that compiled code does nothing more in this world."""
        self.turns.row[:], self.turns.waiting, self.turns.until_s = NONE, 0, -math.inf

    def _begin(self, state: State, batch: Batch, room: int) -> bool:
        turns = self.turns
        if not turns.advance:
            turns.state, turns.advance = state, address_of(loop.advance, state, 0.0, True)
            deposits = max(_DEPOSITS_PER_DEVICE * len(state.radio.present), _FEWEST_DEPOSITS)
            turns.deposits = rows_of(Deposit, 1 << (deposits - 1).bit_length())
        if room > len(turns.following):
            turns.following = grown(turns.following, room)
        turns.batch = batch
        return not take_turns(self._board.address, turns.world)
