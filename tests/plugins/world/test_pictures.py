import os
import subprocess
import sys

import numpy as np
import pytest

import rlx
from rlx_world import World


def centre_of(picture, channel):
    """The mean row and column of the pixels in which one colour stands out."""
    colours = picture.astype(int)
    return np.argwhere(colours[..., channel] > 1.5 * np.delete(colours, channel, 2).max(axis=2) + 5).mean(axis=0)


def test_a_picture_shows_the_chosen_world_the_right_way_up(opengl):
    world = World("pendulum", num_envs=2)
    world.simulator.qpos[:, 0] = [0, np.pi / 2]
    before = world.get_state()
    up, right = world.picture(0, 120, 90), world.picture(1, 120, 90)
    assert (up.shape, up.dtype) == ((90, 120, 3), np.uint8)
    assert centre_of(up, 2) == pytest.approx([11, 60], abs=3)
    assert centre_of(right, 2) == pytest.approx([45, 94], abs=3)
    np.testing.assert_array_equal(world.get_state(), before)


def test_the_camera_follows_a_free_robot_and_may_be_the_models_own(opengl, walker):
    world, other = World(model=walker), World("cartpole")
    world.simulator.qpos[0, 0] = 0.5
    other.picture(0, 16, 16)
    assert centre_of(world.picture(0, 700, 60), 0)[1] == pytest.approx(350, abs=3)
    other.close()
    assert centre_of(world.picture(0, 700, 60, camera="side"), 0)[1] > 360
    with pytest.raises(rlx.InputError, match="top"):
        world.picture(camera="top")


def test_impossible_pictures_are_refused():
    with pytest.raises(rlx.InputError, match="no world 1"):
        World("pendulum").picture(1)
    with pytest.raises(rlx.InputError, match="pixels a side"):
        World("pendulum").picture(0, 100_000, 10)


def test_without_opengl_worlds_step_and_a_picture_says_what_to_install():
    script = "from rlx_world import World; w = World('pendulum'); print(w.step([[0]]).episode_length); w.picture()"
    environment = os.environ | {"MUJOCO_GL": "disable"}
    result = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert result.stdout == "[1]\n"
    assert "InputError: pictures need OpenGL" in result.stderr
    assert "apt-get install libosmesa6" in result.stderr
