"""A policy of your own.

cosim run starter --agent examples/own_agent.py:LeastLoaded --set agent.patience_s=0.2
"""

import numpy as np

import cosim


class LeastLoaded(cosim.Agent):
    """Keep a task on its device if that is quick enough, and else send it to the least busy server nearby."""

    class Settings(cosim.Settings):
        patience_s: float = 0.3

    def act(self, observation: cosim.Observation) -> np.ndarray:
        tasks, access, servers = observation.tasks, observation.access, observation.servers
        load = np.where(access.mask, servers.load[access.candidates], np.inf)  # a row per device
        best = access.candidates[np.arange(len(load)), load.argmin(axis=1)]
        best[~access.mask.any(axis=1)] = cosim.LOCAL

        device = tasks.device_row  # from here on, a row per task
        local_s = (access.backlog_cycles[device] + tasks.cycles) / access.cpu_hz[device]
        return np.where(local_s < self.settings.patience_s, cosim.LOCAL, best[device])
