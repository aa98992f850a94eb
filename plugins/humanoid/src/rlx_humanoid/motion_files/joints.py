"""Which of the G1's joints a file holds, and in what order."""

import re
from collections.abc import Sequence

from rlx_humanoid.robot import JOINT_NAMES

from .messages import Unreadable, quoted, some

ORDERS = {
    "mujoco": tuple(range(29)),
    "isaac": (0, 6, 12, 1, 7, 13, 2, 8, 14, 3, 9, 15, 22, 4, 10, 16, 23, 5, 11, 17, 24, 18, 25, 19, 26, 20, 27, 21, 28),
}
SETS_OF_23 = {
    "no_wrists": (*range(19), *range(22, 26)),
    "unitree": (*range(13), *range(15, 20), *range(22, 27)),
}
_OTHER_ROBOTS = {19: "Unitree's H1", 27: "Unitree's H1-2"}
_FILLER = re.compile(r"joint|dof|position|pos|angle|^g1|^q(?=left|right|waist)")
_BODY_PART = re.compile(r"hip|knee|ankle|waist|torso|shoulder|elbow|wrist|thigh|calf|neck|head|hand|thumb|leg|arm")


def squash(name: str) -> str:
    """A name without its letter case and punctuation."""
    return re.sub(r"[\W_]", "", name.casefold())


_INDEX = {_FILLER.sub("", squash(name)): index for index, name in enumerate(JOINT_NAMES)}


def joint_index(name: str) -> int | None:
    """The G1 joint that a name means, in whatever way it is spelt: `Left Knee`, `robot/left_knee_joint_dof`."""
    return _INDEX.get(_FILLER.sub("", squash(name.rpartition("/")[2])))


def names_body_part(name: str) -> bool:
    """Whether a name looks like that of a joint's angle, on any robot."""
    return bool(_BODY_PART.search(name.casefold())) and not re.search("vel|torque|acc|tau", name.casefold())


def match_joints(names: Sequence[str], notices: list[str]) -> dict[int, int]:
    """Maps each G1 joint among `names` to its position there. Refuses names that are not a whole G1."""
    found: dict[int, int] = {}
    others = []
    for position, name in enumerate(names):
        joint = joint_index(name)
        if joint is None:
            others.append(name)
        elif found.setdefault(joint, position) != position:
            raise Unreadable(f"names the joint {JOINT_NAMES[joint]} twice, the second time as {quoted(name)}.")
    others = [name for name in others if names_body_part(name)]
    if tuple(sorted(found)) not in (ORDERS["mujoco"], *SETS_OF_23.values()):
        missing = some([name for joint, name in enumerate(JOINT_NAMES) if joint not in found])
        if others or not found:
            raise Unreadable(
                f"is for another robot, or misspells its joints: the G1 has no {some(others or names)}, "
                f"and the file has no {missing}."
            )
        raise Unreadable(f"lacks {missing}: it is incomplete, or for another robot than the G1 with 29 or 23 joints.")
    if others:
        notices.append(f"has values that are none of the G1's 29 joints, which are left out: {some(others)}.")
    return found


def check_count(count: int, holds: str) -> None:
    """Refuses a number of unnamed joints that no G1 has. `holds` says what the file has."""
    if count not in (29, 23):
        robot = f", such as {_OTHER_ROBOTS[count]}" if count in _OTHER_ROBOTS else ""
        raise Unreadable(f"{holds}. The G1 has 29 or 23 joints, so it is incomplete or for another robot{robot}.")
