<!-- Two links in a vertical plane, driven by torque against gravity. At zero, the arm points along x. -->
<mujoco model="arm">
  <compiler angle="radian"/>
  <option timestep="0.01" integrator="implicitfast"/>
  <visual>
    <global azimuth="90" elevation="0"/>
    <headlight ambient="0.4 0.4 0.4"/>
  </visual>
  <statistic center="0.15 0 0" extent="1.1"/>
  <default>
    <joint axis="0 -1 0" damping="0.6" armature="0.02"/>
    <geom type="capsule" size="0.02" mass="0.3" contype="0" conaffinity="0" rgba="0.9 0.55 0.2 1"/>
    <motor ctrlrange="-1 1"/>
  </default>
  <worldbody>
    <geom type="sphere" size="0.04" rgba="0.5 0.5 0.5 1"/>
    <body name="upper_arm">
      <joint name="shoulder" range="-2 2"/>
      <geom fromto="0 0 0 0.3 0 0"/>
      <body name="forearm" pos="0.3 0 0">
        <joint name="elbow" range="-2.6 2.6"/>
        <geom fromto="0 0 0 0.3 0 0" rgba="0.25 0.5 0.85 1"/>
      </body>
    </body>
  </worldbody>
  <actuator>
    <motor name="shoulder" joint="shoulder" gear="4"/>
    <motor name="elbow" joint="elbow" gear="2.5"/>
  </actuator>
  <keyframe>
    <key name="raised" qpos="1.2 0.4"/>
    <key name="folded" qpos="-0.8 2"/>
  </keyframe>
</mujoco>
