"""Reads legs, feet and symmetry from the shape of a model in its nominal pose."""

import mujoco
import numpy as np

import rlx
from rlx_legged._kinematics import Kinematics
from rlx_legged._robot import Sole, Symmetry
from rlx_protocols import Mirror

_FLIP = np.array([1.0, -1.0, 1.0])
# As shares of the robot's height: how far from the floor a foot may be, and how far apart two points that coincide.
_NEAR_FLOOR, _SAME_PLACE = 0.15, 0.02
_SHORTEST_SOLE, _HIGHEST_ANKLE = 0.06, 0.3
_STEEPEST_SOLE = 1.5
"""The largest slope at which the underside of a link is taken for a sole."""
# Along each axis, and nearly down. Those last four find the corners of a sole, but almost one point on a ball.
_WAYS = np.r_[np.eye(3), -np.eye(3), [(x, y, -1) for x in (-0.1, 0.1) for y in (-0.1, 0.1)]]


class Anatomy:
    """The model holds one robot, whose base is body 1 and is free. `joints` are the ids of the driven ones."""

    def __init__(self, model: mujoco.MjModel, joints: list[int], qpos: rlx.Array, closes_loops: bool) -> None:
        self.model, self.joints, self.kinematics = model, joints, Kinematics(model, joints, closes_loops)
        self.data, angles = self.kinematics.data, model.jnt_qposadr[joints]
        self.data.qpos[:] = qpos
        if self.kinematics.passive.size:
            # The loops are closed in the file's own pose, and stay so on the way from there.
            self.data.qpos[7:] = (model.key_qpos[0] if model.nkey else model.qpos0)[7:]
        self.kinematics.set_angles(qpos[angles])
        is_paired = np.isin(range(model.ngeom), [model.pair_geom1, model.pair_geom2])
        collides = is_paired | (model.geom_contype != 0) | (model.geom_conaffinity != 0)
        self._hulls = {
            geom: self._farthest(geom, _WAYS) for geom in np.flatnonzero(collides & (model.geom_bodyid > 0)).tolist()
        }
        if not self._hulls:
            raise ValueError("the robot has no geom that collides")
        self.points = np.concatenate(list(self._hulls.values()))
        self.height = float(-self.points[:, 2].min())
        if self.height < 0.1 * np.ptp(self.points[:, 2]):
            raise ValueError(f"in its nominal pose nothing is below the base, {model.body(1).name}; see env.robot.pose")

    def guess_feet(self) -> list[int]:
        """In each limb that reaches the floor, the link that holds all of the lowest shapes."""
        model, close = self.model, _SAME_PLACE * self.height
        lows = {geom: hull[:, 2].min() + self.height for geom, hull in self._hulls.items()}
        rigid = {geom: int(model.body_weldid[model.geom_bodyid[geom]]) for geom in lows}
        ends = {body: min(lows[geom] for geom in lows if rigid[geom] == body) for body in set(rigid.values()) - {1}}
        chosen: list[int] = []
        # A foot comes before toes that are no lower.
        for body in sorted(ends, key=lambda body: ends[body] + close / 4 * len(self._chain(body))):
            if ends[body] < _NEAR_FLOOR * self.height and not any(self._share_limb(body, other) for other in chosen):
                chosen.append(body)
        feet = []
        for body in sorted(chosen):
            lowest = [geom for geom in lows if rigid[geom] == body and lows[geom] < ends[body] + close]
            feet.append(max(set.intersection(*(set(self._chain(int(model.geom_bodyid[geom]))) for geom in lowest))))
        return feet

    def guess_first_feet(self, feet: list[int]) -> list[int]:
        """Every other foot along each side, starting with the left front one: a walk, a trot or a tripod."""
        places = {foot: self._points_of(foot).mean(0) for foot in feet}
        ordered = sorted(feet, key=lambda foot: -places[foot][0])
        right = [foot for foot in ordered if places[foot][1] < -_SAME_PLACE * self.height]
        return sorted([foot for foot in ordered if foot not in right][::2] + right[1::2])

    def guess_no_touch(self, feet: list[int]) -> list[int]:
        """The base, and the legs without their last moving links."""
        welds = self.model.body_weldid
        return sorted({int(welds[body]) for foot in feet for body in self._chain(foot)} - set(welds[feet].tolist()))

    def guess_pairs(self) -> list[tuple[int, int]]:
        """Joints that are each other's mirror images, left first. None at all unless every other joint is its own."""
        anchors, axes, pairs = self.data.xanchor, self.data.xaxis, []
        # An anchor may lie anywhere on its axis, so the side is that of the mass which the joint moves.
        centres = self.data.subtree_com[self.model.jnt_bodyid]
        for joint in self.joints:
            off_axis = np.linalg.norm(np.cross(anchors[joint] * _FLIP - anchors, axes), axis=1) / self.height
            apart = np.linalg.norm(centres[joint] * _FLIP - centres, axis=1) / self.height
            fits = (off_axis < _SAME_PLACE) & (apart < _NEAR_FLOOR) & (abs(axes @ (axes[joint] * _FLIP)) > 0.98)
            depth = len(self._path(joint))
            if not (mates := [other for other in self.joints if fits[other] and len(self._path(other)) == depth]):
                return []
            if centres[joint, 1] > centres[mate := min(mates, key=lambda other: apart[other]), 1]:
                pairs.append((joint, mate))
        return pairs if len({joint for pair in pairs for joint in pair}) == 2 * len(pairs) else []

    def legs(self, feet: list[int]) -> list[list[int]]:
        """The joints that move each foot, directly or through a linkage, without any spine that all of them share."""
        model, passive = self.model, self.kinematics.passive
        is_moved = abs(self.kinematics.passive_rates(np.eye(len(self.joints)))) > 1e-3
        moved = [{*model.dof_bodyid[passive[column]].tolist()} for column in is_moved.T]
        moved = [{*bodies, int(model.jnt_bodyid[joint])} for joint, bodies in zip(self.joints, moved, strict=True)]
        paths = [
            [joint for joint, bodies in zip(self.joints, moved, strict=True) if bodies & {*self._chain(foot)}]
            for foot in feet
        ]
        shared = set.intersection(*map(set, paths)) if len(feet) > 1 else set()
        return [[joint for joint in path if joint not in shared] for path in paths]

    def limbs(self, feet: list[int]) -> list[list[int]]:
        """The joints of each branch that moves no foot and begins to one side, such as an arm."""
        carrying, limbs = {body for foot in feet for body in self._chain(foot)}, dict[int, list[int]]()
        for joint in sorted(set(self.joints).difference(*self.legs(feet))):
            free = [each for each in self._path(joint) if self.model.jnt_bodyid[each] not in carrying]
            if aside := [each for each in free if abs(self.data.xanchor[each, 1]) > _SAME_PLACE * self.height]:
                limbs.setdefault(aside[0], []).append(joint)
        return list(limbs.values())

    def soles(self, feet: list[int]) -> tuple[rlx.Array, Sole]:
        """The middle of each foot's underside, and their common shape."""
        corners = [points[(_WAYS[-4:] @ points.T).argmax(axis=1)] for points in map(self._points_of, feet)]
        lows, highs = np.min(corners, axis=1), np.max(corners, axis=1)
        length = float((highs - lows)[:, 0].mean())
        sole = Sole(heel=-length / 2, toe=length / 2) if length > _SHORTEST_SOLE * self.height else Sole()
        return np.c_[(lows + highs)[:, :2] / 2, lows[:, 2]], sole

    def sole_normal(self, foot: int) -> rlx.Array | None:
        """The upward normal of the face on which a foot would come to rest. None if it is round, or has no ankle."""
        ankle = int(self.model.body_weldid[foot])
        points, slope = self._points_of(ankle), np.zeros(2)
        if self.data.xanchor[self.model.body_jntadr[ankle], 2] - points[:, 2].min() > _HIGHEST_ANKLE * self.height:
            return None
        middle = (points.min(axis=0) + points.max(axis=0)) / 2
        grid = np.mgrid[-1:1:13j, -1:1:13j].reshape(2, -1).T
        # The face under the middle is the plane that touches the foot and is highest there. The search narrows in.
        for width in 2 / 4.0 ** np.arange(5):
            ways = np.c_[slope + width * grid, -np.ones(len(grid))]
            slope = ways[(self._reach(ankle, ways) - ways @ middle).argmin(), :2]
        ahead, behind, here = self._reach(ankle, np.r_[slope, -1] + np.outer((0.1, -0.1, 0), (1, 0, 0)))
        is_flat = (ahead + behind - 2 * here) / 0.1 > _SHORTEST_SOLE * self.height
        normal = np.r_[-slope, 1] / np.hypot(1, np.hypot(*slope))
        return normal if is_flat and np.hypot(*slope) < _STEEPEST_SOLE else None

    def wheels(self, feet: list[int]) -> list[int]:
        """The joints that can turn a foot right round a level axis, while the robot stays as high."""
        model, data, wheels = self.model, self.data, []
        for body in model.body_weldid[feet].tolist():
            joint = int(model.body_jntadr[body] + model.body_jntnum[body] - 1)
            if abs(data.xaxis[joint, 2]) < 0.5 and (
                not model.jnt_limited[joint] or np.ptp(model.jnt_range[joint]) > 6.2
            ):
                ways = np.cross(data.xaxis[joint], np.r_[np.eye(3)[2:], -np.eye(3)[2:]])
                ways = np.r_[ways, np.cross(data.xaxis[joint], ways)]
                radii = self._reach(body, ways) - ways @ data.xanchor[joint]
                wheels += [joint] * bool(radii.min() > 0.9 * radii.max())
        return wheels

    def symmetry(self, pairs: list[tuple[int, int]], feet: list[int], links: list[int]) -> Symmetry | None:
        if not pairs:
            return None
        model, data, other = self.model, self.data, dict(pairs) | {right: left for left, right in pairs}
        mates = [other.get(joint, joint) for joint in self.joints]
        # A reflection reverses a turn about an axis, but not a slide along it.
        signs = np.sign((data.xaxis[self.joints] * _FLIP * data.xaxis[mates]).sum(axis=1))
        signs *= np.where(model.jnt_type[self.joints] == mujoco.mjtJoint.mjJNT_HINGE, -1, 1)
        places = self.soles(feet)[0]
        opposite_feet = np.linalg.norm(places[:, None] * _FLIP - places, axis=2).argmin(axis=1)
        opposite = dict(zip(model.jnt_bodyid[self.joints].tolist(), model.jnt_bodyid[mates].tolist(), strict=True))
        bodies = [opposite.get(link, link) for link in links]
        axes = data.xmat.reshape(-1, 3, 3)[..., ::2]
        frames_mirror = np.allclose(axes[links] * _FLIP[:, None], axes[bodies], atol=0.02)
        return Symmetry(
            Mirror(tuple(map(self.joints.index, mates)), tuple(signs.tolist())),
            tuple(opposite_feet.tolist()),
            tuple(map(links.index, bodies)) if frames_mirror else None,
        )

    def overlaps(self) -> set[tuple[int, int]]:
        """The bodies whose colliders touch although the robot only stands."""
        data = mujoco.MjData(self.model)
        data.qpos[:] = self.data.qpos
        mujoco.mj_fwdPosition(self.model, data)
        bodies = np.sort(self.model.geom_bodyid[data.contact.geom].reshape(-1, 2), axis=1)
        return {(first, second) for first, second in bodies.tolist() if first}

    def _chain(self, body: int) -> list[int]:
        """From the base to this body."""
        return [*self._chain(int(self.model.body_parentid[body])), body] if body else []

    def _path(self, joint: int) -> list[int]:
        """The driven joints from the base to this one."""
        chain = self._chain(int(self.model.jnt_bodyid[joint]))
        return [each for each in self.joints if each <= joint and self.model.jnt_bodyid[each] in chain]

    def _share_limb(self, first: int, second: int) -> bool:
        shared = set(self._chain(first)) & set(self._chain(second))
        fork = self.model.body_weldid[max(shared)]
        # Two legs may fork from a spine, which is in the middle.
        is_aside = fork > 1 and abs(self.data.subtree_com[fork, 1]) > 2 * _SAME_PLACE * self.height
        return bool(is_aside or {first, second} & shared)

    def _geoms_of(self, body: int) -> list[int]:
        """The colliders of a body and of those fixed to it."""
        model = self.model
        rigid = [geom for geom in self._hulls if model.body_weldid[model.geom_bodyid[geom]] == model.body_weldid[body]]
        if not (geoms := [geom for geom in rigid if body in self._chain(int(model.geom_bodyid[geom]))]):
            raise ValueError(f"the foot {model.body(body).name} has no geom that collides")
        return geoms

    def _points_of(self, body: int) -> rlx.Array:
        return np.concatenate([self._hulls[geom] for geom in self._geoms_of(body)])

    def _reach(self, body: int, ways: rlx.Array) -> rlx.Array:
        """For each vector, its largest product with a point of the body."""
        return np.max([(self._farthest(geom, ways) * ways).sum(axis=1) for geom in self._geoms_of(body)], axis=0)

    def _farthest(self, geom: int, directions: rlx.Array) -> rlx.Array:
        """The geom's farthest point in each direction."""
        model, kinds = self.model, mujoco.mjtGeom
        kind, size = int(model.geom_type[geom]), model.geom_size[geom]
        rotation = self.data.geom_xmat[geom].reshape(3, 3)
        ways = directions / np.linalg.norm(directions, axis=1, keepdims=True) @ rotation
        if kind == kinds.mjGEOM_MESH:
            mesh = model.mesh(model.geom_dataid[geom])
            vertices = model.mesh_vert[mesh.vertadr[0] :][: mesh.vertnum[0]]
            points = vertices[(ways @ vertices.T).argmax(axis=1)]
        elif kind in (kinds.mjGEOM_SPHERE, kinds.mjGEOM_CAPSULE):
            points = size[0] * ways + np.sign(ways) * (0, 0, size[1] * (kind == kinds.mjGEOM_CAPSULE))
        elif kind == kinds.mjGEOM_CYLINDER:
            across = ways[:, :2] / np.maximum(np.linalg.norm(ways[:, :2], axis=1, keepdims=True), 1e-9)
            points = np.c_[size[0] * across, size[1] * np.sign(ways[:, 2])]
        elif kind == kinds.mjGEOM_ELLIPSOID:
            points = size**2 * ways / np.linalg.norm(size * ways, axis=1, keepdims=True)
        else:
            points = np.sign(ways) * size
        return self.data.geom_xpos[geom] + points @ rotation.T
