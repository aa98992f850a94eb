"""Reading MJCF and URDF files."""

import os
from pathlib import Path

import mujoco

import rlx


def load_spec(path: str | os.PathLike[str]) -> mujoco.MjSpec:
    """An MJCF or URDF file as a spec that can be edited before `compile_spec`."""
    file = Path(path).expanduser()
    if not file.is_file():
        raise rlx.InputError(f"{file}: {'is a folder, not a model file' if file.is_dir() else 'no such model file'}")
    try:
        return mujoco.MjSpec.from_file(str(file.absolute()))
    except (ValueError, mujoco.FatalError) as error:
        raise rlx.InputError(f"{file}: not a valid MJCF or URDF model: {_one_line(error)}") from None


def compile_spec(spec: mujoco.MjSpec, source: str | os.PathLike[str] = "model") -> mujoco.MjModel:
    """Compiles a spec. `source` names it in the message if it is broken."""
    try:
        return spec.compile()
    except (ValueError, mujoco.FatalError) as error:
        raise rlx.InputError(f"{source}: the model does not compile: {_one_line(error)}") from None


def load_model(path: str | os.PathLike[str]) -> mujoco.MjModel:
    """An MJCF or URDF file, compiled."""
    return compile_spec(load_spec(path), path)


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split())
