"""`rlx sim2sim` simulates what the env does, and tells the truth about it."""

import json
import os
import subprocess
import sys
from contextlib import closing
from xml.etree import ElementTree

import av
import mujoco
import numpy as np
import pytest
import yaml

from rlx_export import Sim2Sim
from rlx_export.controller import Controller, Sensors
from tests.core.helpers import command
from tests.plugins.export.runs import MOTION, WALK, config_of, contents

LIMP = {"kp": [0] * 29, "kd": [0] * 29}
CALM = {"seconds": 0.16, "delay": 0, "friction": 1, "mass": 0, "push": 0, "noise": 0}


def edit(folder, **keys):
    (folder / "deploy.yaml").write_text(yaml.safe_dump(config_of(folder) | keys))


def edit_arrays(folder, **arrays):
    with np.load(folder / "prompts.npz") as archive:
        arrays = dict(archive) | arrays
    np.savez(folder / "prompts.npz", **arrays)


def weightless(root):
    root.find("option").set("gravity", "0 0 0")


def edit_model(folder, change):
    tree = ElementTree.parse(folder / "model.xml")
    change(tree.getroot())
    tree.write(folder / "other.xml")
    return folder / "other.xml"


def states(folder, model=None, prompt=WALK, **conditions):
    return np.array(Sim2Sim(folder, model, **CALM | conditions).trial(prompt).states)


def check(capsys, folder, *options):
    result = command(capsys, "sim2sim", folder, "--json", *options)
    assert result.status in (0, 1), result.err
    report = json.loads(result.out)
    assert report["passed"] == (result.status == 0)
    return report


def poses_in_the_env(run, folder, **settings):
    """Of shape (steps, robots, qpos). It is short, as a falling robot amplifies any rounding."""
    with closing(run.make_env(0, noise=False, **settings)) as env:
        obs, actor, poses = env.start_from(env.task_starts()), run.agent.actor(env.spec.num_envs), []
        actor.prompt = np.load(folder / "prompts.npz")["vectors_0"].repeat(env.spec.num_envs, axis=0)
        for _ in range(8):
            obs = env.step(actor.act(obs).action).obs
            poses.append(env.simulator.qpos.copy())
    return np.array(poses)


def test_at_each_delay_a_trial_moves_as_the_env_does(deployed):
    only_delay = {"mass": (1, 1), "friction": (1, 1), "action_delay": 0.02, "center_of_mass": 0, "joint_offset": 0}
    poses = poses_in_the_env(*deployed, num_envs=32, randomization=only_delay, pushes=None)
    errors = [np.abs(states(deployed[1], delay=ms)[1:, None, :36] - poses).max(axis=(0, 2)) for ms in range(0, 21, 5)]
    # Each robot of the env has drawn one of the five delays.
    assert set(np.argmin(errors, axis=0)) == set(range(5))
    assert np.sort(errors, axis=0)[0].max() < 1e-4
    assert np.sort(errors, axis=0)[1].min() > 3e-3


def test_another_robot_moves_as_in_the_env_also_in_its_makers_file(quadruped, tmp_path, capsys, inputs):
    options = ["--for-simulation", "--reward", f"2 * {WALK}", "--reward", f"{WALK} + move-ego-0-0"]
    exported = command(capsys, "export", quadruped.folder, "--deploy", tmp_path, *options)
    assert exported.status == 0, exported.err
    config = config_of(tmp_path)
    assert f"cannot sense: {', '.join(config['unsensed'])}" in exported.err
    assert "foot_load" in config["unsensed"]
    assert not {"joint_angles", "clock"} & set(config["unsensed"])

    expected = poses_in_the_env(quadruped, tmp_path, num_envs=1, randomize=False)[:, 0]
    assert expected.shape[1] == 7 + 12 + 1
    inputs.clear()
    np.testing.assert_allclose(states(tmp_path, prompt=f"2 * {WALK}")[1:, :20], expected, atol=1e-3)
    # The URDF has no free joint, floor or soles. It is sensed alike, but its own physics soon takes it elsewhere.
    from_urdf = states(tmp_path, quadruped.folder.with_name("dog.urdf"), f"2 * {WALK}")
    np.testing.assert_allclose(inputs[8], inputs[0], atol=1e-4)
    np.testing.assert_allclose(from_urdf[1:3, :20], expected[:2], atol=0.03)
    assert np.ptp(expected, axis=0).max() > 0.1

    report = check(capsys, tmp_path, "--trials", 1, "--seconds", 0.04)
    assert [prompt["asked_velocity"] for prompt in report["prompts"]] == [[0.5, 0], None]
    assert "cannot sense: heading_velocity" in report["notices"][1]
    assert "rad/s at" in command(capsys, "sim2sim", tmp_path, "--trials", 1, "--seconds", 0.04).out
    # The exported model is a robot that the env takes.
    again = poses_in_the_env(quadruped, tmp_path, num_envs=1, randomize=False, model=str(tmp_path / "model.xml"))
    np.testing.assert_allclose(again[:, 0], expected, atol=1e-3)


