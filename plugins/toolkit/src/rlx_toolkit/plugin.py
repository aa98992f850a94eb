"""What the core needs to know of PyTorch."""

import sys

import rlx


@rlx.hookimpl
def rlx_group() -> rlx.Group:
    from rlx_toolkit._group import TorchGroup

    return TorchGroup()


@rlx.hookimpl
def rlx_finds_gpu() -> bool | None:
    # An agent that uses PyTorch has imported it by now.
    torch = sys.modules.get("torch")
    return torch.cuda.is_available() if torch else None
