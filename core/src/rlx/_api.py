"""The functions and the class through which Python code trains, checks and opens runs."""

import os
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from PIL import Image

from rlx._building import Builder, load_state
from rlx._compatibility import Compatibility
from rlx._errors import InputError, RunError, notify, refuse, suggestion
from rlx._inputs import inputs
from rlx._kinds.agent import Agent, hold_actions
from rlx._kinds.component import Context, Group, State
from rlx._kinds.env import Env, EnvSpec
from rlx._planning import Report, make_plan, plan, plan_evaluators, shortage
from rlx._recipes.draft import Draft, Overrides, RecipeSource, to_plain
from rlx._recipes.schema import Recipe
from rlx._recipes.validation import validate, validate_env
from rlx._registry import run_path
from rlx._storage.checkpoints import Checkpoint
from rlx._storage.files import replace_json, writing
from rlx._storage.folder import InputRecord, RunFolder, named_metrics, write_evaluation
from rlx._training import session
from rlx._yaml import read_file


class Run:
    """What `rlx.run`, `rlx.resume` and `rlx.load` return. Its constructor is not public.

    `recipe`, `summary`, `history`, `inputs` and `buffer_state` read only files, and so need no plugins and no trust.
    """

    def __init__(self, folder: RunFolder, overrides: Overrides = (), trust_code: bool = False) -> None:
        self._folder, self._trust_code = folder, trust_code
        self._overrides = overrides if isinstance(overrides, Mapping | str) else tuple(overrides)
        self.folder: Path = folder.path
        self.recipe: dict[str, Any] = to_plain(read_file(folder.recipe_file)[0])
        """As in `recipe.yaml`, with any overrides."""
        self.recipe.pop("format", None)
        if self._overrides:
            self.recipe |= {key: x for key, x in self._compatibility.recipe.public.items() if key != "prioritizer"}

    def __repr__(self) -> str:
        return f"Run({str(self.folder)!r})"

    @property
    def summary(self) -> dict[str, Any]:
        """What `summary.json` says now."""
        if summary := self._folder.read_summary():
            return summary
        raise InputError(f"{self._folder.summary_file} is missing or damaged; `rlx resume` writes it anew")

    @property
    def inputs(self) -> dict[str, dict[str, str]]:
        """For each setting that names files, the SHA-256 of each file that the run was last trained with."""
        return (self._folder.read_inputs() or InputRecord()).files

    def history(self) -> list[dict[str, Any]]:
        """The rows of `metrics.jsonl`. Each has `step` and some of the metrics."""
        return self._folder.read_metrics()

    @cached_property
    def env_spec(self) -> EnvSpec:
        """What the run's env is like, without building it."""
        return plan(self._valid.choices["env"])

    @cached_property
    def checkpoint(self) -> Path:
        """The folder of the checkpoint that `agent` comes from."""
        return self._folder.checkpoint_with("agent").folder

    @cached_property
    def agent(self) -> Agent:
        """The agent, with the weights of the last whole checkpoint or of the one that was opened."""
        spec, weights = self.env_spec, Checkpoint(self.checkpoint).read("agent")
        if not self._compatibility.lacks_inputs:  # The plan asks for all that training needs.
            plan(self._valid.choices["agent"], spec)
        agent = Builder(self._valid).build("agent", spec)
        load_state("agent", agent.load_weights, weights, self.checkpoint)
        hold_actions(agent, self._valid.train.action_repeat)
        return agent

    def make_env(self, seed: int, **settings: Any) -> Env:
        """A new env, which the caller closes. `settings`, such as `num_envs`, replace those of the recipe."""
        return Builder(self._valid).make_env(seed, **settings)

    def evaluate(self, out: str | os.PathLike[str] | None = None) -> dict[str, float]:
        """Runs every evaluator on the agent. The metrics are named as in training: `eval/EVALUATOR/METRIC`.

        With `out`, tables and videos are written to `out/EVALUATOR/`.
        """
        if not self._valid.group("evaluator"):
            raise InputError(f"{self.folder} has no evaluators; add one with evaluators.NAME.type=... (see `rlx list`)")
        mistakes: list[str] = []
        keys = plan_evaluators(self._valid, self.env_spec, mistakes)
        refuse(mistakes)
        self._compatibility.notify_of_evaluators()
        with Builder(self._valid) as builder:
            agent, evaluators = self.agent, {key: builder.evaluator(key) for key in keys}
            evaluations = {key: evaluator.evaluate(agent) for key, evaluator in evaluators.items()}
        try:
            for key, evaluation in evaluations.items():
                for path in write_evaluation(Path(os.path.expanduser(out), key), evaluation) if out else ():
                    notify(f"wrote {path}")
        except RunError as error:  # A run on a read-only disk can still be scored.
            notify(str(error))
        return named_metrics(evaluations)

    def buffer_state(self, key: str) -> State:
        """The stored state of a buffer, on rank 0. Its arrays are read-only views of the file."""
        if key not in (known := self.recipe.get("buffers") or {}):
            raise InputError(f"{self.folder} has no buffer {key!r}. {suggestion(key, known)}")
        return self._folder.checkpoint_with(f"buffers.{key}").read(f"buffers.{key}")

    @cached_property
    def _compatibility(self) -> Compatibility:
        draft = Draft(self._folder.recipe_file, self._overrides, stored=True)
        return Compatibility(validate(draft, trust_code=self._trust_code, for_training=False), self._folder, draft)

    @cached_property
    def _valid(self) -> Recipe:
        recipe = self._compatibility.resolve(for_training=False)
        for notice in recipe.notices:
            notify(notice)
        return recipe


