"""Transitions as one array per column, which the replay buffers and the data set share."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

import rlx


class PlacedSettings(rlx.Settings):
    on_device: bool = False
    """Keep the data in the GPU's memory, if the agent is on a GPU. The batches and checkpoints are the same."""


def check_placement(settings: PlacedSettings, storage: rlx.Storage) -> None:
    if settings.on_device and not storage.reads_tensors:
        raise rlx.InputError("on_device is set, but this agent reads only NumPy arrays from this buffer")


def gpu_of(settings: PlacedSettings, context: rlx.Context) -> Any:
    """The device that is to hold the data, or None for the host."""
    if not settings.on_device:
        return None
    # An agent that reads tensors has brought the toolkit, which this package does not need otherwise.
    from rlx_toolkit import torch_tools

    return device if (device := torch_tools.resolve_device(context.device)).type != "cpu" else None


def columns_of(env: rlx.EnvSpec, storage: rlx.Storage, with_next_obs: bool) -> dict[str, rlx.Column]:
    """The columns that hold what the agent asked for."""
    for part, names, offered in (("obs", storage.groups, env.groups), ("info", storage.info, env.info)):
        if missing := [name for name in names if name not in offered]:
            raise rlx.InputError(f"the agent wants {missing[0]!r} stored from {part}; the env has {sorted(offered)}")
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


def allocate(columns: Mapping[str, rlx.Column], rows: int, gpu: Any = None) -> dict[str, Any]:
    """Zeroed columns. On the host they take memory only as they are written."""
    if gpu:
        from rlx_buffers import _device

        return _device.allocate(columns, rows, gpu)
    return {key: np.zeros((rows, *column.shape), column.dtype) for key, column in columns.items()}


def write(arrays: Mapping[str, rlx.Array], rows: Any, obs: rlx.Obs, decision: rlx.Decision, step: rlx.Step) -> None:
    """Writes one step of every environment to `rows`."""
    named = {"obs": obs, "next_obs": step.next_obs, "info": step.info, "extras": decision.extras}
    for key, array in arrays.items():
        part, _, name = key.partition(".")
        array[rows] = named[part][name] if name else getattr(decision if key == "action" else step, key)


def read(arrays: Mapping[str, rlx.Array], rows: rlx.Array, next_rows: rlx.Array | None = None) -> rlx.Batch:
    """The transitions at `rows`. A table without next observations takes them from `obs` at `next_rows`."""
    taken = {key: array.take(rows, axis=0) for key, array in arrays.items()}
    if next_rows is not None:
        taken |= {f"next_{key}": array.take(next_rows, axis=0) for key, array in arrays.items() if key[:4] == "obs."}
    return as_batch(taken)


def as_batch(arrays: Mapping[str, rlx.Array]) -> rlx.Batch:
    parts: dict[str, Any] = {"obs": {}, "next_obs": {}, "info": {}, "extras": {}}
    for key, array in arrays.items():
        part, _, name = key.partition(".")
        (parts[part] if name else parts)[name or part] = array
    return rlx.Batch(**parts)
