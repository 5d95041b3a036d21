"""The lower level: each device runs its task itself, or picks a server. All devices share one actor."""

from typing import Any, Literal, NamedTuple

import numpy as np

from cosim_agents.hkdmp.objective import task_costs
from cosim_agents.hkdmp.prices import Pricer, Prices, greedy_columns
from cosim_agents.learning.policy import Policy
from cosim_agents.learning.settings import DDPGSettings, PPOSettings
from cosim_network.actions import LOCAL
from cosim_network.observations import Flags, Floats, Observation

Algorithm = Literal["mappo", "ppo", "maddpg"]

CHOICES = 3
"""The servers offered to a task: those of its candidates that would serve it most cheaply if it were alone."""
ACTIONS = 1 + CHOICES
INPUTS = 3 + 5 * CHOICES
_CONTEXT = {"ppo": 0, "mappo": INPUTS + CHOICES, "maddpg": INPUTS + 2 * CHOICES}
_LOG_LIMIT = 2.5
_CONTRAST = 4  # choices a tenth apart in cost must look different after scaling
_WORST_REWARD = -30.0
_ROWS_PER_EPISODE = 4000


class Offer(NamedTuple):
    """A row per task, with its `CHOICES` servers as columns."""

    prices: Prices
    server: Any
    """The number of servers stands for none."""
    mask: Flags
    """The allowed actions: first the device, then the servers."""


def offer(pricer: Pricer, observation: Observation) -> Offer:
    """The servers that each task may choose from."""
    prices = pricer.on_candidates(observation)
    rows = np.arange(observation.tasks.rows)[:, None]
    ranked = np.argsort(prices.alone, axis=1, kind="stable")
    rank = np.arange(CHOICES)
    column = ranked[:, np.minimum(rank, ranked.shape[1] - 1)]
    prices = Prices(np.maximum(prices.local, 1e-9), prices.alone[rows, column], prices.per_sharer[rows, column])
    usable = np.isfinite(prices.alone) & (rank < ranked.shape[1])
    candidates = observation.access.candidates[observation.tasks.device_row[:, None], column]
    server = np.where(usable, candidates, observation.system.servers)
    return Offer(prices, server, np.column_stack([np.ones(len(rows), bool), usable]))


def features(offered: Offer, observation: Observation, crowding: bool, externality: bool) -> Floats:
    """What a device knows. Costs are ratios to the task's local cost, or to that of its cheapest choice."""
    local, alone, per_sharer = offered.prices
    tasks, access, usable = observation.tasks, observation.access, offered.mask[:, 1:]
    crowd, harm = _forecast(offered, observation, externality) if crowding else np.zeros((2, *alone.shape))
    crowded = alone + crowd * per_sharer
    charged = np.maximum(np.column_stack([local, crowded + externality * harm]), 1e-9)
    appeal = (charged.min(1, keepdims=True) / charged) ** _CONTRAST
    by_server = [
        usable,
        appeal[:, 1:],
        _log(crowded / local[:, None]),
        np.log1p(np.minimum(harm / local[:, None], np.exp(_LOG_LIMIT))),
        np.log1p(crowd),
    ]
    cycles = np.maximum(tasks.cycles, 1)
    siblings = np.bincount(tasks.device_row, cycles)[tasks.device_row] - cycles
    own = np.log1p(access.backlog_cycles[tasks.device_row] / cycles), np.log1p(siblings / cycles), appeal[:, 0]
    return np.column_stack([*own, *(np.where(usable, each, 0) for each in by_server)])


def _forecast(offered: Offer, observation: Observation, externality: bool) -> tuple[Floats, Floats]:
    """How many others to expect on each server, and what a task would cost them by joining.

    Devices choose at once, so each expects the others to settle where they are charged least.
    """
    (prices, server, mask), servers = offered, observation.system.servers
    column, _ = greedy_columns(prices, np.where(mask[:, 1:], server, -1), servers, selfish=not externality)
    rows = np.arange(len(column))
    expected = np.where(column < 0, servers, server[rows, column])
    return _others(expected, server), _others(expected, server, prices.per_sharer[rows, column])


def _log(ratio: Floats) -> Floats:
    return np.log(np.minimum(np.maximum(ratio, np.exp(-_LOG_LIMIT)), np.exp(_LOG_LIMIT)))


def _others(chosen: Any, server: Any, amount: Floats | None = None) -> Floats:
    """For each entry of `server`, the count or total amount of the other tasks that chose it."""
    amount = np.ones(len(chosen)) if amount is None else amount
    totals = np.bincount(chosen, amount, server.max() + 1)
    return np.maximum(totals[server] - (server == chosen[:, None]) * amount[:, None], 0)