def run(recipe: RecipeSource, overrides: Overrides = (), out: str | os.PathLike[str] | None = None) -> Run:
    """Trains a new run in the folder `out`, by default a new one under `runs/`.

    `recipe` is a path, the name of a shipped recipe or a mapping. `overrides` is a list of `key=value` or a mapping of
    dotted keys. In a mapping, a class or function may stand wherever a `module:name` may. Ctrl-C and SIGTERM save the
    run, and then raise `KeyboardInterrupt` and `SystemExit`.
    """
    return Run(RunFolder(session.start(Draft(recipe, overrides), out)), trust_code=True)


def resume(run: str | os.PathLike[str], overrides: Overrides = (), *, trust_code: bool = False) -> Run:
    """Goes on from a run's last whole checkpoint, or from the one given. A larger budget extends a finished run."""
    if run_path(run) != os.fspath(run):
        raise InputError(f"{run} holds weights alone; to start a new run from them, use train.init_from={run}")
    folder = RunFolder.find(run)
    session.resume(folder, overrides, trust_code)
    # Either the stored code was trusted, or all the code that the recipe now names came from the caller.
    return Run(RunFolder(folder.path), trust_code=True)


def check(recipe: RecipeSource, overrides: Overrides = (), *, picture: str | os.PathLike[str] | None = None) -> Report:
    """Raises `InputError` for the mistakes that show without building the agent. Too little memory is only a notice.

    `picture` is a PNG file in which to save the env's portrait.
    """
    if picture is not None and not (Path(picture).suffix.lower() == ".png" and Path(picture).parent.is_dir()):
        raise InputError(f"--picture: {picture} should be a .png file in a folder that exists")
    whole = make_plan(valid := validate(Draft(recipe, overrides)))
    session.initial_weights(valid)
    with Builder(valid) as builder:
        # Only an env can read an evaluator's files, and planning has none.
        for key in {each.choice.keys[1] for _, each in inputs(valid) if each.choice.kind == "evaluator"}:
            builder.evaluator(key)
    if picture is not None:
        env = valid.choices["env"]
        if (pixels := env.component.portrait(env.settings)) is None:
            raise InputError(f"--picture: the env {env.name} has no picture")
        with writing(Path(picture)):
            Image.fromarray(pixels).save(picture)
    return replace(whole.report, notices=(*whole.report.notices, *filter(None, [shortage(whole)])))


def load(run: str | os.PathLike[str], overrides: Overrides = (), *, trust_code: bool = False) -> Run:
    """Opens a run's folder, one of its checkpoints, `RUN/checkpoints/best`, or a shipped run by its name.

    Code that the stored recipe names as `module:name` is imported only with `trust_code`.
    """
    return Run(RunFolder.find(run), overrides, trust_code)


def make_env(recipe: RecipeSource, overrides: Overrides = ()) -> Env:
    """Builds the env of a recipe, with its seed. The recipe needs no other section. The caller closes the env."""
    choice, top = validate_env(Draft(recipe, overrides))
    return choice.component(choice.settings, Context(top.seed, top.device))


def store(
    recipe: RecipeSource, weights: State, overrides: Overrides = (), out: str | os.PathLike[str] | None = None
) -> Run:
    """Makes a run of weights that were trained elsewhere, given as the agent's `load_weights` takes them.

    It can be opened, evaluated and named in `train.init_from`, but not resumed.
    """
    valid, counts = validate(Draft(recipe, overrides)), {"env_steps": 0, "updates": 0}
    plan(valid.choices["agent"], plan(valid.choices["env"]))
    with RunFolder.claim(out, valid.public) as folder:
        folder.write_provenance()
        Compatibility(valid, folder).record()
        folder.checkpoints.save("step", 0, {"agent": lambda: weights}, counts, Group())
        replace_json(folder.summary_file, {"status": "finished", **counts, "seconds": 0.0, "first": {}, "last": {}})
    return Run(folder, trust_code=True)
