from contextlib import closing

import mujoco
import numpy as np
import pytest

import rlx
from rlx import video_tools
from rlx_humanoid import BODY_NAMES, G1, GAINS, JOINT_NAMES, JOINT_RANGES, G1Settings, body_poses, build_model
from tests.plugins.humanoid.g1_helpers import (
    bare_g1,
    body_motion,
    make_env,
    plain_observations,
    posed,
    random_actions,
    random_states,
    standing,
)


@pytest.fixture
def unitree_file(real_data):
    return str(real_data / "g1" / "g1_29dof_meshfree.xml")


def inertia_tensor(body):
    axes = np.zeros(9)
    mujoco.mju_quat2Mat(axes, body.iquat)
    return axes.reshape(3, 3) @ np.diag(body.inertia) @ axes.reshape(3, 3).T


def test_masses_inertias_and_joints_are_unitrees(unitree_file):
    ours, theirs = build_model(), mujoco.MjModel.from_xml_path(unitree_file)
    for name in BODY_NAMES[:-1]:
        np.testing.assert_allclose(ours.body(name).mass, theirs.body(name).mass, rtol=1e-6)
        np.testing.assert_allclose(ours.body(name).ipos, theirs.body(name).ipos, atol=1e-6)
        # The real right knee is not quite the mirror image of the left.
        expected = inertia_tensor(theirs.body(name))
        np.testing.assert_allclose(inertia_tensor(ours.body(name)), expected, atol=0.01 * expected.max())
    assert tuple(theirs.joint(index).name for index in range(1, 30)) == JOINT_NAMES
    np.testing.assert_allclose(ours.jnt_range[1:], theirs.jnt_range[1:], atol=1e-5)
    np.testing.assert_array_equal(ours.jnt_axis[1:], theirs.jnt_axis[1:])


@pytest.mark.parametrize("source", ["built_in", "unitree"])
def test_forward_kinematics_match_mujoco(source, request):
    built_in = source == "built_in"
    model = build_model() if built_in else mujoco.MjModel.from_xml_path(request.getfixturevalue("unitree_file"))
    states = random_states(10)
    for state, positions, rotations in zip(states, *body_poses(states[:, :36]), strict=True):
        data = posed(model, state)
        expected = [body_motion(model, data, name) for name in BODY_NAMES]
        np.testing.assert_allclose(positions, [body[0] for body in expected], atol=1e-9 if built_in else 2e-5)
        np.testing.assert_allclose(rotations, [body[1] for body in expected], atol=1e-9 if built_in else 2e-5)


@pytest.mark.parametrize(
    ("gains", "joint", "kp", "kd", "limit", "scale"),
    [
        ("hard_waist", "right_hip_pitch", 99.09843, 6.3088, 139, 0.350661),
        ("hard_waist", "left_hip_yaw", 40.17924, 2.55789, 88, 0.547546),
        ("hard_waist", "right_ankle_roll", 28.50125, 1.81445, 50, 0.438577),
        ("hard_waist", "waist_yaw", 300, 5, 88, 0.073333),
        ("hard_waist", "waist_pitch", 300, 5, 50, 0.041667),
        ("hard_waist", "left_elbow", 14.25062, 0.90722, 25, 0.438577),
        ("hard_waist", "right_wrist_yaw", 16.77833, 1.06814, 5, 0.074501),
        ("soft_waist", "waist_yaw", 40.17924, 2.55789, 88, 0.547546),
        ("soft_waist", "waist_roll", 28.50125, 1.81445, 50, 0.438577),
        ("soft_waist", "left_hip_roll", 99.09843, 6.3088, 88, 0.222001),
        ("soft_waist", "left_knee", 99.09843, 6.3088, 139, 0.350661),
    ],
)
def test_gains_are_the_published_ones(gains, joint, kp, kd, limit, scale):
    ours, index = GAINS[gains], JOINT_NAMES.index(f"{joint}_joint")
    found = [values[index] for values in (ours.kp, ours.kd, ours.torque_limit, ours.target_scale)]
    assert found == pytest.approx([kp, kd, limit, scale], rel=2e-5)


@pytest.mark.parametrize("self_collision", [True, False])
def test_links_collide_only_when_they_meet_and_it_is_switched_on(self_collision):
    model, state = build_model(self_collision=self_collision), make_env().task_starts()[0]
    assert posed(model, state).ncon == 0
    state[7 + JOINT_NAMES.index("left_hip_roll_joint")] = -0.45
    assert (posed(model, state).ncon > 0) == self_collision


def test_joint_stops_hold_against_full_torque():
    env = make_env(num_envs=1)
    env.start_from(random_states(1, height=10))
    action, ankle = np.zeros((1, 29)), JOINT_NAMES.index("left_ankle_roll_joint")
    action[0, ankle] = 1
    angles = [env.pose(env.step(action).info["physics"])[0, ankle] for _ in range(15)]
    assert angles[-1] == pytest.approx(JOINT_RANGES[ankle, 1], abs=0.02)


def test_unitrees_file_runs_with_our_drives_and_floor(unitree_file):
    env, built_in = make_env(model=unitree_file), make_env()
    model = env.simulator.model
    for field in ("actuator_gainprm", "actuator_biasprm", "actuator_forcerange", "dof_armature"):
        np.testing.assert_array_equal(getattr(model, field), getattr(built_in.simulator.model, field))
    assert not model.jnt_actfrclimited.any()
    assert not model.actuator_ctrllimited.any()
    assert (model.geom_type == mujoco.mjtGeom.mjGEOM_PLANE).sum() == 1
    env.start_from(standing(env))
    for _ in range(10):
        step = env.step(np.zeros((4, 29)))
    np.testing.assert_allclose(step.info["physics"][:, 2], 0.78, atol=0.02)


