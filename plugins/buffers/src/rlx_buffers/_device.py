"""Columns in a GPU's memory. They are written and read like the arrays of `_table`, and never wait for the GPU."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

import rlx
from rlx_toolkit import torch_tools


class _Uploader:
    """Every column of a table is indexed by the same few arrays, so the last two are kept on the device."""

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self._recent: list[tuple[rlx.Array, Tensor]] = []

    def rows(self, rows: rlx.Array) -> Tensor:
        for known, uploaded in self._recent:
            if np.array_equal(known, rows):
                return uploaded
        uploaded = torch_tools.to_device(rows, self.device)
        self._recent = [(rows.copy(), uploaded), *self._recent[:1]]
        return uploaded


class DeviceColumn:
    """`take` gives a tensor on the device. A slice is read as an array, for checkpoints."""

    def __init__(self, column: rlx.Column, rows: int, uploader: _Uploader) -> None:
        self._uploader, self._dtype = uploader, column.dtype
        self._tensor = torch.zeros(rows, *column.shape, dtype=getattr(torch, column.dtype), device=uploader.device)

    def take(self, rows: rlx.Array, axis: int) -> Tensor:
        assert axis == 0
        return self._tensor[self._uploader.rows(rows)]

    def __getitem__(self, rows: slice) -> rlx.Array:
        return self._tensor[rows].cpu().numpy()

    def __setitem__(self, rows: slice | rlx.Array, values: rlx.Array) -> None:
        values = np.asarray(values, self._dtype)
        if isinstance(rows, slice):
            # A whole stored replay is too large to pin.
            self._tensor[rows].copy_(torch.tensor(values))
        else:
            self._tensor[self._uploader.rows(rows)] = torch_tools.to_device(values, self._uploader.device)


def allocate(columns: Mapping[str, rlx.Column], rows: int, device: torch.device) -> dict[str, Any]:
    uploader = _Uploader(device)
    try:
        return {key: DeviceColumn(column, rows, uploader) for key, column in columns.items()}
    except torch.OutOfMemoryError:
        raise rlx.InputError(
            f"buffers: {rows:,} rows do not fit in the GPU's memory; lower the capacity or set on_device=false"
        ) from None
