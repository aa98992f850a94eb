<mujoco>
  <compiler angle="radian"/>
  <worldbody><body><joint name="hip" axis="0 1 0" actuatorfrcrange="-100 100"/><geom size=".1" pos=".1 0 0"/>
    <body pos=".3 0 0"><joint name="knee" axis="0 1 0" range="-2.8 -0.8"/><geom size=".1" pos=".1 0 0"/></body>
  </body></worldbody>
  <actuator><motor joint="hip"/><position joint="knee" kp="20" ctrlrange="-2.8 -0.8"/></actuator>
</mujoco>
