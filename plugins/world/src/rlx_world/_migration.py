"""Keeps the stored runs of the worlds working."""

import glob
from contextlib import suppress
from pathlib import Path
from typing import ClassVar

import numpy as np

import rlx
import rlx_motions

_PLAIN_FORMAT = {"quaternion": "wxyz", "joint_order": "mujoco", "empty_rows": "skip"}
_PLAIN_SUFFIXES = (".csv", ".tsv", ".txt", ".npz", ".npy")
"""Without a `motion_format`, format 1 passed over the other files of a folder or glob."""


class Format2(rlx.Migration):
    """Format 1 had switches whose defaults gave a model other motors and controls, and read ambiguous clips."""

    format = 2
    retired: ClassVar = {
        "env.drive_followers": "Mimic joints get no motor now. Remove it, or list the driven joints in `motors`.",
        "env.ranges_from_joints": "The joints' limits are used now. Remove it, or give your own `control_ranges`.",
        "env.scale_about_middle": "Ranges shrink about their middles now. Remove it, or give `control_ranges`.",
    }

    def recipe(self, run: rlx.OldRun) -> None:
        if run.recipe["env"].get("type") == "mujoco" or "drive_followers" in run.recipe["env"]:
            _keep_model(run)


def _keep_model(run: rlx.OldRun) -> None:
    """Gives env `mujoco` the motors, controls and clips that it had."""
    import mujoco

    from rlx_world._user_model import UserModel, implied_ranges
    from rlx_world.settings import MujocoSettings

    env = run.recipe["env"]
    drives_followers = env.pop("drive_followers", True)
    uses_limits, keeps_middle = env.pop("ranges_from_joints", False), env.pop("scale_about_middle", False)
    is_plain = env.get("motion_format") is None
    env["armature"] = env.get("armature") or 0.0
    env["motion_format"] = dict(_PLAIN_FORMAT) if is_plain else env["motion_format"]
    # Without its model the run cannot open, and the env then says why.
    with suppress(rlx.InputError):
        source = {key: env.get(key) for key in ("menagerie", "floating_base_height")}
        source["model"] = run.path("env", "model") if env.get("model") else None
        model = UserModel(MujocoSettings(**source)).model
        if drives_followers and (model.eq_type == mujoco.mjtEq.mjEQ_JOINT).any():
            is_scalar = model.jnt_type >= mujoco.mjtJoint.mjJNT_SLIDE.value
            env["motors"] = [model.joint(joint).name for joint in np.flatnonzero(is_scalar)]
            model = UserModel(MujocoSettings(**source, motors=env["motors"])).model
        own = model.actuator_ctrlrange
        today = np.where(own[:, :1] < own[:, 1:], own, implied_ranges(model))
        then = today if uses_limits else own
        if not keeps_middle:
            then = then + (env.get("action_scale", 1) - 1) * then.mean(axis=1, keepdims=True)
        if env.get("normalize_actions", True) and not np.array_equal(then, today):
            env["control_ranges"] = then.tolist()
        if env.get("demonstrations"):
            files, _ = rlx_motions.find_files(clips := run.path("env", "demonstrations"), any_txt=True)
            if not is_plain:
                robot, fps = rlx_motions.qpos_skeleton(model), env.get("demonstration_fps")
                env["motion_format"] = rlx_motions.pinned_options(files, robot, env["motion_format"], fps)
            elif not Path(clips).is_file():
                others = {file.name for file in files if file.suffix.lower() not in _PLAIN_SUFFIXES}
                env["motion_format"]["files"] = [{"name": glob.escape(name), "skip": True} for name in sorted(others)]
