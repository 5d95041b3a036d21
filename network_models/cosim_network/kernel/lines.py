"""Lines of tasks, smallest key first and in order of arrival among equals.

A line is a skew heap threaded through the task records, so it has no size limit and needs no memory.
Its largest task is a leaf, and tracking it makes a first-in, first-out line cost constant time.
"""

from cosim_network.kernel.compiling import inner
from cosim_network.kernel.state import NONE, Array, Record


@inner
def _precedes(one: Record, other: Record) -> bool:
    return one.key < other.key or (one.key == other.key and one.ticket < other.ticket)


@inner
def _merge(tasks: Array, one: int, other: int) -> int:
    root = parent = NONE
    while one != NONE and other != NONE:
        if _precedes(tasks[other], tasks[one]):
            one, other = other, one
        if parent == NONE:
            root = one
        else:
            tasks[parent].left = one
        parent = one
        one = tasks[parent].right
        tasks[parent].right = tasks[parent].left
    rest = max(one, other)
    if parent == NONE:
        return rest
    tasks[parent].left = rest
    return root


@inner
def join(tasks: Array, owner: Record, line: int, slot: int) -> None:
    """Add a task, whose `key` and `ticket` are set, to one of the owner's lines."""
    task = tasks[slot]
    task.left = task.right = NONE
    if owner.count[line] == 0:
        owner.root[line] = owner.tail[line] = slot
    elif _precedes(tasks[owner.tail[line]], task):
        tasks[owner.tail[line]].left = slot
        owner.tail[line] = slot
    else:
        owner.root[line] = _merge(tasks, owner.root[line], slot)
    owner.count[line] += 1


@inner
def take_first(tasks: Array, owner: Record, line: int) -> int:
    """Remove the first task of a line that is not empty, and return its slot."""
    slot = owner.root[line]
    owner.root[line] = _merge(tasks, tasks[slot].left, tasks[slot].right)
    owner.count[line] -= 1
    return slot


@inner
def take_ticket(clock: Record, task: Record, key: float) -> None:
    """Give a task its place for the line it is about to join."""
    task.key = key
    task.ticket = clock.tickets
    clock.tickets += 1
