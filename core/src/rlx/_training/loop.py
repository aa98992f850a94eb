"""The one training loop, for off-policy, on-policy and offline agents."""

import copy
import math
import signal
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, replace
from time import perf_counter

import numpy as np

from rlx._distributed import on_first_rank
from rlx._errors import InputError, RunError
from rlx._kinds.component import Array, State
from rlx._kinds.env import Step
from rlx._kinds.evaluator import Evaluation
from rlx._kinds.group import Group
from rlx._messages import notify, suggestion
from rlx._repeating import repeated_step
from rlx._storage.states import has_nan
from rlx._training.parts import Parts
from rlx._training.position import Schedule
from rlx._training.progress import Progress
from rlx._training.recording import Recorder
from rlx._training.signals import StopRequest
from rlx._training.speed import Stopwatch

MAX_NONFINITE_UPDATES = 10


class Loop:
    """Each turn does one env step or one update, and the run can stop and be saved between any two turns."""

    def __init__(self, parts: Parts, recorder: Recorder, group: Group, stop: StopRequest, is_saved: bool) -> None:
        self.parts = parts
        self.recorder = recorder
        self.group = group
        self.stop = stop
        self.recipe = parts.plan.recipe
        self.position = recorder.position
        self.checkpoints = recorder.folder.checkpoints
        self.schedule = Schedule(self.recipe.train, parts.plan.report.offline)
        self.progress = Progress(self.recipe.public["name"], self.position, self.schedule, group.rank == 0)
        self._saved_step = self.step if is_saved else None
        self._has_unsaved_work = not is_saved
        self._nonfinite_metric = ""
        # An agent may use NaN as a placeholder, and then one says nothing about its health.
        self._nan_is_fault = not has_nan(parts.agent.state_dict())
        self.stopwatch = Stopwatch(self.position)

    @property
    def step(self) -> int:
        return self.schedule.step(self.position)

    def run(self) -> str:
        """Trains until a budget is spent or a signal comes, and returns the status."""
        position, schedule = self.position, self.schedule
        with self.progress:
            while True:
                if not position.updates_owed and schedule.is_due(position, position.log_step, schedule.log_every):
                    self._log()
                # While updates are not finite, evaluations and checkpoints wait to see whether the agent recovers.
                is_settled = not (position.updates_owed or position.nonfinite_streak)
                if is_settled and schedule.is_due(position, position.evaluation_step, schedule.eval_every):
                    if not self._has_nan_weights():
                        self._evaluate(is_scheduled=True)
                    position.evaluation_step = self.step
                if status := self._status():
                    break
                if is_settled and schedule.is_due(position, self._saved_step, schedule.checkpoint_every):
                    self._saved_step = self.step
                    if not self._has_nan_weights():
                        self._save()
                if position.updates_owed or schedule.offline:
                    self._update()
                else:
                    self._collect()
                self._has_unsaved_work = True
                self.progress.tick()
            self._end(status)
        return status

    def _collect(self) -> None:
        parts, position = self.parts, self.position
        assert parts.explorer is not None
        started = perf_counter() - self.stopwatch.spent["update"]
        obs = parts.observations.current
        decision = parts.explorer.act(obs)
        if not np.isfinite(decision.action).all():
            raise RunError("the agent chose an action that is infinite or NaN. The last good checkpoint is kept")
        repeat = self.recipe.train.action_repeat
        step = self._step(decision.action, repeat)
        for replay in parts.replays.values():
            replay.add(obs, decision, step)
        parts.explorer.observe(step)
        parts.observations.current = step.obs
        position.env_steps += parts.plan.env.num_envs * self.group.size * repeat
        transitions = position.env_steps // (self.group.size * repeat)
        due = int(parts.agent.updates_due(transitions, parts.buffers))
        if self.recipe.train.overlap:
            position.updates_deferred += due
        else:
            position.updates_owed = due
        self.stopwatch.spent["collect"] += perf_counter() - self.stopwatch.spent["update"] - started

    def _step(self, action: Array, repeat: int) -> Step:
        """Deferred updates touch only the agent and the buffers, and the step only the env, so they run together."""
        position, process = self.position, self.parts.env_process()
        if process:
            process.begin_step(action, repeat)
        while position.updates_deferred and position.updates != self.schedule.updates:
            self._update()
            position.updates_deferred -= 1
        return process.end_step() if process else repeated_step(self.parts.env, action, repeat)

    def _update(self) -> None:
        position = self.position
        started = perf_counter()
        metrics = self.parts.agent.update(self.parts.buffers)
        self.stopwatch.spent["update"] += perf_counter() - started
        position.updates += 1
        position.updates_owed = max(0, position.updates_owed - 1)
        nonfinite = []
        for name, value in metrics.items():
            if math.isfinite(value):
                position.sums[name] = position.sums.get(name, 0.0) + float(value)
                position.counts[name] = position.counts.get(name, 0) + 1
            else:
                nonfinite.append(f"train/{name}")
        if self._on_any_rank(bool(nonfinite))[0]:
            position.nonfinite_streak += 1
            self._nonfinite_metric = self._nonfinite_metric or ", ".join(nonfinite)
        else:
            position.nonfinite_streak, self._nonfinite_metric = 0, ""
        if position.nonfinite_streak >= MAX_NONFINITE_UPDATES:
            names = next(filter(None, self.group.gather(self._nonfinite_metric)))
            raise RunError(
                f"{names} was not finite in {MAX_NONFINITE_UPDATES} updates in a row, up to update "
                f"{position.updates:,}. The last good checkpoint is kept"
            )

    def _status(self) -> str | None:
        self.stopwatch.advance()
        limit = self.schedule.seconds
        is_late = self.group.rank == 0 and limit is not None and self.position.seconds >= limit
        is_late, is_signalled = self._on_any_rank(is_late, self.stop.signal is not None)
        if is_late or self.schedule.is_spent(self.position):
            return "finished"
        return "interrupted" if is_signalled else None

    def _on_any_rank(self, *flags: bool) -> tuple[bool, ...]:
        if self.group.size == 1:
            return flags
        shares = np.array(flags, np.float32)
        self.group.average(shares)
        return tuple(bool(share) for share in shares)

    def _log(self) -> None:
        position = self.position
        ranks = self.group.gather((position.sums, position.counts))
        means = {
            f"train/{name}": sum(sums.get(name, 0.0) for sums, _ in ranks) / sum(n.get(name, 0) for _, n in ranks)
            for name in position.sums
        }
        position.sums, position.counts, position.log_step = {}, {}, self.step
        self.recorder.metrics(self.step, means | self.stopwatch.metrics())

    def _evaluate(self, is_scheduled: bool) -> None:
        """One that is not scheduled leaves no trace in training, so that an extended run equals a longer one."""
        position = self.position
        before = {name: copy.deepcopy(part.state_dict()) for name, part in self.parts.evaluating().items()}
        evaluations = None
        try:
            evaluations = {key: self._evaluation(key, is_scheduled) for key in self.parts.evaluators}
            metrics = {name: x for key, each in evaluations.items() for name, x in named_metrics(key, each).items()}
            if best := self.recipe.train.best_metric:
                on_first_rank(self.group, lambda: require_metric(best, metrics))
        except Exception:
            self._restore_evaluators(before)
            # Saving takes every rank, and the others may still be evaluating.
            if self.step and self._has_unsaved_work and (self.group.size == 1 or evaluations is not None):
                self._save()
            raise
        if not is_scheduled:
            self._restore_evaluators(before)
        # A run that was resumed with a shorter interval may owe an evaluation where its last one was made.
        if position.evaluated_at != [position.env_steps, position.updates]:
            self.recorder.metrics(self.step, metrics)
            for key, evaluation in evaluations.items():
                self.recorder.evaluation(self.step, key, evaluation)
        position.evaluated_at = [position.env_steps, position.updates]
        self._has_unsaved_work = True
        if metrics:
            self.progress.evaluated()
        if self.recipe.train.best_metric:
            self._keep_if_best(metrics)

    def _evaluation(self, key: str, is_scheduled: bool) -> Evaluation:
        with self._busy("evaluate", f"evaluating {key}"):
            evaluation = self.parts.evaluators[key].evaluate(self.parts.agent)
            return self._prioritise(evaluation, is_scheduled) if key == self.recipe.prioritized_by else evaluation

    def _restore_evaluators(self, states: Mapping[str, State]) -> None:
        for name, part in self.parts.evaluating().items():
            part.load_state_dict(states[name])

    def _prioritise(self, evaluation: Evaluation, is_applied: bool) -> Evaluation:
        prioritizer = self.parts.prioritizer
        assert prioritizer is not None
        weights = on_first_rank(self.group, lambda: prioritizer.weights(evaluation.scores))
        if is_applied:
            self.position.priorities = {name: float(weight) for name, weight in weights.items()}
            self.parts.set_priorities(weights)
        table = [
            {**row, "priority": float(weights[str(row["item"])])} if row.get("item") in weights else row
            for row in evaluation.table
        ]
        return replace(evaluation, table=table)

    def _keep_if_best(self, metrics: Mapping[str, float]) -> None:
        name, mode = str(self.recipe.train.best_metric), self.recipe.train.best_mode

        def is_best() -> bool:
            best, sign = self.recorder.best(), 1 if mode == "max" else -1
            return math.isfinite(metrics[name]) and (best is None or sign * metrics[name] > sign * best["value"])

        if on_first_rank(self.group, is_best):
            facts = {"best": {"metric": name, "mode": mode, "value": metrics.get(name), "step": self.step}}
            states = {"agent": self.parts.agent.state_dict} if self.group.rank == 0 else {}
            with self._busy("checkpoint", "saving"):
                self.checkpoints.save("best", self.step, states, self._facts() | facts, self.group)
                on_first_rank(self.group, lambda: self.checkpoints.prune("best", keep=1))

    def _has_nan_weights(self) -> bool:
        """An update's metrics come from before its step, so the one that ruins the weights may look healthy."""
        started = perf_counter()
        has_nans = self._nan_is_fault and has_nan(self.parts.agent.state_dict())
        self.stopwatch.spent["checkpoint"] += perf_counter() - started
        if has_nans:
            notify(f"the agent's state holds NaN at step {self.step:,}, so it is neither evaluated nor saved")
        return self._on_any_rank(has_nans)[0]

    def _save(self, is_urgent: bool = False) -> None:
        """If a kill may follow, a checkpoint without the replay stands in until the whole one is written."""
        save_replay = self.recipe.train.save_replay

        def write(with_replay: bool) -> None:
            states = self.parts.states(with_replay) | {"loop": lambda: asdict(self.position)}
            self.checkpoints.save("step", self.step, states, self._facts(), self.group)

        with self._busy("checkpoint", "saving"):
            if is_urgent and save_replay and self.parts.replays:
                write(with_replay=False)
                self.recorder.write_summary()
                write(with_replay=True)
                on_first_rank(self.group, lambda: self.checkpoints.remove(self.checkpoints.series()[1:2]))
            else:
                write(save_replay)
            self._has_unsaved_work = False
            if keep := self.recipe.train.keep_checkpoints:
                on_first_rank(self.group, lambda: self.checkpoints.prune("step", keep))
            self.recorder.write_summary()

    def _end(self, status: str) -> None:
        position = self.position
        if self._has_nan_weights():
            sign = f", and {self._nonfinite_metric} was not finite" if self._nonfinite_metric else ""
            raise RunError(f"the agent's state holds NaN{sign}. The last good checkpoint is kept")
        if status == "finished":
            if position.counts or position.log_step != self.step:
                self._log()
            if position.evaluated_at != [position.env_steps, position.updates]:
                self._evaluate(is_scheduled=False)
        if self._has_unsaved_work:
            self._save(is_urgent=self._on_any_rank(self.stop.signal == signal.SIGTERM)[0])

    def _facts(self) -> dict[str, object]:
        return {"env_steps": self.position.env_steps, "updates": self.position.updates}

    @contextmanager
    def _busy(self, account: str, activity: str) -> Iterator[None]:
        self.progress.show(activity)
        started = perf_counter()
        yield
        self.stopwatch.spent[account] += perf_counter() - started
        self.stopwatch.advance()


def require_metric(name: str, known: Collection[str]) -> None:
    if name not in known:
        raise InputError(f"train.best_metric: no evaluator gives {name!r}. {suggestion(name, known)}")


def named_metrics(evaluator: str, evaluation: Evaluation) -> dict[str, float]:
    """An evaluation's metrics under their full names."""
    return {f"eval/{evaluator}/{name}": float(value) for name, value in evaluation.metrics.items()}
