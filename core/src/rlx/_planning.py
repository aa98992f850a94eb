"""Asks every component what it needs, and refuses pairings that cannot work, before anything is built."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

from rich.filesize import decimal

from rlx._errors import InputError, refuse, scrub, suggestion
from rlx._kinds.agent import AgentSpec
from rlx._kinds.buffer import Storage, TransitionSource
from rlx._kinds.env import EnvSpec
from rlx._kinds.evaluator import AcceptsPriorities
from rlx._machine import memory_limit
from rlx._recipes.schema import Choice, Recipe
from rlx._registry import installed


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


class Plan(NamedTuple):
    """A recipe whose parts fit together."""

    recipe: Recipe
    env: EnvSpec
    agent: AgentSpec
    report: Report


def make_plan(recipe: Recipe) -> Plan:
    """Plans a whole run, and reports together all that is wrong with it."""
    env, mistakes = plan(recipe.choices["env"]), list[str]()
    scored = plan_evaluators(recipe, env, mistakes)
    with _collecting(mistakes):
        agent = plan(recipe.choices["agent"], env)
        memory = {"env": env.memory_bytes, "agent": agent.memory_bytes}
        for key, storage in agent.buffers.items():
            with _collecting(mistakes):
                memory[f"buffers.{key}"] = _plan_buffer(recipe, f"buffers.{key}", env, storage)
        buffers = [choice.component for key, choice in recipe.group("buffer").items() if key in agent.buffers]
        offline = not any(buffer.takes_steps for buffer in buffers)
        if len(buffers) == len(agent.buffers):
            mistakes += [*_priority_mistakes(recipe, buffers, scored), *_train_mistakes(recipe, agent, offline)]
    refuse(mistakes)
    notices = [*installed().problems, *recipe.notices, *env.notices, *_notices(recipe, agent, offline)]
    report = Report(
        recipe=recipe.public,
        parameters=dict(agent.parameters),
        memory_bytes=memory,
        facts={name: scrub(fact) for name, fact in env.facts.items()},
        offline=offline,
        notices=tuple(map(scrub, notices)),
    )
    return Plan(recipe, env, agent, report)


def plan(choice: Choice, *arguments: Any) -> Any:
    """What one component's `plan` gives."""
    try:
        return choice.component.plan(choice.settings, *arguments)
    except InputError as error:
        is_located = str(error).startswith((f"{choice.key}.", f"{choice.key}:"))
        raise InputError(error if is_located else f"{choice.key} ({choice.name}): {error}") from None


def plan_evaluators(recipe: Recipe, env: EnvSpec, mistakes: list[str]) -> dict[str, bool]:
    """Whether each evaluator that can work gives scores."""
    scored = {}
    for key, choice in recipe.group("evaluator").items():
        with _collecting(mistakes):
            scored[key] = plan(
                choice, env, recipe.choices["env"].component, recipe.choices["agent"].component
            ).gives_scores
    return scored


def shortage(plan: Plan) -> str | None:
    """If the run cannot fit in this machine's memory, why, with the settings to lower."""
    needs, limit = dict(plan.report.memory_bytes), memory_limit()
    if plan.recipe.top.device != "cpu":  # Saving brings an agent from a GPU to the host, but not its gradients.
        needs["agent"] -= needs["agent"] // 3
    if (total := sum(needs.values())) <= limit:
        return None
    part = max(needs, key=lambda part: needs[part])
    choice = plan.recipe.choices[part]
    setting = f"env.num_envs (now {plan.env.num_envs:,})"
    if capacity := getattr(choice.settings, "capacity", None):
        setting = f"{part}.capacity (now {capacity:,})"
    elif part != "env":
        setting += f" or the sizes in `rlx describe {choice.kind} {choice.name}`"
    problem = f"the run needs about {decimal(total)} of memory, and this machine has {decimal(limit)} for it"
    return f"{problem}. {part} takes {decimal(needs[part])}: lower {setting}"


@contextmanager
def _collecting(mistakes: list[str]) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        mistakes.append(str(error))


def _plan_buffer(recipe: Recipe, key: str, env: EnvSpec, storage: Storage) -> int:
    needs = f"{key}: the agent {recipe.choices['agent'].name} needs a buffer here that is a {storage.source.__name__}"
    if key not in recipe.choices:
        raise InputError(f"{needs}; set {key}.type (see `rlx list`)")
    if not issubclass(recipe.choices[key].component, storage.source):
        raise InputError(f"{needs}, which {recipe.choices[key].name} is not")
    return int(plan(recipe.choices[key], env, storage))


def _priority_mistakes(recipe: Recipe, buffers: list[type], scored: dict[str, bool]) -> Iterator[str]:
    if recipe.prioritized_by is None:
        return
    if scored.get(recipe.prioritized_by) is False:
        yield f"prioritizer.evaluator: {recipe.prioritized_by} gives no score per item to prioritise by"
    if not any(issubclass(each, AcceptsPriorities) for each in (recipe.choices["env"].component, *buffers)):
        yield "prioritizer: neither the env nor a buffer in use accepts priorities; set prioritizer=null"


def _train_mistakes(recipe: Recipe, agent: AgentSpec, offline: bool) -> Iterator[str]:
    train, evaluators = recipe.train, recipe.group("evaluator")
    if train.updates is None and (offline or train.env_steps is None):
        budget = "train.updates" if offline else "train.env_steps"
        for key in recipe.shares:
            yield f"{key}: is a share of the budget; set {budget}, or give a number of updates"
        if train.minutes is None and offline:
            yield "train: no buffer takes steps, so the run is offline and needs train.updates or train.minutes"
        elif train.minutes is None:
            yield "train: the run would never end; set train.env_steps, train.updates or train.minutes"
    has_replay = not offline and any(TransitionSource in storage.source.__mro__ for storage in agent.buffers.values())
    if train.action_repeat > 1 and not has_replay:
        yield "train.action_repeat: only a run that collects transitions for a replay can repeat actions"
    if train.overlap and not has_replay:
        yield "train.overlap: only a run that collects transitions for a replay can learn while it steps"
    for key in recipe.local_code if train.overlap else ():
        if key.startswith("env."):
            yield f"train.overlap: the env's own process cannot import {key}; move that code to a module"
    if train.best_metric and not train.best_metric.startswith(tuple(f"eval/{key}/" for key in evaluators)):
        yield f"train.best_metric: should be eval/EVALUATOR/METRIC. {suggestion('', evaluators)}"
    if train.best_metric and train.best_mode is None:
        yield "train.best_mode: must be min or max, since train.best_metric is set"


def _notices(recipe: Recipe, agent: AgentSpec, offline: bool) -> Iterator[str]:
    for key in sorted(recipe.group("buffer").keys() - agent.buffers.keys()):
        yield f"buffers.{key} is left unbuilt, as the agent {recipe.choices['agent'].name} does not ask for it"
    if recipe.prioritized_by and recipe.train.eval_every is None:
        yield "priorities are set only once, at the start, as train.eval_every is not set"
    if offline and recipe.train.env_steps is not None:
        yield "train.env_steps has no effect, as no buffer takes steps and the run is offline"
    if recipe.local_code:
        yield f"only this Python process has the code of {', '.join(recipe.local_code)}; give it again in any other"
