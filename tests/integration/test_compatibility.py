"""A trained policy stays what it was, whatever happens to the files and settings around it."""

import csv
import json
import re
import shutil
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest

import rlx
from rlx_export import export_onnx
from rlx_humanoid import starter_motions
from rlx_prompts import Prompter
from tests.core.helpers import ROOT, command, saved_parts, write
from tests.integration import tiny
from tests.plugins.humanoid.g1_helpers import write_motions

SMALL = {"z_dim": 4, "batch_size": 16, "warmup_steps": 32, "burst_every": 8, "burst_updates": 1, "state_sample": 32}
CARTPOLE = {
    "device": "cpu",
    "env": {"type": "cartpole", "num_envs": 4, "threads": 1},
    "agent": {"type": "fb", **SMALL, **{name: {"width": 8} for name in ("forward", "backward", "actor")}},
    "buffers": {"replay": {"type": "transitions", "capacity": 2000}},
    "train": {"env_steps": 256, "log_every": 32, "checkpoint_every": 64},
}
TETRAHEDRON = "v 0 0 0\nv {0} 0 0\nv 0 {0} 0\nv 0 0 {0}\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"
BODY = '<worldbody><body><joint name="a"/><geom type="mesh" mesh="m"/></body></worldbody>'
MOTOR = '<actuator><motor joint="a" ctrlrange="-1 1"/></actuator>'
URDF = """<robot name="r"><link name="base"/>
<link name="arm"><collision><geometry><mesh filename="package://kit/robot/meshes/m.obj"/></geometry></collision></link>
<joint name="a" type="revolute"><parent link="base"/><child link="arm"/><limit lower="-1" upper="1" effort="1"/></joint>
</robot>"""


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def g1(tmp_path):
    """A short run, whose default pose is the mean of the clips in `motions`."""
    return rlx.run(tiny.matching_g1(tmp_path), {"train.env_steps": 144}, "run")


@pytest.fixture
def arm():
    shutil.copytree(ROOT / "examples/arm", "arm")
    env = {"type": "mujoco", "model": "arm/arm.xml", "demonstrations": "arm/clips", "num_envs": 4, "threads": 1}
    return CARTPOLE | {
        "env": env | {"frame_skip": 5},
        "agent": CARTPOLE["agent"] | {"type": "fb_cpr", "critic": {"width": 8}, "discriminator": {"width": 8}},
        "buffers": CARTPOLE["buffers"] | {"expert": {"type": "demonstrations"}},
        "evaluators": {"tracking": {"type": "tracking"}},
        "train": {"env_steps": 64},
    }


def add_a_motion(folder="motions"):
    motion = starter_motions()[0]
    write_motions([replace(motion, name="added", qpos=motion.qpos[:60])], Path(folder))


def default_pose(*opening):
    with closing(rlx.load(*opening).make_env(0, num_envs=1)) as env:
        return env.default_pose.tolist()


def mass(*opening):
    with closing(rlx.load(*opening).make_env(0, num_envs=1)) as env:
        return env.world.model.body_mass.sum()


def edit(file, old, new):
    assert old in Path(file).read_text()
    Path(file).write_text(Path(file).read_text().replace(old, new))


def weaken(model="arm/arm.xml"):
    edit(model, "<worldbody>", '<option viscosity="5"/><worldbody>')


def test_an_added_clip_leaves_the_exported_default_pose_as_it_was(g1, capsys):
    trained = default_pose("run")
    add_a_motion()
    capsys.readouterr()
    export_onnx(rlx.load("run"), "policy.onnx")
    assert re.search(r"env\.motions: .* is not as it was in training \(new: added", capsys.readouterr().err)
    metadata = {entry.key: entry.value for entry in onnx.load("policy.onnx").metadata_props}
    assert json.loads(metadata["default_pose"]) == trained
    assert default_pose("run", ["env.motions=starter"]) == trained
    assert rlx.load("run").recipe["env"]["default_pose"] == "motions_mean"

    again = rlx.run("run/recipe.yaml", ["train.init_from=run", "train.env_steps=0"], "again")
    assert "trained with another" not in capsys.readouterr().err
    assert default_pose(again.folder) == trained
    # A kill just after the folder is claimed leaves only the recipe.
    Path("killed").mkdir()
    shutil.copy("again/recipe.yaml", "killed")
    assert default_pose(rlx.resume("killed").folder) == trained
    other = rlx.run(
        "run/recipe.yaml", ["train.init_from=run", "train.env_steps=0", "env.default_pose=nominal"], "other"
    )
    assert "its weights were trained with another env.default_pose" in capsys.readouterr().err
    assert default_pose(other.folder) != trained


def test_bfm_zero_acts_as_before_once_its_motions_are_gone(tmp_path):
    def action(run):
        with closing(run.make_env(0, num_envs=1)) as env:
            actor, states = run.agent.actor(1), env.task_starts()
            states[:, 36] = 0.5
            actor.prompt = run.agent.reward_prompts(env.observe_physics(states), np.ones((1, 1), np.float32))
            return actor.act(env.start_from(states)).action

    before = action(rlx.run(tiny.bfm_zero(tmp_path), {"train.env_steps": 64}, tmp_path / "run"))
    shutil.rmtree(tmp_path / "motions")
    np.testing.assert_array_equal(action(rlx.load(tmp_path / "run")), before)


