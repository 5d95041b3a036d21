"""`cosim.policy_agent`: a policy that was trained on an environment, as an agent like any other."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Mapping
from typing import ClassVar, Protocol, cast

import numpy as np

from cosim.envs import BY_TASK
from cosim.envs.series import Series, short_name
from cosim.envs.spaces import Features, Layout
from cosim.envs.tasks.design import DeviceDesign, TaskDesign, design_of
from cosim.envs.tasks.features import HAS_TASK
from cosim.envs.tasks.seats import Seats
from cosim.envs.tasks.turns import REFUSED, take_turns
from cosim.envs.view import view_class
from cosim.errors import CosimError
from cosim.loop.team import Outside
from cosim.loop.world import World
from cosim.plugins import module_of
from cosim_agents.agent import Action, Agent
from cosim_network.actions import Offloading
from cosim_network.memory import NONE, Flags, FloatGrid
from cosim_network.observations import Devices, Observation, StepResult
from cosim_network.workload.tasks import Tasks

_OF_THE_SERIES = inspect.signature(Series).parameters.keys() - {"devices"}


class Model(Protocol):
    """Such as one of Stable-Baselines3."""

    predict: Callable[..., object]


Policy = Callable[..., object] | Model


def policy_agent(
    env_id: object,
    predict: Policy | Mapping[str, Policy],
    *,
    name: str = "policy",
    per_agent: bool = False,
    **arguments: object,
) -> Agent:
    """An agent that sees and acts as a policy does in an environment, for `run`, `compare` and `sweep`.

    Args:
        env_id: The environment's name, such as `"cosim/Tasks-v0"`, or the environment itself.
        predict: A function from an observation to an action, or an object with such a method `predict`. If it has
            these parameters, it also gets `deterministic=True`, `action_masks`, and its own recurrent `state` with
            `episode_start`. A dict gives each PettingZoo agent a policy of its own.
        name: The agent's label in tables.
        per_agent: Whether `predict` is called with each agent's observation, as in PettingZoo, in place of Gymnasium's
            one for all.
        **arguments: With a name, those of the environment that shape its observations and actions, such as `devices`,
            `controls` and `learners`. The scenario is that of the run.
    """
    if unwanted := arguments.keys() & _OF_THE_SERIES:
        raise CosimError(f"A policy's agent takes no `{min(unwanted)}`, as it acts in the scenario of the run.")
    trained_on = None
    if not isinstance(env_id, str):
        env = getattr(env_id, "unwrapped", None)
        if not (env and type(env).__module__.startswith("cosim.envs.")):
            raise CosimError(f"policy_agent needs one of cosim's environments or its name, not {env_id!r:.60}.")
        env_id, trained_on = env.name, None if arguments.keys() - {"devices"} else _shape(env.layout)
        arguments = {key: value for key, value in env.arguments.items() if key not in _OF_THE_SERIES} | arguments
    if not (isinstance(name, str) and re.fullmatch(r"[\w-]+", name)):
        raise CosimError(f"A policy's name holds letters, digits, - and _, not {name!r:.60}.")
    short, body = short_name(env_id), dict[str, object](device_classes=arguments.pop("devices", None))
    if short in BY_TASK:
        body["design"] = design = design_of(short, arguments)
        kind: type[_PolicyAgent] = _DevicesAgent if isinstance(design, DeviceDesign) else _TasksAgent
    elif arguments:
        raise CosimError(f"cosim/{short} has no argument `{next(iter(arguments))}`.")
    else:
        kind, body = _ViewAgent, body | {"view_name": short, "points": view_class(short).points}
    policy = {agent: _kept(each) for agent, each in predict.items()} if isinstance(predict, Mapping) else _kept(predict)
    # The class counts as defined beside the policy, so that an experiment notices when that file is edited.
    home = module_of(next(iter(policy.values()), None) if isinstance(policy, dict) else policy)
    body |= {"trained_on": trained_on, "__module__": home, "__qualname__": f"policy_agent.<locals>.{name}"}
    return type(name, (kind,), body)(policy, per_agent or isinstance(policy, dict))


def _shape(layout: Layout) -> str:
    return f"{layout.features} features and the actions {layout.action_space}"


def _kept(policy: Policy) -> Policy:
    """What is needed to act. A model's training environment and buffers must not travel to workers."""
    if not callable(getattr(policy, "predict", policy)):
        raise CosimError(f"A policy is a function, or an object with a method `predict`, not {policy!r:.60}.")
    from_sb3 = any(kind.__module__ == "stable_baselines3.common.base_class" for kind in type(policy).__mro__)
    return policy.policy if from_sb3 else policy  # type: ignore[union-attr]


