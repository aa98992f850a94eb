"""Records a whole update as a CUDA graph, so that the host launches it in one call instead of thousands."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

import rlx
from rlx.agent_tools import Metrics, to_tensor

_PLAIN_UPDATES = 2
"""These run as usual, so that compiling and the libraries' setup are over before the recording."""


@dataclass
class _Draw:
    """A call on a buffer, and the tensors from which the graph reads its result."""

    buffer: str
    method: str
    arguments: tuple[Any, ...]
    result: Any

    def repeat(self, buffers: Mapping[str, Any]) -> None:
        drawn = getattr(buffers[self.buffer], self.method)(*self.arguments)
        for held, fresh in zip(_leaves(self.result), _leaves(drawn), strict=True):
            held.copy_(to_tensor(fresh, held.device))


class _StandIn:
    """Takes a buffer's place, and hands each call on it to `answer`."""

    def __init__(self, key: str, answer: Callable[[str, str, tuple[Any, ...]], Any]) -> None:
        self._key, self._answer = key, answer

    def __getattr__(self, method: str) -> Callable[..., Any]:
        return lambda *arguments: self._answer(self._key, method, arguments)


class CapturedUpdate:
    """Calls like `learn`, which must draw the same batches every time and change nothing but tensors on the device.

    The buffers stay outside the graph. Before each replay their calls are repeated, into the tensors that it reads.
    """

    def __init__(self, learn: Callable[[Mapping[str, Any]], Metrics], generator: torch.Generator) -> None:
        self._learn, self._generator = learn, generator
        self._draws: list[_Draw] = []
        self._updates = 0
        self._graph: torch.cuda.CUDAGraph | None = None
        self._metrics: Metrics = {}

    def __call__(self, buffers: Mapping[str, Any]) -> Metrics:
        self._updates += 1
        if self._updates <= _PLAIN_UPDATES:
            return self._note_draws(buffers)
        for draw in self._draws:
            draw.repeat(buffers)
        self._graph = self._graph or self._record(buffers)
        self._graph.replay()
        return self._metrics

    def _note_draws(self, buffers: Mapping[str, Any]) -> Metrics:
        def answer(key: str, method: str, arguments: tuple[Any, ...]) -> Any:
            result = _on_device(getattr(buffers[key], method)(*arguments), self._generator.device)
            self._draws.append(_Draw(key, method, arguments, result))
            return result

        self._draws = []
        return self._learn({key: _StandIn(key, answer) for key in buffers})

    def _record(self, buffers: Mapping[str, Any]) -> torch.cuda.CUDAGraph:
        draws = iter(self._draws)

        def answer(*call: Any) -> Any:
            draw = next(draws, None)
            if draw is None or call != (draw.buffer, draw.method, draw.arguments):
                raise rlx.RunError("agent.capture: this agent's updates do not all draw the same batches; turn it off")
            return draw.result

        graph = torch.cuda.CUDAGraph()
        graph.register_generator_state(self._generator)
        with torch.cuda.device(self._generator.device), torch.cuda.graph(graph):
            self._metrics = self._learn({key: _StandIn(key, answer) for key in buffers})
        return graph


def _on_device(drawn: Any, device: torch.device) -> Any:
    if isinstance(drawn, rlx.Batch):
        return rlx.Batch(**_on_device(vars(drawn), device))
    if isinstance(drawn, Mapping):
        return {name: _on_device(part, device) for name, part in drawn.items()}
    return to_tensor(drawn, device)


def _leaves(drawn: Any) -> list[Tensor]:
    parts = vars(drawn) if isinstance(drawn, rlx.Batch) else drawn
    return [leaf for part in parts.values() for leaf in _leaves(part)] if isinstance(parts, Mapping) else [parts]
