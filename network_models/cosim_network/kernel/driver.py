"""The kernel as Python sees it: it owns the arrays, keeps them large enough, and lets time pass."""

import math

import numpy as np

from cosim_network.kernel import changes, endings, loop
from cosim_network.kernel.building import first_state
from cosim_network.kernel.deciding import clear_choices
from cosim_network.kernel.equipment import Equipment
from cosim_network.kernel.state import Batch, Event, Outcome
from cosim_network.memory import NONE, FloatGrid, Floats, Rows, as_bytes, grown, joined, rows_of
from cosim_network.observations import Devices, System
from cosim_network.radio.building import fit_grid
from cosim_network.radio.sidelink import Sidelink
from cosim_network.radio.state import Radio
from cosim_network.workload.tasks import NO_TASKS, Arrival, Tasks


class Kernel:
    """Tasks are posted ahead of their time. No agent sees one before the tick that is due for it."""

    def __init__(self, system: System, radio: Radio, sidelink: Sidelink, remembered_updates: int) -> None:
        self.state = first_state(system, radio, sidelink, remembered_updates)
        self.equipment = Equipment(system, self.state)

    @property
    def tasks_in_flight(self) -> int:
        """Tasks that have been posted and have not ended."""
        state = self.state
        return state.live - state.twins + state.batch.count + len(state.inbox) - state.inbox_next

    def start_at(self, time_s: float) -> None:
        """Set the clocks, before anything else."""
        state = self.state
        state.start_s = state.now_s = state.update_s = state.radio.start_s = state.radio.now_s = time_s
        state.frozen_s = math.inf

    def set_server_speeds(self, cpu_hz: Floats) -> None:
        """Give the first servers these speeds, except where they are NaN."""
        servers = self.state.nodes[: len(cpu_hz)]
        factor = np.nan_to_num(cpu_hz / servers["rate"], nan=1)
        servers["rate"] = np.where(np.isnan(cpu_hz), servers["rate"], cpu_hz)
        servers["energy_per_cycle_j"] *= factor**2

    def move(self, now: Devices, then: Devices, after_s: float) -> FloatGrid:
        """Put these devices on the map, bound for where they are `then`. Returns their velocities east and north."""
        state, velocity_mps = self.state, np.zeros((2, now.rows))
        before, state.radio.present = state.radio.present, now.device
        if len(state.sidelink.zones):
            fit_grid(state.sidelink, now.device)
        self.make_room(6 * len(before))
        changes.meet(state, before, now.x_m, now.y_m, now.speed_mps, now.heading_deg)
        changes.aim(state, then.device, then.x_m, then.y_m, after_s, velocity_mps)
        return velocity_mps

    def post(self, earlier: Tasks, later: Tasks) -> None:
        """Add tasks to the inbox, before and after those that it holds."""
        state = self.state
        state.inbox = joined([earlier.records, state.inbox[state.inbox_next :], later.records])
        state.inbox_next, count = 0, len(state.inbox)
        if count > len(state.batch.tasks):
            state.batch.tasks, state.batch.choices = grown(state.batch.tasks, count), grown(state.batch.choices, count)
        if (slots := state.slots + 2 * count) > len(state.tasks):  # each may be split
            slots += state.slots  # long queues go on growing, and each copy needs fresh memory
            state.tasks, state.taken = grown(state.tasks, slots, state.slots), grown(state.taken, slots)
        if state.ended + state.live + count > len(state.outcomes):
            state.outcomes = grown(state.outcomes, state.ended + state.live + count, state.ended)

    def advance(self, until_s: float, deciding: bool = True) -> bool:
        """Simulate up to `until_s`, as `loop.advance` says. Returns whether it paused for the batch's choices."""
        while (stop := loop.advance(self.state, until_s, deciding)) == loop.CROWDED:
            self.make_room(0)
        return stop == loop.DECIDE

    def make_room(self, more: int) -> None:
        """For what the kernel may add to the agenda and the events before it checks again, and so many `more`."""
        state, agenda, needed = self.state, self.state.agenda, loop.room_needed(self.state) + more
        if agenda.pending + needed > len(agenda.pool):
            agenda.pool, agenda.heap = (grown(rows, agenda.pending + needed) for rows in (agenda.pool, agenda.heap))
        if state.logged + needed > len(state.events):
            state.events = grown(state.events, state.logged + needed)

    def log(self, kind: int, **parts: object) -> None:
        """Add events that happen now, a row for each entry of `origin`."""
        state, count = self.state, np.size(parts["origin"])  # type: ignore[arg-type]
        self.make_room(count)
        absent = dict.fromkeys(("task_id", "device", "server", "destination"), NONE)
        state.events[state.logged : state.logged + count] = rows_of(
            Event, count, kind=kind, time_s=state.now_s, **absent | parts
        )
        state.logged += count

    def end_all(self) -> None:
        """End every task that has been taken in as unfinished. Nothing can be simulated after this."""
        endings.end_unfinished(self.state)

    def abandon(self, held: Tasks) -> Rows[Outcome]:
        """As `end_all` at any instant, with the tasks that are `held` or undecided. Returns the latest outcomes."""
        state = self.state
        undecided = Tasks(joined([held.records, state.batch.tasks[: state.batch.count]]))
        state.batch.count, state.interrupted, state.rule, state.decision_interval_ns = 0, False, 0, 0
        self.post(undecided, NO_TASKS)
        while self.advance(-math.inf):
            pass
        self.end_all()
        return self.harvest()[0]

    def harvest(self) -> tuple[Rows[Outcome], Rows[Event]]:
        """The tasks that have ended, in that order, and the events, since the last call."""
        state = self.state
        outcomes, events = joined([state.outcomes[: state.ended]]), joined([state.events[: state.logged]])
        state.ended = state.logged = 0
        return outcomes, events


def fill_batch(batch: Batch, records: Rows[Arrival]) -> Batch:
    """Make these tasks the batch's, all undecided."""
    batch.count = count = len(records)
    batch.alone = False
    if count > len(batch.tasks):
        batch.tasks, batch.choices = grown(batch.tasks, count), grown(batch.choices, count)
    as_bytes(batch.tasks)[:count] = as_bytes(records)
    clear_choices(batch)
    return batch
