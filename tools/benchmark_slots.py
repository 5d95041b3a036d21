"""Slots per CPU second under each scheduler, and as ratios to a plain SimPy model of the same access point.

All run the streams of `rb-dqn-paper`. The SimPy model sends by earliest deadline, with random numbers of its
own, so its delay and delivery ratio should agree with those of `earliest-deadline` to within chance.
"""

import argparse
import random
import time
from collections.abc import Generator
from dataclasses import dataclass
from itertools import count, cycle, islice
from statistics import fmean

import simpy

import cosim
from cosim.loop.simulation import Simulation
from cosim.loop.team import Team
from cosim.loop.world import World
from cosim.scenario.schema import Scenario
from cosim.traces.run_folder import Summary
from cosim_network.tdma.settings import SlotSettings, Stream
from timing import cpu_s

ACCESS_POINTS, DEVICES = 8, 5


@dataclass(eq=False)
class Packet:
    stream: Stream
    arrived: int
    left: int
    failures: int = 0

    @property
    def due(self) -> int:
        return self.arrived + self.stream.deadline_slots


def simpy_figures(settings: SlotSettings, slots: int) -> tuple[float, float]:
    """The mean delay, and the media delivery ratio."""
    env, rng = simpy.Environment(), random.Random(0)
    waiting: list[Packet] = []
    delays, bursts = [], []

    def device(stream: Stream) -> Generator[simpy.Event, object, None]:
        for start in count(0, stream.period_slots):
            slot = start + rng.randint(0, stream.period_slots - stream.deadline_slots)
            yield env.timeout(slot - env.now)
            if rng.random() < stream.probability:
                waiting.append(Packet(stream, slot, stream.burst_slots))

    def access_point() -> Generator[simpy.Event, object, None]:
        sending = None
        yield env.timeout(0.5)  # after the slot's arrivals
        for end in count(1):
            if waiting:
                sending = sending or min(waiting, key=lambda packet: (packet.due, packet.stream.kind == "media"))
                lost = rng.random() < settings.loss
                sending.left, sending.failures = sending.left - (not lost), (sending.failures + 1) * lost
                for packet in list(waiting):
                    if not packet.left or packet.failures > settings.retries or end + packet.left > packet.due:
                        waiting.remove(packet)
                        if packet.stream.kind == "media":
                            bursts.append(not packet.left)
                        else:
                            delays.append(packet.stream.period_slots if packet.left else end - packet.arrived)
                if sending not in waiting or sending.stream.kind != "media":
                    sending = None
            yield env.timeout(1)

    for stream in islice(cycle(settings.streams.values()), DEVICES):
        env.process(device(stream))
    env.process(access_point())
    env.run(slots)
    return fmean(delays), fmean(bursts)


def our_seconds(scenario: Scenario) -> tuple[float, Summary]:
    """CPU time per step of the whole simulation, after the first step, and the summary."""
    world = World(scenario)
    with Simulation(world, Team(scenario, world.system), 0) as simulation:
        simulation.run_step()
        start = time.process_time()
        while not simulation.finished:
            simulation.run_step()
        return (time.process_time() - start) / (scenario.steps - 1), simulation.scorer.summary()


def _scenario(agent: str, steps: int) -> Scenario:
    changes = {"sites.grid.columns": ACCESS_POINTS, "field.per_rsu": DEVICES}
    return cosim.load_scenario("rb-dqn-paper", agent=agent, steps=steps, set=changes)


def speed_over_simpy(steps: int = 100) -> float:
    """Under `earliest-deadline`."""
    scenario = _scenario("earliest-deadline", steps)
    assert scenario.slots is not None
    simpy_s = cpu_s(simpy_figures, scenario.slots, round(steps / scenario.slots.slot_s)) / steps
    return ACCESS_POINTS * simpy_s / our_seconds(scenario)[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=100, help="simulated seconds")
    steps = max(parser.parse_args().steps, 2)
    settings = cosim.load_scenario("rb-dqn-paper").slots
    assert settings is not None
    start, slots = time.process_time(), round(steps / settings.slot_s)
    delay, delivery = simpy_figures(settings, slots)
    peer_hz = slots / (time.process_time() - start)

    def show(name: str, slots_hz: float, delay: float, delivery: float) -> None:
        step_ms = 1e3 * ACCESS_POINTS / settings.slot_s / slots_hz
        print(f"{name:18}{slots_hz / 1e6:10.2f}{slots_hz / peer_hz:9.1f}{step_ms:11.1f}{delay:8.2f}{delivery:10.3f}")

    print(f"{ACCESS_POINTS} access points of {DEVICES} devices; ms are CPU time per simulated second")
    print(f"{'':18}{'M slots/s':>10}{'x SimPy':>9}{'ms':>11}{'delay':>8}{'delivery':>10}")
    show("SimPy", peer_hz, delay, delivery)
    for agent in ("earliest-deadline", "quiet-gap", "random-slots", "rb-dqn", "rb-dqn-plus"):
        seconds, summary = our_seconds(_scenario(agent, steps))
        show(agent, ACCESS_POINTS / settings.slot_s / seconds, summary["delay_slots"], summary["media_delivery_ratio"])


if __name__ == "__main__":
    main()
