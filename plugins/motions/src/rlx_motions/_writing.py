"""Writes clips in rlx's plain format: an NPZ file for each, which states every convention."""

import io
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

import rlx

from ._formats.records import FORMAT_KEY, FORMAT_VERSION
from ._types import Motion


def write_motions(
    motions: Sequence[Motion], joint_names: Sequence[str], out: Path, *, overwrite: bool = False
) -> list[Path]:
    """Writes into the folder `out`, or to `out` itself if it ends in .npz. Gives the files."""
    targets = _targets(motions, out)
    try:
        if not overwrite and (taken := next(filter(Path.exists, targets), None)):
            raise rlx.InputError(f"{taken} exists, so nothing was written. Choose another place, or add --overwrite.")
        targets[0].parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise rlx.InputError(f"{out}: cannot be written to: {error.strerror}.") from None
    for motion, target in zip(motions, targets, strict=True):
        arrays = {FORMAT_KEY: FORMAT_VERSION, "fps": motion.fps, "qpos": motion.qpos, "joint_names": joint_names}
        arrays |= ({"loops": 1} if motion.loops else {}) | ({} if motion.times is None else {"time": motion.times})
        np.savez(content := io.BytesIO(), **arrays)  # type: ignore[arg-type]
        rlx.replace_file(target, content.getvalue())
    return targets


def _targets(motions: Sequence[Motion], out: Path) -> list[Path]:
    if out.suffix.lower() in (".csv", ".pkl", ".npy", ".json"):
        raise rlx.InputError(f"{out}: rlx writes NPZ files. Give a folder, or a name that ends in .npz.")
    if out.suffix.lower() == ".npz":
        if len(motions) > 1:
            raise rlx.InputError(f"{out}: one file holds one clip, and there are {len(motions)}. Give a folder.")
        return [out]
    stems: dict[str, str] = {}
    for motion in motions:
        # Names come from files, so they must not lead out of the folder or hide in it.
        stem = plain = re.sub(r'^[.~]|^__|[/\\:*?"<>|]', "_", motion.name).encode()[:200].decode(errors="ignore")
        copy = 1
        while stem.casefold() in stems:
            copy += 1
            stem = f"{plain}_{copy}"
        stems[stem.casefold()] = stem
    return [out / f"{stem}.npz" for stem in stems.values()]
