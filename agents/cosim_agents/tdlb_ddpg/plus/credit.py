"""What one decision cost: its task's own time, and the time for which that task kept others waiting."""

import numpy as np

from cosim_agents.learning.journal import Journal, last_rows
from cosim_agents.learning.state import Arrays
from cosim_agents.tdlb_ddpg.marks import UNDECIDED
from cosim_agents.tdlb_ddpg.plus.dispatch import Sample
from cosim_agents.tdlb_ddpg.settings import OffloaderSettings
from cosim_network.actions import CLOUD, LOCAL
from cosim_network.kernel.state import DONE, LATE
from cosim_network.memory import Floats, Ints, Longs, Rows, joined
from cosim_network.observations import StepResult, System

WORST_COST = 10.0
"""In a sample's unit of time. Without a limit, the first overloaded episodes would outweigh all later ones."""


class Ledger:
    """Holds sampled decisions and all outcomes, until they are settled together."""

    def __init__(self, system: System, stake: Floats, settings: OffloaderSettings) -> None:
        self._system, self._stake, self._settings = system, stake, settings
        self._samples: list[Rows[Sample]] = []
        self._followers, self._outcomes, self._sampled = Journal(), Journal(), 0

    def __bool__(self) -> bool:
        return bool(self._samples)

    def note_decisions(self, samples: Rows[Sample], task_id: Longs, sample: Ints) -> None:
        """Keep these samples. Each of the tasks was placed by the one of them that `sample` numbers."""
        self._followers.note(task_id=task_id, sample=sample + self._sampled)
        self._samples.append(samples)
        self._sampled += len(samples)

    def note_outcomes(self, result: StepResult) -> None:
        """Keep a step's outcomes, each with the radio resource that it used: its device's own, or its cell's."""
        outcomes, present = result.outcomes, result.devices.device
        radio = outcomes["device"].copy()
        if self._system.radio.sharing != "dedicated":
            sites = np.full((2, max(radio.max(initial=0), present.max(initial=0)) + 1), -1)
            sites[:, present] = result.access.site, result.access.cloud_site
            radio = sites[(outcomes["server"] == CLOUD).astype(int), radio]
        self._outcomes.note(radio=radio, **{name: outcomes[name] for name in _COLUMNS})

    def settle(self) -> tuple[Rows[Sample], Floats]:
        """The samples of which a task has ended, and their rewards. Those of which none has are forgotten.

        A sample's reward is minus the mean cost of its tasks, in the sample's own unit of time.
        """
        samples, followers, ended = joined(self._samples), self._followers.take(), self._outcomes.take()
        self._samples, self._sampled = [], 0

        follower = last_rows(followers["task_id"], ended["task_id"])
        rows = np.flatnonzero(follower >= 0)
        sample = followers["sample"][follower[rows]]
        total_s = np.bincount(sample, self._cost_s(ended, rows, samples[sample]), len(samples))
        count = np.bincount(sample, minlength=len(samples))
        kept = (count > 0) & (samples["choice"] != UNDECIDED)
        return samples[kept], -np.minimum(total_s[kept] / count[kept] / samples["unit_s"][kept], WORST_COST)

    def _cost_s(self, ended: Arrays, rows: Longs, samples: Rows[Sample]) -> Floats:
        s, cloud = self._settings, self._system.compute.cloud
        stake, server = self._stake[ended["node"]], ended["server"]
        ready_s = ended["decided_s"] + ended["parents_s"]
        sent_s = ready_s + ended["upload_s"] + ended["offline_s"]
        run_s = ended["run_s"][rows]

        cpu = np.where(server == LOCAL, self._system.servers + ended["device"], server)
        run_end_s = ended["started_s"] + ended["run_s"]
        others_s = run_s * left_behind(cpu, ended["arrived_s"], run_end_s, stake, rows)
        radio = np.where(server == LOCAL, -1, ended["radio"])
        others_s += samples["airtime_s"] * left_behind(radio, ready_s, sent_s, stake, rows)
        if cloud.shared_link:
            link, passed_s = np.where(server == CLOUD, 0, -1), sent_s + ended["backhaul_s"] - cloud.latency_s
            others_s += samples["link_s"] * left_behind(link, sent_s, passed_s, stake, rows)

        own = {name: column[rows] for name, column in ended.items()}
        allowed_s = own["deadline_s"] - own["created_s"]
        own_s = np.where(own["status"] <= LATE, own["finished_s"] - ready_s[rows], own["cost_s"])
        own_s += s.lateness_cost * allowed_s * (own["status"] != DONE)
        # The slope of the squared load in Eq. 21 is proportional to the load.
        return stake[rows] * own_s + s.others_cost * others_s + s.load_cost * samples["load"] * run_s


_COLUMNS = (
    "task_id", "device", "node", "server", "status", "cost_s", "created_s", "decided_s", "arrived_s", "started_s",
    "finished_s", "deadline_s", "parents_s", "upload_s", "offline_s", "backhaul_s", "run_s",
)  # fmt: skip


def left_behind(resource: Longs, enter_s: Floats, leave_s: Floats, stake: Floats, rows: Longs) -> Floats:
    """For these rows, the stakes of the tasks that are still at the row's resource as it leaves.

    Tasks with a negative resource, or a time of NaN, take no part.
    """
    used = (resource >= 0) & (leave_s >= enter_s)
    if not used.any():
        return np.zeros(len(rows))
    # Lay the resources' timelines end to end. Whoever has entered and not yet left is then at the same one.
    offset_s = resource * (leave_s[used].max() - enter_s[used].min() + 1)
    asked_s = leave_s[rows] + offset_s[rows]

    def stakes_so_far(time_s: Floats) -> Floats:
        time_s = (time_s + offset_s)[used]
        order = np.argsort(time_s)
        return np.append(0, stake[used][order].cumsum())[np.searchsorted(time_s[order], asked_s, "right")]

    return (stakes_so_far(enter_s) - stakes_so_far(leave_s)) * used[rows]
