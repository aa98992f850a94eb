"""Scores a stored run of env `legged` on walking at half a leg's length a second, and on turning. Exits 1 if it fails.

python -m tests.benchmarks.own_robot RUN FRAMES.png [--seed N]
"""

import argparse
import sys
from contextlib import closing

import numpy as np
from PIL import Image

import rlx
from rlx_prompts import Prompter
from rlx_protocols import video_tools


def leg_length(env):
    """Along the links, from the leg's first joint to the foot."""
    model, length = env.simulator.model, 0
    body = model.body(env.control_interface()["feet"]["links"][0])
    while body.parentid[0] != body.rootid[0]:
        body, length = model.body(body.parentid[0]), length + np.linalg.norm(body.pos)
    return length


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("run")
    parser.add_argument("frames")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    run, sheet, passed = rlx.load(args.run), [], True
    with Prompter(run, episodes=20, seed=args.seed) as prompter, closing(run.make_env(0, num_envs=1)) as env:
        leg = leg_length(env)
        # A policy falls short of its prompt, so each prompt asks for more than the pass mark.
        for velocity, score, least in [
            ((0.75 * leg, 0, 0), "forward_speed", leg / 2),
            ((0, 0, 1), "turn_rate", 0.5),
            ((0, 0, -1), "turn_rate", -0.5),
        ]:
            print(result := prompter.play(prompter.velocity(*velocity)))
            passed &= result.scores[0][score] / least >= 1 and result.scores[0]["falls"] <= 0.1
            scene = video_tools.Scene(caption="", states=result.states[100:160, 0])
            sheet.append(np.hstack(list(video_tools.frames(env, [scene], 6, (170, 190)))[:10]))
    Image.fromarray(np.vstack(sheet)).save(args.frames)
    print(f"A leg is {leg:.2f} m long. It {'passes' if passed else 'fails'}.")
    sys.exit(not passed)


if __name__ == "__main__":
    main()
