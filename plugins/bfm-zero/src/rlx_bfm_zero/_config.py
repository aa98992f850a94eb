"""What the import needs of a checkpoint's config.json. Sizes and depths are not in it: they come from the tensors."""

import json
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, Field, ValidationError

import rlx


class _Filter(BaseModel):
    key: Annotated[
        list[Literal["state", "last_action", "history_actor", "privileged_state"]],
        BeforeValidator(lambda key: [key] if isinstance(key, str) else key),
        Field(min_length=1),
    ]


class _Actor(BaseModel):
    model: Literal["residual"]
    input_filter: _Filter


class _Backward(BaseModel):
    norm: bool = True
    input_filter: _Filter


class Architecture(BaseModel):
    norm_z: bool
    actor: _Actor
    b: _Backward


class _Config(BaseModel):
    archi: Architecture


def read_architecture(path: Path) -> Architecture:
    try:
        # Python's parser accepts the `Infinity` that these files may have.
        return _Config.model_validate(json.loads(path.read_bytes())).archi
    except OSError as error:
        raise rlx.InputError(f"{path} cannot be read: {error.strerror}") from None
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"])) or "the top level"
        raise rlx.InputError(f"{path} does not describe a BFM-Zero model: {key}: {first['msg']}") from None
    except ValueError as error:
        raise rlx.InputError(f"{path} cannot be read as JSON: {error}") from None
