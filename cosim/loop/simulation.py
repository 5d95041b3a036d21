"""The loop: traffic, new tasks, placement, links, admission, offloading, migration, slots, kernel, feedback."""

from typing import Any, Self

import numpy as np

from cosim.errors import CosimError
from cosim.loop.dispatcher import Dispatcher
from cosim.loop.feedback import Steering
from cosim.loop.population import Population
from cosim.loop.scoring import Scorer
from cosim.loop.slots import SlotDesk
from cosim.loop.team import Asking, Team
from cosim.loop.world import World
from cosim.plugins import blaming, handed_to
from cosim.traffic import open_traffic
from cosim.workload.streams import TaskStream
from cosim_network.actions import Placement
from cosim_network.kernel.driver import StepRecord
from cosim_network.network import Network
from cosim_network.observations import NO_ACCESS, Events, Observation, Point, StepResult
from cosim_network.outages import Outages
from cosim_network.randomness import generator
from cosim_network.tdma.interface import SlotResult
from cosim_network.workload.tasks import NO_TASKS, Tasks

MAX_TASKS_IN_FLIGHT = 30_000_000


class Simulation:
    """One run of a world under one seed. A step is `decide`, `advance` and `conclude`."""

    def __init__(self, world: World, team: Team, seed: int, traffic_seed: int | None = None) -> None:
        scenario, sites = world.scenario, world.sites
        self.world, self.team, self.step = world, team, 0
        try:
            rng = generator(seed, "outages")
            self._outages = Outages(
                scenario.outages, sites.names, sites.is_base_station, sites.links, scenario.step_s, rng
            )
        except ValueError as error:
            raise CosimError(f"In outages.scheduled, {error}.") from None
        self._down = np.zeros(len(sites.names) + len(sites.links), bool)
        self.population = Population(world.field_xy_m, world.workload.trace_device_ids)
        self._stream = TaskStream(world.workload, world.functions, self.population, seed, scenario.step_s)
        self.scorer = Scorer(scenario, world.functions)
        self.network = Network(world.system, scenario.observation, world.channel(seed), sites.links, seed)
        self._desk = Dispatcher(team, self.network, self.population)
        if team.at("slots") and not scenario.slots:
            raise CosimError("An agent gives out slots, but the scenario has no `slots` section. See rb-dqn-city.")
        self.slots = SlotDesk(scenario.slots, world, team, seed) if scenario.slots else None
        self._slot_result: SlotResult | None = None
        team.reset(seed)
        self.traffic = open_traffic(
            scenario.traffic,
            world.road_map,
            seed=seed if traffic_seed is None else traffic_seed,
            steps=scenario.steps,
            step_s=scenario.step_s,
            feedback=bool(team.steering),
        )

    @property
    def finished(self) -> bool:
        """Whether the last step has run."""
        return self.step >= self.world.system.steps

    def run_step(self) -> StepResult:
        """A whole step, where the team takes every decision."""
        self.decide_alone()
        result = self.advance()
        self.conclude(result)
        return result

    def decide_alone(self) -> None:
        """`decide`, where the team takes every decision."""
        for _ in self.decide():
            raise AssertionError("nobody is there to act")

    def decide(self) -> Asking[None]:
        """Bring the world to the start of the next step, and take that step's decisions."""
        network, team, population = self.network, self.team, self.population
        if network.kernel.live_tasks > MAX_TASKS_IN_FLIGHT:
            raise CosimError(
                f"At step {self.step}, the queues hold more than the limit of {MAX_TASKS_IN_FLIGHT:,} tasks. "
                "Lower the load, or set compute.drop_late or the CPUs' buffer_tasks."
            )
        self._events: list[Events] = []
        self._frame = frame = self.traffic.next_frame()
        if self.step == 0:
            self._start_s = frame.time_s
            network.start_at(frame.time_s)
        self._time_s = self._start_s + self.step * self.world.system.step_s
        self._devices, left = population.update(frame)
        network.kernel.know_devices(population.kind)
        self._note("left_map", np.full(len(left), -1), device=left)
        self._apply_outages()

        delivered = self.slots.tasks(self._time_s) if self.slots else NO_TASKS
        self._created = self._stream.create(self.step, self._time_s, self._devices, delivered)
        due, arriving = self._desk.sort(self._created, self._time_s)
        self._access, self._moving_cost = NO_ACCESS, 0.0
        for label in team.at("placement"):
            yield from team.ask(label, self._observe("placement", due), self._place)
        self._connect()
        yield from self._desk.decide(self._observe("admission", due), arriving)
        for label in team.at("migration"):
            observation = self._observe("migration", NO_TASKS)
            yield from team.ask(label, observation, lambda action: network.migrate(action, self.step))
        if self.slots:
            self._slot_result = yield from self.slots.run(self._observe("slots", NO_TASKS), self._links, self._down)

    def advance(self) -> StepResult:
        """Simulate the step that was decided. Users' code runs only in `conclude`, which must follow."""
        scenario, network = self.world.scenario, self.network
        record = network.advance(self._start_s + (self.step + 1) * self.world.system.step_s)
        last = self.step + 1 == scenario.steps
        if last:
            self._desk.release(self.step)
            record = record.followed_by(network.drain(scenario.drain_s))
        self._note_hops(record)
        result = StepResult(
            step=self.step,
            time_s=self._time_s,
            last=last,
            created=self._created,
            outcomes=record.outcomes,
            devices=self._devices,
            access=self._access,
            links=self._links,
            servers=network.servers,
            events=self._events + self._desk.events,
            moving_cost=self._moving_cost,
            system=self.world.system,
            totals={},
            slots=self._slot_result,
        )
        self.step += 1
        self.scorer.score(result, self._frame.teleports, network.kernel.live_tasks + self._desk.held.rows)
        return result

    def conclude(self, result: StepResult) -> None:
        """Add the reward and the user's metrics to a step's totals, and feed back into the traffic."""
        self.scorer.judge(result)
        for label in self.team.steering:
            with blaming(f"At step {result.step}, the agent {label}"):
                agent = self.team.agents[label]
                agent.steer(handed_to(agent, result), Steering(self.traffic, self.population))

    def abandon(self) -> Any:
        """End every task in flight as unfinished, when a run is cut short, and return their outcomes."""
        self._desk.release(self.step)
        outcomes = self.network.kernel.advance(self.network.now_s, last=True).outcomes
        self.scorer.tally.add(outcomes)
        return outcomes

    def close(self) -> None:
        """Stop the traffic."""
        self.traffic.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _observe(self, point: Point, tasks: Tasks) -> Observation:
        network = self.network
        seen = self._devices, self._access, *network.as_seen(), network.kernel.cloud_backlog_s, network.hops
        return Observation(point, self.step, self._time_s, tasks, *seen, self.world.system)

    def _note(self, kind: str, origin: Any, **parts: Any) -> None:
        if len(origin):
            self._events.append(Events(kind, parts.pop("time_s", self._time_s), origin, **parts))

    def _note_hops(self, record: StepRecord) -> None:
        if len(hops := record.hops):
            parts = {name: hops[name] for name in ("time_s", "destination", "task_id")}
            self._note("migration", hops["origin"], **parts)

    def _apply_outages(self) -> None:
        if not self._outages.possible:
            return
        down, before = self._outages.down_at(self.step), self._down
        if np.array_equal(down, before):
            return
        self._down, sites = down, self.world.sites
        self.network.set_outages(down)
        for state, changed in (("down", down & ~before), ("up", before & ~down)):
            self._note(f"site_{state}", np.flatnonzero(changed[: len(sites.names)]))
            ends = sites.links[changed[len(sites.names) :]]
            self._note(f"link_{state}", ends[:, 0], destination=ends[:, 1])

    def _place(self, action: Any) -> None:
        if moves := self.network.place(action.site if isinstance(action, Placement) else action):
            server, origin, destination = np.array(moves).T
            self._note("server_move", origin, destination=destination, server=server)
            system = self.world.system
            distance_m = np.hypot(*(system.site_xy_m[destination] - system.site_xy_m[origin]).T).sum()
            self._moving_cost = float(system.placement.cost_per_m * distance_m)

    def _connect(self) -> None:
        devices, network = self._devices, self.network
        try:
            self._links = links = network.connect(self.step, devices, self.population.key[devices.device])
        except ValueError as error:  # from checking a user's path loss
            raise CosimError(f"At step {self.step}, {error}.") from None
        self._access = network.access()
        if len(rows := np.flatnonzero(network.handed_over)):
            covered = links.serving_site[rows] >= 0
            for kind, some in (("handover", rows[covered]), ("coverage_lost", rows[~covered])):
                self._note(
                    kind, links.previous_site[some], destination=links.serving_site[some], device=devices.device[some]
                )
