"""The exported file computes what the agent does, and holds all that a runtime without rlx needs."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from typing import get_args
from xml.etree import ElementTree

import mujoco
import numpy as np
import onnx
import pytest
import torch

import rlx
from examples.g1_onnx import Controller, onnxruntime, saved_prompts
from rlx_export import _deploy, _export, _onnx_graph, export_onnx
from rlx_fb import FB
from rlx_legged.settings import Group
from rlx_prompts import Prompter
from tests.core.helpers import ROOT, command
from tests.integration import tiny
from tests.plugins.export.deploying import compare_trials_with_the_env, config_of, edit_model, trial

QUIET_G1 = {"num_envs": 1, "noise": False, "randomize": False}
ARM = """
<mujoco>
  <worldbody>
    <body name="upper">
      <joint name="shoulder" axis="0 1 0" damping="0.2"/>
      <geom type="capsule" fromto="0 0 0 0.3 0 0" size="0.02"/>
      <body name="lower" pos="0.3 0 0">
        <joint name="elbow" axis="0 1 0" damping="0.2"/>
        <geom type="capsule" fromto="0 0 0 0.3 0 0" size="0.02"/>
      </body>
    </body>
  </worldbody>
  <actuator>
    <position name="servo" joint="elbow" kp="5" kv="0.1" ctrlrange="-1 2"/>
    <motor name="motor" joint="shoulder" gear="3" ctrlrange="-1 1"/>
  </actuator>
