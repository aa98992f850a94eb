"""A point mass in a square yard, with a block in the middle that it can pass to the north or to the south."""

from functools import cached_property

import mujoco
import numpy as np

import rlx
from rlx_motions import Clips
from rlx_world._classic import BLUE, GREY, ORANGE, add_motor
from rlx_world._pictures import Camera
from rlx_world._simulator import Simulator
from rlx_world._streams import Streams
from rlx_world._task import Task
from rlx_world.settings import MazeSettings

YARD, BLOCK, RADIUS = 1.0, 0.4, 0.05
"""Half the side of the yard, half that of the block, and the radius of the mass."""
PUDDLE = (0.3, 0.7)
"""A puddle lies against the block on each route, up to this |x| and this |y|."""
_FORCE = 4.0
_DAMPING = 4.0
_BOX = mujoco.mjtGeom.mjGEOM_BOX
_CLIPS_EACH_WAY, _CLIP_SECONDS = 8, 4.0


class Maze(Task):
    Settings = MazeSettings
    settings: MazeSettings
    start = "west"
    aux_terms = (("puddle", -1.0), ("effort", -0.01))

    def build_spec(self, source: None) -> mujoco.MjSpec:
        spec = mujoco.MjSpec()
        spec.visual.headlight.ambient = [0.4, 0.4, 0.4]
        spec.default.geom.condim = 1
        yard, paint = spec.worldbody, {"type": _BOX, "contype": 0, "conaffinity": 0}
        yard.add_geom(size=[YARD, YARD, 0.01], pos=[0, 0, -0.08], rgba=[0.9, 0.88, 0.82, 1], **paint)
        yard.add_geom(size=[*PUDDLE, 0.01], pos=[0, 0, -0.07], rgba=ORANGE, **paint)
        yard.add_geom(type=_BOX, size=[BLOCK, BLOCK, 0.1], rgba=GREY)
        for x, y in ((1, 0), (-1, 0), (0, 1), (0, -1)):
            size = [0.1 if x else YARD + 0.2, 0.1 if y else YARD + 0.2, 0.1]
            yard.add_geom(type=_BOX, size=size, pos=[x * (YARD + 0.1), y * (YARD + 0.1), 0], rgba=GREY)
        mass = yard.add_body(name="mass")
        mass.add_geom(size=[RADIUS, 0, 0], mass=1, rgba=BLUE)
        for name, axis in (("x", [1, 0, 0]), ("y", [0, 1, 0])):
            mass.add_joint(name=name, type=mujoco.mjtJoint.mjJNT_SLIDE, axis=axis, damping=_DAMPING)
            add_motor(spec, name, _FORCE)
        spec.add_key(name="west", qpos=[-0.7, 0])
        return spec

    def place(self, simulator: Simulator, rows: rlx.Array, streams: Streams) -> None:
        if self.settings.start == "anywhere":
            # The free floor is four equal rectangles, each a quarter turn from the last.
            inner, outer = BLOCK + RADIUS, YARD - RADIUS
            quarter, across, along = streams.uniform(rows, 3, 0, 1).T
            point = inner + across * (outer - inner) + 1j * (along * (inner + outer) - inner)
            point *= 1j ** np.floor(4 * quarter)
            simulator.qpos[rows] = np.column_stack([point.real, point.imag])

    def own_groups(self, obs: rlx.Array) -> dict[str, rlx.Array]:
        if not self.settings.waves:
            return super().own_groups(obs)
        phases = np.concatenate([k * np.pi / 2 * obs[:, :2] for k in range(1, self.settings.waves + 1)], axis=1)
        return {"state": obs, "waves": np.concatenate([np.sin(phases), np.cos(phases)], axis=1)}

    def camera(self) -> Camera:
        return Camera(follow="world", distance=3.1, azimuth=90, elevation=-90)

    def aux(self, qpos: rlx.Array, action: rlx.Array) -> rlx.Array:
        wet = (np.abs(qpos) < PUDDLE).all(axis=1)
        return np.column_stack([wet, np.square(np.clip(action, -1, 1)).sum(axis=1)]).astype(np.float32)

    @cached_property
    def clips(self) -> Clips:
        """A script drives from one side of the block to the other, always by the north, and stops there."""
        names = [f"{way}_{index}" for way in ("eastward", "westward") for index in range(_CLIPS_EACH_WAY)]
        # Start, the two ends of the northern passage, and goal. They are the same for every seed.
        low = [[-0.85, -0.4], [-0.6, 0.55], [0.5, 0.55], [0.6, -0.4]]
        high = [[-0.6, 0.4], [-0.5, 0.8], [0.6, 0.8], [0.85, 0.4]]
        streams, rows = Streams(len(names)), np.arange(len(names))
        streams.seed(rows, 0)
        waypoints = low + streams.uniform(rows, 8, 0, 1).reshape(-1, 4, 2) * np.subtract(high, low)
        waypoints[_CLIPS_EACH_WAY:, :, 0] *= -1
        simulator = Simulator(self.model, len(names), threads=1)
        simulator.qpos[:] = waypoints[:, 0]
        heading_for, states = np.ones(len(names), int), []
        for _ in range(max(1, round(_CLIP_SECONDS / self.control_period)) + 1):
            states.append(np.concatenate([simulator.qpos, simulator.qvel], axis=1, dtype=np.float32))
            near = np.linalg.norm(waypoints[rows, heading_for] - simulator.qpos, axis=1) < 0.2
            heading_for = np.minimum(heading_for + near, 3)
            offset = waypoints[rows, heading_for] - simulator.qpos
            velocity = 0.9 * offset / np.maximum(np.linalg.norm(offset, axis=1, keepdims=True), 0.2)
            simulator.ctrl[:] = _DAMPING * (2 * velocity - simulator.qvel)
            simulator.step(self.settings.frame_skip, stage="none")
        return Clips.join(dict(zip(names, np.stack(states, axis=1), strict=True)))
