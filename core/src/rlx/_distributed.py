"""Finds the group that this process belongs to, and lets its ranks succeed or fail as one."""

import os
from collections.abc import Callable
from typing import TypeVar

from rlx._errors import InputError, RunError
from rlx._kinds.group import Group
from rlx._registry import Registry

T = TypeVar("T")


def current_group(registry: Registry) -> Group:
    """The ranks that `torchrun` started, or else this process alone."""
    if os.environ.get("WORLD_SIZE", "1") == "1" or not {"RANK", "MASTER_ADDR"} <= os.environ.keys():
        return Group()
    group: Group | None = registry.first("rlx_group")
    if group is None:
        raise InputError("WORLD_SIZE asks for several ranks, and no installed plugin can join them")
    return group


def together(group: Group, work: Callable[[], T]) -> list[T]:
    """Every rank's result. If `work` fails with a message on one rank, it does so on all."""
    if group.size == 1:
        return [work()]
    outcome: T | InputError | RunError
    try:
        outcome = work()
    except (InputError, RunError) as error:
        outcome = error
    results = []
    for result in group.gather(outcome):
        if isinstance(result, InputError | RunError):
            raise result
        results.append(result)
    return results


def on_first_rank(group: Group, work: Callable[[], T]) -> T:
    """Does `work` on rank 0 while the others wait, and gives all of them the result."""
    return together(group, lambda: [work()] if group.rank == 0 else [])[0][0]