</mujoco>
"""


def open_file(file):
    session = onnxruntime.InferenceSession(file, providers=["CPUExecutionProvider"])
    return session, {key: json.loads(text) for key, text in session.get_modelmeta().custom_metadata_map.items()}


@pytest.fixture(
    scope="module", params=[tiny.bfm_lite, tiny.bfm_zero, tiny.bfm_zero_paper], ids=["lite", "zero", "paper"]
)
def g1(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("g1")
    run = rlx.run(request.param(folder), out=folder / "run")
    # Tracing takes seconds, so both exports share one graph.
    graph = _export.traced(run)
    with Prompter(run) as prompter, pytest.MonkeyPatch.context() as patch:
        for module in (_export, _deploy):
            patch.setattr(module, "traced", lambda run: graph)
        export_onnx(run, folder / "policy.onnx")
        _deploy.export_deploy(run, folder / "deploy", [prompter.goal(f"{prompter.names()['track'][0]}_9")])
    return run, folder / "policy.onnx"


@pytest.fixture(scope="module")
def arm(tmp_path_factory):
    folder = tmp_path_factory.mktemp("arm")
    (folder / "arm.xml").write_text(ARM)
    network = {"width": 16}
    recipe = {
        "device": "cpu",
        "env": {"type": "mujoco", "model": str(folder / "arm.xml"), "num_envs": 4, "threads": 1, "timestep": 0.005},
        "agent": {"type": "fb", "z_dim": 5, "batch_size": 16, "warmup_steps": 64, "burst_every": 64, "burst_updates": 4}
        | {"forward": network, "actor": network, "backward": network | {"normalize": False}, "normalize_z": False},
        "buffers": {"replay": {"type": "transitions", "capacity": 200}},
        "train": {"env_steps": 192},
    }
    return rlx.run(recipe, out=folder / "run")


@pytest.mark.parametrize("rows", [1, 3, 200])
def test_onnxruntime_matches_torch_at_any_batch_size(g1, rows):
    run, file = g1
    session, meta = open_file(file)
    random = np.random.default_rng(rows)
    obs = {name: random.normal(size=(rows, *group.shape)).astype("f") for name, group in run.env_spec.groups.items()}
    actor, goals = run.agent.actor(rows), run.agent.goal_prompts(obs)
    actor.prompt = goals[::-1].copy()
    inputs = {
        "actor_obs": np.hstack([*(obs[name] for name in meta["actor_groups"]), actor.prompt]),
        "encoder_obs": np.hstack([obs[name][:2] for name in meta["encoder_groups"]]),
    }
    actions, codes = session.run(["action", "code"], inputs)
    np.testing.assert_allclose(actions, actor.act(obs).action, atol=1e-4, rtol=0)
    np.testing.assert_allclose(codes, goals[:2], atol=1e-4, rtol=0)
    assert np.median(np.abs(actions)) < 0.9, "saturated actions would agree whatever the weights"


def test_the_example_drives_the_g1_without_rlx_as_rlx_does(g1, tmp_path):
    """Two simulations, each in its own loop. They are short, as a falling robot amplifies any rounding."""
    run, file = g1
    steps, example = 8, ROOT / "examples/g1_onnx.py"
    for name in ("rlx", "torch"):
        (tmp_path / f"{name}.py").write_text("raise ImportError")
    arguments = [sys.executable, example, file, "--steps", str(steps), "--actions", tmp_path / "actions.npy"]
    subprocess.run(arguments, env=os.environ | {"PYTHONPATH": str(tmp_path)}, check=True)

    with closing(run.make_env(0, **QUIET_G1)) as env:
        standing, actor, actions = env.task_starts(), run.agent.actor(1), []
        obs, actor.prompt = env.start_from(standing), run.agent.goal_prompts(env.observe_physics(standing))
        for _ in range(steps):
            actions.append(actor.act(obs).action[0])
            obs = env.step(actions[-1][None]).obs
    np.testing.assert_allclose(np.load(tmp_path / "actions.npy"), actions, atol=1e-4, rtol=0)
    assert np.ptp(actions, axis=0).max() > 0.05


def test_from_the_same_states_the_example_acts_and_moves_as_rlx_does(g1):
    run, file = g1
    controller, actor = Controller(file), run.agent.actor(1)
    model = mujoco.MjModel.from_xml_string(controller.meta["mjcf"])
    data, action_errors, state_errors = mujoco.MjData(model), [], []
    with closing(run.make_env(0, **QUIET_G1)) as env:
        obs = env.start_from(env.task_starts())
        actor.prompt = run.agent.goal_prompts(obs)
        for _ in range(250):
            data.qpos, data.qvel = env.simulator.qpos[0], env.simulator.qvel[0]
            action = actor.act(obs).action
            action_errors.append(np.abs(controller.act(model, data, actor.prompt[0]) - action[0]).max())
            mujoco.mj_step(model, data, controller.meta["substeps"])
            obs, controller.last_action = env.step(action).obs, controller.meta["action_scale"] * action[0]
            state_errors.append(np.abs(data.qpos - env.simulator.qpos[0]).max())
    print(f"actions differ by at most {max(action_errors):.1e}, and qpos by a median of {np.median(state_errors):.1e}")
    assert max(action_errors) < 1e-4
    # The median, as rounding decides now and then whether a contact is made.
    assert np.median(state_errors) < 1e-5


def test_the_example_plays_saved_prompts_of_the_same_weights_only(g1, tmp_path):
    run, file = g1
    with Prompter(run) as prompter:
        motion = prompter.names()["track"][0]
        goal, track = prompter.goal(f"{motion}_9", 3), prompter.track(motion, 4)
        prompter.save(tmp_path / "chain.safetensors", goal, track)
    played = saved_prompts(tmp_path / "chain.safetensors", open_file(file)[1]["weights_hash"])
    np.testing.assert_array_equal(played, np.vstack([*[goal.vectors] * 3, track.vectors]))
    with pytest.raises(SystemExit, match="other weights"):
        saved_prompts(tmp_path / "chain.safetensors", "0" * 64)


def test_the_example_refuses_another_robot(g1, tmp_path):
    model = onnx.load(g1[1])
    onnx.helper.set_model_props(model, {"env": '"maze"'})
    onnx.save(model, tmp_path / "maze.onnx")
    with pytest.raises(SystemExit, match="built-in G1"):
        Controller(tmp_path / "maze.onnx")


@pytest.mark.parametrize("legacy", [False, True])
def test_the_layout_of_every_group_gives_the_envs_observations(g1, legacy):
    run, file = g1
    controller, groups = Controller(file), get_args(Group)
    with closing(run.make_env(0, groups=groups, legacy_angular_velocity=legacy, **QUIET_G1)) as env:
        controller.meta |= env.control_interface() | {"all": groups}
        model = mujoco.MjModel.from_xml_string(controller.meta["mjcf"])
        data, random, readings = mujoco.MjData(model), np.random.default_rng(0), []
        state = env.task_starts()[0] + random.normal(0, 0.3, 71)
        state[2], state[3:7] = 2, state[3:7] / np.linalg.norm(state[3:7])
        obs = env.start_from(state[None])
        for _ in range(7):
            data.qpos, data.qvel = np.split(state, [36])
            readings.insert(0, controller.sense(model, data))
            expected = np.hstack([obs[name][0] for name in groups])
            np.testing.assert_allclose(controller.observation("all", readings), expected, atol=1e-4)
            goal = run.agent.goal_prompts(env.observe_physics(state[None]))[0]
            np.testing.assert_allclose(controller.goal_prompt(model, data), goal, atol=1e-4)
            action = random.uniform(-0.2, 0.2, (1, 29))
            step = env.step(action)
            obs, state = step.obs, step.info["physics"][0]
            controller.steps += 1
            controller.last_action = controller.meta["action_scale"] * action[0]


def test_the_gains_in_the_metadata_give_the_torques_of_the_model(g1):
    _, meta = open_file(g1[1])
    model = mujoco.MjModel.from_xml_string(meta["mjcf"])
    data, random = mujoco.MjData(model), np.random.default_rng(0)
    data.qpos[7:], data.qvel[6:], data.ctrl[:] = random.normal(0, 0.7, (3, 29))
    mujoco.mj_forward(model, data)
    wanted, limit = (
        meta["kp"] * (data.ctrl - data.qpos[7:]) - meta["kd"] * data.qvel[6:],
        np.array(meta["torque_limit"]),
    )
    np.testing.assert_allclose(data.qfrc_actuator[6:], wanted.clip(-limit, limit), rtol=1e-4)
    assert 0 < (np.abs(wanted) > limit).sum() < 29
    assert meta["joint_names"] == [model.joint(index).name for index in range(1, 30)]
    assert meta["control_period"] == pytest.approx(meta["substeps"] * model.opt.timestep) == pytest.approx(0.02)


def test_the_file_is_valid_names_no_path_and_comes_apart(g1, tmp_path):
    _, file = g1
    onnx.checker.check_model(file, full_check=True)
    assert b".py" not in file.read_bytes()
    assert os.fsencode(file.parent) not in file.read_bytes()
    onnx.utils.extract_model(file, tmp_path / "actor.onnx", ["actor_obs"], ["action"])
    (port,) = open_file(tmp_path / "actor.onnx")[0].get_inputs()
    assert (port.name, port.shape[0]) == ("actor_obs", "batch")


def test_a_trial_of_the_deployed_folder_observes_and_moves_as_the_env_does(g1, monkeypatch):
    compare_trials_with_the_env(g1[0], g1[1].with_name("deploy"), monkeypatch)


def test_a_trial_finds_joints_by_name_in_any_order(g1, tmp_path):
    def shuffle(root):
        world = root.find("worldbody")
        world.insert(0, ElementTree.fromstring('<body pos="9 9 9"><freejoint/><geom size="0.1"/></body>'))
        for parent in (world.find("body[@name='pelvis']"), root.find("actuator")):
            parent[:] = [part for part in parent if part.tag != "body"][::-1] + parent.findall("body")[::-1]

    folder = shutil.copytree(g1[1].with_name("deploy"), tmp_path / "out")
    model = edit_model(folder, shuffle)
    assert mujoco.MjModel.from_xml_path(str(model)).joint("left_hip_pitch_joint").id > 20
    np.testing.assert_allclose(trial(folder, model).states[:, :36], trial(folder).states[:, :36], atol=1e-4)


def test_the_folder_and_its_check_name_what_the_actor_cannot_sense(g1, capsys):
    folder = g1[1].with_name("deploy")
    config, said = config_of(folder), command(capsys, "sim2sim", folder, "--trials", 1, "--seconds", 0.02).err
    (port,) = open_file(folder / "policy.onnx")[0].get_inputs()
    if "history_actor" in config["actor_groups"]:
        assert (config["unsensed"], "cannot sense" in said) == ([], False)
        # BFM-Zero's own export has 721 columns, with a prompt of 256.
        assert port.shape[1] - config["prompt_size"] == 721 - 256
    else:
        assert "center_velocity" in config["unsensed"]
        assert not {"joint_angles", "clock"} & set(config["unsensed"])
        assert f"cannot sense: {', '.join(config['unsensed'])}" in said


def test_a_users_own_robot_is_driven_from_the_file_alone(arm, tmp_path, capsys):
    file = tmp_path / "new" / "arm.onnx"
    result = command(capsys, "export", arm.folder, "--onnx", file)
    assert (result.status, result.out, len(result.err.splitlines())) == (0, "", 1)
    session, meta = open_file(file)
    assert (meta["joint_names"], meta["actuator_names"]) == (["shoulder", "elbow"], ["servo", "motor"])
    assert (meta["control_offset"], meta["control_scale"]) == ([0.5, 0], [1.5, 1])
    assert (meta["actuator_gain"], meta["actuator_gear"]) == ([5, 1], [1, 3])
    assert meta["actuator_bias"] == [[0, -5, -0.1], [0, 0, 0]]
    assert meta["observations"] == {
        "state": [{"quantity": "joint_positions", "size": 2}, {"quantity": "joint_velocities", "size": 2}]
    }
    assert meta["prompt_length"] is None

    model = mujoco.MjModel.from_xml_string(meta["mjcf"])
    data, goal, actor = mujoco.MjData(model), np.float32([[0.5, -0.5, 0, 0]]), arm.agent.actor(1)
    actor.prompt = arm.agent.goal_prompts({"state": goal})
    (prompt,) = session.run(["code"], {"encoder_obs": goal, "actor_obs": np.zeros((0, 9), "f")})
    with closing(arm.make_env(0, num_envs=1)) as env:
        obs = env.reset()
        for _ in range(50):
            row = np.float32([[*data.qpos, *data.qvel, *prompt[0]]])
            (action,), expected = session.run(["action"], {"actor_obs": row, "encoder_obs": goal[:0]}), actor.act(obs)
            np.testing.assert_allclose(action, expected.action, atol=1e-4, rtol=0)
            data.ctrl = meta["control_offset"] + action[0] * meta["control_scale"]
            mujoco.mj_step(model, data, meta["substeps"])
            obs = env.step(expected.action).obs
    assert np.abs(data.qpos).min() > 0.05


def test_a_model_with_a_mesh_file_is_described_but_not_attached(tmp_path):
    (tmp_path / "tip.obj").write_text("v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n")
    with_mesh = ARM.replace("<worldbody>", '<asset><mesh file="tip.obj"/></asset><worldbody>')
    (tmp_path / "arm.xml").write_text(with_mesh)
    settings = {"type": "mujoco", "model": str(tmp_path / "arm.xml"), "observe": ["link_transforms", "contact_forces"]}
    with closing(rlx.make_env({"env": settings})) as env:
        interface = env.control_interface()
    assert "mjcf" not in interface
    assert [part["size"] for part in interface["observations"]["state"]] == [14, 6]


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        (".", "is a folder"),
        ("new.onnx/", "is a folder"),
        ("recipe.yaml", "end in .onnx"),
        ("recipe.yaml/a.onnx", "not a"),
    ],
)
def test_a_bad_destination_is_refused(arm, capsys, file, cause):
    result = command(capsys, "export", arm.folder, "--onnx", f"{arm.folder}/{file}")
    assert result.status == 2
    assert cause in result.err


def test_an_agent_that_cannot_be_exported_is_refused(tmp_path):
    parts = {kind: {"type": f"rlx.testing:Example{kind.capitalize()}"} for kind in ("env", "agent", "buffer")}
    recipe = {"name": "plain", "buffers": {"replay": parts.pop("buffer")}, **parts, "train": {"env_steps": 32}}
    run = rlx.run(recipe, out=tmp_path / "run")
    with pytest.raises(rlx.InputError, match="ExampleAgent cannot be exported"):
        export_onnx(run, tmp_path / "policy.onnx")


def test_a_missing_library_gives_the_command_that_installs_it(arm, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxscript", None)
    with pytest.raises(rlx.InputError, match="pip install onnx onnxruntime onnxscript"):
        export_onnx(arm, tmp_path / "policy.onnx")


def test_a_graph_that_differs_from_the_agent_leaves_the_old_file(arm, tmp_path, monkeypatch):
    honest = FB.networks_for_export

    def bent(agent):
        networks = honest(agent)
        return replace(networks, actor=torch.nn.Sequential(networks.actor, torch.nn.Tanh()))

    monkeypatch.setattr(FB, "networks_for_export", bent)
    (tmp_path / "policy.onnx").write_text("old")
    with pytest.raises(rlx.RunError, match="differs from the agent"):
        export_onnx(arm, tmp_path / "policy.onnx")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_networks_beyond_the_size_of_one_file_are_refused(arm, tmp_path, monkeypatch):
    monkeypatch.setattr(_onnx_graph, "_MAX_BYTES", 100)
    with pytest.raises(rlx.InputError, match="at most 2 GB"):
        export_onnx(arm, tmp_path / "policy.onnx")
