"""Several worlds of one scenario, which one call moves on together. Python only has work between their frames."""

from collections.abc import Generator, Mapping, Sequence

import numpy as np

from cosim.envs.episodes import Driver
from cosim.envs.series import Picture, Series, finite
from cosim.envs.spaces import Features, Info, Layout
from cosim.envs.tasks.board import Board
from cosim.envs.tasks.design import DeviceDesign, design_of
from cosim.envs.tasks.features import feature_names, option_names
from cosim.envs.tasks.seats import Seats
from cosim.envs.tasks.turns import REFUSED, close_step, show_network, take_turns
from cosim.errors import CosimError
from cosim.folders import uninterrupted
from cosim.loop.simulation import Simulation
from cosim.loop.team import Caller, Request
from cosim_network.estimating import Rule
from cosim_network.memory import NONE, Flags, FloatGrid
from cosim_network.observations import Devices, Observation
from cosim_network.workload.tasks import Tasks

_WHOLE = int, np.integer


class _SeatedCaller(Caller):
    seats: Seats

    def claim(self, tasks: Tasks, devices: Devices) -> Flags:
        return self.seats.claim(tasks, devices)


class _Run:
    """One world's episodes."""

    def __init__(self, series: Series, board: Board, world: int) -> None:
        self._board, self._world = board, world
        self._caller = _SeatedCaller() if board.by_device else Caller()
        self.driver = Driver(series.world, ["offloading"], series.devices, series.reward, self._caller)
        self.seats = Seats(board, world, self.driver.kinds)
        self._steps_pay = not (board.pays_expected or board.pays_actual)
        self._asked, self._owed = False, 0.0

    def reset(self, seeds: tuple[int, int]) -> None:
        """Begin an episode, and go on to its first turn."""
        self.seats = Seats(self._board, self._world, self.driver.kinds)
        if isinstance(self._caller, _SeatedCaller):
            self._caller.seats = self.seats
        self._simulation = simulation = self.driver.begin(*seeds)
        self._by_dispatcher, self._asked = simulation.run_until, False
        if not (simulation.team.at("admission") or simulation.world.system.radio.channels):
            simulation.run_until = self._run_until
        self._board.totals[self._world] = self._owed = 0.0
        if not self.go_on():
            raise CosimError("This scenario never asks for the decision that you want to take.")
        if self._steps_pay:  # steps may end before the first turn, and a reset returns no reward
            self._owed = float(self._board.totals[self._world])

    def go_on(self) -> bool:
        """Simulate up to the seats' next turn. Returns False if the episode ends first."""
        driver, seats = self.driver, self.seats
        self._board.totals[self._world] += self._owed
        self._owed = 0.0
        while True:
            driver.under_way()
            action, self._asked = seats.answer() if self._asked else None, False
            request = driver.answer(action)
            for result in driver.take_results():
                if seats.turns.advance:
                    close_step(seats.turns.address, result.outcomes)
                if self._steps_pay:
                    self._board.totals[self._world] += result.totals["reward"]
            if request is None:
                return False
            network = self._simulation.network
            seats.meet(network.watch.frame[0])
            if isinstance(request, Observation):
                self._asked = True
                has_turn = seats.ask(request)
            else:
                has_turn = seats.run(network.state, *request)
            del request  # the simulator would read every column of an observation that is kept
            if has_turn:
                return True

    def close(self) -> None:
        """End the episode."""
        self.seats.leave()
        self.driver.close()

    def _run_until(self, time_s: float) -> Generator[Request, object, None]:
        """As `Dispatcher.run_until`. It leaves the ticks to compiled code, if that can decide the other tasks too."""
        team, network, turns = self._simulation.team, self._simulation.network, self.seats.turns
        rules = [
            agent.offloading_rule()
            for label in team.at("offloading")
            if (agent := team.agents[label]) is not self._caller
        ]
        if len(rules) > 1 or None in rules:
            yield from self._by_dispatcher(time_s)
            return
        rule: Rule | None = rules[0] if rules else None
        turns.arrived = False
        while not turns.arrived and network.advance(time_s):
            yield time_s, rule


