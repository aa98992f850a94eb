"""A first-in, first-out store of rows."""

import torch
from torch import Tensor

import rlx
from rlx_toolkit import torch_tools


class RecentRows:
    """The last `capacity` rows that were pushed."""

    def __init__(self, capacity: int, size: int, device: torch.device) -> None:
        self._ring = torch.empty(capacity, size, device=device)
        # The count is on the device, so that a recorded CUDA graph advances it.
        self._pushed = torch.zeros((), dtype=torch.int64, device=device)

    @property
    def rows(self) -> Tensor:
        """What is held, in no particular order."""
        return self._ring[: int(self._pushed)]

    def push(self, rows: Tensor) -> None:
        if capacity := len(self._ring):
            rows = rows[-capacity:].to(self._ring)
            places = torch.arange(len(rows), device=rows.device).add_(self._pushed).remainder_(capacity)
            self._ring.index_copy_(0, places, rows)
            self._pushed.add_(len(rows))

    def state_dict(self) -> rlx.State:
        return {"rows": torch_tools.to_state(self.rows), "pushed": int(self._pushed)}

    def load_state_dict(self, state: rlx.State) -> None:
        self._pushed.zero_()
        if len(state["rows"]):
            self.push(torch_tools.from_state(state["rows"]))
        if len(state["rows"]) == len(self._ring):
            self._pushed.fill_(state["pushed"])
