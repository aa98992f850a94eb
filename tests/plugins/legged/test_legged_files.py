"""Model files as makers publish them. Each file in `cases` is made up, to show one thing that real files do."""

import re
from pathlib import Path

import mujoco
import numpy as np
import pytest
from imageio.v3 import imread
from numpy.testing import assert_allclose

import rlx
from rlx_legged import Legged, LeggedSettings
from tests.core.helpers import command
from tests.plugins.legged import dog

CASES = Path(__file__).with_name("cases")


def guessed(file, **settings):
    return Legged.derived_settings(LeggedSettings(model=str(file), **settings))["robot"]


def edited(tmp_path, name, *replacements):
    text = (CASES / name).read_text()
    for pattern, new in zip(replacements[::2], replacements[1::2], strict=True):
        text, count = re.subn(pattern, new, text)
        assert count
    (file := tmp_path / name).write_text(text)
    return file


def framed(attribute):
    """The replacements that move all parts within the base's frame."""
    return "<freejoint/>", f"<freejoint/><frame {attribute}>", r"</body>\s*</worldbody>", "</frame></body></worldbody>"


def posed(env, states):
    data = mujoco.MjData(model := env.simulator.model)
    for state in states:
        data.qpos[:], data.qvel[:] = np.split(state, [model.nq])
        mujoco.mj_forward(model, data)
        yield data


def forward_walk(env):
    return next(clip.physics for clip in env.demonstrations() if clip.name == "forward")


@pytest.mark.parametrize(
    "name",
    [
        "base_of_slides_and_ball",
        "foot_of_several_pads",
        "keyframe_lost_beside_second_body",
        "knee_driven_through_linkage",
        "pair_names_absent_floor",
        "pairs_anchor_along_axis",
        "servo_without_force_limit",
        "sole_tilted_at_zero",
        "stiff_spring_diverges",
    ],
)
def test_each_biped_is_the_same_robot_and_lifts_level_soles(name):
    file = CASES / f"{name}.xml"
    env, robot = dog.make(file, motions="starter", clip_seconds=1), guessed(file)
    assert (robot["feet"], len(robot["pairs"])) == (["l_foot", "r_foot"], 4)
    assert env.spec.facts["feet"] == "2, flat and 0.16 m long"
    assert_allclose(env.spec.legged.reach, 1.25)
    if name.startswith("keyframe"):
        assert_allclose(env.default_pose, [0, -0.4, 0.8, -0.4] * 2)

    model, heights = env.simulator.model, []
    shapes = np.flatnonzero(model.body_weldid[model.geom_bodyid] == model.body("l_foot").id)
    for data in posed(env, forward_walk(env)):
        heights.append(data.geom_xpos[shapes, 2] - (0.005 if "pads" in name else 0.01))
        assert data.geom_xmat[shapes[0], 8] > np.cos(np.radians(6))
        assert abs(data.efc_pos[: data.ne]).max(initial=0) < 1e-3
        assert abs(data.efc_vel[: data.ne]).max(initial=0) < 1e-2
    assert_allclose([np.min(heights), np.max(heights)], [0, 0.054], atol=0.007)

    env.start_from(env.task_starts())
    assert not any(env.step(np.zeros((2, len(env.default_pose)))).terminated.any() for _ in range(100))


@pytest.mark.parametrize("name", ["base_footprint", "base_footprint_low", "dummy_floating", "dummy_root", "y_up"])
def test_each_dog_moves_as_the_plain_one(name):
    ends = []
    for file in ("dog.urdf", f"{name}.urdf"):
        env = dog.make(CASES / file, substeps=4)
        assert (env.spec.facts["height of the base"], env.spec.facts["mass"]) == ("0.316 m", "15.16 kg")
        env.reset()
        ends.append([env.step(np.tile(np.linspace(-0.3, 0.3, 12), (2, 1))) for _ in range(10)][-1].info["physics"])
    assert_allclose(*ends, atol=0.01)
    varied = dog.make(CASES / f"{name}.urdf", substeps=4, randomize=True).simulator
    shifted = np.flatnonzero(np.ptp(varied.get_parameter("body_ipos"), axis=0).any(axis=1))
    assert varied.model.body_mass[shifted].tolist() == [7]


