"""Drives a legged robot from a file of `rlx export`. It needs mujoco, numpy and onnxruntime, and no rlx.

    python controller.py policy.onnx                              # the goal is to stay standing
    python controller.py policy.onnx --prompts walk.safetensors   # from rlx prompt --save; needs safetensors

On a real robot, keep `Controller` and replace `Sensors`. docs/export.md of rlx defines the metadata.
"""

import argparse
import copy
import json
import os
from collections import deque
from collections.abc import Sequence
from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray

# ONNX Runtime reports its use over the network unless this is set before it loads.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import onnxruntime

Array = NDArray[Any]
Reading = dict[str, Any]
"""Quantities by name."""


def open_session(file: str | os.PathLike[str] | bytes) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])


class Controller:
    """The policy of one robot. `meta` is the YAML of `rlx export --deploy`; a file of `--onnx` holds its own."""

    def __init__(self, file: str | os.PathLike[str] | bytes, meta: dict[str, Any] | None = None) -> None:
        self.session = open_session(file)
        own = self.session.get_modelmeta().custom_metadata_map
        self.meta = meta or {key: json.loads(text) for key, text in own.items()}
        self._no_rows = {port.name: np.zeros((0, port.shape[1]), np.float32) for port in self.session.get_inputs()}
        self.reset()

    def reset(self) -> None:
        """Begins an episode."""
        self._history: deque[Reading] = deque(maxlen=1 + max(part["delay"] for part in self.parts("actor_groups")))
        self._steps, self.action = 0, np.zeros(len(self.meta["joint_names"]))

    def act(self, reading: Reading, prompt: Array) -> Array:
        """The joints' target angles. Call it at every control step, also while an action is repeated."""
        meta = self.meta
        phase = 2 * np.pi * meta["stride_rate"] * meta["control_period"] * self._steps
        own = {"clock": [np.cos(phase), np.sin(phase)], "last_action": meta["action_scale"] * self.action}
        self._history.appendleft(reading | own)
        if self._steps % meta["action_repeat"] == 0:
            row = np.r_[self._observation("actor_groups", self._history), prompt]
            self.action = self._compute("actor_obs", row, "action")
        self._steps += 1
        return meta["default_pose"] + meta["action_scale"] * self.action * meta["target_scale"]

    def goal_prompt(self, reading: Reading) -> Array:
        """The prompt to reach the state of this reading. It needs a file of `--onnx`."""
        if self.meta.get("legacy_angular_velocity"):
            # The published weights encode the unscaled angular velocity in the world's frame.
            reading = reading | {"angular_velocity": 4 * reading["world_angular_velocity"]}
        code = self._compute("encoder_obs", self._observation("encoder_groups", [reading]), "code")
        return code * self.meta["prompt_length"] / np.linalg.norm(code) if self.meta["prompt_length"] else code

    def parts(self, groups: str) -> list[dict[str, Any]]:
        """Those of `actor_groups` or `encoder_groups`, in the order of the input's columns."""
        return [part for group in self.meta[groups] for part in self.meta["observations"][group]]

    def _observation(self, groups: str, newest_first: Sequence[Reading]) -> Array:
        columns = [
            part["scale"] * np.ravel(newest_first[part["delay"]][part["quantity"]])
            if part["delay"] < len(newest_first)
            else np.zeros(part["size"])
            for part in self.parts(groups)
        ]
        return np.concatenate(columns)

    def _compute(self, port: str, row: Array, output: str) -> Array:
        return self.session.run([output], self._no_rows | {port: np.array([row], np.float32)})[0][0]


