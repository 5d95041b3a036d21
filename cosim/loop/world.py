"""What a scenario sets up once and every seed shares: the map, the sites and the kinds of task."""

import warnings

import numpy as np

from cosim.errors import CosimError, CosimWarning
from cosim.loop.ground import open_ground
from cosim.loop.precompiling import compile_ahead
from cosim.plugins import OwnFunctions
from cosim.scenario.files import split_code
from cosim.scenario.schema import Scenario
from cosim.traffic import frame_interval_s
from cosim.traffic.settings import MAX_DEVICES
from cosim.workload.streams import Workload
from cosim_network.memory import Floats
from cosim_network.network import spread
from cosim_network.observations import System
from cosim_network.radio.building import RadioPlan, Terrain
from cosim_network.randomness import generator
from cosim_network.services import MOST_HOLDINGS


class World:
    """A scenario, ready to be simulated under any seed."""

    def __init__(self, scenario: Scenario) -> None:
        compile_ahead()
        self.scenario, self.functions = scenario, OwnFunctions()
        streams = scenario.slots.streams if scenario.slots else {}
        self.workload = Workload(scenario.workload, [name for name, stream in streams.items() if stream.task])
        first_s, duration_s = self.workload.trace.created_s[:1], scenario.steps * scenario.step_s
        if (first_s >= duration_s).any():
            raise CosimError(
                f"The first task of {scenario.workload.trace} comes at {first_s[0]:g} s, but the run lasts "
                f"{duration_s:g} s. Count time_s from step 0, or add steps."
            )
        if (used := (self.workload.trace.created_s < duration_s).sum()) < self.workload.trace.rows / 2:
            last_s = self.workload.trace.created_s[-1]
            note = f"The run's {duration_s:g} s use only {used:,} of the {self.workload.trace.rows:,} tasks in"
            warnings.warn(f"{note} {scenario.workload.trace}, which lasts {last_s:g} s.", CosimWarning, stacklevel=1)
        self.road_map, bounds_m, self.sites = open_ground(scenario)
        rsus = int((~self.sites.is_base_station).sum())
        servers = scenario.placement.servers or max(round(rsus * scenario.placement.server_share), 1)
        if not 0 < servers <= rsus:
            raise CosimError(
                f"Each edge server needs an RSU of its own, but {servers} servers have {rsus} RSUs. "
                "Set sites.rsus higher, or placement.servers lower."
            )
        if uavs := scenario.uavs:
            homes = np.resize(spread(self.sites.xy_m[:rsus], uavs.count), uavs.count)
            self.sites, servers = (
                self.sites.with_uavs(self.sites.xy_m[homes], uavs.range_m, uavs.altitude_m),
                servers + uavs.count,
            )
        if scenario.services and scenario.services.count * servers > MOST_HOLDINGS:
            raise CosimError(
                f"services.count times the {servers:,} servers is more than the limit of {MOST_HOLDINGS:,}."
            )
        self.field_xy_m, self.field_site = self._field_devices(rsus)
        self.radio_plan = self._plan_radio()
        once_a_step = scenario.radio.update_interval_s is None
        self.frame_s = float(scenario.step_s if once_a_step else frame_interval_s(scenario.traffic, self.road_map))
        """Time between two frames of the traffic."""
        self.system = System(
            step_s=float(scenario.step_s),
            steps=scenario.steps,
            decision_interval_s=float(scenario.decision_interval_s) * scenario.workload.arrives_within_steps,
            update_interval_s=float(scenario.radio.update_interval_s or scenario.step_s),
            servers=servers,
            candidates=scenario.observation.candidates,
            site_xy_m=_read_only(self.sites.xy_m),
            is_base_station=_read_only(self.sites.is_base_station),
            bounds_m=bounds_m,
            type_names=self.workload.type_names,
            types=scenario.workload.types,
            graph=self.workload.graph,
            radio=scenario.radio,
            compute=scenario.compute,
            backhaul=scenario.backhaul,
            placement=scenario.placement,
            slotted=scenario.workload.timing == "slotted",
            objective=scenario.objective,
            sidelink=scenario.sidelink,
            slots=scenario.slots,
            uavs=scenario.uavs,
            services=scenario.services,
            most_field_devices=int(np.bincount(self.field_site).max(initial=0)),
        )

    def _plan_radio(self) -> RadioPlan:
        scenario, sites, radio = self.scenario, self.sites, self.scenario.radio
        terrain = Terrain(sites.xy_m, sites.is_base_station, sites.range_m, sites.height_m)
        if self.road_map:
            terrain = Terrain(*terrain[:4], *self.road_map.buildings, self.road_map.building_height_m)
        names = (
            radio.path_loss,
            radio.base_station_path_loss,
            scenario.sidelink.path_loss if scenario.sidelink else None,
            scenario.uavs.path_loss if scenario.uavs else None,
        )
        own = [self.functions.load(name) if name and split_code(name) else None for name in names]
        block_s = radio.fading_block_s or scenario.step_s * (scenario.workload.timing == "slotted")
        try:
            return RadioPlan(radio, terrain, block_s, own, scenario.sidelink, scenario.uavs)
        except ValueError as error:
            raise CosimError(f"The radio cannot be set up: {error}.") from None

    def _field_devices(self, rsus: int) -> tuple[Floats, np.ndarray]:
        """Their positions, uniform in a disc around each RSU, and those RSUs."""
        settings = self.scenario.field
        counts = np.resize(settings.per_rsu, rsus)
        if counts.sum() > MAX_DEVICES:
            raise CosimError(f"{counts.sum():,} field devices are more than the limit of {MAX_DEVICES:,}.")
        if self.scenario.slots and not counts.any():
            raise CosimError("`slots` needs field devices. Set field.per_rsu.")
        site = np.repeat(np.arange(rsus), counts)
        area, turn = generator("field devices").random((len(site), 2)).T
        offset_m = settings.radius_m * np.sqrt(area) * np.exp(2j * np.pi * turn)
        return self.sites.xy_m[site] + np.column_stack([offset_m.real, offset_m.imag]), site


def _read_only(array: np.ndarray) -> np.ndarray:
    view = array.view()
    view.flags.writeable = False
    return view
