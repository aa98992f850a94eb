"""The one training loop, for off-policy, on-policy and offline agents."""

import copy
import math
import signal
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from rlx._errors import InputError, RunError, notify, suggestion
from rlx._kinds.component import Stateful, on_first_rank
from rlx._kinds.env import repeated_step
from rlx._kinds.evaluator import Evaluation
from rlx._storage.folder import named_metrics
from rlx._training.display import Progress
from rlx._training.parts import Parts
from rlx._training.position import Schedule, Stopwatch
from rlx._training.recording import Recorder
from rlx._training.signals import StopRequest
from rlx._tree import leaves

MAX_NONFINITE_UPDATES = 10


class Loop:
    """Each turn does one env step or one update, and the run can stop and be saved between any two turns."""

    def __init__(self, parts: Parts, recorder: Recorder, is_saved: bool) -> None:
        self.parts, self.recorder, self.stop = parts, recorder, StopRequest()
        self.group, self.train = parts.group, parts.plan.recipe.train
        self.position, self.checkpoints = recorder.position, recorder.folder.checkpoints
        self.schedule = Schedule(self.train, self.position, parts.plan.report.offline)
        self.progress = Progress(parts.plan.recipe.public["name"], self.schedule, self.group.rank == 0)
        self._saved_step = self.schedule.step if is_saved else None
        self._has_unsaved_work = not is_saved
        self._nonfinite_metrics = ""
        # An agent may use NaN as a placeholder, and then one says nothing about its health.
        self._nan_is_fault = not _has_nan(parts.agent.state_dict())
        self.stopwatch = Stopwatch(self.position)

    def run(self) -> str:
        """Trains until a budget is spent or a signal comes, and returns the status."""
        position, schedule = self.position, self.schedule
        with self.progress.display:
            while True:
                if not position.updates_owed and schedule.is_due(position.log_step, schedule.log_every):
                    self._log()
                # While updates are not finite, evaluations and checkpoints wait to see whether the agent recovers.
                is_settled = not (position.updates_owed or position.nonfinite_streak)
                if is_settled and schedule.is_due(position.evaluation_step, self.train.eval_every):
                    if not self._has_nan_weights():
                        self._evaluate(is_scheduled=True)
                    position.evaluation_step = self.schedule.step
                if status := self._status():
                    self._end(status)
                    return status
                if is_settled and schedule.is_due(self._saved_step, schedule.checkpoint_every):
                    self._saved_step = self.schedule.step
                    if not self._has_nan_weights():
                        self._save()
                if position.updates_owed or schedule.offline:
                    self._update()
                else:
                    with self.stopwatch.timing("collect"):
                        self._collect()
                self._has_unsaved_work = True
                self.progress.tick()

    def _collect(self) -> None:
        parts, position, repeat = self.parts, self.position, self.train.action_repeat
        obs = parts.observations.current
        decision = parts.explorer.act(obs)
        if not np.isfinite(decision.action).all():
            raise RunError("the agent chose an action that is infinite or NaN. The last good checkpoint is kept")
        if process := parts.env_process():
            process.begin_step(decision.action, repeat)
        # Deferred updates touch only the agent and the buffers, and the step only the env, so they run together.
        while position.updates_deferred and position.updates != self.train.updates:
            self._update()
            position.updates_deferred -= 1
        step = process.receive() if process else repeated_step(parts.env, decision.action, repeat)
        for replay in parts.replays.values():
            replay.add(obs, decision, step)
        parts.explorer.observe(step)
        parts.observations.current = step.obs
        position.env_steps += parts.plan.env.num_envs * self.group.size * repeat
        due = int(parts.agent.updates_due(position.env_steps // (self.group.size * repeat), parts.buffers))
        if process:
            position.updates_deferred += due
        else:
            position.updates_owed = due

    def _update(self) -> None:
        position = self.position
        with self.stopwatch.timing("update"):
            metrics = self.parts.agent.update(self.parts.buffers)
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
            self._nonfinite_metrics = self._nonfinite_metrics or ", ".join(nonfinite)
        else:
            position.nonfinite_streak, self._nonfinite_metrics = 0, ""
        if position.nonfinite_streak >= MAX_NONFINITE_UPDATES:
            names = max(self.group.gather(self._nonfinite_metrics))
            streak = f"{MAX_NONFINITE_UPDATES} updates in a row, up to update {position.updates:,}"
            raise RunError(f"{names} was not finite in {streak}. The last good checkpoint is kept")

    def _status(self) -> str | None:
        self.stopwatch.advance()
        is_late = self.group.rank == 0 and self.position.seconds >= 60 * (self.train.minutes or math.inf)
        is_late, is_signalled = self._on_any_rank(is_late, self.stop.signal is not None)
        return "finished" if is_late or self.schedule.is_spent() else "interrupted" if is_signalled else None

    def _on_any_rank(self, *flags: bool) -> tuple[bool, ...]:
        if self.group.size == 1:
            return flags
        shares = np.array(flags, np.float32)
        self.group.average(shares)
        return tuple(map(bool, shares))

    def _log(self) -> None:
        position = self.position
        ranks = self.group.gather((position.sums, position.counts))
        means = {
            f"train/{name}": sum(sums.get(name, 0.0) for sums, _ in ranks) / sum(n.get(name, 0) for _, n in ranks)
            for name in position.sums
        }
        position.sums, position.counts, position.log_step = {}, {}, self.schedule.step
        self.recorder.metrics(self.schedule.step, means | self.stopwatch.metrics())

    def _evaluate(self, is_scheduled: bool) -> None:
        """One that is not scheduled leaves no trace in training, so that an extended run equals a longer one."""
        position, step, evaluations = self.position, self.schedule.step, None
        try:
            with _restoring(self.parts.evaluating.values(), only_on_failure=is_scheduled):
                evaluations = {key: self._evaluation(key, is_scheduled) for key in self.parts.evaluators}
                metrics = named_metrics(evaluations)
                if best := self.train.best_metric:
                    on_first_rank(self.group, lambda: _require_metric(best, metrics))
        except Exception:
            # Saving takes every rank, and the others may still be evaluating.
            if step and self._has_unsaved_work and (self.group.size == 1 or evaluations is not None):
                self._save()
            raise
        # A run that was resumed with a shorter interval may owe an evaluation where its last one was made.
        if position.evaluated_at != [position.env_steps, position.updates]:
            self.recorder.evaluations(step, evaluations)
        position.evaluated_at, self._has_unsaved_work = [position.env_steps, position.updates], True
        self.stopwatch.advance()
        if metrics:
            self.progress.evaluated()
        if best and on_first_rank(self.group, lambda: self.recorder.is_best(metrics[best])):
            facts = {"metric": best, "mode": self.train.best_mode, "value": metrics.get(best), "step": step}
            with self.stopwatch.timing("checkpoint"):
                self._write("best", {"agent": self.parts.agent.state_dict} if self.group.rank == 0 else {}, best=facts)
                on_first_rank(self.group, lambda: self.checkpoints.remove(self.checkpoints.series("best")[1:]))

    def check_best_metric(self) -> None:
        """One that the run has never logged is looked for in a trial evaluation, as the next may be hours away."""
        name = self.train.best_metric
        if name and on_first_rank(self.group, lambda: name not in self.position.last):
            key = name.split("/")[1]
            with _restoring([self.parts.evaluators[key]]):
                metrics = named_metrics({key: self.parts.evaluators[key].evaluate(self.parts.agent)})
            on_first_rank(self.group, lambda: _require_metric(name, metrics))

    def _evaluation(self, key: str, is_scheduled: bool) -> Evaluation:
        self.progress.show(f"evaluating {key}")
        with self.stopwatch.timing("evaluate"):
            evaluation = self.parts.evaluators[key].evaluate(self.parts.agent)
            if key != self.parts.plan.recipe.prioritized_by:
                return evaluation
            weights = on_first_rank(self.group, lambda: self.parts.evaluating["prioritizer"].weights(evaluation.scores))
            weights = {name: float(weight) for name, weight in weights.items()}
            if is_scheduled:
                self.position.priorities = weights
                self.parts.set_priorities(weights)
        rows = [{**x, "priority": weights[x["item"]]} if x.get("item") in weights else x for x in evaluation.table]
        return replace(evaluation, table=rows)

    def _has_nan_weights(self) -> bool:
        """An update's metrics come from before its step, so the one that ruins the weights may look healthy."""
        with self.stopwatch.timing("checkpoint"):
            if has_nan := self._nan_is_fault and _has_nan(self.parts.agent.state_dict()):
                notify(f"the agent's state holds NaN at step {self.schedule.step:,}, so it is not evaluated or saved")
        return self._on_any_rank(has_nan)[0]

    def _save(self, is_urgent: bool = False) -> None:
        """If a kill may follow, a checkpoint without the replay stands in until the whole one is written."""
        states = {name: part.state_dict for name, part in self.parts.by_name().items()}
        states["loop"] = lambda: asdict(self.position)
        without_replay = {name: state for name, state in states.items() if name not in self.parts.replays}
        self.progress.show("saving")
        with self.stopwatch.timing("checkpoint"):
            if is_urgent := is_urgent and self.train.save_replay and bool(self.parts.replays):
                self._write("step", without_replay)
                self.recorder.write_summary()
            self._write("step", states if self.train.save_replay else without_replay)
            self._has_unsaved_work = False
            if is_urgent:
                on_first_rank(self.group, lambda: self.checkpoints.remove(self.checkpoints.series()[1:2]))
            if keep := self.train.keep_checkpoints:
                on_first_rank(self.group, lambda: self.checkpoints.remove(self.checkpoints.series()[keep:]))
            self.recorder.write_summary()
        self.stopwatch.advance()

    def _write(self, series: str, states: Mapping[str, Any], **facts: Any) -> None:
        counts = {"env_steps": self.position.env_steps, "updates": self.position.updates}
        self.checkpoints.save(series, self.schedule.step, states, counts | facts, self.group)

    def _end(self, status: str) -> None:
        position = self.position
        if self._has_nan_weights():
            sign = f", and {self._nonfinite_metrics} was not finite" if self._nonfinite_metrics else ""
            raise RunError(f"the agent's state holds NaN{sign}. The last good checkpoint is kept")
        if status == "finished" and (position.counts or position.log_step != self.schedule.step):
            self._log()
        if status == "finished" and position.evaluated_at != [position.env_steps, position.updates]:
            self._evaluate(is_scheduled=False)
        if self._has_unsaved_work:
            self._save(is_urgent=self._on_any_rank(self.stop.signal == signal.SIGTERM)[0])


def _require_metric(name: str, known: Collection[str]) -> None:
    if name not in known:
        raise InputError(f"train.best_metric: no evaluator gives {name!r}. {suggestion(name, known)}")


@contextmanager
def _restoring(parts: Iterable[Stateful], only_on_failure: bool = False) -> Iterator[None]:
    """Afterwards the parts are as they were before."""
    with ExitStack() as stack:
        for part in parts:
            stack.callback(part.load_state_dict, copy.deepcopy(part.state_dict()))
        yield
        if only_on_failure:
            stack.pop_all()


def _has_nan(state: Any) -> bool:
    arrays = (x for _, x in leaves(state) if isinstance(x, np.ndarray) and x.dtype.kind == "f" and x.size)
    return any(np.isnan(array.min()) for array in arrays)
