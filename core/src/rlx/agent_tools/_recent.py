"""A first-in, first-out store of rows."""

import torch
from torch import Tensor

import rlx
from rlx import torch_tools


class RecentRows:
    """The last `capacity` rows that were pushed."""

    def __init__(self, capacity: int, size: int, device: torch.device) -> None:
        self._ring = torch.empty(capacity, size, device=device)
        self._pushed = 0

    @property
    def rows(self) -> Tensor:
        """What is held, in no particular order."""
        return self._ring[: self._pushed]

    def push(self, rows: Tensor) -> None:
        capacity = len(self._ring)
        if capacity:
            rows = rows[-capacity:]
            start = self._pushed % capacity
            fitting = min(len(rows), capacity - start)
            self._ring[start : start + fitting] = rows[:fitting]
            self._ring[: len(rows) - fitting] = rows[fitting:]
            self._pushed += len(rows)

    def state_dict(self) -> rlx.State:
        return {"rows": torch_tools.to_state(self.rows), "pushed": self._pushed}

    def load_state_dict(self, state: rlx.State) -> None:
        self._pushed = 0
        if len(state["rows"]):
            self.push(torch_tools.from_state(state["rows"]))
        if len(state["rows"]) == len(self._ring):
            self._pushed = state["pushed"]
