"""Threads that stand for the processes of `torchrun`."""

import copy
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import rlx


class _Rank(rlx.Group):
    def __init__(self, rank, slots, barrier):
        self.rank, self.size, self._slots, self._barrier = rank, len(slots), slots, barrier

    def gather(self, value):
        self._slots[self.rank] = copy.deepcopy(value)
        self._barrier.wait()
        values = list(self._slots)
        self._barrier.wait()
        return values

    def broadcast(self, value):
        return self.gather(value)[0]

    def average(self, values):
        values[...] = sum(self.gather(values)) / self.size


def on_ranks(count, work):
    """What `work(group)` gives on each rank."""
    slots, barrier = [None] * count, Barrier(count, timeout=60)
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(work, [_Rank(rank, slots, barrier) for rank in range(count)]))
