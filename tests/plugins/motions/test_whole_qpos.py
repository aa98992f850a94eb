"""Demonstrations of a user's own model."""

import copy
import hashlib
import io
import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

import rlx
from rlx_buffers import Demonstrations
from rlx_motions import limits
from tests.plugins.legged import dog

ARM = Path(__file__).resolve().parents[3] / "examples/arm/arm.xml"
DRONE = """<mujoco><option timestep="0.01"/><worldbody><body><freejoint/><geom size="0.1"/>
<body><joint name="rotor"/><geom size="0.1"/></body></body></worldbody>
<actuator><general joint="rotor" dyntype="filter"/></actuator></mujoco>"""
QPOS = np.array([[0, 1], [0.1, 0.8], [0.2, 0.6]])
STATES = [[0.05 * step, 1 - 0.1 * step, 1, -2] for step in range(5)]


def make(clips, model=ARM, **settings):
    env = {"type": "mujoco", "model": str(model), "demonstrations": str(clips), "frame_skip": 5, "threads": 1}
    return rlx.make_env({"env": env | settings})


def npz(**arrays):
    np.savez(stream := io.BytesIO(), **arrays)
    return stream.getvalue()


def npy(array):
    np.save(stream := io.BytesIO(), array)
    return stream.getvalue()


def written(folder, content, name="clip.csv"):
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


SAME_CLIP = {
    "plain": "time,shoulder,elbow\n0,0,1\n0.1,0.1,0.8\n0.2,0.2,0.6\n",
    "reordered, with more columns": ",elbow,note,t,shoulder\n0,1,a,5,0\n1,0.8,,5.1,0.1\n2,0.6,c,5.2,0.2",
    "uneven times": "time,shoulder,elbow\n0,0,1\n0.02,0.02,0.96\n0.2,0.2,0.6\n",
    "spreadsheet": "\ufeffTake 3;;\r\n;;\r\nTime (ms);Shoulder;Elbow\r\n0;0;1\r\n100;0,1;0,8\r\n200;0,2;0,6\r\n",
    "degrees": "time,shoulder [deg],elbow\n0,0,1\n0.1,5.729578,0.8\n0.2,11.459156,0.6\n",
    "savetxt": "# time elbow shoulder\n0 1 0\n1e-1 8e-1 1e-1\n2e-1 6e-1 2e-1\n",
    "other names": "time\tq0\tq1\n0\t0\t1\n0.1\t0.1\t0.8\n0.2\t0.2\t0.6\n".encode("utf-16"),
    "fps": npz(qpos=QPOS, fps=10),
    "dt and names": npz(qpos=QPOS[:, ::-1], dt=0.1, joint_names=["elbow", "shoulder"]),
    "pickle": pickle.dumps({"qpos": QPOS, "fps": 10}),
    "code page": "time,shoulder (°),elbow\n0,0,1\n0.1,5.729578,0.8\n0.2,11.459156,0.6\n".encode("cp1252"),
    "ragged notes": "time_ns,shoulder,elbow,note\n0,0,1\n1e8,0.1,0.8,slow\n2e8,0.2,0.6\n",
    "times": npz(qpos=QPOS, time=[1, 1.1, 1.2]),
}


@pytest.mark.parametrize("form", SAME_CLIP)
def test_every_form_gives_the_same_states_at_the_files_own_rate(form, tmp_path):
    env = make(written(tmp_path, SAME_CLIP[form]), demonstration_fps=99)
    (clip,) = env.demonstrations()
    assert env.spec.demonstration_frames == {"clip": 5}
    assert_allclose(clip.physics, STATES, atol=1e-5)
    assert_array_equal(clip.obs["state"], clip.physics)


@pytest.mark.parametrize("content", ["0.0,1.0\n0.1,0.8\n0.2,0.6\n", "0,1\n0.0,1.0\n0.1,0.8\n0.2,0.6\n", npy(QPOS)])
def test_a_file_without_a_rate_takes_the_setting(content, tmp_path):
    file = written(tmp_path, content)
    assert_allclose(make(file, demonstration_fps=10).demonstrations()[0].physics, STATES, atol=1e-5)
    with pytest.raises(rlx.InputError, match=r"does not give its frame rate.*env\.motion_format\.fps"):
        make(file)


