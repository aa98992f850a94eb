"""The task's MuJoCo model: a G1 with PD drives on a flat floor."""

import mujoco

import rlx
from rlx_humanoid import _robot
from rlx_humanoid._description import described
from rlx_humanoid._mesh_free import mesh_free_spec
from rlx_legged import Assembly, Robot, fit_to_task, idle_shapes, remove_additions
from rlx_world import compile_spec, load_spec


def build_model(path: str | None = None, gains: str = "hard_waist", self_collision: bool = True) -> mujoco.MjModel:
    """The built-in robot, or the one in the MJCF file at `path`, with the task's drives, floor and time step.

    Actuator `i` drives joint `i` of `JOINT_NAMES`, and its control is the target angle. `self_collision` can turn
    self-collision off in any model, but does not add it to a file that has none.
    """
    if gains not in _robot.GAINS:
        raise rlx.InputError(f"gains must be one of {', '.join(_robot.GAINS)}, not {gains!r}")
    return assemble(path, described(gains), self_collision).model


def assemble(path: str | None, g1: Robot, self_collision: bool) -> Assembly:
    spec = mesh_free_spec() if path is None else load_spec(path)
    try:
        _check_names(spec)
        remove_additions(spec)
        model = compile_spec(fit_to_task(spec, g1, self_collision), str(path))
        _check_joints(model)
    except rlx.InputError:
        raise
    except ValueError as error:
        raise rlx.InputError(f"{path}: {' '.join(str(error).split())}") from error
    return Assembly(g1, spec, model, tuple(idle_shapes(model, str(path))))


def _check_names(spec: mujoco.MjSpec) -> None:
    present = {item.name for item in (*spec.bodies, *spec.joints)}
    if missing := [name for name in (*_robot.LINK_NAMES, *_robot.JOINT_NAMES) if name not in present]:
        more = f" and {len(missing) - 3} more" if len(missing) > 3 else ""
        raise ValueError(f"not a G1 with 29 joints: it lacks {', '.join(missing[:3])}{more}")


def _check_joints(model: mujoco.MjModel) -> None:
    if model.jnt_type[0] != mujoco.mjtJoint.mjJNT_FREE or model.jnt_bodyid[0] != model.body("pelvis").id:
        raise ValueError("the first joint must be a free joint on the pelvis")
    names = tuple(model.joint(index).name for index in range(1, model.njnt))
    if extra := [name or "an unnamed joint" for name in names if name not in _robot.JOINT_NAMES]:
        raise ValueError(f"it has joints besides the G1's 29, such as {extra[0]}; remove them to fix those parts")
    if names != _robot.JOINT_NAMES or model.nq != _robot.QPOS_SIZE:
        raise ValueError("the joints must be hinges in the order left leg, right leg, waist, left arm, right arm")
