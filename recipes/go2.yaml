# Unitree's Go2 learns from a dog's motions, in a quarter of an hour on two cores. docs/own_robot.md explains it.
#   rlx run go2 env.model=go2_description.urdf env.motions=FOLDER
name: go2

env:
  type: legged
  model: ???
  motions: ???
  robot:
    pose: {"*_thigh_joint": 0.78, "*_calf_joint": -1.6}
    kp: {"*": 35, "*_calf_joint": 60}
    kd: {"*": 0.8, "*_calf_joint": 1.2}
  with_starter: true
  action_scale: 6
  num_envs: 256
  groups: [state, last_action, pose, root_velocity, balance, clock, foot_lift, foot_load]
  stride_rate: 2.2
  episode_steps: 200
  standing_probability: 0.1
  lying_probability: 0
  fallen_steps: 1

agent:
  type: bfm_lite
  aux_weights: {penalty_action_rate: -0.02, penalty_imbalance: 0}
  reg_coef: 0.3
  expert_window: 4
  nearness: {forward: {weight: 2.2, scale: 0.9}}
  practice: {forward: [-0.6, 2.0], sideways: 0.5}
  lr_decay_updates: 10_000  # the whole run: scale it with train.env_steps

buffers:
  replay: {type: trajectories, capacity: 100_000}
  expert: {type: demonstrations}

evaluators:
  tracking: {type: tracking, window: 4, fall_penalty: 0.3, travel_penalty: 1}

prioritizer: {type: emd, evaluator: tracking, mode: exp, high: 2}

train: {action_repeat: 2, overlap: true, env_steps: 1_024_000, minutes: 14, eval_every: 512_000}
