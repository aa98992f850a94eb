"""The contract of an env."""

from collections.abc import Iterator, Sequence
from typing import Any
from unittest import SkipTest

import numpy as np
from gymnasium import spaces

from rlx import AcceptsPriorities, Array, Env, EnvSpec, InputError, Obs, Step
from rlx.testing import _capabilities
from rlx.testing._bench import Bench, Section
from rlx.testing._contract import Contract, Exercise
from rlx.testing._expect import Watch, expect, expect_array, expect_columns, first_difference, snapshot

_STEPS_WITHOUT_LIMIT = 50
_LONGEST_EPISODE = 2000


def uneven_weights(items: Sequence[str]) -> dict[str, float]:
    """Priorities so far from uniform that losing them shows."""
    return {item: 0.99 * (index == len(items) - 1) + 0.01 / len(items) for index, item in enumerate(items)}


class RandomPlay(Exercise):
    """An env under random actions. A round is a little longer than an episode, so it ends within one."""

    def __init__(self, env: Env, items: Sequence[str] = ()) -> None:
        self.env = env
        self.items = items or list(env.spec.demonstration_frames)
        self.first_obs = env.reset()

    def actions(self) -> Array:
        spec = self.env.spec
        steps = spec.episode_steps or _STEPS_WITHOUT_LIMIT
        expect(steps <= _LONGEST_EPISODE, f"the checks play whole episodes; give settings with under {steps} steps")
        shape = (steps + 3, spec.num_envs, *spec.action_space.shape)
        return np.random.default_rng(0).uniform(-1, 1, shape).astype(np.float32)

    def steps(self) -> Iterator[Step]:
        return map(self.env.step, self.actions())

    def parts(self) -> dict[str, Any]:
        return {"env": self.env}

    def warm_up(self) -> None:
        if self.items and isinstance(self.env, AcceptsPriorities):
            self.env.set_priorities(uneven_weights(self.items))
        self.go_on()

    def go_on(self) -> Any:
        return {"step": [snapshot(step) for step in self.steps()]}