def save(spec, tmp_path):
    spec.compile()
    (tmp_path / "robot.xml").write_text(spec.to_xml())
    return str(tmp_path / "robot.xml")


def test_bodies_are_found_by_name_and_fixed_parts_count_as_their_link(tmp_path):
    spec = bare_g1()
    spec.body("left_knee_link").add_body(name="marker", pos=(0.1, 0, 0))
    spec.body("left_elbow_link").pos[2] -= 0.05
    spec.body("pelvis").add_body(pos=(-0.3, 0, -0.72)).add_geom(size=(0.1, 0, 0), mass=0.01)
    env = make_env(model=save(spec, tmp_path))
    state = random_states(1)
    expected = plain_observations(env.simulator.model, state[0])["privileged_state"]
    np.testing.assert_allclose(env.observe_physics(state)["privileged_state"][0], expected, atol=1e-5)
    env.start_from(standing(env))
    touching = env.step(np.zeros((4, 29))).info["aux"][:, list(env.spec.aux_terms).index("penalty_undesired_contact")]
    assert touching.all()


def test_a_scene_that_collides_only_by_pairs_and_has_motors_and_sensors(tmp_path):
    spec = bare_g1()
    for index, geom in enumerate(spec.geoms):
        geom.name, geom.contype, geom.conaffinity = f"shape{index}", 0, 0
    spec.worldbody.add_geom(name="ground", type=mujoco.mjtGeom.mjGEOM_PLANE, size=(0, 0, 1))
    for side in ("left", "right"):
        for sole in spec.body(f"{side}_ankle_roll_link").geoms[:2]:
            spec.add_pair(geomname1="ground", geomname2=sole.name)
    spec.add_actuator(name="motor", target="left_knee_joint", trntype=mujoco.mjtTrn.mjTRN_JOINT)
    spec.add_sensor(type=mujoco.mjtSensor.mjSENS_ACTUATORFRC, objtype=mujoco.mjtObj.mjOBJ_ACTUATOR, objname="motor")
    env, built_in = make_env(model=save(spec, tmp_path)), make_env()
    env.start_from(standing(env)), built_in.start_from(standing(env))
    for action in random_actions(env, 8, size=0.03):
        step, expected = env.step(action), built_in.step(action)
    np.testing.assert_allclose(step.info["physics"], expected.info["physics"], atol=0.01)
    np.testing.assert_allclose(step.info["aux"], expected.info["aux"], rtol=0.01, atol=0.01)


def rename_knee(spec):
    spec.joint("left_knee_joint").name = "knee"


def add_finger(spec):
    finger = spec.body("left_wrist_yaw_link").add_body()
    finger.add_joint(name="thumb")
    finger.add_geom(size=(0.01, 0, 0))


def fix_pelvis(spec):
    spec.delete(spec.joint("root"))


@pytest.mark.parametrize(
    ("edit", "message"), [(rename_knee, "lacks left_knee_joint"), (add_finger, "thumb"), (fix_pelvis, "free joint")]
)
def test_another_robot_is_refused(tmp_path, edit, message):
    spec = bare_g1()
    edit(spec)
    with pytest.raises(rlx.InputError, match=f"robot.xml: .*{message}"):
        G1.plan(G1Settings(model=save(spec, tmp_path)))


def test_a_missing_model_is_refused(tmp_path):
    with pytest.raises(rlx.InputError, match=r"absent\.xml"):
        G1.plan(G1Settings(model=str(tmp_path / "absent.xml")))


def test_pictures_show_the_chosen_robot_and_leave_it_alone():
    env, twin = make_env(), make_env()
    env.reset(), twin.reset()
    try:
        first, second = env.picture(0, 64, 48), env.picture(1, 64, 48)
    except rlx.InputError as error:
        pytest.skip(str(error))
    finally:
        env.close()
    assert (first.shape, first.dtype) == ((48, 64, 3), np.uint8)
    assert (first != second).any()
    action = random_actions(env, 1)[0]
    np.testing.assert_array_equal(env.step(action).info["physics"], twin.step(action).info["physics"])


def test_a_video_shows_the_trail_behind_the_robot_and_the_references_path_ahead():
    walk = make_env(num_envs=3, motions=None).task_starts()
    walk[:, 0] = (-1, -0.5, 0)
    # The reference goes along y from another place, and is drawn from the robot's place and heading.
    elsewhere = walk.copy()
    elsewhere[:, :2], elsewhere[:, 3:7] = walk[:, 1::-1] + 5, (0.5**0.5, 0, 0, 0.5**0.5)
    scenes = [
        video_tools.Scene(caption="", states=walk),
        video_tools.Scene(caption="", states=walk[2:], reference=elsewhere),
    ]
    with closing(make_env(num_envs=1)) as env:
        try:
            start, later = (np.array(frame)[60:, :160] for frame in video_tools.frames(env, scenes, 3, (160, 120)))
        except rlx.InputError as error:
            pytest.skip(str(error))
    # The camera is on the robot's right, and the halves are below its hands.
    behind, ahead = later[20:, :65].astype(int), later[20:, 95:].astype(int)
    orange = [(part[..., 0] > part[..., 2] + 100).sum() for part in (start.astype(int), behind, ahead)]
    white = [(part.min(axis=2) > 235).sum() for part in (behind, ahead)]
    assert orange[0] == orange[2] == white[0] == 0
    assert min(orange[1], white[1]) > 5
