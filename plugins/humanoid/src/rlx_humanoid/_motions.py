"""The G1's motions: the built-in libraries, files, and the download that `rlx motions` offers."""

import os
from dataclasses import replace
from functools import cache
from importlib import resources

import numpy as np

import rlx_motions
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
    first, *others = starter_motions() + (gait_motions() if name == STARTER_GAITS else [])
    return [replace(first, notices=(_SYNTHETIC,)), *others]


def read_motions(source: str | os.PathLike[str], options: ReadOptions | None = None) -> list[Motion]:
    """Every clip in a file, folder or glob. One `rlx.InputError` lists all that cannot be read."""
    return rlx_motions.read_motions(source, SKELETON, options)


G1 = rlx_motions.DefaultRobot(SKELETON, dict.fromkeys(LIBRARIES, library_motions), {"lafan1": _LAFAN1})
