"""Lines of tasks, smallest key first and in order of arrival among equals.

A line is a skew heap threaded through the task records, so it has no size limit and needs no memory.
Its largest task is a leaf, and tracking it makes a first-in, first-out line cost constant time.
"""

from cosim_network.compiling import inner, rare
from cosim_network.kernel.state import Lines, State, Task
from cosim_network.memory import NONE


@inner
def _precedes(one: Task, other: Task) -> bool:
    return one.key < other.key or (one.key == other.key and one.ticket < other.ticket)


@rare
def _merge(state: State, one: int, other: int) -> int:
    tasks, root, parent = state.tasks, NONE, NONE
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
def join(state: State, owner: Lines, line: int, slot: int, key: float) -> None:
    """Add a task to one of the owner's lines, behind those whose key is the same."""
    task = state.tasks[slot]
    task.key, task.ticket, task.left, task.right = key, state.tickets, NONE, NONE
    state.tickets += 1
    if owner.count[line] == 0:
        owner.root[line] = owner.tail[line] = slot
    elif state.tasks[owner.tail[line]].key <= key:
        state.tasks[owner.tail[line]].left = slot
        owner.tail[line] = slot
    else:
        owner.root[line] = _merge(state, owner.root[line], slot)
    owner.count[line] += 1


@inner
def take_first(state: State, owner: Lines, line: int) -> int:
    """Remove the first task of a line that is not empty, and return its slot."""
    slot = owner.root[line]
    task = state.tasks[slot]
    owner.root[line] = task.left if task.right == NONE else _merge(state, task.left, task.right)
    owner.count[line] -= 1
    return slot


@inner
def put_back(state: State, owner: Lines, line: int, first: int, last: int, count: int) -> None:
    """Return tasks that were taken from the front of a line. Each one's `left` must be the next, in their order."""
    if count == 0:
        return
    if owner.count[line]:
        state.tasks[last].left = owner.root[line]
    else:
        owner.tail[line] = last
    owner.root[line] = first
    owner.count[line] += count


@rare
def take_all(state: State, owner: Lines, line: int) -> int:
    """Empty a line, and return its first slot. Each task's `right` is then the next one, or NONE."""
    first = last = NONE
    while owner.count[line]:
        slot = take_first(state, owner, line)
        state.tasks[slot].right = NONE
        if last == NONE:
            first = slot
        else:
            state.tasks[last].right = slot
        last = slot
    return first
