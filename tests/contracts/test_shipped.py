"""Every component that the project ships keeps its contract."""

import tomllib
from pathlib import Path

import gymnasium
import pytest

import rlx
from rlx import testing
from rlx._registry import Registry
from tests.plugins.bfm_lite import skater
from tests.plugins.fb.point import Point
from tests.plugins.fb.small import agent_settings
from tests.plugins.prompts.gliding import Glider
from tests.plugins.prompts.homing import Plane
from tests.plugins.robot_team import walkers

CONTRACTS = {
    "env": testing.EnvContract,
    "agent": testing.AgentContract,
    "buffer": testing.BufferContract,
    "evaluator": testing.EvaluatorContract,
    "prioritizer": testing.PrioritizerContract,
}
CASES = set()


def case(kind, name, settings=None, variant="", bases=(), **attributes):
    """Adds a test class to this module. The component is found by its name, through the registry."""
    CASES.add((kind, name))
    title = f"Test_{kind}_{name}{variant and '_'}{variant}"
    assert title not in globals()
    section = {"type": name, **(settings or {})}
    globals()[title] = type(title, (*bases, CONTRACTS[kind]), {kind: section, **attributes})


SHORT = {"num_envs": 3, "episode_steps": 6}
PHYSICS = SHORT | {"threads": 1}

for task in ("target", "spread", "formation", "line", "corridor", "connect_spread"):
    case("env", task, SHORT)
case("env", "target", SHORT | {"continue_share": 0.5}, "continued")
case("env", "safe_cheetah", PHYSICS)
case("env", "safe_coupled_cheetah", PHYSICS)
case("env", "pendulum", PHYSICS, is_random=False)
case("env", "double_pendulum", PHYSICS | {"initial_noise": 0.1})
case("env", "maze", PHYSICS)
case("env", "walker", PHYSICS | {"task": "walk"})
case("env", "cheetah", PHYSICS)
case("env", "cartpole", PHYSICS | {"episode_steps": 40, "max_angle_degrees": 4})
case(
    "env",
    "mujoco",
    PHYSICS
    | {
        "model": str(Path(__file__).with_name("hopper.xml")),
        "observe": ["joint_positions", "joint_velocities", "link_transforms", "contact_forces"],
        "initial_noise": 0.01,
        "randomization": {"mass": (0.8, 1.2), "friction": (0.5, 1.5)},
        "pushes": {"interval": (0.01, 0.03)},
    },
)
case("env", "gymnasium", SHORT | {"id": "Pendulum-v1"})
case("env", "g1", PHYSICS | {"pushes": {"interval": (0.04, 0.1)}})
WALKING = {"groups": ["state", "clock", "foot_lift", "foot_load"], "randomization": {"action_delay": 0.02}}
case("env", "g1", PHYSICS | WALKING, "walking")
ANT = Path(gymnasium.__file__).parent / "envs/mujoco/assets/ant.xml"
case("env", "legged", PHYSICS | WALKING | {"model": str(ANT), "clip_seconds": 1})


class WithWalker:
    @pytest.fixture(autouse=True)
    def _use_walker(self, tmp_path_factory):
        self.env = self.env | walkers.small_team(walkers.shared_run(tmp_path_factory))


case("env", "robot_team", bases=[WithWalker])
case("env", "robot_team", {"stand_in": True}, "stand_in", bases=[WithWalker])

POINT = {"type": Point, "num_envs": 8}
for agent in ("fb", "fb_cpr", "fb_cpr_aux"):
    buffers = {"replay": {"type": "trajectories", "capacity": 1000}, "expert": {"type": "demonstrations"}}
    settings = agent_settings(agent, expert_rollout_share=0.25, mixed_rollouts=True, z_period=3)
    case("agent", agent, settings, env=POINT, buffers=buffers)
