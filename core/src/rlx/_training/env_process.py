"""Steps the training env in a process of its own. A thread would wait for Python's lock at every NumPy call."""

import os
import pickle
import subprocess
import sys
from contextlib import closing, suppress
from functools import partialmethod
from subprocess import PIPE
from typing import Any

from rlx._errors import InputError, RunError, cause
from rlx._kinds.component import Array, Context
from rlx._kinds.env import repeated_step
from rlx._recipes.schema import Choice

# A terminal or a scheduler signals every process of a job, and the run then needs the env's state to save it.
_PROGRAM = f"""
import signal
signal.signal(signal.SIGINT, signal.SIG_IGN)
signal.signal(signal.SIGTERM, signal.SIG_IGN)
import {__name__}
{__name__}.serve()
"""


class EnvProcess:
    """Builds a twin of an env, to which `load_state_dict` then hands its state. Only its own pickles are read."""

    def __init__(self, env: Choice, context: Context) -> None:
        self._process: Any = subprocess.Popen([sys.executable, "-P", "-c", _PROGRAM], stdin=PIPE, stdout=PIPE)
        _send(self._process.stdin, sys.path)
        _send(self._process.stdin, (env.component, env.settings, context))

    def begin_step(self, action: Array, repeat: int) -> None:
        """`receive` then gives the step."""
        _send(self._process.stdin, ("step", action, repeat))

    def close(self) -> None:
        """The process ends when its input does, and so also if this one is killed."""
        with suppress(subprocess.TimeoutExpired):
            self._process.communicate(timeout=10)
        self._process.kill()
        self._process.wait()

    def _call(self, *request: Any) -> Any:
        _send(self._process.stdin, request)
        return self.receive()

    set_priorities = partialmethod(_call, "set_priorities")
    state_dict = partialmethod(_call, "state_dict")
    load_state_dict = partialmethod(_call, "load_state_dict")

    def receive(self) -> Any:
        try:
            answer = pickle.load(self._process.stdout)
        except (EOFError, pickle.UnpicklingError):
            raise RunError(f"train.overlap: the env's process ended with status {self._process.wait()}") from None
        if isinstance(answer, Exception):
            raise answer
        return answer


def serve() -> None:
    requests, answers = open(0, "rb"), open(os.dup(1), "wb")  # noqa: SIM115
    os.dup2(2, 1)  # What the env prints must not get among the answers.

    try:
        sys.path[:] = pickle.load(requests)
        component, settings, context = pickle.load(requests)
        with closing(component(settings, context)) as env:
            env.reset()
            while requests.peek():
                method, *arguments = pickle.load(requests)
                if method == "step":
                    _send(answers, repeated_step(env, *arguments))
                else:  # Not every env has `set_priorities`.
                    _send(answers, getattr(env, method)(*arguments) if hasattr(env, method) else None)
    except Exception as error:
        failure = RunError(f"the env failed in its own process ({cause(error)}); train.overlap=false shows where")
        _send(answers, error if isinstance(error, InputError | RunError) else failure)


def _send(stream: Any, message: Any) -> None:
    with suppress(BrokenPipeError):  # The other process has ended, which the next read shows.
        pickle.dump(message, stream)
        stream.flush()
