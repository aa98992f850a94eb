"""Whether a buffer keeps its data on the host or on the agent's GPU."""

from collections.abc import Mapping
from typing import Any

import rlx
from rlx_buffers import table


class PlacedSettings(rlx.Settings):
    on_device: bool = False
    """Keep the data in the GPU's memory, if the agent is on a GPU. The batches and checkpoints are the same."""


def check_placement(settings: PlacedSettings, storage: rlx.Storage) -> None:
    if settings.on_device and not storage.reads_tensors:
        raise rlx.InputError("on_device is set, but this agent reads only NumPy arrays from this buffer")


def allocate(
    settings: PlacedSettings, columns: Mapping[str, rlx.Column], rows: int, context: rlx.Context
) -> dict[str, Any]:
    if settings.on_device:
        # An agent that reads tensors has brought PyTorch, which this package does not need otherwise.
        from rlx.torch_tools import resolve_device
        from rlx_buffers import _device

        if (device := resolve_device(context.device)).type != "cpu":
            return _device.allocate(columns, rows, device)
    return table.allocate(columns, rows)
