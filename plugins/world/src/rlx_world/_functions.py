"""Users' reward, termination, observation and reset functions."""

from collections.abc import Callable
from typing import Any

import numpy as np

import rlx


class _Function:
    def __init__(self, key: str, function: str | Callable[..., Any]) -> None:
        self.label = f"{key} ({function if isinstance(function, str) else getattr(function, '__name__', function)})"
        self._function = rlx.import_code(function, key) if isinstance(function, str) else function
        if not callable(self._function):
            raise rlx.InputError(f"{self.label} is not a function")

    def __call__(self, *arguments: Any) -> Any:
        raise NotImplementedError

    def try_out(self, *arguments: Any) -> None:
        """A first call, in which any failure is a mistake in the input."""
        try:
            self(*arguments)
        except rlx.InputError:
            raise
        except Exception as error:
            raise rlx.InputError(f"{self.label} failed on the starting state: {error!r}") from error


class UserFunction(_Function):
    """Calls a function of (model, state, ...), and checks that it gives one result per world."""

    def __init__(self, key: str, function: str | Callable[..., Any], dtype: type, ndim: int = 1) -> None:
        super().__init__(key, function)
        self._dtype = dtype
        self._ndim = ndim

    def __call__(self, *arguments: Any) -> rlx.Array:
        result = np.asarray(self._function(*arguments))
        rows = len(arguments[1].qpos)
        kinds, noun = ("b", "booleans") if self._dtype is bool else ("biuf", "numbers")
        if result.ndim != self._ndim or len(result) != rows or result.dtype.kind not in kinds:
            shape = f"({rows},)" if self._ndim == 1 else f"({rows}, size)"
            raise rlx.InputError(
                f"{self.label} must give {noun} of shape {shape}, not {result.dtype} of shape {result.shape}"
            )
        return result.astype(self._dtype)


class ResetFunction(_Function):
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
