"""Steps the training env in a process of its own. A thread would wait for Python's lock at every NumPy call."""

import os
import pickle
import subprocess
import sys
from collections.abc import Mapping
from contextlib import closing, suppress
from typing import Any

from rlx._errors import InputError, RunError
from rlx._kinds.component import Array, Context, State, Stateful
from rlx._kinds.env import Step
from rlx._kinds.evaluator import AcceptsPriorities
from rlx._messages import cause
from rlx._recipes.schema import Choice
from rlx._repeating import repeated_step

# A terminal or a scheduler signals every process of a job, and the run then needs the env's state to save it.
_PROGRAM = f"""
import signal
signal.signal(signal.SIGINT, signal.SIG_IGN)
signal.signal(signal.SIGTERM, signal.SIG_IGN)
import {__name__}
{__name__}.serve()
"""


class EnvProcess(Stateful):
    """Builds a twin of an env, to which `load_state_dict` then hands its state. Only its own pickles are read."""

    def __init__(self, env: Choice, context: Context) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _PROGRAM],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self._send(sys.path)
        self._send((env.component, env.settings, context))

    def begin_step(self, action: Array, repeat: int) -> None:
        self._send(("step", action, repeat))

    def end_step(self) -> Step:
        return self._receive()

    def set_priorities(self, weights: Mapping[str, float]) -> None:
        self._call("set_priorities", dict(weights))

    def state_dict(self) -> State:
        return self._call("state_dict")

    def load_state_dict(self, state: State) -> None:
        self._call("load_state_dict", state)

    def close(self) -> None:
        """The process ends when its input does, and so also if this one is killed."""
        with suppress(subprocess.TimeoutExpired):
            self._process.communicate(timeout=10)
        self._process.kill()
        self._process.wait()

    def _call(self, *request: Any) -> Any:
        self._send(request)
        return self._receive()

    def _send(self, message: Any) -> None:
        assert self._process.stdin
        # If the process has ended, the next answer says why.
        with suppress(BrokenPipeError):
            pickle.dump(message, self._process.stdin)
            self._process.stdin.flush()

    def _receive(self) -> Any:
        assert self._process.stdout
        try:
            answer = pickle.load(self._process.stdout)
        except (EOFError, pickle.UnpicklingError):
            raise RunError(f"train.overlap: the env's process ended with status {self._process.wait()}") from None
        if isinstance(answer, Exception):
            raise answer
        return answer


def serve() -> None:
    requests, answers = sys.stdin.buffer, os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    # What the env prints must not get among the answers.
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    def answer(value: Any) -> None:
        pickle.dump(value, answers)
        answers.flush()

    with suppress(EOFError, BrokenPipeError):
        try:
            sys.path[:] = pickle.load(requests)
            component, settings, context = pickle.load(requests)
            with closing(component(settings, context)) as env:
                env.reset()
                while True:
                    answer(_do(env, *pickle.load(requests)))
        except (InputError, RunError) as error:
            answer(error)
        except (EOFError, BrokenPipeError):
            raise
        except Exception as error:
            answer(RunError(f"the env failed in its own process ({cause(error)}); train.overlap=false shows where"))


def _do(env: Any, method: str, *arguments: Any) -> Any:
    if method == "step":
        return repeated_step(env, *arguments)
    if method == "set_priorities" and not isinstance(env, AcceptsPriorities):
        return None
    return getattr(env, method)(*arguments)
