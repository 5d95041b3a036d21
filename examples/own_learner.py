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
        learning_rate: float = 3e-3

    def build(self, seed: int, device: str) -> None:
        torch.manual_seed(seed)
        targets = 2 + self.system.candidates
        layers = torch.nn.Linear(4 + 2 * self.system.candidates, 64), torch.nn.ReLU(), torch.nn.Linear(64, targets)
        self.network, self.device = torch.nn.Sequential(*layers).to(device), device
        self.optimiser = torch.optim.Adam(self.network.parameters(), self.settings.learning_rate)

    def fit(self) -> dict:
        return {"observation.candidates": self.system.candidates}

    def reset(self) -> None:
        self.awaited: dict[int, tuple[np.ndarray, int]] = {}  # by task id, until its outcome is known

    def act(self, observation: cosim.Observation) -> np.ndarray:
        tasks, access, servers = observation.tasks, observation.access, observation.servers
        device, everyone = tasks.device_row, np.ones(tasks.rows, int)
        candidates = access.candidates[device]
        targets = np.column_stack([cosim.LOCAL * everyone, cosim.CLOUD * everyone, candidates])
        possible = np.column_stack([everyone > 0, access.cloud_site[device] >= 0, access.mask[device]])
        local_s = (access.backlog_cycles[device] + tasks.cycles) / access.cpu_hz[device]
        nearby_s = np.bincount(candidates[:, 0].clip(0), tasks.cycles, len(servers.cpu_hz)) / servers.cpu_hz
        features = np.column_stack(
            [
                tasks.size_bits / 1e6,
                tasks.cycles / 1e9,
                np.log1p(local_s),
                np.log1p(observation.cloud_backlog_s) * everyone,
                servers.cpu_use[candidates],
                nearby_s[candidates],
            ]
        ).astype(np.float32)

        with torch.no_grad():
            cost = self.network(torch.as_tensor(features, device=self.device)).cpu().numpy()
        if self.training:
            exploring = self.rng.random((tasks.rows, 1)) < max(0.1, 1 - 2 * self.progress)
            cost = np.where(exploring, self.rng.random(cost.shape), cost)
        # Tasks that are alike would all rush to one server, so add a little noise.
        choice = np.where(possible, cost + self.rng.gumbel(0, 0.03, cost.shape), np.inf).argmin(axis=1)
        if self.training:
            self.awaited.update(zip(tasks.task_id, zip(features, choice, strict=True), strict=True))
        return targets[np.arange(tasks.rows), choice]

    def learn(self, result: cosim.StepResult) -> dict[str, float]:
        ended = result.outcomes[[task in self.awaited for task in result.outcomes["task_id"]]]
        if not len(ended):
            return {}
        features, choice = zip(*map(self.awaited.pop, ended["task_id"]), strict=True)
        predicted = self.network(torch.as_tensor(np.array(features), device=self.device))[range(len(ended)), choice]
        loss = torch.nn.functional.mse_loss(predicted, torch.tensor(ended["cost_s"], device=self.device))
        self.optimiser.zero_grad()
        loss.backward()
        self.optimiser.step()
        return {"loss": loss.item()}

    def save(self) -> dict[str, np.ndarray]:
        return {name: tensor.cpu().numpy() for name, tensor in self.network.state_dict().items()}

    def load(self, arrays: dict[str, np.ndarray]) -> None:
        self.network.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})
