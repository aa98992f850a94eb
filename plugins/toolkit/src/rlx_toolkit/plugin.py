"""What the core needs to know of PyTorch."""

import rlx


@rlx.hookimpl
def rlx_group() -> "rlx.Group":
    from rlx_toolkit._group import TorchGroup

    return TorchGroup()
