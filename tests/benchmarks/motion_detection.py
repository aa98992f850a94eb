"""Counts how rlx reads pieces of real clips that are saved without a header in each convention.

python tests/benchmarks/motion_detection.py LAFAN1_FOLDER
"""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

import rlx
from rlx_humanoid import SKELETON, ReadOptions, read_motions

XYZW = [0, 1, 2, 4, 5, 6, 3]
JOINTS = list(range(7, 36))
CONVENTIONS = {
    "as published": lambda qpos: qpos[:, XYZW + JOINTS],
    "wxyz": lambda qpos: qpos,
    "Isaac order": lambda qpos: qpos[:, XYZW + [7 + joint for joint in SKELETON.orders["isaac"]]],
    "degrees": lambda qpos: np.c_[qpos[:, XYZW], np.degrees(qpos[:, 7:])],
    "centimetres": lambda qpos: np.c_[100 * qpos[:, :3], qpos[:, XYZW[3:] + JOINTS]],
}
OUTCOMES = ("right", "asked", "wrong, with a notice", "wrong, in silence")


def outcome(path, qpos):
    try:
        (motion,) = read_motions(str(path), ReadOptions(fps=30))
    except rlx.InputError:
        return "asked"
    if np.allclose(motion.qpos, qpos, atol=1e-5):
        return "right"
    return "wrong, with a notice" if any("motion_format" in n for n in motion.notices) else "wrong, in silence"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--pieces", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    clips = [motion.qpos for motion in read_motions(arguments.folder, ReadOptions())]
    random = np.random.default_rng(arguments.seed)
    print("| Piece | Saved in |", " | ".join(OUTCOMES), "|")
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "piece.npy")
        for seconds in (10, 1):
            counts = {name: Counter() for name in CONVENTIONS}
            for _ in range(arguments.pieces):
                clip = clips[random.integers(len(clips))]
                piece = clip[random.integers(len(clip) - 30 * seconds) :][: 30 * seconds]
                for name, save in CONVENTIONS.items():
                    np.save(path, save(piece))
                    counts[name][outcome(path, piece)] += 1
            for name, count in counts.items():
                print(f"| {seconds} s | {name} |", " | ".join(str(count[key]) for key in OUTCOMES), "|", flush=True)


if __name__ == "__main__":
    main()
