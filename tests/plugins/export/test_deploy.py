"""`rlx export --deploy` writes a folder that stands alone, and loses nothing that was there."""

import errno
import os
from dataclasses import replace

import numpy as np
import onnx
import pytest
import torch

import rlx
from rlx_export import export_deploy
from rlx_export.controller import open_session
from rlx_prompts import Prompter
from tests.core.helpers import command
from tests.plugins.export.runs import MOTION, WALK, config_of, contents

_PROGRAMS = {}


@pytest.fixture
def run(deployed, monkeypatch):
    """The G1's run. Tracing takes seconds, so all tests that export it share one trace of each network."""
    trace = torch.onnx.export

    def remembered(*arguments, **options):
        if (port := options["input_names"][0]) not in _PROGRAMS:
            _PROGRAMS[port] = trace(*arguments, **options)
        return _PROGRAMS[port]

    monkeypatch.setattr(torch.onnx, "export", remembered)
    return deployed[0]


def test_the_folder_holds_graphs_for_one_row_and_the_named_prompts(run, tmp_path, capsys):
    out, saved = tmp_path / "new" / "g1", tmp_path / "saved.safetensors"
    with Prompter(run) as prompter:
        wanted = [prompter.goal(f"{MOTION}_9"), prompter.track(MOTION), prompter.track(MOTION, 5, window=2)]
        prompter.save(saved, wanted[-1])
    prompts = ["--goal", f"{MOTION}_9", "--track", MOTION, "--load", saved]
    result = command(capsys, "export", run.folder, "--deploy", out, *prompts)
    assert (result.status, result.out, "sense" in result.err) == (0, "", False)

    config, arrays = config_of(out), dict(np.load(out / "prompts.npz"))
    assert sorted(contents(out)) == ["deploy.yaml", "encoder.onnx", "model.xml", "policy.onnx", "prompts.npz"]
    assert not any(os.fsencode(tmp_path.parent) in content for content in contents(out).values())
    assert config["actor_groups"] == ["state", "last_action", "history_actor", "clock"]
    assert (config["control_rate"], config["unsensed"], config["warning"]) == (50, [], None)
    assert (config["kp"][12], config["speed_limit"][3], config["gains"]) == (300, 20, "hard_waist")
    for entry, prompt in zip(config["prompts"], wanted, strict=True):
        assert (entry["kind"], entry["name"]) == (prompt.kind, prompt.name)
        np.testing.assert_array_equal(arrays[entry["vectors"]], prompt.vectors)

    random, actor = np.random.default_rng(0), run.agent.actor(1)
    obs = {name: random.normal(size=(1, *group.shape)).astype("f") for name, group in run.env_spec.groups.items()}
    actor.prompt = run.agent.goal_prompts(obs)
    for file, columns, expected in (
        ("policy.onnx", [*(obs[name] for name in config["actor_groups"]), actor.prompt], actor.act(obs).action),
        ("encoder.onnx", [obs[name] for name in config["encoder_groups"]], actor.prompt),
    ):
        onnx.checker.check_model(out / file, full_check=True)
        session = open_session(out / file)
        (port,) = session.get_inputs()
        assert port.shape[0] == session.get_outputs()[0].shape[0] == 1
        np.testing.assert_allclose(session.run(None, {port.name: np.hstack(columns)})[0], expected, atol=1e-4)


def test_a_policy_that_reads_what_no_robot_senses_is_refused(quadruped, tmp_path, capsys):
    result = command(capsys, "export", quadruped.folder, "--deploy", tmp_path / "out", "--reward", "never-inferred")
    assert (result.status, list(tmp_path.iterdir())) == (2, [])
    assert "cannot sense: heading_velocity, heading_angular_velocity, sole_positions" in result.err
    assert "--for-simulation" in result.err


def test_an_env_that_does_not_say_what_is_sensed_gets_a_warning(arm, tmp_path, capsys):
    export_deploy(arm, tmp_path)
    config, said = config_of(tmp_path), capsys.readouterr().err
    assert config["unsensed"] is None
    assert "yours has joint_positions, joint_velocities" in config["warning"]
    assert config["warning"] in said
    assert "holds no prompts" in said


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


def test_a_full_disk_leaves_the_folder_as_it_was(run, folder, monkeypatch):
    (folder / "policy.onnx").write_text("old")
    before, written = contents(folder), []

    def fsync(descriptor):
        written.append(descriptor)
        if len(written) == 4:
            raise OSError(errno.ENOSPC, "No space left")

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(rlx.RunError, match="disk is full"):
        export_deploy(run, folder, overwrite=True)
    assert contents(folder) == before


def test_graphs_that_differ_from_the_agent_are_not_written(run, folder, monkeypatch):
    before, honest = contents(folder), run.agent.goal_prompts
    monkeypatch.setattr(run.agent, "goal_prompts", lambda obs: honest(obs) + np.float32(0.01))
    with pytest.raises(rlx.RunError, match="differs from the agent"):
        export_deploy(run, folder, overwrite=True)
    assert contents(folder) == before


def test_a_prompt_of_other_weights_is_refused(run, tmp_path):
    with Prompter(run) as prompter:
        foreign = replace(prompter.goal(f"{MOTION}_9"), weights_hash="0" * 64)
    with pytest.raises(rlx.InputError, match="other weights"):
        export_deploy(run, tmp_path, [foreign])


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
