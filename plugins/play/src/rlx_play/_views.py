"""What the page shows: a MuJoCo model, which the browser draws, or the env's own pictures."""

import mujoco
import numpy as np
import viser
from mjviser import ViserMujocoScene

import rlx
from rlx_play._ghost import Ghost
from rlx_play._player import Player
from rlx_play._robot import Robot

_FIELD_OF_VIEW = np.radians(45)
# From behind and to the right, so that the robot's left is the viewer's at first.
_AZIMUTH, _ELEVATION = 30.0, -18.0
_CATCHING_UP = 0.15
_PICTURE_HEIGHT = 540


class ModelView:
    """The camera stays, and the world slides under a robot that travels. So the user can still turn the camera."""

    def __init__(self, server: viser.ViserServer, robot: Robot) -> None:
        self._server, self._robot, self._data = server, robot, mujoco.MjData(robot.model)
        model = robot.model
        self._follows = robot.roams
        self._offset = np.zeros(3)
        self._scene = ViserMujocoScene(server, model, num_envs=1)
        self.ghost = Ghost(server, robot, self._scene.geom_groups_visible)
        self._aim_camera()

    def draw(self, player: Player) -> None:
        data, prompt, reference = self._data, player.active.prompt, player.reference
        self._robot.place(data)
        if self._follows:
            lag = -data.xpos[self._robot.root, :2] - self._offset[:2]
            self._offset[:2] += lag * (1 if np.linalg.norm(lag) > self._reach else _CATCHING_UP)
        wanted = None if reference is None else reference[: self._robot.model.nq]
        if wanted is not None and prompt and prompt.kind == "goal":
            wanted = self._robot.brought_here(wanted)
        with self._server.atomic():
            self._scene.update_from_arrays(
                (data.xpos + self._offset)[None],
                data.xmat.reshape(1, -1, 3, 3),
                (data.mocap_pos + self._offset)[None],
                data.mocap_quat[None],
            )
            # mjviser's own tracking also follows the height, and the floor then bobs with every step.
            self._scene.fixed_bodies_frame.position = self._offset.copy()
            self.ghost.draw(wanted, self._offset)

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
    def __init__(self, server: viser.ViserServer, env: rlx.HasPictures) -> None:
        self._server, self._env = server, env

    def draw(self, player: Player) -> None:
        for client in self._server.get_clients().values():
            # A background is stretched to the page, so it is drawn in the page's shape.
            aspect = np.clip(client.camera.image_width / max(client.camera.image_height, 1), 0.25, 4)
            picture = self._env.picture(0, round(_PICTURE_HEIGHT * aspect), _PICTURE_HEIGHT)
            client.scene.set_background_image(picture, "jpeg", jpeg_quality=85)
