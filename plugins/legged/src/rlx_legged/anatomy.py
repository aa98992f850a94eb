"""Reads legs, feet and symmetry from the shape of a model in its nominal pose."""

import mujoco
import numpy as np

import rlx
from rlx_legged.robot import Sole, Symmetry
from rlx_protocols import Mirror

_FLIP = np.array([1.0, -1.0, 1.0])
# As shares of the robot's height: how far from the floor a foot may be, and how far apart two points that coincide.
_NEAR_FLOOR, _SAME_PLACE = 0.15, 0.02
_SHORTEST_SOLE = 0.06
# Along each axis, and nearly down. Those last four find the corners of a sole, but almost one point on a ball.
_WAYS = np.r_[np.eye(3), -np.eye(3), [(x, y, -1) for x in (-0.1, 0.1) for y in (-0.1, 0.1)]]


class Anatomy:
    """The model holds one robot, whose base is body 1 and is free. `joints` are the ids of the driven ones."""

    def __init__(self, model: mujoco.MjModel, joints: list[int], qpos: rlx.Array) -> None:
        self.model, self.joints, self.data = model, joints, mujoco.MjData(model)
        self.data.qpos[:] = np.r_[0, 0, 0, 1, 0, 0, 0, qpos[7:]]
        mujoco.mj_fwdPosition(model, self.data)
        is_paired = np.isin(range(model.ngeom), [model.pair_geom1, model.pair_geom2])
        collides = is_paired | (model.geom_contype != 0) | (model.geom_conaffinity != 0)
        self._hulls = {geom: self._hull(geom) for geom in np.flatnonzero(collides & (model.geom_bodyid > 0)).tolist()}
        if not self._hulls:
            raise ValueError("the robot has no geom that collides")
        self.points = np.concatenate(list(self._hulls.values()))
        self.height = float(-self.points[:, 2].min())
        if self.height < 0.1 * np.ptp(self.points[:, 2]):
            raise ValueError(f"in its nominal pose nothing is below the base, {model.body(1).name}; see env.robot.pose")

    def guess_feet(self) -> list[int]:
        """In each limb that reaches the floor, the solid link that is farthest beyond the last joint."""
        model, feet = self.model, []
        moved = set(model.jnt_bodyid[self.joints].tolist())
        for last in sorted(moved - {body for each in moved for body in self._chain(each)[:-1]}):
            parts = [body for body in self._solid() if last in self._chain(body)]
            if parts and self._points_of(parts)[:, 2].min() < (_NEAR_FLOOR - 1) * self.height:
                reach = [np.linalg.norm(self._points_of([body]).mean(0) - self.data.xpos[last]) for body in parts]
                feet.append(parts[np.argmax(reach)])
        return feet

    def guess_first_feet(self, feet: list[int]) -> list[int]:
        """Every other foot along each side, starting with the left front one: a walk, a trot or a tripod."""
        places = {foot: self._points_of([foot]).mean(0) for foot in feet}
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
        for joint in self.joints:
            mates = [
                other
                for other in self.joints
                if self._coincide(anchors[joint] * _FLIP, anchors[other])
                and abs(axes[joint] * _FLIP @ axes[other]) > 0.98
                and len(self._path(joint)) == len(self._path(other))
            ]
            if not mates:
                return []
            mate = min(
                mates, key=lambda other: (other != joint, np.linalg.norm(anchors[joint] * _FLIP - anchors[other]))
            )
            if anchors[joint, 1] > anchors[mate, 1]:
                pairs.append((joint, mate))
        return pairs if len({joint for pair in pairs for joint in pair}) == 2 * len(pairs) else []

    def legs(self, feet: list[int]) -> list[list[int]]:
        """The joints from the base to each foot, without any spine that all of them share."""
        paths = [[joint for joint in self.joints if self.model.jnt_bodyid[joint] in self._chain(foot)] for foot in feet]
        shared = set.intersection(*map(set, paths)) if len(feet) > 1 else set()
        return [[joint for joint in path if joint not in shared] for path in paths]

    def limbs(self, feet: list[int]) -> list[list[int]]:
        """The joints of each branch that has no foot and begins to one side, such as an arm."""
        carrying, limbs = {body for foot in feet for body in self._chain(foot)}, dict[int, list[int]]()
        for joint in self.joints:
            free = [each for each in self._path(joint) if self.model.jnt_bodyid[each] not in carrying]
            if aside := [each for each in free if abs(self.data.xanchor[each, 1]) > _SAME_PLACE * self.height]:
                limbs.setdefault(aside[0], []).append(joint)
        return list(limbs.values())

    def soles(self, feet: list[int]) -> tuple[rlx.Array, Sole]:
        """The middle of each foot's underside, and their common shape."""
        corners = [
            points[(_WAYS[-4:] @ points.T).argmax(axis=1)] for points in (self._points_of([foot]) for foot in feet)
        ]
        lows, highs = np.min(corners, axis=1), np.max(corners, axis=1)
        length = float((highs - lows)[:, 0].mean())
        sole = Sole(heel=-length / 2, toe=length / 2) if length > _SHORTEST_SOLE * self.height else Sole()
        return np.c_[(lows + highs)[:, :2] / 2, lows[:, 2]], sole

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
        bodies = np.sort(self.model.geom_bodyid[self.data.contact.geom].reshape(-1, 2), axis=1)
        return {(first, second) for first, second in bodies.tolist() if first}

    def _chain(self, body: int) -> list[int]:
        """From the base to this body."""
        return [*self._chain(int(self.model.body_parentid[body])), body] if body else []

    def _path(self, joint: int) -> list[int]:
        """The driven joints from the base to this one."""
        chain = self._chain(int(self.model.jnt_bodyid[joint]))
        return [each for each in self.joints if each <= joint and self.model.jnt_bodyid[each] in chain]

    def _coincide(self, first: rlx.Array, second: rlx.Array) -> bool:
        return bool(np.linalg.norm(first - second) < _SAME_PLACE * self.height)

    def _solid(self) -> list[int]:
        return sorted(set(self.model.geom_bodyid[list(self._hulls)].tolist()))

    def _points_of(self, bodies: list[int]) -> rlx.Array:
        """On the colliders of these bodies and of those fixed to them."""
        model = self.model

        def is_part(own: int) -> bool:
            return any(
                body in self._chain(own) and model.body_weldid[own] == model.body_weldid[body] for body in bodies
            )

        hulls = [hull for geom, hull in self._hulls.items() if is_part(int(model.geom_bodyid[geom]))]
        if not hulls:
            raise ValueError(f"the foot {model.body(bodies[0]).name} has no geom that collides")
        return np.concatenate(hulls)

    def _hull(self, geom: int) -> rlx.Array:
        """The geom's farthest point in each of `_WAYS`."""
        model, kinds = self.model, mujoco.mjtGeom
        kind, size, rotation = (
            int(model.geom_type[geom]),
            model.geom_size[geom],
            self.data.geom_xmat[geom].reshape(3, 3),
        )
        ways = _WAYS / np.linalg.norm(_WAYS, axis=1, keepdims=True) @ rotation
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
