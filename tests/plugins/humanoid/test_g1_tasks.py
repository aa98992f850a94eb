"""The G1's reward tasks and goals."""

import math
from contextlib import closing

import mujoco
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import rlx
from rlx_humanoid import G1, G1Settings


@pytest.fixture(scope="module")
def env():
    with closing(G1(G1Settings(num_envs=2, threads=1), rlx.Context())) as built:
        yield built


def lin(x, low, high, margin, y):
    return max(0, 1 - (1 - y) * max(low - x, x - high, 0) / margin)


def still(vector, margin):
    return sum(0.1 ** ((each / margin) ** 2) for each in vector) / len(vector)


def one_by_one(model, state):
    """The published formulas for one state, on MuJoCo's own velocities. The 38 come first, then others."""
    data = mujoco.MjData(model)
    data.qpos, data.qvel = state[:36], state[36:]
    mujoco.mj_forward(model, data)
    mujoco.mj_subtreeVel(model, data)
    torso, motion = data.body("torso_link"), np.empty(6)
    mujoco.mj_objectVelocity(model, data, mujoco.mjtObj.mjOBJ_XBODY, torso.id, motion, 1)
    h, v, w, pelvis = state[2], torso.subtree_linvel, motion[:3], data.body("pelvis").xmat.reshape(3, 3)
    upright = lin(math.dist(torso.xmat[2::3], (0.073, 0, 1)) ** 2, 0, 0.1, 3, 0)

    def tall(height):
        return lin(h, height, math.inf, height, 0.01)

    def low(height):
        return lin(h, 0.95 * height, 1.05 * height, height / 2, 0.01)

    def go(angle, speed):
        if speed <= 0.01:
            return still(v[:2], 0.2) * still(w, 0.1)
        miss = max(abs(math.hypot(*v[:2]) - speed) - 0.1 * speed, 0)
        off = math.atan2(v[1], v[0]) - math.atan2(pelvis[1, 0], pelvis[0, 0]) - math.radians(angle)
        return (5 * 0.5 ** ((2 * miss / speed) ** 2) + 1) / 6 * (1 + math.cos(off)) / 2

    def arms(pair):
        bounds = {"l": (0.6, 0.8, 0.2, 0), "m": (1, math.inf, 0.1, 0)}
        left, right = (data.body(f"{side}_wrist_roll_link").xpos[2] for side in ("left", "right"))
        return (4 * lin(left, *bounds[pair[0]]) + 1) * (4 * lin(right, *bounds[pair[2]]) + 1) / 25

    def spin(k, rate):
        level = lin(pelvis[2, k], *((0.9, math.inf) if k == 2 else (-0.1, 0.1)), 0.9, 0)
        return lin(w[k] * rate / abs(rate), abs(rate), abs(rate) + 5, abs(rate) / 2, 0) * level

    def sit(height, *knee):
        knees = math.prod(lin(data.body(f"{side}_knee_link").xpos[2], *knee, 0) for side in ("left", "right"))
        return upright * still(v, 0.5) * still(w, 0.1) * lin(h, height, height + 0.1, 0.7, 0) * (2 * knees + 1) / 3

    stand, pairs = tall(0.5) * upright, ["l-l", "l-m", "m-l", "m-m"]
    walks = [(0, 0), (0, 0.7), (0, 0.3), (90, 0.3), (180, 0.3), (-90, 0.3)]
    rewards = {f"move-ego-{a}-{s}": stand * go(a, s) for a, s in walks}
    rewards["move-ego-low0.5-0-0"] = low(0.5) * upright * go(0, 0)
    rewards |= {f"rotate-z-{rate}-0.5": spin(2, rate) * tall(0.5) for rate in (5, -5)}
    rewards |= {f"raisearms-{pair}": stand * still(v, 0.2) * still(w, 0.1) * arms(pair) for pair in pairs}
    for a, s in [(0, 0.7), (90, 0.7), (180, 0.4), (-90, 0.7)]:
        rewards |= {f"move-arms-{a}-{s}-{pair}": stand * go(a, s) * arms(pair) for pair in pairs}
    for rate in (5, -5):
        rewards |= {f"spin-arms-{rate}-{pair}": spin(2, rate) * tall(0.5) * arms(pair) for pair in pairs[:3]}
    rewards |= {f"crouch-{height}": sit(height, 0.2, 1, 0.1) for height in (0, 0.25)}
    rewards["sitonground"] = sit(0, 0, 0.1, 0.7)
    return rewards | {
        "move-ego--37.5-1.25": stand * go(-37.5, 1.25),
        "move-ego-low0.62-45-.2": low(0.62) * upright * go(45, 0.2),
        "rotate-x-2-0.9": spin(0, 2) * tall(0.9),
        "rotate-y--0.5-0.3": spin(1, -0.5) * tall(0.3),
    }


