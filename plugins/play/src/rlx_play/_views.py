"""What the page shows: a MuJoCo model, which the browser draws, or the env's own pictures."""

from collections.abc import Callable
from typing import Any

import mujoco
import numpy as np
import viser
from mjviser import ViserMujocoScene
from mjviser.conversions import merge_geoms

from rlx_play._player import Player
from rlx_play._robot import Robot
from rlx_protocols import HasPictures

_FIELD_OF_VIEW = np.radians(45)
# From behind and to the right, so that the robot's left is the viewer's at first.
_AZIMUTH, _ELEVATION = 30.0, -18.0
_CATCHING_UP = 0.15
_PICTURE_SIZE = (720, 540)
_OVER_THE_VIEW = (
    "position: fixed; left: 0; top: 0; width: calc(100vw - 330px) !important; height: 100vh !important;"
    "max-width: none !important; object-fit: contain; background: white"
)
_GREEN, _GHOST_OPACITY, _FARTHEST_CLICK = (40, 170, 90), 0.35, 30.0


class ModelView:
    """The camera stays, and the world slides under a robot that travels. So the user can still turn the camera."""

    def __init__(self, server: viser.ViserServer, robot: Robot) -> None:
        self._server, self._robot, self._data = server, robot, mujoco.MjData(robot.model)
        model = robot.model
        self._follows = robot.roams
        self._offset = np.zeros(3)
        self._scene = ViserMujocoScene(server, model, num_envs=1)
        self.ghost = server.scene.add_frame("/ghost", show_axes=False, visible=False)
        """A translucent robot, in the pose that the real one is asked for."""
        self.ghost_links = self._add_ghost_links()
        self.marker = server.scene.add_icosphere("/place", 0.06, _GREEN, visible=False)
        self._aim_camera()

    def on_floor_click(self, action: Callable[[tuple[float, float]], None]) -> None:
        """`action` is given the place's x and y in the env."""

        def clicked(event: Any) -> None:
            origin, direction = np.array(event.ray_origin), np.array(event.ray_direction)
            if 0 < origin[2] < -direction[2] * _FARTHEST_CLICK:
                x, y, _ = (origin - origin[2] / direction[2] * direction - self._offset).tolist()
                action((x, y))

        self._server.scene.on_click()(clicked)

    def draw(self, player: Player) -> None:
        data, prompt, reference = self._data, player.active.prompt, player.reference
        self._robot.place(data)
        if self._follows:
            lag = -data.xpos[self._robot.root, :2] - self._offset[:2]
            self._offset[:2] += lag * (1 if np.linalg.norm(lag) > self._reach else _CATCHING_UP)
        if self._robot.floats and player.recent:
            # A physics state has the height above the ground, and the view keeps the ground under the robot at zero.
            self._offset[2] += (player.recent[-1][2] - self._robot.qpos[2] - self._offset[2]) * _CATCHING_UP
        wanted = None if reference is None else reference[: self._robot.model.nq]
        if wanted is not None and prompt and prompt.kind == "goal":
            wanted = self._robot.brought_here(wanted)
        level = self._offset * (1, 1, 0)
        with self._server.atomic():
            self._scene.update_from_arrays(
                (data.xpos + self._offset)[None],
                data.xmat.reshape(1, -1, 3, 3),
                (data.mocap_pos + self._offset)[None],
                data.mocap_quat[None],
            )
            # mjviser's own tracking also follows the height, and the floor then bobs with every step.
            self._scene.fixed_bodies_frame.position = self._offset.copy()
            self.marker.visible = bool(prompt and prompt.place)
            if prompt and prompt.place:
                self.marker.position = level + np.array([*prompt.place, 0])
            self.ghost.visible = wanted is not None
            if wanted is not None:
                self._robot.place(data, wanted)
                for body, link in self.ghost_links.items():
                    link.position, link.wxyz = data.xpos[body] + level, data.xquat[body].copy()

    def _add_ghost_links(self) -> dict[int, viser.MeshHandle]:
        model, links = self._robot.model, {}
        is_shown = np.isin(model.geom_group, np.flatnonzero(self._scene.geom_groups_visible))
        is_shown &= model.geom_rgba[:, 3] > 0
        is_shown &= (model.body_weldid[model.geom_bodyid] > 0) & (model.body_mocapid[model.geom_bodyid] < 0)
        for body in np.unique(model.geom_bodyid[is_shown]).tolist():
            mesh = merge_geoms(model, np.flatnonzero(is_shown & (model.geom_bodyid == body)).tolist())
            links[body] = self._server.scene.add_mesh_simple(
                f"/ghost/{body}", mesh.vertices, mesh.faces, color=_GREEN, opacity=_GHOST_OPACITY, cast_shadow=False
            )
        return links

    def _aim_camera(self) -> None:
        model, data, root = self._robot.model, self._data, self._robot.root
        self._robot.place(data)
        own = model.body_rootid[model.geom_bodyid] == model.body_rootid[root]
        reaches = np.linalg.norm(data.geom_xpos[own] - data.xpos[root], axis=1) + model.geom_rbound[own]
        self._reach = reaches.max(initial=0.1)
        view = mujoco.MjvCamera()
        mujoco.mjv_defaultFreeCamera(model, view)
        if self._follows:
            view.lookat[:] = 0, 0, data.xpos[root, 2]
            view.distance, view.azimuth, view.elevation = 4 * self._reach, _AZIMUTH, _ELEVATION
        # Straight down, a camera whose up is z has no orientation.
        azimuth, elevation = np.radians([view.azimuth, max(view.elevation, -85)])
        ahead = np.array([np.cos(elevation) * np.cos(azimuth), np.cos(elevation) * np.sin(azimuth), np.sin(elevation)])
        camera = self._server.initial_camera
        camera.position, camera.look_at = view.lookat - view.distance * ahead, view.lookat.copy()
        camera.fov = _FIELD_OF_VIEW


class PictureView:
    """An image that is laid over the 3D view. viser's own backgrounds are stretched, and stay blank on a slow page."""

    def __init__(self, server: viser.ViserServer, env: HasPictures) -> None:
        self._env = env
        server.gui.add_html(f"<style>img[src^='blob:'] {{{_OVER_THE_VIEW}}}</style>")
        self._image = server.gui.add_image(env.picture(0, *_PICTURE_SIZE), format="jpeg", jpeg_quality=85)

    def draw(self, player: Player) -> None:
        self._image.image = self._env.picture(0, *_PICTURE_SIZE)
