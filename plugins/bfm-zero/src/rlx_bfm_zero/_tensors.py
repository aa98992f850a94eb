"""The published weights file, read one tensor at a time."""

import re
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open

import rlx


class Tensors:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            with path.open("rb") as file:
                if file.read(23) == b"version https://git-lfs":
                    raise rlx.InputError(f"{path} is only a pointer of Git LFS; run `git lfs pull` to get the weights")
            self._file = safe_open(path, "numpy")
        except (OSError, SafetensorError) as error:
            raise rlx.InputError(f"{path} is not a whole safetensors file: {error}") from None
        self._names = set(self._file.keys())

    def numbers(self, prefix: str) -> list[int]:
        """The numbers of the layers whose names begin with `prefix`, ascending."""
        pattern = re.compile(rf"{re.escape(prefix)}\.(\d{{1,4}})\.")
        return sorted({int(match[1]) for name in self._names if (match := pattern.match(name))})

    def under(self, prefix: str) -> set[str]:
        return {name for name in self._names if name.startswith(prefix)}

    def shape(self, name: str) -> tuple[int, ...]:
        if name not in self._names:
            raise rlx.InputError(f"{self.path} lacks the tensor {name}")
        return tuple(self._file.get_slice(name).get_shape())

    def read(self, name: str, shape: tuple[int, ...]) -> rlx.Array:
        if (found := self.shape(name)) != shape:
            raise rlx.InputError(f"{self.path}: {name} has shape {found}, and the G1 with this config needs {shape}")
        if (kind := self._file.get_slice(name).get_dtype()) not in ("F16", "F32", "F64"):
            raise rlx.InputError(f"{self.path}: {name} is of type {kind}, and the published weights are F32")
        values = self._file.get_tensor(name).astype(np.float32, copy=False)
        if not np.isfinite(values).all():
            raise rlx.InputError(f"{self.path}: {name} has values that are not finite")
        return values
