"""Recurrent layers whose whole state is one flat vector per row, so that it can be stored with a step."""

from typing import Any

import torch
from torch import Tensor, nn

from rlx_defmarl.settings import NetworkSettings


class _GruSequence(torch.autograd.Function):
    """A GRU over a sequence, with its gradient written out.

    Autograd would record a dozen small operations per step. Here a step back in time takes three, and the rest is done
    for all steps at once.
    """

    @staticmethod
    def forward(ctx: Any, gates: Tensor, candidates: Tensor, start: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        """`gates` (steps, rows, 2 width) and `candidates` (steps, rows, width) are the inputs' shares."""
        width = start.shape[1]
        gate_weight, candidate_weight = weight[: 2 * width].T, weight[2 * width :].T
        gates = gates.clone()
        recalled, proposed, states = (torch.empty_like(candidates) for _ in range(3))
        state = start
        for gate, reset, keep, candidate, recall, proposal, output in zip(
            gates, *gates.chunk(2, dim=2), candidates, recalled, proposed, states, strict=True
        ):
            gate.addmm_(state, gate_weight).sigmoid_()
            torch.addmm(bias, state, candidate_weight, out=recall)
            # This is tanh, which on a CPU takes several times as long as a sigmoid.
            torch.addcmul(candidate, reset, recall, out=proposal).mul_(2).sigmoid_().mul_(2).sub_(1)
            state = torch.lerp(proposal, state, keep, out=output)
        ctx.save_for_backward(gates, recalled, proposed, states, start, weight)
        return states

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, output_gradient: Tensor) -> tuple[Tensor, ...]:
        gates, recalled, proposed, states, start, weight = ctx.saved_tensors
        steps, rows, width = states.shape
        reset, keep = gates.chunk(2, dim=2)
        previous = torch.cat([start[None], states[:-1]])

        # Slopes of the new state with respect to what enters the tanh, and to the three products with `weight`.
        replace = 1 - keep
        candidate_slope = torch.ops.aten.tanh_backward(replace, proposed)
        slopes = states.new_empty(steps, rows, 3, width)
        reset_slope, keep_slope, recall_slope = slopes.unbind(2)
        torch.mul(candidate_slope, reset, out=recall_slope)
        torch.mul(recall_slope * recalled, 1 - reset, out=reset_slope)
        torch.mul(states - proposed, replace, out=keep_slope)

        # This turns the slopes into gradients, in place.
        state_gradients = output_gradient.clone(memory_format=torch.contiguous_format)
        start_gradient = torch.zeros_like(start)
        totals = [start_gradient, *state_gradients]
        for step in reversed(range(steps)):
            product_gradient = slopes[step].mul_(totals[step + 1].unsqueeze(1)).view(rows, -1)
            totals[step].addcmul_(totals[step + 1], keep[step]).addmm_(product_gradient, weight)

        products = slopes.view(steps, rows, -1)
        weight_gradient = products.flatten(0, 1).T @ previous.flatten(0, 1)
        candidate_gradient = candidate_slope.mul_(state_gradients)
        return products[..., : 2 * width], candidate_gradient, start_gradient, weight_gradient, recall_slope.sum((0, 1))


def _initialise(inputs: list[Tensor], hidden: Tensor) -> None:
    """Truncated normal input matrices of variance 1 / inputs, and an orthogonal hidden matrix for each gate."""
    width = hidden.shape[1]
    # Cutting a normal at two standard deviations leaves 0.8796 of its spread.
    spread = width**-0.5 / 0.87962566
    for weight in inputs:
        nn.init.trunc_normal_(weight, std=spread, a=-2 * spread, b=2 * spread)
    for gate in hidden.detach().split(width):
        nn.init.orthogonal_(gate)


class Gru(nn.Module):
    """PyTorch's GRU without the second, redundant bias of the reset and update gates."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.state_size = width
        self.gates = nn.Linear(width, 2 * width)
        self.candidate = nn.Linear(width, width)
        self.hidden_weight = nn.Parameter(torch.empty(3 * width, width))
        self.hidden_bias = nn.Parameter(torch.zeros(width))

    def initialise(self) -> None:
        _initialise([self.gates.weight, self.candidate.weight], self.hidden_weight)

    def forward(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        shares = self.gates(inputs), self.candidate(inputs)
        if torch.compiler.is_exporting():  # That takes one step, and cannot follow writes in place.
            gates, recalled = (state @ self.hidden_weight.T).tensor_split([2 * self.state_size], dim=1)
            reset, keep = (shares[0] + gates).sigmoid().chunk(2, dim=2)
            outputs = torch.lerp((shares[1] + reset * (recalled + self.hidden_bias)).tanh(), state, keep)
            return outputs, outputs[-1]
        outputs = _GruSequence.apply(*shares, state, self.hidden_weight, self.hidden_bias)
        return outputs, outputs[-1]


class _UnflattenedLstm(nn.LSTM):
    def flatten_parameters(self) -> None:
        """On a GPU, this would move the weights out of the optimiser's flat tensor."""


class Lstm(nn.Module):
    """PyTorch's LSTM, with its hidden and cell states side by side."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.state_size = 2 * width
        self.lstm = _UnflattenedLstm(width, width)

    def initialise(self) -> None:
        input_weight, hidden_weight, *biases = self.lstm.parameters()
        _initialise([input_weight], hidden_weight)
        for bias in biases:
            nn.init.zeros_(bias)

    def forward(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        outputs, parts = self.lstm(inputs, tuple(part.contiguous() for part in state[None].chunk(2, dim=2)))
        return outputs, torch.cat(parts, dim=2)[0]


class Recurrent(nn.Module):
    """Any number of recurrent layers, even none."""

    def __init__(self, settings: NetworkSettings) -> None:
        super().__init__()
        count = 0 if settings.rnn == "none" else settings.rnn_layers
        layers = [Lstm(settings.width) if settings.rnn == "lstm" else Gru(settings.width) for _ in range(count)]
        self.layers = nn.ModuleList(layers)
        self.state_size = sum(layer.state_size for layer in layers)

    def forward(self, inputs: Tensor, state: Tensor, ended: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """From (steps, rows, width) and (rows, state size) to the outputs and the state after the last step.

        A row's state is cleared after each step for which `ended`, (steps, rows, 1), is true.
        """
        if not self.layers:
            return inputs, state
        if ended is not None:
            outputs = []
            for step, cleared in zip(inputs.split(1), ended, strict=True):
                output, state = self(step, state)
                outputs.append(output)
                state = state.masked_fill(cleared, 0)
            return torch.cat(outputs), state
        ends = []
        for layer, start in zip(self.layers, state.chunk(len(self.layers), dim=1), strict=True):
            inputs, end = layer(inputs, start)
            ends.append(end)
        return inputs, torch.cat(ends, dim=1)
