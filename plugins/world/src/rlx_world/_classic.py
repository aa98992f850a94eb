"""The built-in tasks. Angles are about the y axis, and 0 points up."""

import math

import mujoco
import numpy as np

import rlx
from rlx_world._pictures import Camera
from rlx_world._state import WorldState
from rlx_world._task import Task
from rlx_world.settings import CartPoleSettings, DoublePendulumSettings, PendulumSettings

ORANGE, BLUE, GREY = [0.9, 0.5, 0.2, 1], [0.2, 0.45, 0.8, 1], [0.6, 0.6, 0.6, 1]
_ROD_RADIUS = 0.02


class _Swing(Task):
    """Point masses on a chain of weightless rods, which starts hanging."""

    start = "hanging"

    def joint_positions(self, qpos: rlx.Array) -> rlx.Array:
        return (qpos + np.pi) % (2 * np.pi) - np.pi

    def camera(self) -> Camera:
        return Camera(follow="world", distance=3.2 * self._reach, azimuth=90, elevation=0)

    def _chain(self, names: list[str], lengths: tuple[float, ...], masses: tuple[float, ...]) -> mujoco.MjSpec:
        self._reach = sum(lengths)
        spec = _empty_spec()
        parent, height = spec.worldbody, 0.0
        for name, length, mass in zip(names, lengths, masses, strict=True):
            parent = parent.add_body(name=name, pos=[0, 0, height])
            _set_mass(parent, mass, length, [1e-9 * mass * length**2] * 3)
            parent.add_joint(name=name, axis=[0, 1, 0], damping=self.settings.damping)
            _add_rod(parent, length)
            parent.add_geom(size=[0.07 * self._reach, 0, 0], pos=[0, 0, length], rgba=BLUE)
            add_motor(spec, name, self.settings.max_torque)
            height = length
        spec.add_key(name="hanging", qpos=[np.pi] + [0.0] * (len(names) - 1))
        return spec


class Pendulum(_Swing):
    Settings = PendulumSettings
    settings: PendulumSettings

    def build_spec(self, source: None) -> mujoco.MjSpec:
        return self._chain(["pole"], (self.settings.length,), (self.settings.mass,))

    def observed_positions(self, qpos: rlx.Array) -> rlx.Array:
        if self.settings.observe_direction:
            return np.concatenate([np.cos(qpos), np.sin(qpos)], axis=1)
        return super().observed_positions(qpos)

    def own_reward(self, state: WorldState) -> rlx.Array:
        torque = np.clip(state.ctrl[:, 0], -self.settings.max_torque, self.settings.max_torque)
        return np.cos(state.qpos[:, 0]) - 0.1 * state.qvel[:, 0] ** 2 - 0.001 * torque**2


class DoublePendulum(_Swing):
    Settings = DoublePendulumSettings
    settings: DoublePendulumSettings

    def build_spec(self, source: None) -> mujoco.MjSpec:
        return self._chain(["inner", "outer"], self.settings.lengths, self.settings.masses)

    def own_reward(self, state: WorldState) -> rlx.Array:
        inner, outer = self.settings.lengths
        height = inner * np.cos(state.qpos[:, 0]) + outer * np.cos(state.qpos[:, 0] + state.qpos[:, 1])
        torque = np.clip(state.ctrl, -self.settings.max_torque, self.settings.max_torque)
        return height / (inner + outer) - (0.01 * state.qvel**2 + 0.001 * torque**2).sum(axis=1)


class CartPole(Task):
    Settings = CartPoleSettings
    settings: CartPoleSettings

    def build_spec(self, source: None) -> mujoco.MjSpec:
        settings, spec = self.settings, _empty_spec()
        box = mujoco.mjtGeom.mjGEOM_BOX
        spec.worldbody.add_geom(type=box, size=[settings.max_position, 0.01, 0.01], rgba=GREY)
        cart = spec.worldbody.add_body(name="cart")
        _set_mass(cart, settings.cart_mass, 0, [0.01 * settings.cart_mass] * 3)
        cart.add_joint(name="cart", type=mujoco.mjtJoint.mjJNT_SLIDE, axis=[1, 0, 0], damping=settings.damping)
        cart.add_geom(type=box, size=[0.2, 0.1, 0.08], rgba=BLUE)
        pole = cart.add_body(name="pole")
        across = settings.pole_mass * settings.pole_length**2 / 12
        _set_mass(pole, settings.pole_mass, settings.pole_length / 2, [across, across, 1e-3 * across])
        pole.add_joint(name="pole", axis=[0, 1, 0], damping=settings.damping)
        _add_rod(pole, settings.pole_length)
        add_motor(spec, "cart", settings.max_force)
        return spec

    def camera(self) -> Camera:
        reach = max(self.settings.max_position, 1.3 * self.settings.pole_length)
        return Camera(follow="world", distance=2.1 * reach, azimuth=90, elevation=-5)

    def own_reward(self, state: WorldState) -> rlx.Array:
        return 1 + np.cos(state.qpos[:, 1])

    def own_termination(self, state: WorldState) -> rlx.Array:
        tilted = np.abs(state.qpos[:, 1]) > math.radians(self.settings.max_angle_degrees)
        return tilted | (np.abs(state.qpos[:, 0]) > self.settings.max_position)


def add_motor(spec: mujoco.MjSpec, joint: str, limit: float) -> None:
    spec.add_actuator(name=joint, target=joint, trntype=mujoco.mjtTrn.mjTRN_JOINT, ctrlrange=[-limit, limit])


def _empty_spec() -> mujoco.MjSpec:
    spec = mujoco.MjSpec()
    # Nothing here collides or has a limit, and skipping those stages is a large part of so small a step.
    spec.option.disableflags = mujoco.mjtDisableBit.mjDSBL_CONSTRAINT | mujoco.mjtDisableBit.mjDSBL_CONTACT
    spec.visual.headlight.ambient = [0.4, 0.4, 0.4]
    return spec


def _set_mass(body: mujoco.MjsBody, mass: float, height: float, inertia: list[float]) -> None:
    body.explicitinertial, body.mass, body.ipos, body.inertia = True, mass, [0, 0, height], inertia


def _add_rod(body: mujoco.MjsBody, length: float) -> None:
    body.add_geom(
        type=mujoco.mjtGeom.mjGEOM_CAPSULE, size=[_ROD_RADIUS, length / 2, 0], pos=[0, 0, length / 2], rgba=ORANGE
    )
