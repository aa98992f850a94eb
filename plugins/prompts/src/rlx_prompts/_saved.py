"""Prompts in a safetensors file, which names the weights that they were made with."""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import safetensors.numpy
from pydantic import BaseModel, Field, PositiveInt, ValidationError

import rlx
from rlx_prompts import _files
from rlx_prompts._prompt import Prompt
from rlx_prompts._rewards import Reward

_KEY = "rlx_prompts"
_VERSION = 1


class _Entry(BaseModel):
    kind: Literal["reward", "goal", "track"]
    name: str
    steps: PositiveInt
    reward: str | None


class _Header(BaseModel):
    version: int
    weights_hash: str
    prompts: list[_Entry] = Field(min_length=1)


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


def destination(file: str | os.PathLike[str]) -> Path:
    """Only a file of prompts is replaced: a checkpoint has the same suffix."""
    path = _files.destination(file)
    if os.path.exists(path):
        try:
            _read_header(path)
        except rlx.InputError:
            raise rlx.InputError(f"{path} exists and holds no saved prompts, so it is not replaced") from None
    return path


def save(file: str | os.PathLike[str], prompts: Sequence[Prompt]) -> None:
    arrays, entries = {}, []
    for index, prompt in enumerate(prompts):
        if prompt.kind == "go-to":
            raise rlx.InputError("a place has no prompt to save: the robot is steered to it step by step")
        for name, array in (("vectors", prompt.vectors), ("reference", prompt.reference)):
            if array is not None:
                arrays[f"{index}.{name}"] = np.ascontiguousarray(array, np.float32)
        text = prompt.reward.text if prompt.reward else None
        entries.append(_Entry(kind=prompt.kind, name=prompt.name, steps=prompt.steps, reward=text))
    header = _Header(version=_VERSION, weights_hash=prompts[0].weights_hash, prompts=entries)
    _files.write(destination(file), safetensors.numpy.save(arrays, {_KEY: json.dumps(header.model_dump())}))


def load(file: str | os.PathLike[str], weights: str, size: int, physics_size: int, trust_code: bool) -> list[Prompt]:
    """Refuses the prompts of any other weights."""
    path = Path(os.path.expanduser(file))
    header = _read_header(path)
    if header.weights_hash != weights:
        raise rlx.InputError(
            f"{path} was made with the weights {header.weights_hash[:12]}, and this model's are {weights[:12]}. "
            "A prompt means nothing to other weights, even to another checkpoint of the run: make it again."
        )
    prompts = []
    with safetensors.safe_open(path, "numpy") as opened:

        def array(key: str, *shape: int) -> rlx.Array:
            part = opened.get_slice(key) if key in opened.keys() else None  # noqa: SIM118
            fits = part is not None and part.get_dtype() == "F32" and tuple(part.get_shape()) == shape
            if not (fits and np.isfinite(values := opened.get_tensor(key)).all()):
                raise rlx.InputError(f"{path} is damaged: {key} should hold finite float32 of shape {shape}")
            return values

        for index, entry in enumerate(header.prompts):
            if entry.reward and ":" in entry.reward and not trust_code:
                raise rlx.InputError(
                    f"{path} names code to import, in the reward {entry.reward!r}. "
                    "If you trust it, pass --trust-code, or trust_code=True in Python."
                )
            moves = entry.kind == "track"
            vectors = array(f"{index}.vectors", entry.steps if moves else 1, size)
            reference = reward = None
            if entry.kind != "reward":
                reference = array(f"{index}.reference", entry.steps + 1 if moves else 1, physics_size)
            elif entry.reward is not None:
                reward = Reward(entry.reward)
            given = entry.model_dump(exclude={"reward"})
            prompts.append(Prompt(**given, vectors=vectors, weights_hash=weights, reference=reference, reward=reward))
    return prompts


def _read_header(path: Path) -> _Header:
    if not os.path.isfile(path):
        raise rlx.InputError(f"{path}: there is no such file")
    try:
        with safetensors.safe_open(path, "numpy") as opened:
            fields = json.loads((opened.metadata() or {})[_KEY])
        if fields["version"] > _VERSION:
            raise rlx.InputError(f"{path} was saved by a newer rlx, in format {fields['version']}")
        return _Header.model_validate(fields)
    except rlx.InputError:
        raise
    except OSError as error:
        raise rlx.InputError(f"cannot read {path}: {error}") from None
    except (safetensors.SafetensorError, ValidationError, KeyError, TypeError, ValueError, RecursionError):
        raise rlx.InputError(f"{path} is damaged, or is not a file that `rlx prompt --save` wrote") from None
