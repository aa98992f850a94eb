"""Keeps commands and recipes working that were written for a shipped recipe which has since got another agent."""

from collections.abc import Mapping
from contextlib import suppress

from rlx._errors import InputError
from rlx._messages import notify
from rlx._planning import make_plan
from rlx._recipes.layers import Draft, Overrides, RecipeSource
from rlx._recipes.shipped import RELEASES
from rlx._recipes.validation import validate
from rlx._registry import Registry


def fitting_draft(recipe: RecipeSource, overrides: Overrides) -> Draft:
    """Built on today's shipped recipes, unless the user's keys fit only those of an earlier release."""
    overrides = overrides if isinstance(overrides, Mapping | str) else tuple(overrides)
    for release in RELEASES:
        earlier = Draft(recipe, overrides, release=release)
        if earlier.as_released and _outdated(Draft(recipe, overrides)) and _fits(earlier):
            notify(f"these keys were written for the recipe of rlx {release}, so {earlier.as_released[0]} is used")
            return Draft(recipe, overrides, release=release)
    return Draft(recipe, overrides)


def _outdated(draft: Draft) -> bool:
    # Another agent would lose the sizes of the networks, which it inherited from the earlier recipe.
    return ("agent",) in draft.retyped or not _fits(draft)


def _fits(draft: Draft) -> bool:
    with suppress(InputError):
        make_plan(validate(draft, Registry()))
        return True
    return False
