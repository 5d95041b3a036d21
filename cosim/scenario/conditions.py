"""The settings that act only in some scenarios, and what each of them needs.

A setting that some agent could bring into play, such as the cost of moving a server, has no line here: one scenario
must serve a method and its baselines alike.
"""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cosim.scenario.agent_entries import PER_DEVICE_CLASS
from cosim.scenario.schema import Scenario
from cosim.workload.files import read_dag
from cosim_maps.files import content_hash, kind_of_map, map_file
from cosim_network.radio.path_loss import MODELS
from cosim_network.workload.settings import DagSettings


class Condition(NamedTuple):
    """What some settings need in order to act."""

    keys: str
    """Dotted, with * for any name and {a,b} for several last parts. A section stands for all that is in it."""
    holds: Callable[..., object]
    """Of the scenario, and of the entry that a * stands for."""
    needs: str
    """Ends the sentence "KEY has no effect here: ..."."""
    unless_given: str = ""
    """A key that is meant to override these, so that a user who gives it too knows that it does."""


def _runs_sumo(s: Scenario) -> bool:
    return s.traffic.mobility == "sumo" and not s.traffic.fcd_file


def _own_demand(s: Scenario) -> bool:
    path = Path(str(s.map))
    is_own = path.is_absolute() and path.exists()  # a shipped map goes by its name
    return _runs_sumo(s) and is_own and (file := map_file(path)).is_file() and kind_of_map(file) == "config"


def _has_field_devices(s: Scenario) -> bool:
    return any(s.field.per_rsu) if isinstance(s.field.per_rsu, list) else s.field.per_rsu > 0


def _may_have(s: Scenario, kind: str) -> bool:
    if kind == "field":
        return _has_field_devices(s)
    if kind not in ("vehicle", "passenger") and s.traffic.mobility != "sumo":
        return False
    if s.traffic.fcd_file or _own_demand(s):
        return True
    if kind in ("vehicle", "passenger"):
        return s.traffic.vehicles != 0 or s.traffic.parked > 0
    return s.traffic.pedestrians != 0 if kind == "pedestrian" else kind in s.traffic.classes


def _has_base_stations(s: Scenario) -> bool:
    return not s.sites.grid and s.sites.base_stations != 0


def _path_losses(s: Scenario) -> set[str]:
    to_stations = s.radio.base_station_path_loss if _has_base_stations(s) else None
    others = [section.path_loss for section in (s.sidelink, s.uavs) if section]
    return {s.radio.path_loss, to_stations or s.radio.path_loss, *others}


def _counts_walls(s: Scenario) -> set[bool]:
    """For each path loss, whether it adds up the walls crossed, for want of a formula for blocked paths."""
    return {name in MODELS and not MODELS[name].knows_blockage for name in _path_losses(s)}


def _has_buildings(s: Scenario) -> bool:
    return s.radio.line_of_sight == "buildings" and s.map is not None


def _several_tasks(dag: DagSettings) -> bool:
    return (dag.tasks[1] if isinstance(dag.tasks, tuple) else dag.tasks) > 1


def _draws(dag: DagSettings, amount: str) -> bool:
    """Whether some task takes its `size_bits` or `cycles` from its type."""
    return not dag.file or amount in _left_out_of(dag.file, content_hash(dag.file))


@lru_cache(maxsize=1024)
def _left_out_of(file: Path, _content: str) -> list[str]:
    dag = read_dag(file, edge_bits=0)
    return [amount for amount in ("size_bits", "cycles") if np.isnan(getattr(dag, amount)).any()]


_SEE_DEVICES = "See traffic.vehicles, traffic.classes, traffic.pedestrians and field.per_rsu"
_NO_DEVICES = f"there are no such devices. {_SEE_DEVICES}"
_NO_SUMO = "it is for SUMO, which does not run under traffic.fcd_file or random_direction"
_NO_STATIONS = "there are no base stations. See sites.base_stations; sites.grid has none"

