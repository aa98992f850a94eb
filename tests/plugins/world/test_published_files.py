"""Robot files as their makers publish them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import rlx
from rlx_world import World, model_files
from tests.plugins.legged.dog import joint, link

TETRAHEDRON = "v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"
BALL = '<sphere radius=".01"/>'


def arm(folder, shape=BALL, visual="", compiler=""):
    moving = link("arm", 1, shape).replace("</link>", f"{visual}</link>")
    swing = joint("arm", "base", "0 0 0", "0 0 1")
    parts = f"<mujoco><compiler {compiler}/></mujoco>{link('base', 1, BALL)}{moving}{swing}"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "arm.urdf").write_text(f'<?xml version="1.0"?>\n<!-- exported -->\n<robot name="arm">{parts}</robot>')
    return folder / "arm.urdf"


def notices(model, **settings):
    return "\n".join(rlx.make_env({"env": {"type": "mujoco", "model": str(model), **settings}}).spec.notices)


@pytest.mark.parametrize("compiler", ["", 'meshdir="meshes"', 'meshdir="elsewhere" strippath="true"'])
@pytest.mark.parametrize("subfolder", ["", "urdf"])
@pytest.mark.parametrize(
    "address",
    [
        "meshes/part.obj",
        "../meshes/part.obj",
        "part.obj",
        "package://my robot/meshes/part.obj",
        "model://renamed/meshes/part.obj",
        "file://$(find arm)/meshes/part.obj",
        "file:///home/maker/my%20robot/meshes/part.obj",
        r"C:\robots\meshes\part.obj",
    ],
)
def test_a_mesh_is_found_in_every_form(tmp_path, address, subfolder, compiler):
    model = arm(tmp_path / "my robot" / subfolder, f'<mesh filename="{address}"/>', compiler=compiler)
    (mesh := tmp_path / "my robot/meshes/part.obj").parent.mkdir()
    mesh.write_text(TETRAHEDRON)
    assert World(model=model).model.nmeshvert == 4
    assert mesh in model_files(model)


def test_a_visual_may_have_several_materials(tmp_path):
    materials = (
        '<material name="a"><color rgba="1 0 0 1"/></material>\n<material name="b"/><material name="c"></material>'
    )
    model = arm(
        tmp_path, visual=f"<visual><geometry>{BALL}</geometry>{materials}</visual>", compiler='discardvisual="false"'
    )
    assert [1, 0, 0, 1] in World(model=model).model.geom_rgba.tolist()


def test_visual_meshes_that_do_not_load_are_left_out_and_colliders_never_are(tmp_path):
    for name, text in {"good.obj": TETRAHEDRON, "other.dae": "<COLLADA/>", "broken.stl": "solid"}.items():
        (tmp_path / name).write_text(text)
    shapes = [f'<mesh filename="{name}"/>' for name in ("good.obj", "other.dae", "broken.stl", "gone.stl")]
    visuals = "".join(f"<visual><geometry>{shape}</geometry></visual>" for shape in shapes)
    model = arm(tmp_path, visual=visuals, compiler='discardvisual="false"')
    assert World(model=model).model.nmesh == 1
    assert "without 3 meshes" in notices(model)
    with pytest.raises(rlx.InputError, match=r"gone\.stl"):
        World(model=arm(tmp_path, shapes[-1], visuals, 'discardvisual="false"'))


def chain(folder, last=""):
    parts = ['<link name="l0"/>']
    for number, axis in enumerate(("1 0 0", "0 1 0", "0 0 1"), 1):
        light = link(f"l{number}", 0.1, BALL, ".02 0 0").replace("0.0004", "5e-5")
        parts += [light, joint(f"l{number}", f"l{number - 1}", ".04 0 0", axis, (-1.6, 1.6), 25, last * (number == 3))]
    (folder / "chain.urdf").write_text(f'<robot name="chain">{"".join(parts)}</robot>')
    return folder / "chain.urdf"


def test_armature_keeps_light_links_from_diverging(tmp_path):
    def divergences(**settings):
        world = World(model=chain(tmp_path), num_envs=8, **settings)
        return sum(world.step(each).diverged.sum() for each in np.random.default_rng(0).uniform(-1, 1, (200, 8, 3)))

    assert divergences(armature=0) > divergences() == 0
    assert_allclose(World(model=chain(tmp_path)).model.dof_armature, 25 * 0.00025)
    assert not notices(chain(tmp_path))


def test_a_mimic_joint_has_no_motor(tmp_path):
    model = chain(tmp_path, '<mimic joint="l2_joint" multiplier="0.5"/>')
    world = World(model=model, armature=0.01, frame_skip=100)
    _, leader, follower = world.step([[0, 0.02]]).obs[0, :3]
    assert leader > 0.1
    assert follower == pytest.approx(leader / 2, abs=0.01)
    assert World(model=model, motors=["l3_joint"]).model.actuator(0).name == "l3_joint"
    with pytest.raises(rlx.InputError, match="has no joint 'l4_joint'"):
        World(model=model, motors=["l4_joint"])
    with pytest.raises(rlx.InputError, match="list the driven joints in `motors`"):
        World(model=model, drive_followers=False)


@pytest.mark.parametrize(
    ("limit", "actuator", "settings", "controls"),
    [
        ('actuatorfrcrange="-100 100"', "motor", {}, [-100, 0, 100]),
        ("", 'motor gear="2" forcerange="-9 9"', {}, [-9, 0, 9]),
        ('range="-2.8 -0.8"', 'position kp="20"', {}, [-2.8, -1.8, -0.8]),
        ("", 'position ctrlrange="-2.8 -0.8"', {"action_scale": 0.25}, [-2.05, -1.8, -1.55]),
        ('actuatorfrcrange="-100 100"', "motor", {"control_ranges": [[0, 30]]}, [0, 15, 30]),
    ],
)
def test_actions_span_what_the_actuator_can_do(tmp_path, limit, actuator, settings, controls):
    body = f'<worldbody><body><joint name="knee" {limit}/><geom size=".2"/></body></worldbody>'
    model = tmp_path / "leg.xml"
    model.write_text(
        f'<mujoco><compiler angle="radian"/>{body}<actuator><{actuator} joint="knee"/></actuator></mujoco>'
    )
    world = World(model=model, num_envs=3, **settings)
    world.step([[-1], [0], [1]])
    assert_allclose(world.simulator.ctrl[:, 0], controls)
    assert not notices(model, **settings)
