"""Rewards made of an env's tasks, users' functions and numbers. Their text is parsed and never evaluated."""

import inspect
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NoReturn, TypeAlias

import numpy as np

import rlx

RewardFunction: TypeAlias = Callable[..., rlx.Array]
"""From physics states, one a row, or from a world's (model, state, action), to the reward of each state."""

_NUMBER = r"-?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_TOKEN = re.compile(rf"[+*()]|{_NUMBER}(?![^\s+*()])|[^\s+*()]+")
_DEEPEST = 30


@dataclass(frozen=True)
class _Combination:
    operation: np.ufunc
    parts: tuple["_Node", ...]


_Node: TypeAlias = _Combination | float | str


class Reward:
    """A product or weighted sum, such as `0.5 * stand + walk * my_module:reward`, or a single function."""

    def __init__(self, task: str | RewardFunction) -> None:
        self.functions: dict[str, RewardFunction] = {}
        self.text = task.strip() if isinstance(task, str) else None
        """What builds this reward again. A function that was handed over as an object has none."""
        if isinstance(task, str):
            self.name = " ".join(task.split())
            self.root = _Parser(task).parse()
            for name in _names(self.root):
                if ":" in name:
                    self.functions[name] = rlx.import_code(name, "reward")
        else:
            self.root = self.name = getattr(task, "__name__", type(task).__name__)
            self.functions[self.name] = task
        self.tasks = [name for name in _names(self.root) if name not in self.functions]
        if not self.tasks and not self.functions:
            raise rlx.InputError(f"the reward {task!r} names no task")


def compute_rewards(env: rlx.Env, rewards: Sequence[Reward], physics: rlx.Array) -> rlx.Array:
    """Of shape (rewards, states). The env is asked once, for all the tasks that they name."""
    tasks = list(dict.fromkeys(name for reward in rewards for name in reward.tasks))
    values = {}
    if tasks:
        if not isinstance(env, rlx.HasRewardTasks):
            raise rlx.InputError(
                f"the env has no reward tasks, and so no {tasks[0]!r}; give a reward of your own as module:function"
            )
        values = dict(zip(tasks, env.rewards(tasks, physics), strict=True))
    results = np.empty((len(rewards), len(physics)), np.float32)
    for result, reward in zip(results, rewards, strict=True):
        own = {name: _call(env, name, function, physics) for name, function in reward.functions.items()}
        with np.errstate(over="ignore", invalid="ignore"):
            result[:] = _value(reward.root, values | own)
        if not np.isfinite(result).all():
            raise rlx.InputError(f"the reward {reward.name} is not finite in every state")
    return results


def _takes(function: RewardFunction, arguments: int) -> bool:
    try:
        inspect.signature(function).bind(*range(arguments))
    except (TypeError, ValueError):
        return False
    return True


def _call(env: rlx.Env, name: str, function: RewardFunction, physics: rlx.Array) -> rlx.Array:
    try:
        if _takes(function, 1) or not _takes(function, 3):
            result = np.asarray(function(physics.copy()))
        elif isinstance(env, rlx.TakesRewardFunctions):
            result = env.function_rewards([function], physics)[0]
        else:
            raise rlx.InputError(
                f"the reward {name} takes (model, state, action), which this env does not offer; "
                "write it as a function of physics states alone"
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


def _names(node: _Node) -> Iterator[str]:
    if isinstance(node, str):
        yield node
    elif isinstance(node, _Combination):
        for part in node.parts:
            yield from _names(part)


def _value(node: _Node, values: Mapping[str, rlx.Array]) -> rlx.Array | float:
    if isinstance(node, _Combination):
        return reduce(node.operation, (_value(part, values) for part in node.parts))
    return values[node] if isinstance(node, str) else node


class _Parser:
    """Names hold dashes, so a minus is an operator only where it stands alone."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._tokens = ["", *reversed(_TOKEN.findall(text))]

    def parse(self) -> _Node:
        root = self._sum(0)
        if self._tokens[-1]:
            self._refuse("+, - or *")
        return root

    def _sum(self, depth: int) -> _Node:
        terms = [self._product(depth)]
        while self._tokens[-1] in ("+", "-"):
            sign = -1.0 if self._tokens.pop() == "-" else 1.0
            terms.append(_Combination(np.multiply, (sign, self._product(depth))))
        return _Combination(np.add, tuple(terms))

    def _product(self, depth: int) -> _Node:
        factors = [self._factor(depth)]
        while self._tokens[-1] == "*":
            self._tokens.pop()
            factors.append(self._factor(depth))
        return _Combination(np.multiply, tuple(factors))

    def _factor(self, depth: int) -> _Node:
        if self._tokens[-1] in ("", "+", "-", "*", ")"):
            self._refuse("a task or a number")
        token = self._tokens.pop()
        if token != "(":
            return float(token) if re.fullmatch(_NUMBER, token) and math.isfinite(float(token)) else token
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
