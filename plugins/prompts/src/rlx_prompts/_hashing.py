"""Tells one set of weights from another."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

import rlx


def weights_hash(agent: rlx.Agent) -> str:
    """SHA-256 of the entry `weights` of the agent's state, or of its whole state if it has no such entry."""
    state, digest = agent.state_dict(), hashlib.sha256()
    for place, value in _leaves(state.get("weights", state), ()):
        is_array = isinstance(value, np.ndarray)
        digest.update(json.dumps([place, [value.dtype.name, value.shape] if is_array else value]).encode())
        if is_array:
            digest.update(value.tobytes())
    return digest.hexdigest()


def _leaves(value: Any, place: tuple[str | int, ...]) -> Iterator[tuple[tuple[str | int, ...], Any]]:
    if isinstance(value, Mapping | list):
        for key in sorted(value) if isinstance(value, Mapping) else range(len(value)):
            yield from _leaves(value[key], (*place, key))
    else:
        yield place, value
