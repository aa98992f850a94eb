"""Domain randomisation: robots that differ, joints whose zero is off, late actions and pushes."""

import numpy as np

import rlx
from rlx_legged.robot import CONTROL_PERIOD, Robot
from rlx_legged.settings import TaskSettings
from rlx_world import Pusher, Simulator, draw_parameters
from rlx_world import settings as world


class Disturbances:
    """Without `randomize` there are none.

    Attributes:
        joint_offsets: The error of each joint's zero in this episode.
        delays: The physics steps by which each robot's actions are late, if any are.
    """

    def __init__(self, simulator: Simulator, robot: Robot, settings: TaskSettings, rng: np.random.Generator) -> None:
        ranges, pushes = (settings.randomization, settings.pushes) if settings.randomize else (None, None)
        self._robot, self._ranges, self._rng, self._all = robot, ranges, rng, np.arange(simulator.num_envs)
        self.joint_offsets = np.zeros((simulator.num_envs, robot.joints))
        self.delays = np.zeros(simulator.num_envs, np.int64) if ranges and ranges.action_delay > 0 else None
        if ranges:
            varied = world.Randomization(
                mass=ranges.mass, friction=ranges.friction, center_of_mass=ranges.center_of_mass
            )
            model = simulator.model
            parameters = draw_parameters(model, varied, self._uniform, self._all, [model.body(robot.heaviest).id])
            # Only contacts with the floor vary, and the pairs that are left are between the robot's own parts.
            parameters.pop("pair_friction", None)
            simulator.set_parameters(parameters)
        self._pusher = Pusher(simulator, pushes, self._uniform, CONTROL_PERIOD)
        self._pusher.schedule(self._all)

    def before_step(self) -> None:
        self._pusher.before_step(self._all)

    def begin_episodes(self, worlds: rlx.Array) -> None:
        if ranges := self._ranges:
            self.joint_offsets[worlds] = self._uniform(
                worlds, self._robot.joints, -ranges.joint_offset, ranges.joint_offset
            )
            if self.delays is not None:
                longest = round(ranges.action_delay / self._robot.timestep)
                self.delays[worlds] = self._rng.integers(longest, size=len(worlds), endpoint=True)

    def state_dict(self) -> rlx.State:
        state = {"joint_offset": self.joint_offsets, "steps_to_push": self._pusher.waits}
        return state if self.delays is None else state | {"delays": self.delays}

    def load_state_dict(self, state: rlx.State) -> None:
        self.joint_offsets[:], self._pusher.waits[:] = state["joint_offset"], state["steps_to_push"]
        if self.delays is not None:
            # The delay may have been switched on for this resume.
            self.delays[:] = state.get("delays", 0)

    def _uniform(self, rows: rlx.Array, count: int, low: float, high: float) -> rlx.Array:
        return self._rng.uniform(low, high, (len(rows), count))
