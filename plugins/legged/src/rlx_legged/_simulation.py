"""Many robots on the ground, under PD control and domain randomisation."""

import mujoco
import numpy as np

import rlx
from rlx_legged._robot import CONTROL_PERIOD, Robot
from rlx_legged._terrain import REACH, depth_in_ground, ground_height
from rlx_legged.settings import TaskSettings
from rlx_world import Pusher, Randomization, Simulator, draw_parameters

# Far above any real motion, and far below the speed at which MuJoCo gives up.
_DIVERGED_SPEED = 1000.0
# The physics may diverge in this share of the steps, and this many times more.
_DIVERGED_SHARE, _DIVERGED_EXCESS = 0.002, 100
_SOFT_CONTACT = 0.005
"""Metres by which a foot that bears weight sinks in."""


class Simulation:
    """In the physics states that it takes and gives, the base's height is measured from the ground under it.

    Attributes:
        joint_offsets: The error of each joint's zero in this episode.
    """

    def __init__(self, model: mujoco.MjModel, robot: Robot, settings: TaskSettings, rng: np.random.Generator) -> None:
        self._robot, self._terrain, self._rng = robot, settings.terrain, rng
        self._is_flat, self._scratch = settings.terrain.kind == "flat", mujoco.MjData(model)
        self._all, self._excess_divergences = np.arange(settings.num_envs), 0.0
        self.simulator = Simulator(model, settings.num_envs, settings.threads)
        self.joint_offsets = np.zeros((settings.num_envs, robot.joints))
        self._ranges = ranges = settings.randomization if settings.randomize else None
        # The physics steps by which each robot's actions are late.
        self._delays = np.zeros(settings.num_envs, np.int64) if ranges and ranges.action_delay else None
        if ranges:
            varied = Randomization(mass=ranges.mass, friction=ranges.friction, center_of_mass=ranges.center_of_mass)
            parameters = draw_parameters(model, varied, self._uniform, self._all, [model.body(robot.heaviest).id])
            # Only contacts with the floor vary, and the pairs that are left are between the robot's own parts.
            parameters.pop("pair_friction", None)
            self.simulator.set_parameters(parameters)
        self._pusher = Pusher(self.simulator, settings.pushes if ranges else None, self._uniform, CONTROL_PERIOD)
        self._pusher.schedule(self._all)

    def arrays(self) -> dict[str, rlx.Array]:
        """What changes besides the simulator."""
        arrays = {"joint_offset": self.joint_offsets, "steps_to_push": self._pusher.waits}
        return arrays if self._delays is None else arrays | {"delays": self._delays}

    def physics(self) -> rlx.Array:
        physics = np.concatenate([self.simulator.qpos, self.simulator.qvel], axis=1)
        if not self._is_flat:
            physics[:, 2] -= ground_height(self._terrain, physics)
        return physics

    def scattered(self, physics: rlx.Array) -> rlx.Array:
        """The states in random places and headings if the ground is not flat, so that training meets all of it."""
        if not self._is_flat:
            physics[:, :2] = self._rng.uniform(-REACH / 3, REACH / 3, (len(physics), 2))
            for state, yaw in zip(physics, self._rng.uniform(-np.pi, np.pi, len(physics)), strict=True):
                turn, velocity = np.array([np.cos(yaw / 2), 0, 0, np.sin(yaw / 2)]), state[self._robot.velocity]
                mujoco.mju_mulQuat(state[3:7], turn, state[3:7].copy())
                mujoco.mju_rotVecQuat(velocity, velocity.copy(), turn)
        return physics

    def start(self, worlds: rlx.Array, physics: rlx.Array) -> rlx.Array:
        """Begins episodes in these states. Gives them back, raised where a robot would be inside uneven ground."""
        physics = physics.astype(np.float64)
        if not self._is_flat:
            for state, ground in zip(physics, ground_height(self._terrain, physics), strict=True):
                state[2] = self._clear_height(state, ground) - ground
        self._write(worlds, physics)
        if ranges := self._ranges:
            error = ranges.joint_offset
            self.joint_offsets[worlds] = self._uniform(worlds, self._robot.joints, -error, error)
        if ranges and self._delays is not None:
            longest = round(ranges.action_delay / self._robot.timestep)
            self._delays[worlds] = self._rng.integers(longest, size=len(worlds), endpoint=True)
            # Until the first action arrives, the drives hold the starting pose.
            self.simulator.ctrl[worlds] = physics[:, self._robot.angles]
        return physics

    def step(self, targets: rlx.Array) -> rlx.Array:
        """Runs one control step. Worlds that diverge go back to their last state, and are flagged."""
        self._pusher.before_step(self._all)
        before, simulator, substeps = self.physics(), self.simulator, self._robot.substeps
        if (delays := self._delays) is None:
            simulator.ctrl[:] = targets
            diverged = simulator.step(substeps)
        else:
            diverged = np.zeros(len(targets), bool)
            for substep in range(substeps):
                simulator.ctrl[delays == substep] = targets[delays == substep]
                diverged |= simulator.step(stage="velocity" if substep == substeps - 1 else "none")
            simulator.ctrl[:] = targets
        diverged |= (np.abs(simulator.qvel) > _DIVERGED_SPEED).any(axis=1)
        self._excess_divergences = max(self._excess_divergences + diverged.sum() - _DIVERGED_SHARE * len(targets), 0)
        if self._excess_divergences > _DIVERGED_EXCESS:
            raise rlx.RunError(
                f"the physics diverges in more than {_DIVERGED_SHARE:.1%} of the steps, so nothing can be learned. "
                f"A physics step of {1000 * self._robot.timestep:g} ms is too long for the model's stiff or light "
                "parts, or env.pushes or env.payload is too violent. In env `legged`, raise env.substeps or "
                "env.robot.armature"
            )
        if diverged.any():
            self._write(np.flatnonzero(diverged), before[diverged])
        return diverged

    def _uniform(self, rows: rlx.Array, count: int, low: float, high: float) -> rlx.Array:
        return self._rng.uniform(low, high, (len(rows), count))

    def _write(self, worlds: rlx.Array, physics: rlx.Array) -> None:
        simulator = self.simulator
        simulator.reset(worlds)
        simulator.qpos[worlds], simulator.qvel[worlds] = np.hsplit(physics, [self._robot.qpos_size])
        if not self._is_flat:
            simulator.qpos[worlds, 2] += ground_height(self._terrain, physics)
        simulator.forward(worlds)

    def _clear_height(self, state: rlx.Array, ground: float) -> float:
        qpos = self._scratch.qpos
        qpos[:] = state[: len(qpos)]
        qpos[2] += ground
        # The way out of a contact need not be straight up, so this may take several tries.
        while (depth := depth_in_ground(self.simulator.model, self._scratch)) > _SOFT_CONTACT:
            qpos[2] += depth
        return float(qpos[2])
