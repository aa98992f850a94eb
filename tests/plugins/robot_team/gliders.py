"""A made-up walker whose prompt is a velocity, and whose robots glide at it, so that results can be found by hand.

A physics state is a position, a quaternion, a forward, leftward and turning speed, and one joint angle.
"""

import itertools
from types import SimpleNamespace

import mujoco
import numpy as np

import rlx
from rlx_protocols import PromptedActor

STANDING = np.array([0, 0, 1, 1, 0, 0, 0, 0, 0, 0, 0], float)
GRID = list(itertools.product([-0.3, 0, 0.8 / 3, 1.6 / 3, 0.8], [-0.3, 0, 0.3], [-1, 0, 1]))
TETRAHEDRON = """
<mujoco>
  <asset><mesh name="body" vertex="-.4 -.4 -.3  .4 -.4 -.3  0 .4 -.3  0 0 .6"/></asset>
  <worldbody><body><freejoint/><geom type="mesh" mesh="body" rgba="1 1 1 1"/></body></worldbody>
</mujoco>
"""


class Gliders:
    """It is the run, its agent and its env at once. In each step a velocity closes `gain` of its gap to the prompt."""

    def __init__(self, folder):
        (folder / "checkpoint.json").write_text("{}")
        self.checkpoint, self.agent, self.recipe = (
            folder,
            self,
            {"env": {"type": ""}, "agent": {"type": ""}, "train": {}},
        )
        self.env_spec = SimpleNamespace(legged=True, control_period=0.25, memory_bytes=0)
        self.simulator = SimpleNamespace(model=mujoco.MjModel.from_xml_string(TETRAHEDRON))
        self.gain, self.noise, self.height, self.diverges = 1, (0, 0, 0), 1, False
        self.rng, self.states = np.random.default_rng(0), np.tile(STANDING, (len(GRID), 1))
        self.states[:, 7:10] = GRID

    def visited_states(self):
        return self.states

    def reward_prompts(self, obs, rewards):
        """The velocity of the best state."""
        return obs["state"][rewards.argmax(axis=1), 7:10]

    def actor(self, num_envs):
        return Obeying()

    def make_env(self, seed, num_envs):
        return self

    def task_starts(self):
        return STANDING[None]

    def start_from(self, physics):
        self.physics = physics
        return {}

    def step(self, action):
        self.action, physics = action, self.physics.copy()
        physics[:, 7:10] += self.gain * (action + self.rng.normal(0, self.noise, action.shape) - physics[:, 7:10])
        heading = 2 * np.arctan2(physics[:, 6], physics[:, 3])
        move = 0.25 * physics[:, 7:9] @ (1, 1j) * np.exp(1j * heading)
        physics[:, 0], physics[:, 1], physics[:, 2] = physics[:, 0] + move.real, physics[:, 1] + move.imag, self.height
        half = (heading + 0.25 * physics[:, 9]) / 2
        physics[:, 3], physics[:, 6], self.physics = np.cos(half), np.sin(half), physics
        return SimpleNamespace(obs={}, ended=np.broadcast_to(self.diverges, len(action)), info={"physics": physics})

    def observe_physics(self, physics):
        return {"state": physics}

    def heading_velocity(self, physics):
        return physics[:, 7:10]

    def relative_height(self, physics):
        return physics[:, 2]

    def pose(self, physics):
        return physics[:, 10:]

    def close(self):
        pass

    # The protocols ask for these, and a team never calls them.
    upright = goal_prompts = tracking_prompts = NotImplemented


class Obeying(PromptedActor):
    def act(self, obs):
        return rlx.Decision(self.prompt)
