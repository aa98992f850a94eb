"""What is guessed from a model, and what a recipe can say instead."""

import json
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import yaml
from numpy.testing import assert_allclose

import rlx
from rlx_humanoid import JOINT_NAMES, starter_motions
from rlx_legged import Legged, LeggedSettings
from rlx_protocols import Mirror
from tests.plugins.humanoid.g1_helpers import bare_g1, make_env, write_motions
from tests.plugins.legged import dog

GYMNASIUM = Path(gymnasium.__file__).parent / "envs/mujoco/assets"


def whole(model, **robot):
    return Legged.derived_settings(LeggedSettings(model=str(model), robot=robot))["robot"]


def test_a_urdf_alone_is_enough(model):
    guessed = whole(model)
    assert guessed["joints"] == dog.JOINTS
    assert guessed["feet"] == [f"{leg}_foot" for leg in dog.LEGS]
    assert guessed["first_feet"] == ["FL_foot", "RR_foot"]
    assert set(guessed["no_touch"]) == {"base", *(f"{leg}_{part}" for leg in dog.LEGS for part in ("hip", "thigh"))}
    assert guessed["pairs"] == [[name, name.replace("L_", "R_")] for name in dog.JOINTS if name[1] == "L"]
    assert_allclose(list(guessed["pose"].values()), [0, 0.8, -1.6] * 4)
    assert list(guessed["torque_limit"].values()) == list(guessed["kp"].values()) == [20, 20, 40] * 4
    assert make_height(model) == pytest.approx(2 * dog.BONE * np.cos(0.8) + dog.PAW, rel=0.01)


def make_height(model, **settings):
    return dog.make(model, **settings).task_starts()[0, 2]


def test_the_printed_guesses_can_be_pasted_back(model):
    title, _, lines = dog.make(model).spec.notices[0].partition("\n")
    assert "guessed from dog.urdf" in title
    pasted = yaml.safe_load(lines)
    assert not dog.make(model, robot=pasted).spec.notices
    for key, value in whole(model, **pasted).items():
        assert value == (pytest.approx(whole(model)[key], rel=0.01) if isinstance(value, dict) else whole(model)[key])


def test_a_description_wins_and_later_patterns_win_in_it(model):
    robot = {"kp": {"*": 30, "*_calf_joint": 50}, "kd": 0.5, "pose": {"*_thigh_joint": 0.5, "*_calf_joint": -1}}
    env = dog.make(model, robot=robot | {"first_feet": ["?L_foot"], "pairs": [["FL_*", "FR_*"], ["RL_*", "RR_*"]]})
    interface = env.control_interface()
    assert (interface["kp"], interface["kd"], interface["feet"]["first"]) == ([30, 30, 50] * 4, [0.5] * 12, [0, 2])
    assert env.task_starts()[0, 2] == pytest.approx(2 * dog.BONE * np.cos(0.5) + dog.PAW, rel=0.01)
    assert env.spec.legged.action_mirror == Mirror((3, 4, 5, 0, 1, 2, 9, 10, 11, 6, 7, 8), (-1, 1, 1) * 4)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"robot": {"feet": ["*_paw"]}}, r"env.robot.feet: '\*_paw' matches none of base, FL_hip"),
        ({"robot": {"kp": {"knee": 3}}}, "env.robot.kp: 'knee' matches none of FL_hip_joint"),
        ({"robot": {"pose": {"*_calf_joint": -90}}}, "FL_calf_joint is -90, outside its range of -2.6 to -0.6 rad"),
        ({"robot": {"first_feet": ["base"]}}, "first_feet: base is not one of the feet"),
        ({"robot": {"pairs": [["FL_*", "FR_hip_joint"]]}}, "pairs: the sides of a pair must match as many"),
        ({"robot": {"feet": ["base"]}}, "no driven joint moves them"),
        ({"default_pose": [0, 1]}, "default_pose: has 2 angles for 12 joints"),
    ],
)
def test_a_wrong_description_is_named(model, settings, message):
    with pytest.raises(rlx.InputError, match=message):
        dog.make(model, **settings)


def test_a_robot_on_a_rail_is_refused():
    with pytest.raises(rlx.InputError, match=r"hopper\.xml: its base has joints other than a free one"):
        dog.make(GYMNASIUM / "hopper.xml")


@pytest.mark.parametrize(
    ("legs", "first", "is_symmetric"),
    [
        ({"A": (0, 0)}, ["A_foot"], False),
        ({"A": (0.2, 0.1), "B": (0.2, -0.1), "C": (-0.2, 0)}, ["A_foot"], False),
        (
            {f"{s}{n}": (0.2 - 0.2 * n, y) for s, y in (("L", 0.1), ("R", -0.1)) for n in range(3)},
            ["L0_foot", "L2_foot", "R1_foot"],
            True,
        ),
    ],
)
def test_any_number_of_feet(tmp_path, legs, first, is_symmetric):
    (model := tmp_path / "robot.urdf").write_text(dog.urdf(legs))
    assert whole(model)["first_feet"] == first
    env = dog.make(model, motions="starter")
    env.reset()
    step = env.step(np.zeros((2, 3 * len(legs))))
    assert {name: x.shape[1:] for name, x in step.obs.items()} == {n: c.shape for n, c in env.spec.groups.items()}
    assert step.obs["balance"].shape == (2, 7 * len(legs) + 7)
    assert (env.spec.legged.mirrors["root_velocity"].signs[1] == -1) == is_symmetric


