"""Helpers for agents written in PyTorch."""

import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlx import Array, Group, InputError, State, notify

__all__ = [
    "average_gradients",
    "from_state",
    "load_generator",
    "load_tensors",
    "resolve_device",
    "seeded",
    "share_weights",
    "tf32",
    "threads",
    "to_device",
    "to_state",
]


def resolve_device(name: str) -> torch.device:
    """The device for a recipe's `device`. `auto` is this process's GPU if there is one that works."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() and _runs_kernels("cuda") else "cpu"
    try:
        device = torch.device(name)
    except RuntimeError:
        raise InputError(f"device: {name!r} is not a device; use auto, cpu, cuda or cuda:N") from None
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InputError(f"device: PyTorch finds no GPU {name!r} here; use device=cpu or device=auto")
    if device.type == "cuda" and not _runs_kernels(name):
        raise InputError(
            f"device: this build of PyTorch cannot run on the GPU {name!r}; use device=cpu, or another build"
        )
    return device


def _runs_kernels(device: str) -> bool:
    """PyTorch also lists cards that are too old for the kernels in its build."""
    try:
        torch.ones(1, device=device).add_(1)
    except RuntimeError as error:
        notify(f"PyTorch cannot use the GPU: {str(error).splitlines()[0]}")
        return False
    return True


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Layers that are built on the CPU in this block draw their weights from `seed`.

    They know only PyTorch's global generator, which is put back as it was.
    """
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


@contextmanager
def threads(count: int) -> Iterator[None]:
    """Limits PyTorch's threads in this block, so that they leave cores to the physics. 0 changes nothing."""
    before = torch.get_num_threads()
    torch.set_num_threads(count or before)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def tf32() -> Iterator[None]:
    """In this block, float32 matrices are multiplied on a GPU's tensor cores, with 10 bits of mantissa."""
    before = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("high")
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(before)


def to_device(values: Array | Tensor, device: torch.device, dtype: torch.dtype | None = None) -> Tensor:
    """A tensor on the device, without waiting for a GPU. On the CPU it may share the array's memory."""
    # PyTorch warns about a read-only array unless it may copy it.
    is_shareable = isinstance(values, Tensor) or values.flags.writeable
    tensor = torch.asarray(values, dtype=dtype, copy=None if is_shareable else True)
    if device.type == "cuda" and tensor.is_cpu:
        # From pinned memory the copy is queued, and the host goes on meanwhile.
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def to_state(value: Any) -> Any:
    """A module's or optimiser's `state_dict` as a `State`. Tensors on the CPU are not copied."""
    if isinstance(value, Tensor):
        return value.detach().cpu().numpy()
    if isinstance(value, Mapping):
        return {str(key): to_state(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_state(item) for item in value]
    return value


def from_state(value: Any) -> Any:
    """Undoes `to_state`, with copies. Keys that are whole numbers, as optimisers have, become numbers again."""
    if isinstance(value, np.ndarray):
        return torch.from_numpy(value.copy())
    if isinstance(value, Mapping):
        return {int(key) if key.isdigit() else key: from_state(item) for key, item in value.items()}
    if isinstance(value, list):
        return [from_state(item) for item in value]
    return value


def load_generator(generator: torch.Generator, state: Array) -> None:
    """Restores a random stream. One that was saved on another kind of device can only seed this one."""
    if state.shape == generator.get_state().shape:
        generator.set_state(from_state(state))
    else:
        generator.manual_seed(zlib.crc32(state.tobytes()))


@torch.no_grad()
def load_tensors(tensors: Mapping[str, Tensor], state: State) -> None:
    """Copies stored arrays into tensors. If any is missing, extra or misshapen, nothing is copied."""
    for name in sorted(tensors.keys() | state.keys()):
        stored = tuple(state[name].shape) if name in state else "absent"
        wanted = tuple(tensors[name].shape) if name in tensors else "absent"
        if stored != wanted:
            raise InputError(f"the stored weights do not fit the recipe: {name} is {stored} there and {wanted} here")
    for name, tensor in tensors.items():
        tensor.copy_(from_state(state[name]))


@torch.no_grad()
def share_weights(tensors: Iterable[Tensor], group: Group) -> None:
    """Gives every rank the values of rank 0."""
    if group.size > 1:
        for tensor in tensors:
            tensor.copy_(from_state(group.broadcast(to_state(tensor))))


@torch.no_grad()
def average_gradients(parameters: Iterable[Tensor], group: Group) -> None:
    """Averages gradients over the ranks, in one exchange."""
    if group.size > 1:
        gradients = [parameter.grad for parameter in parameters if parameter.grad is not None]
        flat = torch.cat([gradient.flatten() for gradient in gradients])
        group.average(flat)
        for gradient, mean in zip(gradients, flat.split([gradient.numel() for gradient in gradients]), strict=True):
            gradient.copy_(mean.view_as(gradient))
