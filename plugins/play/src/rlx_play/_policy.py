"""The weights of one checkpoint, and the prompts with which they answer the page's commands."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

import rlx
from rlx_prompts import Prompt, Prompter
from rlx_protocols import CanTravel, TakesPrompts

FALLEN_HEIGHT = 0.4
"""Of the standing height."""
_LONGEST_REWARD = 500
Kind = Literal["reward", "goal", "track", "steer", "go-to"]


@dataclass(frozen=True)
class Command:
    """A request from the page."""

    kind: Kind
    name: str = ""
    """The text of a reward, or the name of a goal or motion."""
    numbers: tuple[float, ...] = (0, 0, 0)
    """To steer: m/s, degrees to the left of where the robot faces, and rad/s to the left. To go to: x and y."""

    def __str__(self) -> str:
        if self.kind == "go-to":
            return "go to {:.1f}, {:.1f}".format(*self.numbers)
        if self.kind == "steer":
            moves = self.numbers[0] or self.numbers[2]
            return "{:g} m/s at {:g}°, turning {:g} rad/s".format(*self.numbers) if moves else "standing still"
        return f"{'motion' if self.kind == 'track' else self.kind} {self.name}"


@dataclass(frozen=True)
class Source:
    """What `rlx play` was given."""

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
    def __init__(self, source: Source, run: rlx.Run, env: Any, notify: Callable[[str], None]) -> None:
        agent: Any = run.agent
        self.agent = agent
        self.checkpoint = run.checkpoint
        self.is_followed = os.path.basename(os.path.realpath(os.path.expanduser(source.path))) != run.checkpoint.name
        """Whether newer checkpoints replace it, which they do unless the user named this one."""
        self.takes_prompts = issubclass(type(agent), TakesPrompts) and run.env_spec.physics_size > 0
        if source.motions is not None and not self.takes_prompts:
            raise rlx.InputError(f"--motions: the agent of {source.path} takes no prompts")
        self.names: dict[str, list[str]] = {}
        if self.takes_prompts:
            self._prompter = Prompter(run, seed=source.seed, motions=source.motions, notify=notify)
            self.names = self._prompter.names()
        self.can_travel = self.takes_prompts and isinstance(env, CanTravel)
        self.may_get_up = False
        """Whether it spent time on the floor in training."""
        self.limits = np.array([[-0.5, 0, -1], [0.5, 0, 1]])
        """The least and the greatest velocity that it reached on its feet in training."""
        if self.can_travel and len(visited := agent.visited_states()):
            heights = env.relative_height(visited)
            self.may_get_up = (heights < FALLEN_HEIGHT).mean() > 0.01
            if (is_up := heights > 2 * FALLEN_HEIGHT).any():
                self.limits = np.percentile(env.heading_velocity(visited[is_up]), [1, 99], axis=0)

    def prompt(self, command: Command) -> Prompt:
        """A command comes from the page, so it may name neither code nor a file."""
        if command.kind == "steer":
            speed, degrees, turn = command.numbers
            return self._prompter.velocity(speed * np.cos(angle := np.radians(degrees)), speed * np.sin(angle), turn)
        if command.kind == "go-to":
            return self._prompter.go_to(command.numbers[0], command.numbers[1])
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
        if self.takes_prompts:
            self._prompter.close()
