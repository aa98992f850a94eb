"""Users' reward, termination, observation and reset functions."""

from collections.abc import Callable
from typing import Any

import numpy as np

import rlx

_RESULTS = {"reward": (np.float64, 1), "termination": (bool, 1), "observation": (np.float32, 2)}
"""The type and the number of axes of what each kind of function gives."""


class UserFunction:
    """Calls a function of (model, state, ...), and checks that it gives one result per world."""

    def __init__(self, key: str, function: str | Callable[..., Any]) -> None:
        self.label = f"{key} ({function if isinstance(function, str) else getattr(function, '__name__', function)})"
        self._key, self._function = key, rlx.import_code(function, key) if isinstance(function, str) else function
        if not callable(self._function):
            raise rlx.InputError(f"{self.label} is not a function")

    def __call__(self, *arguments: Any) -> Any:
        result, rows = np.asarray(self._function(*arguments)), len(arguments[1].qpos)
        dtype, ndim = _RESULTS[self._key]
        kinds, noun = ("b", "booleans") if dtype is bool else ("biuf", "numbers")
        if result.ndim != ndim or len(result) != rows or result.dtype.kind not in kinds:
            wanted = f"{noun} of shape ({rows},{' size' * (ndim - 1)})"
            raise rlx.InputError(f"{self.label} must give {wanted}, not {result.dtype} of shape {result.shape}")
        return result.astype(dtype)

    def try_out(self, *arguments: Any) -> None:
        """A first call, in which any failure is a mistake in the input."""
        try:
            self(*arguments)
        except rlx.InputError:
            raise
        except Exception as error:
            raise rlx.InputError(f"{self.label} failed on the starting state: {error!r}") from error


class ResetFunction(UserFunction):
    """Calls a function of (model, qpos, qvel, random), and checks that it gives a new qpos and qvel."""

    def __call__(self, *arguments: Any) -> tuple[rlx.Array, rlx.Array]:
        shapes = [array.shape for array in arguments[1:3]]
        result = self._function(*arguments)
        parts = [np.asarray(part) for part in result] if isinstance(result, tuple | list) else []
        if [part.shape for part in parts] != shapes or any(part.dtype.kind not in "iuf" for part in parts):
            given = " and ".join(f"{part.dtype} of shape {part.shape}" for part in parts[:3]) or type(result).__name__
            raise rlx.InputError(
                f"{self.label} must give qpos and qvel, numbers of shapes {shapes[0]} and {shapes[1]}, not {given}"
            )
        if not all(np.isfinite(part).all() for part in parts):
            raise rlx.InputError(f"{self.label} gave a state that is not finite")
        return parts[0], parts[1]
