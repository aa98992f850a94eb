"""The trained run that drives every robot, with the prompts for walking that are inferred from it."""

import json
from contextlib import closing
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

import rlx
from rlx_protocols import CanTravel, HasTaskStarts, TakesPrompts
from rlx_robot_team._steering import CommandGrid
from rlx_robot_team.settings import RobotTeamSettings, Speeds

_ADVICE = "Give a run such as `rlx run bfm_zero` or `rlx run legged` makes"
# The errors at which a reward falls to 1/e, in spacings of the grid, in standing heights and in radians.
_VELOCITY_TOLERANCE, _HEIGHT_TOLERANCE, _POSE_TOLERANCE = 0.6, 0.15, 1.0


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
        if not isinstance(agent := self._run.agent, TakesPrompts):
            raise rlx.InputError(f"the agent of {path}, {kinds['agent']}, takes no prompts. {_ADVICE}")
        self.agent: TakesPrompts = agent
        with closing(self.make_env(0, 1)) as env:
            if not (isinstance(env, CanTravel) and isinstance(env, HasTaskStarts)):
                raise rlx.InputError(f"the env of {path}, {kinds['env']}, cannot tell its speed, or has no task starts")
            self.standing: rlx.Array = env.task_starts()[0]
            self.model = getattr(getattr(env, "simulator", None), "model", None)
            self._prompts = self._infer_prompts(env)
        lengths = np.linalg.norm(self._prompts, axis=1)
        self._length = lengths[0] if np.allclose(lengths, lengths[0], rtol=1e-4) else None
        self.spec: Any = self._run.env_spec

    def _infer_prompts(self, env: Any) -> rlx.Array:
        """For each command of the grid, from a reward for moving at that velocity, upright and in the usual pose."""
        if not len(states := self.agent.visited_states()):
            if not env.spec.demonstration_groups:
                raise rlx.InputError("it has kept no states and has no motions, so no prompt can be inferred from it")
            states = np.concatenate([clip.physics for clip in env.demonstrations()])
        errors = env.heading_velocity(states) - self.grid.commands[:, None]
        miss = np.square(errors / (_VELOCITY_TOLERANCE * self.grid.spacing)).sum(axis=2)
        miss += np.square((env.relative_height(states) - 1) / _HEIGHT_TOLERANCE)
        # Without this, the rarer commands come with raised arms, or whatever else the robot happened to do.
        poses = env.pose(states)
        miss += np.square((poses - np.median(poses, axis=0)) / _POSE_TOLERANCE).sum(axis=1)
        # The best state earns 1, so a command that the robot never met gets the nearest thing that it did.
        miss -= miss.min(axis=1, keepdims=True)
        return self.agent.reward_prompts(env.observe_physics(states), np.where(miss < 40, np.exp(-miss), 0).astype("f"))

    def prompts(self, commands: rlx.Array) -> rlx.Array:
        """Interpolates the grid's prompts. If they all have one length, as FB's do, the result has it too."""
        mixed = self.grid.weights(commands) @ self._prompts
        if self._length:
            mixed *= self._length / np.linalg.norm(mixed, axis=1, keepdims=True)
        return mixed.astype(np.float32)

    def make_env(self, seed: int, count: int) -> Any:
        """One world for each of `count` robots."""
        try:
            return self._run.make_env(seed, num_envs=count, **self._changes)
        except rlx.InputError as error:
            raise rlx.InputError(f"env.run_env: {error}") from None

    def control_steps(self, seconds: float) -> int:
        """The steps of the run's env that come nearest to this time, and end where its actor takes a new action."""
        repeat = self._run.recipe["train"].get("action_repeat", 1)
        return repeat * max(1, round(seconds / (repeat * self.spec.control_period)))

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
