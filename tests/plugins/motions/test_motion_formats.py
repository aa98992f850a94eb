import json
import pickle
import warnings

import joblib
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import rlx
from rlx_humanoid import JOINT_NAMES, ReadOptions, read_motions
from tests.plugins.humanoid.g1_helpers import write_motions
from tests.plugins.motions.samples import (
    ISAAC,
    NO_WRISTS,
    WITHOUT_RATE,
    WRISTS,
    WRITERS,
    amp_arrays,
    asap_record,
    assert_same_poses,
    beyondmimic_arrays,
    gmr_record,
    read,
    refusal,
    said,
    save_npz,
    save_rows,
    sway,
    unitree_rows,
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("motions")


@pytest.mark.parametrize("kind", WRITERS)
@settings(max_examples=3)
@given(
    frames=st.integers(3, 60),
    seed=st.integers(0, 999),
    yaw=st.floats(-3.1, 3.1),
    fps=st.sampled_from([24, 29.85, 30, 50, 120]),
)
@example(frames=36, seed=1, yaw=2.0, fps=29.85)
def test_every_format_makes_a_round_trip_whatever_its_name(folder, kind, frames, seed, yaw, fps):
    qpos = sway(frames, seed, yaw)
    WRITERS[kind](folder / "clip.data", qpos, fps)
    motion = read(folder / "clip.data", fps=fps if kind in WITHOUT_RATE else None)
    assert_same_poses(motion.qpos, qpos)
    assert (motion.name, motion.fps, motion.notices) == ("clip", pytest.approx(fps), ())

    (converted,) = write_motions([motion], folder / "out", overwrite=True)
    again = read(converted)
    assert_same_poses(again.qpos, motion.qpos, 1e-15)
    assert again.fps == motion.fps


@pytest.fixture(scope="module")
def intact(folder):
    for kind, write in WRITERS.items():
        write(folder / kind, sway(4), 30)
    return {kind: (folder / kind).read_bytes() for kind in WRITERS}


# Damage is drawn near the ends too, where the structure of most formats lies.
PLACES = st.one_of(st.integers(0, 400), st.integers(-400, -1), st.integers(0, 10_000))


@pytest.mark.parametrize("kind", WRITERS)
@settings(max_examples=15)
@given(edits=st.lists(st.tuples(PLACES, st.sampled_from([0, 1, 1, 7, 10**6]), st.binary(max_size=3)), min_size=1))
def test_a_damaged_file_gives_our_error_or_a_valid_clip(folder, intact, kind, edits):
    data = bytearray(intact[kind])
    for place, removed, added in edits[:3]:
        start = place % (len(data) + 1)
        data[start : start + removed] = added
    (folder / "damaged").write_bytes(data)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        try:
            outcome = read(folder / "damaged")
        except rlx.InputError as error:
            outcome = str(error)
    if isinstance(outcome, str):
        assert outcome.startswith(str(folder / "damaged"))
    else:
        assert np.isfinite(outcome.qpos).all()
        np.testing.assert_allclose(np.linalg.norm(outcome.qpos[:, 3:7], axis=1), 1)


@pytest.mark.parametrize("kind", ["amp", "npy", "gmr", "bfm-zero", "bfm-zero packed", "mimickit"])
def test_a_binary_file_cut_off_anywhere_is_refused(tmp_path, intact, kind):
    for end in np.linspace(8, len(intact[kind]) - 1, 25).astype(int):
        (tmp_path / "cut").write_bytes(intact[kind][:end])
        assert "cut" in refusal(tmp_path / "cut").removeprefix(str(tmp_path / "cut"))


ODD_VALUES = [None, "text", b"", [], [[]], {}, 0, -1, 10**400, float("nan"), [[1.0], [1.0, 2.0]], [None] * 4]
ODD_VALUES += [np.zeros(shape) for shape in [(), (0,), (4,), (4, 0), (4, 3), (4, 0, 3), (4, 1, 3), (5, 29)]]
ODD_VALUES += [np.array(["a"] * 29), np.zeros((4, 29), bool)]


@pytest.mark.parametrize("make", [gmr_record, asap_record, beyondmimic_arrays, amp_arrays])
def test_an_odd_value_under_any_key_is_refused_or_harmless(tmp_path, make):
    qpos = sway(4)
    record = make(qpos)
    for key in record:
        for value in ODD_VALUES:
            (tmp_path / "odd.pkl").write_bytes(pickle.dumps(record | {key: value}))
            try:
                motion = read(tmp_path / "odd.pkl")
            except rlx.InputError:
                continue
            assert motion.notices or np.allclose(np.abs(motion.qpos), np.abs(qpos), atol=1e-5), (key, value)


def test_real_files_give_the_published_figures(real_data):
    folder = real_data / "motions" / "formats"
    expected = json.loads((folder / "expected.json").read_text())
    assert len(expected) == 5
    for name, figures in expected.items():
        motion = read(folder / name)
        x, y = motion.qpos[:, 4:6].T
        assert (len(motion.qpos), motion.fps) == (figures["frames"], figures["fps"])
        assert motion.qpos[:, 2].mean() == pytest.approx(figures["mean_root_height"], abs=1e-6)
        assert (1 - 2 * (x * x + y * y)).mean() == pytest.approx(figures["mean_upright"], abs=1e-6)
        assert motion.qpos[:, 7:].mean(axis=0) == pytest.approx(figures["mean_joint_angles"], abs=1e-6)


def test_real_lafan1_is_read_as_it_stands_and_with_few_notices(real_data):
    folder = real_data / "motions" / "lafan1"
    motions = read_motions(str(folder), ReadOptions())
    assert len(motions) == 12
    for motion in motions:
        assert motion.fps == 30
        rows = np.loadtxt(folder / f"{motion.name}.csv", delimiter=",")
        np.testing.assert_allclose(unitree_rows(motion.qpos), rows, atol=1e-5)
    # Two clips have a wrist that the retargeting flips.
    notices = [notice for motion in motions for notice in motion.notices]
    assert len(notices) == 2
    assert all("right_wrist_roll_joint jumps by" in notice for notice in notices)


@pytest.mark.parametrize("kind", ["asap", "rows", "named"])
def test_23_joints_are_filled_in_with_a_notice(tmp_path, kind):
    qpos, path = sway(), tmp_path / "clip"
    if kind == "asap":
        joblib.dump({"some/folder/walk": asap_record(qpos, joints=NO_WRISTS)}, path)
    elif kind == "rows":
        save_rows(path, unitree_rows(np.c_[qpos[:, :7], qpos[:, 7:][:, NO_WRISTS]]))
    else:
        names = [JOINT_NAMES[joint] for joint in NO_WRISTS]
        save_npz(path, **amp_arrays(qpos) | {"dof_names": names, "dof_positions": qpos[:, 7:][:, NO_WRISTS]})
    motion = read(path, fps=30 if kind == "rows" else None)
    qpos[:, 7:][:, WRISTS] = 0
    assert_same_poses(motion.qpos, qpos)
    assert "has 23 joints" in said(motion)
    assert ("--joints-23" in said(motion)) == (kind == "rows")
    assert motion.name == ("walk" if kind == "asap" else "clip")


def test_unitrees_own_23_joints_are_told_by_their_axes_or_by_the_setting(tmp_path):
    qpos = sway()
    missing = [13, 14, 20, 21, 27, 28]
    joints = [joint for joint in range(29) if joint not in missing]
    qpos[:, 7:][:, missing] = 0
    joblib.dump(asap_record(qpos, joints=joints), tmp_path / "a.pkl")
    assert_same_poses(read(tmp_path / "a.pkl").qpos, qpos)
    save_rows(tmp_path / "a.csv", unitree_rows(np.c_[qpos[:, :7], qpos[:, 7:][:, joints]]))
    assert_same_poses(read(tmp_path / "a.csv", joints_23="unitree", fps=30).qpos, qpos)


def test_stored_bodies_overrule_the_usual_orders_and_refuse_a_wrong_setting(tmp_path):
    qpos = sway()
    arrays = beyondmimic_arrays(qpos)
    save_npz(tmp_path / "a.npz", **arrays | {"body_quat_w": np.roll(arrays["body_quat_w"], -1, axis=2)})
    assert_same_poses(read(tmp_path / "a.npz").qpos, qpos)
    assert "itself shows isaac" in refusal(tmp_path / "a.npz", joint_order="mujoco")

    (tmp_path / "b.pkl").write_bytes(pickle.dumps(gmr_record(qpos) | {"dof_pos": qpos[:, 7:][:, ISAAC]}))
    assert_same_poses(read(tmp_path / "b.pkl").qpos, qpos)


def test_joints_in_an_unknown_order_do_not_pass_the_stored_bodies(tmp_path):
    qpos = sway()
    arms_first = [*range(15, 29), *range(15)]
    assert "unknown order" in refusal(save_npz(tmp_path / "a.npz", **beyondmimic_arrays(qpos, order=arms_first)))


def test_a_format_of_both_orders_asks_when_nothing_shows_which(tmp_path):
    qpos = sway()
    qpos[:, 7:] = np.arange(29) / 1000
    qpos[:, 2] = 0.79
    arrays = beyondmimic_arrays(qpos)
    save_npz(tmp_path / "a.npz", **arrays | {key: arrays[key][:, :1] for key in ("body_pos_w", "body_quat_w")})
    assert "env.motion_format.joint_order" in refusal(tmp_path / "a.npz")
    assert_same_poses(read(tmp_path / "a.npz", joint_order="isaac").qpos, qpos)


def test_other_robots_are_refused_as_such(tmp_path):
    qpos = sway()
    save_rows(tmp_path / "h1.csv", unitree_rows(qpos)[:, :26])
    save_rows(tmp_path / "h1_2.csv", unitree_rows(qpos)[:, :34])
    save_rows(tmp_path / "ranges_30fps.csv", np.c_[unitree_rows(qpos)[:, :7], np.full((40, 29), -2.0)])
    save_npz(tmp_path / "names.npz", **amp_arrays(qpos) | {"dof_names": ["torso_joint", *JOINT_NAMES[1:]]})
    taller = beyondmimic_arrays(qpos)
    save_npz(tmp_path / "taller.npz", **taller | {"body_pos_w": 1.5 * taller["body_pos_w"]})
    joblib.dump({"a": asap_record(qpos, joints=[*range(13), *range(15, 29), *range(10)])}, tmp_path / "axes.pkl")
    joblib.dump({"a": asap_record(qpos) | {"dof": np.zeros((40, 37))}}, tmp_path / "dof.pkl")
    for file in tmp_path.iterdir():
        assert "another robot" in refusal(file), file


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (
            b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"a" * 64 + b"\nsize 1348749\n",
            "Git LFS pointer",
        ),
        (b"", "is empty"),
        (b"<!DOCTYPE html><html></html>", "web page"),
        (b"HIERARCHY\nROOT Hips\n", "Retarget"),
        (b'{"fps": 30}', "JSON"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not a motion file"),
        (pickle.dumps({"poses": [], "trans": []}), "SMPL"),
        (pickle.dumps({"weights": 1, "bias": 2}), "no layout that rlx knows: it has weights, bias"),
    ],
)
def test_other_kinds_of_file_are_named(tmp_path, content, cause):
    (tmp_path / "walk.npz").write_bytes(content)
    assert cause in refusal(tmp_path / "walk.npz")