SEEKING = agent_settings("fb") | {"novelty": {"width": 8, "gather_updates": 2, "share": 0.5}}
case("agent", "fb_rnd", SEEKING, env=POINT, buffers={"replay": {"type": "trajectories", "capacity": 1000}})
EXTREME = SEEKING | {"p_goal": 0.1, "frontier": {"window": 3, "candidates": 16, "refresh_updates": 2}}
case("agent", "fb_frontier", EXTREME, env=POINT, buffers={"replay": {"type": "trajectories", "capacity": 1000}})
case("agent", "bfm_lite", skater.AGENT, env={"type": skater.Skater, "num_envs": 8}, buffers=skater.BUFFERS)
SAC = {"width": 8, "batch_size": 8, "warmup_steps": 24, "updates_per_step": 0.1, "actor_every": 2}
case("agent", "sac", SAC | {"return_steps": 3}, buffers={"replay": {"type": "trajectories", "capacity": 1000}})
case("agent", "ppo", {"width": 8, "rollout_steps": 3, "epochs": 2}, buffers={"rollout": {"type": "episodes"}})
case("agent", "random", test_training=None)  # It has nothing to learn.

TEAM = {"type": "target", "num_envs": 2, "episode_steps": 4}
TEAM_AGENT = {"chunk_steps": 2, "network": {"width": 8, "graph_width": 8, "message_width": 4, "heads": 1}}
for agent in ("defmarl", "informarl", "mappo_lagrangian"):
    case("agent", agent, TEAM_AGENT, env=TEAM, buffers={"rollout": {"type": "episodes"}})


class WithStoredRun:
    @pytest.fixture(autouse=True)
    def _use_run(self, stored_run):
        self.buffer = {**self.buffer, "run": stored_run}


@pytest.fixture(scope="module")
def stored_run(tmp_path_factory):
    recipe = {
        "env": {"type": "rlx.testing:ExampleEnv"},
        "agent": {"type": "rlx.testing:ExampleAgent"},
        "buffers": {"replay": {"type": "trajectories", "capacity": 1000}},
        "train": {"env_steps": 480, "checkpoint_every": 480},
    }
    folder = tmp_path_factory.mktemp("stored") / "run"
    rlx.run(recipe, out=folder)
    return str(folder)


case("buffer", "transitions", {"capacity": 50})
case("buffer", "trajectories", {"capacity": 50})
case("buffer", "episodes")
case("buffer", "demonstrations")
case(
    "buffer",
    "dataset",
    bases=[WithStoredRun],
    env={"type": testing.ExampleEnv},
    storage=rlx.Storage(source=rlx.TransitionSource, groups=("state",)),
)

case("evaluator", "returns", {"episodes": 3})
case("evaluator", "tracking", env=POINT, agent={"type": "fb", **agent_settings("fb")})
for name, items in {"reward_tasks": {"fresh_states": 64, "best_of": 2}, "goals": {}}.items():
    agent = {"type": "fb", **agent_settings("fb")}
    case("evaluator", name, {"episodes": 2, "episode_steps": 2, **items}, env={"type": Plane, "spread": 1}, agent=agent)
agent = {"type": "fb", "z_dim": 4, **{name: {"width": 8} for name in ("forward", "backward", "actor")}}
case(
    "evaluator", "recovery", {"episodes": 2, "episode_steps": 2, "fresh_states": 64}, env={"type": Glider}, agent=agent
)
case("evaluator", "safety", {"episodes": 2, "video": True}, env=TEAM, agent={"type": "defmarl", **TEAM_AGENT})

for mode in ("lin", "exp", "bin"):
    case("prioritizer", "emd", {"mode": mode}, mode)


def test_every_shipped_component_has_a_case():
    projects = Path(__file__).parents[2].glob("plugins/*/pyproject.toml")
    packages = {tomllib.loads(path.read_text())["project"]["name"] for path in projects}
    registry = Registry()
    shipped = {
        (kind, name)
        for kind in CONTRACTS
        for name, entries in registry.entries[kind].items()
        if any(entry.package in packages for entry in entries)
    }
    assert not registry.problems
    assert shipped == CASES
