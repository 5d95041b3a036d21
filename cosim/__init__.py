"""Vehicular and mobile edge computing on real maps, coupled to SUMO."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cosim import cache  # noqa: F401 (it chooses where compiled code is kept, so it comes before any)
from cosim.envs.registration import register_environments

if TYPE_CHECKING:
    from cosim.envs.episodes import Episodes as Episodes
    from cosim.envs.parallel import ParallelEnv as ParallelEnv
    from cosim.envs.policies import policy_agent as policy_agent
    from cosim.errors import CosimError as CosimError
    from cosim.errors import CosimWarning as CosimWarning
    from cosim.experiments.analysis.experiment import Experiment as Experiment
    from cosim.experiments.analysis.experiment import load_experiment as load_experiment
    from cosim.experiments.sweeping import compare as compare
    from cosim.experiments.sweeping import reproduce as reproduce
    from cosim.experiments.sweeping import sweep as sweep
    from cosim.reporting import plots as plots
    from cosim.reporting import report as report
    from cosim.running import run as run
    from cosim.scenario.loading import load_scenario as load_scenario
    from cosim.traces.exporting import export as export
    from cosim.traces.run_folder import Run as Run
    from cosim.traces.run_folder import load_run as load_run
    from cosim.training.trainer import train as train
    from cosim_agents.agent import Agent as Agent
    from cosim_agents.agent import Learner as Learner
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
    from cosim_network.estimating import estimate as estimate
    from cosim_network.observations import Observation as Observation
    from cosim_network.observations import StepResult as StepResult
    from cosim_network.settings import Settings as Settings
    from cosim_network.tdma.interface import IDLE as IDLE
    from cosim_network.tdma.interface import SlotNetwork as SlotNetwork
    from cosim_network.tdma.interface import SlotRule as SlotRule
    from cosim_network.vehicle_classes import VEHICLE_CLASSES as VEHICLE_CLASSES

_EXPORTS = {
    "cosim.envs.parallel": ["ParallelEnv"],
    "cosim.envs.episodes": ["Episodes"],
    "cosim.envs.policies": ["policy_agent"],
    "cosim.errors": ["CosimError", "CosimWarning"],
    "cosim.experiments.analysis.experiment": ["Experiment", "load_experiment"],
    "cosim.experiments.sweeping": ["compare", "reproduce", "sweep"],
    "cosim.reporting": ["plots", "report"],
    "cosim.running": ["run"],
    "cosim.scenario.loading": ["load_scenario"],
    "cosim.traces.exporting": ["export"],
    "cosim.traces.run_folder": ["Run", "load_run"],
    "cosim.training.trainer": ["train"],
    "cosim_agents.agent": ["Agent", "Learner"],
    "cosim_maps.importing": ["import_map"],
    "cosim_network.actions": [
        "CLOUD",
        "LOCAL",
        "Admission",
        "Caching",
        "Flight",
        "Following",
        "Migration",
        "Offloading",
        "Placement",
    ],
    "cosim_network.estimating": ["estimate"],
    "cosim_network.observations": ["Observation", "StepResult"],
    "cosim_network.settings": ["Settings"],
    "cosim_network.tdma.interface": ["IDLE", "SlotNetwork", "SlotRule"],
    "cosim_network.vehicle_classes": ["VEHICLE_CLASSES"],
}
_MODULE_OF = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = sorted(_MODULE_OF)

register_environments()


def __getattr__(name: str) -> Any:
    """Import on first use, so that the command line and SUMO's process start at once."""
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'cosim' has no attribute {name!r}")
    return getattr(import_module(_MODULE_OF[name]), name)


def __dir__() -> list[str]:
    return __all__
