"""Small runs and their exports, each made once in a process."""

from dataclasses import replace
from functools import cache

import yaml

import rlx
from rlx_export import export_deploy
from rlx_prompts import Prompter, Reward
from tests.integration import tiny
from tests.plugins.legged import dog

WALK, MOTION = "move-ego-0-0.5", "gait_forward_0.7"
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


_NETWORK = {"width": 16}


def config_of(folder):
    return yaml.safe_load((folder / "deploy.yaml").read_text(encoding="utf-8"))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def _small_fb(folder, env, **agent):
    small = {"type": "fb", "z_dim": 5, "batch_size": 16, "warmup_steps": 32, "state_sample": 64}
    recipe = {
        "device": "cpu",
        "env": env | {"num_envs": 4, "threads": 1},
        "agent": small | dict.fromkeys(["forward", "actor", "backward"], _NETWORK) | agent,
        "buffers": {"replay": {"type": "transitions", "capacity": 200}},
        "train": {"env_steps": 96},
    }
    return rlx.run(recipe, out=folder / "run")


@cache
def arm(folder):
    folder.mkdir()
    (folder / "arm.xml").write_text(ARM)
    env = {"type": "mujoco", "model": str(folder / "arm.xml"), "timestep": 0.005}
    return _small_fb(folder, env, backward=_NETWORK | {"normalize": False}, normalize_z=False)


@cache
def quadruped(folder):
    """From a URDF with a tail that no actuator drives. Its actor reads what only a simulator knows."""
    folder.mkdir()
    tail = dog.link("tail", 0.1, '<sphere radius=".01"/>', "-.05 0 0") + dog.joint("tail", "base", "-.25 0 0", "0 1 0")
    (folder / "dog.urdf").write_text(dog.urdf().replace('<link name="FR_hip">', f'{tail}<link name="FR_hip">'))
    env = {"type": "legged", "model": str(folder / "dog.urdf"), "robot": {"joints": dog.JOINTS}, "motions": None}
    groups = ["state", "last_action", "root_velocity", "balance", "clock", "foot_load", "gait"]
    inputs = _NETWORK | {"inputs": groups}
    return _small_fb(
        folder, env | {"groups": groups}, actor=inputs, forward=inputs, backward=_NETWORK | {"inputs": ["state"]}
    )


@cache
def g1(folder):
    """A run whose actor reads only what a robot senses, and its folder for a robot."""
    folder.mkdir()
    brief = {"evaluators": {"tracking": None}, "prioritizer": None, "train": {"env_steps": 96, "overlap": False}}
    run = rlx.run(tiny.bfm_lite(folder) | brief | {"extends": "bfm_lite_long"}, out=folder / "run")
    with Prompter(run) as prompter:
        # The run has kept no states to infer a reward's prompt from, so a goal's vector serves as one.
        walk = replace(prompter.goal(f"{MOTION}_9"), kind="reward", name=WALK, reference=None, reward=Reward(WALK))
        export_deploy(run, folder / "out", [walk, prompter.track(MOTION)])
    return run, folder / "out"
