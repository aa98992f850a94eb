<robot name="gripper">
<link name="base"/>
<link name="arm"><inertial><origin xyz=".1 0 0"/><mass value="1"/><inertia ixx=".01" iyy=".01" izz=".01" ixy="0" ixz="0" iyz="0"/></inertial></link>
<joint name="arm_joint" type="revolute"><parent link="base"/><child link="arm"/><origin xyz=".2 0 0"/><axis xyz="0 1 0"/><limit lower="-1.5" upper="1.5" effort="2" velocity="30"/></joint>
<link name="left"><inertial><origin xyz=".1 0 0"/><mass value="1"/><inertia ixx=".01" iyy=".01" izz=".01" ixy="0" ixz="0" iyz="0"/></inertial></link>
<joint name="left_joint" type="revolute"><parent link="arm"/><child link="left"/><origin xyz=".2 0 0"/><axis xyz="0 0 1"/><limit lower="-1.5" upper="1.5" effort="2" velocity="30"/></joint>
<link name="right"><inertial><origin xyz=".1 0 0"/><mass value="1"/><inertia ixx=".01" iyy=".01" izz=".01" ixy="0" ixz="0" iyz="0"/></inertial></link>
<joint name="right_joint" type="revolute"><parent link="arm"/><child link="right"/><origin xyz=".2 0 0"/><axis xyz="0 0 1"/><limit lower="-1.5" upper="1.5" effort="2" velocity="30"/><mimic joint="left_joint" multiplier="-1"/></joint>
</robot>
