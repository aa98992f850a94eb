"""How a world is observed and driven, as data for a runtime that has no rlx. docs/export.md defines the keys."""

from typing import Any

import mujoco
import numpy as np

from rlx_world._task import Task


def control_interface(task: Task) -> dict[str, Any]:
    model, settings = task.model, task.settings
    offset = task.controls(np.zeros(model.nu))
    affine = model.actuator_biastype == mujoco.mjtBias.mjBIAS_AFFINE
    return {
        "joint_names": [model.joint(index).name for index in range(model.njnt)],
        "actuator_names": [model.actuator(index).name for index in range(model.nu)],
        "control_offset": offset.tolist(),
        "control_scale": (task.controls(np.ones(model.nu)) - offset).tolist(),
        "actuator_gear": model.actuator_gear[:, 0].tolist(),
        "actuator_gain": model.actuator_gainprm[:, 0].tolist(),
        "actuator_bias": np.where(affine[:, None], model.actuator_biasprm[:, :3], 0).tolist(),
        "timestep": float(model.opt.timestep),
        "substeps": settings.frame_skip,
        "link_names": [model.body(index).name for index in range(1, model.nbody)],
        "observations": {name: [{"quantity": name, "size": size}] for name, size in task.group_sizes.items()}
        | {"state": _layout(task)}
        | {
            name: [{"quantity": "columns_of_state", "size": len(columns), "columns": list(columns)}]
            for name, columns in settings.subgroups.items()
        },
        **_whole_model(task),
    }


def _whole_model(task: Task) -> dict[str, str]:
    """The model as it is simulated, unless that needs other files."""
    if task._spec is None:
        return {}
    spec = task._spec.copy()
    assets = (*spec.meshes, *spec.hfields, *spec.skins, *spec.textures)
    if any(asset.file for asset in assets) or any(any(texture.cubefiles) for texture in spec.textures):
        return {}
    for key in ("timestep", "gravity", "iterations", "solver", "integrator"):
        setattr(spec.option, key, getattr(task.model.opt, key))
    return {"mjcf": spec.to_xml()}


def _layout(task: Task) -> list[dict[str, Any]]:
    model, settings = task.model, task.settings
    if settings.observation:
        return [{"quantity": settings.observation, "size": task.observation_space.shape[0]}]
    # A state beyond one turn shows in which form the task observes `qpos`.
    shown = task.observed_positions(np.full((1, model.nq), 7.0))[0]
    form = "joint_directions" if len(shown) != model.nq else f"{'' if shown[0] == 7 else 'wrapped_'}joint_positions"
    sizes = {"joint_positions": len(shown), "joint_velocities": model.nv}
    sizes |= {"link_transforms": 7 * (model.nbody - 1), "contact_forces": 3 * (model.nbody - 1)}
    names = [name for name in sizes if name in settings.observe]
    return [{"quantity": form if name == "joint_positions" else name, "size": sizes[name]} for name in names]
