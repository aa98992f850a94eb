"""Asks every component what it needs, and refuses pairings that cannot work, before anything is built."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from rlx._errors import InputError
from rlx._kinds.agent import AgentSpec
from rlx._kinds.buffer import TransitionSource
from rlx._kinds.env import EnvSpec
from rlx._kinds.evaluator import AcceptsPriorities
from rlx._messages import refuse
from rlx._recipes.schema import Choice, Recipe


@dataclass(frozen=True, kw_only=True)
class Report:
    """What `rlx.check` finds out about a recipe."""

    recipe: dict[str, Any]
    """Resolved, with every default, and free of secrets."""
    parameters: dict[str, int]
    """Learned parameters of each network."""
    memory_bytes: dict[str, int]
    """Of `env`, `agent` and each `buffers.KEY` when full, in each process."""
    facts: dict[str, str]
    """What the env says of itself."""
    offline: bool
    notices: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Plan:
    """A recipe whose parts fit together."""

    recipe: Recipe
    env: EnvSpec
    agent: AgentSpec
    buffers: dict[str, Choice]
    """Those that the agent asks for."""
    report: Report


def make_plan(recipe: Recipe) -> Plan:
    """Plans a whole run, and reports together all that is wrong with it."""
    env = plan_env(recipe)
    mistakes: list[str] = []
    scored = plan_evaluators(recipe, env, mistakes)
    agent = _attempt(mistakes, plan_agent, recipe, env)
    if agent is None:
        refuse(mistakes)

    memory = {"env": env.memory_bytes, "agent": agent.memory_bytes}
    for key in agent.buffers:
        memory[f"buffers.{key}"] = _attempt(mistakes, _plan_buffer, recipe, key, env, agent)
    buffers = {key: recipe.buffers[key] for key in agent.buffers if key in recipe.buffers}
    offline = not any(choice.component.takes_steps for choice in buffers.values())
    if len(buffers) == len(agent.buffers):
        mistakes += _priority_mistakes(recipe, buffers, scored) + _budget_mistakes(recipe, offline)
    wants_transitions = any(TransitionSource in storage.source.__mro__ for storage in agent.buffers.values())
    if recipe.train.action_repeat > 1 and (offline or not wants_transitions):
        mistakes.append("train.action_repeat: only a run that collects transitions for a replay can repeat actions")
    if recipe.train.overlap and (offline or not wants_transitions):
        mistakes.append("train.overlap: only a run that collects transitions for a replay can learn while it steps")
    refuse(mistakes)

    notices = [*recipe.notices, *env.notices]
    for key in [key for key in recipe.buffers if key not in buffers]:
        notices.append(f"buffers.{key} is left unbuilt, as the agent {recipe.agent.name} does not ask for it")
    if recipe.prioritizer and recipe.train.eval_every is None:
        notices.append("priorities are set only once, at the start, as train.eval_every is not set")
    if offline and recipe.train.env_steps is not None:
        notices.append("train.env_steps has no effect, as no buffer takes steps and the run is offline")
    report = Report(
        recipe=recipe.public,
        parameters=dict(agent.parameters),
        memory_bytes=memory,
        facts=dict(env.facts),
        offline=offline,
        notices=tuple(map(recipe.scrub, notices)),
    )
    return Plan(recipe=recipe, env=env, agent=agent, buffers=buffers, report=report)


def plan_env(recipe: Recipe) -> EnvSpec:
    return _ask(recipe, "env", recipe.env)


def plan_agent(recipe: Recipe, env: EnvSpec) -> AgentSpec:
    return _ask(recipe, "agent", recipe.agent, env)


def plan_evaluators(recipe: Recipe, env: EnvSpec, mistakes: list[str]) -> dict[str, bool]:
    """Whether each evaluator that can work gives scores."""
    classes = recipe.env.component, recipe.agent.component
    specs = {
        key: _attempt(mistakes, _ask, recipe, f"evaluators.{key}", choice, env, *classes)
        for key, choice in recipe.evaluators.items()
    }
    return {key: spec.gives_scores for key, spec in specs.items() if spec}


def _ask(recipe: Recipe, key: str, choice: Choice, *arguments: Any) -> Any:
    try:
        return choice.component.plan(choice.settings, *arguments)
    except InputError as error:
        text = recipe.scrub(str(error))
        raise InputError(
            text if text.startswith((f"{key}.", f"{key}:")) else f"{key} ({choice.name}): {text}"
        ) from None


def _attempt(mistakes: list[str], function: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except InputError as error:
        mistakes.append(str(error))
        return None


def _plan_buffer(recipe: Recipe, key: str, env: EnvSpec, agent: AgentSpec) -> int:
    storage = agent.buffers[key]
    needs = f"the agent {recipe.agent.name} needs a buffer here that is an rlx.{storage.source.__name__}"
    if not storage.source.__module__.startswith("rlx."):
        needs = needs.replace("an rlx.", "a ")
    if key not in recipe.buffers:
        present = f"the recipe has only {', '.join(recipe.buffers)}" if recipe.buffers else "the recipe has none"
        raise InputError(f"buffers.{key}: {needs}, and {present}; set buffers.{key}.type (see `rlx list`)")
    choice = recipe.buffers[key]
    if not issubclass(choice.component, storage.source):
        raise InputError(f"buffers.{key}: {needs}, which {choice.name} is not")
    return int(_ask(recipe, f"buffers.{key}", choice, env, storage))


def _priority_mistakes(recipe: Recipe, buffers: dict[str, Choice], scored: dict[str, bool]) -> list[str]:
    if recipe.prioritized_by is None:
        return []
    mistakes = []
    if scored.get(recipe.prioritized_by) is False:
        mistakes.append(f"prioritizer.evaluator: {recipe.prioritized_by} gives no score per item to prioritise by")
    if not any(issubclass(choice.component, AcceptsPriorities) for choice in (recipe.env, *buffers.values())):
        mistakes.append("prioritizer: neither the env nor a buffer in use accepts priorities; set prioritizer=null")
    return mistakes


def _budget_mistakes(recipe: Recipe, offline: bool) -> list[str]:
    train = recipe.train
    if recipe.shares and train.updates is None and (offline or train.env_steps is None):
        budget = "train.updates" if offline else "train.env_steps"
        return [f"{key}: is a share of the budget; set {budget}, or give a number of updates" for key in recipe.shares]
    if train.updates is not None or train.minutes is not None:
        return []
    if offline:
        return ["train: no buffer takes steps, so the run is offline and needs train.updates or train.minutes"]
    if train.env_steps is None:
        return ["train: the run would never end; set train.env_steps, train.updates or train.minutes"]
    return []
