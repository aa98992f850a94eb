"""The migrations of format 1 that must load a model or its clips."""

import glob
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

import rlx
from rlx_motions import ReadOptions, Skeleton, find_files
from rlx_motions.messages import Unreadable
from rlx_motions.model_clips import clip_files, floating_skeleton
from rlx_motions.reading import read_file
from rlx_world._user_model import UserModel, implied_ranges
from rlx_world.settings import MujocoSettings

_MODEL_KEYS = ("menagerie", "floating_base_height")


def keep_model(run: rlx.OldRun) -> None:
    """Gives env `mujoco` the motors, controls and clips that it had."""
    env = run.recipe["env"]
    drives_followers = env.pop("drive_followers", True)
    uses_limits, keeps_middle = env.pop("ranges_from_joints", False), env.pop("scale_about_middle", False)
    is_plain = env.get("motion_format") is None
    env["armature"] = env.get("armature") or 0.0
    env["motion_format"] = {"quaternion": "wxyz", "joint_order": "mujoco"} if is_plain else env["motion_format"]
    # Without its model the run cannot open, and the env then says why.
    with suppress(rlx.InputError):
        source = {key: env.get(key) for key in _MODEL_KEYS}
        source["model"] = run.path("env", "model") if env.get("model") else None
        model = UserModel(MujocoSettings(**source)).model
        if drives_followers and (model.eq_type == mujoco.mjtEq.mjEQ_JOINT).any():
            is_scalar = model.jnt_type >= mujoco.mjtJoint.mjJNT_SLIDE.value
            env["motors"] = [model.joint(joint).name for joint in np.flatnonzero(is_scalar)]
            model = UserModel(MujocoSettings(**source, motors=env["motors"])).model
        _keep_controls(env, model, uses_limits, keeps_middle)
        if env.get("demonstrations") and not is_plain and (robot := floating_skeleton(model)):
            files = clip_files(run.path("env", "demonstrations"))
            env["motion_format"] = _pinned(files, robot, env["motion_format"], env.get("demonstration_fps"), True)


def _keep_controls(env: dict[str, Any], model: mujoco.MjModel, uses_limits: bool, keeps_middle: bool) -> None:
    own = model.actuator_ctrlrange
    today = np.where(own[:, :1] < own[:, 1:], own, implied_ranges(model))
    then = today if uses_limits else own
    if not keeps_middle:
        then = then + (env.get("action_scale", 1) - 1) * then.mean(axis=1, keepdims=True)
    if env.get("normalize_actions", True) and not np.array_equal(then, today):
        env["control_ranges"] = then.tolist()


def keep_motion_reading(run: rlx.OldRun, skeleton: Callable[[], Skeleton], libraries: tuple[str, ...]) -> None:
    """Gives each motion file that is now refused as doubtful the settings with which it was read."""
    env = run.recipe["env"]
    sections = [env, *(run.recipe.get("evaluators") or {}).values()]
    files: list[Path] = []
    for source in {section.get("motions") for section in sections} - {None, *libraries}:
        with suppress(rlx.InputError):
            files += find_files(str(run.folder / source))[0]
    if files:
        with suppress(rlx.InputError):
            env["motion_format"] = _pinned(sorted(files), skeleton(), env.get("motion_format") or {})


def _pinned(
    files: list[Path], robot: Skeleton, given: dict[str, Any], fps: float | None = None, is_turn_open: bool = False
) -> dict[str, Any]:
    entries, overruled = [], []
    for file in files:
        own = dict(given)
        while True:
            try:
                overruled += [clip.overruled for clip in read_file(file, robot, ReadOptions(**own), fps, is_turn_open)]
            except Unreadable as error:
                if error.usual.items() - own.items():
                    own |= error.usual
                    continue
            break
        if own != given:
            entries.append(own | {"name": glob.escape(f"{file.parent.name}/{file.name}")})
    unused = {name for name in given if overruled and all(name in each for each in overruled)}
    general, *entries = ({key: x for key, x in each.items() if key not in unused} for each in (given, *entries))
    return general | {"files": entries}
