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
    """None under a wish that these weights could not grant, and that the next ones are asked again."""


class Coach:
    """Other threads call `ask`, and read `orders`, `message` and `is_busy`."""

    def __init__(self, source: Source, policy: Policy, env: rlx.Env) -> None:
        self.orders = Orders(policy)
        self._notices = io.StringIO()
        self._source, self._env = source, env
        self._wishes: queue.Queue[Wish | None] = queue.Queue()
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
                self._attempt(partial(self._grant, wish))
            self._wishes.task_done()

    def _grant(self, wish: Wish) -> None:
        policy = self.orders.policy
        self.orders = Orders(policy, wish, policy.prompt(wish, self._env))

    def _look_for_checkpoints(self) -> None:
        """Opening a run verifies its weights, so that is done only when a new name has appeared."""
        policy = self.orders.policy
        with suppress(OSError):
            names = {name for name in os.listdir(policy.checkpoint.parent) if not name.startswith(".")}
            if self._is_following and max(names - self._seen, default="") > policy.checkpoint.name:
                self._seen = names
                self._attempt(self._renew)

    def _renew(self) -> None:
        old, run = self.orders, self._source.open()
        if run.checkpoint == old.policy.checkpoint:
            return
        new = Orders(Policy(self._source, run), old.wish)
        try:
            if old.wish:
                new = replace(new, prompt=new.policy.prompt(old.wish, self._env))
        finally:
            self.orders = new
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
