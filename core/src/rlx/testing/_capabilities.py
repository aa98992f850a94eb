"""Checks of what only some envs and agents can do."""

from collections.abc import Sequence
from typing import Any

import numpy as np

import rlx
from rlx import Array, EnvSpec, InputError, Obs, Step
from rlx.testing._expect import expect, expect_array, expect_columns, expect_same, snapshot


def is_a(component: Any, protocol: str) -> bool:
    """The protocols are names that a plugin publishes, so none applies where that is not installed."""
    return isinstance(component, getattr(rlx, protocol, ()))


def _expect_protocol(env: Any, protocol: str, reason: str) -> None:
    missing = [name for name in dir(getattr(rlx, protocol)) if not name.startswith("_") and not hasattr(env, name)]
    expect(not missing, f"the spec has {reason}, but the env is no rlx.{protocol}: it lacks {missing}")


def check_physics(env: Any, physics: Array, actions: Array) -> None:
    """`physics` has a state for each environment, and `actions` outlast an episode."""
    spec = env.spec
    _expect_protocol(env, "HasPhysics", "a physics_size")
    more = np.concatenate([physics, physics[:1]])
    observed = snapshot(seen := env.observe_physics(more))
    groups = {name: column for name, column in spec.groups.items() if name in seen}
    expect_columns(seen, groups, (len(more),), "observe_physics()")
    expect(len(env.pose(more)) == len(more), "pose() should give one row per state")
    if is_a(env, "CanFall"):
        expect_array(env.upright(more, more), (len(more),), "bool", "upright()")
    expect_columns(env.start_from(physics), spec.groups, (spec.num_envs,), "start_from()")
    for action in actions:
        step = env.step(action)
        if step.terminated.any():
            break
        expect(not step.truncated.any(), "an episode was truncated after start_from, which lifts the time limit")
    expect_same(observed, snapshot(env.observe_physics(more)), "observe_physics depends on more than the state")
    if is_a(env, "HasRewardTasks"):
        _check_reward_tasks(env, more)
    if is_a(env, "HasGoals"):
        expect_array(env.at_rest(more), more.shape, None, "at_rest()")
        for name, goal in env.goals().items():
            expect_array(goal, (spec.physics_size,), None, f"the goal {name}")
    if is_a(env, "HasTaskStarts"):
        expect_array(env.task_starts(), physics.shape, None, "task_starts()")


def _check_reward_tasks(env: Any, physics: Array) -> None:
    tasks = env.reward_tasks()
    unusable = [name for name in tasks if set(name) & set(" +*():,@")]
    expect(not unusable, f"the task names {unusable} could not stand in a product or sum")
    rewards = env.rewards(tasks, physics)
    expect_array(rewards, (len(tasks), len(physics)), None, "rewards()")
    expect(((rewards >= 0) & (rewards <= 1)).all(), "rewards() should lie in [0, 1]")
    try:
        env.rewards(["no-such-task"], physics)
    except InputError:
        return
    expect(False, "rewards() should refuse an unknown task with rlx.InputError")


def check_demonstrations(env: Any) -> None:
    spec = env.spec
    _expect_protocol(env, "HasDemonstrations", "demonstrations")
    unknown = [name for name in spec.demonstration_groups if name not in spec.groups]
    expect(not unknown, f"demonstration_groups has {unknown}, which observation_space lacks")
    clips = env.demonstrations()
    lengths = sorted((clip.name, len(clip.physics)) for clip in clips)
    promised = sorted(spec.demonstration_frames.items())
    expect(lengths == promised, f"the demonstrations are {lengths}, but demonstration_frames says {promised}")
    groups = {name: spec.groups[name] for name in spec.demonstration_groups}
    for clip in clips:
        frames = len(clip.physics)
        expect_array(clip.physics, (frames, spec.physics_size), None, f"demonstration {clip.name}: physics")
        expect_columns(clip.obs, groups, (frames,), f"demonstration {clip.name}: obs")
    if is_a(env, "HasWholeMotions"):
        for name, physics in env.whole_motions().items():
            expect_array(physics, (len(physics), spec.physics_size), None, f"the whole motion {name}")


def check_team(spec: EnvSpec, steps: Sequence[Step]) -> None:
    agents, groups = spec.team.num_agents, spec.groups
    expect(set(groups) == {"nodes", "edges"}, f"a team observes 'nodes' and 'edges', not {sorted(groups)}")
    expect(spec.episode_steps, "a team's episodes have a limit, so the spec needs episode_steps")
    shape = spec.action_space.shape
    expect(shape[:-1] == (agents,), f"a team of {agents} has actions of shape ({agents}, size), not {shape}")
    nodes, features = groups["nodes"].shape
    expect(spec.team.edge_size <= features, f"edge_size is more than the {features} features of a node")
    for step in steps:
        expect_array(step.obs["edges"], (spec.num_envs, agents, nodes), "bool", "Step.obs['edges']")
        if spec.team.measures:
            expect("measures" in step.info, "the team's spec promises Step.info['measures'], which is missing")
            shape = spec.num_envs, len(spec.team.measures)
            expect_array(step.info["measures"], shape, None, "Step.info['measures']")


def check_prompts(agent: Any, frames: Obs) -> None:
    """`frames` has at least two rows."""
    count = len(next(iter(frames.values())))
    actor = agent.actor(count)
    expect(hasattr(actor, "prompt"), "the agent takes prompts, so its actors need the attribute `prompt`")
    size = actor.prompt.shape[1:]
    expect_array(actor.prompt, (count, *size), None, "actor.prompt")
    goals = agent.goal_prompts(frames)
    expect_array(goals, (count, *size), None, "goal_prompts()")
    expect_array(agent.tracking_prompts(frames, 2), (count - 1, *size), None, "tracking_prompts()")
    rewards = np.random.default_rng(0).random((3, count), np.float32)
    expect_array(agent.reward_prompts(frames, rewards), (3, *size), None, "reward_prompts()")
    unprompted = agent.actor(count).act(frames).action
    actor.prompt = goals[::-1].copy()
    expect((actor.act(frames).action != unprompted).any(), "the actor ignores its prompt")
