"""What the user chooses about these environments, and the spaces and the board that follow from it."""

from collections.abc import Mapping
from typing import Annotated, Literal, Self, get_args

import numpy as np
from gymnasium.spaces import Box, Discrete, MultiDiscrete
from pydantic import Field, model_validator

from cosim.envs.spaces import ActionSpace
from cosim.envs.tasks.board import Board
from cosim.envs.tasks.features import feature_names, option_names
from cosim.scenario.yaml_files import validated
from cosim_network.memory import NONE
from cosim_network.observations import System
from cosim_network.settings import Settings

Part = Literal["target", "share", "cpu_speed", "power"]


class TaskDesign(Settings):
    """The arguments of `cosim/Tasks-v0`, besides those that every environment takes."""

    controls: Annotated[list[Part], Field(min_length=1)] = ["target"]
    """The parts of a decision that an action sets, in the order of its columns."""
    continuous: bool = False
    """Whether an action is a `Box`, in place of whole numbers."""
    levels: int = Field(5, ge=2, le=1000)
    """The number of shares, speeds and powers among which a discrete action chooses."""
    estimates: bool = True
    """Whether the features include the estimator's figures."""
    credit: Literal["settled", "expected", "actual"] = "settled"
    """Whether a task's objective is charged as expected when it is decided, as it is when it ends, or both: settled."""

    @model_validator(mode="after")
    def _has_an_order(self) -> Self:
        if self.controls != (ordered := [part for part in get_args(Part) if part in self.controls]):
            raise ValueError(f"name each of the controls once, and in the order of an action's columns: {ordered}")
        if "levels" in self.model_fields_set and (self.continuous or self.controls == ["target"]):
            raise ValueError("`levels` needs discrete actions, and share, cpu_speed or power among the controls")
        return self

    def agents(self) -> list[str]:
        """The seats' names."""
        return ["scheduler_0"]

    def action_space(self, system: System) -> ActionSpace:
        """One seat's."""
        choices = self._choices(system)
        if self.continuous:
            return Box(-1, 1, (self._columns(system),), np.float32)
        return MultiDiscrete(choices) if len(choices) > 1 else Discrete(choices[0])

    def mask_columns(self, system: System) -> slice:
        """Those of the board's masks that belong to an action."""
        return slice(0 if self.continuous or "target" in self.controls else len(option_names(system)), None)

    def board(self, system: System, worlds: int, pays: bool) -> Board:
        """An empty one for so many `worlds`. Unless it `pays`, its rewards are left to the caller."""
        lines, options, columns = worlds * len(self.agents()), len(option_names(system)), self._columns(system)
        tuned = [part for part in self.controls if part != "target"]
        column = {part: columns - len(tuned) + index for index, part in enumerate(tuned)}
        masks = np.ones((lines, options + len(tuned) * self.levels * (not self.continuous)), np.int8)
        masks[:, 1:options] = 0
        west_m, south_m, east_m, north_m = system.bounds_m
        return Board(
            features=np.zeros((lines, len(feature_names(system, self.estimates))), np.float32),
            masks=masks,
            actions=np.zeros((lines, columns)),
            rewards=np.zeros(lines),
            totals=np.zeros(worlds),
            worlds=np.zeros(worlds, np.int64),
            stalled=np.zeros(worlds, np.int64),
            by_device=isinstance(self, DeviceDesign),
            estimates=self.estimates,
            types=len(system.type_names),
            west_m=west_m,
            south_m=south_m,
            width_m=max(east_m - west_m, 1),
            height_m=max(north_m - south_m, 1),
            choices=[] if self.continuous else self._choices(system),
            sets_target="target" in self.controls,
            share_column=column.get("share", NONE),
            speed_column=column.get("cpu_speed", NONE),
            power_column=column.get("power", NONE),
            pays_expected=pays and self.credit != "actual",
            pays_actual=pays and self.credit != "expected",
        )

    def _choices(self, system: System) -> list[int]:
        return [len(option_names(system)) if part == "target" else self.levels for part in self.controls]

    def _columns(self, system: System) -> int:
        """A continuous action gives each option a score."""
        scores = self.continuous and "target" in self.controls
        return len(self.controls) + (len(option_names(system)) - 1) * scores


class DeviceDesign(TaskDesign):
    """The arguments of `cosim/Devices-v0`, besides those that every environment takes."""

    learners: int = Field(16, ge=1, le=100_000)
    """How many devices are agents at a time."""
    shared_reward: bool = False
    """Whether each agent gets the sum of all agents' rewards, in place of its own."""

    def agents(self) -> list[str]:
        # Libraries group agents by the word before the number, and TorchRL keeps "device" for itself.
        return [f"user_{seat}" for seat in range(self.learners)]


def design_of(name: str, arguments: Mapping[str, object]) -> TaskDesign:
    """The checked `arguments` of the environment with this `name`."""
    return validated(DeviceDesign if name == "Devices-v0" else TaskDesign, dict(arguments), {})