def test_the_exported_model_of_the_g1_loads_in_the_env(deployed):
    settings = {"num_envs": 1, "randomize": False}
    again = poses_in_the_env(*deployed, model=str(deployed[1] / "model.xml"), **settings)
    np.testing.assert_allclose(again, poses_in_the_env(*deployed, **settings), atol=1e-3)


@pytest.mark.parametrize("terrain", ["slope", "rough"])
def test_a_payload_and_a_terrain_act_as_in_the_env(deployed, folder, terrain):
    world = {"payload": {"mass": 4, "link": "torso_link"}, "terrain": terrain}
    expected = poses_in_the_env(*deployed, num_envs=1, randomize=False, **world)[:, 0]
    plain, loaded = states(folder), states(folder, **world)
    np.testing.assert_allclose(loaded[1:, 3:36], expected[:, 3:], atol=2e-3)
    assert np.abs(plain[1:, 3:36] - expected[:, 3:]).max() > 0.02

    # A folder that was exported with them has them by default, and can be tried without.
    with closing(deployed[0].make_env(0, num_envs=1, **world)) as env:
        interface = env.control_interface()
    (folder / "model.xml").write_text(interface["mjcf"])
    edit(folder, payload=interface["payload"], terrain=interface["terrain"])
    np.testing.assert_allclose(states(folder)[:, :36], loaded[:, :36], atol=1e-3)
    np.testing.assert_allclose(states(folder, payload="null", terrain="flat")[:, :36], plain[:, :36], atol=1e-3)


def test_a_trial_finds_joints_by_name_in_any_order(folder):
    def shuffle(root):
        world = root.find("worldbody")
        world.insert(0, ElementTree.fromstring('<body pos="9 9 9"><freejoint/><geom size="0.1"/></body>'))
        for parent in (world.find("body[@name='pelvis']"), root.find("actuator")):
            parent[:] = [part for part in parent if part.tag != "body"][::-1] + parent.findall("body")[::-1]

    model = edit_model(folder, shuffle)
    assert mujoco.MjModel.from_xml_path(str(model)).joint("left_hip_pitch_joint").id > 20
    np.testing.assert_allclose(states(folder, model)[:, :36], states(folder)[:, :36], atol=1e-4)


def test_a_delay_may_be_any_time(folder):
    none, five, seven, ten = (states(folder, delay=ms, seconds=0.02)[1, 7:36] for ms in (0, 5, 7, 10))
    joint = np.abs(none - ten).argmax()
    assert 0.2 < (seven - five)[joint] / (ten - five)[joint] < 0.6
    held, late = (states(folder, delay=ms) for ms in (1000, 50))
    np.testing.assert_allclose(late[:3], held[:3], atol=1e-9)
    assert np.abs(late[3] - held[3]).max() > 0.1


def test_the_peaks_are_those_of_every_physics_step_and_can_pass_the_limits(folder, capsys):
    limits = np.array(config_of(folder)["torque_limit"]) / 5
    edit(folder, torque_limit=limits.tolist())
    config, model = config_of(folder), mujoco.MjModel.from_xml_path(str(folder / "model.xml"))
    model.actuator_forcerange[:] = limits[:, None] * (-1, 1)
    controller, data, seen = Controller(folder / "policy.onnx", config), mujoco.MjData(model), []
    data.qpos, prompt = config["start_qpos"], np.load(folder / "prompts.npz")["vectors_0"][0]
    for step in range(32):
        if step % 4 == 0:
            data.ctrl = controller.act(Sensors(model, data, config).on_board(), prompt)
        mujoco.mj_step(model, data)
        seen.append(np.abs([data.actuator_force, data.qvel[6:]]))
    calm = ["--trials", 1, "--prompt", WALK, *(f"--{name}={value}" for name, value in CALM.items())]
    joints = check(capsys, folder, *calm)["prompts"][0]["joints"].values()
    torque, speed, saturation = (
        [joint[key] for joint in joints] for key in ("peak_torque", "peak_speed", "saturation")
    )
    np.testing.assert_allclose([np.minimum(torque, limits), speed], np.max(seen, axis=0), atol=1e-3)
    np.testing.assert_allclose(saturation, 0.005 * np.isclose(np.array(seen)[:, 0], limits, rtol=1e-9).sum(axis=0))
    assert 0 < (over := (torque > limits).sum()) < 29
    assert f"{over} of 29 joints over the limit" in command(capsys, "sim2sim", folder, *calm).out


