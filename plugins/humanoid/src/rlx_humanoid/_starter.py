"""The starter library: synthetic clips with which the G1 can train before any motion is downloaded."""

from collections.abc import Callable

from rlx_humanoid._choreography import FPS, Plan
from rlx_motions import Motion

# Shoulder pitch, roll and yaw; elbow; wrist roll, pitch and yaw.
FORWARD = (-1.5, 0.35, 0, 1.4, -1.2, 0, 0)
OUT = (0, 1.5, 0, 1.45, 0, 0, 0)
UP = (-2.15, 0.35, 0, 1.3, 1.0, 0, 0)
VEE = (0, 2.05, 1.4, 1.3, 0, 0, 0)
BACK = (1.2, 0.35, 0, 1.3, 1.2, 0, 0)
GUARD = (-0.8, 0.3, -0.1, -0.7, 0, 0, 0)
HAND_UP = (0, 1.4, 1.5, 0, -1.2, 0, 0)
AKIMBO = (0.4, 1.0, -1.2, 0.3, 0.8, 0, 0)
CARRY = (0, 0.25, 0.3, -0.1, -1.5, 0, 0)

WAVING = (0, 0.15, 0, 0.5, 0, 0, 0.25)


def pitching(amplitude: float) -> tuple[float, ...]:
    return (amplitude, 0, 0, 0, 0, 0, 0)


def _on_left_foot(crouch: float = 0.02) -> Plan:
    return Plan(width=0.16, crouch=crouch).move(0.2, 0.8, load=1)


def _sided_plans() -> dict[str, Plan]:
    """Those that have a mirror image."""
    return {
        "stand_on": _on_left_foot()
        .move(0.3, left_arm=OUT, right_arm=GUARD)
        .move(1.6, 0.5, right_foot=(0, -0.06, 0.06, 0.15, 0))
        .move(1.9, right_foot=(0.24, -0.1, 0.3, 0, 0))
        .swing(3, 3.5, right_foot=(0.05, 0, 0.02, 0, 0)),
        "reach_up": Plan(width=0.28, crouch=0.01)
        .move(0.3, left_arm=UP, right_arm=BACK, waist=(-0.3, 0.15, 0))
        .swing(2, 4, left_arm=(0, 0.2, 0, 0.2, 0.5, 0, 0), load=0.15),
        "reach_lunge": Plan(width=0.22, stride=0.4, crouch=0.05)
        .move(0.3, 1.5, left_arm=FORWARD, right_arm=AKIMBO, crouch=0.07, load=0.6, pelvis=(0, 0.3, 0))
        .swing(2, 4, crouch=0.01, left_arm=pitching(0.25)),
        "wave": Plan().move(0.3, left_arm=HAND_UP, waist=(0.2, 0, 0)).swing(1.5, 1.4, left_arm=WAVING),
        "bow_on": _on_left_foot(crouch=0.03)
        .move(0.3, left_arm=FORWARD, right_arm=BACK)
        .move(1.6, 0.5, right_foot=(0, -0.06, 0.06, 0.15, 0))
        .move(1.9, 1.6, right_foot=(-0.44, -0.02, 0.36, 1.4, 0), pelvis=(-0.15, 0.8, 0), left_arm=UP)
        .swing(4, 4, pelvis=(0, 0.08, 0)),
        "step": Plan(width=0.17, crouch=0.05).move(0.2, left_arm=VEE, right_arm=CARRY).walk(0.7, left=0.06),
    }


