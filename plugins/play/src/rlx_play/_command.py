"""What the user can ask of an agent that takes prompts."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["reward", "goal", "track", "steer", "go-to"]


@dataclass(frozen=True)
class Command:
    """A request from the page."""

    kind: Kind
    name: str = ""
    """The text of a reward, or the name of a goal or motion."""
    numbers: tuple[float, ...] = (0, 0, 0)
    """To steer: m/s, degrees to the left of where the robot faces, and rad/s to the left. To go to: x and y."""

    def __str__(self) -> str:
        if self.kind == "go-to":
            return "go to {:.1f}, {:.1f}".format(*self.numbers)
        if self.kind == "steer":
            moves = self.numbers[0] or self.numbers[2]
            return "{:g} m/s at {:g}°, turning {:g} rad/s".format(*self.numbers) if moves else "standing still"
        return f"{'motion' if self.kind == 'track' else self.kind} {self.name}"