def test_a_robot_that_collapses_fails_and_one_that_floats_passes(folder, capsys):
    edit(folder, **LIMP)
    options = ["--trials", 2, "--seconds", 1, "--prompt", WALK]
    (fallen,) = check(capsys, folder, *options)["prompts"]
    assert (fallen["passed"], fallen["falls"], fallen["speed_error"]) == (False, 2, None)
    # It cannot sink by 0.4 m sooner than a stone does.
    assert all(np.sqrt(2 * 0.4 / 9.81) < each["seconds"] < 1 and not each["diverged"] for each in fallen["trials"])
    (floating,) = check(capsys, folder, *options, "--model", edit_model(folder, weightless))["prompts"]
    assert (floating["passed"], floating["speed_error"]) == (True, pytest.approx(0.5, abs=1e-3))


def test_a_robot_that_was_asked_to_be_low_has_not_fallen_there(folder):
    walk = config_of(folder)["prompts"][0]
    edit(folder, **LIMP, prompts=[walk, walk | {"name": "crouch", "targets": {"height": 0.5}}])
    assert 0.3 < states(folder, seconds=2)[-1, 2] < 0.4
    assert 0.15 < states(folder, prompt="crouch", seconds=2)[-1, 2] < 0.25


def test_sustained_excess_torque_fails_without_a_fall(folder, capsys):
    """In space, a wrist is told to go far beyond its stop."""
    pose = config_of(folder)["default_pose"]
    edit(folder, target_scale=[0] * 29, default_pose=[*config_of(folder)["start_qpos"][7:-1], pose[-1] + 10])
    options = ["--trials", 1, "--prompt", WALK, "--delay", 0, "--model", edit_model(folder, weightless), "--seconds"]
    assert check(capsys, folder, *options, 0.2)["passed"]
    result = command(capsys, "sim2sim", folder, *options, 0.8)
    assert result.status == 1
    assert "right_wrist_yaw_joint was over its torque limit for 80% of a second" in result.out
    assert result.out.endswith("FAILED: of 1 trials, 0 fell and 1 more had sustained excess torque.\n")


def test_physics_that_diverges_is_a_fall_and_leaves_no_log(folder, monkeypatch, capfd):
    monkeypatch.chdir(folder)
    edit(folder, kp=[1e14] * 29, torque_limit=[1e14] * 29)
    before = contents(folder)
    result = check(capfd, folder, "--trials", 1, "--seconds", 0.2)["prompts"][0]
    assert (result["falls"], result["trials"][0]["diverged"], contents(folder)) == (1, True, before)


def test_speeds_are_in_the_heading_frame_and_against_what_is_asked(folder, capsys):
    """A limp robot in space faces along y and keeps its first velocity, while its motion then asks for another."""
    reference = np.load(folder / "prompts.npz")["reference_1"]
    reference[:, :7], reference[:, 36:] = (0, 0, 2, 0.5**0.5, 0, 0, 0.5**0.5), 0
    reference[:, 7:36], reference[0, 36:38] = config_of(folder)["start_qpos"][7:], (-0.3, 0.9)
    edit(folder, **LIMP)
    edit_arrays(folder, reference_1=reference)
    model = edit_model(folder, weightless)
    result = check(capsys, folder, "--model", model, "--trials", 1, "--seconds", 0.18, "--prompt", MOTION)["prompts"][0]
    expected = {"forward_speed": 0.9, "sideways_speed": 0.3, "turn_rate": 0, "speed_error": 0.9 * np.hypot(0.3, 0.9)}
    assert {key: result[key] for key in expected} == pytest.approx(expected, abs=1e-3)


def test_a_robot_that_turns_upside_down_has_fallen_at_any_height(folder):
    reference = np.load(folder / "prompts.npz")["reference_1"]
    reference[:, :7], reference[:, 36:], reference[0, 39] = (0, 0, 5, 1, 0, 0, 0), 0, 8
    edit(folder, target_scale=[0] * 29)
    edit_arrays(folder, reference_1=reference)
    rolled = states(folder, edit_model(folder, weightless), MOTION, seconds=1)
    assert len(rolled) < 20
    assert 1 - 2 * (rolled[-2, 4:6] ** 2).sum() > 0 > 1 - 2 * (rolled[-1, 4:6] ** 2).sum()


