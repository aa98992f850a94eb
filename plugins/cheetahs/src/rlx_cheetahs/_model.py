"""Gymnasium's half cheetah, once or twice, behind a moving wall."""

from importlib import resources

import mujoco

from rlx_world import compile_spec, load_spec

WALL_START = 10.0
_TOTAL_KILOGRAMS = 14.0


def build_model(cheetahs: int) -> mujoco.MjModel:
    """Joints and motors come cheetah by cheetah, and the wall's are last. All bodies together weigh 14 kg."""
    path = str(resources.files("gymnasium") / "envs" / "mujoco" / "assets" / "half_cheetah.xml")
    spec = _cheetah(path)
    # A plane is endless for contacts; this is how much of it is drawn.
    spec.geom("floor").size[:2] = 0
    spec.material("MatPlane").texrepeat = [1, 1]
    if cheetahs == 2:
        _add_second_cheetah(spec, _cheetah(path))

    wall = spec.worldbody.add_body(name="wall", pos=[WALL_START, 0, 0.7])
    slide, box = mujoco.mjtJoint.mjJNT_SLIDE, mujoco.mjtGeom.mjGEOM_BOX
    wall.add_joint(name="wall", type=slide, axis=[1, 0, 0], damping=0.2, armature=0.1, stiffness=0, limited=False)
    wall.add_geom(type=box, size=[0.1, 2, 0.7], mass=1e-6, contype=0, conaffinity=0, rgba=[0.8, 0.3, 0.3, 1])
    spec.add_actuator(name="wall", trntype=mujoco.mjtTrn.mjTRN_JOINT, target="wall", gear=[120, 0, 0, 0, 0, 0])
    model = compile_spec(spec, path)
    mujoco.mj_setTotalmass(model, _TOTAL_KILOGRAMS)
    mujoco.mj_setConst(model, mujoco.MjData(model))
    return model


def _cheetah(path: str) -> mujoco.MjSpec:
    spec = load_spec(path)
    # MuJoCo warns of the file's own way to set the total mass.
    spec.compiler.settotalmass = -1
    return spec


def _add_second_cheetah(spec: mujoco.MjSpec, second: mujoco.MjSpec) -> None:
    for cheetah, side in (spec, -1), (second, 1):
        cheetah.body("torso").pos[1] = side
        cheetah.body("torso").add_site(name="tie", size=[0.01, 0, 0])
    spec.worldbody.add_frame().attach_body(second.body("torso"), "second_", "")
    tendon = spec.add_tendon(name="tie", limited=mujoco.mjtLimited.mjLIMITED_TRUE, range=[1.5, 3.5], stiffness=0.1)
    tendon.wrap_site("tie")
    tendon.wrap_site("second_tie")
