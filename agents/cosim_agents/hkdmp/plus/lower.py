"""Our lower level: each device sees what its choices are estimated to cost. All devices share one actor."""

import numpy as np

from cosim_agents.hkdmp.level import ModelLevel
from cosim_agents.hkdmp.objective import DELAY_WEIGHT, task_costs
from cosim_agents.hkdmp.plus.offers import ACTIONS, CHOICES, INPUTS, Offer, Offers, others
from cosim_agents.learning.ddpg import DDPG
from cosim_agents.learning.journal import Journal, last_rows, successors
from cosim_agents.learning.ppo import PPO
from cosim_agents.learning.settings import DDPGSettings, PPOSettings
from cosim_network.memory import Longs
from cosim_network.observations import Observation, StepResult
from cosim_network.workload.tasks import Tasks

_CONTEXT = {"ppo": 0, "mappo": INPUTS + CHOICES, "maddpg": INPUTS + 2 * CHOICES}
_WORST_REWARD = -30.0
_ROWS_PER_EPISODE = 4000


class EstimatingLower(ModelLevel[DDPG | PPO]):
    """Acts on its policy, or explores while training, and learns when an episode is over."""

    name = "lower"

    def _build(self) -> None:
        agent, seed, device, s = self._agent, self._seed, self._device, self._settings
        context = _CONTEXT[s.algorithm]
        common = {
            "hidden": s.hidden,
            "learning_rate": s.learning_rate,
            "discount": s.lower_discount,
            "normalise": "min-max" if s.normalise else "none",
            "batch_rows": s.batch_rows,
        }
        if s.algorithm == "maddpg":
            ddpg = DDPGSettings(**common, buffer_rows=20_000, noise_start=2, noise_end=0.5, saturation_penalty=0.01)
            self.model = agent.new_model(
                DDPG, INPUTS, ACTIONS, ddpg, shares=True, seed=seed, device=device, n_context=context
            )
        else:
            own = {name: getattr(s, name) for name in ("epochs", "gae_lambda", "clip", "entropy_weight")}
            ppo = PPOSettings(**common, **own, rollout_rows=1)
            self.model = agent.new_model(PPO, INPUTS, ACTIONS, ppo, seed=seed, device=device, n_context=context)

    def reset(self) -> None:
        self._offers = Offers(self._agent.system, self._settings.crowding, self._settings.externality)
        self._decisions, self._costs = Journal(), Journal()

    def act(self, observation: Observation) -> Longs:
        offer = self._offers.make(observation)
        if self._agent.training:
            return self._offers.take(offer, self._explore(offer, observation.tasks))
        return self._offers.take(offer, self.model.policy.choose(offer.inputs, offer.mask))

    def note(self, result: StepResult) -> None:
        """A task's wait for its parents is left out of its cost, since it follows from other choices."""
        outcomes = result.outcomes
        self._costs.note(task_id=outcomes["task_id"], cost=task_costs(outcomes) - DELAY_WEIGHT * outcomes["parents_s"])

    def finish_episode(self) -> dict[str, float]:
        """Learn from the episode that has just ended, in which each device's tasks form a trajectory."""
        if not self._decisions:
            return {}
        rows, ended, algorithm = self._decisions.take(), self._costs.take(), self.model.algorithm
        # Hundreds of devices bring more rows than an update needs, so keep some devices' whole trajectories.
        shuffled = self._agent.rng.permutation(rows["device"].max() + 1)[rows["device"]]
        kept = np.argsort(shuffled, kind="stable")[:_ROWS_PER_EPISODE]
        rows = {name: column[kept] for name, column in rows.items()}
        cost = ended["cost"][last_rows(ended["task_id"], rows["task_id"])]
        # In units of the local cost, large and small tasks teach alike, and each task's best choice is the same.
        reward = np.maximum(1 - (cost + rows["harm"]) / rows["local"], _WORST_REWARD)

        # A device's last task has no successor in sight, so its own state stands in for one.
        following, last = successors(rows["device"])
        transition = rows["inputs"], rows["action"], reward, rows["inputs"][following]
        extras = {"mask": rows["mask"]}
        if "context" in rows:
            extras |= {"context": rows["context"], "next_context": rows["context"][following]}
        if isinstance(algorithm, PPO):
            algorithm.add(*transition, log_prob=rows["log_prob"], agent=rows["device"], last=last, **extras)
            return algorithm.update()
        algorithm.add(*transition, next_mask=rows["mask"][following], **extras)
        return algorithm.updated(self._settings.epochs * max(len(last) // self._settings.batch_rows, 1))  # as PPO

    def _explore(self, offer: Offer, tasks: Tasks) -> Longs:
        (prices, server, mask, later_harm, inputs), algorithm = offer, self.model.algorithm
        record = {
            "inputs": inputs,
            "mask": mask,
            "local": prices.local,
            "task_id": tasks.task_id,
            "device": tasks.device,
        }
        if isinstance(algorithm, PPO):
            choice, record["log_prob"] = algorithm.act(inputs, mask)
            record["action"] = choice
        else:
            # Its action is a share for each choice, and the largest share is carried out.
            record["action"] = shares = algorithm.act(inputs, mask)
            choice = np.where(mask, shares, -1).argmax(1)

        taken, record["harm"] = (np.arange(tasks.rows), choice - 1), np.zeros(tasks.rows)
        chosen = np.where(choice > 0, server[taken], -1)
        if self._settings.externality:
            record["harm"] = (others(chosen, server, prices.per_sharer[taken]) + later_harm)[taken] * (choice > 0)
        if self._settings.algorithm != "ppo":
            # The global state, in a form that suits any number of devices: its mean, and how much the
            # rivals for each server stand to gain there. MADDPG's critic also sees what they chose.
            rivals = [others(server[:, 0].copy(), server, np.maximum(1 - prices.alone[:, 0] / prices.local, 0))]
            if isinstance(algorithm, DDPG):
                rivals.append(others(chosen, server, np.ones(tasks.rows)))
            record["context"] = np.hstack([inputs.mean(0, keepdims=True).repeat(tasks.rows, 0), *np.log1p(rivals)])
        self._decisions.note(**record)
        return choice