def test_a_moved_run_works_without_its_motions(g1, capsys):
    def results(folder):
        with Prompter(rlx.load(folder), episodes=1) as prompter:
            states = prompter.play(prompter.reward("move-ego-0-0", steps=3)).states
        return states.tolist(), rlx.load(folder, ["evaluators.tracking.motions=other"]).evaluate()

    add_a_motion("other")
    before = results("run")
    shutil.rmtree("motions")
    Path("run").rename("moved")
    assert results("moved") == before
    assert "motions is gone, so the run opens without it" in capsys.readouterr().err
    assert export_onnx(rlx.load("moved"), "policy.onnx") < 1e-4
    with pytest.raises(rlx.InputError, match="set this evaluator's `motions`"):
        rlx.load("moved").evaluate()
    with pytest.raises(rlx.InputError, match="there is no such file or folder"):
        rlx.resume("moved")


def test_a_run_without_a_record_keeps_its_pose_on_other_clips_and_from_its_next_resume(g1):
    trained = default_pose("run")
    shutil.rmtree("run/kept_inputs", ignore_errors=True)
    add_a_motion("other")
    assert default_pose("run", ["env.motions=other"]) == trained
    rlx.resume("run")
    add_a_motion()
    assert default_pose("run") == trained


def test_a_resume_refuses_what_changes_the_meaning_of_the_weights(g1, capsys):
    recipe = Path("run/recipe.yaml").read_text()
    reordered = f"agent.actor.inputs=[{','.join(g1.recipe['agent']['actor']['inputs'][::-1])}]"
    of_the_env = ["env.gains=soft_waist", "env.action_scale=1", "env.default_pose=nominal"]
    for change in (reordered, "agent.normalize_z=true", *of_the_env):
        done = command(capsys, "resume", "run", change)
        assert done.status == 2
        assert f"{change.partition('=')[0]}: cannot change in the middle of a run" in done.err
    assert Path("run/recipe.yaml").read_text() == recipe
    assert command(capsys, "resume", "run", "env.action_scale=5", "env.default_pose=motions_mean").status == 0

    assert command(capsys, "eval", "run", reordered).status == 2
    done = command(capsys, "eval", "run", *of_the_env)
    assert (done.status, done.err.count("is not what the weights were trained with")) == (0, 3)
    assert default_pose("run", of_the_env) != default_pose("run")


def test_an_edited_model_is_used_only_when_asked_for(arm, capsys):
    trained = rlx.run(arm, out="run").evaluate()
    assert "is not" not in capsys.readouterr().err
    weaken()
    assert rlx.load("run").evaluate() == trained
    assert "(changed: arm.xml). The run uses its own copy" in capsys.readouterr().err
    assert rlx.load("run", ["env.model=arm/arm.xml"]).evaluate() != trained
    assert "env.model is not what the weights were trained with" in capsys.readouterr().err
    with pytest.raises(rlx.InputError, match=r"env\.model: cannot change"):
        rlx.resume("run", ["env.model=arm/arm.xml"])

    weaken(next(Path("run/kept_inputs").rglob("arm.xml")))
    with pytest.raises(rlx.InputError, match="no whole copy"):
        rlx.load("run").evaluate()


def test_a_run_goes_on_exactly_after_its_files_have_moved(arm):
    rlx.run(arm, {"train.env_steps": 128}, "whole")
    held_out = rlx.run(arm, {"evaluators.tracking.motions": "arm/held_out"}, "held").evaluate()
    rlx.run(arm, out="run")
    Path("arm").rename("moved")
    assert rlx.load("run", ["evaluators.tracking.motions=moved/held_out"]).evaluate() == pytest.approx(held_out)
    rlx.resume("run", ["env.model=moved/arm.xml", "env.demonstrations=moved/clips", "train.env_steps=128"])
    assert saved_parts("run") == saved_parts("whole")


def test_a_resume_takes_a_replaced_clip_only_if_its_key_is_given_again(arm, capsys):
    rlx.run(arm, {"evaluators.tracking.motions": "arm/held_out"}, "run")
    write("arm/clips/README.md", "Not a clip.")
    shutil.copy("arm/clips/wave.csv", "arm/clips/wipe.csv")
    shutil.copy("arm/clips/wave.csv", "arm/held_out/spiral.csv")
    again = ["env.demonstrations=arm/clips", "evaluators.tracking.motions=arm/held_out"]
    for status, arguments in ((0, ["eval", "run"]), (2, ["resume", "run"]), (0, ["resume", "run", *again])):
        done = command(capsys, *arguments)
        assert done.status == status
        assert "(changed: wipe.csv)" in done.err
        assert "(changed: spiral.csv)" in done.err
    record = json.loads(Path("run/kept_inputs/inputs.json").read_text())
    now, then = (files["env.demonstrations"] for files in (record["files"], *record["earlier_files"]))
    assert then["wipe.csv"] != now["wipe.csv"] == now["wave.csv"]


