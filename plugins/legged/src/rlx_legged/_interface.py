"""How a robot is observed and driven, as data for a runtime that has no rlx. docs/export.md defines the keys."""

from typing import Any

import rlx
from rlx_legged import _balance, _states
from rlx_legged._model import Assembly
from rlx_legged._observations import layouts
from rlx_legged.settings import TaskSettings

# What a real robot knows from its encoders, its IMU and its own computer.
SENSED = ("joint_angles", "joint_velocities", "gravity", "angular_velocity", "last_action", "clock")


def control_interface(assembly: Assembly, settings: TaskSettings, default_pose: rlx.Array) -> dict[str, Any]:
    robot, model, scene = assembly.robot, assembly.model, assembly.scene(settings)
    gains, sole = robot.gains, robot.sole
    added_soles = [model.body(name) for name in robot.soles if name not in robot.feet]
    interface: dict[str, Any] = {
        "joint_names": list(robot.skeleton.joint_names),
        "state_joints": [model.joint(joint).name for joint in range(1, model.njnt)],
        "joint_ranges": robot.skeleton.joint_ranges.tolist(),
        "default_pose": default_pose.tolist(),
        "start_qpos": _states.standing(robot)[: robot.qpos_size].tolist(),
        "action_scale": robot.action_scale,
        "target_scale": gains.target_scale.tolist(),
        "kp": gains.kp.tolist(),
        "kd": gains.kd.tolist(),
        "torque_limit": gains.torque_limit.tolist(),
        "armature": robot.armature.tolist(),
        "timestep": robot.timestep,
        "substeps": robot.substeps,
        "limb_joints": [joint for limb in robot.limbs for joint in limb],
        "link_names": list(robot.links),
        "feet": {
            "links": list(robot.soles),
            "first": list(robot.first_feet),
            "offset": [sole.middle, 0, 0],
            "heel": [sole.heel, 0, -sole.depth],
            "toe": [sole.toe, 0, -sole.depth],
            "mounts": [
                {"link": foot, "pos": body.pos.tolist(), "quat": body.quat.tolist()}
                for foot, body in zip(robot.feet, added_soles, strict=False)
            ],
        },
        "capture_seconds": _balance.time_constant(robot),
        "stride_rate": settings.stride_rate,
        "observations": {name: layouts(robot)[name] for name in settings.groups},
        "sensed": list(SENSED),
        "payload": settings.payload and settings.payload.model_dump(mode="json"),
        "terrain": settings.terrain.model_dump(mode="json"),
    }
    if settings.payload:
        interface["payload"]["link"] = settings.payload.link or robot.heaviest
    # The model travels with the policy, unless it needs other files.
    if not any(asset.file for asset in (*scene.meshes, *scene.hfields, *scene.skins, *scene.textures)):
        interface["mjcf"] = scene.to_xml()
    if robot.head_height is not None:
        interface["head"] = {"link": robot.torso, "offset": [0, 0, robot.head_height]}
    if robot.speed_limits is not None:
        interface["speed_limit"] = robot.speed_limits.tolist()
    return interface
