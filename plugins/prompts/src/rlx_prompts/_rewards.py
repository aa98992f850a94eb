"""Rewards made of an env's tasks, velocities, users' functions and numbers. Their text is parsed, never evaluated."""

import inspect
import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn, TypeAlias

import numpy as np

import rlx
from rlx_prompts._steering import TOLERANCES, velocity_rewards
from rlx_protocols import CanTravel, HasLinks, HasRewardTasks, HasTaskTargets, TakesRewardFunctions

RewardFunction: TypeAlias = Callable[..., rlx.Array]
"""From (physics), (physics, link) or a world's (model, state, action) to the reward of each state."""
_Formula: TypeAlias = Callable[[Mapping[str, Any]], Any]
"""From the value of each name to that of the reward."""

_NUMBER = r"-?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_TOKEN = re.compile(rf"[+*()]|{_NUMBER}(?![^\s+*()])|[^\s+*()]+")
_DEEPEST, _LARGEST = 30, 1000


class Reward:
    """A product or weighted sum, such as `0.5 * stand + walk * my_module:reward`, or a single function."""

    def __init__(self, task: str | RewardFunction) -> None:
        self.text = task.strip() if isinstance(task, str) else None
        """What builds this reward again. A function that was handed over as an object has none."""
        if isinstance(task, str):
            parser = _Parser(task)
            self.name, self.formula, self.parts = " ".join(task.split()), parser.parse(), parser.names
            self.functions = {name: rlx.import_code(name, "reward") for name in self.parts if ":" in name}
        else:
            self.name = getattr(task, "__name__", type(task).__name__)
            self.formula, self.parts, self.functions = lambda values: values[self.name], [self.name], {self.name: task}
        self.velocities = {
            name: numbers(name.removeprefix("velocity="), "a velocity", "VX,VY,WZ")
            for name in self.parts
            if name.startswith("velocity=")
        }
        self.tasks = [name for name in self.parts if name not in self.functions | self.velocities]

    def targets(self, env: Any) -> dict[str, Mapping[str, float]]:
        """The speeds and the height that each of its velocities and tasks asks for."""
        tasks = {name: env.task_targets(name) for name in self.tasks} if isinstance(env, HasTaskTargets) else {}
        return tasks | {name: dict(zip(TOLERANCES, each, strict=False)) for name, each in self.velocities.items()}


def numbers(text: str, what: str, form: str) -> tuple[float, ...]:
    """As many numbers as `form` has between its commas."""
    try:
        values = tuple(float(part) + 0.0 for part in text.split(","))
    except ValueError:
        values = ()
    if len(values) != form.count(",") + 1 or not all(abs(value) <= _LARGEST for value in values):
        raise rlx.InputError(f"{what} is {form}: numbers of at most {_LARGEST}, with commas between them; not {text!r}")
    return values


def compute_rewards(env: Any, rewards: Sequence[Reward], physics: rlx.Array) -> rlx.Array:
    """Of shape (rewards, states). The env is asked once, for all the tasks that they name."""
    values: dict[str, rlx.Array] = {}
    if tasks := list(dict.fromkeys(name for reward in rewards for name in reward.tasks)):
        if not isinstance(env, HasRewardTasks):
            raise rlx.InputError(
                f"the env has no reward tasks, and so no {tasks[0]!r}; give a reward of your own as module:function"
            )
        values |= zip(tasks, env.rewards(tasks, physics), strict=True)
    if velocities := {name: each for reward in rewards for name, each in reward.velocities.items()}:
        if not isinstance(env, CanTravel):
            raise rlx.InputError("a velocity needs a robot that moves over a floor, and this env has none")
        values |= zip(velocities, velocity_rewards(env, list(velocities.values()), physics), strict=True)
    results = np.empty((len(rewards), len(physics)), np.float32)
    for result, reward in zip(results, rewards, strict=True):
        own = {name: _call(env, name, function, physics) for name, function in reward.functions.items()}
        with np.errstate(over="ignore", invalid="ignore"):
            result[:] = reward.formula(values | own)
        if not np.isfinite(result).all():
            raise rlx.InputError(f"the reward {reward.name} is not finite in every state")
    return results


def _call(env: Any, name: str, function: RewardFunction, physics: rlx.Array) -> rlx.Array:
    try:
        parameters = inspect.signature(function).parameters.values()
        required = sum(each.default is each.empty and each.kind <= each.POSITIONAL_OR_KEYWORD for each in parameters)
        if required < 2:
            result = np.asarray(function(physics.copy()))
        elif required == 2 and isinstance(env, HasLinks):
            result = np.asarray(function(physics.copy(), lambda link: env.link_positions(physics, [link])[:, 0]))
        elif required == 3 and isinstance(env, TakesRewardFunctions):
            result = env.function_rewards([function], physics)[0]
        else:
            raise rlx.InputError(
                f"the reward {name} takes ({', '.join(each.name for each in parameters)}), which this env does not "
                "offer; write it as a function of physics states alone"
            )
    except rlx.InputError:
        raise
    except Exception as error:
        raise rlx.InputError(f"the reward {name} failed on states of shape {physics.shape}: {error!r}") from error
    if result.shape != (len(physics),) or result.dtype.kind not in "biuf":
        raise rlx.InputError(
            f"the reward {name} must give one number per state, of shape ({len(physics)},), "
            f"not {result.dtype} of shape {result.shape}"
        )
    return result.astype(np.float64)


class _Parser:
    """Names hold dashes, so a minus is an operator only where it stands alone."""

    def __init__(self, text: str) -> None:
        self.names: list[str] = []
        self._text = text
        self._tokens = ["", *reversed(_TOKEN.findall(text))]

    def parse(self) -> _Formula:
        formula = self._sum(0)
        if self._tokens[-1]:
            self._refuse("+, - or *")
        if not self.names:
            raise rlx.InputError(f"the reward {self._text!r} names no task")
        return formula

    def _sum(self, depth: int) -> _Formula:
        terms = [(1, self._product(depth))]
        while self._tokens[-1] in ("+", "-"):
            terms.append((-1 if self._tokens.pop() == "-" else 1, self._product(depth)))
        return lambda values: sum(sign * term(values) for sign, term in terms)

    def _product(self, depth: int) -> _Formula:
        factors = [self._factor(depth)]
        while self._tokens[-1] == "*":
            self._tokens.pop()
            factors.append(self._factor(depth))
        return lambda values: math.prod(factor(values) for factor in factors)

    def _factor(self, depth: int) -> _Formula:
        if self._tokens[-1] in ("", "+", "-", "*", ")"):
            self._refuse("a task or a number")
        token = self._tokens.pop()
        if re.fullmatch(_NUMBER, token) and math.isfinite(number := float(token)):
            return lambda values: number
        if token != "(":
            self.names.append(token)
            return lambda values: values[token]
        if depth == _DEEPEST:
            raise rlx.InputError(f"a reward may have at most {_DEEPEST} brackets within each other")
        inner = self._sum(depth + 1)
        if self._tokens[-1] != ")":
            self._refuse("a closing bracket")
        self._tokens.pop()
        return inner

    def _refuse(self, wanted: str) -> NoReturn:
        found = repr(self._tokens[-1]) if self._tokens[-1] else "the end"
        raise rlx.InputError(f"cannot read the reward {self._text!r}: expected {wanted}, but found {found}")
