"""What one decision cost: its task's own time, and the time for which that task kept others waiting."""

from typing import Any

import numpy as np

from cosim_agents.tdlb_ddpg.classification import UNDECIDED
from cosim_agents.tdlb_ddpg.dispatch import SAMPLE
from cosim_agents.tdlb_ddpg.settings import ActorSettings
from cosim_network.actions import CLOUD, LOCAL
from cosim_network.kernel.state import DONE, LATE
from cosim_network.observations import StepResult, System

WORST_COST = 10.0
"""In a sample's unit of time. Without a limit, the first overloaded episodes would outweigh all later ones."""


class Ledger:
    """Holds sampled decisions and all outcomes, until they are settled together."""

    def __init__(self, system: System, stake: Any, settings: ActorSettings) -> None:
        self._system, self._stake, self._settings = system, stake, settings
        self._clear()

    def _clear(self) -> None:
        self._samples, self._followers = [np.zeros(0, SAMPLE)], [np.zeros((2, 0), int)]
        self._outcomes: list[Any] = []
        self._radios: list[Any] = []

    def note_decisions(self, samples: Any, task_id: Any, sample: Any) -> None:
        """Keep these samples. Each of the tasks was placed by the one of them that `sample` numbers."""
        self._followers.append(np.stack([task_id, sample + sum(map(len, self._samples))]))
        self._samples.append(samples)

    def note_outcomes(self, result: StepResult) -> None:
        """Keep a step's outcomes, each with the radio resource that it used: its device's own, or its cell's."""
        outcomes, present = result.outcomes, result.devices.device
        radio = outcomes["device"].copy()
        if self._system.radio.sharing != "dedicated":
            sites = np.full((2, max(radio.max(initial=0), present.max(initial=0)) + 1), -1)
            sites[:, present] = result.access.site, result.access.cloud_site
            radio = sites[(outcomes["server"] == CLOUD).astype(int), radio]
        self._outcomes.append(outcomes.copy())
        self._radios.append(radio)

    def settle(self) -> tuple[Any, Any]:
        """The samples of which a task has ended, and their rewards. Those of which none has are forgotten.

        A sample's reward is minus the mean cost of its tasks, in the sample's own unit of time.
        """
        samples, (task_id, sample) = np.concatenate(self._samples), np.concatenate(self._followers, axis=1)
        ended = {name: np.concatenate([part[name] for part in self._outcomes]) for name in _COLUMNS}
        ended["radio"] = np.concatenate(self._radios)
        self._clear()

        rows = np.flatnonzero(np.isin(ended["task_id"], task_id))
        by_id = np.argsort(task_id)
        sample = sample[by_id[np.searchsorted(task_id, ended["task_id"][rows], sorter=by_id)]]
        total_s = np.bincount(sample, self._cost_s(ended, rows, samples[sample]), len(samples))
        count = np.bincount(sample, minlength=len(samples))
        kept = (count > 0) & (samples["choice"] != UNDECIDED)
        return samples[kept], -np.minimum(total_s[kept] / count[kept] / samples["unit_s"][kept], WORST_COST)

    def _cost_s(self, ended: Any, rows: Any, samples: Any) -> Any:
        s, cloud = self._settings, self._system.compute.cloud
        stake, server = self._stake[ended["node"]], ended["server"]
        ready_s = ended["decided_s"] + ended["parents_s"]
        sent_s = ready_s + ended["upload_s"] + ended["offline_s"]
        bits, run_s = ended["size_bits"][rows], ended["run_s"][rows]

        cpu = np.where(server == LOCAL, self._system.servers + ended["device"], server)
        run_end_s = ended["started_s"] + ended["run_s"]
        others_s = run_s * left_behind(cpu, ended["arrived_s"], run_end_s, stake, rows)
        radio = np.where(server == LOCAL, -1, ended["radio"])
        others_s += samples["airtime_s"] * left_behind(radio, ready_s, sent_s, stake, rows)
        if cloud.shared_link:
            link, passed_s = np.where(server == CLOUD, 0, -1), sent_s + ended["backhaul_s"] - cloud.latency_s
            others_s += bits / cloud.rate_bps * left_behind(link, sent_s, passed_s, stake, rows)

        own = {name: column[rows] for name, column in ended.items()}
        allowed_s = own["deadline_s"] - own["created_s"]
        failure_s = self._system.compute.failure_factor * allowed_s
        own_s = np.where(own["status"] <= LATE, own["finished_s"] - ready_s[rows], failure_s)
        own_s += s.lateness_cost * allowed_s * (own["status"] != DONE)
        # The slope of the squared load in Eq. 21 is proportional to the load.
        return stake[rows] * own_s + s.others_cost * others_s + s.load_cost * samples["load"] * run_s


_COLUMNS = (
    "task_id", "device", "node", "server", "status", "size_bits", "created_s", "decided_s", "arrived_s", "started_s",
    "finished_s", "deadline_s", "parents_s", "upload_s", "offline_s", "backhaul_s", "run_s",
)  # fmt: skip


def left_behind(resource: Any, enter_s: Any, leave_s: Any, stake: Any, rows: Any) -> Any:
    """For these rows, the stakes of the tasks that are still at the row's resource as it leaves.

    Tasks with a negative resource, or a time of NaN, take no part.
    """
    used = (resource >= 0) & (leave_s >= enter_s)
    if not used.any():
        return np.zeros(len(rows))
    # Lay the resources' timelines end to end. Whoever has entered and not yet left is then at the same one.
    offset_s = resource * (leave_s[used].max() - enter_s[used].min() + 1)
    asked_s = leave_s[rows] + offset_s[rows]

    def stakes_so_far(time_s: Any) -> Any:
        time_s = (time_s + offset_s)[used]
        order = np.argsort(time_s)
        return np.append(0, stake[used][order].cumsum())[np.searchsorted(time_s[order], asked_s, "right")]

    return (stakes_so_far(enter_s) - stakes_so_far(leave_s)) * used[rows]
