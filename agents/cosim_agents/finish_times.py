"""How long a server keeps a task waiting."""

from cosim_network.observations import Floats, Observation


def server_wait_s(observation: Observation) -> Floats:
    """Until each server could begin one more task."""
    servers, queue = observation.servers, observation.system.compute.edge.discipline != "parallel"
    return servers.offline_s + queue * servers.backlog_cycles / servers.cpu_hz