class Lower:
    """Acts through `policy`, or through `learner` while training, which learns when an episode is over."""

    policy: Policy
    learner: Any = None

    def __init__(self, settings: Any) -> None:
        self._settings, self._algorithm = settings, settings.algorithm
        self._decisions: list[dict[str, Any]] = []
        self._costs: list[tuple[Any, Floats]] = []

    def build_learner(self, seed: int, device: str) -> None:
        """Make the networks to train."""
        from cosim_agents.learning.ddpg import DDPG
        from cosim_agents.learning.ppo import PPO

        s = self._settings
        common = {
            "hidden": s.hidden,
            "learning_rate": s.learning_rate,
            "discount": s.lower_discount,
            "normalise": "min-max" if s.normalise else "none",
            "batch_rows": s.batch_rows,
        }
        sizes: Any = {"seed": seed, "device": device, "n_context": _CONTEXT[self._algorithm]}
        if self._algorithm == "maddpg":
            ddpg = DDPGSettings(**common, buffer_rows=20_000, noise_start=2, noise_end=0.5, saturation_penalty=0.01)
            self.learner = DDPG(INPUTS, ACTIONS, ddpg, shares=True, **sizes)
        else:
            own = {name: getattr(s, name) for name in ("epochs", "gae_lambda", "clip", "entropy_weight")}
            ppo = PPOSettings(**common, **own, rollout_rows=1)
            self.learner = PPO(INPUTS, ACTIONS, ppo, **sizes)

    def act(self, pricer: Pricer, observation: Observation) -> Any:
        """A target for each task."""
        if not observation.tasks.rows:
            return LOCAL
        offered = offer(pricer, observation)
        inputs = features(offered, observation, self._settings.crowding, self._settings.externality)
        if self.learner is None:
            choice = self.policy.choose(inputs, offered.mask)
        else:
            choice = self._explore(inputs, offered, observation)
        return np.where(choice > 0, offered.server[np.arange(len(choice)), choice - 1], LOCAL)

    def note(self, outcomes: Any) -> None:
        """Hear what some tasks cost."""
        self._costs.append((outcomes["task_id"].copy(), task_costs(outcomes)))

    def learn(self, rng: np.random.Generator) -> dict[str, float]:
        """Learn from the episode that has just ended, in which each device's tasks form a trajectory."""
        decisions, costs, self._decisions, self._costs = self._decisions, self._costs, [], []
        if not decisions:
            return {}
        rows = {name: np.concatenate([each[name] for each in decisions]) for name in decisions[0]}
        devices = rows["device"]
        # Hundreds of devices bring more rows than an update needs, so keep some devices' whole trajectories.
        shuffled = rng.permutation(devices.max() + 1)[devices]
        kept = np.argsort(shuffled, kind="stable")[:_ROWS_PER_EPISODE]
        rows = {name: column[kept] for name, column in rows.items()}
        task_id, cost = map(np.concatenate, zip(*costs, strict=True))
        by_id = np.argsort(task_id)
        cost = cost[by_id[task_id.searchsorted(rows["task_id"], sorter=by_id)]]
        # In units of the local cost, large and small tasks teach alike, and each task's best choice is the same.
        reward = np.maximum(1 - (cost + rows["harm"]) / rows["local"], _WORST_REWARD)

        # A device's last task has no successor in sight, so its own state stands in for one.
        last = np.append(rows["device"][1:] != rows["device"][:-1], True)
        following = np.arange(len(last)) + ~last
        transition = rows["inputs"], rows["action"], reward, rows["inputs"][following]
        extras = {"mask": rows["mask"]}
        if "context" in rows:
            extras |= {"context": rows["context"], "next_context": rows["context"][following]}
        if self._algorithm != "maddpg":
            self.learner.add(*transition, log_prob=rows["log_prob"], agent=rows["device"], last=last, **extras)
            return self.learner.update()
        self.learner.add(*transition, next_mask=rows["mask"][following], **extras)
        as_many_as_ppo = self._settings.epochs * max(len(last) // self._settings.batch_rows, 1)
        return [self.learner.update() for _ in range(as_many_as_ppo)][-1]

    def _explore(self, inputs: Floats, offered: Offer, observation: Observation) -> Any:
        tasks, (prices, server, mask) = observation.tasks, offered
        record = {"inputs": inputs, "mask": mask, "local": prices.local}
        record |= {"task_id": tasks.task_id, "device": tasks.device}
        if self._algorithm == "maddpg":
            # Its action is a share for each choice, and the largest share is carried out.
            record["action"] = shares = self.learner.act(inputs, mask)
            choice = np.where(mask, shares, -1).argmax(1)
        else:
            choice, record["log_prob"] = self.learner.act(inputs, mask)
            record["action"] = choice

        rows = np.arange(tasks.rows)
        chosen = np.where(choice > 0, server[rows, choice - 1], observation.system.servers)
        harm = _others(chosen, chosen[:, None], prices.per_sharer[rows, choice - 1])[:, 0]
        record["harm"] = harm * (choice > 0) * self._settings.externality
        if self._algorithm != "ppo":
            # The global state, in a form that suits any number of devices: its mean, and how much the
            # rivals for each server stand to gain there. MADDPG's critic also sees what they chose.
            gain = np.maximum(1 - prices.alone[:, 0] / prices.local, 0)
            rivals = [_others(server[:, 0], server, gain)] + [_others(chosen, server)] * (self._algorithm == "maddpg")
            mean = np.broadcast_to(inputs.mean(0), inputs.shape)
            record["context"] = np.column_stack([mean, *(np.log1p(each) * mask[:, 1:] for each in rivals)])
        self._decisions.append(record)
        return choice
