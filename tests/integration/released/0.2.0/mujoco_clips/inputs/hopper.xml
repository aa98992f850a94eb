<mujoco>
  <compiler angle="radian"/>
  <worldbody><geom type="plane" size="0 0 1"/>
    <body pos="0 0 .5"><freejoint/><geom type="box" size=".1 .1 .05"/>
      <body><joint name="hip" axis="0 1 0" range="-1 1"/><geom type="capsule" fromto="0 0 -.1 0 0 -.45" size=".04"/></body>
    </body>
  </worldbody>
  <actuator><motor joint="hip" ctrlrange="-5 5"/></actuator>
</mujoco>
