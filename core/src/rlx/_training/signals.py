"""Turns Ctrl-C and SIGTERM into a request to stop at the next point where the state is whole."""

import signal
import threading
import time
from types import FrameType
from typing import Any, Self

# Wrappers such as make and torchrun pass on a Ctrl-C that the terminal has already delivered.
_ECHO_SECONDS = 1.0


class StopRequest:
    """Listens while it is entered. A second Ctrl-C does not wait."""

    def __init__(self) -> None:
        self.signal: int | None = None
        self._time = 0.0
        self._previous: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                self._previous[number] = signal.signal(number, self._hear)
        return self

    def __exit__(self, error: object, *_: object) -> None:
        """Lets the signal take its course, so that a script that loops over runs stops too."""
        for number, handler in self._previous.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
        if self.signal and not error:
            if not callable(handler := self._previous[self.signal]):
                raise KeyboardInterrupt if self.signal == signal.SIGINT else SystemExit(128 + self.signal)
            handler(self.signal, None)

    def _hear(self, number: int, frame: FrameType | None) -> None:
        if self.signal is None:
            self.signal, self._time = number, time.monotonic()
        elif number == signal.SIGINT and time.monotonic() - self._time > _ECHO_SECONDS:
            raise KeyboardInterrupt
