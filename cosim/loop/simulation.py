"""The loop: traffic, outages and new tasks; a step's own decisions; and the kernel's time in between.

The world runs on clocks of its own: the traffic's frames, the links' updates and the decisions on tasks. A step only
cuts that time into rows of the traces, and asks the agents that act once in each.
"""

import math
import warnings
from collections.abc import Callable, Generator
from typing import Self, cast

import numpy as np
from numpy.typing import ArrayLike

from cosim.errors import CosimError, CosimWarning
from cosim.loop.dispatcher import Dispatcher
from cosim.loop.feedback import Steering
from cosim.loop.population import Population
from cosim.loop.scoring import Scorer
from cosim.loop.slots import SlotScheduler
from cosim.loop.team import Asking, Request, Team
from cosim.loop.world import World
from cosim.plugins import blaming, handed_to
from cosim.traffic import open_traffic
from cosim.workload.streams import TaskStream
from cosim_network.actions import Placement
from cosim_network.kernel.building import nanoseconds
from cosim_network.kernel.state import Outcome
from cosim_network.memory import Rows, joined
from cosim_network.network import Network
from cosim_network.observations import StepResult
from cosim_network.outages import Outages
from cosim_network.outcomes import Events, Outcomes
from cosim_network.randomness import key_of
from cosim_network.services import Popularity
from cosim_network.uavs import Uavs
from cosim_network.workload.arrivals import Span
from cosim_network.workload.tasks import NO_TASKS, Tasks, concatenate

MAX_TASKS_IN_FLIGHT = 30_000_000


