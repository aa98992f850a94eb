"""Reads the folder of `rlx export --deploy`, and checks that its files fit each other."""

import json
import math
import os
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
import yaml
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

import rlx
from rlx_export._sim2sim.g1_onnx import Controller
from rlx_humanoid import robot
from rlx_humanoid.description import described
from rlx_legged.interface import SENSED
from rlx_legged.observations import layouts

_FORMAT_VERSION = 1
_EACH_JOINT = Field(min_length=robot.NUM_JOINTS, max_length=robot.NUM_JOINTS)
_SIZES = {part["quantity"]: part["size"] for parts in layouts(described()).values() for part in parts}

_Point = tuple[float, float, float]


class _Keys(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True)


class _Part(_Keys):
    quantity: str
    size: int
    scale: float
    delay: int = Field(ge=0, le=10_000)

    @model_validator(mode="after")
    def _is_known(self) -> Self:
        if _SIZES.get(self.quantity) != self.size:
            raise ValueError(f"the G1 has no quantity {self.quantity!r} of size {self.size}")
        return self


class _Head(_Keys):
    link: str
    offset: _Point


class _Feet(_Keys):
    links: tuple[str, str]
    offset: _Point
    heel: _Point
    toe: _Point


class _Entry(_Keys):
    kind: Literal["reward", "goal", "track"]
    name: str
    vectors: str
    reference: str | None = None


class Config(_Keys):
    """What the check reads of deploy.yaml."""

    weights_hash: str
    prompts: list[_Entry]
    prompt_size: PositiveInt
    control_rate: PositiveFloat
    control_period: float = Field(ge=1e-3, le=1)
    action_repeat: PositiveInt = 1
    timestep: float = Field(ge=1e-5)
    joint_names: Annotated[list[str], _EACH_JOINT]
    default_pose: Annotated[list[float], _EACH_JOINT]
    start_qpos: list[float] = Field(min_length=robot.QPOS_SIZE, max_length=robot.QPOS_SIZE)
    action_scale: float
    target_scale: Annotated[list[float], _EACH_JOINT]
    kp: Annotated[list[NonNegativeFloat], _EACH_JOINT]
    kd: Annotated[list[NonNegativeFloat], _EACH_JOINT]
    torque_limit: Annotated[list[PositiveFloat], _EACH_JOINT]
    speed_limit: Annotated[list[PositiveFloat], _EACH_JOINT]
    armature: Annotated[list[NonNegativeFloat], _EACH_JOINT]
    link_names: list[str] = Field(min_length=len(robot.LINK_NAMES), max_length=len(robot.LINK_NAMES))
    head: _Head
    feet: _Feet
    capture_seconds: float
    stride_rate: float
    actor_groups: list[str] = Field(min_length=1)
    observations: dict[str, Annotated[list[_Part], Field(min_length=1)]]

    @model_validator(mode="after")
    def _agrees_with_itself(self) -> Self:
        if not math.isclose(self.control_rate * self.control_period, 1, rel_tol=1e-6):
            raise ValueError("control_rate must be 1 over control_period")
        if len(set(self.joint_names)) < len(self.joint_names):
            raise ValueError("joint_names has a name twice")
        if self.start_qpos[2] <= 0 or not any(self.start_qpos[3:7]):
            raise ValueError("start_qpos needs a height above 0, and a quaternion that is not zero")
        if missing := [group for group in self.actor_groups if group not in self.observations]:
            raise ValueError(f"observations lacks the group {missing[0]!r} of actor_groups")
        return self

    @property
    def actor_parts(self) -> list[_Part]:
        return [part for group in self.actor_groups for part in self.observations[group]]

    @property
    def unsensed(self) -> list[str]:
        return list(dict.fromkeys(part.quantity for part in self.actor_parts if part.quantity not in SENSED))


@dataclass(frozen=True)
class Prompt:
    kind: str
    name: str
    vectors: rlx.Array
    """One row, or one for each step of a motion."""
    reference: rlx.Array | None
    """Physics states: none for a reward, one for a goal, and one more than the steps for a motion."""


