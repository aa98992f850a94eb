"""The file of `--onnx` computes what the agent does, and holds all that a runtime without rlx needs."""

import json
import os
import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import mujoco
import numpy as np
import onnx
import pytest
import torch

import rlx
from rlx_export import export_onnx
from rlx_export.controller import Controller, Sensors, main, open_session, saved_prompts
from rlx_prompts import Prompter
from tests.core.helpers import ROOT, command
from tests.integration import tiny
from tests.plugins.export.runs import ARM
from tests.plugins.legged import dog

QUIET = {"num_envs": 1, "noise": False, "randomize": False}


def open_file(file):
    session = open_session(file)
    return session, {key: json.loads(text) for key, text in session.get_modelmeta().custom_metadata_map.items()}


@pytest.fixture(scope="module", params=[tiny.bfm_zero, tiny.bfm_zero_paper], ids=["zero", "paper"])
def g1(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("g1")
    brief = {"evaluators": {"tracking": None}, "prioritizer": None, "train": {"env_steps": 192, "overlap": False}}
    run = rlx.run(request.param(folder) | brief, out=folder / "run")
    export_onnx(run, folder / "policy.onnx")
    return run, folder / "policy.onnx"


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

    with closing(run.make_env(0, **QUIET)) as env:
        standing, actor, actions = env.task_starts(), run.agent.actor(1), []
        obs, actor.prompt = env.start_from(standing), run.agent.goal_prompts(env.observe_physics(standing))
        for _ in range(steps):
            actions.append(actor.act(obs).action[0])
            obs = env.step(actions[-1][None]).obs
    np.testing.assert_allclose(np.load(tmp_path / "actions.npy"), actions, atol=1e-4, rtol=0)
    assert np.ptp(actions, axis=0).max() > 0.05


def test_from_the_same_states_the_controller_acts_and_moves_as_rlx_does(g1):
    run, file = g1
    controller, actor = Controller(file), run.agent.actor(1)
    model = mujoco.MjModel.from_xml_string(controller.meta["mjcf"])
    data, action_errors, state_errors = mujoco.MjData(model), [], []
    sensors = Sensors(model, data, controller.meta)
    with closing(run.make_env(0, **QUIET)) as env:
        obs = env.start_from(env.task_starts())
        actor.prompt = run.agent.goal_prompts(obs)
        for _ in range(100):
            data.qpos, data.qvel = env.simulator.qpos[0], env.simulator.qvel[0]
            action = actor.act(obs).action
            data.ctrl = controller.act(sensors.everything(), actor.prompt[0])
            action_errors.append(np.abs(controller.action - action[0]).max())
            mujoco.mj_step(model, data, controller.meta["substeps"])
            obs, controller.action = env.step(action).obs, action[0]
            state_errors.append(np.abs(data.qpos - env.simulator.qpos[0]).max())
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


@pytest.mark.parametrize("legacy", [False, True])
def test_the_controller_makes_the_agents_goal_prompts(g1, legacy):
    run, file = g1
    controller = Controller(file)
    controller.meta["legacy_angular_velocity"] = legacy
    model = mujoco.MjModel.from_xml_string(controller.meta["mjcf"])
    data = mujoco.MjData(model)
    with closing(run.make_env(0, legacy_angular_velocity=legacy, **QUIET)) as env:
        state = env.task_starts()[0] + np.random.default_rng(0).normal(0, 0.3, 71)
        state[2], state[3:7] = 2, state[3:7] / np.linalg.norm(state[3:7])
        expected = run.agent.goal_prompts(env.observe_physics(state[None]))[0]
    data.qpos, data.qvel = np.split(state, [36])
    prompt = controller.goal_prompt(Sensors(model, data, controller.meta).everything())
    np.testing.assert_allclose(prompt, expected, atol=1e-4)


@pytest.mark.parametrize("robot", ["g1", "quadruped", "hopper", "slope"])
def test_the_sensors_give_every_quantity_of_the_env(robot, tmp_path):
    (tmp_path / "dog.urdf").write_text(dog.urdf())
    legged = {"type": "legged", "model": str(tmp_path / "dog.urdf")}
    settings = {"g1": {"type": "g1"}, "quadruped": legged, "hopper": legged | {"robot": {"first_feet": ["*_foot"]}}}
    settings["slope"] = settings["hopper"] | {"terrain": "slope", "payload": 2}
    groups = ["state", "privileged_state", "pose", "root_velocity", "balance", "foot_load", "gait", "pd_targets"]
    with closing(rlx.make_env({"env": settings[robot] | QUIET | {"motions": None, "groups": groups}})) as env:
        meta, random, loads = env.control_interface(), np.random.default_rng(0), []
        model = mujoco.MjModel.from_xml_string(meta["mjcf"])
        data = mujoco.MjData(model)
        sensors, start = Sensors(model, data, meta), env.task_starts()
        start[0, 3:7] = np.array([0.8, 0.02, -0.03, 0.6]) / np.linalg.norm([0.8, 0.02, -0.03, 0.6])
        start[0, 0] = 3
        env.start_from(start)
        for _ in range(8):
            data.qpos, data.qvel = env.simulator.qpos[0], env.simulator.qvel[0]
            obs = env.step(random.uniform(-0.1, 0.1, (1, model.nu))).obs
            data.ctrl = env.simulator.ctrl[0]
            mujoco.mj_step(model, data, meta["substeps"])
            reading = sensors.everything()
            for group in groups:
                parts = [part["scale"] * np.ravel(reading[part["quantity"]]) for part in meta["observations"][group]]
                np.testing.assert_allclose(np.concatenate(parts), obs[group][0], atol=3e-3, err_msg=group)
            loads += list(reading["foot_load"])
    assert any(0.05 < load < 0.95 for load in loads)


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
    if "history_actor" in (meta := open_file(file)[1])["actor_groups"]:
        # BFM-Zero's own export has 721 columns, with a prompt of 256.
        assert port.shape[1] - meta["prompt_size"] == 721 - 256


def test_a_users_own_robot_is_driven_from_the_file_alone(arm, tmp_path, capsys, monkeypatch):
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
            np.testing.assert_allclose([*data.qpos, *data.qvel], obs["state"][0], atol=1e-4)
            data.qpos, data.qvel = obs["state"].reshape(2, 2)
    assert np.abs(data.qpos).min() > 0.05

    monkeypatch.setattr(sys, "argv", ["controller.py", str(file)])
    with pytest.raises(SystemExit, match="legged robot"):
        main()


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
    networks = arm.agent.networks_for_export()
    bent = replace(networks, actor=torch.nn.Sequential(networks.actor, torch.nn.Hardtanh(-1e-3, 1e-3)))
    monkeypatch.setattr(arm.agent, "networks_for_export", lambda: bent)
    (tmp_path / "policy.onnx").write_text("old")
    with pytest.raises(rlx.RunError, match="differs from the agent"):
        export_onnx(arm, tmp_path / "policy.onnx")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_networks_beyond_the_size_of_one_file_are_refused(arm, tmp_path, monkeypatch):
    huge = replace(arm.agent.networks_for_export(), actor=torch.nn.Linear(30_000, 20_000, device="meta"))
    monkeypatch.setattr(arm.agent, "networks_for_export", lambda: huge)
    with pytest.raises(rlx.InputError, match=r"take 2\.4 GB"):
        export_onnx(arm, tmp_path / "policy.onnx")
