"""The commands that take a recipe or a run."""

import codecs
import json
import sys
from contextlib import redirect_stdout
from typing import Annotated

import typer

import rlx
from rlx._messages import notify, number_text, size_text

RecipeArgument = Annotated[str, typer.Argument(metavar="RECIPE", help="A YAML file, or the name of a shipped recipe.")]
RunArgument = Annotated[str, typer.Argument(metavar="RUN", help="The folder of a run.")]
Overrides = Annotated[
    list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="Changes to the recipe, such as seed=1.")
]
TrustCode = Annotated[
    bool, typer.Option("--trust-code", help="Import the code that the stored recipe names as module:name.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print only JSON.")]


def run(
    recipe: RecipeArgument,
    overrides: Overrides = None,
    out: Annotated[
        str | None, typer.Option(metavar="DIR", help="The run folder; by default a new one under runs/.")
    ] = None,
) -> None:
    """Train a recipe."""
    rlx.run(recipe, overrides or (), out)


def resume(run: RunArgument, overrides: Overrides = None, trust_code: TrustCode = False) -> None:
    """Go on from a run's last checkpoint or from an earlier one, or extend a finished run."""
    rlx.resume(run, overrides or (), trust_code=trust_code)


def check(
    recipe: RecipeArgument,
    overrides: Overrides = None,
    picture: Annotated[str | None, typer.Option(metavar="FILE.png", help="Save a picture of the env.")] = None,
) -> None:
    """Validate a recipe, and show it resolved, with its parameters and memory."""
    from rlx._yaml.writing import to_yaml

    with redirect_stdout(sys.stderr):
        report = rlx.check(recipe, overrides or (), picture=picture)
    # Recipes are read as UTF-8, so in any other encoding only YAML's own escapes read back.
    print(to_yaml(report.recipe, escape=codecs.lookup(sys.stdout.encoding or "utf-8").name != "utf-8"))
    # As comments, so that the whole output is a recipe.
    for title, sizes, text in (
        ("Parameters", report.parameters, "{:,}".format),
        ("Memory", report.memory_bytes, size_text),
    ):
        print(f"# {title}: {text(sum(sizes.values()))}")
        for name, size in sizes.items():
            print(f"#   {name:<24}{text(size):>14}")
    if report.facts:
        print("# Env", *(f"#   {name:<23} {fact}" for name, fact in report.facts.items()), sep="\n")
    sys.stdout.flush()
    for notice in report.notices:
        notify(notice)


def evaluate(
    run: RunArgument,
    overrides: Overrides = None,
    as_json: AsJson = False,
    out: Annotated[
        str | None, typer.Option(metavar="DIR", help="Where tables and videos go; by default RUN/eval.")
    ] = None,
    trust_code: TrustCode = False,
) -> None:
    """Run the evaluators on a saved run, or on one of its checkpoints."""
    from rlx._storage.files import finite

    with redirect_stdout(sys.stderr):
        opened = rlx.load(run, overrides or (), trust_code=trust_code)
        metrics = opened.evaluate(out or opened.folder / "eval")
    if as_json:
        print(json.dumps(finite(metrics), indent=2))
        return
    width = max(map(len, metrics), default=0)
    for name, value in metrics.items():
        print(f"{name:<{width}}  {number_text(value)}")
