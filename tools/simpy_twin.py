"""The kernel written again as plain SimPy processes: the tests' oracle, and the benchmark's peer.

It replays a run's decisions and links from its tables, so the run's step must be that of its links. It models DAGs,
shared and dedicated uplinks, backhaul hops, the cloud link, results, the three queueing disciplines, cores, split
tasks, and peers on a sidelink whose rate is at its cap; but no outages, interruptions or batteries.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Generator, Hashable, Sequence
from typing import Protocol

import numpy as np
import simpy

import cosim
from cosim_network.routing import Routes

Process = Generator[simpy.Event, object, None]
CLOUD, HOME = "cloud", "home"
Place = int | str
"""A site, CLOUD or HOME."""


class Task(Protocol):
    """A row of the table of tasks."""

    task_id: int
    parents: Sequence[int]
    type: str
    device_id: str
    peer_id: str
    target: str
    server: int
    share: float
    size_bits: float
    cycles: float
    deadline_s: float


class Cell:
    """A band that the devices now uploading share equally, or of which each has its own."""

    def __init__(self, env: simpy.Environment, shared: bool) -> None:
        self.env, self.shared = env, shared
        self.flows: dict[simpy.Event, list[float]] = {}  # bits left, and the rate with the whole band
        self.updated_s = env.now
        self.timer: simpy.Event | None = None

    def catch_up(self) -> None:
        share = 1 / len(self.flows) if self.shared and self.flows else 1
        for flow in self.flows.values():
            flow[0] -= (self.env.now - self.updated_s) * flow[1] * share
        self.updated_s = self.env.now

    def send(self, bits: float, rate_bps: float) -> simpy.Event:
        """An event that gives the bits left, when they are all sent or when the step ends."""
        self.catch_up()
        self.flows[sent := self.env.event()] = [bits, rate_bps]
        self.plan()
        return sent

    def plan(self) -> None:
        self.timer = None
        if self.flows:
            first, (bits, rate_bps) = min(self.flows.items(), key=lambda flow: flow[1][0] / flow[1][1])
            self.timer = self.env.timeout(max(bits, 0) / rate_bps * (len(self.flows) if self.shared else 1), first)
            self.timer.callbacks.append(self.finish)

    def finish(self, timer: simpy.Event) -> None:
        if timer is self.timer:
            self.catch_up()
            del self.flows[timer.value]
            timer.value.succeed(0)
            self.plan()

    def end_step(self) -> None:
        self.catch_up()
        flows, self.flows, self.timer = self.flows, {}, None
        for sent, (bits, _) in flows.items():
            sent.succeed(bits)


class Parted(Exception):
    """Two devices are out of each other's range."""


