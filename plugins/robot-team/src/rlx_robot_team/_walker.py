"""The trained run that drives every robot, with the prompts for walking that are inferred from it."""

import json
from contextlib import closing
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

import rlx
from rlx_robot_team._prompts import WalkingPrompts
from rlx_robot_team._steering import CommandGrid
from rlx_robot_team.settings import RobotTeamSettings, Speeds

_ADVICE = "Give a run such as `rlx run bfm_zero` or `rlx run legged` makes"


def run_files(path: str) -> list[Path]:
    """What it takes to open a run and act with its agent: no replay, and no other checkpoint."""
    run, given = rlx.load(path), Path(path)
    # As the path is spelt, since it may lead through a link.
    folder = given if given.resolve() == run.folder else given.parents[1]
    checkpoint = folder / "checkpoints" / run.checkpoint.name
    weights = [checkpoint / "checkpoint.json", checkpoint / "agent.safetensors"]
    return [folder / "recipe.yaml", *weights, *(folder / "kept_inputs").rglob("*")]


def open_walker(settings: RobotTeamSettings) -> "Walker":
    """The envs of a process share one, for as long as the run has no other weights."""
    try:
        manifest = (rlx.load(settings.run).checkpoint / "checkpoint.json").read_bytes()
        return _shared_walker(settings.run, manifest, json.dumps(settings.run_env), settings.speeds)
    except rlx.InputError as error:
        if str(error).startswith("env.run_env:"):
            raise
        raise rlx.InputError(f"env.run: {error}") from None


@lru_cache(maxsize=2)
def _shared_walker(path: str, manifest: bytes, changes: str, speeds: Speeds) -> "Walker":
    return Walker(path, json.loads(changes), speeds)


class Walker:
    """Its physics states begin with the base's position and quaternion, as those of a MuJoCo free joint do."""

    def __init__(self, path: str, changes: dict[str, Any], speeds: Speeds) -> None:
        self._run, self._changes = rlx.load(path), changes
        self.speeds, self.grid = speeds, CommandGrid(speeds)
        kinds = {section: self._run.recipe[section]["type"] for section in ("env", "agent")}
        if not self._run.env_spec.legged:
            raise rlx.InputError(f"the env of {path}, {kinds['env']}, is not a legged robot. {_ADVICE}")
        agent = self._run.agent
        if not isinstance(agent, rlx.TakesPrompts):
            raise rlx.InputError(f"the agent of {path}, {kinds['agent']}, takes no prompts. {_ADVICE}")
        self.agent: rlx.TakesPrompts = agent
        with closing(self.make_env(0, 1)) as env:
            if not (isinstance(env, rlx.CanTravel) and isinstance(env, rlx.HasTaskStarts)):
                raise rlx.InputError(f"the env of {path}, {kinds['env']}, is no rlx.CanTravel with task starts")
            self.standing: rlx.Array = env.task_starts()[0]
            self.model = getattr(getattr(env, "simulator", None), "model", None)
            self.prompts = WalkingPrompts(agent, env, self.grid)
        self.spec = self._run.env_spec
        self.action_repeat: int = self._run.recipe["train"].get("action_repeat", 1)

    def make_env(self, seed: int, count: int) -> Any:
        """One world for each of `count` robots."""
        try:
            return self._run.make_env(seed, num_envs=count, **self._changes)
        except rlx.InputError as error:
            raise rlx.InputError(f"env.run_env: {error}") from None

    def control_steps(self, seconds: float) -> int:
        """The steps of the run's env that come nearest to this time, and end where its actor takes a new action."""
        assert self.spec.control_period
        return self.action_repeat * max(1, round(seconds / (self.action_repeat * self.spec.control_period)))

    def standing_at(self, position: rlx.Array, heading: rlx.Array) -> rlx.Array:
        """Physics states at rest. A position is a complex number."""
        physics = np.tile(self.standing, (len(position), 1))
        physics[:, 0], physics[:, 1] = position.real, position.imag
        half = (heading - heading_of(self.standing))[:, None] / 2
        w, x, y, z = self.standing[3:7]
        physics[:, 3:7] = np.cos(half) * (w, x, y, z) + np.sin(half) * (-z, -y, x, w)
        return physics


def heading_of(physics: rlx.Array) -> rlx.Array:
    """The angle of the base's x axis on the floor."""
    w, x, y, z = np.moveaxis(physics[..., 3:7].astype(np.float64), -1, 0)
    return np.arctan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z)