def test_the_rate_may_be_a_time_step(tmp_path):
    arrays = {key: value for key, value in amp_arrays(sway()).items() if key != "fps"}
    assert read(save_npz(tmp_path / "a.npz", **arrays, dt=0.02)).fps == 50
    assert "has dt 20" in refusal(save_npz(tmp_path / "a.npz", **arrays, dt=20))


def test_faults_in_arrays_name_the_clip_the_key_and_the_frame(tmp_path):
    with_nan = asap_record(sway())
    with_nan["pose_aa"][17, 3, 1] = np.nan
    uneven = asap_record(sway()) | {"root_trans_offset": np.ones((39, 3))}
    joblib.dump({"good": asap_record(sway()), "nan": with_nan, "uneven": uneven}, tmp_path / "all.pkl")
    message = refusal(tmp_path / "all.pkl")
    assert "clip 'nan': frame 17: pose_aa is NaN" in message
    assert "clip 'uneven': root_trans_offset has 39 frames, but pose_aa has 40" in message
    assert "good" not in message


@pytest.mark.parametrize("key", ["joint_order", "dof_order"])
def test_names_and_the_rate_are_found_under_other_keys(tmp_path, key):
    qpos, path = sway(), tmp_path / "take.npz"
    np.savez(path, qpos=np.c_[qpos[:, :7], qpos[:, :6:-1]], frequency=50, **{key: JOINT_NAMES[::-1]})
    assert read(path).fps == 50
    assert_same_poses(read(path).qpos, qpos)
    np.savez(path, qpos=qpos, fps=30, **{key: "mujoco"})
    assert_same_poses(read(path).qpos, qpos)
