"""Users' reward, termination and observation functions."""

from collections.abc import Callable
from typing import Any

import numpy as np

import rlx


class UserFunction:
    """Calls a function, and checks that it gives one result per world."""

    def __init__(self, key: str, function: str | Callable[..., Any], dtype: type, ndim: int = 1) -> None:
        self.label = f"{key} ({function if isinstance(function, str) else getattr(function, '__name__', function)})"
        self._function = rlx.import_code(function, key) if isinstance(function, str) else function
        if not callable(self._function):
            raise rlx.InputError(f"{self.label} is not a function")
        self._dtype = dtype
        self._ndim = ndim

    def __call__(self, model: Any, state: Any, *action: rlx.Array) -> rlx.Array:
        result = np.asarray(self._function(model, state, *action))
        rows = len(state.qpos)
        kinds, noun = ("b", "booleans") if self._dtype is bool else ("biuf", "numbers")
        if result.ndim != self._ndim or len(result) != rows or result.dtype.kind not in kinds:
            shape = f"({rows},)" if self._ndim == 1 else f"({rows}, size)"
            raise rlx.InputError(
                f"{self.label} must give {noun} of shape {shape}, not {result.dtype} of shape {result.shape}"
            )
        return result.astype(self._dtype)

    def try_out(self, *arguments: Any) -> rlx.Array:
        """A first call, in which any failure is a mistake in the input."""
        try:
            return self(*arguments)
        except rlx.InputError:
            raise
        except Exception as error:
            raise rlx.InputError(f"{self.label} failed on the starting state: {error!r}") from error
