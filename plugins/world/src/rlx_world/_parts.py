"""What the models of the built-in tasks share."""

import mujoco

ORANGE, BLUE, GREY = [0.9, 0.5, 0.2, 1], [0.2, 0.45, 0.8, 1], [0.6, 0.6, 0.6, 1]


def add_motor(spec: mujoco.MjSpec, joint: str, limit: float) -> None:
    spec.add_actuator(name=joint, target=joint, trntype=mujoco.mjtTrn.mjTRN_JOINT, ctrlrange=[-limit, limit])
