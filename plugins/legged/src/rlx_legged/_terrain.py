"""The ground: its shape in a model, and its height at any place."""

from functools import cache

import mujoco
import numpy as np

import rlx
from rlx_legged.settings import Terrain

NAME = "rlx_terrain"
REACH = 20.0
"""Metres from the origin to the edges of steps and rough ground."""
_OUTER_FLOOR = -0.02
"""The height of the flat floor beyond. It is a little lower, so that no foot touches both."""
_LEVELS, _TREAD = 4, 0.5


@cache
def _grid(terrain: Terrain) -> rlx.Array:
    """The heights of a height field, in rows of constant y."""
    if terrain.kind == "rough":
        return np.random.default_rng(0).integers(_LEVELS, size=(201, 201), endpoint=True) * terrain.amount / _LEVELS
    treads = np.floor(np.linspace(-REACH, REACH, 801) / _TREAD + 0.51)
    return np.tile(abs((treads + _LEVELS) % (2 * _LEVELS) - _LEVELS) * terrain.amount, (41, 1))


def add_terrain(spec: mujoco.MjSpec, terrain: Terrain) -> None:
    """Reshapes a model's floor, which is a plane at a height of zero. It keeps its contacts and its looks."""
    if terrain.kind == "flat":
        return
    floor = next(geom for geom in spec.geoms if geom.type == mujoco.mjtGeom.mjGEOM_PLANE)
    if terrain.kind == "slope":
        mujoco.mju_quatZ2Vec(floor.quat, np.array([-terrain.amount, 0, 1]))
        return
    grid, same = _grid(terrain), ("type", "size", "contype", "conaffinity", "material")
    spec.worldbody.add_geom(pos=(0, 0, _OUTER_FLOOR), **{key: getattr(floor, key) for key in same})
    spec.add_hfield(
        name=NAME, nrow=len(grid), ncol=grid.shape[1], size=(REACH, REACH, grid.max(), 1), userdata=grid.ravel()
    )
    floor.type, floor.hfieldname = mujoco.mjtGeom.mjGEOM_HFIELD, NAME


def ground_height(terrain: Terrain, places: rlx.Array) -> rlx.Array:
    """Of the ground under rows that begin with x and y."""
    if terrain.kind in ("flat", "slope"):
        return terrain.amount * places[:, 0]
    grid = _grid(terrain)
    cells = np.array(grid.shape[::-1]) - 1
    scaled = (places[:, :2].clip(-REACH, REACH) / REACH + 1) / 2 * cells
    corner = np.minimum(scaled.astype(int), cells - 1)
    (column, row), (x, y) = corner.T, (scaled - corner).T
    # MuJoCo splits each cell into two triangles, along the diagonal on which x and y rise together.
    near, side, far = grid[row, column], grid[row + (y > x), column + (y <= x)], grid[row + 1, column + 1]
    heights = near + np.maximum(x, y) * (side - near) + np.minimum(x, y) * (far - side)
    return np.where(abs(places[:, :2]).max(axis=1) <= REACH, heights, _OUTER_FLOOR)


def depth_in_ground(model: mujoco.MjModel, data: mujoco.MjData) -> float:
    """How far the robot reaches into the ground at `data.qpos`."""
    mujoco.mj_kinematics(model, data)
    mujoco.mj_collision(model, data)
    is_ground = (model.body_weldid[model.geom_bodyid[data.contact.geom]] == 0).reshape(-1, 2).any(axis=1)
    return float(-data.contact.dist[is_ground].min(initial=0))
