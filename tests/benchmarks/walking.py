"""Scores a stored G1 run on what a viewer would see: reward prompts for speeds, the gait, and the 38 tasks.

python -m tests.benchmarks.walking RUN [--motions PATH] [--episodes N] [key=value ...]
"""

import argparse
from contextlib import closing

import numpy as np
from scipy.signal import periodogram

import rlx
from rlx import travel_tools
from rlx_emd import Tracking
from rlx_legged import from_quaternions
from rlx_prompts import Prompter


def turn_left(physics, rate=1):
    """Rewards turning at 1 rad/s while on the feet."""
    turn_rate = (from_quaternions(physics[:, 3:7])[:, 2] * physics[:, 39:42]).sum(axis=1)
    return np.exp(-(((turn_rate - rate) / 0.5) ** 2)) * (physics[:, 2] > 0.6)


def turn_right(physics):
    return turn_left(physics, -1)


COMMANDS = {
    "move-ego-0-0.3": (0.3, 0, 0),
    "move-ego-0-0.7": (0.7, 0, 0),
    "move-ego-0-1": (1, 0, 0),
    "move-ego-180-0.3": (-0.3, 0, 0),
    "move-ego-90-0.3": (0, 0.3, 0),
    "move-ego--90-0.3": (0, -0.3, 0),
    turn_left: (0, 0, 1),
    turn_right: (0, 0, -1),
    # This one is met by any rate from 1 to 6 rad/s.
    "rotate-z-1-0.5": (0, 0, 1),
}
"""The forward and sideways speed and the rate of turning that each task names."""
LEFT_HIP, RIGHT_HIP = 7, 13


def gait(states, is_clip=False):
    """Strides a second and leg swing: the main frequency and the deviation of the left less the right hip pitch."""
    swing = (states[:, LEFT_HIP] - states[:, RIGHT_HIP])[len(states) // 5 :]
    # Of its rate, as a slow drift of the stance would otherwise hide a quick shuffle. A clip has neither.
    frequencies, power = periodogram(swing if is_clip else np.diff(swing), fs=50, nfft=4096)
    return frequencies[power.argmax()], swing.std()


def score_commands(run, episodes):
    header = [
        "Reward",
        "Asked",
        "Got",
        "Drift",
        "Turn",
        "Falls",
        "Within 25%",
        "Strides a second",
        "Swing",
    ]
    print(f"\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
    with Prompter(run, episodes=episodes) as prompter, closing(run.make_env(0, num_envs=1)) as env:
        for prompt, wanted in zip(prompter.rewards(list(COMMANDS)), COMMANDS.values(), strict=True):
            played = prompter.play(prompt).states.swapaxes(0, 1)
            *velocity, falls = np.array([list(travel_tools.moving(env, each).values()) for each in played]).T
            axis = np.abs(wanted).argmax()
            errors = np.abs(velocity[axis] / wanted[axis] - 1)
            drift = np.linalg.norm([velocity[other] for other in (0, 1) if other != axis], axis=0).mean()
            shares = [falls.mean(), np.mean((errors <= 0.25) & (falls == 0))]
            strides, swing = np.median([gait(each) for each in played], axis=0)
            cells = [
                f"{wanted[axis]}",
                f"{velocity[axis].mean():.2f}",
                f"{drift:.2f}",
                f"{np.abs(velocity[2]).mean():.2f}",
                *(f"{share:.0%}" for share in shares),
            ]
            print(f"| {prompt.name} | {' | '.join(cells)} | {strides:.2f} | {swing:.2f} |")
        like = [clip.physics for clip in env.demonstrations() if is_walk_at(env, clip.physics, 0.7)]
    if like:
        strides, swing = np.median([gait(each, is_clip=True) for each in like], axis=0)
        print(f"\nThe run's {len(like)} clips near 0.7 m/s: {strides:.2f} strides a second, swing {swing:.2f}.")


def is_walk_at(env, states, speed):
    return abs(travel_tools.moving(env, states)["forward_speed"] - speed) <= 0.25 * speed


def task_returns(run, episodes):
    """All tasks play at once, each in `episodes` worlds."""
    with closing(run.make_env(0, num_envs=1)) as env:
        tasks, states = list(env.reward_tasks()), run.agent.visited_states()
        rewards = np.maximum(env.rewards(tasks, states), 1e-20)
        prompts = run.agent.reward_prompts(env.observe_physics(states), rewards)
    with closing(run.make_env(0, num_envs=len(tasks) * episodes)) as env:
        actor, obs, played = run.agent.actor(len(tasks) * episodes), env.start_from(env.task_starts()), []
        actor.prompt = prompts.repeat(episodes, axis=0)
        for _ in range(env.spec.task_steps):
            step = env.step(actor.act(obs).action)
            obs = step.obs
            played.append(step.info["physics"].reshape(len(tasks), episodes, -1))
        by_task = zip(tasks, np.concatenate(played, axis=1), strict=True)
        return {task: env.rewards([task], own).sum() / episodes for task, own in by_task}


def score_tasks(run, episodes):
    returns = task_returns(run, episodes)
    print(f"\nMean of the {len(returns)} tasks: {np.mean(list(returns.values())):.0f} of 500.")
    print(", ".join(f"{task} {value:.0f}" for task, value in returns.items()))


def tracked(run, motions=None):
    return Tracking(Tracking.Settings(motions=motions, window=8), run.make_env, rlx.Context()).evaluate(run.agent)


def score_tracking(run, motions):
    result = tracked(run, motions)
    print("\n| Clips | Count | completed | travel | turn_error | EMD | distance |\n" + "|---" * 7 + "|")
    walks = [row for row in result.table if row["item"].startswith(("walk", "gait"))]
    for name, rows in {"walks": walks, "others": [row for row in result.table if row not in walks]}.items():
        if on_feet := [row for row in rows if row["kind"] != "floor"]:
            completed, turning = (np.mean([row[key] for row in on_feet]) for key in ("completed", "turn_error"))
            travel = f"{travel_tools.pooled(rows):.2f}" if any("travel" in row for row in rows) else ""
            errors = " | ".join(f"{np.mean([row[key] for row in rows]):.2f}" for key in ("emd", "distance"))
            print(f"| {name} | {len(on_feet)} of {len(rows)} | {completed:.2f} | {travel} | {turning:.2f} | {errors} |")
    overall = (f"{result.metrics[key]:.2f}" for key in ("completed", "travel", "turn_error", "emd", "distance"))
    print(f"| all | {len(result.table)} | {' | '.join(overall)} |")


def report(run, motions, episodes):
    score_tracking(run, motions)
    score_commands(run, episodes)
    score_tasks(run, max(1, episodes // 4))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("run")
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--motions", help="to track, in place of the run's own")
    parser.add_argument("--episodes", type=int, default=20, help="of each speed; the 38 tasks get a quarter")
    args = parser.parse_intermixed_args()
    report(rlx.load(args.run, args.overrides), args.motions, args.episodes)


if __name__ == "__main__":
    main()
