"""What the two replay buffers have in common."""

from pydantic import PositiveInt

import rlx
from rlx_buffers._placement import PlacedSettings


class ReplaySettings(PlacedSettings):
    """A replay buffer."""

    capacity: PositiveInt = 5_000_000
    """Transitions kept in each process. The oldest are overwritten."""


def check_capacity(capacity: int, least: int, env: rlx.EnvSpec) -> None:
    if capacity < least:
        raise rlx.InputError(f"capacity is {capacity}, but {env.num_envs} environments need at least {least}")


def check_same_size(stored: int, wanted: int) -> None:
    if stored != wanted:
        raise rlx.InputError(f"the stored replay has room for {stored} rows, not {wanted}; its capacity cannot change")