class EnvContract(Contract):
    """Checks an env under random actions. Short episodes and a few environments make it quick."""

    _kind = "env"

    env: Section
    """The env to check."""
    is_random: bool = True
    """Whether another seed should give other episodes."""
    items: Sequence[str] = ()
    """The names that `set_priorities` takes, if they are not those of the env's demonstrations."""

    def _start(self, bench: Bench, seed: int = 0, **changes: Any) -> RandomPlay:
        return RandomPlay(bench.build(self._choice(**changes), seed=seed), self.items)

    def test_spec(self) -> None:
        """`plan` describes the env that is built, in spaces that agents can work with."""
        choice = self._choice()
        spec = choice.component.plan(choice.settings)
        expect(isinstance(spec, EnvSpec), f"plan gave a {type(spec).__name__}, not an rlx.EnvSpec")
        groups, actions = spec.observation_space, spec.action_space
        has_boxes = isinstance(groups, spaces.Dict) and all(isinstance(box, spaces.Box) for box in groups.values())
        expect(has_boxes and len(groups), f"observation_space should be a Dict of Box spaces, not {groups}")
        is_unit = isinstance(actions, spaces.Box) and (actions.low == -1).all() and (actions.high == 1).all()
        expect(is_unit, f"agents act in [-1, 1], so rescale inside the env; action_space is {actions}")
        with Bench() as bench:
            built = getattr(bench.build(choice), "spec", None)
            expect(built == spec, "env.spec is not what plan gives; call super().__init__(settings, context)")

    def test_shapes(self) -> None:
        """Every array is as the spec says, also with the one environment that an evaluator may ask for."""
        for count in dict.fromkeys([self._choice().settings.num_envs, 1]):
            with Bench() as bench:
                play = self._start(bench, num_envs=count)
                spec = play.env.spec
                expect(spec.num_envs == count, f"num_envs is set to {count}, but the spec says {spec.num_envs}")
                _check_obs(play.first_obs, spec, "reset()")
                for step in play.steps():
                    _check_step(step, spec)

    def test_seeds_differ(self) -> None:
        """The seed is not ignored."""
        differs = first_difference(self._record(seed=0), self._record(seed=1)) is not None
        if self.is_random:
            expect(differs, "two seeds gave the same episodes; use context.seed, or set is_random = False in the test")
        else:
            expect(not differs, "the test says is_random = False, but two seeds gave different episodes")

    def test_episode_ends(self) -> None:
        """Episodes keep to their limit, restart in the same step, and hand over their final observation."""
        with Bench() as bench:
            play = self._start(bench)
            spec = play.env.spec
            age, restarts = np.zeros(spec.num_envs, int), []
            for _ in range(2):
                for step in play.steps():
                    age += 1
                    differs = np.any([_rows_differ(step.obs[name], step.next_obs[name]) for name in spec.groups], 0)
                    expect(not differs[~step.ended].any(), "obs and next_obs differ where no episode ended")
                    restarts += differs[step.ended].tolist()
                    if spec.episode_steps:
                        overdue = age >= spec.episode_steps
                        expect(step.ended[overdue].all(), f"an episode outlasted episode_steps ({spec.episode_steps})")
                    age[step.ended] = 0
        expect(
            any(restarts) or not restarts,
            "obs equals next_obs wherever an episode ended: next_obs should be the final observation, "
            "and obs the first of the new episode",
        )

    def test_arrays_are_not_overwritten(self) -> None:
        """Buffers and agents keep what the env gives them, and the actions that they gave it."""
        with Bench() as bench:
            play, given, returned = self._start(bench), Watch(), Watch()
            returned.add("reset()", play.first_obs)
            for index, action in enumerate(play.actions()):
                given.add(f"action[{index}]", action)
                returned.add(f"step[{index}]", play.env.step(action))
            play.env.reset()
            given.expect_unchanged("step changed the action that it was given")
            returned.expect_unchanged("the env later wrote to an array that it had returned; return a copy")

    def test_capabilities(self) -> None:
        """The physics states, demonstrations and team that the spec declares are there."""
        with Bench() as bench:
            play = self._start(bench)
            steps = list(play.steps())
            if getattr(play.env.spec, "team", None):
                _capabilities.check_team(play.env.spec, steps)
            if play.env.spec.demonstration_groups or play.env.spec.demonstration_frames:
                _capabilities.check_demonstrations(play.env)
            if play.env.spec.physics_size:
                _capabilities.check_physics(play.env, steps[0].info["physics"], play.actions())

    def test_pictures(self) -> None:
        """If the env draws itself, it does so at the size asked for."""
        with Bench() as bench:
            env: Any = self._start(bench).env
            if _capabilities.is_a(env, "HasPictures"):
                try:
                    picture = env.picture(env.spec.num_envs - 1, 64, 48)
                except InputError as error:
                    raise SkipTest(str(error)) from None
                expect_array(picture, (48, 64, 3), "uint8", "picture(width=64, height=48)")


def _rows_differ(first: Array, second: Array) -> Array:
    return np.asarray((first != second).reshape(len(first), -1).any(axis=1))


def _check_obs(obs: Obs, spec: EnvSpec, what: str) -> None:
    expect_columns(obs, spec.groups, (spec.num_envs,), what)
    for name, box in spec.observation_space.items():
        assert isinstance(box, spaces.Box)
        is_inside = (obs[name] >= box.low) & (obs[name] <= box.high)
        expect(is_inside.all(), f"{what}[{name!r}] leaves the bounds of its space, {box}")


def _check_step(step: Step, spec: EnvSpec) -> None:
    rows = (spec.num_envs,)
    expect(isinstance(step, Step), f"step gave a {type(step).__name__}, not an rlx.Step")
    _check_obs(step.obs, spec, "Step.obs")
    _check_obs(step.next_obs, spec, "Step.next_obs")
    expect_array(step.reward, rows, None, "Step.reward")
    expect_array(step.terminated, rows, "bool", "Step.terminated")
    expect_array(step.truncated, rows, "bool", "Step.truncated")
    for name, column in spec.info.items():
        expect(name in step.info, f"the spec promises Step.info[{name!r}], which is missing")
        expect_array(step.info[name], (*rows, *column.shape), None, f"Step.info[{name!r}]")
