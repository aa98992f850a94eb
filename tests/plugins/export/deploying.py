"""Helpers for tests of an exported folder."""

from contextlib import closing
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import yaml

from rlx_export._sim2sim.folder import read_folder
from rlx_export._sim2sim.g1_onnx import Controller
from rlx_export._sim2sim.scene import build_scene
from rlx_export._sim2sim.trials import Conditions, run_trial

CALM = Conditions(seconds=0.16, delay_ms=0, friction=1, mass=0, push=0, seed=0)


def config_of(folder):
    return yaml.safe_load((folder / "deploy.yaml").read_text(encoding="utf-8"))


def edit_model(folder, change):
    tree = ElementTree.parse(folder / "model.xml")
    change(tree.getroot())
    tree.write(folder / "other.xml")
    return folder / "other.xml"


def trial(folder, model="model.xml", prompt=0, **conditions):
    exported = read_folder(str(folder))
    scene = build_scene(folder / model, exported.config)
    return run_trial(exported.controller, scene, exported.prompts[prompt], replace(CALM, **conditions), 0)


def compare_trials_with_the_env(run, folder, monkeypatch):
    """Two simulations, each in its own loop. They are short, as a falling robot amplifies any rounding."""
    only_delay = {"mass": (1, 1), "friction": (1, 1), "action_delay": 0.02}
    only_delay |= dict.fromkeys(["center_of_mass", "joint_offset"], 0)
    with closing(run.make_env(0, num_envs=5, noise=False, randomization=only_delay, pushes=None)) as env:
        obs, actor, states = env.start_from(env.task_starts()), run.agent.actor(5), []
        groups, observed = config_of(folder)["actor_groups"], []
        env._disturbances.delays[:] = range(5)
        actor.prompt = np.load(folder / "prompts.npz")["vectors_0"].repeat(5, axis=0)
        for _ in range(8):
            observed.append(np.hstack([*(obs[name] for name in groups), actor.prompt]))
            step = env.step(actor.act(obs).action)
            obs = step.obs
            states.append(step.info["physics"][:, :36])
    honest, fed = Controller.compute, []

    def compute(controller, output, port, row):
        fed.append(row)
        return honest(controller, output, port, row)

    monkeypatch.setattr(Controller, "compute", compute)
    for physics_steps in range(5):
        errors = np.abs(trial(folder, delay_ms=5 * physics_steps).states[1:, None, :36] - states).max(axis=(0, 2))
        assert errors[physics_steps] < 1e-4
        assert np.delete(errors, physics_steps).min() > 3e-3
        decided = np.array(observed)[:: config_of(folder)["action_repeat"], physics_steps]
        np.testing.assert_allclose(fed, decided, atol=2e-3)
        fed.clear()
