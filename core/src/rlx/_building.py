"""Builds the components of a recipe, each with a seed of its own."""

import zlib
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import numpy as np

from rlx._errors import InputError, cause
from rlx._kinds.component import Budget, Context, Group, State
from rlx._kinds.env import Env
from rlx._recipes.schema import Recipe


class Builder(ExitStack):
    """Closes what it built when it exits, but for the envs of `make_env`, which their users close."""

    def __init__(self, recipe: Recipe, group: Group | None = None, budget: Budget | None = None) -> None:
        super().__init__()
        self.recipe, self.group, self.budget = recipe, group or Group(), budget or Budget()

    def build(self, key: str, *arguments: Any) -> Any:
        choice = self.recipe.choices[key]
        component = choice.component(choice.settings, *arguments, self.context(key))
        self.callback(component.close)
        return component

    def evaluator(self, key: str) -> Any:
        try:
            return self.build(f"evaluators.{key}", self.make_env)
        except InputError as error:
            raise InputError(f"evaluators.{key}: {error}") from None

    def make_env(self, seed: int, **settings: Any) -> Env:
        choice = self.recipe.choices["env"]
        return choice.component(choice.changed(settings).settings, Context(seed, self.recipe.top.device))

    def context(self, key: str) -> Context:
        # Seeded by its key, so that adding or removing one component changes no other.
        sequence = np.random.SeedSequence(self.recipe.top.seed, spawn_key=(self.group.rank, zlib.crc32(key.encode())))
        seed = int(sequence.generate_state(1)[0] >> 1)
        return Context(seed, self.recipe.top.device, self.group, self.recipe.train.action_repeat, self.budget)


def load_state(name: str, loader: Callable[[State], None], state: State, source: object) -> None:
    """Loads a stored state, which may have been made with other settings."""
    try:
        loader(state)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    except (LookupError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{source}: the stored state of {name} does not fit the recipe ({cause(error)})") from error
