"""Reads the folder of `rlx export --deploy`, and checks that its files fit each other."""

import json
import math
import zipfile
import zlib
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
import pydantic
import yaml
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

import rlx
from rlx_export.controller import Controller
from rlx_legged import Payload, Terrain

_Limit = Annotated[float, Field(allow_inf_nan=True)]
_PER_JOINT = ("default_pose", "target_scale", "kp", "kd", "torque_limit", "speed_limit", "armature", "joint_ranges")


class Keys(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True)

    @classmethod
    def checked(cls, values: object, where: str) -> Self:
        try:
            return cls.model_validate(values)
        except pydantic.ValidationError as error:
            first = error.errors()[0]
            parts = ".".join(map(str, first["loc"])), first["msg"].removeprefix("Value error, ")
            raise rlx.InputError(where + ": ".join(filter(None, parts))) from None


class _Part(Keys):
    quantity: str
    size: int
    scale: float
    delay: int = Field(ge=0, le=10_000)


class Prompt(Keys):
    """In deploy.yaml, `vectors` and `reference` are the names of arrays, which `load_prompts` puts in their place."""

    kind: str
    name: str
    targets: dict[str, float] = {}
    vectors: Any
    reference: Any = None


class Config(Keys):
    """What the check reads of deploy.yaml, which users may edit."""

    format_version: int = Field(ge=1, le=1)
    weights_hash: str
    prompts: list[Prompt]
    prompt_size: PositiveInt
    control_rate: PositiveFloat
    control_period: float = Field(ge=1e-3, le=1)
    action_repeat: PositiveInt = 1
    timestep: float = Field(ge=1e-5)
    joint_names: list[str]
    state_joints: list[str] | None = None
    limb_joints: list[int] = []
    default_pose: list[float]
    start_qpos: list[float] = Field(min_length=8)
    action_scale: float
    target_scale: list[float]
    kp: list[NonNegativeFloat]
    kd: list[NonNegativeFloat]
    torque_limit: list[PositiveFloat]
    speed_limit: list[PositiveFloat] | None = None
    armature: list[NonNegativeFloat]
    joint_ranges: list[tuple[_Limit, _Limit]]
    link_names: list[str] = Field(min_length=1)
    head: dict[str, Any] | None = None
    feet: dict[str, Any]
    capture_seconds: float
    stride_rate: float
    sensed: list[str]
    payload: Payload | None = None
    terrain: Terrain = Terrain()
    actor_groups: list[str] = Field(min_length=1)
    observations: dict[str, list[_Part]]

    @pydantic.model_validator(mode="after")
    def _agrees_with_itself(self) -> Self:
        if not math.isclose(self.control_rate * self.control_period, 1, rel_tol=1e-6):
            raise ValueError("control_rate must be 1 over control_period")
        for key in _PER_JOINT:
            if (values := getattr(self, key)) is not None and len(values) != len(set(self.joint_names)):
                raise ValueError(f"{key}: it needs one entry for each of {len(set(self.joint_names))} joint_names")
        if missing := [group for group in self.actor_groups if group not in self.observations]:
            raise ValueError(f"observations lacks the group {missing[0]!r} of actor_groups")
        return self

    @property
    def actor_parts(self) -> list[_Part]:
        return [part for group in self.actor_groups for part in self.observations[group]]

    @property
    def unsensed(self) -> list[str]:
        return list(dict.fromkeys(part.quantity for part in self.actor_parts if part.quantity not in self.sensed))


def read_config(folder: Path) -> Config:
    file = folder / "deploy.yaml"
    try:
        keys = yaml.safe_load(file.read_bytes())
    except OSError as error:
        raise rlx.InputError(f"{file}: {error.strerror}; make the folder with: rlx export RUN --deploy DIR") from None
    except (yaml.YAMLError, ValueError) as error:
        raise rlx.InputError(f"{file} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(keys, dict) or not {"feet", "kp"} & keys.keys():
        raise rlx.InputError(f"{file} has no feet and no gains; sim2sim needs a legged robot")
    config = Config.checked(keys, f"{file}: ")
    if not config.prompts:
        raise rlx.InputError(f"{folder} holds no prompts; export it again with --reward, --goal or --track")
    return config


def read_policy(folder: Path, config: Config) -> Controller:
    file = folder / "policy.onnx"
    try:
        controller = Controller(file.read_bytes(), config.model_dump())
    except Exception as error:  # ONNX Runtime's errors have no base class of their own.
        raise rlx.InputError(f"{file} is not a policy that loads: {' '.join(str(error).split())}") from None
    if controller.session.get_modelmeta().custom_metadata_map.get("weights_hash") != json.dumps(config.weights_hash):
        raise rlx.InputError(f"{file} has other weights than deploy.yaml names; export the folder again")
    width = sum(part.size for part in config.actor_parts) + config.prompt_size
    if [(port.name, port.shape[1]) for port in controller.session.get_inputs()] != [("actor_obs", width)]:
        raise rlx.InputError(f"{file} should have one input, actor_obs, with the {width} columns of deploy.yaml")
    return controller


def load_prompts(folder: Path, config: Config, state_size: int) -> None:
    file = folder / "prompts.npz"
    try:
        with np.load(file, allow_pickle=False) as archive:
            arrays = {key: array.astype(float) for key, array in archive.items()}
    except (OSError, ValueError, TypeError, EOFError, zipfile.BadZipFile, zlib.error):
        raise rlx.InputError(f"{file} is missing or damaged, or is not an NPZ file of plain arrays") from None
    if arrays.get("weights_hash", np.empty(0)).astype(np.uint8).tobytes().hex() != config.weights_hash:
        raise rlx.InputError(f"{file} was made with other weights than deploy.yaml names; export the folder again")

    def rows(key: object, least: int, columns: int) -> rlx.Array:
        found = arrays.get(str(key), np.empty(0))
        if found.shape[1:] != (columns,) or len(found) < least or not np.isfinite(found).all():
            raise rlx.InputError(f"{file}: {key} should hold {least} or more rows of {columns} finite numbers")
        return found

    for prompt in config.prompts:
        prompt.vectors = rows(prompt.vectors, 1, config.prompt_size)
        if prompt.reference or prompt.kind == "track":
            prompt.reference = rows(prompt.reference, len(prompt.vectors) + (prompt.kind == "track"), state_size)
