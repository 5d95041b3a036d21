"""Fetching what the next events will touch, once a step's tasks outgrow the processor's cache.

Nothing here changes the state. Without it, a step of 140,000 tasks spends half its time waiting for memory.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

from cosim_network.kernel.compiling import inner
from cosim_network.kernel.state import NONE, PROCEED, SERVED, SERVICE_ENDS, WAITING, State

CACHED_TASKS = 30_000
_CACHE_LINE_BYTES = 64
_MOST_RELATIVES = 6


@intrinsic
def _intrinsic(_: Any, record: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address, word = builder.bitcast(arguments[0], ir.IntType(8).as_pointer()), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        for_writing, keep_close, data_cache = word(1), word(3), word(1)
        for offset in range(0, record.size, _CACHE_LINE_BYTES):
            builder.call(function, [builder.gep(address, [word(offset)]), for_writing, keep_close, data_cache])

    return types.void(record), emit


_prefetch: Any = _intrinsic


@inner
def look_ahead(state: State) -> None:
    """Each record leads to the next, so an event's station, task and relatives are fetched a bucket apart."""
    agenda, word = state.agenda, state.clock[0].bucket >> 6
    later = agenda.filled[word]
    for distance in range(3):
        entry = agenda.first[(word << 6) + trailing_zeros(later)] if later else NONE  # type: ignore[call-arg]
        later &= later - 1
        while entry != NONE:
            event = agenda.events[entry]
            entry = event.next
            _fetch(state, event.code & 3, event.code >> 2, distance)


@inner
def _fetch(state: State, action: int, index: int, distance: int) -> None:
    if action == SERVICE_ENDS:
        station = state.stations[index]
        if distance == 2:
            _prefetch(station)
            return
        if station.count[SERVED] == 0:
            return
        index = station.root[SERVED]
        if distance == 1 and station.count[WAITING]:
            _prefetch(state.tasks[station.root[WAITING]])
    elif action != PROCEED:
        return

    task = state.tasks[index]
    if distance == 1:
        _prefetch(task)
    elif distance == 0:
        _prefetch(state.devices[task.device])
        for relative in range(task.first, task.first + min(state.nodes[task.node].app_size, _MOST_RELATIVES)):
            _prefetch(state.tasks[relative])
