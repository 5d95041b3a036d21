"""Torch networks behind a NumPy interface, and their optimiser.

At these sizes the overhead of a call outweighs its arithmetic. So a network's parameters are one flat
vector, which Adam or a soft update changes in a single call, and the plain MLP builds no autograd graph.
A learner states its loss by the gradient with respect to the network's outputs.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
import torch
from torch.optim.adam import adam

from cosim_agents.learning.state import Arrays

ModuleFactory = Callable[[], torch.nn.Module]

_relu_backward = torch.ops.aten.threshold_backward.default


class Network(ABC):
    """A function from float32 rows to float32 rows, whose named parameters are views of `flat`."""

    def __init__(self, initial: dict[str, torch.Tensor], device: str) -> None:
        self._shapes = {name: tensor.shape for name, tensor in initial.items()}
        self.flat = torch.cat([t.detach().flatten() for t in initial.values()]).to(device, torch.float32)
        self.gradient = torch.zeros_like(self.flat)
        self._device = self.flat.device
        self._parameters = self._views(self.flat)

    @abstractmethod
    def __call__(self, rows: np.ndarray) -> np.ndarray:
        """The outputs. `backward` and `input_gradient` refer to the latest call."""

    @abstractmethod
    def backward(self, output_gradient: np.ndarray) -> None:
        """Set `gradient` to a loss's gradient, given that with respect to the outputs."""

    @abstractmethod
    def input_gradient(self, output_gradient: np.ndarray) -> np.ndarray:
        """A loss's gradient with respect to the inputs, given that with respect to the outputs."""

    def follow(self, other: "Network", fraction: float = 1.0) -> None:
        """Move the parameters this fraction of the way to those of `other`."""
        self.flat.lerp_(other.flat, fraction)

    def state(self) -> Arrays:
        return {name: view.cpu().numpy() for name, view in self._parameters.items()}

    def load(self, state: Arrays) -> None:
        for name, view in self._parameters.items():
            view.copy_(torch.tensor(state[name]))

    def _views(self, flat: torch.Tensor) -> dict[str, torch.Tensor]:
        pieces = flat.split([shape.numel() for shape in self._shapes.values()])
        return {name: p.view(shape) for (name, shape), p in zip(self._shapes.items(), pieces, strict=True)}

    def _tensor(self, rows: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(np.array(rows, np.float32, order="C")).to(self._device)


class MLP(Network):
    """Linear layers of the given sizes with ReLUs between them. `last_gain` scales the first outputs."""

    def __init__(self, sizes: Sequence[int], seed: int, device: str = "cpu", last_gain: float = 1.0) -> None:
        rng, initial = np.random.default_rng(seed), {}
        for i, (inputs, outputs) in enumerate(pairwise(sizes)):
            bound = (last_gain if i == len(sizes) - 2 else 1.0) / np.sqrt(inputs)
            initial[f"{i}.weight"] = torch.from_numpy(rng.uniform(-bound, bound, (inputs, outputs)))
            initial[f"{i}.bias"] = torch.from_numpy(rng.uniform(-bound, bound, outputs))
        super().__init__(initial, device)
        parameters, gradients = list(self._parameters.values()), list(self._views(self.gradient).values())
        self._layers = list(zip(parameters[::2], parameters[1::2], strict=True))
        self._gradients = list(zip(gradients[::2], gradients[1::2], strict=True))
        self._transposed = [weight.T for weight, _ in self._layers]
        self._inputs: list[torch.Tensor] = []

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        x, self._inputs = self._tensor(rows), []
        for i, (weight, bias) in enumerate(self._layers):
            self._inputs.append(x.relu_() if i else x)
            x = torch.addmm(bias, x, weight)
        return x.cpu().numpy()

    def backward(self, output_gradient: np.ndarray) -> None:
        for x, delta, (weight, bias) in zip(self._inputs, self._deltas(output_gradient), self._gradients, strict=True):
            torch.mm(x.t(), delta, out=weight)
            torch.sum(delta, 0, out=bias)

    def input_gradient(self, output_gradient: np.ndarray) -> np.ndarray:
        return self._deltas(output_gradient)[0].mm(self._transposed[0]).cpu().numpy()

    def _deltas(self, output_gradient: np.ndarray) -> list[torch.Tensor]:
        """The gradient with respect to each linear layer's outputs."""
        deltas = [self._tensor(output_gradient)]
        for i in range(len(self._layers) - 1, 0, -1):
            deltas.append(_relu_backward(deltas[-1].mm(self._transposed[i]), self._inputs[i], 0))
        return deltas[::-1]


class ModuleNetwork(Network):
    """Any torch module, differentiated by autograd. It runs in eval mode, and only parameters are saved."""

    def __init__(self, factory: ModuleFactory, seed: int, device: str = "cpu") -> None:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self._module = factory().to(device).eval()
        super().__init__(dict(self._module.named_parameters()), device)
        self._leaves = list(self._module.parameters())
        for leaf, view in zip(self._leaves, self._parameters.values(), strict=True):
            leaf.data = view

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        self._input = self._tensor(rows).requires_grad_()
        self._output = self._module(self._input)
        return self._output.numpy(force=True)

    def backward(self, output_gradient: np.ndarray) -> None:
        gradients = torch.autograd.grad(self._loss(output_gradient), self._leaves)
        torch.cat([gradient.flatten() for gradient in gradients], out=self.gradient)

    def input_gradient(self, output_gradient: np.ndarray) -> np.ndarray:
        return torch.autograd.grad(self._loss(output_gradient), self._input)[0].cpu().numpy()

    def _loss(self, output_gradient: np.ndarray) -> torch.Tensor:
        return (self._output * self._tensor(output_gradient)).sum()


class Adam:
    """Torch's fused Adam in its functional form, since an `Optimizer` loads for seconds and wraps every step."""

    def __init__(self, network: Network, learning_rate: float, max_norm: float | None = None) -> None:
        self.learning_rate = learning_rate
        self._network, self._max_norm = network, max_norm
        self._mean, self._square = torch.zeros_like(network.flat), torch.zeros_like(network.flat)
        self._steps, self._step_tensor = 0, network.flat.new_zeros(())

    def step(self, output_gradient: np.ndarray) -> None:
        """Descend a loss, given its gradient with respect to the network's latest outputs."""
        network = self._network
        network.backward(output_gradient)
        if self._max_norm and (norm := network.gradient.dot(network.gradient).item() ** 0.5) > self._max_norm:
            network.gradient.mul_(self._max_norm / norm)
        adam(
            [network.flat],
            [network.gradient],
            [self._mean],
            [self._square],
            [],
            [self._step_tensor.fill_(self._steps)],
            fused=True,
            lr=self.learning_rate,
            beta1=0.9,
            beta2=0.999,
            weight_decay=0.0,
            eps=1e-8,
            amsgrad=False,
            maximize=False,
        )
        self._steps += 1
        if self._steps % 128 == 0:
            # The moments of idle units decay into denormal numbers, on which many CPUs crawl.
            for moment in (self._mean, self._square):
                moment.masked_fill_(moment.abs() < 1e-25, 0.0)

    def state(self) -> Arrays:
        mean, square = self._mean.cpu().numpy(), self._square.cpu().numpy()
        return {"mean": mean, "square": square, "steps": np.array(self._steps)}

    def load(self, state: Arrays) -> None:
        self._mean.copy_(torch.tensor(state["mean"]))
        self._square.copy_(torch.tensor(state["square"]))
        self._steps = int(state["steps"])
