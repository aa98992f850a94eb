"""Every kind of prompt, with FB's untrained networks, on the envs that the project ships."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import rlx
from rlx_humanoid import NOMINAL_POSE
from rlx_prompts import Prompter

ARM = Path(__file__).parents[3] / "examples/arm"


def first_joint(physics):
    return 1 / (1 + physics[:, 0] ** 2)


def trained(folder, env):
    networks = {name: {"width": 8} for name in ("forward", "backward", "actor")}
    recipe = {
        "env": env | {"num_envs": 8, "threads": 1},
        "agent": {"type": "fb", "z_dim": 4, "batch_size": 32, "warmup_steps": 64, "burst_every": 64, **networks},
        "buffers": {"replay": {"type": "trajectories", "capacity": 200}},
        "train": {"env_steps": 128},
    }
    return rlx.run(recipe, ["agent.burst_updates=1"], folder / "run")


@pytest.mark.parametrize(
    ("env", "task"),
    [
        ({"type": "g1", "groups": ["state"]}, "move-ego-45-1.5 * raisearms-l-l + 0.5 * crouch-0.3"),
        ({"type": "maze"}, "east + clockwise"),
        ({"type": "mujoco", "model": str(ARM / "arm.xml"), "demonstrations": str(ARM / "clips")}, first_joint),
    ],
)
def test_a_chain(tmp_path, env, task):
    run = trained(tmp_path, env)
    with Prompter(run, episodes=2) as prompter:
        names = prompter.names()
        motion, goal = prompter.track(names["track"][0], 3), prompter.goal(names["goal"][0], 2)
        result = prompter.play(motion, goal, prompter.reward(task, 2))
    assert result.states.shape == (8, 2, run.env_spec.physics_size)
    assert (result.states[0] == motion.reference[0]).all()
    assert not goal.reference[0, -2:].any()
    assert [next(iter(scores)) for scores in result.scores] == ["distance", "distance", "return"]
    assert all(np.isfinite(list(scores.values())).all() for scores in result.scores)


@pytest.fixture(scope="module")
def glides(tmp_path_factory):
    """A G1 run on files in which the robot glides at 0.3 m/s. It cuts them into clips of 2 s."""
    folder = tmp_path_factory.mktemp("glides")
    (folder / "motions").mkdir()
    for name, frames in (("long", 139), ("just_over", 76), ("take@home", 10), ("take@work", 10)):
        rows = [[frame / 100, 0, 0.8, 0, 0, 0, 1, *NOMINAL_POSE] for frame in range(frames)]
        np.savetxt(folder / f"motions/{name}.csv", rows, delimiter=",")
    env = {"type": "g1", "groups": ["state"], "motions": str(folder / "motions"), "clip_seconds": 2}
    env["motion_format"] = {"fps": 30}
    with Prompter(trained(folder, env)) as prompter:
        yield prompter, folder / "motions"


def test_a_motion_is_tracked_to_its_end_though_training_drops_its_last_second(glides):
    prompter, folder = glides
    # 138 and 75 frames at 30 Hz last 4.6 and 2.5 s.
    steps = [prompter.track(motion).steps for motion in ("long", folder / "long.csv", "just_over", "long@2s")]
    assert steps == [229, 229, 124, 99]


def test_what_b_does_not_read_gets_a_notice(glides, capsys):
    """Its B reads the joints and the tilt, and neither the place nor the speed."""
    prompter, _ = glides
    prompter.reward(lambda physics: 1 / (1 + physics[:, 7] ** 2))
    prompter.track(np.tile(prompter.goal("long_0").reference, (9, 1)))
    assert "note:" not in capsys.readouterr().err
    prompter.reward(lambda physics: np.exp(physics[:, 36]))
    assert "does not read" in capsys.readouterr().err
    prompter.track("long")
    assert "reads no velocity" in capsys.readouterr().err


def test_prompts_report_where_the_robot_went(glides):
    prompter, _ = glides
    result = prompter.play(prompter.track("long", 100), prompter.reward("move-ego-0-0", 10))
    motion, reward = result.scores
    assert result.states[-1, :, 2].max() < 0.4, "an untrained robot falls"
    assert (motion["completed"], motion["clip_speed"], reward["falls"]) == pytest.approx((0, 0.3, 1), abs=1e-3)
    assert motion["travel"] < 0.5
    assert {"forward_speed", "sideways_speed", "turn_rate"} <= reward.keys()


def test_listing_and_mistyped_names_do_not_wait_for_pytorch_or_the_transport_solver(glides):
    program = """
import contextlib, sys
from rlx._cli import main
for arguments in (["--list"], ["--track", "lnog"], ["--goal", "long"], ["--reward", "move-ego"]):
    with contextlib.suppress(SystemExit):
        main(["prompt", sys.argv[1], *arguments])
sys.exit("torch" in sys.modules or "ot" in sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", program, glides[1].parent / "run"], capture_output=True, text=True)
    assert "--track long" in done.stdout
    assert all(text in done.stderr for text in ("Did you mean long?", "one of its frames", "no reward task"))
    assert done.returncode == 0


def test_motions_whose_names_look_like_those_of_clips_stay_apart(glides):
    assert glides[0].names()["track"] == ["just_over", "long", "take@home", "take@work"]


def test_a_goal_is_a_frame_of_a_motion_a_clip_or_a_file(glides):
    prompter, folder = glides
    goals = ("long_225", "long@2s_25", f"{folder}/long.csv_50")
    assert [prompter.goal(name).reference[0, 0] for name in goals] == pytest.approx([1.35, 0.75, 0.3])
    with pytest.raises(rlx.InputError, match=r"name one of its frames, .*long.csv_0 to .*long.csv_229"):
        prompter.goal(f"{folder}/long.csv")