def test_a_log_of_every_physics_step_is_neither_too_long_nor_too_fast(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "CLIP_FRAMES", 100)
    log = np.linspace(QPOS[0], QPOS[-1], 2001)
    np.savetxt(tmp_path / "table.csv", log)
    np.savez(tmp_path / "fps.npz", qpos=log, fps=10_000)
    np.savez(tmp_path / "dt.npz", qpos=log, dt=1e-4)
    clips = make(tmp_path, demonstration_fps=10_000).demonstrations()
    assert_allclose([clip.physics for clip in clips], [STATES] * 3, atol=1e-5)


@pytest.mark.parametrize(
    ("first", "second", "header"),
    [("joint1", "joint2", "Joint2,JOINT1"), ("épaule", "Fuß", "Fuß,Épaule")],
)
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_columns_go_by_name_in_any_letter_case_and_encoding(tmp_path, first, second, header, encoding):
    text = ARM.read_text().replace('"shoulder"', f'"{first}"').replace('"elbow"', f'"{second}"')
    file = written(tmp_path, f"time,{header}\n0,1,0\n0.1,0.8,0.1\n0.2,0.6,0.2\n".encode(encoding))
    assert_allclose(make(file, written(tmp_path, text, "arm.xml")).demonstrations()[0].physics, STATES, atol=1e-5)


def test_a_released_run_still_passes_over_the_pickles_beside_its_clips(tmp_path):
    stored = ARM.parents[2] / "tests/integration/released/0.2.0/mujoco_clips"
    folder = shutil.copytree(stored, tmp_path / "run")
    # That release recorded the hashes also of the files that it did not read.
    extra, (record,) = written(folder / "inputs/clips", pickle.dumps({}), "raw.pkl"), folder.glob("kept_inputs/*.json")
    inputs = json.loads(record.read_text())
    inputs["files"]["env.demonstrations"][extra.name] = hashlib.sha256(extra.read_bytes()).hexdigest()
    record.write_text(json.dumps(inputs))
    assert rlx.load(folder).env_spec.demonstration_frames == rlx.load(stored).env_spec.demonstration_frames
    steps = 2 * rlx.load(folder).summary["env_steps"]
    assert rlx.resume(folder, {"train.env_steps": steps}).summary["env_steps"] == steps


