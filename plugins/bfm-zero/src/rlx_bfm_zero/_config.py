"""What the import needs of a checkpoint's config.json. Sizes and depths are not in it: they come from the tensors."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AliasPath, BaseModel, BeforeValidator, Field, ValidationError

import rlx

_Groups = Annotated[
    list[Literal["state", "last_action", "history_actor", "privileged_state"]],
    BeforeValidator(lambda key: [key] if isinstance(key, str) else key),
    Field(min_length=1),
]


def _at(path: str, default: Any = ...) -> Any:
    return Field(default, validation_alias=AliasPath("archi", *path.split(".")))


class Architecture(BaseModel):
    normalize_z: bool = _at("norm_z")
    actor_kind: Literal["residual"] = _at("actor.model")
    actor_inputs: _Groups = _at("actor.input_filter.key")
    backward_inputs: _Groups = _at("b.input_filter.key")
    normalize_backward: bool = _at("b.norm", True)


def read_architecture(path: Path) -> Architecture:
    try:
        # Python's parser accepts the `Infinity` that these files may have.
        return Architecture.model_validate(json.loads(path.read_bytes()))
    except OSError as error:
        raise rlx.InputError(f"{path} cannot be read: {error.strerror}") from None
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"])) or "the top level"
        raise rlx.InputError(f"{path} does not describe a BFM-Zero model: {key}: {first['msg']}") from None
    except ValueError as error:
        raise rlx.InputError(f"{path} cannot be read as JSON: {error}") from None
