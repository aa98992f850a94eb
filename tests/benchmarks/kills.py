"""Kills a run with SIGKILL at random times, resumes it each time, and compares it with one that was left alone.

    python tests/benchmarks/kills.py [--kills 20] [RECIPE [KEY=VALUE ...]]

The default is a small Def-MARL run that saves at every other step, so that many kills fall inside a save.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SMALL_DEFMARL = [
    "defmarl",
    "device=cpu",
    "env.num_envs=4",
    "env.episode_steps=16",
    "agent.minibatches=2",
    "evaluators.safety.episodes=4",
    "train={env_steps: 3200, eval_every: 320, checkpoint_every: 8, log_every: 64}",
]


def start(recipe, folder):
    arguments = (
        ["resume", folder, "--trust-code"] if (folder / "recipe.yaml").exists() else ["run", *recipe, "--out", folder]
    )
    process = subprocess.Popen(
        [sys.executable, "-m", "rlx", *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    )
    said = []
    for line in process.stderr:
        said.append(line)
        if "damaged" in line:
            process.kill()
            sys.exit(f"A kill left a damaged checkpoint: {line}")
        if "Ctrl-C saves" in line:
            return process
    sys.exit(f"The run did not start:\n{''.join(said)}")


def finish(process):
    said = process.communicate()[1]
    if process.returncode:
        sys.exit(f"The run failed:\n{said}")


def last_checkpoint(folder):
    return max((folder / "checkpoints").glob("*-step-*"), default=None)


def saved_step(folder):
    last = last_checkpoint(folder)
    return int(last.name.split("-")[-1]) if last else -1


def outcome(folder):
    """Every component of the last checkpoint, and every metric that does not depend on the clock."""
    last = last_checkpoint(folder)
    files = {path.name: path.read_bytes() for path in last.glob("*.safetensors") if path.stem != "loop"}
    rows = map(json.loads, (folder / "metrics.jsonl").read_text().splitlines())
    return files | {"metrics": [{name: row[name] for name in row if not name.startswith("speed/")} for row in rows]}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("recipe", nargs="*", default=SMALL_DEFMARL)
    options = parser.parse_args()
    chance = random.Random(options.seed)
    with tempfile.TemporaryDirectory() as scratch:
        whole, killed = Path(scratch, "whole"), Path(scratch, "killed")
        finish(start(options.recipe, whole))
        seconds = json.loads((whole / "summary.json").read_text())["seconds"]
        saves, steps = map(int, last_checkpoint(whole).name.split("-step-"))

        inside_saves = 0
        # A random step spreads the kills over the run, and a random wait spreads them over what happens at a step.
        for kill, target in enumerate(sorted(chance.uniform(0, 0.8 * steps) for _ in range(options.kills)), 1):
            process = start(options.recipe, killed)
            while process.poll() is None and saved_step(killed) < target:
                time.sleep(0.005)
            time.sleep(chance.uniform(0, 2 * seconds / saves))
            if process.poll() is not None:
                sys.exit(f"The run ended before kill {kill}; give it more checkpoints.\n{process.communicate()[1]}")
            process.kill()
            process.communicate()
            is_inside = any((killed / "checkpoints" / name).exists() for name in (".partial", ".pruned"))
            inside_saves += is_inside
            print(f"kill {kill:2}: after step {saved_step(killed)}{', inside a save' if is_inside else ''}", flush=True)
        finish(start(options.recipe, killed))

        expected, found = outcome(whole), outcome(killed)
    if differing := [name for name in expected.keys() | found.keys() if expected.get(name) != found.get(name)]:
        sys.exit(f"These differ from the run that was left alone: {', '.join(differing)}")
    print(f"Identical after {options.kills} kills, {inside_saves} of them inside a save: {', '.join(sorted(found))}")


if __name__ == "__main__":
    main()
