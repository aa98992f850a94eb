"""A robot without physics, whose scores can be worked out by hand, and an agent whose prompt is its action."""

import numpy as np
from gymnasium import spaces

import rlx
import rlx_protocols
from tests.plugins.prompts.homing import Homing

STANDING = np.array([0, 0, 0, 0, 0, 0, 1], np.float32)
"""x, y and heading; the velocity ahead, to the left and of turning; and the height."""
SPEEDS = np.linspace(-1, 1, 21)


def clip(speeds, heights):
    states = np.tile(STANDING, (len(heights), 1))
    states[:, 3], states[:, 6] = speeds, heights
    return states


CLIPS = {
    "walk": clip(0.5, np.ones(21)),
    "run": clip(2, np.ones(21)),
    "rise": clip(0, np.linspace(0.2, 1, 21)),
    "lie": clip(0, np.full(21, 0.2)),
}


class GliderSettings(rlx.EnvSettings):
    drag: float = 0
    """Taken off the speed ahead."""
    lift: float = 0.05
    """The most that the height can grow in a step."""
    effort: float = 0
    """The weight of the penalty, which is the squared speed that the action asks for."""


class Glider(rlx.Env):
    """An action is the velocity and the height to have."""

    Settings = GliderSettings

    @classmethod
    def plan(cls, settings):
        return rlx.EnvSpec(
            num_envs=settings.num_envs,
            observation_space=spaces.Dict(gait=spaces.Box(-np.inf, np.inf, (4,), np.float32)),
            action_space=spaces.Box(-1, 1, (4,), np.float32),
            task_steps=50,
            control_period=0.1,
            aux_terms={"effort": -settings.effort},
            physics_size=7,
            demonstration_groups=("gait",),
        )

    def __init__(self, settings, context):
        super().__init__(settings, context)
        self.settings, self.seed = settings, context.seed

    def reset(self):
        return self.start_from(self.task_starts())

    def start_from(self, physics):
        self.states = physics.copy()
        return self.observe_physics(physics)

    def step(self, action):
        states = self.states.copy()
        states[:, 3:6] = action[:, :3] - (self.settings.drag, 0, 0)
        states[:, 6] = np.minimum(action[:, 3], states[:, 6] + self.settings.lift)
        moved = 0.1 * (states[:, 3] + 1j * states[:, 4]) * np.exp(1j * states[:, 2])
        states[:, :3] += np.column_stack([moved.real, moved.imag, 0.1 * states[:, 5]])
        obs, never = self.start_from(states), np.zeros(len(states), bool)
        info = {"physics": states, "aux": action[:, :1] ** 2}
        return rlx.Step(obs=obs, next_obs=obs, reward=never * 0.0, terminated=never, truncated=never, info=info)

    def observe_physics(self, physics):
        return {"gait": physics[:, 3:]}

    def pose(self, physics):
        return physics[:, 3:]

    def task_starts(self):
        return np.tile(STANDING, (self.spec.num_envs, 1))

    def floor_starts(self):
        return {"back": clip(0, [0.22])[0], "front": clip(0, [0.02])[0]}

    def demonstrations(self, source=None):
        return [rlx_protocols.Demonstration(name=name, obs={"gait": x[:, 3:]}, physics=x) for name, x in CLIPS.items()]

    def left_out_clips(self):
        return 3

    def upright(self, physics, reference):
        return np.abs(physics[:, 6] - reference[:, 6]) < 0.25

    def heading_velocity(self, physics):
        return physics[:, 3:6]

    def relative_height(self, physics):
        return physics[:, 6]

    def base_pose(self, physics):
        return physics[:, [0, 1, 6, 2]]

    def link_positions(self, physics, links=None):
        """A base, and a foot on the floor that is 1 m ahead of it."""
        x, y, height, heading = self.base_pose(physics).T
        named = {"base": [x, y, height], "foot": [x + np.cos(heading), y + np.sin(heading), 0 * x]}
        return np.array([named[link] for link in links or named]).transpose(2, 0, 1)

    def reward_tasks(self):
        return ["crouch-0.9"]

    def rewards(self, tasks, physics):
        return np.array([1 - np.abs(physics[:, 6] - self.task_targets(task)["height"]) for task in tasks])

    def task_targets(self, task):
        return {"height": float(task.removeprefix("crouch-"))}


class Obeying(rlx_protocols.PromptedActor):
    def __init__(self, num_envs):
        self.prompt = np.zeros((num_envs, 4), np.float32)

    def act(self, obs):
        return rlx.Decision(self.prompt)


class Obedient(Homing):
    """A reward's prompt is its best state."""

    def actor(self, num_envs):
        return Obeying(num_envs)

    def goal_prompts(self, goals):
        return goals["gait"]

    def tracking_prompts(self, frames, window, decay=1.0):
        return frames["gait"][1:]

    def reward_prompts(self, obs, rewards, weighted=True):
        return obs["gait"][rewards.argmax(axis=1)]


class OnASphere(Obedient):
    """Its velocities have the length 1."""

    def project_prompts(self, prompts):
        return np.column_stack([prompts[:, :3] / np.linalg.norm(prompts[:, :3], axis=1, keepdims=True), prompts[:, 3]])


def gliding(folder, *overrides, agent="Obedient"):
    """It has visited velocities from -1 to 1, at the heights 0.8 and 1."""
    states = np.stack(np.meshgrid(0, 0, 0, SPEEDS, SPEEDS, SPEEDS, [0.8, 1]), axis=-1).reshape(-1, 7)
    recipe = {"env": {"type": f"{__name__}:Glider"}, "agent": {"type": f"{__name__}:{agent}"}}
    weights = {"weights": {"gain": np.ones(1, np.float32)}, "states": states.astype(np.float32)}
    return rlx.store(recipe, weights, overrides, folder / "run")
