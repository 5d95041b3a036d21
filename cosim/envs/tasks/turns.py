"""Taking turns, in compiled code: seats decide a batch a task at a time, and then the kernel runs on to the next.

A seat pays a task's expected objective when it decides, and the difference from the real one when the task ends. So a
decision is charged at once for what it causes, and yet the rewards add up to what really happened.
"""

import math

from cosim.envs.tasks.board import Board, Turns, board_at, turns_at
from cosim.envs.tasks.features import clear_task, describe_device, describe_network, describe_task
from cosim_network.compiling import call, entry, inner, rare
from cosim_network.kernel.cpus import own_node
from cosim_network.kernel.endings import objective
from cosim_network.kernel.foresight import NOWHERE, Forecast, begin, commit, foresee, option, options, weighed
from cosim_network.kernel.loop import ARRIVED, DECIDE
from cosim_network.kernel.state import LOCAL, Outcome
from cosim_network.memory import NONE, Flags, Floats, Rows
from cosim_network.workload.tasks import Arrival

REFUSED = -1
LEAST_POWER = 0.01
"""Of the most that a device may send with."""


@inner
def _seat_of(turns: Turns, device: int) -> int:
    if turns.takes_all:
        return 0
    if device >= len(turns.eligible):
        return NONE
    if not turns.board.by_device:
        return 0 if turns.eligible[device] else NONE
    return turns.seat_of[device] if turns.holder[turns.seat_of[device]] == device else NONE


@inner
def _seated(turns: Turns, device: int) -> bool:
    """Whether a device that has a task holds a seat. If it may, it takes the first that is vacant."""
    if turns.vacant and _seat_of(turns, device) == NONE and turns.eligible[device]:
        seat = 0
        while turns.holder[seat] != NONE:
            seat += 1
        turns.holder[seat], turns.seat_of[device] = device, seat
        turns.vacant -= 1
    return _seat_of(turns, device) != NONE


@inner
def _pay(turns: Turns, seat: int, amount: float) -> None:
    turns.board.rewards[turns.world * len(turns.row) + seat] -= amount
    turns.board.totals[turns.world] -= amount


@inner
def _pay_ahead(turns: Turns, seat: int, task: Arrival, forecast: Forecast) -> None:
    state, paid = turns.state, 0.0
    if turns.board.pays_expected:
        end_s = state.now_s + forecast.finish_s
        cost_s = min(end_s - task.created_s, state.failure_factor * (task.deadline_s - task.created_s))
        energy_j = forecast.energy_j if state.weighs_all_energy else forecast.device_energy_j
        energy_j = energy_j if end_s < math.inf else 0.0
        paid = objective(state, task.device, task.cycles, cost_s, energy_j, end_s > task.deadline_s)
    if turns.board.pays_actual:
        deposit = turns.deposits[task.task_id & (len(turns.deposits) - 1)]
        if deposit.number:  # that task has outlived the ring, and will be paid in full when it ends
            _pay(turns, deposit.seat, -deposit.paid)
        deposit.number, deposit.paid, deposit.seat = task.task_id + 1, paid, seat
        paid = deposit.paid
    _pay(turns, seat, paid)


@inner
def _settle(turns: Turns, outcomes: Rows[Outcome], ended: int) -> None:
    for index in range(turns.seen, ended * turns.board.pays_actual):
        task = outcomes[index]
        deposit = turns.deposits[task.task_id & (len(turns.deposits) - 1)]
        if deposit.number == task.task_id + 1:
            _pay(turns, deposit.seat, float(task.objective) - deposit.paid)
            deposit.number = 0
        elif _seat_of(turns, task.device) != NONE:  # as when its device had stopped, and nobody was asked
            _pay(turns, _seat_of(turns, task.device), task.objective)
    turns.seen = ended


@inner
def _level(board: Board, line: int, column: int, lowest: float) -> float:
    """One part of an action, from `lowest` to 1."""
    action = board.actions[line, column]
    level = action / (board.choices[column] - 1) if len(board.choices) else min(max((action + 1) / 2, 0.0), 1.0)
    return lowest + (1 - lowest) * level


@inner
def _chosen_option(turns: Turns, row: int, line: int) -> int:
    """One that cannot be reached gives way to the device. Without a choice, it is the one that promises most."""
    board, state, best, most = turns.board, turns.state, 0, -math.inf
    if board.sets_target and len(board.choices):
        return int(board.actions[line, 0]) * board.masks[line, int(board.actions[line, 0])]
    for column in range(options(state)):
        if board.masks[line, column]:
            if board.sets_target:
                score = min(max(board.actions[line, column], -1.0), 1.0)
            else:
                target = option(state, turns.batch.tasks[row].device, column)
                score = -weighed(state, turns.batch, row, foresee(state, turns.batch, row, target))
            if score > most:
                best, most = column, score
    return best


