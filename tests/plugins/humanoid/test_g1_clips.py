import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import rlx
from rlx_humanoid import G1, G1Settings, Motion
from tests.plugins.humanoid.g1_helpers import make_env, resample, write_motion


def at_rest(frames):
    return np.tile(np.eye(36)[3], (frames, 1))


@pytest.mark.parametrize(("frames", "fps", "expected"), [(300, 30, 499), (301, 30, 500), (2, 30, 2), (200, 29.85, 334)])
def test_the_number_of_frames_follows_the_duration(frames, fps, expected):
    assert len(resample(Motion("clip", fps, at_rest(frames)))) == expected


@pytest.mark.parametrize("fps", [29.85, 120])
def test_steady_motion_is_recovered_exactly_to_the_ends(fps):
    velocity, spin, rates = np.array([1, -2, 0.5]), np.array([0.5, 1, 4]), np.linspace(-1, 1, 29)
    tilt = Rotation.from_euler("xy", [0.7, -0.4])

    def motion(times):
        turn = Rotation.from_rotvec(np.outer(times, spin)) * tilt
        return np.outer(times, velocity), turn, np.outer(times, rates)

    position, turn, angles = motion(np.arange(100) / fps)
    either_sign = np.random.default_rng(0).choice([-1, 1], (100, 1))
    physics = resample(
        Motion("clip", fps, np.hstack([position, turn.as_quat(scalar_first=True) * either_sign, angles]))
    )
    position, turn, angles = motion(0.02 * np.arange(len(physics)))
    assert (Rotation.from_quat(physics[:, 3:7], scalar_first=True) * turn.inv()).magnitude().max() < 1e-6
    rows = np.ones((len(physics), 1))
    expected = np.hstack([position, angles, rows * velocity, turn.apply(spin, inverse=True), rows * rates])
    np.testing.assert_allclose(np.delete(physics, range(3, 7), axis=1), expected, atol=1e-5)


def test_root_velocity_is_filtered_and_joint_velocity_is_not():
    qpos = at_rest(41)
    qpos[20:, 0] = qpos[20:, 7] = 0.1
    physics = resample(Motion("jump", 50, qpos))
    kernel = np.exp(-(np.arange(-8, 9) ** 2) / (2 * 2**2))
    central = 2.5 * np.isin(np.arange(40), (19, 20))
    np.testing.assert_allclose(physics[:, 36], np.convolve(central, kernel / kernel.sum(), "same"), atol=1e-6)
    np.testing.assert_allclose(physics[:, 42], 5.0 * (np.arange(40) == 19), atol=1e-6)


def lengths(source, **settings):
    settings = {"motion_format": {"fps": 30}} | settings
    return dict(G1.plan(G1Settings(motions=str(source), **settings)).demonstration_frames)


def test_motions_are_cut_into_named_clips(tmp_path):
    for name, frames in (("long", 631), ("just_over", 328), ("short", 10)):
        write_motion(tmp_path / f"{name}.csv", frames)
    cut = {"just_over": 500, "long@0s": 500, "long@10s": 500, "long@20s": 50, "short": 15}
    assert lengths(tmp_path) == cut
    assert lengths(tmp_path, clip_seconds=None) == {"just_over": 545, "long": 1050, "short": 15}
    assert lengths(tmp_path / "short.csv", motion_format={"fps": 60}) == {"short": 8}
    clips = {
        clip.name: clip for clip in make_env(groups=["pose"], motion_format={"fps": 30}).demonstrations(str(tmp_path))
    }
    assert {name: len(clip.obs["pose"]) for name, clip in clips.items()} == cut
    assert clips["long@10s"].physics[0, [0, 36]] == pytest.approx([3, 0.3])


def test_names_that_would_clash_are_refused(tmp_path):
    write_motion(tmp_path / "walk.csv", 400), write_motion(tmp_path / "walk@0s.csv", 40)
    with pytest.raises(rlx.InputError, match="walk@0s"):
        lengths(tmp_path)


def test_clips_are_shared_until_the_files_change(tmp_path):
    write_motion(tmp_path / "a.csv", 40)
    first, second = (make_env(motions=str(tmp_path)).demonstrations()[0] for _ in range(2))
    assert np.shares_memory(first.obs["privileged_state"], second.obs["privileged_state"])
    assert not first.physics.flags.writeable
    centred = make_env(motions=str(tmp_path), default_pose="motions_mean").demonstrations()[0]
    assert np.abs(centred.obs["pose"] - first.obs["pose"]).max() > 0.4
    write_motion(tmp_path / "a.csv", 70)
    assert lengths(tmp_path) == {"a": 115}


def test_motions_too_short_to_step_are_left_out_and_notices_stay_brief(tmp_path):
    for index in range(14):
        write_motion(tmp_path / f"blink{index}.csv", 3)
    settings = G1Settings(motions=str(tmp_path), motion_format={"fps": 120})
    with pytest.raises(rlx.InputError, match="control step"):
        G1.plan(settings)
    write_motion(tmp_path / "good.csv", 100)
    spec = G1.plan(settings)
    assert list(spec.demonstration_frames) == ["good"]
    assert len(spec.notices) == 11
    assert any("blink0" in notice for notice in spec.notices)
    assert "more notices" in spec.notices[-1]


def test_missing_motions_are_refused(tmp_path):
    with pytest.raises(rlx.InputError, match=r"absent\.csv"):
        lengths(tmp_path / "absent.csv")


def test_a_lafan1_walk_stays_on_the_floor_and_moves_at_its_own_velocity(real_data):
    env = make_env(motions=str(real_data / "motions" / "lafan1" / "walk1_subject1.csv"), groups=["pose"])
    clips = env.demonstrations()
    assert [len(clip.physics) for clip in clips] == [500] * 26 + [65]
    physics = clips[3].physics
    assert np.all(clips[3].obs["pose"][:, 31] < -0.9)
    assert physics[:, 2].mean() == pytest.approx(0.77, abs=0.03)
    np.testing.assert_allclose(0.02 * physics[:-1, 36:39].sum(axis=0), physics[-1, :3] - physics[0, :3], atol=0.05)
