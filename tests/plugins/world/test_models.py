import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rlx
from rlx_world import World, load_spec
from tests.plugins.world.models import ARM_URDF, WALKER


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"<mujoco><worldbody>", "XML"),
        (b"<mujoco>\n<worldbody>\n<bodie/></worldbody></mujoco>", "bodie.*line 3"),
        (b"<mujoco><worldbody><body><joint/></body></worldbody></mujoco>", "mass and inertia"),
        (b'<mujoco><asset><mesh file="gone.stl"/></asset></mujoco>', "gone.stl"),
        (b'<mujoco><include file="gone.xml"/></mujoco>', "gone.xml"),
        (b"<html/>", "html"),
        (b"<mujoco/>", "no joints"),
        (b"<mujoco><worldbody><b\xe9/></worldbody></mujoco>", "not a valid"),
        (bytes(range(255, 0, -1)), "not a valid"),
    ],
)
def test_a_broken_model_gives_one_line_with_the_file_and_the_cause(tmp_path, content, cause):
    file = tmp_path / "robot.xml"
    file.write_bytes(content)
    with pytest.raises(rlx.InputError, match=rf"(?i)robot\.xml.*{cause}") as raised:
        World(model=file)
    assert "\n" not in str(raised.value)


def test_a_missing_model_is_named(tmp_path):
    with pytest.raises(rlx.InputError, match=r"gone\.xml: no such"):
        load_spec(tmp_path / "gone.xml")
    with pytest.raises(rlx.InputError, match="is a folder"):
        load_spec(tmp_path)
    with pytest.raises(rlx.InputError, match="give either"):
        World()


@pytest.mark.parametrize("text", [WALKER, ARM_URDF], ids=["mjcf", "urdf"])
@pytest.mark.parametrize(
    ("name", "encoding"), [("röbot 1.XML", "utf-8-sig"), ("robot.mjcf", "utf-8"), ("robot.xml", "utf-16")]
)
def test_a_file_saved_another_way_is_the_same_model(tmp_path, text, name, encoding):
    (tmp_path / "plain.xml").write_text(text)
    (tmp_path / name).write_text(text, encoding=encoding, newline="\r\n")
    plain, other = World(model=tmp_path / "plain.xml"), World(model=tmp_path / name)
    action = np.ones((1, plain.model.nu))
    assert_array_equal(plain.step(action).obs, other.step(action).obs)


def test_includes_are_found_beside_a_file_of_any_name(tmp_path, walker_file):
    (tmp_path / "scene.mjcf").write_text('<mujoco><include file="walker.xml"/></mujoco>')
    assert load_spec(tmp_path / "scene.mjcf").compile().nu == 2


def test_a_urdf_gets_motors_as_strong_as_its_effort_limits(tmp_path):
    (tmp_path / "arm.urdf").write_text(ARM_URDF)
    world = World(model=tmp_path / "arm.urdf", armature=0)
    assert_allclose(world.step([[0.5]]).obs[0, 1], 0.5 * 7 / 0.5 * 0.008)


def test_a_urdf_can_be_freed_and_dropped_on_a_floor(tmp_path):
    (tmp_path / "arm.urdf").write_text(ARM_URDF)
    world = World(model=tmp_path / "arm.urdf", floor=True, floating_base_height=0.6, frame_skip=800)
    assert_allclose([world.reset()[0, 2], world.step([[0]]).obs[0, 2]], [0.6, 0.1], atol=1e-3)


def test_a_menagerie_robot_is_found_by_name(tmp_path, monkeypatch):
    pytest.importorskip("mujoco_menagerie")
    (tmp_path / "unitree_g1").mkdir()
    (tmp_path / "unitree_g1" / "scene.xml").write_text(WALKER)
    (tmp_path / "unitree_g1" / "g1.xml").write_text(ARM_URDF)
    monkeypatch.setenv("MENAGERIE_ROOT", str(tmp_path))
    assert World(menagerie="unitree_g1").model.nu == 2
    assert World(menagerie="unitree_g1/g1").model.nu == 1
    with pytest.raises(rlx.InputError, match="Did you mean 'unitree_g1'"):
        World(menagerie="unitre_g1")
    with pytest.raises(rlx.InputError, match="no entry point 'moon'"):
        World(menagerie="unitree_g1/moon")


def test_a_missing_menagerie_package_gives_the_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "mujoco_menagerie", None)
    with pytest.raises(rlx.InputError, match="pip install mujoco-menagerie"):
        World(menagerie="unitree_g1")


def test_a_real_humanoid_falls_over_and_is_reset(real_data):
    world = World(model=real_data / "g1" / "g1_29dof_meshfree.xml", terminate_below_height=0.4)
    assert world.observation_space.shape == (36 + 35,)
    outcomes = [world.step(action) for action in np.random.default_rng(0).uniform(-1, 1, (150, 1, 29))]
    assert any(each.terminated[0] for each in outcomes)
    assert not any(each.diverged[0] for each in outcomes)


LEG_URDF = """<robot name="leg">{options}
  <link name="base"/>
  <link name="shin"><collision><geometry>{shape}</geometry></collision></link>
  <link name="foot"><collision><geometry><sphere radius=".05"/></geometry></collision></link>
  <joint name="drop" type="prismatic">
    <parent link="base"/><child link="shin"/><origin xyz="0 0 .5"/><axis xyz="0 0 1"/>
    <limit lower="-1" upper="1" effort="1" velocity="1"/>
  </joint>
  <joint name="ankle" type="fixed"><parent link="shin"/><child link="foot"/><origin xyz="0 0 -.3"/></joint>
</robot>"""


@pytest.mark.parametrize("folder", ["leg_description", "leg_description-main", "other_package"])
def test_a_urdf_finds_the_meshes_of_its_ros_package(tmp_path, folder):
    meshes = tmp_path / folder.replace("other_package", "leg_description") / "meshes"
    meshes.mkdir(parents=True)
    (meshes / "shin.obj").write_text("v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n")
    file = tmp_path / folder / "urdf" / "leg.urdf"
    file.parent.mkdir(parents=True)
    file.write_text(LEG_URDF.format(options="", shape='<mesh filename="package://leg_description/meshes/shin.obj"/>'))
    assert World(model=file).model.nmeshvert == 4
    (meshes / "shin.obj").unlink()
    with pytest.raises(rlx.InputError, match=r"leg\.urdf.*leg_description/meshes/shin\.obj"):
        World(model=file)


def test_a_urdf_keeps_its_fixed_links_unless_it_asks_to_fuse_them(tmp_path):
    file, shape = tmp_path / "leg.urdf", '<sphere radius=".05"/>'
    file.write_text(LEG_URDF.format(options="", shape=shape))
    world = World(model=file, floor=True, terminate_on_contact=["foot"])
    landing = next(step for step in range(1, 50) if world.step([[0]]).terminated[0])
    assert_allclose(landing * world.control_period, np.sqrt(2 * 0.15 / 9.81), atol=0.012)
    file.write_text(LEG_URDF.format(options='<mujoco><compiler fusestatic="true"/></mujoco>', shape=shape))
    assert World(model=file).model.nbody == 2
