"""Off-screen pictures, on whichever OpenGL the machine has."""

import copy
import functools
import importlib
import itertools
import os
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import mujoco
import numpy as np

import rlx

MAX_PIXELS_PER_SIDE = 8192
_PROBE = "import mujoco; mujoco.Renderer(mujoco.MjModel.from_xml_string('<mujoco/>'), 8, 8).close()"
_SOFTWARE_RENDERERS = (b"llvmpipe", b"softpipe")
_SOFTWARE_QUALITY = {"shadowsize": 1024, "offsamples": 0, "numslices": 12, "numstacks": 6, "numquads": 1}
"""Upper limits. Without a GPU, MuJoCo's defaults take four times as long, mostly for shadows and smooth edges."""
_PATH_COLOURS = ((1.0, 0.55, 0.1, 1.0), (1.0, 1.0, 1.0, 1.0))
_PATH_PIECES, _PATH_RADIUS = 150, 0.012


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


def _is_software() -> bool:
    """Of the current context."""
    from OpenGL import GL

    return bool(GL.glGetString(GL.GL_RENDERER).startswith(_SOFTWARE_RENDERERS))


class Renderer:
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
            if sys.platform == "linux" and _is_software():
                for name, most in _SOFTWARE_QUALITY.items():
                    setattr(self.model.vis.quality, name, min(most, getattr(model.vis.quality, name)))
            self._context = mujoco.MjrContext(self.model, mujoco.mjtFontScale.mjFONTSCALE_100)
            mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)

    def render(self, camera: Camera | str, paths: Sequence[rlx.Array]) -> rlx.Array:
        """What `data` holds, as RGB bytes."""
        mujoco.mj_forward(self.model, self.data)
        view = self._view(camera)
        everything = mujoco.mjtCatBit.mjCAT_ALL
        mujoco.mjv_updateScene(self.model, self.data, mujoco.MjvOption(), None, view, everything, self._scene)
        for path, colour in zip(paths, itertools.cycle(_PATH_COLOURS)):
            self._add_path(path, np.array(colour, np.float32))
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

    def _add_path(self, path: rlx.Array, colour: rlx.Array) -> None:
        corners = path[np.linspace(0, len(path) - 1, min(len(path), _PATH_PIECES + 1)).round().astype(int)]
        line, scene = mujoco.mjtGeom.mjGEOM_CAPSULE, self._scene
        for start, end in itertools.pairwise(np.pad(corners.astype(float), ((0, 0), (0, 3 - path.shape[1])))):
            geom, scene.ngeom = scene.geoms[scene.ngeom], scene.ngeom + 1
            mujoco.mjv_initGeom(geom, line, np.zeros(3), np.zeros(3), np.zeros(9), colour)
            mujoco.mjv_connector(geom, line, _PATH_RADIUS, start, end)
            # Decorations cast no shadow.
            geom.category, geom.emission = mujoco.mjtCatBit.mjCAT_DECOR, 0.6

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