class Sensors:
    """Reads a robot in MuJoCo. Joints and links are found by name, so the model may have them in any order."""

    def __init__(self, model: mujoco.MjModel, data: mujoco.MjData, meta: dict[str, Any]) -> None:
        self._model, self._data, self._meta = model, data, meta
        self._base = data.body(meta["link_names"][0])
        joints = [model.joint(name).id for name in meta["joint_names"]]
        self.angles, self.rates = model.jnt_qposadr[joints], model.jnt_dofadr[joints]
        """Where qpos and qvel have the driven joints."""
        self.root = data.joint(model.body_jntadr[self._base.id])
        """The base's free joint."""
        # Rays select geoms by group, so a copy of the model has the ground in a group of its own.
        self._ground = copy.copy(model)
        self._ground.geom_group[:] = model.body_weldid[model.geom_bodyid] != 0

    def on_board(self) -> Reading:
        """What a real robot's encoders and IMU give."""
        w, x, y, z = self.root.qpos[3:] / np.linalg.norm(self.root.qpos[3:])
        return {
            "joint_angles": self._data.qpos[self.angles] - self._meta["default_pose"],
            "joint_velocities": self._data.qvel[self.rates],
            "gravity": np.array([2 * (w * y - x * z), -2 * (w * x + y * z), 2 * (x * x + y * y) - 1]),
            "angular_velocity": self.root.qvel[3:].copy(),
        }

    def ground_height(self) -> float:
        """Of the ground straight below the base, or 0 if there is none."""
        mujoco.mj_kinematics(self._model, self._data)
        only_ground = np.array([1, 0, 0, 0, 0, 0], np.uint8)
        distance = mujoco.mj_ray(self._ground, self._data, self._base.xpos, (0, 0, -1), only_ground, True, -1, None)
        return self._base.xpos[2] - distance if distance >= 0 else 0.0

    def everything(self) -> Reading:
        """With what only a simulator knows."""
        model, data, base, reading = self._model, self._data, self._base, self.on_board()
        ground = self.ground_height()
        for compute in (mujoco.mj_comPos, mujoco.mj_comVel, mujoco.mj_subtreeVel):
            compute(model, data)
        yaw = np.arctan2(base.xmat[3], base.xmat[0])
        heading = np.array([[np.cos(yaw), -np.sin(yaw), 0], [np.sin(yaw), np.cos(yaw), 0], [0, 0, 1]])
        turn_rate = base.subtree_angmom[2] / data.cinert[model.body_rootid == base.id, 2].sum()
        return reading | {
            "height": base.xpos[2] - ground,
            "pitch": reading["gravity"][0],
            "speed": np.linalg.norm(base.subtree_linvel[:2]),
            "center_velocity": base.subtree_linvel @ heading,
            "centroidal_velocity": [*(base.subtree_linvel @ heading)[:2], turn_rate],
            "pd_targets": reading["joint_angles"] + self._gravity_compensation(),
            **self._bodies(heading),
            **self._feet(heading, ground),
        }

    def _bodies(self, heading: Array) -> Reading:
        data, head = self._data, self._meta.get("head")
        links = [data.body(name).id for name in self._meta["link_names"] + ([head["link"]] if head else [])]
        positions, axes, spins = data.xpos[links], data.xmat[links].reshape(-1, 3, 3), data.cvel[links, :3]
        if head:
            positions[-1] += axes[-1] @ head["offset"]
        velocities = data.cvel[links, 3:] + np.cross(spins, positions - self._base.subtree_com)
        return {
            "world_angular_velocity": spins[0],
            "heading_velocity": velocities[0] @ heading,
            "heading_angular_velocity": spins[0] @ heading,
            "body_positions": (positions[1:] - positions[0]) @ heading,
            "body_axes": np.stack([axes[:, :, 0], axes[:, :, 2]], axis=1) @ heading,
            "body_velocities": velocities @ heading,
            "body_angular_velocities": spins @ heading,
        }

    def _feet(self, heading: Array, ground: float) -> Reading:
        data, base, feet = self._data, self._base, self._meta["feet"]
        ids = [data.body(name).id for name in feet["links"]]
        places, axes = data.xpos[ids] - base.subtree_com, data.xmat[ids].reshape(-1, 3, 3)
        soles, heights = places + axes @ feet["offset"], data.xpos[ids, 2] - ground
        lowest = heights + np.minimum(axes[:, 2] @ feet["heel"], axes[:, 2] @ feet["toe"])
        loads = np.array([self._foot_load(name.removesuffix("/sole")) for name in feet["links"]])
        # The feet step in two sets. A robot that hops has only the first.
        first = np.isin(range(len(ids)), feet["first"])
        second_lowest, second_place = (0, 0) if first.all() else (lowest[~first].min(), places[~first].mean(axis=0))
        return {
            "sole_positions": soles @ heading,
            "sole_normals": axes[:, :, 2] @ heading,
            "capture_offset": (self._meta["capture_seconds"] * base.subtree_linvel - soles.mean(axis=0)) @ heading,
            "foot_heights": heights,
            "foot_offset": (places[first].mean(axis=0) - second_place) @ heading[:, :2],
            "foot_lift": lowest[first].min() - second_lowest,
            "foot_load": np.clip([loads[first].sum(), loads[~first].sum()], 0, 1),
        }

    def _foot_load(self, link: str) -> float:
        """As a share of the robot's weight. The contact sensors LINK/N read the force that the foot exerts."""
        sensors = map(self._data.sensor, range(self._model.nsensor))
        force = sum(sensor.data[2] for sensor in sensors if sensor.name.startswith(f"{link}/"))
        return force / (self._model.body_subtreemass[self._base.id] * (self._model.opt.gravity[2] or np.inf))

    def _gravity_compensation(self) -> Array:
        """For each joint of an arm, the error at which its actuator bears the arm's weight."""
        model, data, arms = self._model, self._data, self._meta["limb_joints"]
        joints = model.dof_jntid[self.rates[arms]]
        bodies, errors = model.jnt_bodyid[joints], np.zeros(len(self.rates))
        torques = np.cross(data.subtree_com[bodies] - data.xanchor[joints], model.opt.gravity) * data.xaxis[joints]
        errors[arms] = -model.body_subtreemass[bodies] * torques.sum(axis=1)
        return errors / np.maximum(self._meta["kp"], 1e-9)