def test_rotations_take_the_short_way(tmp_path):
    # The body yaws at 2 rad/s, with the sign of one quaternion flipped, and the rotor's angle wraps.
    qpos = [[0, 0, 1, 1, 0, 0, 0, 3], [0.1, 0, 1, -np.cos(0.1), 0, 0, -np.sin(0.1), 3.4 - 2 * np.pi]]
    env = make(written(tmp_path, npz(qpos=qpos, fps=10), "a.npz"), written(tmp_path, DRONE, "drone.xml"))
    middle = env.demonstrations()[0].physics[1]
    assert_allclose(middle[:8], [0.05, 0, 1, np.cos(0.05), 0, 0, np.sin(0.05), 3.2], atol=1e-6)
    assert_allclose(middle[8:], [1, 0, 0, 0, 0, 2, 4, 0], atol=1e-5)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("time,shoulder,elbow\n0,0,1\n", "at least 2 frames"),
        ("time,shoulder,elbw\n0,0,1\n0.1,0,1\n", "the model has no elbw, and the file has no elbow"),
        ("time,elbow,shoulder,elbow\n0,0,1,0\n0.1,0,1,0\n", "names the joint elbow twice"),
        ("0,0.5,1\n0.1,0.5,1\n", "has 3 columns of positions, but the model's qpos has 2"),
        ("0.5,nan\n0.1,0.5\n0.1,0.5\n", "line 1, column 2: the value is NaN"),
        ("time,shoulder,elbow\n0,0,1\n0.1,0", "line 3: has 2 values.*cut off"),
        ("time,shoulder,elbow\n0,0,1\n0,1,0,5,1\n", "line 3: has 5 values"),
        ("time,shoulder,elbow\n0,0,1\n0.1,0,1\n0.1,0,1\n", r"line 4\): the time must rise"),
        ("time,shoulder,elbow\n0,0,1\n20,0,1\n", "20 s apart"),
        ("time,shoulder,elbow\n0,0,57\n0.1,0,58\n", r"line 2\): elbow is 57, far outside its range.*radians"),
        ("time,shoulder (turns),elbow\n0,0,1\n0.1,0,1\n", "column 'shoulder' the unit 'turns'"),
        (npz(q=QPOS, fps=10), "lacks 'qpos'. It has q, fps"),
        (npz(qpos=QPOS.T, fps=10), "has 3 columns of positions, but the model's qpos has 2"),
        (npz(qpos=QPOS, fps=0), "has fps 0"),
        (npz(qpos=QPOS, time=[0, 1]), "time has 2 frames, but qpos has 3"),
        (npz(qpos=[[0, 0], [0, np.nan]], fps=10), "frame 1: qpos is NaN"),
        (npz(qpos=QPOS, fps=10)[:-30], "damaged"),
        (npy(QPOS)[:-8], "damaged"),
        (npz(qpos=QPOS.astype(object), fps=10), "qpos has the shape"),
        (npy(QPOS.astype(object)), "not a dict of arrays"),
        (pickle.dumps(Path("x")), "pickle"),
        (bytes(range(100, -1, -1)), "neither text, nor NPZ"),
    ],
    ids=lambda value: value[:25] if isinstance(value, str) else "binary",
)
def test_a_faulty_file_is_named_with_its_fault(content, message, tmp_path):
    with pytest.raises(rlx.InputError, match=rf"clip\.csv: .*{message}"):
        make(written(tmp_path, content), demonstration_fps=10)


def test_a_clip_shorter_than_a_control_step_is_refused(tmp_path):
    with pytest.raises(rlx.InputError, match=r"clip: lasts 0\.01 s"):
        make(written(tmp_path, "time,shoulder,elbow\n0,0,1\n0.01,0,1\n"))


def test_the_env_and_its_buffer_share_frames_and_priorities(tmp_path):
    written(tmp_path, npz(qpos=QPOS, fps=10), "up.npz")
    written(tmp_path, npz(qpos=-QPOS, fps=10), "down.npz")
    env, storage = (
        make(tmp_path, num_envs=50, demonstration_starts=1),
        rlx.Storage(source=rlx.WindowSource, groups=("state",)),
    )
    buffer = Demonstrations(Demonstrations.Settings(), env, storage, rlx.Context())
    assert buffer.shared_clips().physics is env.demonstrations().physics
    env.set_priorities({"up": 0, "down": 2})
    assert buffer.priorities().tolist() == [1, 0]
    assert (buffer.sample_windows(50, 1)["state"][..., 1] < 0).all()
    assert (env.reset()["state"][:, 1] < 0).all()


def test_a_quaternion_of_another_length_is_refused(tmp_path):
    file = written(tmp_path, npz(qpos=np.zeros((2, 8)), fps=10), "a.npz")
    with pytest.raises(rlx.InputError, match="frame 0: root_qw is 0, and starts a quaternion whose length is not 1"):
        make(file, written(tmp_path, DRONE, "drone.xml"))


def test_folders_and_globs(tmp_path):
    folder = tmp_path / "takes [1]"
    for name in ("b.csv", "day2/b.CSV", "a.txt"):
        written(folder, SAME_CLIP["plain"], name)
    for name in ("README.txt", "._b.csv", "notes.md"):
        written(folder, "no clip", name)
    assert list(make(folder).spec.demonstration_frames) == ["a", "b", "day2/b"]
    assert list(make(folder / "*.csv").spec.demonstration_frames) == ["b"]
    for source, message in [("*.md", r"there are no motion files \(CSV"), ("c.csv", "no such file")]:
        with pytest.raises(rlx.InputError, match=message):
            make(folder / source)
    written(folder, SAME_CLIP["fps"], "b.npz")
    assert list(make(folder).spec.demonstration_frames) == ["a", "b.csv", "b.npz", "day2/b"]
    assert make(folder, motion_format={"files": [{"name": "b.*", "skip": True}]}).demonstrations().names == ("a",)
    with pytest.raises(rlx.InputError, match="skips every file"):
        make(folder, motion_format={"files": [{"name": "*", "skip": True}]})