def test_pushes_move_the_robot(folder):
    edit(folder, **LIMP)
    velocities = states(folder, edit_model(folder, weightless), push=0.5, seconds=3.1)[:, 36:38]
    changes = np.abs(np.diff(velocities, axis=0)).max(axis=1)
    assert changes[:50].max() < 1e-6
    assert 0.01 < changes.max() <= 0.5


def test_trials_differ_and_a_seed_repeats_them(folder, capsys):
    first, again, other = (
        check(capsys, folder, "--trials", 6, "--seconds", 0.04, "--seed", seed)["prompts"][0] for seed in (0, 0, 1)
    )
    assert first == again != other
    for key, low, high in (("delay_ms", 0, 20), ("friction", 0.5, 1.25), ("mass", 0.9 * 33.3, 1.1 * 33.4)):
        values = {each[key] for each in first["trials"]}
        assert len(values) > 3
        assert low <= min(values) <= max(values) <= high


@pytest.fixture
def inputs(monkeypatch):
    """The rows that ONNX Runtime is given."""
    import onnxruntime

    rows, run = [], onnxruntime.InferenceSession.run

    def recording(session, outputs, feed):
        rows.extend(feed.get("actor_obs", ()))
        return run(session, outputs, feed)

    monkeypatch.setattr(onnxruntime.InferenceSession, "run", recording)
    return rows


def test_the_sensors_are_as_noisy_as_in_training(folder, inputs):
    edit(folder, **LIMP)
    states(folder, edit_model(folder, weightless), noise=2, seconds=2)
    # The group `state`: angles, velocities, gravity, and a quarter of the angular velocity.
    spread = np.ptp(inputs, axis=0)[:64] / 2
    np.testing.assert_allclose(spread, 2 * np.repeat([0.01, 0.5, 0.05, 0.2 / 4], [29, 29, 3, 3]), rtol=0.2)


def test_bfm_zeros_runtime_has_a_newer_history_no_action_repeat_and_clipped_targets(folder, inputs, capsys):
    assert config_of(folder)["action_repeat"] == 2
    # The joint angles are the first columns, and their history follows the state, five actions and four spins.
    now, newest = slice(0, 29), slice(64 + 5 * 29 + 12, 64 + 6 * 29 + 12)
    states(folder)
    assert (len(inputs), inputs[0][newest].any()) == (4, False)
    inputs.clear()
    states(folder, runtime="bfm-zero")
    assert len(inputs) == 8
    np.testing.assert_array_equal(np.array(inputs)[:, newest], np.array(inputs)[:, now])

    start = config_of(folder)["start_qpos"][7:]
    edit(folder, joint_ranges=[[angle, angle] for angle in start])
    np.testing.assert_allclose(states(folder, runtime="bfm-zero"), states(folder, delay=1000), atol=1e-9)
    assert "reads a clock" in check(capsys, folder, "--runtime", "bfm-zero", "--seconds", 0.02)["notices"][1]


def test_the_video_shows_each_prompt_in_real_time(folder, capsys):
    file = folder / "new" / "trial.mp4"
    result = command(capsys, "sim2sim", folder, "--trials", 1, "--seconds", 0.1, "--video", file)
    if "OpenGL" in result.err:
        pytest.skip(result.err)
    with av.open(file) as video:
        assert video.streams.video[0].average_rate == 25
        frames = [frame.to_ndarray(format="rgb24").astype(int) for frame in video.decode()]
    assert len(frames) == 6
    assert (np.abs(frames[0] - frames[2]) > 30).sum() > 100


def test_a_robot_whose_shapes_are_all_hidden_is_shown(folder):
    def hide(root):
        for geom in root.iter("geom"):
            geom.set("group", "3")

    model = Sim2Sim(folder, edit_model(folder, hide), payload=4).model
    assert set(model.geom_group[model.geom_bodyid > 0]) == {0}


def measured_friction(folder, model):
    """The floor's backward impulse over its upward one, on a robot that slides at 10 m/s with `--friction 0.05`."""
    reference = np.load(folder / "prompts.npz")["reference_1"]
    reference[0] = np.r_[config_of(folder)["start_qpos"], 10, np.zeros(34)]
    edit_arrays(folder, reference_1=reference)
    sliding = Sim2Sim(folder, model, **CALM | {"friction": 0.05, "delay": 1000, "seconds": 0.3})
    data = mujoco.MjData(sliding.model)
    data.qpos, data.qvel = np.split(sliding.trial(MOTION).states[-1], [36])
    mujoco.mj_forward(sliding.model, data)
    mujoco.mj_subtreeVel(sliding.model, data)
    forward, _, up = data.body("pelvis").subtree_linvel
    return (10 - forward) / (9.81 * 0.3 + up)


