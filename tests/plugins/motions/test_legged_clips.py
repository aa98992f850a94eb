"""Clips for a robot other than the G1, in every kind of file."""

import json
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import rlx
from rlx_legged import skeleton_of
from rlx_motions import ReadOptions, read_motions, repeated
from tests.core.helpers import command
from tests.plugins.legged import dog
from tests.plugins.motions.test_whole_qpos import npz

ROWS, TOES = dog.trot()
QPOS = ROWS[:, [0, 1, 2, 6, 3, 4, 5, *range(7, 19)]]
SWAPPED = np.r_[3:6, 0:3, 9:12, 6:9]
HEADER = ",".join(["x", "y", "z", "qx", "qy", "qz", "qw", *dog.JOINTS])


def table(rows, header=""):
    return "\n".join([header, *(",".join(map(repr, row)) for row in rows.tolist())]) + "\n"


def read(model, content, **options):
    (file := model.with_name("clip.txt")).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_motions(file, skeleton_of(str(model)), ReadOptions(**options))[0]


FORMS = {
    "amp json": dog.amp_json(ROWS, TOES),
    "amp json in utf-16": dog.amp_json(ROWS, TOES).encode("utf-16"),
    "amp json, right legs first": dog.amp_json(np.c_[ROWS[:, :7], ROWS[:, 7:][:, SWAPPED]], TOES[:, SWAPPED]),
    "named csv": table(ROWS[:, ::-1], ",".join(HEADER.split(",")[::-1])),
    "gmr pickle": pickle.dumps({"root_pos": ROWS[:, :3], "root_rot": ROWS[:, 3:7], "dof_pos": ROWS[:, 7:]}),
    "qpos": npz(qpos=QPOS),
    "qpos with the free joint's name": npz(qpos=QPOS, joint_names=["floating_base_joint", *dog.JOINTS]),
    "joint_pos with the base": npz(joint_pos=QPOS, joint_names=dog.JOINTS),
    "joint_pos with the base, and bodies": npz(
        joint_pos=QPOS, joint_names=["root", *dog.JOINTS], body_pos_w=QPOS[:, None, :3], body_quat_w=QPOS[:, None, 3:7]
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_motion(model, form):
    motion = read(model, FORMS[form], fps=60)
    assert (motion.fps, motion.notices) == (pytest.approx(60), ())
    assert_allclose(motion.qpos, QPOS, atol=1e-9)


def test_a_quaternion_that_was_interpolated_is_scaled_with_a_notice(model):
    rows = ROWS.copy()
    rows[:, 3:7] *= np.linspace(1, 0.9, len(rows))[:, None]
    motion = read(model, table(rows, HEADER), fps=60)
    assert_allclose(motion.qpos, QPOS, atol=1e-9)
    assert "as short as 0.9" in motion.notices[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (dog.amp_json(ROWS, TOES)[:-40], "damaged or cut-off JSON"),
        ("// take 3\n" + dog.amp_json(ROWS, TOES), "JSON: Expecting value: line 1"),
        ('{"frames_per_second": 3}', "JSON without the `Frames`"),
        ('{"Frames": ' + "[" * 100_000, "damaged or cut-off JSON"),
        (
            dog.amp_json(ROWS[:, :-1], TOES),
            "60 numbers in a frame, and the model's 12 joints would take 19 or 37 or 49 or 61",
        ),
        (dog.amp_json(ROWS, 2 * TOES), "is for another robot"),
        (dog.amp_json(ROWS, TOES).replace("0.3,", "NaN,", 1), "frame 0: Frames is NaN"),
        (table(ROWS[:, :-1], HEADER.rpartition(",")[0]), "lacks RR_calf_joint"),
    ],
    ids=range(8),
)
def test_a_faulty_file_is_named_with_its_fault(model, content, message):
    with pytest.raises(rlx.InputError, match=rf"clip\.txt: .*{message}"):
        read(model, content)


@pytest.mark.parametrize("frames", [31, 36, 70])
def test_a_looping_clip_goes_on_as_the_motion_would_have(model, frames):
    looped = repeated(read(model, dog.amp_json(*dog.trot(frames, turn=0.5))), 4)
    expected = dog.trot(241, turn=0.5)[0]
    assert_allclose(looped.qpos, expected[:, [0, 1, 2, 6, 3, 4, 5, *range(7, 19)]], atol=1e-6)


def test_a_loop_that_does_not_close_has_no_jump(model):
    rows = ROWS.copy()
    rows[:, 7] = np.linspace(0, 0.3, len(rows))
    assert np.abs(np.diff(repeated(read(model, dog.amp_json(rows, TOES)), 4).qpos[:, 7])).max() < 0.011


def test_only_a_clip_that_loops_is_repeated(model):
    (model.parent / "motions/once.json").write_text(dog.amp_json(ROWS, TOES, "Clamp"))
    frames = dog.make(model, motions=str(model.parent / "motions"), clip_seconds=3).spec.demonstration_frames
    assert frames == {"once": 25, "trot": 150}


def test_the_commands_take_a_model_and_keep_the_loop(model, capsys):
    folder = model.parent
    command(capsys, "motions", "convert", folder / "motions", folder / "plain", "--model", model)
    (summary,) = json.loads(command(capsys, "motions", "info", folder / "plain", "--model", model, "--json").out)
    assert_allclose([summary["mean_root_height"], *summary["mean_joint_angles"]], [0.3, *ROWS[:, 7:].mean(0)])
    assert dog.make(model, motions=str(folder / "plain")).spec.demonstration_frames == {"trot": 500}


@pytest.mark.parametrize("legs", [range(12), SWAPPED], ids=["left first", "right first"])
@pytest.mark.parametrize("write", [table, lambda rows: json.dumps({"Frames": rows.tolist()})], ids=["csv", "amp json"])
def test_unnamed_legs_need_their_order_if_no_toes_prove_it(model, legs, write):
    content = write(np.c_[ROWS[:, :7], ROWS[:, 7:][:, legs]])
    with pytest.raises(rlx.InputError, match=r"Set env\.motion_format\.joint_order"):
        read(model, content, fps=60)
    order = "swapped_sides" if legs is SWAPPED else "mujoco"
    assert_allclose(read(model, content, fps=60, joint_order=order).qpos, QPOS, atol=1e-9)


def test_env_mujoco_takes_every_format_and_guesses_no_bare_quaternion(model):
    (file := model.with_name("clip.csv")).write_text(table(ROWS))

    def first_frame(clips, **conventions):
        settings = {"model": str(model), "floating_base_height": 0.3, "demonstration_fps": 60}
        env = {"type": "mujoco", "demonstrations": str(clips), "motion_format": conventions}
        return rlx.make_env({"env": env | settings}).demonstrations()[0].physics[0, :19]

    with pytest.raises(rlx.InputError, match=r"Set env\.motion_format\.quaternion"):
        first_frame(file, joint_order="mujoco")
    assert_allclose(first_frame(file, joint_order="mujoco", quaternion="xyzw"), QPOS[0], atol=1e-6)
    assert_allclose(first_frame(model.parent / "motions"), QPOS[0], atol=1e-6)


def test_env_mujoco_checks_the_units_of_a_table_that_only_resembles_its_qpos(model):
    header = ",".join(
        ["root_pos_x", "root_pos_y", "root_pos_z", "root_qx", "root_qy", "root_qz", "root_qw", *dog.JOINTS]
    )
    (file := model.with_name("clip.csv")).write_text(table(np.c_[100 * ROWS[:, :3], ROWS[:, 3:]], header))
    env = {"type": "mujoco", "model": str(model), "floating_base_height": 0.3, "demonstration_fps": 60}
    (clip,) = rlx.make_env({"env": env | {"demonstrations": str(file)}}).demonstrations()
    assert_allclose(clip.physics[0, :19], QPOS[0], atol=1e-6)


def test_the_real_dog_fits_the_real_go2(real_data):
    env = dog.make(real_data / "go2/go2_description.urdf", motions=str(real_data / "go2/motions"))
    assert len(env.spec.notices) == 1
    clips = {clip.name: env.heading_velocity(clip.physics).mean(axis=0) for clip in env.demonstrations()}
    stored = np.array(json.loads((real_data / "go2/motions/trot1.txt").read_text())["Frames"])[:, 31].mean()
    assert len(clips) == 13
    assert clips["trot1"][0] == pytest.approx(stored, rel=0.1)