class Worlds:
    """So many worlds (`count`) of the environment with this `name` and these `arguments`."""

    def __init__(self, name: str, count: int, arguments: Mapping[str, object]) -> None:
        self._series = series = Series("city", **arguments)  # type: ignore[arg-type]
        design = design_of(name, series.design)
        system, steps_pay = series.world.system, bool(series.reward or series.world.scenario.reward)
        if steps_pay and "credit" in design.model_fields_set:
            raise CosimError("A reward function is paid as each step ends, so `credit` cannot act. Leave one out.")
        self.feature_names, self.option_names = feature_names(system, design.estimates), option_names(system)
        self.layout = Layout(design.agents(), len(self.feature_names), design.action_space(system))
        self.board = design.board(system, count, pays=not steps_pay)
        self._shares_reward = steps_pay or (isinstance(design, DeviceDesign) and design.shared_reward)
        self.masks = self.board.masks[:, design.mask_columns(system)]
        """For each seat of each world, the masks of an action's columns, one after another."""
        self.state_size = len(self.layout.agents) * self.layout.features + system.servers + len(system.site_xy_m) + 1
        self._runs = [_Run(series, self.board, world) for world in range(count)]
        self._address = self.board.address
        self._only_action = self.board.actions[0].data if self.board.actions.size == 1 else None  # quick to write

    def reset(self, world: int, seed: int | None) -> None:
        """Begin the next episode of one `world`, or the first of this `seed`."""
        with uninterrupted():
            self._runs[world].reset(self._series.seeds(seed, world, len(self._runs)))

    def step(self, actions: object) -> Sequence[int]:
        """Carry out an action for each seat of each world. Returns the worlds for which `go_on` must follow."""
        board, action = self.board, self._only_action
        if action is not None and isinstance(actions, _WHOLE) and 0 <= (choice := int(actions)) < 2**31:
            action[0] = choice
        else:
            board.actions[:] = self.layout.numbers(actions, len(board.actions))
        stalled = take_turns(self._address, NONE)
        if stalled == REFUSED:
            raise self.layout.refusal(actions, len(board.actions))
        return board.stalled[:stalled].tolist() if stalled else ()

    def go_on(self, world: int) -> Info | None:
        """Bring a world that has stalled to its next turn. If its episode ends instead, return its summary."""
        run = self._runs[world]
        with uninterrupted():
            return None if run.go_on() else finite(self._simulation(world).scorer.summary())

    def own_rewards(self) -> FloatGrid:
        """A row per world of each agent's reward for the last step."""
        if self._shares_reward:
            return self.board.totals[:, None].repeat(len(self.layout.agents), 1)
        return self.board.rewards.reshape(len(self._runs), -1).copy()

    def check_under_way(self, world: int) -> None:
        """Raise an error unless this world has an episode to go on with."""
        self._runs[world].driver.under_way()

    def devices(self, world: int) -> list[int]:
        """The number of the device at each seat, or NONE."""
        turns = self._runs[world].seats.turns
        if self.board.by_device:
            return turns.holder.tolist()
        return [NONE if row == NONE else int(turns.batch.tasks[row]["device"]) for row in turns.row]

    def state(self, world: int) -> Features:
        """All its seats' features, and then the waits at all servers, in all bands and for the cloud."""
        self._simulation(world)
        features = self.board.features.reshape(len(self._runs), -1)[world]
        show_network(self._runs[world].seats.turns.address, network := np.empty(self.state_size - len(features)))
        return np.concatenate([features, network], dtype=np.float32)

    def picture(self, world: int) -> Picture:
        """Its map, on which the seats' devices are marked."""
        return self._series.picture(self._runs[world].driver.simulation, self.devices(world))

    def close(self) -> None:
        """End every episode."""
        for run in self._runs:
            run.close()

    def _simulation(self, world: int) -> Simulation:
        run = self._runs[world]
        if not (run.driver.simulation and run.seats.turns.advance):
            raise CosimError("There is no state yet. Call reset first.")
        return run.driver.simulation
