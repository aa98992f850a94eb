"""Infers prompts and loads checkpoints on a thread of its own, so that the robot goes on meanwhile."""

import os
import queue
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

import rlx
from rlx_play._policy import Command, Policy, Source
from rlx_prompts import Prompt

_POLL_SECONDS, _NOTE_SECONDS = 1.0, 15.0


@dataclass(frozen=True, eq=False)
class ActivePrompt:
    """Weights and a prompt change together, since a prompt means nothing to other weights."""

    policy: Policy
    command: Command | None = None
    prompt: Prompt | None = None
    """None if inferring it failed. It is tried again with the next checkpoint."""


class PromptWorker:
    """Other threads call `ask`, and read `active`, `error`, `note` and `is_busy`."""

    def __init__(self, source: Source, run: rlx.Run, env: rlx.Env) -> None:
        self.error = self._note = ""
        self._noted_at = 0.0
        self.active = ActivePrompt(Policy(source, run, env, self._notify))
        self._source, self._env = source, env
        self._commands: queue.Queue[Command | None] = queue.Queue()
        self._newest = run.checkpoint.name
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    @property
    def note(self) -> str:
        """The notices of the last command, for some seconds."""
        return self._note if self.is_busy or time.monotonic() < self._noted_at + _NOTE_SECONDS else ""

    @property
    def is_busy(self) -> bool:
        return self._commands.unfinished_tasks > 0

    def ask(self, command: Command) -> None:
        self._commands.put(command)

    def close(self) -> None:
        self._commands.put(None)
        self._thread.join()
        self.active.policy.close()

    def _notify(self, notice: str) -> None:
        self._note, self._noted_at = f"{self._note} {notice}".strip(), time.monotonic()

    def _work(self) -> None:
        while True:
            try:
                command = self._commands.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                self._look_for_checkpoints()
                continue
            if command is None:
                return
            # A slider sends many commands as it is dragged, and only the last matters.
            if self._commands.empty():
                self._attempt(self._follow, command)
            self._commands.task_done()

    def _follow(self, command: Command) -> None:
        self.active = replace(self.active, command=command, prompt=self.active.policy.prompt(command))

    def _look_for_checkpoints(self) -> None:
        """Opening a run verifies its weights, so that is done only when a new name has appeared."""
        policy = self.active.policy
        with suppress(OSError):
            newest = max((name for name in os.listdir(policy.checkpoint.parent) if name[0].isdigit()), default="")
            if policy.is_followed and newest > self._newest:
                self._newest = newest
                self._attempt(self._renew)

    def _renew(self) -> None:
        old = self.active
        new = ActivePrompt(Policy(self._source, self._source.open(), self._env, self._notify), old.command)
        try:
            new = replace(new, prompt=new.policy.prompt(old.command)) if old.command else new
        finally:
            self.active = new
            old.policy.close()

    def _attempt(self, work: Callable[..., None], *arguments: Command) -> None:
        self.error = self._note = ""
        try:
            work(*arguments)
        except (rlx.InputError, rlx.RunError) as error:
            self.error = str(error)
        except Exception as error:
            traceback.print_exc()
            self.error = f"That failed with {error!r}. The terminal has the traceback."