# fmt: off
CONDITIONS = [
    Condition("traffic.{vehicles,pedestrians}", lambda s: not _own_demand(s),
              'a .sumocfg brings its own demand. SUMO\'s option `scale` in that file multiplies it, as in '
              '<processing><scale value="2"/></processing>'),
    Condition("traffic.{vehicles,pedestrians}", lambda s: not s.traffic.fcd_file,
              "traffic.fcd_file says who moves. To change the load, use workload.rate_scale"),
    Condition("traffic.pedestrians", lambda s: s.traffic.mobility == "sumo" or not s.traffic.pedestrians,
              "random_direction moves one class of devices, whose number is traffic.vehicles"),
    Condition("traffic.backend", lambda s: _runs_sumo(s) or s.traffic.backend == "replay", _NO_SUMO),
    Condition("traffic.sumo_step_s", _runs_sumo, _NO_SUMO),
    Condition("traffic.{profile,classes,parked}", lambda s: _runs_sumo(s) and not _own_demand(s),
              "it shapes generated demand, which a .sumocfg, traffic.fcd_file or random_direction replaces"),
    Condition("traffic.classes", lambda s: s.traffic.vehicles != 0, "it needs traffic.vehicles above 0"),
    Condition("traffic.max_gap_s", lambda s: s.traffic.fcd_file, "it needs a traffic.fcd_file"),
    Condition("traffic.{area_m,speed_mps}", lambda s: s.traffic.mobility == "random_direction",
              "it needs `traffic.mobility: random_direction`"),
    Condition("field.radius_m", _has_field_devices, "it needs field devices, from field.per_rsu"),
    Condition("slots.{sensing_radius_m,busy_road_users}",
              lambda s: any(stream.busy_probability is not None for stream in s.slots.streams.values()),
              "it needs a stream with a busy_probability"),
    Condition("placement.server_share", lambda s: s.placement.servers is None,
              "placement.servers takes its place. Change that, or set it to null"),

    Condition("radio.{base_station_bandwidth_hz,base_station_height_m,base_station_range_m,base_station_path_loss}",
              _has_base_stations, _NO_STATIONS),
    Condition("radio.channel_devices", lambda s: s.radio.channels, "it needs a number of radio.channels"),
    Condition("radio.{path_loss_exponent,reference_loss_db}", lambda s: "log_distance" in _path_losses(s),
              "it needs `radio.path_loss: log_distance`"),
    Condition("radio.line_of_sight", lambda s: s.radio.line_of_sight == "always" or s.map or False in _counts_walls(s),
              "without a map's buildings, it needs a 3GPP radio.path_loss, which has a formula for blocked paths"),
    Condition("radio.{building_height_m,wall_loss_db,indoor_loss_db_per_m}", _has_buildings,
              "it needs `radio.line_of_sight: buildings`, on a map"),
    Condition("radio.{wall_loss_db,indoor_loss_db_per_m}", lambda s: True in _counts_walls(s),
              "it needs friis, log_distance or two_ray as radio.path_loss; the others have a formula for walls"),
    Condition("radio.{shadowing_sigma_db,shadowing_decorrelation_m}", lambda s: s.radio.shadowing,
              "it needs `radio.shadowing: true`"),
    Condition("radio.rician_k_db", lambda s: s.radio.fading == "rician", "it needs `radio.fading: rician`"),
    Condition("radio.fading_block_s", lambda s: s.radio.fading != "none", "it needs a radio.fading other than none"),
    Condition("radio.reuse_channels", lambda s: s.radio.interference, "it needs `radio.interference: true`"),
    Condition("radio.interference_window_s", lambda s: s.radio.interference or (s.sidelink and s.sidelink.interference),
              "it needs `radio.interference: true`"),
    Condition("radio.{handover_hysteresis_db,handover_filter_s,handover_trigger_s}",
              lambda s: s.uavs or not s.sites.grid or s.sites.grid.columns * s.sites.grid.rows > 1,
              "it needs a second site in sites.grid to hand over to"),

    Condition("decision_interval_s", lambda s: s.workload.arrives_within_steps,
              "slotted tasks are decided as their step begins. It needs `workload.timing: continuous`"),
    *(Condition(f"compute.{cpu}.{{charge,restart_charge,harvest_w}}", has_battery, "it needs a battery_j")
      for cpu, has_battery in (("vehicle", lambda s: s.compute.vehicle.battery_j),
                               ("pedestrian", lambda s: s.compute.pedestrian.battery_j),
                               ("field", lambda s: s.compute.field.battery_j),
                               ("classes.*", lambda s, cpu: cpu.battery_j))),
    Condition("objective.energy_of", lambda s: s.objective.energy_weight, "it needs objective.energy_weight above 0"),
    Condition("compute.vehicle", lambda s: _may_have(s, "vehicle"), _NO_DEVICES),
    Condition("compute.pedestrian", lambda s: _may_have(s, "pedestrian"), _NO_DEVICES),
    Condition("compute.classes", lambda s: any(_may_have(s, kind) for kind in s.compute.classes), _NO_DEVICES),
    Condition("sidelink", lambda s: not s.sidelink or any(_may_have(s, kind) for kind in s.sidelink.helpers),
              f"the scenario has none of its `helpers`. {_SEE_DEVICES}"),
    Condition("compute.field", _has_field_devices, _NO_DEVICES),
    Condition("compute.cloud.via", lambda s: s.compute.cloud.via == "serving" or _has_base_stations(s), _NO_STATIONS),

    Condition("workload.{rate_scale,size_scale,deadline_s}", lambda s: s.workload.types,
              "it is for workload.types. The tasks of a trace or a function are changed there"),
    Condition("workload.profile", lambda s: any(not t.per_step for t in s.workload.types.values()),
              "it multiplies rate_hz, so it needs one of workload.types without per_step"),
    Condition("workload.types.*.while_parked", lambda s, t: s.traffic.mobility == "sumo" or not t.while_parked,
              "nobody parks under random_direction. It needs SUMO's traffic or a traffic.fcd_file"),
    Condition("workload.types.*", lambda s, t: not t.devices or any(_may_have(s, kind) for kind in t.devices),
              f"the scenario has none of its `devices`. {_SEE_DEVICES}"),
    Condition("workload.types.*.{rate_hz,arrivals}", lambda s, t: not t.per_step,
              "the type's per_step takes its place. Change that, or set it to null"),
    Condition("workload.types.*.cycles_per_bit", lambda s, t: t.cycles is None,
              "the type's `cycles` take its place. Change them, or set them to null"),
    Condition("workload.types.*.deadline_s", lambda s, t: not s.workload.deadline_s,
              "workload.deadline_s takes its place. Change that, or set it to null", "workload.deadline_s"),
    Condition("workload.types.*.size_bits", lambda s, t: _draws(t.dag, "size_bits"),
              "the DAG's file gives every task's size. workload.size_scale multiplies those"),
    Condition("workload.types.*.{cycles,cycles_per_bit}", lambda s, t: _draws(t.dag, "cycles"),
              "the DAG's file gives every task's cycles. Change them there"),
    Condition("workload.types.*.subtypes", lambda s, t: not t.dag.file, "the DAG's file gives the tasks"),
    Condition("workload.types.*.dag.{shape,tasks}", lambda s, t: not t.dag.file, "the DAG's file gives the tasks"),
    Condition("workload.types.*.dag.{shape,edge_bits}", lambda s, t: t.dag.file or _several_tasks(t.dag),
              "it needs dag.tasks above 1"),

    Condition("services.{state_bits,state_pause_s}", lambda s: s.services.stateful_share,
              "it needs services.stateful_share above 0"),

    Condition("outages.repair_s", lambda s: s.outages.rsu_uptime_s or s.outages.link_uptime_s,
              "it needs outages.rsu_uptime_s or outages.link_uptime_s. A scheduled outage has its own duration_s"),
    Condition("agents.*.devices", lambda s, agent: set(agent.points) & set(PER_DEVICE_CLASS),
              "only admission and offloading are shared out by class of devices, and this agent takes neither"),
]
# fmt: on
