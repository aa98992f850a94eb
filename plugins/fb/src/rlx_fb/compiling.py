"""Runs the pure parts of an update through `torch.compile`, for agents whose `compile` setting asks for it."""

import functools
import warnings
from collections.abc import Callable
from typing import Any, TypeVar, cast

import torch

Method = TypeVar("Method", bound=Callable[..., Any])


@functools.cache
def _can_compile(device: torch.device) -> bool:
    try:
        torch.compile(lambda x: x.sin() + 1)(torch.zeros(8, device=device))
    except RuntimeError as error:
        cause = str(error).strip().partition("\n")[0]
        warnings.warn(
            f"agent.compile: updates run uncompiled, and slower, as compiling fails here: {cause}", stacklevel=1
        )
        return False
    return True


def compiled(method: Method) -> Method:
    """Marks an agent's method that draws no random numbers and changes nothing."""
    fused = functools.cache(lambda: torch.compile(method, dynamic=False))

    @functools.wraps(method)
    def call(agent: Any, *arguments: Any) -> Any:
        chosen = fused() if agent.settings.compile and _can_compile(agent.device) else method
        return chosen(agent, *arguments)

    return cast(Method, call)
