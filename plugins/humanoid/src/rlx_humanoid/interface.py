"""How the G1 is observed and driven, as data for a runtime that has no rlx. docs/export.md defines the keys."""

from typing import Any

import rlx
from rlx_humanoid import balance, observations, robot, states
from rlx_humanoid.mesh_free import mesh_free_spec
from rlx_humanoid.model import fit_to_task
from rlx_humanoid.settings import G1Settings
from rlx_humanoid.skeleton import SOLE_DEPTH

# What a real G1 knows from its encoders, its IMU and its own computer.
SENSED = ("joint_angles", "joint_velocities", "gravity", "angular_velocity", "last_action", "clock")


def control_interface(settings: G1Settings, default_pose: rlx.Array) -> dict[str, Any]:
    gains = robot.GAINS[settings.gains]
    interface = {
        "joint_names": list(robot.JOINT_NAMES),
        "joint_ranges": robot.JOINT_RANGES.tolist(),
        "default_pose": default_pose.tolist(),
        "start_qpos": states.standing()[: robot.QPOS_SIZE].tolist(),
        "action_scale": settings.action_scale,
        "target_scale": gains.target_scale.tolist(),
        "gains": settings.gains,
        "kp": gains.kp.tolist(),
        "kd": gains.kd.tolist(),
        "torque_limit": gains.torque_limit.tolist(),
        "speed_limit": robot.SPEED_LIMITS.tolist(),
        "armature": robot.ARMATURE.tolist(),
        "timestep": robot.TIMESTEP,
        "substeps": robot.SUBSTEPS,
        "link_names": list(robot.LINK_NAMES),
        "head": {"link": robot.LINK_NAMES[robot.TORSO], "offset": [0, 0, robot.HEAD_HEIGHT]},
        "feet": {
            "links": [robot.LINK_NAMES[foot] for foot in robot.FEET],
            "offset": [balance.SOLE_AHEAD, 0, 0],
            "heel": [robot.HEEL, 0, -SOLE_DEPTH],
            "toe": [robot.TOE, 0, -SOLE_DEPTH],
        },
        "capture_seconds": balance.TIME_CONSTANT,
        "stride_rate": settings.stride_rate,
        "observations": {name: layouts()[name] for name in settings.groups},
        "sensed": list(SENSED),
        "legacy_angular_velocity": settings.legacy_angular_velocity,
    }
    # A user's own file may need meshes, so only the built-in model travels with the policy.
    if settings.model is None:
        interface["mjcf"] = fit_to_task(mesh_free_spec(), gains, settings.self_collision).to_xml()
    return interface


def _part(quantity: str, size: int, scale: float = 1.0) -> dict[str, Any]:
    return {"quantity": quantity, "size": size, "scale": scale, "delay": 0}


def layouts() -> dict[str, list[dict[str, Any]]]:
    """The parts of each observation group, in order."""
    joints, bodies = robot.NUM_JOINTS, len(robot.BODY_NAMES)
    angles, rates = _part("joint_angles", joints), _part("joint_velocities", joints)
    gravity, spin = _part("gravity", 3), _part("angular_velocity", 3, observations.SPIN_SCALE)
    action, height = _part("last_action", joints), _part("height", 1)
    delays = range(1, observations.HISTORY_STEPS + 1)
    return {
        "state": [angles, rates, gravity, spin],
        "last_action": [action],
        "history_actor": [
            part | {"delay": delay} for part in (action, spin, angles, rates, gravity) for delay in delays
        ],
        "privileged_state": [
            height,
            _part("body_positions", 3 * (bodies - 1)),
            _part("body_axes", 6 * bodies),
            _part("body_velocities", 3 * bodies),
            _part("body_angular_velocities", 3 * bodies),
        ],
        "pose": [angles, gravity, height],
        "root_velocity": [_part("heading_velocity", 3), _part("heading_angular_velocity", 3)],
        "clock": [_part("clock", 2)],
        "foot_lift": [_part("foot_lift", 1)],
        "foot_load": [_part("foot_load", 2)],
        "balance": [
            _part("sole_positions", 6),
            _part("sole_normals", 6),
            _part("center_velocity", 3),
            _part("capture_offset", 3),
            _part("foot_heights", 2),
            height,
        ],
    }
