"""Finds motion files and reads them."""

import glob
from pathlib import Path

import numpy as np

import rlx

from .motion import Motion
from .options import ReadOptions


def read_motions(source: str, options: ReadOptions) -> list[Motion]:
    """Every clip in a file, folder or glob."""
    path = Path(source).expanduser()
    if path.is_dir():
        files = sorted(path.rglob("*.csv"))
    else:
        files = [path] if path.exists() else [Path(match) for match in sorted(glob.glob(str(path), recursive=True))]
    if not files:
        raise rlx.InputError(f"{source}: no motion files there.")
    stems = [file.stem for file in files]
    motions = []
    for file in files:
        try:
            rows = np.loadtxt(file, delimiter=",", ndmin=2)
        except ValueError as error:
            raise rlx.InputError(f"{file}: {error}") from None
        if rows.shape[1] != 36:
            raise rlx.InputError(f"{file}: has {rows.shape[1]} columns; a G1 motion has 36.")
        rows[:, 3:7] = rows[:, [6, 3, 4, 5]] / np.linalg.norm(rows[:, 3:7], axis=1, keepdims=True)
        motions.append(Motion(file.stem if stems.count(file.stem) == 1 else str(file), options.fps or 30.0, rows))
    return motions