def test_a_data_set_that_has_grown_is_refused(capsys):
    rlx.run(CARTPOLE, {"train.env_steps": 64}, "source")
    offline = CARTPOLE | {"buffers": {"replay": {"type": "dataset", "run": "source"}}, "train": {"updates": 2}}
    rlx.run(offline, out="run")
    write("source/notes.txt", "No part of the replay.")
    assert "is not as it was" not in command(capsys, "resume", "run").err
    rlx.resume("source", {"train.env_steps": 128})
    with pytest.raises(rlx.InputError, match=r"set buffers\.replay\.run again"):
        rlx.resume("run")


@pytest.mark.parametrize("model", ["kit/robot/models/scene.xml", "kit/robot/models/r.urdf"])
def test_the_copy_of_a_model_has_its_includes_and_meshes(model, capsys):
    write("kit/robot/meshes/m.obj", TETRAHEDRON.format(0.2))
    write("kit/robot/models/r.urdf", URDF)
    write("kit/robot/models/scene.xml", f'<mujoco><include file="parts/body.xml"/>{MOTOR}</mujoco>')
    assets = '<compiler meshdir="../meshes"/><asset><mesh name="m" file="m.obj"/></asset>'
    write("kit/robot/models/parts/body.xml", f"<mujoco>{assets}{BODY}</mujoco>")
    rlx.run(CARTPOLE, {"env.type": "mujoco", "env.model": model, "train.env_steps": 0}, "run")
    trained = mass("run")
    write("kit/robot/meshes/m.obj", TETRAHEDRON.format(0.25))
    assert mass("run") == trained
    assert "(changed: meshes/m.obj)" in capsys.readouterr().err
    shutil.rmtree("kit")
    assert mass(Path("run").rename("moved")) == trained


def test_a_model_that_cannot_be_copied_must_stay_as_it_is(capsys):
    mesh = write("meshes/m.obj", TETRAHEDRON.format(0.2)).absolute()
    write("robot/r.xml", f'<mujoco><asset><mesh name="m" file="{mesh}"/></asset>{BODY}{MOTOR}</mujoco>')
    rlx.run(CARTPOLE, {"env.type": "mujoco", "env.model": "robot/r.xml", "train.env_steps": 0}, "run")
    assert "the run goes on needing it" in capsys.readouterr().err
    assert mass("run") > 0
    write(mesh, TETRAHEDRON.format(0.25))
    with pytest.raises(rlx.InputError, match=r"changed: meshes/m\.obj"):
        mass("run")


def test_the_record_of_a_run_cannot_name_code():
    rlx.run(CARTPOLE, {"train.env_steps": 0}, "run")
    edit("run/kept_inputs/inputs.json", '"derived": {}', '"derived": {"reward": "absent_module:reward"}')
    with closing(rlx.load("run").make_env(0)) as env:
        assert env.world.settings.reward is None


@pytest.mark.parametrize("evaluator", ["tracking", "goals"])
@pytest.mark.parametrize("motions", ["missing", "broken.csv"])
def test_check_reads_the_motions_of_an_evaluator(arm, evaluator, motions):
    write("broken.csv", "time,elbow\n0,1\n")
    assert rlx.check(arm, {"evaluators.held": {"type": evaluator, "motions": "arm/held_out"}}).parameters
    with pytest.raises(rlx.InputError, match=rf"evaluators\.held: .*{motions}"):
        rlx.check(arm, {"evaluators.held": {"type": evaluator, "motions": motions}})


def test_the_way_back_from_a_divergence_is_told_and_works(capsys):
    rates = [f"agent.{name}.lr" for name in ("forward", "backward", "actor")]
    wild, sound = ([f"{key}={rate}" for key in rates] for rate in (1e6, 1e-4))
    rlx.run(CARTPOLE, out="run")
    failed = command(capsys, "resume", "run", *wild, "train.env_steps=2048", "train.checkpoint_every=8")
    assert failed.status == 1
    again = command(capsys, "resume", "run", *sound, "train.env_steps=512")
    assert again.status == 1
    run = rlx.resume(re.search("go back with `rlx resume (.*)`", again.err)[1], sound)
    assert run.summary["status"] == "finished"
    assert np.isfinite(run.summary["last"]["train/fb_loss"])


def test_a_prompt_and_the_evaluator_give_a_clip_the_same_emd(arm):
    run = rlx.run(arm, {"evaluators.tracking.window": 2, "evaluators.tracking.decay": 0.5}, "run")
    with open("run/evaluations/tracking/table.csv") as table, Prompter(run, episodes=1) as prompter:
        row = next(csv.DictReader(table))
        assert prompter.play(prompter.track(row["item"])).scores[0]["emd"] == pytest.approx(float(row["emd"]), rel=1e-4)
