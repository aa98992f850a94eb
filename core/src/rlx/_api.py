"""The functions through which Python code trains, checks and opens runs."""

import os
from dataclasses import replace

from rlx._building import Builder
from rlx._kinds.component import Context, State
from rlx._kinds.env import Env
from rlx._kinds.group import Group
from rlx._meaning import Meaning, evaluators_with_files
from rlx._memory import shortage
from rlx._planning import Report, make_plan, plan_agent, plan_env
from rlx._provenance import provenance
from rlx._recipes.earlier import fitting_draft
from rlx._recipes.layers import Draft, Overrides, RecipeSource
from rlx._recipes.validation import validate, validate_env
from rlx._registry import Registry
from rlx._run import Run
from rlx._storage.folder import RunFolder
from rlx._training import session


def run(recipe: RecipeSource, overrides: Overrides = (), out: str | os.PathLike[str] | None = None) -> Run:
    """Trains a new run in the folder `out`, by default a new one under `runs/`.

    `recipe` is a path, the name of a shipped recipe or a mapping. `overrides` is a list of `key=value` or a mapping of
    dotted keys. Ctrl-C and SIGTERM save the run, and then raise `KeyboardInterrupt` and `SystemExit`.
    """
    return Run(RunFolder(session.start(fitting_draft(recipe, overrides), out)), trust_code=True)


def resume(run: str | os.PathLike[str], overrides: Overrides = (), *, trust_code: bool = False) -> Run:
    """Goes on from a run's last whole checkpoint, or from the one given. A larger budget extends a finished run."""
    folder = RunFolder.find(run)
    session.resume(folder, overrides, trust_code)
    # Either the stored code was trusted, or all the code that the recipe now names came from the caller.
    return Run(RunFolder(folder.path), trust_code=True)


def check(recipe: RecipeSource, overrides: Overrides = ()) -> Report:
    """Raises `InputError` for the mistakes that show without building the agent. Too little memory is only a notice."""
    registry = Registry()
    plan = make_plan(validate(fitting_draft(recipe, overrides), registry))
    session.initial_weights(plan.recipe)
    with Builder(plan.recipe) as builder:
        # Only an env can read an evaluator's clips, and planning has none.
        for key in evaluators_with_files(plan.recipe):
            builder.evaluator(key)
    notices = (*registry.problems, *plan.report.notices, *filter(None, [shortage(plan)]))
    return replace(plan.report, notices=notices)


def load(run: str | os.PathLike[str], overrides: Overrides = (), *, trust_code: bool = False) -> Run:
    """Opens a run's folder, one of its checkpoints, or `RUN/checkpoints/best`.

    Code that the stored recipe names as `module:name` is imported only with `trust_code`.
    """
    return Run(RunFolder.find(run), overrides, trust_code)


def make_env(recipe: RecipeSource, overrides: Overrides = ()) -> Env:
    """Builds the env of a recipe, with its seed. The recipe needs no other section. The caller closes the env."""
    choice, top = validate_env(Draft(recipe, overrides), Registry())
    return choice.component(choice.settings, Context(top.seed, top.device))


def store(
    recipe: RecipeSource, weights: State, overrides: Overrides = (), out: str | os.PathLike[str] | None = None
) -> Run:
    """Makes a run of weights that were trained elsewhere, given as the agent's `load_weights` takes them.

    It can be opened, evaluated and named in `train.init_from`, but not resumed.
    """
    registry = Registry()
    valid = validate(fitting_draft(recipe, overrides), registry)
    plan_agent(valid, plan_env(valid))
    counts = {"env_steps": 0, "updates": 0}
    with RunFolder.claim(out, valid.public["name"]) as folder:
        folder.write_recipe(valid.public, provenance(registry))
        Meaning(valid, folder).keep()
        folder.checkpoints.save("step", 0, {"agent": lambda: weights}, counts, Group())
        folder.write_summary({"status": "finished", **counts, "seconds": 0.0, "first": {}, "last": {}})
    return Run(folder, trust_code=True)
