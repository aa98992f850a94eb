"""Off-screen pictures, on whichever OpenGL the machine has."""

import copy
import functools
import importlib
import os
import subprocess
import sys
from dataclasses import dataclass
from typing import Any

import mujoco
import numpy as np

import rlx

MAX_PIXELS_PER_SIDE = 8192
_PROBE = "import mujoco; mujoco.Renderer(mujoco.MjModel.from_xml_string('<mujoco/>'), 8, 8).close()"


@dataclass(frozen=True, kw_only=True)
class Camera:
    """A viewpoint. What is left out comes from the model's own default view."""

    follow: str | int | None = None
    """The body to look at, by name or id."""
    distance: float | None = None
    """Metres."""
    azimuth: float | None = None
    """Degrees about the world's z axis; 90 looks along y."""
    elevation: float | None = None
    """Degrees; negative looks down."""


@functools.cache
def _context_type() -> Any:
    """The first OpenGL backend that works here."""
    chosen = os.environ.get("MUJOCO_GL", "").strip().lower()
    if chosen or sys.platform != "linux":
        candidates = [chosen]
    else:
        candidates = ["glfw", "egl", "osmesa"] if os.environ.get("DISPLAY") else ["egl", "osmesa"]
        if (platform := os.environ.get("PYOPENGL_PLATFORM")) in candidates:
            candidates = [platform]
    for backend in candidates:
        # A process can load only one backend, and a broken one may abort, so each is tried in a child.
        probe = subprocess.run(
            [sys.executable, "-P", "-c", _PROBE], env={**os.environ, "MUJOCO_GL": backend}, capture_output=True
        )
        if probe.returncode == 0:
            module = f"mujoco.{backend}" if backend in ("egl", "osmesa", "glfw") else "mujoco"
            return importlib.import_module(module).GLContext
    raise rlx.InputError(
        f"pictures need OpenGL, and {f'MUJOCO_GL={chosen} does not work' if chosen else 'none works'} here. "
        "On Debian or Ubuntu, `apt-get install libosmesa6` gives a software renderer, "
        "which is used when MUJOCO_GL is unset. Training does not need it."
    )


class Painter:
    """Draws states of one model at one size."""

    def __init__(self, model: mujoco.MjModel, width: int, height: int) -> None:
        if not (0 < width <= MAX_PIXELS_PER_SIDE and 0 < height <= MAX_PIXELS_PER_SIDE):
            raise rlx.InputError(f"a picture has 1 to {MAX_PIXELS_PER_SIDE} pixels a side, not {width} x {height}")
        self.size = (width, height)
        self.model = copy.copy(model)
        self.model.vis.global_.offwidth, self.model.vis.global_.offheight = self.size
        self.data = mujoco.MjData(self.model)
        self._scene = mujoco.MjvScene(self.model, maxgeom=10_000 + model.ngeom)
        self._gl = _context_type()(width, height)
        with self._gl.as_current():
            self._context = mujoco.MjrContext(self.model, mujoco.mjtFontScale.mjFONTSCALE_100)
            mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)

    def paint(self, camera: Camera | str) -> rlx.Array:
        """What `data` holds, as RGB bytes."""
        mujoco.mj_forward(self.model, self.data)
        view = self._view(camera)
        everything = mujoco.mjtCatBit.mjCAT_ALL
        mujoco.mjv_updateScene(self.model, self.data, mujoco.MjvOption(), None, view, everything, self._scene)
        width, height = self.size
        pixels = np.empty((height, width, 3), np.uint8)
        viewport = mujoco.MjrRect(0, 0, width, height)
        with self._gl.as_current():
            mujoco.mjr_render(viewport, self._scene, self._context)
            mujoco.mjr_readPixels(pixels, None, viewport, self._context)
        return pixels[::-1].copy()

    def close(self) -> None:
        with self._gl.as_current():
            self._context.free()
        self._gl.free()

    def _view(self, camera: Camera | str) -> mujoco.MjvCamera:
        view = mujoco.MjvCamera()
        mujoco.mjv_defaultFreeCamera(self.model, view)
        try:
            if isinstance(camera, str):
                view.type, view.fixedcamid = mujoco.mjtCamera.mjCAMERA_FIXED, self.model.camera(camera).id
                return view
            if camera.follow is not None:
                view.lookat[:] = self.data.body(camera.follow).xpos
        except (KeyError, IndexError) as error:
            raise rlx.InputError(f"camera: {error.args[0]}") from None
        for name in ("distance", "azimuth", "elevation"):
            if (value := getattr(camera, name)) is not None:
                setattr(view, name, value)
        return view