class _Predictor:
    """Calls one policy with what it asks for, through one episode."""

    def __init__(self, policy: Policy) -> None:
        self._predict: Callable[..., object] = getattr(policy, "predict", policy)  # type: ignore[arg-type]
        self._wanted, self._state, self._first = inspect.signature(self._predict).parameters.keys(), None, True

    def __call__(self, features: Features, masks: Flags | None) -> object:
        offered = {"deterministic": True, "action_masks": masks, "state": self._state}
        offered["episode_start"], self._first = np.array([self._first]), False
        action = self._predict(features, **{name: offered[name] for name in offered if name in self._wanted})
        if "state" in self._wanted and isinstance(action, tuple):
            action, self._state = action
        return action.detach().cpu().numpy() if hasattr(action, "detach") else action


class _PolicyAgent(Outside):
    trained_on: ClassVar[str | None]

    def __init__(self, policy: Policy | Mapping[str, Policy], per_agent: bool) -> None:
        self._policy, self._per_agent = policy, per_agent

    def __getstate__(self) -> dict[str, object]:
        """Nothing of an earlier run."""
        return {"_policy": self._policy, "_per_agent": self._per_agent}

    def _prepare(self, layout: Layout) -> None:
        if self.trained_on not in (None, _shape(layout)):
            raise CosimError(
                f"The policy's environment has {self.trained_on}, but this scenario gives {_shape(layout)}. "
                "It needs as many task types, candidates and peers."
            )
        self._layout, agents = layout, layout.agents if self._per_agent else layout.agents[:1]
        policies = self._policy if isinstance(self._policy, Mapping) else dict.fromkeys(agents, self._policy)
        if missing := [agent for agent in agents if agent not in policies]:
            raise CosimError(f"The agent {missing[0]} has no policy.")
        self._predictors = [_Predictor(policies[agent]) for agent in agents]

    def _actions(self, features: Features, masks: Flags | None, acting: Flags) -> FloatGrid:
        """A row for each agent, of which only those that are `acting` need a policy's answer."""
        layout = self._layout
        if not self._per_agent:
            action = self._predictors[0](features.flatten(), None if masks is None else masks.ravel())
            return layout.numbers(action, len(features))
        actions = np.zeros((len(features), *(layout.action_space.shape or (1,))))
        for row in np.flatnonzero(acting).tolist():
            action = self._predictors[row](features[row].copy(), None if masks is None else masks[row])
            actions[row] = layout.numbers(action, 1)
        return actions


class _ViewAgent(_PolicyAgent):
    view_name: ClassVar[str]

    def enter(self, world: World, seed: int, kinds: Flags) -> None:
        self._view = view_class(self.view_name)(world)
        self._view.reset(seed)
        self._prepare(self._view.layout())
        self._results: list[StepResult] = []
        self._is_due = True

    def hear(self, result: StepResult) -> None:
        self._results.append(result)
        self._is_due = True

    def act(self, observation: Observation) -> Action:
        if self._is_due:
            features, self._results = self._view.seen(observation, self._results), []
            self._held = self._layout.checked(self._actions(features, None, np.ones(len(features), bool)))
            self._is_due = not self._view.whole_steps
        return cast(Action, self._view.action(observation, self._held))  # the dispatcher also takes a rule


class _TasksAgent(_PolicyAgent):
    design: ClassVar[TaskDesign]

    def enter(self, world: World, seed: int, kinds: Flags) -> None:
        design, system = self.design, world.system
        self._board = design.board(system, 1, pays=False)
        self._seats, self._masks = Seats(self._board, 0, kinds), self._board.masks[:, design.mask_columns(system)]
        self._prepare(Layout(design.agents(), self._board.features.shape[1], design.action_space(system)))

    def act(self, observation: Observation) -> Offloading:
        board, stalled = self._board, int(not self._seats.ask(observation))
        while not stalled:
            actions = self._actions(board.features, self._masks.astype(bool), board.features[:, HAS_TASK] > 0)
            board.actions[:] = actions
            if (stalled := take_turns(board.address, NONE)) == REFUSED:
                raise self._layout.refusal(actions.squeeze().tolist(), len(actions))
        return self._seats.answer()


class _DevicesAgent(_TasksAgent):
    def claim(self, tasks: Tasks, devices: Devices) -> Flags:
        return self._seats.claim(tasks, devices)
