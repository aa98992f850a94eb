"""`rlx export --deploy` writes a folder that stands alone, and `rlx sim2sim` tells the truth about it.

tests/plugins/prompts/test_export.py has the other agents, as it traces their graphs anyway.
"""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from functools import partial

import mujoco
import numpy as np
import onnx
import pytest
import yaml

import rlx
from examples.g1_onnx import onnxruntime
from rlx_export import _deploy
from rlx_export._deploy import export_deploy
from rlx_export._export import traced
from rlx_export._sim2sim import report
from rlx_export._sim2sim.folder import read_folder
from rlx_export._sim2sim.scene import build_scene
from rlx_export._sim2sim.trials import varied
from rlx_humanoid.reward_tasks import TASKS
from rlx_prompts import Prompter, _prompter
from tests.core.helpers import command
from tests.integration import tiny
from tests.plugins.export.deploying import compare_trials_with_the_env, config_of, edit_model, trial

WALK, MOTION = "move-ego-0-0.5", "gait_forward_0.7"
LIMP = {"kp": [0] * 29, "kd": [0] * 29}


@pytest.fixture(scope="module", autouse=True)
def few_states():
    """These episodes are too short for `bfm_lite` to keep states, and a reward's prompt would collect 50,000."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_prompter, "sample_of", partial(_prompter.sample_of, fresh_states=32))
        yield


@pytest.fixture(scope="module")
def blind(tmp_path_factory):
    """A run whose actor reads only what a robot senses, its graph and its folder. Later exports reuse the graph."""
    folder = tmp_path_factory.mktemp("blind")
    brief = {"evaluators": {"tracking": None}, "prioritizer": None, "train": {"env_steps": 96, "overlap": False}}
    run = rlx.run(tiny.bfm_lite(folder) | brief | {"extends": "bfm_lite_long"}, out=folder / "run")
    graph = traced(run)
    with Prompter(run) as prompter, pytest.MonkeyPatch.context() as patch:
        patch.setattr(_deploy, "traced", lambda run: graph)
        export_deploy(run, folder / "out", [prompter.reward(WALK), prompter.track(MOTION)])
    return run, graph, folder / "out"


@pytest.fixture
def run(blind, monkeypatch):
    monkeypatch.setattr(_deploy, "traced", lambda run: blind[1])
    return blind[0]


@pytest.fixture
def folder(blind, tmp_path):
    return shutil.copytree(blind[2], tmp_path / "out")


def edit(folder, **keys):
    (folder / "deploy.yaml").write_text(yaml.safe_dump(config_of(folder) | keys))


def edit_arrays(folder, **arrays):
    with np.load(folder / "prompts.npz") as archive:
        arrays = dict(archive) | arrays
    np.savez(folder / "prompts.npz", **arrays)


def weightless(root):
    root.find("option").set("gravity", "0 0 0")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def check(capsys, folder, *options):
    result = command(capsys, "sim2sim", folder, "--json", *options)
    assert result.status == 0, result.err
    return json.loads(result.out)


def test_the_folder_holds_graphs_with_one_input_and_the_named_prompts(run, tmp_path, capsys):
    out, saved = tmp_path / "new" / "g1", tmp_path / "saved.safetensors"
    with Prompter(run) as prompter:
        wanted = [prompter.reward(WALK), prompter.goal(f"{MOTION}_9"), prompter.track(MOTION)]
        wanted.append(prompter.track(MOTION, 5, window=2))
        prompter.save(saved, wanted[-1])
    prompts = ["--reward", WALK, "--goal", f"{MOTION}_9", "--track", MOTION, "--load", saved]
    result = command(capsys, "export", run.folder, "--deploy", out, *prompts)
    assert (result.status, result.out, "sense" in result.err) == (0, "", False)
    assert "reads no velocity" not in result.err

    config, arrays = config_of(out), dict(np.load(out / "prompts.npz"))
    assert sorted(contents(out)) == ["deploy.yaml", "encoder.onnx", "model.xml", "policy.onnx", "prompts.npz"]
    assert config["actor_groups"] == ["state", "last_action", "history_actor", "clock"]
    assert (config["control_rate"], config["unsensed"], config["warning"]) == (50, [], None)
    assert (config["kp"][12], config["speed_limit"][3], config["gains"]) == (300, 20, "hard_waist")
    for entry, prompt in zip(config["prompts"], wanted, strict=True):
        assert (entry["kind"], entry["name"]) == (prompt.kind, prompt.name)
        np.testing.assert_array_equal(arrays[entry["vectors"]], prompt.vectors)

    random, actor = np.random.default_rng(0), run.agent.actor(3)
    obs = {name: random.normal(size=(3, *group.shape)).astype("f") for name, group in run.env_spec.groups.items()}
    actor.prompt = run.agent.goal_prompts(obs)
    for file, columns, expected in (
        ("policy.onnx", [*(obs[name] for name in config["actor_groups"]), actor.prompt], actor.act(obs).action),
        ("encoder.onnx", [obs[name] for name in config["encoder_groups"]], actor.prompt),
    ):
        onnx.checker.check_model(out / file, full_check=True)
        session = onnxruntime.InferenceSession(out / file)
        (port,) = session.get_inputs()
        np.testing.assert_allclose(session.run(None, {port.name: np.hstack(columns)})[0], expected, atol=1e-4)


def test_the_export_says_what_no_robot_senses(blind, tmp_path, monkeypatch, capsys):
    run, graph, _ = blind
    no_imu = graph.metadata | {"sensed": ["joint_angles", "joint_velocities", "last_action", "clock"]}
    monkeypatch.setattr(_deploy, "traced", lambda run: replace(graph, metadata=no_imu))
    said, config = command(capsys, "export", run.folder, "--deploy", tmp_path).err, config_of(tmp_path)
    assert config["unsensed"] == ["gravity", "angular_velocity"]
    assert "cannot sense: gravity, angular_velocity" in config["warning"]
    assert config["warning"] in said
    assert "holds no prompts" in said


def test_an_env_that_does_not_say_what_is_sensed_is_not_called_fit(blind, tmp_path, monkeypatch, capsys):
    run, graph, _ = blind
    silent = {key: value for key, value in graph.metadata.items() if key != "sensed"}
    monkeypatch.setattr(_deploy, "traced", lambda run: replace(graph, metadata=silent))
    export_deploy(run, tmp_path)
    assert config_of(tmp_path)["unsensed"] is None
    assert "does not say" in capsys.readouterr().err


def test_a_second_export_replaces_only_the_first(run, folder):
    (folder / "notes.txt").write_text("mine")
    with pytest.raises(rlx.InputError, match=f"holds the prompts {WALK}.*--overwrite"):
        export_deploy(run, folder)
    export_deploy(run, folder, overwrite=True)
    export_deploy(run, folder)
    assert sorted(contents(folder)) == ["deploy.yaml", "encoder.onnx", "model.xml", "notes.txt", "policy.onnx"]


@pytest.mark.parametrize("name", ["deploy.yaml", "model.xml"])
def test_a_second_export_keeps_hand_edits(run, folder, name):
    (folder / name).write_text((folder / name).read_text().replace("0.0", "0.00"))
    before = contents(folder)
    with pytest.raises(rlx.InputError, match="edited since it was exported"):
        export_deploy(run, folder)
    assert contents(folder) == before


@pytest.mark.parametrize("name", ["policy.onnx", "model.xml", "deploy.yaml"])
def test_a_users_own_file_is_not_replaced(run, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(rlx.InputError, match=f"{name} exists"):
        export_deploy(run, tmp_path)
    assert contents(tmp_path) == {name: b"mine"}


# Four files are written, five moved aside, and four moved in.
@pytest.mark.parametrize(("failing", "error"), [(2, OSError), (7, OSError), (11, KeyboardInterrupt), (13, OSError)])
def test_a_failure_while_writing_leaves_the_folder_as_it_was(run, folder, monkeypatch, failing, error):
    (folder / "policy.onnx").write_text("old")
    before, honest, moves = contents(folder), os.replace, []

    def move(source, target):
        moves.append(target)
        if len(moves) == failing:
            raise error
        return honest(source, target)

    monkeypatch.setattr(os, "replace", move)
    with pytest.raises((rlx.RunError, KeyboardInterrupt)):
        export_deploy(run, folder, overwrite=True)
    assert contents(folder) == before


def test_graphs_that_differ_from_the_agent_are_not_written(blind, folder, monkeypatch):
    run, graph, _ = blind
    before = contents(folder)
    monkeypatch.setattr(_deploy, "traced", lambda run: replace(graph, expected=graph.expected + 0.01))
    with pytest.raises(rlx.RunError, match="differs from the agent"):
        export_deploy(run, folder, overwrite=True)
    assert contents(folder) == before


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ([], "either"),
        (["--onnx", "a.onnx", "--deploy", "."], "either"),
        (["--onnx", "a.onnx", "--reward", WALK], "holds no prompts"),
        (["--deploy", "model.xml"], "not a folder"),
        (["--deploy", ""], "empty"),
        (["--deploy", ".", "--reward", "fly"], "no reward task"),
    ],
)
def test_a_mistaken_export_changes_nothing(run, folder, monkeypatch, capsys, options, cause):
    monkeypatch.chdir(folder)
    before, result = contents(folder), command(capsys, "export", run.folder, *options)
    assert (result.status, contents(folder)) == (2, before)
    assert cause in result.err


def test_at_each_delay_a_trial_observes_and_moves_as_the_env_does(run, folder, monkeypatch):
    compare_trials_with_the_env(run, folder, monkeypatch)


def test_a_delay_may_be_any_time(folder):
    none, five, seven, ten = (trial(folder, delay_ms=ms, seconds=0.02).states[1, 7:36] for ms in (0, 5, 7, 10))
    joint = np.abs(none - ten).argmax()
    assert 0.2 < (seven - five)[joint] / (ten - five)[joint] < 0.6
    held, late = (trial(folder, delay_ms=ms).states for ms in (1000, 50))
    np.testing.assert_allclose(late[:3], held[:3], atol=1e-9)
    assert np.abs(late[3] - held[3]).max() > 0.1


def test_the_peaks_are_those_of_every_physics_step_and_can_pass_the_limits(folder, capsys):
    limits = np.array(config_of(folder)["torque_limit"]) / 5
    edit(folder, torque_limit=limits.tolist())
    exported, model = read_folder(str(folder)), mujoco.MjModel.from_xml_path(str(folder / "model.xml"))
    model.actuator_forcerange[:] = limits[:, None] * (-1, 1)
    data, seen = mujoco.MjData(model), []
    data.qpos = exported.config.start_qpos
    for step in range(32):
        if step % 4 == 0:
            exported.controller.act(model, data, exported.prompts[0].vectors[0])
        mujoco.mj_step(model, data)
        seen.append(np.abs([data.actuator_force, data.qvel[6:]]))
    calm = ["--seconds", 0.16, "--delay", 0, "--friction", 1, "--mass", 0, "--trials", 1]
    joints = check(capsys, folder, *calm)["prompts"][0]["joints"].values()
    torque, speed = (np.array([joint[key] for joint in joints]) for key in ("peak_torque", "peak_speed"))
    np.testing.assert_allclose([np.minimum(torque, limits), speed], np.max(seen, axis=0), atol=1e-3)
    assert 0 < (over := (torque > limits).sum()) < 29
    assert f"{over} of 29 joints over the limit" in command(capsys, "sim2sim", folder, *calm, "--prompt", WALK).out


def test_a_robot_that_collapses_falls_and_one_that_floats_does_not(folder, capsys):
    edit(folder, **LIMP)
    options = ["--trials", 2, "--seconds", 1, "--prompt", WALK]
    (fallen,) = check(capsys, folder, *options)["prompts"]
    assert (fallen["falls"], fallen["speed_error"]) == (2, None)
    # It cannot sink by 0.4 m sooner than a stone does.
    assert all(np.sqrt(2 * 0.4 / 9.81) < each["seconds"] < 1 and not each["diverged"] for each in fallen["trials"])
    (floating,) = check(capsys, folder, *options, "--model", edit_model(folder, weightless))["prompts"]
    assert (floating["falls"], floating["speed_error"]) == (0, pytest.approx(0.5, abs=1e-3))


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

    exported, gliding = read_folder(str(folder)), trial(folder, model, prompt=1, seconds=0.18)
    gliding.states[:2, 36:] = 9
    steady = report.summary(exported.config, build_scene(model, exported.config), exported.prompts[0], [gliding])
    assert steady["speed_error"] == pytest.approx(np.hypot(0.9 - 0.5, 0.3), abs=1e-3)


@pytest.mark.parametrize(
    ("reward", "velocity"),
    [
        ("move-ego--90-0.3", (0, -0.3)),
        ("move-arms-180-0.4-l-m", (-0.4, 0)),
        ("2 * (move-ego-low0.6-0-0.3*rotate-z-1-0.5) * my:reward", (0.3, 0)),
        ("raisearms-m-m", (0, 0)),
        ("rotate-z-5-0.5", None),
        ("move-ego-0-0.3 * move-ego-0-0.7", None),
        ("move-ego-0-0.3 + rotate-z-1-0.5", None),
        ("1 - move-ego-0-0.3", None),
    ],
)
def test_the_speed_that_a_reward_asks_for(reward, velocity):
    assert TASKS.asked_velocity(reward) == velocity


def test_pushes_move_the_robot(folder):
    edit(folder, **LIMP)
    velocities = trial(folder, edit_model(folder, weightless), push=0.5, seconds=3.1).states[:, 36:38]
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


def contact_frictions(scene):
    model = varied(scene, np.ones(scene.nbody), 0.3)
    data = mujoco.MjData(model)
    data.qpos[2] = 0.78
    mujoco.mj_forward(model, data)
    return set(data.contact.friction[data.contact.dim > 1, :2].ravel())


def test_a_model_without_a_floor_gets_one_with_the_friction_of_the_trial(folder):
    def remove_floor(root):
        root.find("worldbody").remove(root.find("worldbody/geom[@type='plane']"))

    config = read_folder(str(folder)).config
    for file in (folder / "model.xml", edit_model(folder, remove_floor)):
        assert contact_frictions(build_scene(file, config)) == {0.3}


def test_the_official_model_keeps_its_own_physics(folder, real_data, capsys):
    official = real_data / "g1/menagerie"
    scene = build_scene(official / "scene_mjx.xml", read_folder(str(folder)).config)
    assert (scene.opt.timestep, scene.opt.iterations, scene.dof_frictionloss[6]) == (0.004, 5, 0.1)
    assert scene.dof_armature[6] == pytest.approx(0.01017752)
    assert contact_frictions(scene) == {0.3}
    result = check(capsys, folder, "--model", official, "--trials", 1, "--seconds", 0.1)
    assert result["prompts"][0]["joints"]["left_hip_pitch_joint"]["torque_limit"] == 88
    assert "88 N m, not 139" in result["notices"][0]
    assert "scene file" in command(capsys, "sim2sim", folder, "--model", official / "g1_mjx.xml").err


def test_the_check_needs_neither_the_run_nor_torch(folder, tmp_path):
    for name in ("torch", "onnx"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit(3)")
    assert not any(os.fsencode(tmp_path.parent) in content for content in contents(folder).values())
    arguments = [sys.executable, "-m", "rlx", "sim2sim", folder, "--trials", "1", "--seconds", "0.1"]
    done = subprocess.run(arguments, env=os.environ | {"PYTHONPATH": str(tmp_path)}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "0 of 1 trials of 0.1 s" in done.stdout


def rename_knee(folder):
    (folder / "model.xml").write_text((folder / "model.xml").read_text().replace("left_knee_joint", "knee"))


@pytest.mark.parametrize(
    ("damage", "options", "cause"),
    [
        (lambda folder: (folder / "deploy.yaml").unlink(), [], "not a folder with a deploy.yaml"),
        (lambda folder: (folder / "deploy.yaml").write_text("!!python/name:os.system"), [], "not valid YAML"),
        (lambda folder: edit(folder, kp=[1] * 28), [], "deploy.yaml: kp: "),
        (lambda folder: edit(folder, control_rate=100), [], "control_rate must"),
        (lambda folder: edit(folder, env="maze"), [], "knows only g1"),
        (lambda folder: edit(folder, format_version=2), [], "the format 2"),
        (lambda folder: edit(folder, prompts=[]), [], "holds no prompts"),
        (lambda folder: edit(folder, actor_groups=["state"]), [], "columns of deploy.yaml"),
        (lambda folder: edit(folder, weights_hash="ab"), [], "policy.onnx has other weights"),
        (lambda folder: (folder / "policy.onnx").write_text("text"), [], "policy.onnx is not a policy"),
        (lambda folder: edit_arrays(folder, weights_hash=np.zeros(32, "u1")), [], "npz was made with other weights"),
        (lambda folder: edit_arrays(folder, vectors_0=np.array([{}])), [], "plain arrays"),
        (lambda folder: edit_arrays(folder, vectors_0=np.zeros((1, 2))), [], "vectors_0 should hold"),
        (lambda folder: (folder / "model.xml").unlink(), [], "--model"),
        (rename_knee, [], "lacks the hinge left_knee_joint"),
        (str, ["--prompt", "fly"], f"It has {WALK}"),
        (str, ["--delay", "nan"], "--delay must be"),
        (str, ["--trials", "0"], "--trials must be"),
    ],
)
def test_a_mistake_gets_one_message(folder, capsys, damage, options, cause):
    damage(folder)
    result = command(capsys, "sim2sim", folder, *options)
    assert (result.status, result.out, len(result.err.splitlines())) == (2, "", 1)
    assert cause in result.err
