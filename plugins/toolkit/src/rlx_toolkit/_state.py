"""Saves and restores attributes by name."""

import copy
from typing import Any, ClassVar

import numpy as np
import torch

import rlx
from rlx_toolkit import torch_tools


class Checkpointed:
    """A mixin whose `state_dict` holds the attributes named in `checkpointed`, less any leading underscore.

    They may be numbers, arrays, tensors, dicts of tensors, random generators, or have a `state_dict` of their own.
    """

    checkpointed: ClassVar[tuple[str, ...]] = ()

    def state_dict(self) -> rlx.State:
        return {name.lstrip("_"): _stored(getattr(self, name)) for name in self.checkpointed}

    def load_state_dict(self, state: rlx.State) -> None:
        for name in self.checkpointed:
            setattr(self, name, _restored(getattr(self, name), state[name.lstrip("_")]))


def _stored(value: Any) -> Any:
    if isinstance(value, np.random.Generator):
        return value.bit_generator.state
    if isinstance(value, torch.Generator):
        value = value.get_state()
    return value.state_dict() if hasattr(value, "state_dict") else torch_tools.to_state(value)


def _restored(value: Any, stored: Any) -> Any:
    if isinstance(value, np.random.Generator):
        value.bit_generator.state = stored
    elif isinstance(value, torch.Generator):
        torch_tools.load_generator(value, stored)
    elif hasattr(value, "load_state_dict"):
        value.load_state_dict(stored)
    elif isinstance(value, dict):
        return {key: _restored(item, stored[key]) for key, item in value.items()}
    else:
        return torch_tools.from_state(stored).to(value.device) if torch.is_tensor(value) else copy.copy(stored)
    return value
