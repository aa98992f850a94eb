"""The contract of a buffer."""

import numbers
from collections.abc import Iterator
from types import MappingProxyType
from typing import Any

import numpy as np

import rlx
from rlx import AcceptsPriorities, Array, Batch, Column, Decision, EnvSpec, EpisodeSource, Storage, TransitionSource
from rlx._training.parts import Observations
from rlx.testing._bench import Bench, Section, choose
from rlx.testing._contract import Contract, Exercise
from rlx.testing._env import uneven_weights
from rlx.testing._expect import Snapshot, Watch, expect, expect_array, expect_columns, expect_same, snapshot
from rlx.testing._probe import Probe

_WINDOW_SOURCE: list[Any] = [vars(rlx)["WindowSource"]] if hasattr(rlx, "WindowSource") else []
"""A plugin publishes this protocol."""

_STEPS_PER_ROUND = 30
_DRAWS = 32


class Filling(Exercise):
    """A buffer that is read after every step. A round ends in the middle of a rollout."""

    def __init__(self, buffer: Any, env: Any, storage: Storage) -> None:
        self.buffer, self.env, self.storage = buffer, env, storage
        self.observations = Observations()
        self.observations.current = env.reset()
        self.added: list[Snapshot] = []
        """Each step, as a batch should hold it."""
        self.inputs = Watch()

    def parts(self) -> dict[str, Any]:
        return {"env": self.env, "buffer": self.buffer, "observations": self.observations}

    def warm_up(self) -> None:
        if self.env.spec.demonstration_frames and isinstance(self.buffer, AcceptsPriorities):
            self.buffer.set_priorities(uneven_weights(list(self.env.spec.demonstration_frames)))
        self.go_on()

    def go_on(self) -> Any:
        return {"batch": [snapshot(batch) for batch in self.batches()]}

    def batches(self) -> Iterator[Any]:
        rng, count = np.random.default_rng(0), 0
        for _ in range(max(_STEPS_PER_ROUND, 2 * self.storage.window + 1)):
            if self.buffer.takes_steps:
                self._add(rng)
            if (batch := self._read()) is not None:
                count += 1
                yield batch
        expect(count, "the buffer never had anything to give: its len() stayed 0, or it was never full")

    def _read(self) -> Any:
        if self.storage.source in _WINDOW_SOURCE:
            return self.buffer.sample_windows(_DRAWS, self.storage.window)
        if self.storage.source is EpisodeSource:
            return self.buffer.take() if self.buffer.is_full() else None
        return self.buffer.sample(_DRAWS) if len(self.buffer) else None

    def _add(self, rng: np.random.Generator) -> None:
        def draw(column: Column) -> Array:
            return rng.uniform(-1, 1, (self.env.spec.num_envs, *column.shape)).astype(column.dtype)

        obs, storage = self.observations.current, self.storage
        extras = {name: draw(column) for name, column in storage.extras.items()}
        decision = Decision(draw(Column(self.env.spec.action_space.shape)), extras)
        step = self.env.step(decision.action)
        wanted = {
            "obs": {name: obs[name] for name in storage.groups},
            "action": decision.action,
            "reward": step.reward,
            "next_obs": {name: step.next_obs[name] for name in storage.groups},
            "terminated": step.terminated,
            "truncated": step.truncated,
            "info": {name: step.info[name] for name in storage.info},
            "extras": extras,
        }
        self.added.append(snapshot(wanted))
        self.inputs.add("given", wanted)
        self.buffer.add(obs, decision, step)
        self.observations.current = step.obs


