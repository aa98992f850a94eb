"""Mistakes that can be found before any work."""

import os
from importlib.util import find_spec
from pathlib import Path

import rlx
import rlx_prompts


def require_libraries(*names: str) -> None:
    if not all(map(find_spec, names)):
        raise rlx.InputError(f"this needs the ONNX libraries; run `pip install {' '.join(names)}`")


def output_file(file: str | os.PathLike[str], *suffixes: str) -> Path:
    """The suffix keeps a slip from replacing a recipe or a checkpoint."""
    if (path := rlx_prompts.destination(file)).suffix.lower() not in suffixes:
        raise rlx.InputError(f"{path}: the name of the file must end in {' or '.join(suffixes)}")
    return path
