"""Presses Ctrl-C at an exact point of a run."""

import itertools
import signal
from unittest import mock

import pytest

import rlx
from rlx._training.loop import Loop


def run_until_stopped(recipe, out, stop):
    """`stop` is, for example, `("_update", 3)` for the third update or `("_collect", 5)` for the fifth env step."""
    method, count = stop
    work, calls = getattr(Loop, method), itertools.count(1)

    def interrupted(loop):
        work(loop)
        if next(calls) == count:
            signal.raise_signal(signal.SIGINT)

    with mock.patch.object(Loop, method, interrupted), pytest.raises(KeyboardInterrupt):
        rlx.run(recipe, out=out)
