"""Transitions as one array per column, which the replay buffers and the data set share."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

import rlx


def columns_of(env: rlx.EnvSpec, storage: rlx.Storage, with_next_obs: bool) -> dict[str, rlx.Column]:
    """The columns that hold what the agent asked for."""
    for part, names, offered in (("obs", storage.groups, env.groups), ("info", storage.info, env.info)):
        if missing := [name for name in names if name not in offered]:
            raise rlx.InputError(
                f"the agent wants {missing[0]!r} stored from {part}, but the env has {sorted(offered)}"
            )
    sides = ("obs", "next_obs") if with_next_obs else ("obs",)
    return {
        **{f"{side}.{name}": env.groups[name] for side in sides for name in storage.groups},
        "action": rlx.Column(env.action_space.shape),
        "reward": rlx.Column(),
        "terminated": rlx.Column(dtype="bool"),
        "truncated": rlx.Column(dtype="bool"),
        **{f"info.{name}": env.info[name] for name in storage.info},
        **{f"extras.{name}": column for name, column in storage.extras.items()},
    }


def row_bytes(columns: Mapping[str, rlx.Column]) -> int:
    return sum(math.prod(column.shape) * np.dtype(column.dtype).itemsize for column in columns.values())


def allocate(columns: Mapping[str, rlx.Column], rows: int) -> dict[str, rlx.Array]:
    """Zeroed arrays, which take memory only as they are written."""
    return {key: np.zeros((rows, *column.shape), column.dtype) for key, column in columns.items()}


def write(arrays: Mapping[str, rlx.Array], rows: Any, obs: rlx.Obs, decision: rlx.Decision, step: rlx.Step) -> None:
    """Writes one step of every environment to `rows`."""
    named = {"obs": obs, "next_obs": step.next_obs, "info": step.info, "extras": decision.extras}
    for key, array in arrays.items():
        part, _, name = key.partition(".")
        array[rows] = named[part][name] if name else getattr(decision if key == "action" else step, key)


def read(arrays: Mapping[str, rlx.Array], rows: rlx.Array, next_rows: rlx.Array | None = None) -> rlx.Batch:
    """The transitions at `rows`. A table without next observations takes them from `obs` at `next_rows`."""
    parts: dict[str, Any] = {"obs": {}, "next_obs": {}, "info": {}, "extras": {}}
    for key, array in arrays.items():
        part, _, name = key.partition(".")
        if not name:
            parts[part] = array.take(rows, axis=0)
            continue
        parts[part][name] = array.take(rows, axis=0)
        if part == "obs" and next_rows is not None:
            parts["next_obs"][name] = array.take(next_rows, axis=0)
    return rlx.Batch(**parts)


def restore(arrays: Mapping[str, rlx.Array], stored: Mapping[str, rlx.Array]) -> None:
    """Copies stored columns into the first rows."""
    if missing := sorted(arrays.keys() - stored.keys()):
        raise rlx.InputError(f"the stored replay lacks {', '.join(missing)}, which the agent now asks for")
    for key, array in arrays.items():
        array[: len(stored[key])] = stored[key]