def test_a_base_that_is_not_z_up_is_turned_and_exported_so(tmp_path):
    file = CASES / "base_not_z_up.xml"
    assert (guessed(file)["axes"], len(guessed(file)["feet"])) == (["z", "y"], 4)
    (exported := tmp_path / "model.xml").write_text(dog.make(file).control_interface()["mjcf"])
    for env, ahead in ((dog.make(file), 1), (dog.make(exported), 1), (dog.make(file, robot={"axes": ["-z", "y"]}), -1)):
        hip = env.link_positions(env.task_starts(), ["fl_upper"])[0, 0]
        assert_allclose(hip, [0.18 * ahead, 0.09 * ahead, 0.34], atol=0.003)


def test_an_origin_on_the_floor_moves_into_the_trunk(tmp_path):
    file = edited(tmp_path, "biped.xml", *framed('pos="0 0 .49"'))
    assert dog.make(file).task_starts()[0, 2] == pytest.approx(0.54, abs=0.005)


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("mm.urdf", (), "636 m across. Lengths must be in metres"),
        ("dog.urdf", (r'mass value="([\d.]+)"', r'mass value="\1e3"'), "Masses must be in kilograms"),
        ("no_inertial.urdf", (), "gives no mass for base, FL_hip"),
        ("xacro_expr.urdf", (), r"xacro macros, such as \$\{trunk_mass\}"),
        ("xacro_leg_macro.urdf", (), "xacro macros, such as <xacro:leg"),
        ("wheels_get_position_drives.xml", (), r"stands on wheels \(fl_wheel, fr_wheel.*env.robot.locked"),
        ("dog.urdf", ('effort="25"', 'effort="1"'), "cannot carry its 15.2 kg.*env.robot.torque_limit"),
        ("biped.xml", ('range="-0.1 2.2"', 'range="0 .2"'), "starter walk l_foot only moves.*env.robot.pose"),
        ("biped.xml", framed('euler="3.1416 0 0"'), r"env.robot.axes=\[x,-z\]"),
        ("stiff_spring_diverges.xml", ('"900"', '"9e6"'), "diverges even in steps of 0.2 ms, first in ._leaf"),
    ],
)
def test_what_cannot_be_made_right_is_refused_with_its_cause(tmp_path, name, changes, message):
    with pytest.raises(rlx.InputError, match=f"{name}: .*{message}"):
        dog.make(edited(tmp_path, name, *changes), motions="starter")


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("stiff_spring_diverges.xml", {"substeps": 4}, "diverges as it stands, in steps of 5 ms. Raise env.substeps"),
        ("dog.urdf", {"robot": {"feet": ["R?_foot"], "pose": {"*h_joint": 0.8}}}, "would tip over.*RL_foot, RR_foot"),
        ("sole_tilted_at_zero.xml", {"robot": {"pose": 0}}, "l_foot is tilted by 10 degrees.*env.robot.pose"),
    ],
)
def test_a_setting_that_spoils_the_robot_is_refused(name, settings, message):
    with pytest.raises(rlx.InputError, match=message):
        dog.make(CASES / name, **settings)


def test_locked_wheels_are_feet():
    robot = guessed(CASES / "wheels_get_position_drives.xml", robot={"locked": ["*_wheel"]})
    assert (len(robot["joints"]), robot["feet"]) == (12, ["fl_wheel", "fr_wheel", "hl_wheel", "hr_wheel"])


@pytest.mark.parametrize(
    ("name", "notice"),
    [
        ("urdf_inertia_not_positive.urdf", "the inertia of imu is impossible"),
        ("servo_without_force_limit.xml", "gives none for nod, l_roll"),
        ("stiff_spring_diverges.xml", "env.substeps: is 16"),
    ],
)
def test_nothing_is_made_up_in_silence(name, notice):
    assert any(notice in each for each in dog.make(CASES / name).spec.notices)


