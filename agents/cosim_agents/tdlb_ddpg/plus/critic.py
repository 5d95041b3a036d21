"""DDPG's critic. Only training imports it."""

import torch

from cosim_agents.tdlb_ddpg.marks import CHOICES
from cosim_agents.tdlb_ddpg.plus.features import FEATURES


class Critic(torch.nn.Module):
    """Q is linear in the action's shares, as the value of a random choice is.

    Only whole choices are ever tried, and a plain network's slope between them would be arbitrary.
    """

    def __init__(self, hidden_units: int) -> None:
        super().__init__()
        self.hidden, self.output = torch.nn.Linear(FEATURES, hidden_units), torch.nn.Linear(hidden_units, CHOICES)

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        """The value of each row of features and shares."""
        features, shares = rows.split([FEATURES, CHOICES], dim=1)
        return (self.output(self.hidden(features).relu()) * shares).sum(dim=1, keepdim=True)
