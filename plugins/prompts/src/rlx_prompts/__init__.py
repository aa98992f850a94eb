"""Uses an agent that takes prompts: by reward, by goal, or by a motion to track."""

from typing import Any

import lazy_loader

import rlx

_own_name, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    # The manual of 0.2.0 shows this name here. Its code is in rlx_export, which is built on this package.
    return getattr(rlx, name) if name == "export_onnx" else _own_name(name)
