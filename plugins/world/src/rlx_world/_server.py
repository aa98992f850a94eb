"""An env served over ZeroMQ."""

import logging
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

import rlx
from rlx_protocols import HasPictures
from rlx_world import _wire
from rlx_world_plugin import DEFAULT_HOST, DEFAULT_MAX_REQUEST_MIB, DEFAULT_PORT

_Arrays = Mapping[str, rlx.Array]
_Reply = tuple[dict[str, Any], _Arrays]
_POLL_MILLISECONDS = 100
_log = logging.getLogger("rlx_world")


class Server:
    """Answers requests for one env, one at a time. Anyone who can reach the address can drive the env.

    Args:
        make_env: Builds the env now, given None, and again whenever a client resets with a seed, given that.
        port: 0 takes any free one; `address` says which.
        max_request_bytes: A client that sends more is disconnected before the message is read.
    """

    def __init__(
        self,
        make_env: Callable[[int | None], rlx.Env],
        host: str = DEFAULT_HOST,
        port: int = DEFAULT_PORT,
        max_request_bytes: int = DEFAULT_MAX_REQUEST_MIB * 2**20,
    ) -> None:
        zmq = _wire.import_zmq()
        self._make_env, self._env = make_env, make_env(None)
        self._stopping = self._started = False
        self._context = zmq.Context()
        self._socket = self._context.socket(zmq.REP)
        self._socket.maxmsgsize = max_request_bytes
        self._socket.rcvhwm = self._socket.sndhwm = 4
        self._socket.linger = 0
        self._socket.ipv6 = ":" in host
        interface = "127.0.0.1" if host == "localhost" else f"[{host}]" if ":" in host else host
        try:
            self._socket.bind(f"tcp://{interface}:{port or '*'}")
        except zmq.ZMQError as error:
            self.close()
            raise rlx.InputError(f"cannot listen on {host}, port {port}: {zmq.strerror(error.errno)}") from None
        self.address: str = self._socket.last_endpoint.decode()

    def run(self) -> None:
        """Serves until `stop` is called."""
        while not self._stopping:
            if self._socket.poll(_POLL_MILLISECONDS):
                self._receive()

    def stop(self) -> None:
        """Makes `run` return. It may be called from another thread or a signal handler."""
        self._stopping = True

    def close(self) -> None:
        """Releases the port and the env."""
        self._socket.close()
        self._context.term()
        self._env.close()

    def _receive(self) -> None:
        zmq = _wire.import_zmq()
        try:
            frames = self._socket.recv_multipart(zmq.NOBLOCK)
        except zmq.Again:  # It lacked a request's envelope, and ZeroMQ dropped it.
            return
        try:
            reply = _wire.encode(*self._answer(frames))
        except rlx.InputError as error:
            reply = _wire.encode({"error": str(error)[:2000], "cause": "request"})
        except Exception as error:
            _log.exception("the env failed")
            reply = _wire.encode({"error": f"{type(error).__name__}: {error}"[:2000], "cause": "env"})
        self._socket.send(reply)

    def _answer(self, frames: list[bytes]) -> _Reply:
        if len(frames) != 1:
            raise rlx.InputError(f"a message is one frame, not {len(frames)}")
        header, arrays = _wire.decode(frames[0])
        match header.get("op"):
            case "describe":
                return self._describe(), {}
            case "reset":
                return {}, self._reset(header)
            case "step":
                return {}, self._step(arrays)
            case "picture":
                return {}, self._picture(header)
        raise rlx.InputError('"op" must be describe, reset, step or picture')

    def _describe(self) -> dict[str, Any]:
        spec = self._env.spec
        return {
            "num_envs": spec.num_envs,
            "observations": {name: {"shape": group.shape, "dtype": group.dtype} for name, group in spec.groups.items()},
            "action_shape": spec.action_space.shape,
            "episode_steps": spec.episode_steps,
            "control_period": spec.control_period,
            "max_request_bytes": self._socket.maxmsgsize,
        }

    def _reset(self, header: dict[str, Any]) -> _Arrays:
        if header.get("seed") is not None:
            old, self._env = self._env, self._make_env(_whole_number(header, "seed"))
            old.close()
        obs, self._started = self._env.reset(), True
        return _prefixed("obs", obs)

    def _step(self, arrays: _Arrays) -> _Arrays:
        expected = (self._env.spec.num_envs, *self._env.spec.action_space.shape)
        if (action := arrays.get("action")) is None:
            raise rlx.InputError('a step needs an array named "action"')
        if action.shape != expected:
            raise rlx.InputError(f"actions must have shape {expected}, not {action.shape}")
        if not np.isfinite(action).all():
            raise rlx.InputError("actions must be finite")
        if not self._started:
            raise rlx.InputError("reset before the first step")
        step = self._env.step(action if action.dtype.kind == "f" else action.astype(np.float32))
        groups = _prefixed("obs", step.obs) | _prefixed("next_obs", step.next_obs if step.ended.any() else {})
        return groups | {name: getattr(step, name) for name in _wire.STEP_ARRAYS} | _prefixed("info", step.info)

    def _picture(self, header: dict[str, Any]) -> _Arrays:
        if not isinstance(self._env, HasPictures):
            raise rlx.InputError("this env cannot draw itself")
        given = {key: _whole_number(header, key) for key in ("index", "width", "height") if key in header}
        if any(number >= (self._env.spec.num_envs if key == "index" else 4097) for key, number in given.items()):
            raise rlx.InputError(f"index must be below {self._env.spec.num_envs}, and width and height at most 4096")
        return {"picture": self._env.picture(**given)}


def _prefixed(prefix: str, arrays: _Arrays) -> dict[str, rlx.Array]:
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def _whole_number(header: dict[str, Any], key: str) -> int:
    if type(header[key]) is not int or not 0 <= header[key] < 2**63:
        raise rlx.InputError(f'"{key}" must be a whole number from 0 to 2^63 - 1')
    return header[key]