@inner
def _decide(turns: Turns, seat: int, row: int) -> None:
    board, state, line = turns.board, turns.state, turns.world * len(turns.row) + seat
    task, choice = turns.batch.tasks[row], turns.batch.choices[row]
    if board.share_column != NONE:
        choice.share = _level(board, line, board.share_column, 0.0)
    if board.speed_column != NONE:
        node = state.nodes[own_node(state, task.device)]
        choice.cpu_hz = node.rate * _level(board, line, board.speed_column, node.min_speed)
    if board.power_column != NONE:
        choice.power_w = state.max_power_w * _level(board, line, board.power_column, LEAST_POWER)
    target = option(state, task.device, _chosen_option(turns, row, line))
    forecast = foresee(state, turns.batch, row, LOCAL if target == NOWHERE else target)
    commit(state, turns.batch, row, forecast)
    _pay_ahead(turns, seat, task, forecast)


@inner
def _leave_to_the_rule(turns: Turns, count: int) -> None:
    """Let the scenario's own agent decide the `count` tasks of the batch that no seat takes."""
    batch, others = turns.batch, turns.others
    if count == batch.count:
        call(turns.rule, (turns.state, batch))
        return
    others.count = 0
    for row in range(batch.count):
        if _seat_of(turns, batch.tasks[row].device) == NONE:
            others.tasks[others.count], others.choices[others.count] = batch.tasks[row], batch.choices[row]
            others.count += 1
    call(turns.rule, (turns.state, others))
    for row in range(batch.count - 1, -1, -1):
        if _seat_of(turns, batch.tasks[row].device) == NONE:
            count -= 1
            batch.choices[row] = others.choices[count]


@inner
def _deal(turns: Turns) -> None:
    """Line up the tasks of a new batch at their seats. A batch from Python holds only tasks that have one."""
    batch, whole_batch = turns.batch, turns.until_s > -math.inf
    for row in range(batch.count):
        turns.waiting += not whole_batch or _seated(turns, batch.tasks[row].device)
    if turns.waiting < batch.count:
        _leave_to_the_rule(turns, batch.count - turns.waiting)
    for row in range(batch.count - 1, -1, -1):
        seat = _seat_of(turns, batch.tasks[row].device) if whole_batch or turns.board.by_device else 0
        if seat != NONE:
            turns.following[row], turns.row[seat] = turns.row[seat], row
    begin(turns.state)


@inner
def _show(turns: Turns) -> None:
    board, state = turns.board, turns.state
    for seat, row in enumerate(turns.row):
        line = turns.world * len(turns.row) + seat
        device = turns.holder[seat] if row == NONE else turns.batch.tasks[row].device
        if device != NONE:
            describe_device(board, state, device, line)
        elif board.features[line, 0]:
            clear_task(board, state, line)
            for column in range(board.features.shape[1]):
                board.features[line, column] = 0.0
        if row == NONE:
            clear_task(board, state, line)
        else:
            describe_task(turns, row, line)


@rare
def _next_turn(turns: Turns, new_batch: bool) -> bool:
    """Go on to the next tasks that the seats decide, and show them. Returns False if that needs Python."""
    while True:
        if new_batch:
            _deal(turns)
        if turns.waiting:
            _show(turns)
            return True
        if turns.until_s == -math.inf:
            return False
        stop = call(turns.advance, (turns.state, turns.until_s, True))
        _settle(turns, turns.state.outcomes, turns.state.ended)
        if stop != DECIDE:
            turns.arrived, turns.until_s = stop == ARRIVED, -math.inf
            return False
        new_batch = True


@inner
def _are_valid(board: Board) -> bool:
    valid = True
    for action in board.actions:
        for column, value in enumerate(action):
            if len(board.choices):
                valid &= (value >= 0) & (value < board.choices[column]) & (value == math.floor(value))
            else:
                valid &= abs(value) < math.inf
    return valid


@entry
def take_turns(address: int, new_batch_in: int) -> int:
    """Carry out the actions on the board at `address`, and bring each world to its next turn.

    Returns how many worlds have stalled, or REFUSED if an action is not valid; nothing has then changed.
    If `new_batch_in` is not NONE, only that world moves: to the first turn of the batch that Python has given it.
    """
    board, stalled, acting = board_at(address), 0, new_batch_in == NONE
    if acting and not _are_valid(board):
        return REFUSED
    for world in range(len(board.worlds)) if acting else range(new_batch_in, new_batch_in + 1):
        turns = turns_at(board.worlds[world])
        if acting:
            board.totals[world] = 0.0
            for seat, row in enumerate(turns.row):
                board.rewards[world * len(turns.row) + seat] = 0.0
                if row != NONE:
                    _decide(turns, seat, row)
                    turns.row[seat] = turns.following[row]
                    turns.waiting -= 1
        else:
            _settle(turns, turns.state.outcomes, turns.state.ended)
        if not _next_turn(turns, not acting):
            if acting:
                board.stalled[stalled] = world
            stalled += 1
    return stalled


@entry
def claim_seats(address: int, tasks: Rows[Arrival], claimed: Flags) -> None:
    """Mark the tasks whose devices hold a seat in the world at `address`, or can take one."""
    for row, task in enumerate(tasks):
        claimed[row] = _seated(turns_at(address), task.device)


@entry
def close_step(address: int, outcomes: Rows[Outcome]) -> None:
    """Settle the rest of a step's outcomes. The kernel then begins its list of them anew."""
    turns = turns_at(address)
    _settle(turns, outcomes, len(outcomes))
    turns.seen = 0


@entry
def show_network(address: int, seen: Floats) -> None:
    """Write what a central critic sees besides the seats' features."""
    describe_network(turns_at(address).state, seen)
