"""Runs the pure parts of an update through `torch.compile`, for agents whose `compile` setting asks for it."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import torch

Method = TypeVar("Method", bound=Callable[..., Any])


def compiled(method: Method) -> Method:
    """Marks an agent's method that draws no random numbers and changes nothing."""
    fused = functools.cache(lambda: torch.compile(method, dynamic=False))

    @functools.wraps(method)
    def call(agent: Any, *arguments: Any) -> Any:
        return (fused() if agent.settings.compile else method)(agent, *arguments)

    return cast(Method, call)