class BufferContract(Contract):
    """Checks a buffer over some hundred transitions. With a capacity of about 50, it is also checked when full."""

    _kind = "buffer"

    buffer: Section
    """The buffer to check."""
    env: Section = MappingProxyType({"type": Probe, "num_envs": 4})
    """What fills it. The default has two groups, all kinds of episode ends, and demonstrations."""
    storage: Storage | None = None
    """What the agent wants kept. By default all that the env has, and an extra."""

    def _storage(self, component: type, spec: EnvSpec) -> Storage:
        sources = [
            source for source in (TransitionSource, EpisodeSource, *_WINDOW_SOURCE) if issubclass(component, source)
        ]
        expect(
            sources,
            "the buffer cannot be read: it needs __len__ and sample (rlx.TransitionSource), is_full and take "
            "(rlx.EpisodeSource), or sample_windows (rlx.WindowSource)",
        )
        if self.storage:
            return self.storage
        if sources[0] in _WINDOW_SOURCE:
            return Storage(source=sources[0], groups=spec.demonstration_groups, window=4)
        window, extras = 4 if sources[0] is EpisodeSource else 1, {"task": Column((2,))}
        return Storage(
            source=sources[0], groups=tuple(spec.groups), info=tuple(spec.info), extras=extras, window=window
        )

    def _start(self, bench: Bench, seed: int = 0) -> Filling:
        choice, env = self._choice(), bench.build(choose("env", self.env))
        storage = self._storage(choice.component, env.spec)
        return Filling(bench.build(choice, env, storage, seed=seed), env, storage)

    def test_plan(self) -> None:
        """It says how much memory it will need."""
        choice, env = self._choice(), choose("env", self.env)
        spec = env.component.plan(env.settings)
        size = choice.component.plan(choice.settings, spec, self._storage(choice.component, spec))
        expect(isinstance(size, numbers.Integral) and int(size) >= 0, f"plan gave {size!r}, not a number of bytes")

    def test_shapes(self) -> None:
        """Batches hold what the agent asked for, in the env's shapes and types."""
        with Bench() as bench:
            filling = self._start(bench)
            spec, storage = filling.env.spec, filling.storage
            groups = {name: spec.groups[name] for name in storage.groups}
            for batch in filling.batches():
                if storage.source in _WINDOW_SOURCE:
                    expect_columns(batch, groups, (_DRAWS, storage.window + 1), "sample_windows()")
                    continue
                rows = (spec.num_envs, storage.window) if storage.source is EpisodeSource else (_DRAWS,)
                expect(isinstance(batch, Batch), f"the buffer gave a {type(batch).__name__}, not an rlx.Batch")
                expect_columns(batch.obs, groups, rows, "Batch.obs")
                expect_columns(batch.next_obs, groups, rows, "Batch.next_obs")
                expect_array(batch.action, (*rows, *spec.action_space.shape), None, "Batch.action")
                expect_array(batch.reward, rows, None, "Batch.reward")
                expect_array(batch.terminated, rows, "bool", "Batch.terminated")
                expect_array(batch.truncated, rows, "bool", "Batch.truncated")
                expect_columns(batch.info, {name: spec.info[name] for name in storage.info}, rows, "Batch.info")
                expect_columns(batch.extras, storage.extras, rows, "Batch.extras")

    def test_contents(self) -> None:
        """What comes out went in: no transition spans a reset, and no window spans two clips."""
        with Bench() as bench:
            filling = self._start(bench)
            for batch in filling.batches():
                if filling.storage.source in _WINDOW_SOURCE:
                    _check_windows(snapshot(batch), filling)
                elif filling.storage.source is EpisodeSource:
                    _check_rollout(snapshot(batch), filling)
                elif filling.added:
                    _check_transitions(snapshot(batch), filling)

    def test_arrays_are_not_overwritten(self) -> None:
        """The caller may keep a batch or change it, and what it gave to `add` is left alone."""
        with Bench() as bench:
            filling, returned = self._start(bench), Watch()
            for index, batch in enumerate(filling.batches()):
                returned.add(f"batch[{index}]", batch)
            filling.inputs.expect_unchanged("add wrote to an array that it was given")
            returned.expect_unchanged("the buffer later wrote to a batch that it had returned; return a copy")

            vandal, seen = self._start(bench), []
            for batch in vandal.batches():
                seen.append(snapshot(batch))
                _erase(batch)
            complaint = "changing a batch changed what the buffer gave later; return a copy"
            expect_same(snapshot(self._start(bench).go_on()), snapshot({"batch": seen}), complaint)


def _erase(value: Any) -> None:
    if isinstance(value, np.ndarray):
        expect(value.flags.writeable, "a batch has a read-only array, but the caller may change it")
        value[...] = 0
    else:
        for item in (vars(value) if isinstance(value, Batch) else value).values():
            _erase(item)


def _rows_equal(rows: Array, row: Array) -> Array:
    return np.asarray((rows.astype(row.dtype) == row).reshape(len(rows), -1).all(axis=1))


def _check_transitions(batch: Snapshot, filling: Filling) -> None:
    added = {place: np.concatenate([step[place] for step in filling.added]) for place in filling.added[0]}
    count = len(added["action"])
    expect(len(filling.buffer) <= count, f"len() is {len(filling.buffer)} after only {count} transitions")
    for row, action in enumerate(batch["action"]):
        # Actions are random, so each belongs to one transition.
        origins = np.flatnonzero(_rows_equal(added["action"], action))
        expect(len(origins), "sample gave an action that was never added; draw only from rows that are filled")
        has_ended = added["terminated"][origins[0]] or added["truncated"][origins[0]]
        for place, column in added.items():
            hint = ". It spans a reset: keep Step.next_obs" if has_ended and place.startswith("next_obs") else ""
            is_kept = _rows_equal(column[origins], batch[place][row]).any()
            expect(is_kept, f"a sampled transition has another {place} than was added with its action{hint}")


def _check_rollout(batch: Snapshot, filling: Filling) -> None:
    steps = filling.added[-filling.storage.window :]
    rollout = {place: np.stack([step[place] for step in steps], 1).astype(batch[place].dtype) for place in steps[0]}
    expect_same(rollout, batch, "take should give the latest steps in order, with axes (environments, steps)")
    expect(filling.storage.window == 1 or not filling.buffer.is_full(), "the buffer is still full after take")


def _check_windows(batch: Snapshot, filling: Filling) -> None:
    frames = filling.storage.window + 1
    known = {
        b"".join(clip.obs[name][start : start + frames].tobytes() for name in batch)
        for clip in filling.env.demonstrations()
        for start in range(len(clip.physics) - frames + 1)
    }
    for row in range(_DRAWS):
        window = b"".join(windows[row].tobytes() for windows in batch.values())
        expect(window in known, "a window is not a run of consecutive frames of one demonstration")
