"""An env and an agent whose scores can be worked out by hand: the prompt is a point, and the agent heads for it."""

from dataclasses import replace

import numpy as np

import rlx
from rlx_protocols import PromptedActor
from tests.plugins.fb.point import Point, PointSettings

TASKS = {
    "east": lambda physics: physics[:, 0] > 0.5,
    "north": lambda physics: physics[:, 1] > 0.5,
    "east-0.25": lambda physics: physics[:, 0] > 0.25,
    "nowhere": lambda physics: physics[:, 0] > 5,
}
# x and y each take the values -0.8, -0.4, 0, 0.4 and 0.8.
GRID = np.stack(np.meshgrid(*[np.linspace(-0.8, 0.8, 5)] * 2), axis=-1).reshape(-1, 2).astype(np.float32)


def west(physics):
    return physics[:, 0] < -0.5


class PlaneSettings(PointSettings):
    spread: float = 0
    cliff: float = 2


class Plane(Point):
    """The point moves by at most 0.2 a step along each axis. Beyond x = `cliff` it diverges."""

    Settings = PlaneSettings

    def __init__(self, settings, context):
        super().__init__(settings, context)
        self.settings = settings
        self.asked = []

    def step(self, action):
        step = super().step(action)
        return replace(step, terminated=self.position[:, 0] > self.settings.cliff)

    def task_starts(self):
        return self.rng.uniform(-1, 1, self.position.shape) * self.settings.spread

    def reward_tasks(self):
        return ["east", "north"]

    def rewards(self, tasks, physics):
        self.asked.append(list(tasks))
        if unknown := set(tasks) - set(TASKS):
            raise rlx.InputError(f"there is no task {min(unknown)}")
        return np.array([TASKS[task](physics) for task in tasks], np.float32)

    def picture(self, index=0, width=480, height=360):
        """All of one colour, whose red is x and whose green is y."""
        return np.full((height, width, 3), [*(127.5 * (self.position[index] + 1)), 0]).astype(np.uint8)


class Heading(PromptedActor):
    def __init__(self, num_envs, gain):
        self.prompt, self.gain = np.zeros((num_envs, 2), np.float32), gain

    def act(self, obs):
        return rlx.Decision(np.clip(self.gain * (self.prompt - obs["position"]), -1, 1))


class Homing(rlx.Agent):
    @classmethod
    def plan(cls, settings, env):
        return rlx.AgentSpec(buffers={})

    def __init__(self, settings, env, context):
        self.gain, self.states = np.array([5], np.float32), GRID

    def explorer(self, buffers):
        return self.actor(16)

    def actor(self, num_envs):
        return Heading(num_envs, self.gain)

    def updates_due(self, transitions, buffers):
        return 0

    def update(self, buffers):
        return {}

    def goal_prompts(self, goals):
        return goals["position"]

    def tracking_prompts(self, frames, window, decay=1.0):
        path = frames["position"]
        return np.array([path[step + 1 : step + 1 + window].mean(axis=0) for step in range(len(path) - 1)])

    def reward_prompts(self, obs, rewards, weighted=True):
        return rewards @ obs["position"] / np.abs(rewards).sum(axis=1, keepdims=True)

    def visited_states(self):
        return self.states

    def state_dict(self):
        return {"weights": {"gain": self.gain}, "states": self.states}

    def load_state_dict(self, state):
        self.gain, self.states = state["weights"]["gain"].copy(), state["states"].copy()


RECIPE = {"name": "homing", "env": {"type": f"{__name__}:Plane"}, "agent": {"type": f"{__name__}:Homing"}}


def stored(folder, *overrides, gain=5, states=GRID):
    weights = {"weights": {"gain": np.array([gain], np.float32)}, "states": np.array(states, np.float32)}
    return rlx.store(RECIPE, weights, overrides, folder)
