"""The starter clips, as the env hands them out, judged on the MuJoCo model."""

import mujoco
import numpy as np
import pytest
from scipy.spatial import ConvexHull
from scipy.spatial.distance import pdist

from rlx_humanoid import JOINT_RANGES, _motions, starter_motions
from tests.plugins.humanoid.g1_helpers import make_env, resample

STRIDE = 3
FRAME_SECONDS = 0.02 * STRIDE
SOLE = np.array([[-0.055, 0.02, -0.035], [-0.055, -0.02, -0.035], [0.125, 0.025, -0.035], [0.125, -0.025, -0.035]])


@pytest.fixture(scope="module")
def env():
    return make_env(groups=["pose"])


@pytest.fixture(scope="module")
def clips(env):
    return {clip.name: clip.physics for clip in env.demonstrations()}


@pytest.fixture(scope="module")
def traces(env, clips):
    """For each clip: the corners of the soles, the centre of mass, and the depth of the deepest contact."""
    model = env.simulator.model
    data = mujoco.MjData(model)
    feet = data.body("left_ankle_roll_link"), data.body("right_ankle_roll_link")

    def measure(state):
        data.qpos = state[:36]
        mujoco.mj_fwdPosition(model, data)
        corners = np.concatenate([foot.xpos + SOLE @ foot.xmat.reshape(3, 3).T for foot in feet])
        return corners, data.subtree_com[1].copy(), -data.contact.dist.min(initial=0)

    return {
        name: [np.array(column) for column in zip(*map(measure, physics[::STRIDE]), strict=True)]
        for name, physics in clips.items()
    }


def depth_inside(corners, point):
    """How far a point on the floor lies inside the hull of the corners that touch it."""
    hull = ConvexHull(corners[corners[:, 2] < 0.003, :2])
    return -(hull.equations @ (*point, 1)).max()


def test_the_library_says_what_it_is_and_is_always_the_same(env, clips):
    (notice,) = env.spec.notices
    assert "synthetic" in notice
    assert "rlx motions fetch lafan1" in notice
    assert {name.split("_")[0] for name in clips} == {"stand", "sway", "reach", "wave", "squat", "bow", "step", "walk"}
    assert [len(physics) for physics in clips.values()] == [500] * 31
    for motion in starter_motions():
        np.testing.assert_array_equal(resample(motion), clips[motion.name])


def test_joints_stay_within_their_ranges_and_the_reach_of_actions_at_modest_speeds(env, clips):
    for name, physics in clips.items():
        angles = env.pose(physics)
        assert np.all((angles > JOINT_RANGES[:, 0]) & (angles < JOINT_RANGES[:, 1])), name
        assert np.abs(env.actions_for(angles)).max() < 1, name
        assert np.abs(physics[:, 42:]).max() < 7, name


def test_a_foot_is_always_flat_on_the_floor_and_nothing_slides_or_penetrates(traces):
    for name, (corners, _, penetration) in traces.items():
        heights = np.abs(corners[..., 2]).reshape(-1, 2, 4).max(axis=2)
        assert heights.min(axis=1).max() < 0.001, name
        assert penetration.max() < 0.001, name
        down = np.repeat(heights < 0.001, 4, axis=1)
        speed = np.linalg.norm(np.diff(corners[..., :2], axis=0), axis=-1) / FRAME_SECONDS
        assert speed[down[1:] & down[:-1]].max() < 0.02, name


def test_the_centre_of_mass_is_over_the_feet_in_slow_clips(traces):
    for name, (corners, centre, _) in traces.items():
        if not name.startswith(("step", "walk")):
            assert min(map(depth_inside, corners, centre[:, :2])) > 0.01, name


def test_the_centre_of_pressure_is_under_the_feet_when_stepping(traces):
    for name, (corners, centre, _) in traces.items():
        if name.startswith(("step", "walk")):
            acceleration = np.diff(centre, 2, axis=0) / FRAME_SECONDS**2
            pressure = centre[1:-1, :2] - centre[1:-1, 2:] * acceleration[:, :2] / (9.81 + acceleration[:, 2:])
            assert min(map(depth_inside, corners[1:-1], pressure)) > 0, name
            assert corners[..., 2].max() > 0.05, name


def test_walks_go_where_their_names_say(clips):
    travel = {name: physics[-1, :2] - physics[0, :2] for name, physics in clips.items()}
    assert travel["walk_forward"][0] > 2.5
    assert travel["walk_backward"][0] < -1.5
    assert travel["step_left"][1] > 0.5
    assert travel["step_right"][1] < -0.5


def test_clips_differ_from_each_other_and_from_the_mean_pose(env, clips):
    angles = np.array([env.pose(physics) for physics in clips.values()])
    from_mean = np.linalg.norm(angles - angles.mean(axis=(0, 1)), axis=-1).mean(axis=1)
    assert from_mean.min() > 1.2
    assert from_mean.mean() > 2.4
    # The distance between two clips' means is a lower bound of the transport cost between them.
    between = pdist(angles.mean(axis=1))
    assert between.min() > 0.5
    assert np.median(between) > 3
    assert np.ptp(angles.mean(axis=1)[:, [0, 3, 6, 9]], axis=0).min() > 1, "hips and knees vary too"


def test_the_cache_gives_the_same_clips_and_may_be_damaged_or_unwritable(tmp_path, monkeypatch):
    made, calls = starter_motions()[:2], []
    monkeypatch.setattr(_motions, "starter_motions", lambda: calls.append(1) or made)
    monkeypatch.setattr(_motions.platformdirs, "user_cache_path", lambda name: tmp_path / name)

    def solved_so_far():
        clips = _motions._performed("starter")
        np.testing.assert_equal(clips, {each.name: each.qpos for each in made})
        return len(calls)

    (tmp_path / "rlx").touch()
    assert solved_so_far() == 1
    (tmp_path / "rlx").unlink()
    assert (solved_so_far(), solved_so_far()) == (2, 2)
    (file,) = (tmp_path / "rlx").iterdir()
    file.write_bytes(file.read_bytes()[:1000])
    assert (solved_so_far(), solved_so_far()) == (3, 3)
