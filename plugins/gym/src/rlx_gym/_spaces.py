"""Between a Gymnasium env's spaces and rlx's flat groups and actions in [-1, 1]."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

import rlx


class Observations:
    """One float32 vector per entry of a Dict, with nested keys joined by dots. Any other space is the group `state`."""

    def __init__(self, space: spaces.Space[Any], env_id: str) -> None:
        self._leaves = {}
        boxes: dict[str, spaces.Space[Any]] = {}
        for path, leaf in _leaves(space, ()):
            name = ".".join(map(str, path)) or "state"
            if not leaf.is_np_flattenable or isinstance(leaf, spaces.Text):
                raise rlx.InputError(f"{env_id}: the observation {name!r} is a {type(leaf).__name__}, not numbers")
            if name in boxes:
                raise rlx.InputError(f"{env_id}: two observations would both be named {name!r}")
            flat: Any = spaces.flatten_space(leaf)
            with np.errstate(over="ignore"):
                boxes[name] = spaces.Box(flat.low.astype(np.float32), flat.high.astype(np.float32))
            self._leaves[name] = path, leaf
        self.space = spaces.Dict(boxes)

    def stack(self, observations: Sequence[Any]) -> dict[str, rlx.Array]:
        """Copies, since an env may reuse its arrays."""
        groups = {}
        for name, (path, leaf) in self._leaves.items():
            values = observations
            for key in path:
                values = [value[key] for value in values]
            if not isinstance(leaf, spaces.Box):
                values = [spaces.flatten(leaf, value) for value in values]
            groups[name] = np.array(values, np.float32).reshape(len(values), -1)
        return groups


class Actions:
    """Maps flat actions in [-1, 1] onto a Box of any shape and bounds."""

    def __init__(self, space: spaces.Space[Any], unbounded_scale: float, env_id: str) -> None:
        if not isinstance(space, spaces.Box) or not np.issubdtype(space.dtype, np.floating):
            raise rlx.InputError(f"{env_id} has the action space {space}, and rlx needs a Box of real numbers")
        self._box = space
        low, high = space.low.astype(np.float64).ravel(), space.high.astype(np.float64).ravel()
        # Some envs write the largest float where they mean no bound.
        has_low, has_high = low > -np.finfo(np.float32).max, high < np.finfo(np.float32).max
        low = np.where(has_low, low, np.where(has_high, high - 2 * unbounded_scale, -unbounded_scale))
        high = np.where(has_high, high, low + 2 * unbounded_scale)
        self._middle, self._half = (high + low) / 2, (high - low) / 2
        self.unbounded = not (has_low & has_high).all()
        self.space = spaces.Box(-1.0, 1.0, low.shape, np.float32)

    def rescale(self, actions: rlx.Array) -> rlx.Array:
        values = (self._middle + self._half * np.clip(actions, -1, 1)).reshape(len(actions), *self._box.shape)
        return np.clip(values.astype(self._box.dtype), self._box.low, self._box.high)


def _leaves(space: spaces.Space[Any], path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], spaces.Space[Any]]]:
    if isinstance(space, spaces.Dict):
        for key, inner in space.spaces.items():
            yield from _leaves(inner, (*path, key))
    else:
        yield path, space
