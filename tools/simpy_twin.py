"""The kernel written again as plain SimPy processes: the tests' oracle, and the benchmark's peer.

It replays a run's decisions and links from its tables. It models DAGs, shared and dedicated uplinks, backhaul
hops, the cloud link, results, and the three queueing disciplines, but no drops, outages or interruptions.
"""

import itertools
from collections import defaultdict
from collections.abc import Generator
from typing import Any

import numpy as np
import simpy

import cosim
from cosim_network.routing import routes

Process = Generator[simpy.Event, Any, None]
CLOUD = "cloud"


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


class Twin:
    """`simulate()` gives the time at which each task finished, by task id."""

    def __init__(self, run: cosim.Run, edge_bits: float, result_bits: float = 0) -> None:
        self.scenario = scenario = cosim.load_scenario(run.folder / "scenario.yaml")
        self.edge_bits, self.result_bits = edge_bits, result_bits
        self.tasks = list(run.tasks.sort_values("task_id").itertuples())
        self.links_by_step = [
            {row.device_id: row for row in rows.itertuples()} for _, rows in run.devices.groupby("step")
        ]
        backhaul = np.array([(site, other) for site, others in enumerate(run.sites["links"]) for other in others])
        self.next_site, self.hops = (table.tolist() for table in routes(len(run.sites), backhaul.reshape(-1, 2)))
        self.env = env = simpy.Environment(run.steps["time_s"].iloc[0])
        self.links = dict(self.links_by_step[0])
        self.cells = [Cell(env, scenario.radio.sharing == "shared") for _ in range(len(run.sites))]
        self.resources: dict[Any, Any] = defaultdict(lambda: simpy.PriorityResource(env))
        self.next_step = env.event()
        self.processes: dict[int, simpy.Process] = {}
        self.finished_s: dict[int, float] = {}

    def simulate(self) -> dict[int, float]:
        self.senders = set(itertools.chain.from_iterable(task.parents for task in self.tasks))
        self.env.process(self.step_through())
        self.env.process(self.create())
        self.env.run()
        return self.finished_s

    def step_through(self) -> Process:
        for links in self.links_by_step[1:]:
            yield self.env.timeout(self.scenario.step_s)
            self.links.update(links)
            for cell in self.cells:
                cell.end_step()
            begun, self.next_step = self.next_step, self.env.event()
            begun.succeed()

    def create(self) -> Process:
        for task in self.tasks:
            if task.decided_s > self.env.now:
                yield self.env.timeout(task.decided_s - self.env.now)
                yield self.env.timeout(0)  # after the step's new links
            self.processes[task.task_id] = self.env.process(self.live(task))

    def hold(self, name: Any, duration_s: float, priority: float = 0) -> Process:
        with self.resources[name].request(priority) as turn:
            yield turn
            yield self.env.timeout(duration_s)

    def travel(self, site: Any, destination: Any, bits: float) -> Generator[simpy.Event, Any, Any]:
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

    def edge_delay_s(self, origin: Any, destination: Any, device: str) -> float:
        cloud, backhaul, delay_s = self.scenario.compute.cloud, self.scenario.backhaul, 0.0
        if destination is None:
            destination, delay_s = (self.links[device].site, self.edge_bits / (self.links[device].downlink_bps or 1))
        if origin == destination:
            return delay_s
        if CLOUD in (origin, destination):
            return delay_s + cloud.latency_s + self.edge_bits / cloud.rate_bps
        return delay_s + self.hops[destination][origin] * (backhaul.latency_s + self.edge_bits / backhaul.rate_bps)

    def live(self, task: Any) -> Process:
        env, compute, device, place, bits = (
            self.env,
            self.scenario.compute,
            task.device_id,
            where(task),
            task.size_bits,
        )
        if len(task.parents):
            yield env.all_of([self.processes[parent] for parent in task.parents])
            ready_s = env.now
            for parent in task.parents if self.edge_bits else ():
                origin = where(self.tasks[parent])
                if origin is None:
                    bits += self.edge_bits
                elif origin != place:
                    ready_s = max(ready_s, self.finished_s[parent] + self.edge_delay_s(origin, place, device))
            yield env.timeout(ready_s - env.now)

        if place is None:
            yield from self.hold(("cpu", device), task.cycles / compute.vehicle.cpu_hz)
        else:
            with self.resources["radio", device].request() as turn:
                yield turn
                unsent_bits = bits
                while unsent_bits:
                    if (site := self.links[device].site) < 0:
                        yield self.next_step
                    else:
                        unsent_bits = yield self.cells[site].send(unsent_bits, self.links[device].rate_bps)
            while site != place:
                site = yield from self.travel(site, place, bits)
            if place == CLOUD:
                yield env.timeout(task.cycles / compute.cloud.cpu_hz)
            else:
                priority = self.scenario.workload.types[task.type].priority
                key = {"fifo": 0, "priority": priority, "earliest_deadline": task.deadline_s}[compute.edge.discipline]
                yield from self.hold(("server", place), task.cycles / compute.edge.cpu_hz, key)
            undelivered = self.result_bits and task.task_id not in self.senders
            while undelivered:
                while site != self.links[device].site:
                    site = yield from self.travel(site, self.links[device].site, self.result_bits)
                yield from self.hold(("downlink", site), self.result_bits / self.links[device].downlink_bps)
                undelivered = site != self.links[device].site
        self.finished_s[task.task_id] = env.now


def where(task: Any) -> Any:
    """None on the device, else the cloud or the site, which has the number of its server."""
    return None if task.target == "local" else CLOUD if task.target == "cloud" else task.server
