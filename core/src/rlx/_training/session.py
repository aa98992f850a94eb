"""One stretch of training, from claiming the folder to the closing summary."""

import os
import shlex
from contextlib import ExitStack, suppress
from pathlib import Path

from rlx._building import Builder
from rlx._compatibility import Compatibility
from rlx._errors import InputError, RunError, cause, notify
from rlx._kinds.component import Budget, Group, State, on_first_rank, together
from rlx._planning import Plan, make_plan, shortage
from rlx._recipes.draft import Draft, Overrides
from rlx._recipes.schema import Recipe
from rlx._recipes.validation import validate
from rlx._registry import installed
from rlx._storage.folder import RunFolder
from rlx._training.display import closing_text
from rlx._training.loop import Loop
from rlx._training.parts import Parts
from rlx._training.position import Position
from rlx._training.recording import Recorder


def start(draft: Draft, out: str | os.PathLike[str] | None) -> Path:
    """Trains a new run and returns its folder."""
    group = _current_group()
    plan = _plan(validate(draft), group)
    recipe, weights = plan.recipe, initial_weights(plan.recipe)
    with ExitStack() as stack:
        folder = RunFolder(on_first_rank(group, lambda: stack.enter_context(RunFolder.claim(out, recipe.public)).path))
        compatibility = Compatibility(recipe, folder)
        on_first_rank(group, compatibility.record)
        position = Position(budget=_budget(plan, group))
        parts = _build(plan._replace(recipe=compatibility.resolve(for_training=True)), stack, group, position, weights)
        del weights
        _train(Loop(parts, Recorder(recipe, folder, position, group), is_saved=False), None)
    return folder.path


def resume(folder: RunFolder, overrides: Overrides, trust_code: bool) -> None:
    """Goes on from the chosen checkpoint or the last whole one, or from the start if there is none yet."""
    group = _current_group()
    with ExitStack() as stack:
        on_first_rank(group, lambda: stack.enter_context(folder.lock()).is_locked)  # A lock cannot be sent.
        draft = Draft(folder.recipe_file, overrides, stored=True)
        compatibility = Compatibility(validate(draft, trust_code=trust_code), folder, draft)
        recipe = compatibility.resolve(for_training=True)
        checkpoint, position = on_first_rank(group, lambda: folder.starting_point(group.size)), Position()
        if checkpoint:
            position = Position(**together(group, lambda: checkpoint.read("loop", group.rank))[group.rank])
        plan = _plan(recipe, group)
        if position.budget is None or not position.updates:
            position.budget = _budget(plan, group)
        elif recipe.shares and position.budget != _budget(plan, group) and group.rank == 0:
            notify(f"{', '.join(recipe.shares)}: a share counts from the budget with which the run began, not this one")
        parts = _build(plan, stack, group, position, None if checkpoint else initial_weights(recipe))
        if checkpoint:
            fresh = list(filter(compatibility.is_changed, parts.evaluating))
            together(group, lambda: parts.restore(checkpoint, position, fresh))
        loop = Loop(parts, Recorder(recipe, folder, position, group), is_saved=bool(checkpoint))
        if checkpoint:
            loop.check_best_metric()
            on_first_rank(group, lambda: folder.go_back_to(checkpoint))
        on_first_rank(group, compatibility.record)
        _train(loop, loop.schedule.step)


def initial_weights(recipe: Recipe) -> State | None:
    """What `train.init_from` points at. Only arrays are read, so that run need not be trusted."""
    try:
        source = recipe.train.init_from
        return None if source is None else RunFolder.find(source).checkpoint_with("agent").read("agent")
    except InputError as error:
        raise InputError(f"train.init_from: {error}") from None


def _current_group() -> Group:
    """The ranks that `torchrun` started, or else this process alone."""
    if os.environ.get("WORLD_SIZE", "1") == "1" or not {"RANK", "MASTER_ADDR"} <= os.environ.keys():
        return Group()
    if group := installed().hook.rlx_group():
        return group
    raise InputError("WORLD_SIZE asks for several ranks, and no installed plugin can join them (see docs/runs.md)")


def _plan(recipe: Recipe, group: Group) -> Plan:
    plan = make_plan(recipe)
    group.check_device(recipe.top.device)
    if reason := shortage(plan):
        raise InputError(reason)
    return plan


def _budget(plan: Plan, group: Group) -> dict[str, int | None]:
    train = plan.recipe.train
    steps = None if plan.report.offline else train.env_steps
    return {"transitions": steps and steps // (group.size * train.action_repeat), "updates": train.updates}


def _build(plan: Plan, stack: ExitStack, group: Group, position: Position, weights: State | None) -> Parts:
    for notice in plan.report.notices if group.rank == 0 else ():
        notify(notice)
    return Parts(plan, stack.enter_context(Builder(plan.recipe, group, Budget(**position.budget or {}))), weights)


def _train(loop: Loop, resumed_at: int | None) -> None:
    recorder, group, folder = loop.recorder, loop.group, loop.recorder.folder
    with loop.stop:
        on_first_rank(group, lambda: recorder.start(resumed_at))
        if group.rank == 0:
            begun = "Training" if resumed_at is None else f"Resuming at step {resumed_at:,}"
            notify(f"{begun} in {folder.path}. Ctrl-C saves and stops")
        try:
            status = loop.run()
        except BaseException as error:
            # What went wrong matters more than a summary that cannot be written, as on a full disk.
            with suppress(RunError):
                recorder.end(*["interrupted"] if isinstance(error, KeyboardInterrupt) else ["failed", cause(error)])
            if not isinstance(error, RunError):
                raise
            text = f"{error}\nThe run is in {folder.path}; `rlx resume` goes on from its last whole checkpoint"
            for earlier in folder.checkpoints.series()[1:2]:  # Diverged weights can still be finite.
                text += f".\nIf that one had diverged, go back with `rlx resume {shlex.quote(str(earlier.folder))}`"
            raise RunError(text) from error
        summary, suggested = on_first_rank(group, lambda: recorder.end(status))
        if group.rank == 0:
            print(closing_text(loop.parts.plan, folder.path, summary, suggested), flush=True)
