"""The `Group` of a run that `torchrun` started."""

import atexit
import os
from typing import Any, TypeVar

import torch
from torch import distributed

from rlx import Group, InputError

T = TypeVar("T")


class TorchGroup(Group):
    """Tensors on a GPU travel through NCCL, and everything else through gloo."""

    def __init__(self) -> None:
        if not distributed.is_initialized():
            gpus = torch.cuda.device_count()
            if gpus:
                torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", "0")) % gpus)
            distributed.init_process_group("cpu:gloo,cuda:nccl" if gpus else "gloo")
            atexit.register(_leave)
        self.rank = distributed.get_rank()
        self.size = distributed.get_world_size()

    def check_device(self, device: str) -> None:
        # NCCL cannot join two ranks on one GPU, and says so only at the first update.
        ranks = int(os.environ.get("LOCAL_WORLD_SIZE", "1"))
        if ranks > 1 and device.startswith("cuda:"):
            raise InputError(f"device: {device} would put all {ranks} ranks on one GPU; device=cuda gives each its own")
        if device in ("auto", "cuda") and 0 < (gpus := torch.cuda.device_count()) < ranks:
            raise InputError(
                f"device: this machine has {gpus} GPU(s) for {ranks} ranks, and each needs its own; "
                "lower torchrun's --nproc-per-node, or use device=cpu"
            )

    def average(self, values: Any) -> None:
        tensor = torch.as_tensor(values).detach()
        distributed.all_reduce(tensor)
        tensor /= self.size

    def gather(self, value: T) -> list[T]:
        values = [value] * self.size
        distributed.all_gather_object(values, value)
        return values

    def broadcast(self, value: T) -> T:
        values = [value]
        distributed.broadcast_object_list(values, src=0)
        return values[0]


def _leave() -> None:
    if distributed.is_initialized():
        distributed.destroy_process_group()
