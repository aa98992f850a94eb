"""Reading MJCF and URDF files."""

import html
import itertools
import os
import re
from pathlib import Path

import mujoco

import rlx
from rlx_world._meshes import drop_broken_visuals, find_meshes, other_places

_KNOWN_SUFFIXES = (".xml", ".urdf")
_REFERENCE = re.compile(r"""\b(file\w*|meshdir|texturedir|assetdir)\s*=\s*(["'])(.*?)\2""")
_URDF = re.compile(r"(?:\s|<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^>]*>)*+<robot\b", re.S)
_MATERIAL = r"<material\b[^<>]*?(?:/>|>(?:(?!</?material\b).)*+</material>)"
_VISUAL = re.compile(r"<visual\b[^<>]*(?<!/)>(?:(?!</?visual\b).)*+</visual>", re.S)


def load_spec(path: str | os.PathLike[str]) -> mujoco.MjSpec:
    """An MJCF or URDF file as a spec that can be edited before `compile_spec`."""
    file = Path(path).expanduser()
    spec = _parse(file)
    find_meshes(spec, file)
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
        places: list[str | Path] = []
        for parent, name in references:
            names = (name, os.path.basename(name))
            usual = [os.path.join(*parts) for parts in itertools.product({model.parent, parent}, folders, names)]
            is_usual = any(map(os.path.isfile, usual)) and "://" not in name
            places += usual if is_usual else [*usual, next(filter(os.path.isfile, other_places(name, model)), "")]
        found = {Path(os.path.normpath(place)) for place in places if os.path.isfile(os.path.normpath(place))}
        unread = sorted(found - files.keys())
        files |= dict.fromkeys(unread)
    return list(files)


def is_urdf(file: Path) -> bool:
    """By its content, whatever its suffix."""
    return bool(_URDF.match(_xml_text(file)))


def _xml_text(file: Path) -> str:
    if not os.access(file, os.R_OK):
        return ""
    with file.open("rb") as stream:
        start = stream.read(4096)
        return rlx.decode_text(start + stream.read()) if rlx.decode_text(start).lstrip().startswith("<") else ""


def _with_one_material(visual: re.Match[str]) -> str:
    """Exporters list every material of a mesh, and MuJoCo allows one. The lines stay, for its messages."""
    seen = itertools.count()
    return re.sub(_MATERIAL, lambda each: "\n" * each[0].count("\n") if next(seen) else each[0], visual[0], flags=re.S)


def _parse(file: Path) -> mujoco.MjSpec:
    if not file.is_file():
        raise rlx.InputError(f"{file}: {'is a folder, not a model file' if file.is_dir() else 'no such model file'}")
    try:
        content = file.read_bytes()
        text = rlx.decode_text(content)
        mended = _VISUAL.sub(_with_one_material, text) if _URDF.match(text) else text
        is_usable = mended == text and b"\0" not in content[:4]
        if file.suffix == ".mjz" or (file.suffix in _KNOWN_SUFFIXES and is_usable):
            return mujoco.MjSpec.from_file(str(file.absolute()))
        # MuJoCo goes by the suffix and reads only UTF-8. A stand-in beside the file keeps relative paths working.
        stand_in = f"{file.absolute()}.xml"
        return mujoco.MjSpec.from_file(stand_in, {stand_in: content if is_usable else mended.encode()})
    except OSError as error:
        raise rlx.InputError(f"{file}: cannot be read: {error.strerror}") from None
    except (ValueError, mujoco.FatalError) as error:
        raise rlx.InputError(f"{file}: not a valid MJCF or URDF model: {_one_line(error)}") from None


def compile_spec(
    spec: mujoco.MjSpec, source: str | os.PathLike[str] = "model", notices: list[str] | None = None
) -> mujoco.MjModel:
    """Compiles a spec. `source` names it in the message if it is broken.

    Meshes that are only for looks, and that do not load, are taken out of it. That is added to `notices`.
    """
    try:
        return spec.compile()
    except (ValueError, mujoco.FatalError) as error:
        if not (dropped := drop_broken_visuals(spec)):
            raise rlx.InputError(f"{source}: the model does not compile: {_one_line(error)}") from None
    if notices is not None:
        notices.append(
            f"{source}: is drawn without {len(dropped)} meshes that are missing or do not load, such as {dropped[0]}"
        )
    return compile_spec(spec, source)


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split())