def test_a_model_without_a_floor_gets_one_with_the_friction_of_the_trial(folder):
    def remove_floor(root):
        root.find("worldbody").remove(root.find("worldbody/geom[@type='plane']"))

    for model in None, edit_model(folder, remove_floor):
        assert measured_friction(folder, model) == pytest.approx(0.05, rel=0.1)


def test_the_official_model_keeps_its_own_physics(folder, real_data, capsys):
    official = real_data / "g1/menagerie"
    scene = Sim2Sim(folder, official).model
    assert (scene.opt.timestep, scene.opt.iterations, scene.dof_frictionloss[6]) == (0.004, 5, 0.1)
    assert scene.dof_armature[6] == pytest.approx(0.01017752)
    assert measured_friction(folder, official) == pytest.approx(0.05, rel=0.1)
    result = check(capsys, folder, "--model", official, "--trials", 1, "--seconds", 0.1)
    assert result["prompts"][0]["joints"]["left_hip_pitch_joint"]["torque_limit"] == 88
    loaded = check(
        capsys, folder, "--model", official, "--seconds", 0.02, "--mass", 0, "--payload", 4, "--terrain", "steps"
    )
    assert loaded["prompts"][0]["trials"][0]["mass"] == pytest.approx(scene.body_mass.sum() + 4)
    assert "88 N m, not 139" in result["notices"][0]
    assert "scene file" in command(capsys, "sim2sim", folder, "--model", official / "g1_mjx.xml").err


def test_the_check_needs_neither_the_run_nor_torch(folder, tmp_path):
    for name in ("torch", "onnx"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit(3)")
    arguments = [sys.executable, "-m", "rlx", "sim2sim", folder, "--trials", "1", "--seconds", "0.1"]
    done = subprocess.run(arguments, env=os.environ | {"PYTHONPATH": str(tmp_path)}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "0 of 1 trials of 0.1 s" in done.stdout


def rename_knee(folder):
    (folder / "model.xml").write_text((folder / "model.xml").read_text().replace("left_knee_joint", "knee"))


@pytest.mark.parametrize(
    ("damage", "options", "cause"),
    [
        (lambda folder: (folder / "deploy.yaml").unlink(), [], "rlx export RUN --deploy DIR"),
        (lambda folder: (folder / "deploy.yaml").write_text("!!python/name:os.system"), [], "not valid YAML"),
        (lambda folder: edit(folder, kp=[1] * 28), [], "deploy.yaml: kp: "),
        (lambda folder: edit(folder, control_rate=100), [], "control_rate must"),
        (lambda folder: (folder / "deploy.yaml").write_text("env: maze"), [], "needs a legged robot"),
        (lambda folder: edit(folder, format_version=2), [], "format_version: "),
        (lambda folder: edit(folder, prompts=[]), [], "holds no prompts"),
        (lambda folder: edit(folder, actor_groups=["state"]), [], "columns of deploy.yaml"),
        (lambda folder: edit(folder, weights_hash="ab"), [], "policy.onnx has other weights"),
        (lambda folder: (folder / "policy.onnx").write_text("text"), [], "policy.onnx is not a policy"),
        (lambda folder: edit_arrays(folder, weights_hash=np.zeros(32, "u1")), [], "npz was made with other weights"),
        (lambda folder: edit_arrays(folder, vectors_0=np.array([{}])), [], "plain arrays"),
        (lambda folder: edit_arrays(folder, vectors_0=np.zeros((1, 2))), [], "vectors_0 should hold"),
        (lambda folder: (folder / "model.xml").unlink(), [], "--model"),
        (rename_knee, [], "lacks the joint left_knee_joint"),
        (str, ["--prompt", "fly"], f"It has {WALK}"),
        (str, ["--delay", "nan"], "--delay: "),
        (str, ["--runtime", "ros"], "'rlx' or 'bfm-zero'"),
        (str, ["--video", "walk.avi"], ".mp4 or .gif"),
        (lambda folder: edit(folder, start_qpos=[1] * 35), [], "start_qpos should have 36"),
        (str, ["--payload", "{mass: 2, link: torso}"], "no link 'torso'"),
        (str, ["--terrain", "{"], "--terrain: { is not valid YAML"),
        (str, ["--trials", "0"], "--trials must be"),
    ],
)
def test_a_mistake_gets_one_message(folder, capsys, damage, options, cause):
    damage(folder)
    result = command(capsys, "sim2sim", folder, *options)
    assert (result.status, result.out, len(result.err.splitlines())) == (2, "", 1)
    assert cause in result.err
