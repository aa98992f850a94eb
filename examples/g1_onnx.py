"""Drives the G1 in plain MuJoCo from a file of `rlx export`. It needs mujoco, numpy and onnxruntime, and no rlx.

    python examples/g1_onnx.py policy.onnx                              # the goal is to stay standing
    python examples/g1_onnx.py policy.onnx --prompts walk.safetensors   # from rlx prompt --save; needs safetensors

docs/export.md defines the file's metadata. `rlx sim2sim` runs this same controller.
"""

import argparse
import json
import os
from collections import deque
from collections.abc import Sequence
from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import onnxruntime

Array = NDArray[Any]
Reading = dict[str, Any]
"""Quantities by name."""


class Controller:
    """The policy of one robot. `meta` is the YAML of `rlx export --deploy`; a file of `--onnx` holds its own."""

    def __init__(self, file: str | os.PathLike[str] | bytes, meta: dict[str, Any] | None = None) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
        if meta is None:
            meta = {key: json.loads(text) for key, text in self.session.get_modelmeta().custom_metadata_map.items()}
            if meta["env"] != "g1" or "mjcf" not in meta:
                raise SystemExit(f"{file!s}: this example needs a file of rlx export --onnx, for the built-in G1")
        self.meta = meta
        self.nothing = {port.name: np.zeros((0, port.shape[1]), np.float32) for port in self.session.get_inputs()}
        self.actor_parts = [part for group in meta["actor_groups"] for part in meta["observations"][group]]
        self.reset()

    def reset(self) -> None:
        """Begins an episode."""
        self.readings: deque[Reading] = deque(maxlen=1 + max(part["delay"] for part in self.actor_parts))
        self.last_action = np.zeros(len(self.meta["joint_names"]))
        self.steps = 0
        self.addresses: dict[mujoco.MjModel, tuple[Array, Array]] = {}

    def goal_prompt(self, model: mujoco.MjModel, data: mujoco.MjData) -> Array:
        """The prompt to reach the state in `data`."""
        reading = self.sense(model, data)
        if self.meta["legacy_angular_velocity"]:
            # The published weights know goals by the unscaled angular velocity in the world's frame.
            reading["angular_velocity"] = 4 * data.body("pelvis").xmat.reshape(3, 3) @ reading["angular_velocity"]
        code = self.compute("code", "encoder_obs", self.observation("encoder_groups", [reading]))
        return code * self.meta["prompt_length"] / np.linalg.norm(code) if self.meta["prompt_length"] else code

    def act(self, model: mujoco.MjModel, data: mujoco.MjData, prompt: Array) -> Array:
        """Sets the targets of the PD drives, and returns the action."""
        action = self.decide(model, data, prompt)
        data.ctrl[:] = self.targets()
        return action

    def decide(self, model: mujoco.MjModel, data: mujoco.MjData, prompt: Array) -> Array:
        """The next action. The history grows at every step, also while an action is kept."""
        reading = self.sense_on_board(model, data)
        if any(part["quantity"] not in reading for part in self.actor_parts):
            reading = self.sense(model, data)
        self.readings.appendleft(reading)
        if self.steps % self.meta.get("action_repeat", 1) == 0:
            row = np.r_[self.observation("actor_groups", self.readings), prompt]
            self.action = self.compute("action", "actor_obs", row)
        self.last_action = self.meta["action_scale"] * self.action
        self.steps += 1
        return self.action

    def targets(self) -> Array:
        """The angles that the last action asks for."""
        return self.meta["default_pose"] + self.last_action * np.array(self.meta["target_scale"])

    def compute(self, output: str, port: str, row: Array) -> Array:
        """Runs one half of the graph. The other gets no rows."""
        return self.session.run([output], self.nothing | {port: np.array([row], np.float32)})[0][0]

    def observation(self, groups: str, readings: Sequence[Reading]) -> Array:
        """`readings` has the newest first."""
        parts = [part for group in self.meta[groups] for part in self.meta["observations"][group]]
        return np.concatenate(
            [
                part["scale"] * np.ravel(readings[part["delay"]][part["quantity"]])
                if part["delay"] < len(readings)
                else np.zeros(part["size"])
                for part in parts
            ]
        )

    def places(self, model: mujoco.MjModel) -> tuple[Array, Array]:
        """Where the model's qpos and qvel have the pelvis, and then the joints in the order of `joint_names`."""
        if model not in self.addresses:
            root, joints = model.body("pelvis").jntadr[0], [model.joint(name).id for name in self.meta["joint_names"]]
            self.addresses[model] = (
                np.r_[model.jnt_qposadr[root] + np.arange(7), model.jnt_qposadr[joints]],
                np.r_[model.jnt_dofadr[root] + np.arange(6), model.jnt_dofadr[joints]],
            )
        return self.addresses[model]

    def foot_loads(self, model: mujoco.MjModel, data: mujoco.MjData) -> Array:
        """From the contact sensors of the last physics step, which read the force that a foot exerts."""
        forces = [-data.sensor(f"{link}/0").data[2] for link in self.meta["feet"]["links"]]
        return np.clip(np.array(forces) / (-model.opt.gravity[2] * model.body("pelvis").subtreemass[0]), 0, 1)

    def sag(self, model: mujoco.MjModel, data: mujoco.MjData) -> Array:
        """For each joint of an arm, the error at which its drive bears the arm's weight."""
        sag = np.zeros(len(self.meta["joint_names"]))
        for index in self.meta.get("limb_joints", []):
            joint = model.joint(self.meta["joint_names"][index]).id
            body = model.jnt_bodyid[joint]
            torque = np.cross(
                data.subtree_com[body] - data.xanchor[joint], model.body_subtreemass[body] * model.opt.gravity
            )
            sag[index] = -torque @ data.xaxis[joint] / self.meta["kp"][index]
        return sag

    def sense_on_board(self, model: mujoco.MjModel, data: mujoco.MjData) -> Reading:
        """What a real robot knows from its encoders, its IMU and its own computer."""
        positions, velocities = self.places(model)
        qpos, qvel = data.qpos[positions], data.qvel[velocities]
        w, x, y, z = qpos[3:7] / np.linalg.norm(qpos[3:7])
        phase = 2 * np.pi * self.meta.get("stride_rate", 0) * self.meta["control_period"] * self.steps
        return {
            "clock": [np.cos(phase), np.sin(phase)],
            "joint_angles": qpos[7:] - self.meta["default_pose"],
            "joint_velocities": qvel[6:],
            "gravity": [2 * (w * y - x * z), -2 * (w * x + y * z), 2 * (x * x + y * y) - 1],
            "angular_velocity": qvel[3:6],
            "last_action": self.last_action,
        }

    def sense(self, model: mujoco.MjModel, data: mujoco.MjData) -> Reading:
        """Every quantity, with those that only a simulator knows."""
        mujoco.mj_kinematics(model, data)
        mujoco.mj_comPos(model, data)
        mujoco.mj_comVel(model, data)
        links = [model.body(name).id for name in (*self.meta["link_names"], self.meta["head"]["link"])]
        positions, axes, motion = data.xpos[links], data.xmat[links].reshape(-1, 3, 3), np.zeros((len(links), 6))
        for link, row in zip(links, motion, strict=True):
            mujoco.mj_objectVelocity(model, data, mujoco.mjtObj.mjOBJ_XBODY, link, row, 0)
        spins, velocities = motion[:, :3], motion[:, 3:]
        head = axes[-1] @ self.meta["head"]["offset"]
        positions[-1] += head
        velocities[-1] += np.cross(spins[-1], head)
        yaw = np.arctan2(axes[0, 1, 0], axes[0, 0, 0])
        heading = np.array([[np.cos(yaw), -np.sin(yaw), 0], [np.sin(yaw), np.cos(yaw), 0], [0, 0, 1]])
        feet = [model.body(name).id for name in self.meta["feet"]["links"]]
        foot_axes, pelvis = data.xmat[feet].reshape(2, 3, 3), data.body("pelvis")
        soles = data.xpos[feet] + foot_axes @ self.meta["feet"]["offset"] - pelvis.subtree_com
        mujoco.mj_subtreeVel(model, data)
        ends = np.array([self.meta["feet"].get(end, [0, 0, 0]) for end in ("heel", "toe")])
        lowest = data.xpos[feet, 2] + (foot_axes[:, 2] @ ends.T).min(axis=1)
        on_board = self.sense_on_board(model, data)
        momentum = pelvis.subtree_angmom[2] / data.cinert[model.body_rootid == pelvis.id, 2].sum()
        return on_board | {
            "centroidal_velocity": [*(pelvis.subtree_linvel @ heading)[:2], momentum],
            "foot_offset": (data.xpos[feet[0]] - data.xpos[feet[1]]) @ heading[:, :2],
            "speed": np.linalg.norm(pelvis.subtree_linvel[:2]),
            "pitch": on_board["gravity"][0],
            "pd_targets": on_board["joint_angles"] + self.sag(model, data),
            "height": pelvis.xpos[2],
            "heading_velocity": velocities[0] @ heading,
            "heading_angular_velocity": spins[0] @ heading,
            "body_positions": (positions[1:] - positions[0]) @ heading,
            "body_axes": np.stack([axes[:, :, 0], axes[:, :, 2]], axis=1) @ heading,
            "body_velocities": velocities @ heading,
            "body_angular_velocities": spins @ heading,
            "sole_positions": soles @ heading,
            "sole_normals": foot_axes[:, :, 2] @ heading,
            "center_velocity": pelvis.subtree_linvel @ heading,
            "capture_offset": (self.meta["capture_seconds"] * pelvis.subtree_linvel - soles.mean(axis=0)) @ heading,
            "foot_lift": lowest[0] - lowest[1],
            "foot_load": self.foot_loads(model, data),
            "foot_heights": data.xpos[feet, 2],
        }