def saved_prompts(file: str, weights_hash: str) -> Array:
    """One prompt for each step."""
    from safetensors import safe_open

    with safe_open(file, "numpy") as saved:
        header = json.loads(saved.metadata()["rlx_prompts"])
        if header["weights_hash"] != weights_hash:
            raise SystemExit(f"{file} was made with other weights")
        parts = [(saved.get_tensor(f"{index}.vectors"), each["steps"]) for index, each in enumerate(header["prompts"])]
    return np.vstack([np.broadcast_to(vectors, (steps, vectors.shape[1])) for vectors, steps in parts])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", help="from rlx export --onnx")
    parser.add_argument("--prompts", metavar="FILE", help="plays these, in place of the goal")
    parser.add_argument("--steps", type=int, default=250, help="how long the goal is held, at 50 Hz")
    parser.add_argument("--actions", metavar="FILE", help="saves the actions, as .npy")
    arguments = parser.parse_args()
    if not {"mjcf", "feet"} <= open_session(arguments.file).get_modelmeta().custom_metadata_map.keys():
        raise SystemExit(f"{arguments.file} is not a file of rlx export --onnx that holds the model of a legged robot")

    controller, actions = Controller(arguments.file), []
    model = mujoco.MjModel.from_xml_string(controller.meta["mjcf"])
    data = mujoco.MjData(model)
    data.qpos[:], sensors = controller.meta["start_qpos"], Sensors(model, data, controller.meta)
    prompts = [controller.goal_prompt(sensors.everything())] * arguments.steps
    for prompt in saved_prompts(arguments.prompts, controller.meta["weights_hash"]) if arguments.prompts else prompts:
        data.ctrl[:] = controller.act(sensors.everything(), prompt)
        actions.append(controller.action)
        mujoco.mj_step(model, data, controller.meta["substeps"])
    print(f"After {data.time:.1f} s the base is at a height of {data.qpos[2]:.2f} m.")
    if arguments.actions:
        np.save(arguments.actions, actions)


if __name__ == "__main__":
    main()
