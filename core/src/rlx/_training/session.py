"""One stretch of training, from claiming the folder to the closing summary."""

import copy
import os
import shlex
from collections.abc import Collection
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from rlx._building import Builder
from rlx._compatibility import CANNOT_CHANGE, Compatibility
from rlx._distributed import current_group, on_first_rank, together
from rlx._errors import InputError, RunError
from rlx._kinds.component import Budget, State
from rlx._kinds.group import Group
from rlx._memory import shortage
from rlx._messages import cause, notify, refuse
from rlx._planning import Plan, make_plan
from rlx._recipes.layers import Draft, Overrides
from rlx._recipes.schema import Recipe
from rlx._recipes.validation import validate
from rlx._registry import Registry
from rlx._storage.checkpoints import Checkpoint
from rlx._storage.folder import RunFolder
from rlx._training.closing import closing_text
from rlx._training.loop import Loop, named_metrics, require_metric
from rlx._training.parts import Parts
from rlx._training.position import Position, Schedule
from rlx._training.recording import Recorder
from rlx._training.signals import StopRequest
from rlx._yaml.tree import reach

_FIXED_KEYS = ("seed", "env.type", "env.num_envs", "agent.type", "train.action_repeat")


def start(draft: Draft, out: str | os.PathLike[str] | None) -> Path:
    """Trains a new run and returns its folder."""
    registry, stop = Registry(), StopRequest()
    group = current_group(registry)
    plan = make_plan(validate(draft, registry))
    _require_machine(plan, group)
    weights = initial_weights(plan.recipe)
    with ExitStack() as stack:
        name = plan.recipe.public["name"]
        folder = RunFolder(on_first_rank(group, lambda: stack.enter_context(RunFolder.claim(out, name)).path))
        compatibility = Compatibility(plan.recipe, folder)
        on_first_rank(group, compatibility.record)
        plan = replace(plan, recipe=compatibility.resolve(for_training=True, is_quiet=True))
        position = Position(budget=_budget(plan, group))
        parts = _build(plan, registry, stack, group, position, weights)
        del weights
        _train(parts, Recorder(plan.recipe, folder, position, group.rank == 0), registry, group, stop, None, False)
    stop.pass_on()
    return folder.path


def resume(folder: RunFolder, overrides: Overrides, trust_code: bool) -> None:
    """Goes on from the chosen checkpoint or the last whole one, or from the start if there is none yet."""
    registry, stop = Registry(), StopRequest()
    group = current_group(registry)
    with ExitStack() as stack:
        on_first_rank(group, lambda: stack.enter_context(folder.lock()))
        draft = Draft(folder.recipe_file, overrides, stored=True)
        recipe = validate(draft, registry, trust_code=trust_code)
        fresh = _changed_evaluators(draft.before_overrides, recipe)
        compatibility = Compatibility(recipe, folder, draft)
        recipe = compatibility.resolve(for_training=True, is_quiet=group.rank != 0)
        checkpoint = on_first_rank(group, lambda: _starting_point(folder))
        position = Position()
        if checkpoint:
            _check_resumable(checkpoint, group)
            position = Position(**together(group, lambda: checkpoint.read("loop", group.rank))[group.rank])
        plan = make_plan(recipe)
        _require_machine(plan, group)
        if position.budget is None or not position.updates:
            position.budget = _budget(plan, group)
        elif recipe.shares and position.budget != _budget(plan, group) and group.rank == 0:
            notify(f"{', '.join(recipe.shares)}: a share counts from the budget with which the run began, not this one")
        parts = _build(plan, registry, stack, group, position, None if checkpoint else initial_weights(recipe))
        if checkpoint:
            _restore(parts, checkpoint, position, group, fresh)
            _check_best_metric(parts, position, group)
            on_first_rank(group, lambda: _set_aside(folder, checkpoint))
        on_first_rank(group, compatibility.record)
        step = Schedule(recipe.train, plan.report.offline).step(position)
        _train(
            parts, Recorder(recipe, folder, position, group.rank == 0), registry, group, stop, step, bool(checkpoint)
        )
    stop.pass_on()


def initial_weights(recipe: Recipe) -> State | None:
    """What `train.init_from` points at. Only arrays are read, so that run need not be trusted."""
    if recipe.train.init_from is None:
        return None
    try:
        return RunFolder.find(recipe.train.init_from).checkpoint_with("agent").read("agent")
    except InputError as error:
        raise InputError(recipe.scrub(f"train.init_from: {error}")) from None


def _require_machine(plan: Plan, group: Group) -> None:
    group.check_device(plan.recipe.device)
    if reason := shortage(plan):
        raise InputError(reason)


