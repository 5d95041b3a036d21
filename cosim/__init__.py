"""Vehicular and mobile edge computing on real maps, coupled to SUMO.

`run` simulates a scenario, `train` trains a learner, and `compare` and `sweep` repeat runs over seeds and settings.
`report` shows any of their results on one page. `help` explains each of them, as in `help(cosim.run)`.

Your own method is a subclass of `Agent` or `Learner`. It is given an `Observation`, and answers with an action such
as `Offloading`. `Action` is the type of any such answer.

Example:
    ```python
    import cosim

    run = cosim.run("starter", agent="greedy", steps=10)
    print(run.summary["mean_response_s"])
    ```

Some numbers have names:

| names | meaning |
|---|---|
| `LOCAL`, `CLOUD` | the targets that are no edge server: a task's own device, and the cloud |
| `PEER` | in `Outcomes.server`, another device |
| `DONE`, `LATE`, `DROPPED`, `UNFINISHED` | the values of `Outcomes.status` |
| `IDLE` | the answer that leaves a time slot empty |
| `STATUSES`, `CAUSES`, `EVENT_KINDS`, `VEHICLE_CLASSES` | the names behind the numbers in some columns |
"""

from importlib import import_module
from typing import TYPE_CHECKING

from cosim import cache  # noqa: F401 (it chooses where compiled code is kept, so it comes before any)
from cosim.envs.registration import register_environments

if TYPE_CHECKING:
    from cosim.envs.episodes import Episodes as Episodes
    from cosim.envs.episodes import Turn as Turn
    from cosim.envs.parallel import ParallelEnv as ParallelEnv
    from cosim.envs.policies import policy_agent as policy_agent
    from cosim.errors import CosimError as CosimError
    from cosim.errors import CosimWarning as CosimWarning
    from cosim.experiments.analysis.experiment import Experiment as Experiment
    from cosim.experiments.analysis.experiment import load_experiment as load_experiment
    from cosim.experiments.benchmarking import bench as bench
    from cosim.experiments.sweeping import compare as compare
    from cosim.experiments.sweeping import reproduce as reproduce
    from cosim.experiments.sweeping import sweep as sweep
    from cosim.reporting import plots as plots
    from cosim.reporting import report as report
    from cosim.running import run as run
    from cosim.scenario.loading import load_scenario as load_scenario
    from cosim.scenario.schema import Scenario as Scenario
    from cosim.traces.exporting import export as export
    from cosim.traces.run_folder import Run as Run
    from cosim.traces.run_folder import load_run as load_run
    from cosim.training.trainer import train as train
    from cosim_agents.agent import Action as Action
    from cosim_agents.agent import Agent as Agent
    from cosim_agents.agent import Learner as Learner
    from cosim_agents.steering import Steering as Steering
    from cosim_maps.importing import import_map as import_map
    from cosim_network.actions import CLOUD as CLOUD
    from cosim_network.actions import LOCAL as LOCAL
    from cosim_network.actions import Admission as Admission
    from cosim_network.actions import Caching as Caching
    from cosim_network.actions import Flight as Flight
    from cosim_network.actions import Following as Following
    from cosim_network.actions import Migration as Migration
    from cosim_network.actions import Offloading as Offloading
    from cosim_network.actions import Placement as Placement
    from cosim_network.estimating import Estimate as Estimate
    from cosim_network.estimating import estimate as estimate
    from cosim_network.observations import Access as Access
    from cosim_network.observations import Cells as Cells
    from cosim_network.observations import Devices as Devices
    from cosim_network.observations import Observation as Observation
    from cosim_network.observations import Peers as Peers
    from cosim_network.observations import Servers as Servers
    from cosim_network.observations import StepResult as StepResult
    from cosim_network.observations import System as System
    from cosim_network.outcomes import CAUSES as CAUSES
    from cosim_network.outcomes import DONE as DONE
    from cosim_network.outcomes import DROPPED as DROPPED
    from cosim_network.outcomes import EVENT_KINDS as EVENT_KINDS
    from cosim_network.outcomes import LATE as LATE
    from cosim_network.outcomes import PEER as PEER
    from cosim_network.outcomes import STATUSES as STATUSES
    from cosim_network.outcomes import UNFINISHED as UNFINISHED
    from cosim_network.outcomes import Events as Events
    from cosim_network.outcomes import Outcomes as Outcomes
    from cosim_network.radio.path_loss import Paths as Paths
    from cosim_network.services import ServiceTable as ServiceTable
    from cosim_network.settings import Settings as Settings
    from cosim_network.tables import Table as Table
    from cosim_network.tdma.interface import IDLE as IDLE
    from cosim_network.tdma.interface import SlotChoice as SlotChoice
    from cosim_network.tdma.interface import SlotNetwork as SlotNetwork
    from cosim_network.tdma.interface import SlotResult as SlotResult
    from cosim_network.tdma.interface import SlotRule as SlotRule
    from cosim_network.uavs import Uavs as Uavs
    from cosim_network.vehicle_classes import VEHICLE_CLASSES as VEHICLE_CLASSES
    from cosim_network.workload.tasks import Tasks as Tasks

__version__: str
"""The version that is installed."""

_EXPORTS = {
    "cosim.envs.episodes": "Episodes Turn",
    "cosim.envs.parallel": "ParallelEnv",
    "cosim.envs.policies": "policy_agent",
    "cosim.errors": "CosimError CosimWarning",
    "cosim.experiments.analysis.experiment": "Experiment load_experiment",
    "cosim.experiments.benchmarking": "bench",
    "cosim.experiments.sweeping": "compare reproduce sweep",
    "cosim.reporting": "plots report",
    "cosim.running": "run",
    "cosim.scenario.loading": "load_scenario",
    "cosim.scenario.schema": "Scenario",
    "cosim.traces.exporting": "export",
    "cosim.traces.run_folder": "Run load_run",
    "cosim.training.trainer": "train",
    "cosim_agents.agent": "Action Agent Learner",
    "cosim_agents.steering": "Steering",
    "cosim_maps.importing": "import_map",
    "cosim_network.actions": "Admission CLOUD Caching Flight Following LOCAL Migration Offloading Placement",
    "cosim_network.estimating": "Estimate estimate",
    "cosim_network.observations": "Access Cells Devices Observation Peers Servers StepResult System",
    "cosim_network.outcomes": "CAUSES DONE DROPPED EVENT_KINDS Events LATE Outcomes PEER STATUSES UNFINISHED",
    "cosim_network.radio.path_loss": "Paths",
    "cosim_network.services": "ServiceTable",
    "cosim_network.settings": "Settings",
    "cosim_network.tables": "Table",
    "cosim_network.tdma.interface": "IDLE SlotChoice SlotNetwork SlotResult SlotRule",
    "cosim_network.uavs": "Uavs",
    "cosim_network.vehicle_classes": "VEHICLE_CLASSES",
    "cosim_network.workload.tasks": "Tasks",
}
_MODULE_OF = {name: module for module, names in _EXPORTS.items() for name in names.split()}
__all__ = sorted(_MODULE_OF)

register_environments()

if not TYPE_CHECKING:  # so that an editor still marks a mistyped name

    def __getattr__(name: str) -> object:
        """Import on first use, so that the command line and SUMO's process start at once."""
        if name == "__version__":
            return import_module("importlib.metadata").version("edge-cosim")
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'cosim' has no attribute {name!r}")
        return getattr(import_module(_MODULE_OF[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
