"""Builds the components of a recipe, each with a seed of its own."""

import zlib
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np

from rlx._env_process import EnvProcess
from rlx._errors import InputError
from rlx._kinds.agent import Agent
from rlx._kinds.buffer import Buffer, Storage
from rlx._kinds.component import Budget, Context
from rlx._kinds.env import Env, EnvSpec
from rlx._kinds.evaluator import Evaluator, Prioritizer
from rlx._kinds.group import Group
from rlx._recipes.schema import Choice, Recipe
from rlx._recipes.sections import changed


class Builder(ExitStack):
    """Closes what it built when it exits, but for the envs of `make_env`, which their users close."""

    def __init__(self, recipe: Recipe, group: Group | None = None, budget: Budget | None = None) -> None:
        super().__init__()
        self.recipe = recipe
        self.group = group or Group()
        self.budget = budget or Budget()

    def env(self) -> Env:
        return self._build("env", self.recipe.env)

    def env_process(self) -> EnvProcess:
        """The other ranks cannot be reached from it."""
        process = EnvProcess(self.recipe.env, replace(self._context("env"), group=Group()))
        self.callback(process.close)
        return process

    def agent(self, env: EnvSpec) -> Agent:
        return self._build("agent", self.recipe.agent, env)

    def buffer(self, key: str, env: Env, storage: Storage) -> Buffer:
        return self._build(f"buffers.{key}", self.recipe.buffers[key], env, storage)

    def evaluators(self) -> dict[str, Evaluator]:
        return {key: self.evaluator(key) for key in self.recipe.evaluators}

    def evaluator(self, key: str) -> Evaluator:
        try:
            return self._build(f"evaluators.{key}", self.recipe.evaluators[key], self.make_env)
        except InputError as error:
            raise InputError(self.recipe.scrub(f"evaluators.{key}: {error}")) from None

    def prioritizer(self) -> Prioritizer | None:
        return self._build("prioritizer", self.recipe.prioritizer) if self.recipe.prioritizer else None

    def make_env(self, seed: int, **settings: Any) -> Env:
        choice = self.recipe.env
        return choice.component(changed(choice.settings, settings, "env"), Context(seed, self.recipe.device))

    def _build(self, key: str, choice: Choice, *arguments: Any) -> Any:
        component = choice.component(choice.settings, *arguments, self._context(key))
        self.callback(component.close)
        return component

    def _context(self, key: str) -> Context:
        # Seeded by its key, so that adding or removing one component changes no other.
        sequence = np.random.SeedSequence(self.recipe.seed, spawn_key=(self.group.rank, zlib.crc32(key.encode())))
        seed = int(sequence.generate_state(1)[0] >> 1)
        return Context(seed, self.recipe.device, self.group, self.recipe.train.action_repeat, self.budget)