def _budget(plan: Plan, group: Group) -> dict[str, int | None]:
    train = plan.recipe.train
    steps = None if plan.report.offline else train.env_steps
    return {"transitions": steps and steps // (group.size * train.action_repeat), "updates": train.updates}


def _build(
    plan: Plan, registry: Registry, stack: ExitStack, group: Group, position: Position, weights: State | None
) -> Parts:
    if group.rank == 0:
        for notice in (*registry.problems, *plan.report.notices):
            notify(notice)
    return Parts(plan, stack.enter_context(Builder(plan.recipe, group, Budget(**position.budget or {}))), weights)


def _changed_evaluators(stored: dict[str, Any], recipe: Recipe) -> list[str]:
    """The evaluators and prioritizer whose saved state is void. Changes that would void the rest are refused."""

    def is_changed(key: str) -> bool:
        keys = tuple(key.split("."))
        return reach(stored, keys) != reach(recipe.public, keys)

    fixed = [*_FIXED_KEYS, *(f"buffers.{key}.type" for key in recipe.buffers)]
    refuse([f"{key}: {CANNOT_CHANGE}" for key in fixed if is_changed(key)])
    return list(filter(is_changed, ["prioritizer", *(f"evaluators.{key}" for key in recipe.evaluators)]))


def _starting_point(folder: RunFolder) -> Checkpoint | None:
    folder.checkpoints.finish_saving()
    if folder.chosen is None:
        folder.require_checkpoints()
        return folder.checkpoints.latest()
    checkpoint = folder.checkpoint_with("agent")
    if checkpoint.has("loop") and checkpoint.folder not in [each.folder for each in folder.checkpoints.series()]:
        raise InputError(f"{checkpoint.folder} was set aside; start a new run from it with train.init_from")
    checkpoint.verify()
    return checkpoint


def _set_aside(folder: RunFolder, checkpoint: Checkpoint) -> None:
    """Clears the way for going on from a checkpoint, and deletes nothing."""
    if folder.chosen:
        notify(f"the metrics so far are kept in {folder.copy_metrics()}, and later checkpoints as NAME.abandoned")
    folder.checkpoints.set_aside_after(checkpoint, "abandoned" if folder.chosen else "damaged")
    folder.checkpoints.set_aside_damaged_best()


def _check_best_metric(parts: Parts, position: Position, group: Group) -> None:
    """One that the run has never logged is looked for in a trial evaluation, as the next may be hours away."""
    name = parts.plan.recipe.train.best_metric
    if name and not on_first_rank(group, lambda: name in position.last):
        key = name.split("/")[1]
        evaluator = parts.evaluators[key]
        before = copy.deepcopy(evaluator.state_dict())
        metrics = named_metrics(key, evaluator.evaluate(parts.agent))
        evaluator.load_state_dict(before)
        on_first_rank(group, lambda: require_metric(name, metrics))


def _check_resumable(checkpoint: Checkpoint, group: Group) -> None:
    if not checkpoint.has("loop"):
        raise InputError(f"{checkpoint.folder} holds weights alone; start a new run from them with train.init_from")
    if (ranks := checkpoint.manifest["ranks"]) != group.size:
        raise InputError(
            f"{checkpoint.folder} was saved by {ranks} process(es), and this run has {group.size}; "
            "resume with as many, or start a new run from its weights with train.init_from"
        )


def _restore(parts: Parts, checkpoint: Checkpoint, position: Position, group: Group, fresh: Collection[str]) -> None:
    together(group, lambda: parts.restore(checkpoint, group.rank, fresh))
    if position.priorities and parts.prioritizer is None:
        parts.set_priorities(dict.fromkeys(position.priorities, 1 / len(position.priorities)))
        position.priorities = {}
    if not all(checkpoint.has(f"buffers.{key}") for key in parts.replays):
        position.updates_owed = position.updates_deferred = 0
        if position.priorities:
            parts.set_priorities(position.priorities)
        if group.rank == 0:
            notify("the checkpoint has no replay (train.save_replay=false, or a kill), so the run fills it anew")


def _train(
    parts: Parts,
    recorder: Recorder,
    registry: Registry,
    group: Group,
    stop: StopRequest,
    resumed_at: int | None,
    is_saved: bool,
) -> None:
    with stop:
        on_first_rank(group, lambda: recorder.start(registry, resumed_at))
        if group.rank == 0:
            begun = "Training" if resumed_at is None else f"Resuming at step {resumed_at:,}"
            notify(f"{begun} in {recorder.folder.path}. Ctrl-C saves and stops")
        try:
            status = Loop(parts, recorder, group, stop, is_saved).run()
        except BaseException as error:
            # What went wrong matters more than a summary that cannot be written, as on a full disk.
            with suppress(RunError):
                if isinstance(error, KeyboardInterrupt):
                    recorder.end("interrupted")
                else:
                    recorder.end("failed", str(error) if isinstance(error, InputError | RunError) else cause(error))
            if isinstance(error, RunError):
                raise RunError(f"{parts.plan.recipe.scrub(str(error))}\n{_ways_on(recorder.folder)}") from error
            raise
        summary, suggested = on_first_rank(group, lambda: recorder.end(status))
    if group.rank == 0:
        print(closing_text(parts.plan, recorder.folder.path, summary, suggested, registry.versions), flush=True)


def _ways_on(folder: RunFolder) -> str:
    text = f"The run is in {folder.path}; `rlx resume` goes on from its last whole checkpoint"
    for earlier in folder.checkpoints.series()[1:2]:
        # Diverged weights can still be finite.
        text += f".\nIf that one had diverged already, go back with `rlx resume {shlex.quote(str(earlier.folder))}`"
    return text
