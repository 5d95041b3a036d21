"""The field devices' slots within a step: what the city does to them, and the tasks that they lead to."""

import math

import numpy as np

from cosim.errors import CosimError
from cosim.loop.team import Asking, Team
from cosim.loop.world import World
from cosim.workload.streams import SINGLE_TASK
from cosim_network.kernel.survey import fill_sinr
from cosim_network.memory import Floats
from cosim_network.network import Network
from cosim_network.observations import Devices
from cosim_network.radio.settings import RadioSettings
from cosim_network.randomness import generator
from cosim_network.tdma.access_points import AccessPoints
from cosim_network.tdma.interface import SlotResult, SlotRule
from cosim_network.tdma.settings import SlotSettings
from cosim_network.workload.arrivals import Span
from cosim_network.workload.tasks import NO_TASKS, Tasks, concatenate

_MOST_BPS_HZ = 100  # without a cap; it would take an SINR of 300 dB


class SlotScheduler:
    """Runs every access point through a step. Without an agent, the earliest deadline goes first."""

    def __init__(self, settings: SlotSettings, world: World, team: Team, seed: int) -> None:
        self._settings, self._world, self._team = settings, world, team
        every_slot = any(getattr(team.agents[label], "every_slot", False) for label in team.at("slots"))
        keep_packets = "packets" in world.scenario.tables
        self.access_points = AccessPoints(settings, world.field_site, seed, keep_packets, every_slot)
        chances = [
            (each.probability, each.probability if each.busy_probability is None else each.busy_probability)
            for each in settings.streams.values()
        ]
        self._quiet, self._busy = np.array(chances)[self.access_points.stream].T
        self._needed_sinr = _needed_sinr(settings, world.system.radio) if settings.radio_loss else 0.0
        self._phase = generator(seed, "slot tasks").random(len(world.field_site))
        self._unprocessed_bits = np.zeros(len(world.field_site))

    def run(self, network: Network) -> Asking[SlotResult]:
        """Take the step's choices, and return what they led to."""
        points, observation = self.access_points, network.observe("slots", NO_TASKS)
        stop_slot = math.floor(round((observation.step + 1) * observation.system.step_s / self._settings.slot_s, 6))
        due = points.begin(stop_slot, self._probability(observation.devices), self._loss(network))
        for label in self._team.at("slots"):
            while due:
                due = yield from self._team.ask(label, observation._replace(slots=points.choice()), points.answer)
        if due:
            points.answer(SlotRule("earliest_deadline"))
        return points.result()

    def tasks(self, step: Span) -> Tasks:
        """The tasks that fall into this step, each device's at a phase of its own, for the data delivered before it."""
        world, points, batches = self._world, self.access_points, []
        self._unprocessed_bits += points.buffers["delivered_slots"] * self._settings.slot_bits
        for index, (name, stream) in enumerate(self._settings.streams.items()):
            if task := stream.task:
                first, stop = (
                    np.ceil(n * step.length_s / task.period_s - self._phase) for n in (step.number, step.number + 1)
                )
                count = ((stop - first) * (points.stream == index) * (self._unprocessed_bits > 0)).astype(int)
                device = np.repeat(np.arange(len(count)), count)
                turn = first[device] + np.arange(len(device)) - (count.cumsum() - count)[device]
                created_s = step.start_s + (turn + self._phase[device]) * task.period_s - step.number * step.length_s
                created_s = np.maximum(created_s * (not world.system.slotted), step.start_s)
                size_bits, self._unprocessed_bits[device] = self._unprocessed_bits[device] / count[device], 0
                batches.append(
                    Tasks.of(
                        len(device),
                        device=device,
                        device_row=device,
                        type=world.system.type_names.index(name),
                        node=SINGLE_TASK,
                        site=world.field_site[device],
                        size_bits=size_bits,
                        cycles=size_bits * task.cycles_per_bit,
                        priority=task.priority,
                        created_s=created_s,
                        deadline_s=created_s + task.deadline_s,
                    )
                )
        return concatenate(batches)

    def _probability(self, devices: Devices) -> Floats:
        if np.array_equal(self._quiet, self._busy):
            return self._quiet
        from scipy.spatial import KDTree

        settings, field_xy_m = self._settings, self._world.field_xy_m
        road_users = KDTree(np.column_stack([devices.x_m, devices.y_m])[len(field_xy_m) :])
        nearby = np.array(road_users.query_ball_point(field_xy_m, settings.sensing_radius_m, return_length=True))
        return self._quiet + (self._busy - self._quiet) * np.minimum(nearby / settings.busy_road_users, 1)

    def _loss(self, network: Network) -> Floats:
        settings, site = self._settings, self._world.field_site
        arrives = (1 - settings.loss) * network.watch.site_up[site]
        if settings.radio_loss:
            # Each slot fades by Rayleigh's law around the SINR at the step's start.
            fill_sinr(network.state, site.astype(np.int32), sinr := np.zeros(len(site)))
            with np.errstate(divide="ignore", over="ignore"):
                arrives = arrives * np.exp(-self._needed_sinr / sinr)
        return 1 - arrives


def _needed_sinr(settings: SlotSettings, radio: RadioSettings) -> float:
    """The linear SINR at which the uplink's attenuated Shannon rate carries a slot's bits."""
    bits_per_shannon = settings.slot_s * radio.bandwidth_hz * radio.uplink_efficiency
    most_bits = bits_per_shannon * (radio.max_spectral_efficiency_bps_hz or _MOST_BPS_HZ)
    if settings.slot_bits > most_bits:
        raise CosimError(
            f"No slot could arrive: this radio carries at most {int(most_bits)} bits in one, and slots.slot_bits is "
            f"{settings.slot_bits:g}. Lower that, or raise slots.slot_s or radio.bandwidth_hz."
        )
    return 2 ** (settings.slot_bits / bits_per_shannon) - 1
