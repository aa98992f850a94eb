"""Reading MJCF and URDF files."""

import codecs
import html
import itertools
import os
import re
from pathlib import Path

import mujoco

import rlx

_KNOWN_SUFFIXES = (".xml", ".urdf", ".mjz")
_REFERENCE = re.compile(r"""\b(file\w*|meshdir|texturedir|assetdir)\s*=\s*(["'])(.*?)\2""")


def load_spec(path: str | os.PathLike[str]) -> mujoco.MjSpec:
    """An MJCF or URDF file as a spec that can be edited before `compile_spec`."""
    file = Path(path).expanduser()
    spec = _parse(file)
    if not spec.strippath:
        for mesh in spec.meshes:
            if mesh.file.startswith("package://"):
                mesh.file = _in_package(mesh.file, file)
    return spec


def model_files(path: str | os.PathLike[str]) -> list[Path]:
    """A model file and those that it refers to, such as includes and meshes. A file that is no XML refers to none."""
    # MuJoCo does not say what it read. So every place where it may look is tried, as a file too many does no harm.
    model = Path(path).expanduser().absolute()
    files, folders, references = {model: None}, {""}, set()
    unread = [model]
    while unread:
        for file in unread:
            for key, _, value in _REFERENCE.findall(_xml_text(file)):
                name = html.unescape(value).replace("\\", "/")
                if key.endswith("dir"):
                    folders.add(name)
                else:
                    references.add((file.parent, name))
        places = []
        for parent, name in references:
            names = (_in_package(name, model) if name.startswith("package://") else name, os.path.basename(name))
            places += [os.path.join(*parts) for parts in itertools.product({model.parent, parent}, folders, names)]
        found = {Path(os.path.normpath(place)) for place in places if os.path.isfile(os.path.normpath(place))}
        unread = sorted(found - files.keys())
        files |= dict.fromkeys(unread)
    return list(files)


def _xml_text(file: Path) -> str:
    if not os.access(file, os.R_OK):
        return ""
    with file.open("rb") as stream:
        start = stream.read(4096)
        encoding = "utf-16" if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
        is_xml = start.decode(encoding, errors="replace").lstrip().startswith("<")
        return (start + stream.read()).decode(encoding, errors="replace") if is_xml else ""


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
