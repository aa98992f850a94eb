"""Which of a robot's joints a file holds."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache

from .._messages import Unreadable, quoted, some
from .._types import Skeleton

_FILLER = re.compile(r"joint|dof|position|pos|angle|^(q|[a-z]\d)(?=left|right|waist)")
_BODY_PART = re.compile(r"hip|knee|ankle|waist|torso|shoulder|elbow|wrist|thigh|calf|neck|head|hand|thumb|leg|arm")


def squash(name: str) -> str:
    """A name without its letter case and punctuation."""
    return re.sub(r"[\W_]", "", name.casefold())


def joint_index(name: str, robot: Skeleton) -> int | None:
    """The joint that a name means, in whatever way it is spelt: `Left Knee`, `robot/left_knee_joint_dof`."""
    # A floating model's whole qpos must not claim `root_pos_x` as its `root_x`, since its units would go unchecked.
    stem = squash if robot.floating else _stem
    spellings = _spellings(robot.joint_names, stem)
    return next((spellings[key] for key in (name, _plain(name), stem(name)) if key in spellings), None)


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.casefold())


def _garbled(name: str) -> str:
    """As it is read from a file in an 8-bit code page, whose letters beyond ASCII are lost."""
    return _plain(re.sub(r"[^\0-\x7f]", "\ufffd", name))


def _stem(name: str) -> str:
    return _FILLER.sub("", squash(name.rpartition("/")[2]))


@lru_cache
def _spellings(names: tuple[str, ...], stem: Callable[[str], str]) -> dict[str, int]:
    loose: dict[str, int] = {}
    for spell in (stem, _garbled, _plain):
        counts = Counter(keys := list(map(spell, names)))
        # A bare number is no name: dof_1 may well be the column of joint2.
        loose |= {key: index for index, key in enumerate(keys) if re.search(r"\D", key) and counts[key] == 1}
    return loose | {name: index for index, name in enumerate(names)}


def names_body_part(name: str) -> bool:
    """Whether a name looks like that of a joint's angle, on any robot."""
    return bool(_BODY_PART.search(name.casefold())) and not re.search("vel|torque|acc|tau", name.casefold())


def match_joints(names: Sequence[str], robot: Skeleton, notices: list[str]) -> dict[int, int]:
    """Maps each of the robot's joints among `names` to its position there. Refuses names that lack too many."""
    found: dict[int, int] = {}
    others, own = [], robot.joint_names
    for position, name in enumerate(names):
        joint = joint_index(name, robot)
        if joint is None or (name != own[joint] and own[joint] in names):
            others.append(name)
        elif found.setdefault(joint, position) != position:
            raise Unreadable(f"names the joint {own[joint]} twice, the second time as {quoted(name)}.")
    others = [name for name in others if names_body_part(name) or (name and not robot.base)]
    is_known_set = len(found) == len(own) or tuple(sorted(found)) in robot.subsets.values()
    if not (is_known_set or (robot.needed and robot.needed <= found.keys())):
        missing = some([own[joint] for joint in sorted(robot.needed or range(len(own))) if joint not in found])
        if others or not found:
            fault = f"{robot.name} has no {some(others or names)}, and the file has no {missing}"
            raise Unreadable(f"is for another robot, or misspells its joints: {fault}.")
        raise Unreadable(f"lacks {missing}: it is incomplete, or for another robot than {robot.name}.")
    if others and robot.base:
        notices.append(f"has values that are none of {robot.name}'s joints, which are left out: {some(others)}.")
    return found


def counted(robot: Skeleton) -> str:
    return f"{' or '.join(map(str, robot.counts))} joints"


def check_count(count: int, robot: Skeleton, holds: str) -> None:
    """Refuses a number of unnamed joints that the robot cannot have. `holds` says what the file has."""
    if count not in robot.counts:
        other = f", such as {robot.lookalikes[count]}" if count in robot.lookalikes else ""
        subject = robot.name[0].upper() + robot.name[1:]
        raise Unreadable(f"{holds}. {subject} has {counted(robot)}, so it is incomplete or for another robot{other}.")
