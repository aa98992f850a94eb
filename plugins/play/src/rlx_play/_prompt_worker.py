"""The slow work, on a thread of its own so that the robot goes on: inferring prompts and loading checkpoints."""

import io
import os
import queue
import threading
import traceback
from collections.abc import Callable
from contextlib import redirect_stderr, suppress
from dataclasses import dataclass, replace
from functools import partial

import rlx
from rlx_play._commands import Command
from rlx_play._policy import Policy, Source
from rlx_prompts import Prompt

_SECONDS_BETWEEN_LOOKS = 1.0


@dataclass(frozen=True, eq=False)
class ActivePrompt:
    """Weights and a prompt change together, since a prompt means nothing to other weights."""

    policy: Policy
    command: Command | None = None
    prompt: Prompt | None = None
    """None if inferring it failed. It is tried again with the next checkpoint."""


class PromptWorker:
    """Other threads call `ask`, and read `active`, `message` and `is_busy`."""

    def __init__(self, source: Source, policy: Policy, env: rlx.Env) -> None:
        self.active = ActivePrompt(policy)
        self._notices = io.StringIO()
        self._source, self._env = source, env
        self._commands: queue.Queue[Command | None] = queue.Queue()
        self._is_following = policy.is_followed
        self._seen: set[str] = set()
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    @property
    def message(self) -> str:
        """What went wrong with the latest piece of work, or else the notices that it has printed so far."""
        return self._notices.getvalue().strip()

    @property
    def is_busy(self) -> bool:
        return self._commands.unfinished_tasks > 0

    def ask(self, command: Command) -> None:
        self._commands.put(command)

    def close(self) -> None:
        self._commands.put(None)
        self._thread.join()
        self.active.policy.close()

    def _work(self) -> None:
        while True:
            try:
                command = self._commands.get(timeout=_SECONDS_BETWEEN_LOOKS)
            except queue.Empty:
                self._look_for_checkpoints()
                continue
            if command is None:
                return
            # A slider sends many commands as it is dragged, and only the last matters.
            if self._commands.empty():
                self._attempt(partial(self._follow, command))
            self._commands.task_done()

    def _follow(self, command: Command) -> None:
        policy = self.active.policy
        self.active = ActivePrompt(policy, command, policy.prompt(command, self._env))

    def _look_for_checkpoints(self) -> None:
        """Opening a run verifies its weights, so that is done only when a new name has appeared."""
        policy = self.active.policy
        with suppress(OSError):
            names = {name for name in os.listdir(policy.checkpoint.parent) if not name.startswith(".")}
            if self._is_following and max(names - self._seen, default="") > policy.checkpoint.name:
                self._seen = names
                self._attempt(self._renew)

    def _renew(self) -> None:
        old, run = self.active, self._source.open()
        if run.checkpoint == old.policy.checkpoint:
            return
        new = ActivePrompt(Policy(self._source, run), old.command)
        try:
            if old.command:
                new = replace(new, prompt=new.policy.prompt(old.command, self._env))
        finally:
            self.active = new
            old.policy.close()

    def _attempt(self, work: Callable[[], None]) -> None:
        self._notices = io.StringIO()
        try:
            with redirect_stderr(self._notices):
                work()
        except (rlx.InputError, rlx.RunError) as error:
            self._notices = io.StringIO(str(error))
        except Exception as error:
            traceback.print_exc()
            self._notices = io.StringIO(f"That failed with {error!r}. The terminal has the traceback.")