class Simulation:
    """One run of a world under one seed. A step is `simulate` and then `conclude`."""

    def __init__(self, world: World, team: Team, seed: int, traffic_seed: int | None = None) -> None:
        scenario, sites = world.scenario, world.sites
        self.world, self.team, self.step, self.finished = world, team, 0, False
        try:
            self._outages = Outages(
                scenario.outages, sites.names, sites.is_base_station, sites.links, key_of(seed, "outages")
            )
        except ValueError as error:
            raise CosimError(f"In outages.scheduled, {error}.") from None
        self.population = Population(world.field_xy_m, world.workload.trace_device_ids)
        self._stream = TaskStream(world.workload, world.functions, self.population, seed)
        self.scorer = Scorer(scenario, world.functions)
        self.network = Network(world.system, scenario.observation, world.radio_plan, sites.links, sites.cpu_hz, seed)
        self._dispatcher = Dispatcher(team, self.network)
        self._popularity = Popularity(scenario.services, key_of(seed, "services")) if scenario.services else None
        self.run_until: Callable[[float], Generator[Request, object, None]] = self._dispatcher.run_until
        """Lets time pass within a step. An environment that takes the ticks in compiled code puts its own here."""
        self.slots = SlotScheduler(scenario.slots, world, team, seed) if scenario.slots else None
        team.reset(world, seed)
        self._step_ns, self._frame_ns = nanoseconds(scenario.step_s), nanoseconds(world.frame_s)
        self._now_ns = self._until_ns = self._frames = self._teleports = 0
        self._created: list[Tasks] = []
        self.traffic = open_traffic(
            scenario.traffic,
            world.road_map,
            seed=seed if traffic_seed is None else traffic_seed,
            steps=-(-scenario.steps * self._step_ns // self._frame_ns) + 1,
            step_s=world.frame_s,
            feedback=bool(team.steering),
        )

    @property
    def deciding_s(self) -> float:
        """Time spent on the agents' decisions so far."""
        return self.team.deciding_s + self.network.state.deciding_ns / 1e9

    def run_step(self) -> StepResult:
        """A whole step, where the team takes every decision."""
        result = self.simulate_alone()
        self.conclude(result)
        return result

    def simulate_alone(self) -> StepResult:
        """`simulate`, where the team takes every decision."""
        try:
            next(self.simulate())
        except StopIteration as stop:
            return stop.value
        raise AssertionError("nobody is there to act")

    def simulate(self) -> Asking[StepResult]:
        """Simulate the next step. The reward and the user's metrics come with `conclude`, which must follow."""
        network, team, dispatcher = self.network, self.team, self._dispatcher
        earlier = self._begin_step()
        self._moving_cost = 0.0
        for label in team.at("placement"):
            yield from team.ask(label, network.observe("placement", self._recent(earlier)), self._place)
        network.advance(-math.inf, deciding=False)
        began = network.instant()
        began_s, devices, access = network.state.now_s, began.devices(), began.access()
        for label in team.at("flight"):
            yield from team.ask(label, network.observe("flight", self._recent(earlier)), network.fly)
        for label in team.at("caching"):
            yield from team.ask(label, network.observe("caching", NO_TASKS), network.cache)
        for label in team.at("following"):
            yield from team.ask(label, network.observe("following", NO_TASKS), network.follow)
        uavs = Uavs(network.watch.uavs.__getitem__)
        yield from dispatcher.open_step()
        for label in team.at("migration"):
            yield from team.ask(label, network.observe("migration", NO_TASKS), network.migrate)
        slot_result = (yield from self.slots.run(network)) if self.slots else None
        network.begin_step()

        while True:
            yield from cast(Asking[None], self.run_until(self._time_s(self._until_ns)))
            self._now_ns = self._until_ns
            if self._now_ns == (self.step + 1) * self._step_ns:
                break
            self._look_ahead(None)
        network.catch_up()
        servers, sums = network.watch.step_load(), network.step_sums()
        sums["load_imbalance"] = network.watch.imbalance(servers)
        if last := self.step + 1 == self.world.system.steps or self._traffic_has_ended():
            yield from self._drain()
        outcomes, events = network.kernel.harvest()
        self._created = [concatenate(self._created)]
        rows = np.full(len(self.population.names) + 1, -1, np.int32)  # the last is for tasks without a device
        rows[devices.device] = np.arange(devices.rows)
        self._created[0].records["device_row"] = rows[self._created[0].records["device"]]
        result = StepResult(
            step=self.step,
            time_s=began_s,
            last=last,
            created=self._created[0],
            outcomes=outcomes.view(Outcomes),
            devices=devices,
            access=access,
            servers=servers,
            uavs=uavs,
            events=events.view(Events),
            moving_cost=self._moving_cost,
            system=self.world.system,
            totals={},
            moment=began,
            slots=slot_result,
        )
        self.step, self.finished = self.step + 1, last
        self.scorer.score(result, self._teleports, network.kernel.tasks_in_flight + dispatcher.waiting.tasks, sums)
        return result

    def conclude(self, result: StepResult) -> None:
        """Add the reward and the user's metrics to a step's totals, tell the agents, and steer the traffic."""
        self.scorer.judge(result)
        self.team.tell(result)
        for label in self.team.steering:
            with blaming(f"At step {result.step}, the agent {label}"):
                agent = self.team.agents[label]
                agent.steer(handed_to(agent, result), Steering(self.traffic, self.population))
        if result.last:
            self._check_the_run()

    def abandon(self) -> Rows[Outcome]:
        """End every task in flight as unfinished, when a run is cut short, and return the outcomes not yet given."""
        outcomes = self.network.kernel.abandon(self._dispatcher.waiting.close())
        self.scorer.tally.add(outcomes)
        return outcomes

    def close(self) -> None:
        """Stop the traffic."""
        self.traffic.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _time_s(self, elapsed_ns: int) -> float:
        return self.network.state.start_s + elapsed_ns / 1e9

    def _begin_step(self) -> list[Tasks]:
        """Bring in what is new as a step begins, and return the tasks of the step before."""
        network, system = self.network, self.world.system
        if network.kernel.tasks_in_flight > MAX_TASKS_IN_FLIGHT:
            raise CosimError(
                f"At step {self.step}, the queues hold more than the limit of {MAX_TASKS_IN_FLIGHT:,} tasks. "
                "Lower the load, or set compute.drop_late or the CPUs' buffer_tasks."
            )
        if self.step == 0:
            self._next_frame = frame = self.traffic.next_frame()
            self._next_devices = self.population.devices_in(frame)
            if frame.ended and not self._next_devices.rows:
                raise CosimError("This scenario has no devices. Give it traffic.vehicles, or field.per_rsu.")
            network.kernel.start_at(frame.time_s)
        earlier, self._created, self._teleports, network.state.step = self._created, [], 0, self.step
        self._dispatcher.renew_rules()
        self._look_ahead(Span(self.step, self._time_s(self._now_ns), system.step_s))
        return earlier

    def _look_ahead(self, step: Span | None) -> None:
        """Apply the frame and the outages that are due, and post the tasks until the next of these or the next step."""
        network, now_ns = self.network, self._now_ns
        if now_ns == self._frames * self._frame_ns:
            span = Span(self._frames, self._time_s(now_ns), self.world.frame_s)
            self._take_frame()
            self._stream.begin_frame(span, network.watch.frame[0])
        if self._outages.next_ns <= now_ns:
            network.set_outages(self._outages.down_at(now_ns))
        if step:
            delivered = self.slots.tasks(step) if self.slots else NO_TASKS
            self._stream.begin_step(step, network.instant().devices(), delivered)
        self._until_ns = int(min((self.step + 1) * self._step_ns, self._frames * self._frame_ns, self._outages.next_ns))
        self._created.append(self._stream.until(network.state.start_s, self._until_ns, network.watch.frame[0]))
        if self._popularity:
            vertices = self.world.system.graph.nodes
            self._popularity.assign(self._created[-1].records, vertices, self.population.key, network.state.start_s)
        network.kernel.post(NO_TASKS, self._created[-1])

    def _take_frame(self) -> None:
        population, frame, devices = self.population, self._next_frame, self._next_devices
        self._frames, self._teleports = self._frames + 1, self._teleports + frame.teleports
        self._frame_has_ended = frame.ended
        population.welcome(frame)
        self.network.kernel.equipment.hand_out(population.kind, population.vehicle_class, population.key)
        self._next_frame = frame if frame.ended else self.traffic.next_frame()
        self._next_devices = population.devices_in(self._next_frame)
        self.network.move(devices, self._next_devices, self.world.frame_s)

    def _recent(self, earlier: list[Tasks]) -> Tasks:
        """The tasks that devices on the map have created since the last step began, up to this instant."""
        state, tasks = self.network.state, joined([each.records for each in (*earlier, *self._created)])
        tasks["device_row"] = rows = state.devices["row"][tasks["device"]]
        new = (tasks["created_s"] > self._time_s(self._now_ns - self._step_ns)) & (tasks["created_s"] <= state.now_s)
        return Tasks(tasks).take(new & (rows >= 0) & (tasks["site"] < 0))

    def _place(self, action: Placement | ArrayLike) -> None:
        self._moving_cost = self.network.place(action.site if isinstance(action, Placement) else action)

    def _traffic_has_ended(self) -> bool:
        """Whether the last of the traffic has left the map by now. More steps would only dilute the means."""
        due = self._now_ns == self._frames * self._frame_ns or self._frame_has_ended
        return self._next_frame.ended and len(self.population.names) > self.population.first_moving and due

    def _drain(self) -> Asking[None]:
        """Let the work in flight finish with everything frozen as it is; what takes longer is unfinished."""
        network, dispatcher = self.network, self._dispatcher
        if (held := dispatcher.waiting.close()).rows:
            network.kernel.post(held, NO_TASKS)
        network.freeze()
        yield from dispatcher.run_until(network.state.now_s + self.world.scenario.drain_s)
        network.kernel.end_all()

    def _check_the_run(self) -> None:
        scenario, notes = self.world.scenario, []
        if not self.scorer.tasks_created and not scenario.slots:
            classes = ", ".join(self.population.class_names()) or "none"
            raise CosimError(
                f"No task was created in {self.step} steps. The devices' classes are: {classes}. "
                "Check each task type's `devices` and `rate_hz`, or run more steps."
            )
        if self.step < scenario.steps:
            notes.append(f"The traffic ended after {self.step} of the {scenario.steps} steps, and so did the run.")
        if strangers := self._stream.strangers():
            notes.append(
                f"{len(strangers)} device ids in {scenario.workload.trace} match nobody in the traffic, such as "
                f"{strangers[0]!r}, so their tasks were dropped. Leave the id empty to give a task to any device."
            )
        notes += self._dispatcher.notes(self.scorer.tally.ran_on_devices)
        for note in notes:
            warnings.warn(note, CosimWarning, stacklevel=1)
