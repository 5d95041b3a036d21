"""What grouping tasks saves an edge server."""

import numpy as np

from cosim_network.compiling import allocating
from cosim_network.kernel.state import Batch, Choice
from cosim_network.memory import Rows
from cosim_network.observations import System
from cosim_network.services import holds_state
from cosim_network.workload.dags import Vertex
from cosim_network.workload.tasks import Arrival


def merge(batch: Batch, system: System) -> None:
    """Set the cycles that grouped tasks really take. The first of a group pays for what the others skip."""
    compute = system.compute
    if compute.dispatch_cycles or compute.common_work:
        own = batch.tasks[: batch.count], batch.choices, system.graph.nodes, system.servers
        if services := system.services:  # a task that goes where its user's state is stays alone
            bound = holds_state(services.count, services.stateful_share)[own[0]["service"]]
            batch.choices["group"][: batch.count][bound] = -1
        _merge(*own, float(compute.dispatch_cycles), float(compute.common_work))


@allocating
def _merge(
    tasks: Rows[Arrival], choices: Rows[Choice], vertices: Rows[Vertex], servers: int, dispatch: float, common: float
) -> None:
    seen = {(-1, -1, -1, -1)}
    for row in range(len(tasks)):
        task, choice = tasks[row], choices[row]
        if 0 <= choice.target < servers and choice.group >= 0:
            group = int(choice.group), int(np.int64(choice.target)), int(np.int64(task.type))
            alike, pays = (*group, int(np.int64(vertices[task.node].subtype))), (*group, -1) not in seen
            choice.work_cycles = choice.share * task.cycles * (1 - common * (alike in seen)) + dispatch * pays
            if choice.share == 1:  # or else the server has done only a part of the common work
                seen.add(alike)
            seen.add((*group, -1))
