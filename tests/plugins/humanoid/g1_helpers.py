"""Small G1 envs, and slow but plain MuJoCo computations to hold them to."""

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

import rlx
import rlx_motions as clips
from rlx_humanoid import BODY_NAMES, G1, JOINT_NAMES, JOINT_RANGES, NOMINAL_POSE, SKELETON, G1Settings
from rlx_legged import remove_additions

ALL_GROUPS = ("state", "last_action", "history_actor", "privileged_state", "pose", "root_velocity")


def make_env(seed=0, **settings):
    """An env with every group, and with no noise or randomisation unless they are asked for."""
    plain = {"num_envs": 4, "threads": 1, "groups": ALL_GROUPS, "noise": False, "randomize": False}
    plain["motion_format"] = {"fps": 30} if "motions" in settings else {}
    return G1(G1Settings(**plain | settings), rlx.Context(seed=seed))


def bare_g1():
    """The built-in robot as a spec, with no drives, sensors or floor."""
    spec = mujoco.MjSpec.from_string(make_env(motions=None).control_interface()["mjcf"])
    remove_additions(spec)
    for item in (*spec.actuators, *spec.sensors, spec.geom("rlx_floor")):
        spec.delete(item)
    return spec


def random_states(count, seed=0, height=2.0):
    """Robots turned and moving every which way; at the default height they are clear of the floor."""
    rng = np.random.default_rng(seed)
    position = rng.uniform(-3, 3, (count, 3)) * (1, 1, 0) + (0, 0, height)
    turn = Rotation.random(count, random_state=seed).as_quat(scalar_first=True)
    angles = NOMINAL_POSE + 0.5 * (rng.uniform(*JOINT_RANGES.T, (count, 29)) - NOMINAL_POSE)
    return np.hstack([position, turn, angles, rng.normal(size=(count, 35))])


def standing(env):
    return env.task_starts()


def random_actions(env, steps, seed=0, size=0.3):
    return np.random.default_rng(seed).uniform(-size, size, (steps, env.spec.num_envs, 29)).astype(np.float32)


def live_physics(env):
    return np.hstack([env.simulator.qpos, env.simulator.qvel])


def posed(model, physics):
    data = mujoco.MjData(model)
    data.qpos, data.qvel = physics[:36], physics[36:]
    mujoco.mj_forward(model, data)
    return data


def body_motion(model, data, name):
    """Position, rotation, velocity and angular velocity in the world, through the Jacobian and not `cvel`."""
    body = data.body("torso_link" if name == "head" else name)
    rotation = body.xmat.reshape(3, 3)
    position = body.xpos + (rotation @ (0, 0, 0.35) if name == "head" else 0)
    linear, angular = np.zeros((2, 3, model.nv))
    mujoco.mj_jac(model, data, linear, angular, position, body.id)
    return position, rotation, linear @ data.qvel, angular @ data.qvel


def plain_observations(model, physics, default_pose=NOMINAL_POSE):
    data = posed(model, physics)
    bodies = [body_motion(model, data, name) for name in BODY_NAMES]
    origin, pelvis, velocity, spin = bodies[0]
    unturn = Rotation.from_euler("z", -np.arctan2(pelvis[1, 0], pelvis[0, 0])).as_matrix()
    angles, gravity = data.qpos[7:] - default_pose, pelvis.T @ (0, 0, -1)
    privileged = [origin[2:]]
    privileged += [unturn @ (body[0] - origin) for body in bodies[1:]]
    privileged += [unturn @ body[1][:, column] for body in bodies for column in (0, 2)]
    privileged += [unturn @ body[2] for body in bodies]
    privileged += [unturn @ body[3] for body in bodies]
    return {
        "state": np.concatenate([angles, data.qvel[6:], gravity, 0.25 * pelvis.T @ spin]),
        "privileged_state": np.concatenate(privileged),
        "pose": np.concatenate([angles, gravity, origin[2:]]),
        "root_velocity": np.concatenate([unturn @ velocity, unturn @ spin]),
    }


def write_motion(path, frames, height=0.8):
    """A Unitree CSV file in which the robot glides along x at 1 cm a frame with its left elbow bending."""
    rows = np.tile([0, 0, height, 0, 0, 0, 1, *NOMINAL_POSE], (frames, 1))
    rows[:, 0] = 0.01 * np.arange(frames)
    rows[:, 7 + 18] = np.linspace(0, 1, frames)
    np.savetxt(path, rows, delimiter=",")
    return str(path)


def write_motions(motions, out, **options):
    return clips.write_motions(motions, JOINT_NAMES, out, **options)


def resample(motion):
    return clips.resample(motion, SKELETON, 0.02)
