"""Finds a model's meshes, and leaves out those that only dress it and cannot be loaded."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

import mujoco

_IN_PACKAGE = re.compile(r"(?:(?:package|model)://([^/]*)|(?:file://)?\$\(find(?:-pkg-share)? +([^)]*)\))/(.*)")


def other_places(address: str, model: Path) -> Iterator[Path]:
    """Where a mesh may be that is not where MuJoCo looks, the likeliest first. A ROS package may have been renamed."""
    address, folders = address.replace("\\", "/"), model.resolve().parents
    if named := _IN_PACKAGE.fullmatch(address):
        yield from (folder / (named[1] or named[2] or "") / named[3] for folder in folders)
        yield from (folder / named[3] for folder in folders)
    elif address.startswith("file://"):
        address = unquote(address.removeprefix("file://"))
    # The path may be from the model's folder or its parent, or from the machine on which it was written.
    parts = Path(address).parts
    yield from (Path(folder, *parts[start:]) for start in range(len(parts)) for folder in folders[:2])
    yield from (folder / "meshes" / os.path.basename(address) for folder in folders[:2])


def find_meshes(spec: mujoco.MjSpec, model: Path) -> None:
    """Gives the whole path to each mesh that MuJoCo would not find."""
    folder = model.absolute().parent / spec.meshdir
    own = [folder / (Path(mesh.file).name if spec.strippath else mesh.file) for mesh in spec.meshes]
    found = [
        place if os.path.isfile(place) else next(filter(os.path.isfile, other_places(mesh.file, model)), None)
        for mesh, place in zip(spec.meshes, own, strict=True)
    ]
    # Stripping would undo the new paths. Without it, the others need theirs too.
    meshes = [
        (mesh, place, usual) for mesh, place, usual in zip(spec.meshes, found, own, strict=True) if mesh.file and place
    ]
    if any(place != usual for _, place, usual in meshes):
        for mesh, place, usual in meshes:
            if spec.strippath or place != usual:
                mesh.name, mesh.file = mesh.name or Path(mesh.file).stem, str(place)
        spec.strippath = False


def drop_broken_visuals(spec: mujoco.MjSpec) -> list[str]:
    """Removes each mesh that does not load and that no contact or inertia depends on. Gives their files."""
    paired = {name for pair in spec.pairs for name in (pair.geomname1, pair.geomname2)}

    def matters(geom: mujoco.MjsGeom) -> bool:
        has_mass = not geom.parent.explicitinertial and geom.mass != 0 and geom.density > 0
        return bool(geom.contype or geom.conaffinity or geom.name in paired or has_mass)

    dropped = []
    for mesh in list(spec.meshes):
        geoms = [geom for geom in spec.geoms if geom.meshname == (mesh.name or Path(mesh.file).stem)]
        if mesh.file and geoms and not any(map(matters, geoms)) and not _loads(mesh, spec):
            dropped.append(os.path.basename(mesh.file))
            for item in (*geoms, mesh):
                spec.delete(item)
    return dropped


def _loads(mesh: mujoco.MjsMesh, spec: mujoco.MjSpec) -> bool:
    alone = mujoco.MjSpec()
    alone.modelfiledir, alone.meshdir, alone.strippath = spec.modelfiledir, spec.meshdir, spec.strippath
    alone.add_mesh(name="mesh", file=mesh.file, scale=mesh.scale, inertia=mesh.inertia)
    alone.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_MESH, meshname="mesh", contype=0, conaffinity=0)
    try:
        alone.compile()
    except (ValueError, mujoco.FatalError):
        return False
    return True
