"""Checks that loading motions scales: ten times the files may take eleven times the time and the memory.

python tests/benchmarks/motion_loading.py LAFAN1_FOLDER

Each measurement is a fresh process that builds the G1 env and takes its demonstrations, so the clips are read, checked,
resampled and turned into observations. Imports are left out of the ratios, since a fixed cost would flatter them, and
are part of the time until the folder is ready. Exits with 1 if a bound is missed.
"""

import argparse
import json
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

COPIES, MOST_RATIO, MOST_SECONDS = 10, 11, 10


def peak_mib():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def measure(folder):
    import rlx
    from rlx_humanoid import (
        G1,
        G1Settings,
        read_motions,  # noqa: F401 (it would be imported inside the timing)
    )

    memory, cpu, wall = peak_mib(), time.process_time(), time.perf_counter()
    env = G1(G1Settings(num_envs=1, threads=1, motions=folder), rlx.Context(seed=0))
    clips = len(env.demonstrations())
    cpu, wall = time.process_time() - cpu, time.perf_counter() - wall
    print(json.dumps({"clips": clips, "CPU s": cpu, "wall s": wall, "MiB": peak_mib() - memory}))


def best_of(folder, repeats):
    runs = []
    for _ in range(repeats):
        start = time.perf_counter()
        child = subprocess.run([sys.executable, __file__, folder, "--child"], stdout=subprocess.PIPE, check=True)
        runs.append(json.loads(child.stdout) | {"process s": time.perf_counter() - start})
    return {key: min(run[key] for run in runs) for key in runs[0]}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--child", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.child:
        return measure(arguments.folder)
    once = best_of(arguments.folder, arguments.repeats)
    with tempfile.TemporaryDirectory() as scratch:
        for copy in range(COPIES):
            shutil.copytree(arguments.folder, Path(scratch, str(copy)))
        tenfold = best_of(scratch, arguments.repeats)
    ratios = {key: tenfold[key] / once[key] for key in once}
    print(f"{'':10}{'1x':>10}{f'{COPIES}x':>10}{'ratio':>10}")
    for key in once:
        print(f"{key:10}{once[key]:10.1f}{tenfold[key]:10.1f}{ratios[key]:10.2f}")
    return int(max(ratios["CPU s"], ratios["MiB"]) > MOST_RATIO or once["process s"] > MOST_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
