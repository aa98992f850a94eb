"""Measures the control steps a second of `rlx play`, on one core and with a page's connection open.

python tests/benchmarks/playing.py RUN

RUN is a run of the G1. The real loop runs in real time, and all the server's threads count. A busy machine lowers the
rate by the clock, so the verdict is on the steps for each second of CPU time. The browser's drawing is not included: a
thread that only reads the connection stands in for it.
"""

import itertools
import os
import signal
import sys
import threading
import time
from contextlib import closing, suppress

import msgspec
import viser
from websockets.sync.client import connect

from rlx_play import Command, Session, Source

SECONDS, TARGET = 5, 50
# viser counts a connection as a page once it has told of its camera.
CAMERA = {
    "type": "ViewerCameraMessage",
    "fov": 1.0,
    "near": 0.1,
    "far": 99.0,
    "image_height": 600,
    "image_width": 800,
    "wxyz": [1.0, 0, 0, 0],
    "position": [3.0, 0, 1],
    "look_at": [0.0, 0, 0],
    "up_direction": [0.0, 0, 1],
}


def measure(session, commands, every):
    """Asks for the next command after `every` steps."""
    turn, steps = session.turn, 0

    def counted():
        nonlocal steps
        if steps % every == 0:
            session.worker.ask(next(commands))
        turn()
        steps += 1

    session.turn = counted
    cpu, clock = time.process_time(), time.monotonic()
    with suppress(KeyboardInterrupt):
        signal.alarm(SECONDS)
        session.run()
    session.turn = turn
    assert not session.worker.error, session.worker.error
    return steps / (time.process_time() - cpu), steps / (time.monotonic() - clock)


def main(path):
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    os.environ["OMP_NUM_THREADS"] = "1"
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    source, received = Source(path), []
    with closing(Session(source, source.open(), "127.0.0.1", 0)) as session:
        address, protocol = session.address.replace("http", "ws"), f"viser-v{viser.__version__}"
        with connect(address, subprotocols=[protocol], max_size=None, proxy=None) as page:
            threading.Thread(target=lambda: received.extend(map(len, page)), daemon=True).start()
            page.send(msgspec.msgpack.encode(CAMERA))
            while session.worker.is_busy:
                time.sleep(0.1)
            cases = {
                "walking": (iter([Command("steer", numbers=(0.5, 0, 0))]), sys.maxsize),
                "a new speed 10 times a second": (
                    itertools.cycle([Command("steer", numbers=(0.4, 0, 0)), Command("steer", numbers=(0.5, 0, 0))]),
                    5,
                ),
                "tracking, with the ghost": (
                    iter([Command("track", session.worker.active.policy.names["track"][0])]),
                    sys.maxsize,
                ),
            }
            slowest = float("inf")
            for name, case in cases.items():
                received.clear()
                by_cpu, by_clock = measure(session, *case)
                assert by_cpu, "no step was taken"
                assert received, "the page was sent nothing"
                sent = sum(received) / SECONDS / 1000
                print(f"{name}: {by_cpu:.0f} steps per CPU second, {by_clock:.1f} by the clock, {sent:.0f} kB/s")
                slowest = min(slowest, by_cpu)
    return slowest >= TARGET


if __name__ == "__main__":
    sys.exit(not main(*sys.argv[1:]))
