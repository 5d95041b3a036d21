"""A PyTorch learner of your own, which predicts each target's cost and picks the least.

cosim train starter --agent examples/own_learner.py:CostModel --out trained
cosim run starter --agent trained
"""

import numpy as np
import torch

import cosim


class CostModel(cosim.Learner):
    episodes = 20

    class Settings(cosim.Settings):
        learning_rate: float = 1e-2

    def build(self, seed: int, device: str) -> None:
        torch.manual_seed(seed)
        options = 2 + self.system.candidates + self.system.peers
        layers = torch.nn.Linear(2 * options, 64), torch.nn.ReLU(), torch.nn.Linear(64, options)
        self.network, self.device = torch.nn.Sequential(*layers).to(device), device
        self.optimiser = torch.optim.Adam(self.network.parameters(), self.settings.learning_rate)

    def fit(self) -> dict:
        return {"observation.candidates": self.system.candidates, "sidelink.peers": self.system.peers or None}

    def reset(self) -> None:
        self.awaited: dict[int, tuple[np.ndarray, int]] = {}  # by task id, until its outcome is known

    def act(self, observation: cosim.Observation) -> np.ndarray:
        tasks, options = observation.tasks, cosim.estimate(observation)  # a column for each target
        features = np.hstack([options.delay_s, options.airtime_s]).clip(0, 2).astype(np.float32)
        with torch.no_grad():
            cost = self.network(torch.as_tensor(features, device=self.device)).cpu().numpy()
        if self.training:
            exploring = self.rng.random((tasks.rows, 1)) < max(0.1, 1 - 2 * self.progress)
            cost = np.where(exploring, self.rng.random(cost.shape), cost)
        choice = np.where(options.mask, cost, np.inf).argmin(axis=1)
        if self.training:
            self.awaited.update(zip(tasks.task_id, zip(features, choice, strict=True), strict=True))
        return options.target[np.arange(tasks.rows), choice]

    def learn(self, result: cosim.StepResult) -> dict[str, float]:
        ended = result.outcomes[np.isin(result.outcomes.task_id, list(self.awaited))]
        if not len(ended):
            return {}
        features, choice = zip(*map(self.awaited.pop, ended.task_id), strict=True)
        predicted = self.network(torch.as_tensor(np.array(features), device=self.device))[range(len(ended)), choice]
        loss = torch.nn.functional.mse_loss(predicted, torch.tensor(ended.cost_s, device=self.device))
        self.optimiser.zero_grad()
        loss.backward()
        self.optimiser.step()
        return {"loss": loss.item()}

    def save(self) -> dict[str, np.ndarray]:
        return {name: tensor.cpu().numpy() for name, tensor in self.network.state_dict().items()}

    def load(self, arrays: dict[str, np.ndarray]) -> None:
        self.network.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})
