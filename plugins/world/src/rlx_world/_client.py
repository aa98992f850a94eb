"""The Python client of `rlx serve`."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

import rlx
from rlx_world import _wire
from rlx_world_plugin import DEFAULT_HOST, DEFAULT_PORT


class Client:
    """Drives a served env. It imports neither MuJoCo nor the env's plugin.

    A request that the server refuses raises `InputError`; a failure of the env, or no answer within `timeout`
    seconds, raises `RunError`. A step that timed out may still have been taken.
    """

    def __init__(self, address: str = f"tcp://{DEFAULT_HOST}:{DEFAULT_PORT}", timeout: float = 60.0) -> None:
        zmq = _wire.import_zmq()
        self._address, self._timeout = address, timeout
        self._max_request_bytes = _wire.MAX_HEADER_BYTES
        self._socket = zmq.Context.instance().socket(zmq.REQ)
        self._socket.linger = 0
        self._socket.ipv6 = "[" in address
        self._socket.sndtimeo = self._socket.rcvtimeo = max(1, round(1000 * timeout))
        # These let a request follow one that timed out, and keep the late answer from being taken for its own.
        self._socket.req_relaxed = self._socket.req_correlate = 1
        try:
            self._socket.connect(address)
            described, _ = self._ask({"op": "describe"})
        except BaseException as error:
            self.close()
            if isinstance(error, zmq.ZMQError):
                raise rlx.InputError(f"{address!r} is not an address like tcp://127.0.0.1:5555") from None
            raise
        self._max_request_bytes = described["max_request_bytes"]
        self.spec = rlx.EnvSpec(
            num_envs=described["num_envs"],
            observation_space=spaces.Dict({name: _box(**group) for name, group in described["observations"].items()}),
            action_space=spaces.Box(-1.0, 1.0, tuple(described["action_shape"]), np.float32),
            episode_steps=described["episode_steps"],
            control_period=described["control_period"],
        )

    def reset(self, seed: int | None = None) -> rlx.Obs:
        """Starts new episodes. With a seed, the server first builds the env anew."""
        return _under("obs", self._ask({"op": "reset", "seed": None if seed is None else int(seed)})[1])

    def step(self, action: ArrayLike) -> rlx.Step:
        """Applies one action in every environment."""
        _, arrays = self._ask({"op": "step"}, action=action)
        obs, own = _under("obs", arrays), {name: arrays[name] for name in _wire.STEP_ARRAYS}
        return rlx.Step(obs=obs, next_obs=_under("next_obs", arrays) or obs, info=_under("info", arrays), **own)

    def picture(self, index: int = 0, width: int = 480, height: int = 360) -> rlx.Array:
        """One environment as RGB bytes of shape (height, width, 3), drawn by the server."""
        return self._ask({"op": "picture", "index": int(index), "width": width, "height": height})[1]["picture"]

    def close(self) -> None:
        """Disconnects. The server goes on."""
        self._socket.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _ask(self, header: Mapping[str, Any], **arrays: Any) -> tuple[dict[str, Any], dict[str, rlx.Array]]:
        request = _wire.encode(header, arrays)
        if len(request) > self._max_request_bytes:
            raise rlx.InputError(f"the request has {len(request)} bytes; the server takes {self._max_request_bytes}")
        try:
            self._socket.send(request)
            reply, received = _wire.decode(self._socket.recv())
        except _wire.import_zmq().Again:
            raise rlx.RunError(f"no answer from {self._address} in {self._timeout:g} s: is it serving?") from None
        if "error" in reply:
            raise (rlx.InputError if reply.get("cause") == "request" else rlx.RunError)(reply["error"])
        return reply, received


def _under(prefix: str, arrays: Mapping[str, rlx.Array]) -> dict[str, rlx.Array]:
    return {name[len(prefix) + 1 :]: array for name, array in arrays.items() if name.startswith(f"{prefix}/")}


def _box(shape: list[int], dtype: str) -> spaces.Box:
    kind = np.dtype(dtype)
    if kind.kind == "f":
        return spaces.Box(-np.inf, np.inf, tuple(shape), kind.type)
    low, high = (0, 1) if kind.kind == "b" else (np.iinfo(kind).min, np.iinfo(kind).max)
    return spaces.Box(low, high, tuple(shape), kind.type)
