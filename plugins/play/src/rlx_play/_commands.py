"""What the user can ask of an agent that takes prompts."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

Kind: TypeAlias = Literal["reward", "goal", "track"]


@dataclass(frozen=True)
class Named:
    """A reward by its text, or a goal or motion by its name."""

    kind: Kind
    name: str

    def __str__(self) -> str:
        return f"{'motion' if self.kind == 'track' else self.kind} {self.name}"


@dataclass(frozen=True)
class Steering:
    """A speed in m/s, its heading in degrees to the left of where the robot faces, and a turn to the left in rad/s."""

    speed: float = 0.0
    heading: float = 0.0
    turn: float = 0.0

    def __str__(self) -> str:
        if not (self.speed or self.turn):
            return "standing still"
        return f"{self.speed:g} m/s at {self.heading:g}°, turning {self.turn:g} rad/s"


Command: TypeAlias = Named | Steering