def _other_plans() -> dict[str, Plan]:
    return {
        "stand_at_ease": Plan().swing(0.5, 4, arms=(0.1, 0.03, 0, 0.1, 0, 0, 0), load=0.1),
        "stand_arms_out": Plan(width=0.3, crouch=0.01).move(0.3, arms=OUT).swing(2, 4, arms=(0, 0.1, 0, 0, 0.9, 0, 0)),
        "stand_akimbo": Plan(width=0.36, toes_out=0.7, crouch=0.02)
        .move(0.3, arms=AKIMBO)
        .swing(1.5, 4, waist=(0.3, 0, 0)),
        "sway_arms_up": Plan(width=0.26, crouch=0.02)
        .move(0.3, arms=VEE)
        .swing(1.5, 3, load=0.25, waist=(0, -0.2, 0), arms=(0, 0, 0, 0.2, 0, 0, 0)),
        "sway_twist": Plan(width=0.28, crouch=0.06)
        .move(0.3, arms=GUARD)
        .swing(1, 4, pelvis=(0, 0, 0.5), waist=(0.35, 0, 0)),
        "reach_forward": Plan().move(0.3, arms=FORWARD).swing(2, 4, arms=(0.1, 0.1, 0, 0.15, 0, 0, 0)),
        "reach_floor": Plan(width=0.3, toes_out=0.2, crouch=0.01)
        .move(0.3, 1.8, crouch=0.17, pelvis=(0, 0.8, 0), waist=(0, 0, 0.2), arms=(-1.2, 0.3, 0, 1.3, 1.2, 0, 0))
        .swing(2.5, 4, waist=(0.25, 0, 0)),
        "wave_both": Plan(width=0.24).move(0.3, arms=HAND_UP).swing(1.5, 1.8, arms=WAVING),
        "squat_deep": Plan(width=0.26, toes_out=0.15)
        .move(0.3, 1.6, crouch=0.25, pelvis=(0, 0.45, 0), arms=GUARD)
        .swing(2.5, 3.5, crouch=0.015),
        "squat_wide": Plan(width=0.5, toes_out=0.75, crouch=0.05)
        .move(0.3, 1.6, crouch=0.2, pelvis=(0, 0.15, 0), arms=HAND_UP)
        .swing(2.5, 3.5, crouch=0.02),
        "squat_up_and_down": Plan(width=0.26)
        .move(0.3, crouch=0.13, pelvis=(0, 0.25, 0), arms=UP)
        .swing(1.5, 3, crouch=0.1, pelvis=(0, 0.2, 0)),
        "bow_deep": Plan().move(0.3, 1.8, crouch=0.03, pelvis=(0, 1.05, 0), arms=BACK).swing(3, 5, pelvis=(0, 0.1, 0)),
        "bow_arms_out": Plan(width=0.3, crouch=0.01)
        .move(0.3, 1.5, crouch=0.04, pelvis=(0, 0.7, 0), arms=VEE)
        .swing(2, 4, pelvis=(0, 0.25, 0)),
        "step_high": Plan(width=0.17, crouch=0.02).move(0.2, left_arm=UP, right_arm=AKIMBO).walk(1.1, lift=0.2),
        "step_around": Plan(crouch=0.03).move(0.2, arms=HAND_UP).walk(0.7, turn=0.22),
        "walk_forward": Plan(crouch=0.04)
        .walk(0.6, forward=0.24)
        .swing(0.7, 1.2, left_arm=pitching(0.45), right_arm=pitching(-0.45)),
        "walk_backward": Plan(crouch=0.04).move(0.2, arms=CARRY).walk(0.7, forward=-0.16),
        "walk_crouched": Plan(crouch=0.09)
        .move(0.1, 0.5, pelvis=(0, 0.3, 0))
        .move(0.2, arms=BACK)
        .walk(0.8, forward=0.14),
        "walk_in_a_curve": Plan(crouch=0.04)
        .move(0.2, left_arm=OUT, right_arm=BACK)
        .walk(0.65, forward=0.18, turn=-0.15),
    }


def on_both_sides(plans: Callable[[], dict[str, Plan]]) -> dict[str, Plan]:
    """Each plan as NAME_left, and its mirror image as NAME_right."""
    left = {f"{name}_left": plan for name, plan in plans().items()}
    return left | {f"{name}_right": plan.mirrored() for name, plan in plans().items()}


def starter_motions() -> list[Motion]:
    """The clips, each 10 s long. They are the same on every call."""
    plans = _other_plans() | on_both_sides(_sided_plans)
    return [Motion(name, FPS, plans[name].perform()) for name in sorted(plans)]
