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
from rlx_play._policy import Policy, Source
from rlx_play._wishes import Wish
from rlx_prompts import Prompt

_SECONDS_BETWEEN_LOOKS = 1.0


@dataclass(frozen=True, eq=False)
class Orders:
    """Weights and a prompt change together, since a prompt means nothing to other weights."""

    policy: Policy
    wish: Wish | None = None
    prompt: Prompt | None = None


class Coach:
    """Other threads call `ask`, and read `orders`, `message` and `is_busy`."""

    def __init__(self, source: Source, policy: Policy, env: rlx.Env) -> None:
        self.orders = Orders(policy)
        self.message = ""
        """What went wrong with the last piece of work, or the notices that it gave."""
        self._source, self._env = source, env
        self._wishes: queue.Queue[Wish | None] = queue.Queue()
        self._is_following = policy.is_followed
        self._seen: set[str] | None = None
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    @property
    def is_busy(self) -> bool:
        return self._wishes.unfinished_tasks > 0

    def ask(self, wish: Wish) -> None:
        self._wishes.put(wish)

    def close(self) -> None:
        self._wishes.put(None)
        self._thread.join()
        self.orders.policy.close()

    def _work(self) -> None:
        while True:
            try:
                wish = self._wishes.get(timeout=_SECONDS_BETWEEN_LOOKS)
            except queue.Empty:
                self._look_for_checkpoints()
                continue
            if wish is None:
                return
            # A slider sends many wishes as it is dragged, and only the last matters.
            if self._wishes.empty():
                self.message = _attempt(partial(self._grant, wish))
            self._wishes.task_done()

    def _grant(self, wish: Wish) -> None:
        policy = self.orders.policy
        self.orders = Orders(policy, wish, policy.prompt(wish, self._env))

    def _look_for_checkpoints(self) -> None:
        with suppress(OSError):
            names = {name for name in os.listdir(self.orders.policy.checkpoint.parent) if not name.startswith(".")}
            if self._is_following and names != self._seen:
                self._seen, before = names, self.orders
                message = _attempt(self._renew)
                if message or self.orders is not before:
                    self.message = message

    def _renew(self) -> None:
        old, run = self.orders, self._source.open()
        if run.checkpoint == old.policy.checkpoint:
            return
        new = Orders(Policy(self._source, run))
        try:
            if old.wish:
                new = replace(new, wish=old.wish, prompt=new.policy.prompt(old.wish, self._env))
        finally:
            self.orders = new
            old.policy.close()


def _attempt(work: Callable[[], None]) -> str:
    """The message for the page: the work's error, or else the notices that it printed."""
    try:
        with redirect_stderr(io.StringIO()) as notices:
            work()
    except (rlx.InputError, rlx.RunError) as error:
        return str(error)
    except Exception as error:
        traceback.print_exc()
        return f"That failed with {error!r}. The terminal has the traceback."
    return notices.getvalue().strip()
