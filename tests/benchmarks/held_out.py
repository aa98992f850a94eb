"""Trains the G1 on some LAFAN1 files and scores it on files that it has not seen.

    python -m tests.benchmarks.held_out LAFAN1 OUT [--tune] [--controls] [--recipe RECIPE] [key=value ...]

Three files are kept for final scores. With --tune they are left out altogether, and two of the others are scored.
A run that is already in OUT is resumed.
"""

import argparse
import shutil
from pathlib import Path

import rlx
from tests.benchmarks.tracking_baselines import print_curve, print_scores, score_with_controls
from tests.benchmarks.walking import report

FINAL = {"dance1_subject3", "fight1_subject3", "walk2_subject1"}
TUNING = {"dance1_subject2", "walk3_subject3"}


def gather(files, names, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        shutil.copy(files[name], folder)
    return str(folder)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("lafan1", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--tune", action="store_true")
    parser.add_argument("--recipe", default="bfm_zero")
    parser.add_argument("--episodes", type=int, default=20)
    parser.add_argument("--controls", action="store_true")
    args = parser.parse_intermixed_args()
    files = {path.stem: path for path in args.lafan1.glob("*.csv")}
    if missing := (FINAL | TUNING) - files.keys():
        parser.error(f"{args.lafan1} lacks {', '.join(sorted(missing))}")
    scored = TUNING if args.tune else FINAL
    folder = args.out.absolute() / ("tuning" if args.tune else "final")
    seen = gather(files, files.keys() - FINAL - scored, folder / "seen")
    unseen = gather(files, scored, folder / "unseen")
    if (folder / "run").exists():
        run = rlx.resume(folder / "run", args.overrides)
    else:
        run = rlx.run(args.recipe, [*args.overrides, f"env.motions={seen}"], folder / "run")
    print(f"On the training files, in {run.summary['seconds'] / 60:.1f} minutes:")
    print_curve(run)
    print(f"\nOn {', '.join(sorted(scored))}:")
    report(run, unseen, args.episodes)
    if args.controls:
        print_scores(score_with_controls(run, unseen))


if __name__ == "__main__":
    main()
