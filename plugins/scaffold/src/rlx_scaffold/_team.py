"""A team's task: each of several points moves to its own goal, and must keep clear of the others."""

import numpy as np
from gymnasium import spaces
from pydantic import Field, PositiveFloat, PositiveInt

import rlx
from rlx_protocols import TeamSpec

# A node is (x, y, vx, vy, is goal, is agent). With `spatial=True`, agents can be shown it relative to themselves.
NODE_SIZE = 6


class ExampleTeamSettings(rlx.EnvSettings):
    """Points that start on a circle and have to cross it. An action is a velocity."""

    num_agents: int = Field(3, ge=2, le=6)
    """Agents in each environment."""
    episode_steps: PositiveInt = 32
    """Steps after which an episode is truncated."""
    speed: PositiveFloat = 0.08
    """The distance that an action of 1 moves an agent along an axis."""
    clearance: PositiveFloat = 0.15
    """Agents that are nearer to each other than this violate the constraint."""
    goal_radius: PositiveFloat = 0.1
    """An episode terminates when every agent is this near its goal."""


class ExampleTeam(rlx.Env):
    """`TeamSpec` says what a team observes and reports."""

    Settings = ExampleTeamSettings

    @classmethod
    def plan(cls, settings: ExampleTeamSettings) -> rlx.EnvSpec:
        agents = settings.num_agents
        return rlx.EnvSpec(
            num_envs=settings.num_envs,
            observation_space=spaces.Dict(
                nodes=spaces.Box(-1, 1, (2 * agents, NODE_SIZE)), edges=spaces.Box(0, 1, (agents, 2 * agents), np.bool_)
            ),
            action_space=spaces.Box(-1, 1, (agents, 2)),
            episode_steps=settings.episode_steps,
            team=TeamSpec(
                num_agents=agents,
                constraints=("clearance",),
                return_range=(-0.02 * settings.episode_steps, 0),
                edge_size=4,
                spatial=True,
                measures=("goals_reached",),
            ),
        )

    def __init__(self, settings: ExampleTeamSettings, context: rlx.Context) -> None:
        super().__init__(settings, context)
        self.settings = settings
        self.rng = np.random.default_rng(context.seed)
        self.nodes = np.zeros((settings.num_envs, 2 * settings.num_agents, NODE_SIZE), np.float32)
        self.age = np.zeros(settings.num_envs, np.int64)
        self.itself = np.eye(settings.num_agents, dtype=bool)

    def reset(self) -> rlx.Obs:
        self._restart(np.ones(self.spec.num_envs, bool))
        return self._observe()

    def step(self, action: rlx.Array) -> rlx.Step:
        agents, goals = np.split(self.nodes, 2, axis=1)
        # The constraint scores the state in which the action is taken. Any signed number will do: above 0 is unsafe.
        apart = np.linalg.norm(agents[:, :, None, :2] - agents[:, None, :, :2], axis=3)
        constraint = self.settings.clearance - np.where(self.itself, np.inf, apart).min(axis=2, keepdims=True)

        agents[..., 2:4] = action.clip(-1, 1)
        agents[..., :2] = (agents[..., :2] + self.settings.speed * agents[..., 2:4]).clip(-1, 1)
        self.age += 1
        distance = np.linalg.norm(agents[..., :2] - goals[..., :2], axis=2)
        reached = distance < self.settings.goal_radius
        terminated = reached.all(axis=1)
        truncated = ~terminated & (self.age >= self.settings.episode_steps)
        next_obs = self._observe()
        self._restart(terminated | truncated)
        return rlx.Step(
            obs=self._observe(),
            next_obs=next_obs,
            reward=-0.02 * distance.mean(axis=1),
            terminated=terminated,
            truncated=truncated,
            info={"constraints": constraint, "measures": reached.mean(axis=1, keepdims=True)},
        )

    def state_dict(self) -> rlx.State:
        return {"nodes": self.nodes, "age": self.age, "rng": self.rng.bit_generator.state}

    def load_state_dict(self, state: rlx.State) -> None:
        self.nodes, self.age = state["nodes"].copy(), state["age"].copy()
        self.rng.bit_generator.state = state["rng"]

    def _observe(self) -> rlx.Obs:
        # An agent sees the other agents and its own goal.
        edges = np.hstack([~self.itself, self.itself])
        return {"nodes": self.nodes.copy(), "edges": np.tile(edges, (len(self.nodes), 1, 1))}

    def _restart(self, ended: rlx.Array) -> None:
        count = self.settings.num_agents
        turns = (np.arange(count) + self.rng.uniform(-0.2, 0.2, (ended.sum(), count))) / count
        angles = 2 * np.pi * (turns + self.rng.random((ended.sum(), 1)))
        starts = 0.5 * np.stack([np.cos(angles), np.sin(angles)], axis=2)
        self.nodes[ended] = 0
        self.nodes[ended, :, :2] = np.concatenate([starts, -starts], axis=1)
        self.nodes[ended, count:, 4] = self.nodes[ended, :count, 5] = 1
        self.age[ended] = 0
