"""Starts or joins Ray, and keeps it from reaching beyond the machines that the user named."""

import logging
import os
import re
import secrets
import socket
import sys
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from unittest import mock

import rlx

LOOPBACK_ONLY = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
"""Despite its name, this makes Ray on any system listen on loopback alone, and not look for a route to the internet."""

NO_REPORTS = {"RAY_USAGE_STATS_ENABLED": "0"}


def require_ray() -> None:
    # A folder named ray in the working folder would be found as a namespace package, which has no origin.
    spec = find_spec("ray")
    if spec is None or spec.origin is None:
        raise rlx.InputError(
            f"Ray is not installed. Add --local to sweep without it, or run: {sys.executable} -m pip install ray"
        )


@contextmanager
def without_dashboard() -> Iterator[None]:
    """Stops a head node from starting its dashboard process.

    Ray has no switch for this. With the dashboard and usage reports both off, it still starts the process, which
    then asks three clouds' metadata services where it is running.
    """
    with mock.patch("ray._private.node.Node.start_api_server"):
        yield


def check_address(address: str) -> None:
    """Checked first, because Ray would complain of a missing token and not of the address."""
    if match := re.fullmatch(r"([\w.-]+):(\d{1,5})", address):
        try:
            socket.create_connection((match[1], int(match[2])), timeout=15).close()
        except (OSError, OverflowError) as error:
            raise rlx.InputError(f"--address: nothing answers at {address}: {error}") from error


@contextmanager
def connected(address: str | None) -> Iterator[None]:
    """Ray reads its environment on import, so nothing may import it before this."""
    os.environ.update(NO_REPORTS)
    if address is None or address.startswith(("127.0.0.1:", "localhost:")):
        os.environ.update(LOOPBACK_ONLY)
    if address is None:
        # Whoever can reach Ray can run code, and loopback is open to the machine's other users.
        os.environ.update(RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=secrets.token_hex(32))
    else:
        check_address(address)
    import ray

    try:
        if address is None:
            _start_here()
        else:
            try:
                ray.init(address, log_to_driver=False, logging_level=40)
            except (ConnectionError, ValueError) as error:
                raise rlx.InputError(f"--address: cannot join a Ray cluster at {address}: {error}") from error
        yield
    finally:
        ray.shutdown()


def _start_here() -> None:
    import ray

    try:
        with without_dashboard():
            # Runs pass nothing through the object store, which would otherwise reserve a third of the memory.
            ray.init(
                "local",
                include_dashboard=False,
                object_store_memory=80 << 20,
                log_to_driver=False,
                logging_level=logging.CRITICAL,  # Ray logs tracebacks of the errors that it raises.
            )
    except Exception as error:  # When its processes are slow to start, Ray raises a bare Exception, among others.
        cause = textwrap.shorten(f"{type(error).__name__}: {error}", 200)
        raise rlx.RunError(
            f"Ray did not start, as happens on a busy machine. Add --local to sweep without it. Ray said: {cause}"
        ) from error
