"""The processes that train one model together."""

from typing import Any, TypeVar

T = TypeVar("T")


class Group:
    """A group of one process. Under `torchrun` components get a subclass that really communicates.

    Every rank must make the same calls in the same order.
    """

    rank: int = 0
    size: int = 1

    def check_device(self, device: str) -> None:
        """Raises `InputError` if the ranks cannot all work with this value of the recipe's `device`."""

    def average(self, values: Any) -> None:
        """Replaces a contiguous float array or tensor, in place, by its mean over the ranks."""

    def gather(self, value: T) -> list[T]:
        """Every rank's value, in rank order, on every rank."""
        return [value]

    def broadcast(self, value: T) -> T:
        """Rank 0's value, on every rank."""
        return value
