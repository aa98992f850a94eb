<mujoco>
  <worldbody>
    <geom type="plane" size="2 2 0.1"/>
    <body name="trunk" pos="0 0 0.32">
      <freejoint/>
      <geom size="0.08"/>
      <body name="leg">
        <joint name="hip" axis="0 1 0" range="-45 45"/>
        <geom type="capsule" fromto="0 0 0 0 0 -0.3" size="0.03"/>
      </body>
    </body>
  </worldbody>
  <actuator>
    <motor joint="hip" ctrlrange="-2 2"/>
  </actuator>
</mujoco>