@dataclass(frozen=True)
class Folder:
    path: Path
    config: Config
    controller: Controller
    prompts: list[Prompt]

    def choose(self, names: Sequence[str]) -> list[Prompt]:
        """Those of these names, or all."""
        known = [prompt.name for prompt in self.prompts]
        if unknown := [name for name in names if name not in known]:
            raise rlx.InputError(f"{self.path} has no prompt {unknown[0]!r}. It has {', '.join(known)}.")
        return [prompt for prompt in self.prompts if not names or prompt.name in names]

    def training_model(self) -> Path:
        if not (file := self.path / "model.xml").is_file():
            raise rlx.InputError(f"{self.path} has no model.xml; name a model of the G1 with --model")
        return file


def read_folder(folder: str) -> Folder:
    path = Path(os.path.expanduser(folder))
    if not os.path.isfile(path / "deploy.yaml"):
        raise rlx.InputError(f"{path} is not a folder with a deploy.yaml; make one with: rlx export RUN --deploy DIR")
    config = _config(path / "deploy.yaml")
    if not config.prompts:
        raise rlx.InputError(f"{path} holds no prompts; export it again with --reward, --goal or --track")
    return Folder(path, config, _controller(path / "policy.onnx", config), _prompts(path / "prompts.npz", config))


def _content(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError as error:
        raise rlx.InputError(f"cannot read {file}: {error.strerror}") from None


def _config(file: Path) -> Config:
    content = _content(file)
    try:
        keys = yaml.safe_load(content)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise rlx.InputError(f"{file} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(keys, dict) or not {"format_version", "env"} <= keys.keys():
        raise rlx.InputError(f"{file} lacks format_version or env, so it is not a file of rlx export --deploy")
    if str(keys["format_version"]) != str(_FORMAT_VERSION):
        raise rlx.InputError(f"{file} has the format {keys['format_version']!r}, and this rlx reads {_FORMAT_VERSION}")
    if keys["env"] != "g1":
        raise rlx.InputError(f"{file} is for the env {keys['env']}, and sim2sim knows only g1")
    try:
        return Config.model_validate(keys)
    except ValidationError as error:
        first = error.errors()[0]
        parts = (str(file), ".".join(map(str, first["loc"])), first["msg"].removeprefix("Value error, "))
        raise rlx.InputError(": ".join(filter(None, parts))) from None


def _controller(file: Path, config: Config) -> Controller:
    content = _content(file)
    try:
        controller = Controller(content, config.model_dump())
    except Exception as error:  # ONNX Runtime's errors have no base class of their own.
        raise rlx.InputError(f"{file} is not a policy that loads: {' '.join(str(error).split())}") from None
    if controller.session.get_modelmeta().custom_metadata_map.get("weights_hash") != json.dumps(config.weights_hash):
        raise rlx.InputError(f"{file} has other weights than deploy.yaml names; export the folder again")
    width = sum(part.size for part in config.actor_parts) + config.prompt_size
    if [(port.name, port.shape[1]) for port in controller.session.get_inputs()] != [("actor_obs", width)]:
        raise rlx.InputError(f"{file} should have one input, actor_obs, with the {width} columns of deploy.yaml")
    return controller


def _prompts(file: Path, config: Config) -> list[Prompt]:
    try:
        with np.load(file, allow_pickle=False) as archive:
            arrays = {key: np.asarray(value) for key, value in archive.items()}
    except OSError as error:
        raise rlx.InputError(f"cannot read {file}: {error.strerror or error}") from None
    except (ValueError, TypeError, EOFError, MemoryError, RuntimeError, zipfile.BadZipFile, zlib.error):
        raise rlx.InputError(f"{file} is damaged, or is not an NPZ file of plain arrays") from None
    if arrays.get("weights_hash", np.empty(0)).tobytes().hex() != config.weights_hash:
        raise rlx.InputError(f"{file} was made with other weights than deploy.yaml names; export the folder again")

    def array(key: str | None, rows: int, columns: int) -> rlx.Array:
        found = arrays.get(key, np.empty(0))
        if found.shape != (rows, columns) or found.dtype.kind != "f" or not np.isfinite(found).all():
            raise rlx.InputError(f"{file}: {key or 'a reference'} should hold finite floats of shape {rows, columns}")
        return found

    prompts = []
    for entry in config.prompts:
        moves = entry.kind == "track"
        steps = max(1, len(np.atleast_1d(arrays.get(entry.vectors, 0)))) if moves else 1
        reference = None if entry.kind == "reward" else array(entry.reference, steps + moves, robot.PHYSICS_SIZE)
        prompts.append(Prompt(entry.kind, entry.name, array(entry.vectors, steps, config.prompt_size), reference))
    return prompts
