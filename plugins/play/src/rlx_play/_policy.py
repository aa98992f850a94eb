"""The weights of one checkpoint, and the prompts that they understand."""

import os
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import rlx
from rlx_play._commands import Command, Steering
from rlx_play._steering import steering_reward
from rlx_prompts import Prompt, Prompter

_LONGEST_REWARD = 500


@dataclass(frozen=True)
class Source:
    """What the command was given."""

    path: str
    overrides: tuple[str, ...] = ()
    motions: str | None = None
    seed: int = 0
    trust_code: bool = False

    def open(self) -> rlx.Run:
        return rlx.load(self.path, self.overrides, trust_code=self.trust_code)

    def make_env(self, run: rlx.Run) -> rlx.Env:
        """One environment. Random pushes would pass for faults of the policy, so only an override turns them on."""
        stored, calm = run.recipe["env"], dict[str, Any]()
        if stored.get("randomize") is True and not self._sets("env.randomize", "env.randomization", "env.pushes"):
            calm["randomize"] = False
        if isinstance(stored.get("pushes"), dict) and not self._sets("env.pushes"):
            calm["pushes"] = None
        return run.make_env(self.seed, num_envs=1, **calm)

    def _sets(self, *keys: str) -> bool:
        return any(override.startswith(keys) for override in self.overrides)


class Policy:
    def __init__(self, source: Source, run: rlx.Run) -> None:
        self.agent: Any = run.agent
        self.checkpoint = run.checkpoint
        self.takes_prompts = isinstance(self.agent, rlx.TakesPrompts) and run.env_spec.physics_size > 0
        if source.motions is not None and not self.takes_prompts:
            raise rlx.InputError(f"--motions: the agent of {source.path} takes no prompts")
        self._source = source
        self._prompter = Prompter(run, seed=source.seed, motions=source.motions) if self.takes_prompts else None

    @cached_property
    def names(self) -> dict[str, list[str]]:
        return self._prompter.names() if self._prompter else {}

    @property
    def is_followed(self) -> bool:
        """Whether newer checkpoints replace it, which they do unless the user named this one."""
        return os.path.basename(os.path.realpath(os.path.expanduser(self._source.path))) != self.checkpoint.name

    def prompt(self, command: Command, env: Any) -> Prompt:
        """A command comes from the page, so it may name neither code nor a file."""
        assert self._prompter
        if isinstance(command, Steering):
            return self._prompter.reward(steering_reward(env, command))
        if command.kind != "reward":
            if command.name not in self.names[command.kind]:
                raise rlx.InputError(f"there is no {command}")
            return self._prompter.goal(command.name) if command.kind == "goal" else self._prompter.track(command.name)
        if len(command.name) > _LONGEST_REWARD:
            raise rlx.InputError(f"a reward may have {_LONGEST_REWARD} characters, and this has {len(command.name):,}")
        if ":" in command.name:
            raise rlx.InputError("the page imports no code; give a module:function to `rlx prompt --reward`")
        return self._prompter.reward(command.name)

    def close(self) -> None:
        if self._prompter:
            self._prompter.close()