def saved_prompts(file: str, weights: str) -> Array:
    """One prompt for each step."""
    from safetensors import safe_open

    with safe_open(file, "numpy") as saved:
        header = json.loads(saved.metadata()["rlx_prompts"])
        if header["weights_hash"] != weights:
            raise SystemExit(f"{file} was made with other weights")
        parts = [(saved.get_tensor(f"{index}.vectors"), each["steps"]) for index, each in enumerate(header["prompts"])]
    return np.vstack([np.broadcast_to(vectors, (steps, vectors.shape[1])) for vectors, steps in parts])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", help="from rlx export")
    parser.add_argument("--prompts", metavar="FILE", help="plays these, in place of the goal")
    parser.add_argument("--steps", type=int, default=250, help="how long the goal is held, at 50 Hz")
    parser.add_argument("--actions", metavar="FILE", help="saves the actions, as .npy")
    arguments = parser.parse_args()

    controller = Controller(arguments.file)
    model = mujoco.MjModel.from_xml_string(controller.meta["mjcf"])
    data = mujoco.MjData(model)
    data.qpos[:] = controller.meta["start_qpos"]
    prompts, actions = [controller.goal_prompt(model, data)] * arguments.steps, []
    if arguments.prompts:
        prompts = list(saved_prompts(arguments.prompts, controller.meta["weights_hash"]))
    for prompt in prompts:
        actions.append(controller.act(model, data, prompt))
        mujoco.mj_step(model, data, controller.meta["substeps"])
    print(f"After {data.time:.1f} s the pelvis is at a height of {data.qpos[2]:.2f} m.")
    if arguments.actions:
        np.save(arguments.actions, actions)


if __name__ == "__main__":
    main()
