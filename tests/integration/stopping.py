"""Presses Ctrl-C at an exact point of a run."""

import itertools
import signal
from unittest import mock

import pytest

import rlx


def run_until_stopped(recipe, out, stop):
    """`stop` is, for example, `(FB.update, 3)` for the third update or `(Episodes.add, 5)` for the fifth env step."""
    method, count = stop
    calls = itertools.count(1)

    def interrupted(*arguments):
        result = method(*arguments)
        if next(calls) == count:
            signal.raise_signal(signal.SIGINT)
        return result

    with mock.patch(f"{method.__module__}.{method.__qualname__}", interrupted), pytest.raises(KeyboardInterrupt):
        rlx.run(recipe, out=out)
