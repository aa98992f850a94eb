"""Runs the pure parts of an update through `torch.compile`, for agents whose `compile` setting asks for it."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import torch

import rlx

Method = TypeVar("Method", bound=Callable[..., Any])


@functools.cache
def require_compiler(device: torch.device) -> None:
    """Compiles one small function, as only that shows whether the compiler and its libraries are all there."""
    try:
        torch.compile(lambda x: x.sin() + 1)(torch.zeros(8, device=device))
    except RuntimeError as error:
        cause = str(error).strip().partition("\n")[0]
        raise rlx.InputError(
            f"agent.compile: PyTorch cannot compile here ({cause}); install a C++ compiler, or use agent.compile=false"
        ) from None


def compiled(method: Method) -> Method:
    """Marks an agent's method that draws no random numbers and changes nothing."""
    fused = functools.cache(lambda: torch.compile(method, dynamic=False))

    @functools.wraps(method)
    def call(agent: Any, *arguments: Any) -> Any:
        return (fused() if agent.settings.compile else method)(agent, *arguments)

    return cast(Method, call)