def test_a_joint_that_follows_another_has_no_action_and_follows_in_clips(model):
    mimic = '<mimic joint="FL_thigh_joint" multiplier="0.5" offset="0.1"/>'
    tail = dog.link("tail", 0.1, '<sphere radius=".01"/>') + dog.joint("tail", "base", "-.25 0 0", "0 1 0", more=mimic)
    model.write_text(dog.urdf(extra=tail))
    env = dog.make(model, motions=str(model.parent / "motions"))
    assert (env.spec.action_space.shape, env.spec.physics_size) == ((12,), 20 + 19)
    physics = env.demonstrations()[0].physics
    assert_allclose(physics[:, 19], 0.1 + 0.5 * physics[:, 8], atol=1e-6)
    assert_allclose(physics[:, 38], 0.5 * physics[:, 27], atol=1e-5)


def test_gymnasiums_robots_are_understood():
    ant, humanoid = (dog.make(GYMNASIUM / name) for name in ("ant.xml", "humanoid.xml"))
    assert ant.task_starts()[0, 2] == pytest.approx(0.4 * np.sqrt(2) * np.sin(np.radians(50)) + 0.08, rel=0.01)
    assert (len(ant.spec.legged.legs), ant.control_interface()["torque_limit"]) == (8, [150] * 8)
    assert (humanoid.spec.legged.legs, humanoid.spec.legged.limbs) == (
        tuple(range(3, 11)),
        ((11, 12, 13), (14, 15, 16)),
    )


def g1_file(folder, without=(), fingers=()):
    spec = bare_g1()
    for joint in list(spec.joints):
        if any(word in joint.name for word in without):
            spec.delete(joint)
    for side in fingers:
        finger = spec.body(f"{side}_wrist_yaw_link").add_body(name=f"{side}_finger", pos=(0.17, 0, 0))
        finger.add_joint(name=f"{side}_hand_index_joint", axis=(0, 1, 0), range=(0.2, 1))
        finger.add_geom(size=(0.01, 0, 0))
    spec.compile()
    (folder / "g1.xml").write_text(spec.to_xml())
    return folder / "g1.xml"


def test_the_guesses_for_the_g1_agree_with_its_preset(tmp_path):
    env, preset = dog.make(g1_file(tmp_path)), make_env(motions=None).spec.legged
    spec, feet = env.spec.legged, env.control_interface()["feet"]
    assert (spec.legs, spec.limbs, spec.action_mirror) == (preset.legs, preset.limbs, preset.action_mirror)
    assert feet["links"] == [f"{side}_ankle_roll_link/sole" for side in ("left", "right")]
    assert feet["toe"][0] - feet["heel"][0] == pytest.approx(0.17, abs=0.005)


@pytest.mark.parametrize(
    ("changes", "joints", "notice"),
    [
        ({"without": ("waist_roll", "waist_pitch", "wrist_pitch", "wrist_yaw")}, 23, "which are left out"),
        ({"fingers": ("left", "right")}, 31, "The other 2 keep their nominal angles"),
    ],
)
def test_other_g1s_take_the_g1s_clips_by_name(tmp_path, changes, joints, notice):
    motion = starter_motions()[0]
    env = dog.make(g1_file(tmp_path, **changes), motions=str(write_motions([motion], tmp_path / "clips")[0]))
    names, angles = env.control_interface()["joint_names"], env.pose(env.demonstrations()[0].physics)[0]
    given = dict(zip(JOINT_NAMES, motion.qpos[0, 7:], strict=True))
    assert len(names) == joints
    assert_allclose(angles, [given.get(name, 0.6) for name in names], atol=1e-6)
    assert notice in env.spec.notices[-1]


def test_a_run_keeps_its_robot_and_its_guesses(model, tmp_path):
    small = [
        "env.num_envs=2",
        "env.clip_seconds=1",
        "train.env_steps=8",
        "train.overlap=false",
        "evaluators.tracking=null",
    ]
    run = rlx.run("legged", [f"env.model={model}", "prioritizer=null", *small], tmp_path / "run")
    record = json.loads((file := tmp_path / "run/kept_inputs/inputs.json").read_text())
    record["derived"]["robot"]["kp"]["FL_hip_joint"] = 77
    file.write_text(json.dumps(record))
    model.unlink()
    assert rlx.load(run.folder).make_env(0).control_interface()["kp"][:2] == [77, 20]
    with pytest.raises(rlx.InputError, match=r"env\.robot: cannot change"):
        rlx.resume(run.folder, ["env.robot.kp=5"])
