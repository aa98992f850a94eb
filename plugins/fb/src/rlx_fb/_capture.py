"""Records a whole update as a CUDA graph, so that the host launches it in one call instead of thousands."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import torch
from torch import Tensor

import rlx
from rlx_toolkit import Metrics, to_tensor

_PLAIN_UPDATES = 2
"""These run as usual, so that compiling and the libraries' setup are over before the recording."""


class _BufferProxy:
    """Turns `proxy.method(*arguments)` into `answer(key, method, *arguments)`."""

    def __init__(self, answer: Callable[..., Any], key: str) -> None:
        self._answer = partial(answer, key)

    def __getattr__(self, method: str) -> Callable[..., Any]:
        return partial(self._answer, method)


class CapturedUpdate:
    """Calls like `learn`, which must draw the same batches every time and change nothing but tensors on the device.

    The buffers stay outside the graph. Before each replay their calls are repeated, into the tensors that it reads.
    """

    def __init__(self, learn: Callable[[Mapping[str, Any]], Metrics], generator: torch.Generator) -> None:
        self._learn, self._generator, self._updates = learn, generator, 0
        self._draws: list[tuple[tuple[Any, ...], Any]] = []
        """Each call on a buffer, and the tensors that hold its result."""

    def __call__(self, buffers: Mapping[str, Any]) -> Metrics:
        def draw(key: str, method: str, *arguments: Any) -> Any:
            return _on_device(getattr(buffers[key], method)(*arguments), self._generator.device)

        def draw_and_note(*call: Any) -> Any:
            self._draws.append((call, draw(*call)))
            return self._draws[-1][1]

        self._updates += 1
        if self._updates <= _PLAIN_UPDATES:
            self._draws.clear()
            return self._learn({key: _BufferProxy(draw_and_note, key) for key in buffers})
        for call, result in self._draws:
            for held, fresh in zip(_leaves(result), _leaves(draw(*call)), strict=True):
                held.copy_(fresh)
        if self._updates == _PLAIN_UPDATES + 1:
            self._record(buffers)
        self._graph.replay()
        return self._metrics

    def _record(self, buffers: Mapping[str, Any]) -> None:
        draws = iter(self._draws)

        def answer(*call: Any) -> Any:
            noted, result = next(draws, (None, None))
            if call != noted:
                raise rlx.RunError("agent.capture: this agent's updates do not all draw the same batches; turn it off")
            return result

        self._graph = torch.cuda.CUDAGraph()
        self._graph.register_generator_state(self._generator)
        with torch.cuda.device(self._generator.device), torch.cuda.graph(self._graph):
            self._metrics = self._learn({key: _BufferProxy(answer, key) for key in buffers})


def _on_device(drawn: Any, device: torch.device) -> Any:
    if isinstance(drawn, rlx.Batch):
        return rlx.Batch(**_on_device(vars(drawn), device))
    if isinstance(drawn, Mapping):
        return {name: _on_device(part, device) for name, part in drawn.items()}
    return to_tensor(drawn, device)


def _leaves(drawn: Any) -> list[Tensor]:
    parts = vars(drawn) if isinstance(drawn, rlx.Batch) else drawn
    return [leaf for part in parts.values() for leaf in _leaves(part)] if isinstance(parts, Mapping) else [parts]
