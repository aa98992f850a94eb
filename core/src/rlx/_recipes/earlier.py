"""Keeps commands and recipes working that were written for a shipped recipe which has since been replaced."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress

from rlx._errors import InputError
from rlx._messages import notify
from rlx._planning import make_plan
from rlx._recipes.layers import Draft, Overrides, RecipeSource
from rlx._recipes.shipped import RELEASES, shipped_recipes
from rlx._recipes.tree import reach
from rlx._recipes.validation import validate
from rlx._registry import Registry
from rlx._storage.folder import RunFolder


def fitting_draft(recipe: RecipeSource, overrides: Overrides) -> Draft:
    """Built on today's shipped recipes, unless the user's keys fit only those of an earlier release."""
    overrides = overrides if isinstance(overrides, Mapping | str) else tuple(overrides)
    for release in RELEASES:
        earlier = Draft(recipe, overrides, release=release)
        if earlier.as_released and _outdated(Draft(recipe, overrides), earlier, release) and _fits(earlier):
            notify(f"these keys were written for the recipe of rlx {release}, so {earlier.as_released[0]} is used")
            return Draft(recipe, overrides, release=release)
    return Draft(recipe, overrides)


def _outdated(draft: Draft, earlier: Draft, release: str) -> bool:
    # Another agent would lose the sizes of the networks, which it inherited from the earlier recipe.
    loses_sizes = ("agent",) in draft.retyped and _got_another_agent(earlier.as_released[0])
    return loses_sizes or _starts_from(draft, release) or not _fits(draft)


def _got_another_agent(name: str) -> bool:
    then, now = (Draft(shipped_recipes()[each]).data["agent"]["type"] for each in (name, name.partition("/")[2]))
    return then != now


def _starts_from(draft: Draft, release: str) -> bool:
    """Whether `train.init_from` names a run of that release, whose weights fit only its networks."""
    keys = ("train", "init_from")
    reached, path = reach(draft.data, keys)
    if reached == keys and isinstance(path, str):
        with suppress(InputError, OSError, ValueError, KeyError):
            run = RunFolder.find(draft.origin(keys).folder / os.path.expanduser(path))
            return json.loads(run.provenance_file.read_bytes())["rlx-core"] == f"{release}+rlx"
    return False


def _fits(draft: Draft) -> bool:
    with suppress(InputError):
        make_plan(validate(draft, Registry()))
        return True
    return False