def test_a_fixed_link_that_states_no_mass_has_none(model):
    cover = re.sub("<inertial>.*</inertial>", "", dog.link("cover", 1, '<box size=".2 .2 .1"/>'))
    model.write_text(dog.urdf(extra=cover + dog.joint("cover", "base", "0 0 .1")))
    assert dog.make(model).spec.facts["mass"] == f"{dog.MASS:.2f} kg"


@pytest.mark.parametrize(
    ("changes", "pose"),
    [
        (('range="-0.1 2.2"', 'range="-2 2"'), [0, -0.4, 0.8, -0.4]),
        (("</mujoco>", '<keyframe><key qpos="0 0 .2 1 0 0 0 0 -1.1 2.2 -1 0 -1.1 2.2 -1"/></keyframe></mujoco>'), None),
    ],
)
def test_a_straight_or_folded_knee_is_bent_for_walking(tmp_path, changes, pose):
    angles = list(guessed(edited(tmp_path, "biped.xml", *changes))["pose"].values())
    assert_allclose(angles[:4], pose or [0, -0.525, 1.05, -0.525], atol=0.02)


def test_knees_that_lean_toward_each_other_bend_further_so(model):
    text = dog.urdf().replace('lower="-2.6" upper="-0.6"', 'lower="-9" upper="9"')
    for leg, x in (("F", 0.06), ("R", -0.06)):
        text = re.sub(f'(<child link="{leg}._foot"/><origin xyz=")0', rf"\g<1>{x}", text)
    model.write_text(text)
    robot = guessed(model)
    assert len(robot["feet"]) == 4
    assert_allclose([robot["pose"][f"{leg}_calf_joint"] for leg in dog.LEGS], [-1.2, -1.2, 1.2, 1.2])


def test_feet_that_are_far_behind_come_under_the_robot(tmp_path):
    env = dog.make(edited(tmp_path, "biped.xml", r'(name="._thigh")', r'\1 euler="0 .4 0"'))
    (data,) = posed(env, env.task_starts()[:1])
    assert data.body("l_foot/sole").xpos[0] == pytest.approx(data.subtree_com[1, 0], abs=0.05)


def test_actions_of_stiff_weak_servos_reach_the_walk(tmp_path):
    file = edited(tmp_path, "servo_without_force_limit.xml", 'kp="200"', 'kp="200" forcerange="-20 20"')
    env = dog.make(file, motions="starter", clip_seconds=1)
    assert 0.8 < abs(env.actions_for(env.pose(forward_walk(env)))).max() < 1


def test_actions_do_not_reach_far_past_a_narrow_joints_stops(tmp_path):
    file = edited(tmp_path, "biped.xml", 'range="-.5 .5"', 'range="-.3 .3"')
    assert_allclose(dog.make(file).spec.legged.reach, [0.75, 1.25, 1.25, 1.25] * 2)
    assert_allclose(dog.make(file, repair=False).spec.legged.reach, 1.25)


def test_without_repair_a_file_is_taken_as_it_is():
    assert dog.make(CASES / "base_footprint_low.urdf", repair=False).spec.facts["height of the base"] == "0.065 m"
    assert dog.make(CASES / "no_inertial.urdf", repair=False).spec.facts["mass"] == "5.51 kg"


def test_check_prints_the_robots_figures_and_marks_its_feet_and_axes(tmp_path, capsys):
    result = command(
        capsys, "check", "legged", f"env.model={CASES / 'dog.urdf'}", "--picture", str(tmp_path / "dog.png")
    )
    assert re.search(r"0.316 m\n.*15.16 kg\n(.*\n)+.*FL_calf_joint +-2.85 to -0.35 rad", result.out)
    red, green, blue = imread(tmp_path / "dog.png").astype(int).reshape(-1, 3).T
    for marks in (red > 3 * (green + blue), green > 3 * (red + blue), blue > 3 * (red + green)):
        assert marks.sum() > 20
    assert ((red > 1.5 * green) & (green > 3 * blue + 30)).sum() > 100