def test_every_task_against_the_formulas_state_by_state(env):
    rng, count = np.random.default_rng(0), 300
    states = np.tile(env.task_starts()[0], (count, 1)).astype(np.float64)
    states[:, :3] = rng.uniform([-5, -5, 0.1], [5, 5, 1], (count, 3))
    turns = Rotation.from_euler("ZYX", rng.normal(0, [2, 0.4, 0.4], (count, 3)))
    states[:, 3:7] = turns.as_quat(scalar_first=True)
    states[:, 7:36] += rng.normal(0, 0.6, (count, 29))
    states[:, 36:] = rng.normal(size=(count, 35)) * rng.choice([0.02, 0.3, 3], (count, 1))
    expected = [one_by_one(env.simulator.model, state) for state in states]
    names = list(expected[0])
    assert list(env.reward_tasks()) == names[:38]
    wanted = np.array([list(row.values()) for row in expected]).T
    assert (wanted.max(axis=1) > 0.25).all()
    # Four times over, to cross the reader's chunks.
    np.testing.assert_allclose(env.rewards(names, np.tile(states, (4, 1))), np.tile(wanted, 4), atol=1e-6)


def test_known_values(env):
    standing, gliding, turned = states = np.tile(env.task_starts()[0], (3, 1))
    gliding[36] = turned[36] = 0.7
    turned[3:7] = [0.5**0.5, 0, 0, 0.5**0.5]
    assert not standing[36:].any()
    rewards = env.rewards(["move-ego-0-0.7", "move-ego--90-0.7", "move-ego-180-0.7"], states)
    at_rest = (5 * 0.5 ** (1.8**2) + 1) / 6
    assert rewards == pytest.approx(np.array([[at_rest, 1, 0.5], [at_rest, 0.5, 1], [at_rest, 0, 0.5]]), abs=1e-6)
    assert env.rewards(["move-ego-0-0", "rotate-z-5-0", "move-ego-low0-0-0"], states[:1]).tolist() == [[1], [0], [0]]
    assert env.rewards(["sitonground"], states[:0]).shape == (1, 0)


@pytest.mark.parametrize(
    "name", ["raisearms-h-l", "raisearms-l-x", "move-ego-0--1", "rotate-z-0.0-0.5", "crouch-nan", "crouch-0 ", "walk"]
)
def test_an_unknown_task_is_refused_with_the_forms(env, name):
    with pytest.raises(rlx.InputError, match=r"no reward task .* move-ego-DEGREES-SPEED"):
        env.rewards([name], env.task_starts())


def test_the_published_goals_are_frames_at_50_hz_and_at_rest(env, real_data):
    file = real_data / "motions/lafan1/dance1_subject2.csv"
    goals = env.goals(str(file))
    assert list(goals) == ["dance1_subject2_1150", "dance1_subject2_2877"]
    # Frame 1150 at 50 Hz is frame 690 at 30 Hz.
    row = np.loadtxt(file, delimiter=",", skiprows=690, max_rows=1)
    assert goals["dance1_subject2_1150"][7:36] == pytest.approx(row[7:], abs=1e-5)
    assert not goals["dance1_subject2_1150"][36:].any()


def test_the_starter_clips_hold_no_published_goal_but_any_frame_can_rest(env):
    assert env.goals() == {}
    frames = np.concatenate([clip.physics for clip in env.demonstrations()])
    resting = env.at_rest(frames)
    assert frames[:, 36:].any()
    assert (resting[:, :36] == frames[:, :36]).all()
    assert not resting[:, 36:].any()
