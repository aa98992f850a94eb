"""Synthetic walks in every direction, at human cadences, which the library `starter_gaits` adds to `starter`."""

from rlx_humanoid import _starter
from rlx_humanoid._choreography import ARM_DOWN, FPS, Plan
from rlx_motions import Motion

_Arm = tuple[float, ...]


def _gait(
    step_seconds: float,
    forward: float = 0,
    left: float = 0,
    turn: float = 0,
    arms: tuple[_Arm, _Arm] = (ARM_DOWN, ARM_DOWN),
) -> Plan:
    """Speeds are in m/s and rad/s. Longer steps need lower hips, and an arm that hangs swings against its leg."""
    step = forward * step_seconds
    plan = Plan(width=0.19 if left else 0.21, crouch=0.26 * step**2 + 0.03 * abs(left))
    plan.move(0.1, 0.9, left_arm=arms[0], right_arm=arms[1], pelvis=(0, 0.1 * forward, 0))
    plan.walk(step_seconds, step, left * step_seconds, turn * step_seconds, lift=0.1, both_down=0.1, ramp_steps=3)
    for name, arm, sign in zip(("left_arm", "right_arm"), arms, (1, -1), strict=True):
        if arm == ARM_DOWN:
            plan.swing(0.6 + step_seconds / 2, 2 * step_seconds, **{name: _starter.pitching(sign * 0.8 * step)})
    return plan.roll_feet()


def _sided_plans() -> dict[str, Plan]:
    """Those that have a mirror image."""
    return {
        "sidestep_slow": _gait(0.42, left=0.2, arms=(_starter.UP, ARM_DOWN)),
        "sidestep": _gait(0.35, left=0.3),
        "sidestep_arms_up": _gait(0.28, left=0.38, arms=(_starter.VEE, _starter.VEE)),
        "diagonal": _gait(0.38, forward=0.5, left=0.25, arms=(ARM_DOWN, _starter.FORWARD)),
        "turn": _gait(0.42, turn=1),
        "turn_fast": _gait(0.32, turn=1.6, arms=(_starter.OUT, _starter.OUT)),
        "curve": _gait(0.42, forward=0.6, turn=0.6),
        "curve_back": _gait(0.42, forward=-0.3, turn=0.5, arms=(_starter.GUARD, _starter.GUARD)),
        "forward_waving": _gait(0.44, forward=0.6, arms=(_starter.HAND_UP, ARM_DOWN)).swing(
            1.5, 1.4, left_arm=_starter.WAVING
        ),
    }


def _other_plans() -> dict[str, Plan]:
    return {
        "forward_0.3": _gait(0.5, forward=0.3),
        "forward_0.5": _gait(0.46, forward=0.5),
        "forward_0.7": _gait(0.44, forward=0.7),
        "forward_1.0": _gait(0.36, forward=1),
        "forward_1.2": _gait(0.3, forward=1.2),
        "forward_arms_up": _gait(0.42, forward=0.8, arms=(_starter.UP, _starter.UP)),
        "forward_carrying": _gait(0.46, forward=0.4, arms=(_starter.CARRY, _starter.CARRY)),
        "back_0.3": _gait(0.46, forward=-0.3),
        "back_0.6": _gait(0.4, forward=-0.6),
        "back_arms_up": _gait(0.42, forward=-0.4, arms=(_starter.HAND_UP, _starter.HAND_UP)),
    }


def gait_motions() -> list[Motion]:
    """The clips, each 10 s long and named `gait_...`. They are the same on every call."""
    plans = _other_plans() | _starter.on_both_sides(_sided_plans)
    return [Motion(f"gait_{name}", FPS, plans[name].perform()) for name in sorted(plans)]
