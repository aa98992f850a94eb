# Unitree's Go2 learns from a dog's motions, within a quarter of an hour on two cores.
#   rlx run go2 env.model=go2_description.urdf env.motions=FOLDER
extends: legged.yaml
name: go2

env:
  robot:
    pose: {"*_thigh_joint": 0.78, "*_calf_joint": -1.6}
    kp: {"*": 35, "*_calf_joint": 60}
    kd: {"*": 0.8, "*_calf_joint": 1.2}
  with_starter: true  # the dog never stands, trots slowly, or goes back or sideways
  action_scale: 6
  stride_rate: 2.2

agent:
  nearness: {forward: {weight: 2.2, scale: 0.9}}
  practice: {forward: [-0.6, 2.0], sideways: 0.5}
  velocity_gain: [1.15, 1.3, 1]
  backward_gain: 1.35
