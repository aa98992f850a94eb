"""Runs jobs on Ray, and keeps Ray from reaching beyond the machines that the user named."""

import logging
import os
import re
import secrets
import socket
import sys
import textwrap
from importlib.util import find_spec
from typing import Any
from unittest import mock

import rlx
from rlx_sweep._sweep.job import Job, work

_QUIET = {"log_to_driver": False, "logging_level": logging.CRITICAL}


class RayPool:
    """Gives each job the same CPUs and GPUs. Ray is started or joined with the first one."""

    def __init__(self, address: str | None, cpus: int, gpus: float) -> None:
        # A folder named ray in the working folder would be found as a namespace package, which has no origin.
        if not getattr(find_spec("ray"), "origin", None):
            raise rlx.InputError(
                f"Ray is not installed. Add --local to sweep without it, or run: {sys.executable} -m pip install ray"
            )
        self._address, self._cpus, self._gpus = address, cpus, gpus
        self._ray: Any = None
        self._pending: dict[Any, Job] = {}

    def __len__(self) -> int:
        return len(self._pending)

    def submit(self, job: Job) -> None:
        if self._ray is None:
            self._connect()
        # Memory is reserved so that no more runs start than fit. Asking for more than any node has would wait for ever.
        self._pending[self._task.options(memory=min(job.memory_bytes, self._most_memory) or None).remote(job)] = job

    def ended(self) -> list[tuple[Job, str | None]]:
        ready = self._ray.wait(list(self._pending), timeout=0.5)[0]
        return [(self._pending.pop(reference), self._failure(reference)) for reference in ready]

    def cancel(self) -> None:
        for reference in reversed(self._pending):  # Those that wait first, or they would take the freed places.
            self._ray.cancel(reference)

    def close(self) -> None:
        if self._ray:
            self._ray.shutdown()

    def _failure(self, reference: Any) -> str | None:
        try:
            return self._ray.get(reference)
        except self._ray.exceptions.RayError as error:  # Only an error that the task raised has a cause.
            return repr(error.cause) if isinstance(getattr(error, "cause", None), Exception) else None

    def _connect(self) -> None:
        address, cpus, gpus = self._address, self._cpus, self._gpus
        # Ray reads its environment on import.
        os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
        if address is None or address.startswith(("127.0.0.1:", "localhost:")):
            # Despite its name, this makes Ray on any system use loopback alone.
            os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
        if address is None:
            # Whoever can reach Ray can run code, and loopback is open to the machine's other users.
            os.environ.update(RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=secrets.token_hex(32))
        import ray

        self._ray = ray
        if address is None:
            self._start()
        else:
            self._join(address)
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        fitting = [node for node in nodes if node.get("CPU", 0) >= cpus and node.get("GPU", 0) >= gpus]
        if not fitting:
            needs = f"{cpus} CPU(s) and {gpus:g} GPU(s)"
            if address is None:
                raise rlx.InputError(f"this machine does not have {needs} for a run; lower --cpus or --gpus")
            rlx.notify(f"no node has {needs} now; waiting for one")
        self._most_memory = max((int(node.get("memory", 0)) for node in fitting), default=0)
        # One process per run, so that none inherits another's memory, threads or GPU.
        self._task = ray.remote(num_cpus=cpus, num_gpus=gpus, max_calls=1, max_retries=0)(work)

    def _start(self) -> None:
        try:
            # Even when turned off, the dashboard's process starts and asks three clouds where it is running.
            with mock.patch("ray._private.node.Node.start_api_server"):
                # Runs pass nothing through the object store, which would otherwise reserve a third of the memory.
                self._ray.init("local", include_dashboard=False, object_store_memory=80 << 20, **_QUIET)
        except Exception as error:  # When its processes are slow to start, Ray raises a bare Exception.
            cause = textwrap.shorten(f"{type(error).__name__}: {error}", 200)
            raise rlx.RunError(
                f"Ray did not start, as happens on a busy machine. Add --local to sweep without it. Ray said: {cause}"
            ) from error

    def _join(self, address: str) -> None:
        try:
            # Where nothing listens, Ray would complain of a missing token.
            if match := re.fullmatch(r"([\w.-]+):(\d{1,5})", address):
                socket.create_connection((match[1], int(match[2])), timeout=15).close()
            self._ray.init(address, **_QUIET)
        except (OSError, OverflowError, ValueError) as error:
            raise rlx.InputError(f"--address: cannot join a Ray cluster at {address}: {error}") from error
