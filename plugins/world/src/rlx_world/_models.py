"""Reading MJCF and URDF files."""

import codecs
import os
from pathlib import Path

import mujoco

import rlx

_KNOWN_SUFFIXES = (".xml", ".urdf", ".mjz")


def load_spec(path: str | os.PathLike[str]) -> mujoco.MjSpec:
    """An MJCF or URDF file as a spec that can be edited before `compile_spec`."""
    file = Path(path).expanduser()
    spec = _parse(file)
    if not spec.strippath:
        for mesh in spec.meshes:
            if mesh.file.startswith("package://"):
                mesh.file = _in_package(mesh.file, file)
    return spec


def _in_package(address: str, model: Path) -> str:
    """Finds a ROS address from the folders that hold the model. One of them may be the package, under any name."""
    package, _, rest = address.removeprefix("package://").partition("/")
    folders = model.resolve().parents
    places = [*(folder / package / rest for folder in folders), *(folder / rest for folder in folders)]
    return next((str(place) for place in places if os.path.isfile(place)), address)


def _parse(file: Path) -> mujoco.MjSpec:
    if not file.is_file():
        raise rlx.InputError(f"{file}: {'is a folder, not a model file' if file.is_dir() else 'no such model file'}")
    try:
        content = file.read_bytes()
        is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        if file.suffix in _KNOWN_SUFFIXES and not is_wide:
            return mujoco.MjSpec.from_file(str(file.absolute()))
        # MuJoCo goes by the suffix and reads only UTF-8. A stand-in beside the file keeps relative paths working.
        stand_in = f"{file.absolute()}.xml"
        return mujoco.MjSpec.from_file(stand_in, {stand_in: content.decode("utf-16").encode() if is_wide else content})
    except OSError as error:
        raise rlx.InputError(f"{file}: cannot be read: {error.strerror}") from None
    except (ValueError, mujoco.FatalError) as error:
        raise rlx.InputError(f"{file}: not a valid MJCF or URDF model: {_one_line(error)}") from None


def compile_spec(spec: mujoco.MjSpec, source: str | os.PathLike[str] = "model") -> mujoco.MjModel:
    """Compiles a spec. `source` names it in the message if it is broken."""
    try:
        return spec.compile()
    except (ValueError, mujoco.FatalError) as error:
        raise rlx.InputError(f"{source}: the model does not compile: {_one_line(error)}") from None


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split())
