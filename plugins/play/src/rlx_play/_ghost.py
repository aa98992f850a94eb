"""A translucent robot, in the pose that the real one is asked for."""

from collections.abc import Sequence

import mujoco
import numpy as np
import viser
from mjviser.conversions import merge_geoms

import rlx
from rlx_play._robot import Robot

_COLOUR, _OPACITY = (40, 170, 90), 0.35


class Ghost:
    def __init__(self, server: viser.ViserServer, robot: Robot, shown_groups: Sequence[bool]) -> None:
        model = robot.model
        self._robot, self._data = robot, mujoco.MjData(model)
        self.frame = server.scene.add_frame("/ghost", show_axes=False, visible=False)
        is_shown = np.isin(model.geom_group, np.flatnonzero(shown_groups)) & (model.geom_rgba[:, 3] > 0)
        is_shown &= (model.body_weldid[model.geom_bodyid] > 0) & (model.body_mocapid[model.geom_bodyid] < 0)
        self.links = {}
        for body in np.unique(model.geom_bodyid[is_shown]).tolist():
            mesh = merge_geoms(model, np.flatnonzero(is_shown & (model.geom_bodyid == body)).tolist())
            self.links[body] = server.scene.add_mesh_simple(
                f"/ghost/{body}", mesh.vertices, mesh.faces, color=_COLOUR, opacity=_OPACITY, cast_shadow=False
            )

    def draw(self, qpos: rlx.Array | None, offset: rlx.Array) -> None:
        self.frame.visible = qpos is not None
        if qpos is not None:
            self._robot.place(self._data, qpos)
            for body, link in self.links.items():
                link.position, link.wxyz = self._data.xpos[body] + offset, self._data.xquat[body].copy()