class Twin:
    """`simulate()` gives the time at which each task finished, by task id. Those that lost their peer are in `lost`."""

    def __init__(self, run: cosim.Run, edge_bits: float, result_bits: float = 0) -> None:
        self.scenario = scenario = cosim.load_scenario(run.folder / "scenario.yaml")
        self.edge_bits, self.result_bits = edge_bits, result_bits
        self.tasks = list(run.tasks.sort_values("task_id").itertuples())
        self.links_by_step = [
            {row.device_id: row for row in rows.itertuples()} for _, rows in run.devices.groupby("step")
        ]
        backhaul = np.array([(site, other) for site, others in enumerate(run.sites["links"]) for other in others])
        routes = Routes(len(run.sites), backhaul.reshape(-1, 2))
        routes.update(np.ones(backhaul.size // 2, bool))
        self.next_site, self.hops = routes.next_site.tolist(), routes.hops.tolist()
        self.env = env = simpy.Environment(run.steps["time_s"].iloc[0])
        self.links = dict(self.links_by_step[0])
        # By site, or by the column and row of a sidelink zone.
        self.cells: dict[Hashable, Cell] = defaultdict(lambda: Cell(env, shared=True))
        self.cells |= {site: Cell(env, scenario.radio.sharing == "shared") for site in range(len(run.sites))}
        self.resources: dict[Hashable, simpy.PriorityResource] = defaultdict(lambda: simpy.PriorityResource(env))
        cores = scenario.compute.edge.cores
        self.resources |= {("server", site): simpy.PriorityResource(env, cores) for site in range(len(run.sites))}
        self.next_step = env.event()
        self.processes: dict[int, simpy.Process] = {}
        self.finished_s: dict[int, float] = {}
        self.lost: set[int] = set()

    def simulate(self) -> dict[int, float]:
        self.children = Counter(parent for task in self.tasks for parent in task.parents)
        self.env.process(self.step_through())
        self.env.process(self.create())
        self.env.run()
        return self.finished_s

    def step_through(self) -> Process:
        for links in self.links_by_step[1:]:
            yield self.env.timeout(self.scenario.step_s)
            self.links.update(links)
            for cell in self.cells.values():
                cell.end_step()
            begun, self.next_step = self.next_step, self.env.event()
            begun.succeed()

    def create(self) -> Process:
        for task in self.tasks:
            if task.decided_s > self.env.now:
                yield self.env.timeout(task.decided_s - self.env.now)
                yield self.env.timeout(0)  # after the step's new links
            self.processes[task.task_id] = self.env.process(self.live(task))

    def hold(self, name: Hashable, duration_s: float, priority: float = 0) -> Process:
        with self.resources[name].request(priority) as turn:
            yield turn
            yield self.env.timeout(duration_s)

    def travel(self, site: Place, destination: Place, bits: float) -> Generator[simpy.Event, object, Place]:
        """Go one hop, and give the site reached."""
        cloud, backhaul = self.scenario.compute.cloud, self.scenario.backhaul
        if destination == CLOUD and cloud.shared_link:
            yield from self.hold("cloud link", bits / cloud.rate_bps)
            yield self.env.timeout(cloud.latency_s)
        elif CLOUD in (site, destination):
            yield self.env.timeout(bits / cloud.rate_bps + cloud.latency_s)
        else:
            yield from self.hold(("sender", site), bits / backhaul.rate_bps)
            yield self.env.timeout(backhaul.latency_s)
            return self.next_site[destination][site]
        return destination

    def upload(self, device: str, bits: float) -> Generator[simpy.Event, object, int]:
        """Send to the device's site, and give the one that got the last bit."""
        with self.resources["radio", device].request() as turn:
            yield turn
            while True:
                if (site := self.links[device].site) < 0:
                    yield self.next_step
                elif not (bits := (yield self.cells[site].send(bits, self.links[device].rate_bps))):
                    return site

    def send_across(self, device: str, other: str, bits: float) -> Process:
        sidelink = self.scenario.sidelink
        rate_bps = sidelink.bandwidth_hz * sidelink.efficiency * self.scenario.radio.max_spectral_efficiency_bps_hz
        with self.resources["sidelink", device].request() as turn:
            yield turn
            while bits:
                here, there = ((self.links[each].x_m, self.links[each].y_m) for each in (device, other))
                if math.dist(here, there) > sidelink.range_m:
                    raise Parted
                bits = yield self.cells[here[0] // sidelink.range_m, here[1] // sidelink.range_m].send(bits, rate_bps)

    def send_down(self, site: Place, device: str, bits: float) -> Process:
        while True:
            while site != self.links[device].site:
                site = yield from self.travel(site, self.links[device].site, bits)
            yield from self.hold(("downlink", site), bits / self.links[device].downlink_bps)
            if site == self.links[device].site:
                return

    def edge_delay_s(self, origin: Place, destination: Place, device: str, bits: float) -> float:
        cloud, backhaul, delay_s = self.scenario.compute.cloud, self.scenario.backhaul, 0.0
        if destination == HOME:
            destination, delay_s = (self.links[device].site, bits / (self.links[device].downlink_bps or 1))
        if origin == destination:
            return delay_s
        if CLOUD in (origin, destination):
            return delay_s + cloud.latency_s + bits / cloud.rate_bps
        return delay_s + self.hops[destination][origin] * (backhaul.latency_s + bits / backhaul.rate_bps)

    def inputs(self, task: Task, place: Place, part: float) -> Generator[simpy.Event, object, float]:
        """Wait for this part of the parents' outputs, and give the bits of those that are on the device."""
        ready_s, bits = self.env.now, 0.0
        for parent in task.parents:
            origin = output_place(self.tasks[parent])
            bits += part * self.edge_bits * (origin == HOME or task.target == "peer")
            if origin != HOME:
                delay_s = self.edge_delay_s(origin, place, task.device_id, part * self.edge_bits)
                ready_s = max(ready_s, self.finished_s[parent] + delay_s)
        if ready_s > self.env.now:
            yield self.env.timeout(ready_s - self.env.now)
        return bits

    def live(self, task: Task) -> Process:
        if len(task.parents):
            yield self.env.all_of([self.processes[parent] for parent in task.parents])
        if self.lost.intersection(task.parents):
            self.lost.add(task.task_id)
        elif 0 < task.share < 1:
            yield self.env.process(self.run_at_home(task)) & self.env.process(self.run_away(task))
        else:
            yield from self.run_away(task) if task.share else self.run_at_home(task)
        self.finished_s[task.task_id] = self.env.now

    def run_at_home(self, task: Task) -> Process:
        yield from self.inputs(task, HOME, 1 - task.share)
        yield from self.hold(
            ("cpu", task.device_id), (1 - task.share) * task.cycles / self.scenario.compute.vehicle.cpu_hz
        )

    def run_away(self, task: Task) -> Process:
        compute, device, cycles = self.scenario.compute, task.device_id, task.share * task.cycles
        place = {"cloud": CLOUD, "peer": HOME}.get(task.target, task.server)
        bits = task.share * task.size_bits + (yield from self.inputs(task, place, task.share))
        output_bits = task.share * (
            self.children[task.task_id] * self.edge_bits if task.task_id in self.children else self.result_bits
        )
        if task.target == "peer":
            yield from self.run_on_peer(task, bits, cycles / compute.vehicle.cpu_hz, output_bits)
            return
        site = yield from self.upload(device, bits)
        while site != place:
            site = yield from self.travel(site, place, bits)
        if place == CLOUD:
            yield self.env.timeout(cycles / compute.cloud.cpu_hz)
        else:
            priority = self.scenario.workload.types[task.type].priority
            key = {"fifo": 0, "priority": priority, "earliest_deadline": task.deadline_s}[compute.edge.discipline]
            yield from self.hold(("server", place), cycles / compute.edge.cpu_hz, key)
        if task.task_id not in self.children or task.share < 1:
            yield from self.send_down(site, device, output_bits)

    def run_on_peer(self, task: Task, bits: float, run_s: float, output_bits: float) -> Process:
        try:
            yield from self.send_across(task.device_id, task.peer_id, bits)
        except Parted:
            self.lost.add(task.task_id)
            return
        yield from self.hold(("cpu", task.peer_id), run_s)
        try:
            yield from self.send_across(task.peer_id, task.device_id, output_bits)
        except Parted:
            site = yield from self.upload(task.peer_id, output_bits)
            yield from self.send_down(site, task.device_id, output_bits)


def output_place(task: Task) -> Place:
    """Where a task's output is once it has finished. A site has the number of its server."""
    return HOME if task.share < 1 or task.target == "peer" else CLOUD if task.target == "cloud" else task.server
