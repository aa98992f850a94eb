"""One picture of robots that live in separate worlds: a model of their shapes, which are moved into place."""

import colorsys

import mujoco
import numpy as np

import rlx
from rlx_robot_team.settings import RobotTeamSettings
from rlx_world import Simulator

_SHOWN_GROUPS = 3
_MARK_HEIGHT = 0.002
_TINT = 0.6
_UNSAFE_COLOUR, _OBSTACLE_COLOUR = (0.9, 0.05, 0.05, 1), (0.42, 0.42, 0.45, 1)
_CORNERS = 48


class Scene:
    """Each robot has a colour, which its goal and its disc share. `base_height` sizes the obstacles and the view."""

    def __init__(self, robot: mujoco.MjModel, base_height: float, settings: RobotTeamSettings) -> None:
        self._robot, self._data = robot, mujoco.MjData(robot)
        is_own = robot.body_rootid[robot.geom_bodyid] == robot.body_rootid[robot.jnt_bodyid[0]]
        self._geoms = np.flatnonzero(is_own & (robot.geom_group < _SHOWN_GROUPS))
        # The hues keep away from red.
        hues = 0.1 + 0.75 * (0.65 + np.arange(settings.num_agents) / settings.num_agents) % 0.75
        colours = np.array([(*colorsys.hsv_to_rgb(hue, 0.85, 0.95), 1) for hue in hues])

        spec = _arena(settings.side, base_height)
        for mesh in set(robot.geom_dataid[self._geoms]) - {-1}:
            vertices = robot.mesh_vert[robot.mesh_vertadr[mesh] :][: robot.mesh_vertnum[mesh]]
            faces = robot.mesh_face[robot.mesh_faceadr[mesh] :][: robot.mesh_facenum[mesh]]
            shell = mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL
            spec.add_mesh(name=str(mesh), uservert=vertices.ravel(), userface=faces.ravel(), inertia=shell)
        for colour in colours:
            for geom in self._geoms:
                own = robot.geom_rgba[geom] if robot.geom_matid[geom] < 0 else robot.mat_rgba[robot.geom_matid[geom]]
                mesh_name = str(robot.geom_dataid[geom]) if robot.geom_dataid[geom] >= 0 else ""
                tinted = own * (1 - _TINT + _TINT * colour)
                _add(spec, mujoco.mjtGeom(robot.geom_type[geom]), robot.geom_size[geom], tinted, mesh_name)
        # Each robot has two discs, of which one is hidden under the floor.
        for colour in (*(0.5 + 0.5 * colours), *[_UNSAFE_COLOUR] * len(colours)):
            _add_disc(spec, settings.robot_radius, 3 * _MARK_HEIGHT, colour)
        for colour in colours:
            _add_disc(spec, settings.goal_radius, _MARK_HEIGHT, colour)
        for _ in range(settings.num_obstacles):
            _add_disc(spec, settings.obstacle_radius, 0.7 * base_height, _OBSTACLE_COLOUR)
        self._simulator = Simulator(spec.compile(), threads=1)

    def picture(self, physics: rlx.Array, marks: rlx.Array, unsafe: rlx.Array, width: int, height: int) -> rlx.Array:
        """`physics` and `unsafe` have a row for each robot. `marks` are the goals and then the obstacles."""
        places, turns = (self._simulator.bind(field)[0] for field in ("mocap_pos", "mocap_quat"))
        body = 0
        for state in physics:
            self._data.qpos[:] = state[: self._robot.nq]
            mujoco.mj_kinematics(self._robot, self._data)
            for geom in self._geoms:
                places[body] = self._data.geom_xpos[geom]
                mujoco.mju_mat2Quat(turns[body], self._data.geom_xmat[geom])
                body += 1
        discs = [np.column_stack([physics[:, :2], np.where(shown, 0, -1)]) for shown in (~unsafe, unsafe)]
        places[body:] = np.vstack([*discs, np.column_stack([marks.real, marks.imag, np.zeros(len(marks))])])
        return self._simulator.picture(0, width, height, "view")

    def close(self) -> None:
        self._simulator.close()


def _add(spec: mujoco.MjSpec, kind: mujoco.mjtGeom, size: object, colour: object, mesh_name: str = "") -> None:
    body = spec.worldbody.add_body(mocap=True)
    body.add_geom(type=kind, size=size, rgba=colour, meshname=mesh_name, contype=0, conaffinity=0)


def _add_disc(spec: mujoco.MjSpec, radius: float, height: float, colour: object) -> None:
    """As a mesh, since a software renderer draws a cylinder with few corners."""
    rim = radius * np.exp(2j * np.pi * np.arange(_CORNERS) / _CORNERS)
    vertices = [(point.real, point.imag, z) for z in (-0.1, height) for point in rim]
    mesh = spec.add_mesh(name=f"disc {len(spec.meshes)}", uservert=np.ravel(vertices))
    _add(spec, mujoco.mjtGeom.mjGEOM_MESH, np.zeros(3), colour, mesh.name)


def _arena(side: float, base_height: float) -> mujoco.MjSpec:
    """A floor, a light, and a camera that sees the whole square."""
    middle, away = side / 2, side + 2 * base_height
    return mujoco.MjSpec.from_string(f"""
    <mujoco>
      <statistic center="{middle} {middle} 0" extent="{side}"/>
      <visual>
        <headlight ambient=".45 .45 .45" diffuse=".25 .25 .25" specular="0 0 0"/>
        <map znear=".1" zfar="10"/>
      </visual>
      <asset>
        <texture name="floor" type="2d" builtin="checker" rgb1=".8 .82 .85" rgb2=".74 .77 .8" width="256" height="256"/>
        <material name="floor" texture="floor" texuniform="true" specular="0"/>
      </asset>
      <worldbody>
        <geom type="plane" size="0 0 1" material="floor"/>
        <light type="directional" pos="{middle} {middle} {side}" dir="0 0 -1" diffuse=".4 .4 .4" specular="0 0 0"/>
        <camera name="view" pos="{middle} {middle - 1.05 * away} {0.85 * away}" xyaxes="1 0 0 0 .85 1.02" fovy="36"/>
      </worldbody>
    </mujoco>""")
