"""Networks that need torch: a module of the caller's own, or an MLP on a device other than the CPU."""

from collections.abc import Callable

import numpy as np
import torch

from cosim_agents.learning.networks import MLP, Network
from cosim_agents.learning.state import Reals, Singles

ModuleFactory = Callable[[], torch.nn.Module]


class ModuleNetwork(Network):
    """Any torch module, differentiated by autograd. It runs in eval mode, and only parameters are saved."""

    def __init__(self, factory: ModuleFactory, seed: int, device: str = "cpu") -> None:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self._module = factory().to(device).eval()
        super().__init__({name: leaf.numpy(force=True) for name, leaf in self._module.named_parameters()})
        # On the CPU these two are one and the same memory.
        self._on_host = torch.from_numpy(self.flat)
        self._on_device = self._on_host.to(device)
        self._leaves = list(self._module.parameters())
        for leaf, piece in zip(self._leaves, self._on_device.tensor_split(self._ends[:-1]), strict=True):
            leaf.data = piece.view(leaf.shape)

    def __call__(self, rows: Reals) -> Singles:
        self._on_device.copy_(self._on_host)
        self._input = self._tensor(rows).requires_grad_()
        self._output: torch.Tensor = self._module(self._input)
        return self._output.numpy(force=True)

    def backward(self, output_gradient: Reals) -> None:
        gradients = torch.autograd.grad(self._loss(output_gradient), self._leaves)
        self.gradient[:] = torch.cat([gradient.flatten() for gradient in gradients]).numpy(force=True)

    def input_gradient(self, output_gradient: Reals) -> Singles:
        return torch.autograd.grad(self._loss(output_gradient), self._input)[0].numpy(force=True)

    def _loss(self, output_gradient: Reals) -> torch.Tensor:
        return (self._output * self._tensor(output_gradient)).sum()

    def _tensor(self, rows: Reals) -> torch.Tensor:
        return torch.from_numpy(np.array(rows, np.float32, order="C")).to(self._on_device.device)


class TorchMLP(torch.nn.Module):
    """A copy of an MLP as a module, whose parameters have the same names and shapes."""

    def __init__(self, mlp: MLP) -> None:
        super().__init__()
        for i, (weight, bias) in enumerate(mlp.layers):
            layer = torch.nn.ParameterDict([("weight", torch.tensor(weight)), ("bias", torch.tensor(bias))])
            self.add_module(str(i), layer)

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        for i, layer in enumerate(self.children()):
            weight, bias = layer.parameters()
            rows = torch.addmm(bias, rows.relu() if i else rows, weight)
        return rows
