"""Small models and functions for the tests."""

import numpy as np

# A torso on two legs, with every kind of joint, a filtered servo, contacts and limits.
WALKER = """
<mujoco>
  <compiler angle="radian"/>
  <option timestep="0.004" gravity="0 0 -9" solver="CG" iterations="30"/>
  <worldbody>
    <light pos="0 0 3"/>
    <geom type="plane" size="5 5 1"/>
    <camera name="side" pos="0 -2 0.3" xyaxes="1 0 0 0 0 1"/>
    <body name="torso" pos="0 0 0.35">
      <freejoint/>
      <geom type="box" size="0.2 0.1 0.05" rgba="1 0 0 1"/>
      <body name="left" pos="0.15 0 0">
        <joint name="hip" axis="0 1 0" range="-0.5 0.7" damping="0.1" armature="0.01"/>
        <geom type="capsule" fromto="0 0 0 0 0 -0.3" size="0.03"/>
      </body>
      <body pos="-0.15 0 0">
        <joint name="socket" type="ball" range="0 0.4" damping="0.1" armature="0.01"/>
        <geom type="capsule" fromto="0 0 0 0 0 -0.3" size="0.03"/>
      </body>
    </body>
  </worldbody>
  <actuator>
    <position joint="hip" kp="8" timeconst="0.02" ctrlrange="-0.5 0.7"/>
    <motor joint="socket" gear="0 1 0" ctrlrange="-2 2"/>
  </actuator>
  <keyframe><key name="raised" qpos="0 0 2 1 0 0 0 0.3 1 0 0 0"/></keyframe>
</mujoco>
"""

BALL = """
<mujoco>
  <worldbody>
    <geom type="plane" size="5 5 1"/>
    <body name="ball" pos="0 0 0.5" euler="0 0 90"><freejoint/><geom size="0.1" mass="2"/></body>
  </worldbody>
</mujoco>
"""

SLIDER = """
<mujoco>
  <worldbody>
    <body name="block" pos="0 0 1">
      <joint type="slide" axis="0 0 1" name="lift" range="-0.3 9"/><geom size="0.1" mass="1"/>
    </body>
  </worldbody>
  <actuator><motor joint="lift"/></actuator>
</mujoco>
"""

ARM_URDF = """<?xml version="1.0"?>
<robot name="arm">
  <link name="base">
    <inertial><mass value="2"/><inertia ixx="0.1" iyy="0.1" izz="0.1" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><geometry><box size="0.4 0.4 0.2"/></geometry></collision>
  </link>
  <link name="upper">
    <inertial><mass value="1"/><inertia ixx="0.5" iyy="0.5" izz="0.5" ixy="0" ixz="0" iyz="0"/></inertial>
  </link>
  <joint name="shoulder" type="revolute">
    <parent link="base"/><child link="upper"/><axis xyz="0 0 1"/>
    <limit lower="-1" upper="1" effort="7" velocity="3"/>
  </joint>
</robot>
"""


def height_less_effort(model, state, action):
    return state.xpos[:, model.body("torso").id, 2] - (action**2).sum(axis=1)


def is_late(model, state):
    return state.time > 0.04


def random_actions(world, steps, seed=0):
    return np.random.default_rng(seed).uniform(-1, 1, (steps, world.num_envs, *world.action_space.shape))


def assert_same_outcome(first, second, rows=slice(None)):
    for name, values in vars(first).items():
        np.testing.assert_array_equal(values[rows], getattr(second, name)[rows], err_msg=name)
