"""The functions through which Python code trains, checks and opens runs."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

from PIL import Image

from rlx._building import Builder
from rlx._compatibility import Compatibility, evaluators_with_files
from rlx._errors import InputError
from rlx._hooks import Comparison
from rlx._kinds.component import Context, State
from rlx._kinds.env import Env
from rlx._kinds.group import Group
from rlx._memory import shortage
from rlx._planning import Report, make_plan, plan_agent, plan_env
from rlx._provenance import provenance
from rlx._recipes.layers import Draft, Overrides, RecipeSource, plain
from rlx._recipes.schema import Choice
from rlx._recipes.validation import validate, validate_env
from rlx._registry import Registry
from rlx._run import Run
from rlx._storage.files import writing
from rlx._storage.folder import RunFolder
from rlx._training import session

_Runs: TypeAlias = Run | str | os.PathLike[str] | Iterable[Run | str | os.PathLike[str]]


def run(recipe: RecipeSource, overrides: Overrides = (), out: str | os.PathLike[str] | None = None) -> Run:
    """Trains a new run in the folder `out`, by default a new one under `runs/`.

    `recipe` is a path, the name of a shipped recipe or a mapping. `overrides` is a list of `key=value` or a mapping of
    dotted keys. In a mapping, a class or function may stand wherever a `module:name` may. Ctrl-C and SIGTERM save the
    run, and then raise `KeyboardInterrupt` and `SystemExit`.
    """
    return Run(RunFolder(session.start(Draft(recipe, overrides), out)), trust_code=True)


def resume(run: str | os.PathLike[str], overrides: Overrides = (), *, trust_code: bool = False) -> Run:
    """Goes on from a run's last whole checkpoint, or from the one given. A larger budget extends a finished run."""
    folder = RunFolder.find(run)
    session.resume(folder, overrides, trust_code)
    # Either the stored code was trusted, or all the code that the recipe now names came from the caller.
    return Run(RunFolder(folder.path), trust_code=True)


def check(recipe: RecipeSource, overrides: Overrides = (), *, picture: str | os.PathLike[str] | None = None) -> Report:
    """Raises `InputError` for the mistakes that show without building the agent. Too little memory is only a notice.

    `picture` is a PNG file in which to save the env's portrait.
    """
    registry = Registry()
    plan = make_plan(validate(Draft(recipe, overrides), registry))
    session.initial_weights(plan.recipe)
    with Builder(plan.recipe) as builder:
        # Only an env can read an evaluator's clips, and planning has none.
        for key in evaluators_with_files(plan.recipe):
            builder.evaluator(key)
    if picture is not None:
        _save_portrait(plan.recipe.env, Path(picture))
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
    valid = validate(Draft(recipe, overrides), registry)
    plan_agent(valid, plan_env(valid))
    counts = {"env_steps": 0, "updates": 0}
    with RunFolder.claim(out, valid.public["name"]) as folder:
        folder.write_recipe(valid.public, provenance(registry))
        Compatibility(valid, folder).record()
        folder.checkpoints.save("step", 0, {"agent": lambda: weights}, counts, Group())
        folder.write_summary({"status": "finished", **counts, "seconds": 0.0, "first": {}, "last": {}})
    return Run(folder, trust_code=True)


def sweep(
    recipe: RecipeSource,
    grid: Overrides = (),
    out: str | os.PathLike[str] | None = None,
    *,
    address: str | None = None,
    cpus: int = 1,
    gpus: float = 0,
    retries: int = 3,
) -> list[Run]:
    """Trains every combination of the values, as `rlx sweep --local` does, or on the Ray cluster at `address`.

    `grid` is a list of `key=a,b`, or a mapping from dotted keys to lists of values. A value that is no list applies
    to every run. The runs are returned in the order of the grid. If one fails, the others go on, and then this raises
    `RunError`.
    """
    return _from_plugin("sweep", "sweep")(
        recipe=plain(recipe, ()),
        grid={key: _axis(key, values) for key, values in grid.items()} if isinstance(grid, Mapping) else _texts(grid),
        out=None if out is None else Path(out),
        address=address,
        cpus=cpus,
        gpus=gpus,
        retries=retries,
    )


def compare(runs: _Runs | Mapping[str, _Runs], metrics: Iterable[str] = (), columns: Iterable[str] = ()) -> Comparison:
    """The table of `rlx compare`, for runs, run folders or folders of them. A mapping gives the groups their names.

    `metrics` is a list of what `--metric` takes, and `columns` a list of the names of the columns to show.
    """
    groups = [(str(name), own) for name, own in runs.items()] if isinstance(runs, Mapping) else [(None, runs)]
    paths = [(name, path) for name, own in groups for path in _folders(own)]
    return _from_plugin("compare", "mlflow")(runs=paths, metrics=_texts(metrics), columns=_texts(columns))


def _save_portrait(env: Choice, file: Path) -> None:
    if file.suffix.lower() != ".png" or not file.parent.is_dir():
        raise InputError(f"--picture: {file} should be a .png file in a folder that exists")
    if (pixels := env.component.portrait(env.settings)) is None:
        raise InputError(f"--picture: the env {env.name} has no picture")
    with writing(file):
        Image.fromarray(pixels).save(file)


def _from_plugin(function: str, plugin: str) -> Callable[..., Any]:
    registry = Registry()
    for hooks in registry.hooks:
        if (hook := getattr(hooks, f"rlx_{function}")).get_hookimpls():
            return hook
    advice = (
        f"rlx.{function} comes with the plugin rlx-{plugin}; in a checkout of rlx, run: pip install ./plugins/{plugin}"
    )
    raise InputError("\n".join([advice, *registry.broken]))


def _axis(key: str, values: Any) -> list[Any]:
    values = values.tolist() if hasattr(values, "tolist") and not callable(values) else values
    given = list(values) if isinstance(values, Iterable) and not isinstance(values, str | Mapping) else [values]
    axis = [plain(value, (key,)) for value in given]
    code = {id(value): name for value, name in zip(given, axis, strict=True) if callable(value)}
    if len(set(code.values())) < len(code):
        raise InputError(
            f"{key}: two of these have the same name and definition, so their runs could not be told apart"
        )
    return axis


def _folders(runs: Any) -> list[Path]:
    listed = [runs] if isinstance(runs, Run | str | os.PathLike) else runs
    return [run.folder if isinstance(run, Run) else Path(run) for run in listed]


def _texts(texts: Iterable[str]) -> list[str]:
    return [texts] if isinstance(texts, str) else list(texts)
