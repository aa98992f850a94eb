"""The G1's motions: the built-in libraries, files, and the download that `rlx motions` offers."""

import hashlib
import io
import os
from contextlib import suppress
from dataclasses import replace
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import platformdirs

import rlx
import rlx_motions
from rlx_humanoid._choreography import FPS
from rlx_humanoid._description import SKELETON
from rlx_humanoid._gaits import gait_motions
from rlx_humanoid._starter import starter_motions
from rlx_humanoid.settings import LIBRARIES, STARTER_GAITS
from rlx_legged.settings import STARTER_RISE
from rlx_motions import Motion as Motion
from rlx_motions import ReadOptions as ReadOptions

_LAFAN1_TERMS = """LAFAN1 is by Ubisoft La Forge, retargeted to the G1 by Unitree. Its licence is CC BY-NC-ND 4.0:
non-commercial use only, with credit, and no sharing of altered copies.
https://creativecommons.org/licenses/by-nc-nd/4.0/"""
_LAFAN1 = rlx_motions.Download("lvhaidong/LAFAN1_Retargeting_Dataset", "g1", _LAFAN1_TERMS)
_SYNTHETIC = (
    "The motions are the built-in starter library: synthetic clips made in code, not recordings. "
    "For real ones run `rlx motions fetch lafan1` and set env.motions to its folder."
)


def library_motions(name: str) -> list[Motion]:
    return list(_made_once(name))


@cache
def _made_once(name: str) -> list[Motion]:
    if name == STARTER_RISE:
        with resources.files("rlx_humanoid").joinpath("rise.csv").open(encoding="utf-8") as file:
            return [Motion("rise", 50, np.loadtxt(file, delimiter=","))]
    first, *others = (Motion(clip, FPS, qpos) for clip, qpos in _performed(name).items())
    return [replace(first, notices=(_SYNTHETIC,)), *others]


def _performed(name: str) -> dict[str, rlx.Array]:
    """Solving a library takes seconds, so it is kept in the user's cache, under a hash of the code that made it."""
    code = b"".join(file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py")))
    file = platformdirs.user_cache_path("rlx") / f"{name}-{hashlib.sha256(code).hexdigest()[:16]}.npz"
    with suppress(OSError, ValueError, EOFError, BadZipFile), file.open("rb") as stream:
        return dict(np.load(stream))
    motions = starter_motions() + (gait_motions() if name == STARTER_GAITS else [])
    clips: dict[str, Any] = {each.name: each.qpos for each in motions}
    np.savez(content := io.BytesIO(), **clips)
    with suppress(OSError, rlx.RunError):
        file.parent.mkdir(parents=True, exist_ok=True)
        rlx.replace_file(file, content.getvalue())
    return clips


def read_motions(source: str | os.PathLike[str], options: ReadOptions | None = None) -> list[Motion]:
    """Every clip in a file, folder or glob. One `rlx.InputError` lists all that cannot be read."""
    return rlx_motions.read_motions(source, SKELETON, options)


G1 = rlx_motions.DefaultRobot(SKELETON, dict.fromkeys(LIBRARIES, library_motions), {"lafan1": _LAFAN1})