def test_episodes_start_on_clips_by_priority_and_resume(tmp_path):
    written(tmp_path, npz(qpos=QPOS, fps=10), "up.npz")
    written(tmp_path, npz(qpos=-QPOS, fps=2), "down.npz")
    env = make(tmp_path, num_envs=2000, demonstration_starts=0.8)
    env.set_priorities({"up": 3, "down": 1})
    saved, starts = copy.deepcopy(env.state_dict()), env.reset()["state"]
    elbow = np.sign(starts[:, 1])
    assert_allclose([np.mean(elbow == side) for side in (1, -1, 0)], [0.6, 0.2, 0.2], atol=0.04)
    assert_allclose(np.unique(starts[elbow > 0], axis=0), STATES, atol=1e-5)
    other = make(tmp_path, num_envs=2000, demonstration_starts=0.8)
    other.load_state_dict(saved)
    assert_array_equal(other.reset()["state"], starts)
    with pytest.raises(rlx.InputError, match="the priorities lack 1"):
        env.set_priorities({"up": 1})


def test_the_goals_are_last_frames_and_keyframes_at_rest(tmp_path):
    goals = make(written(tmp_path, SAME_CLIP["plain"])).goals()
    assert list(goals) == ["clip_4", "raised", "folded"]
    assert_allclose(list(goals.values()), [[0.2, 0.6, 0, 0], [1.2, 0.4, 0, 0], [-0.8, 2, 0, 0]], atol=1e-6)


def test_the_discriminator_does_not_read_the_forces_that_clips_lack(tmp_path):
    env = {"type": "mujoco", "model": str(ARM), "demonstrations": str(written(tmp_path, SAME_CLIP["plain"]))}
    env |= {"observe": ["joint_positions", "contact_forces"], "frame_skip": 5, "num_envs": 2}
    buffers = {"replay": {"type": "transitions", "capacity": 10}, "expert": {"type": "demonstrations"}}
    agent = {"type": "fb_cpr", "z_dim": 1, **{name: {"width": 4} for name in ("forward", "actor", "critic")}}
    run = rlx.run({"env": env, "agent": agent, "buffers": buffers, "train": {"env_steps": 0}}, out=tmp_path / "run")
    size = run.env_spec.groups["state"].shape[0]
    assert size > 2
    seen = run.agent.pair({"state": torch.ones(1, size)}, torch.ones(1, 1))
    assert seen.tolist() == [[1, 1, 1] + [0] * (size - 2)]


def test_an_unnamed_quaternion_that_nothing_settles_needs_the_setting(tmp_path):
    ball = written(
        tmp_path,
        DRONE.replace('<joint name="rotor"/>', "")
        .replace('joint="rotor"', 'joint="free"')
        .replace("<freejoint/>", '<freejoint name="free"/>'),
        "ball.xml",
    )
    file = written(tmp_path, npy(np.tile([0, 0, 5, 0, 0, 0.6, 0.8], (3, 1))), "flight.npy")
    with pytest.raises(rlx.InputError, match=r"set env\.motion_format\.quaternion"):
        make(file, ball, demonstration_fps=10)
    (clip,) = make(file, ball, demonstration_fps=10, motion_format={"quaternion": "xyzw"}).demonstrations()
    assert_allclose(clip.physics[0, 3:7], [0.8, 0, 0, 0.6])


def test_every_clip_of_a_mixed_folder_counts_as_an_input(tmp_path):
    names = {"a.csv": SAME_CLIP["plain"], "b.pkl": SAME_CLIP["pickle"], "c.json": dog.amp_json(*dog.trot())}
    for name, content in names.items():
        written(tmp_path, content, name)
    assert [file.name for file in type(make(tmp_path / "a.csv")).files_at(str(tmp_path))] == list(names)
