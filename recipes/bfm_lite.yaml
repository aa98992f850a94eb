# The baseline for bfm_zero.yaml: TD3 on a hand-made reward. docs/bfm_lite.md explains it.
name: bfm_lite

env:
  type: g1
  num_envs: 256
  motions: starter_gaits  # or a file, folder or glob
  groups: [state, last_action, pose, root_velocity, balance, clock, foot_lift, foot_load]
  default_pose: motions_mean
  stride_rate: 1.35
  episode_steps: 200  # short, so that many steps are taken from the clips' own states
  standing_probability: 0.1
  # The robot never trains on the floor, and so does not learn to get up.
  min_clip_height: 0.4
  lying_probability: 0
  fallen_height: 0.38
  fallen_steps: 1

agent:
  type: bfm_lite
  aux_weights: {penalty_action_rate: -0.02, penalty_ankle_roll: -2, penalty_imbalance: 0}
  reg_coef: 0.3
  velocity_gain: [1.25, 1.5, 1.7]  # without these the robot is slower than asked
  backward_gain: 1.65
  lr_decay_updates: 100%

buffers:
  replay: {type: trajectories, capacity: 100_000}  # a larger one holds on to the first falls for too long
  expert: {type: demonstrations}

evaluators:
  tracking: {type: tracking, window: 8, fall_penalty: 0.3, travel_penalty: 1}

prioritizer: {type: emd, evaluator: tracking, mode: exp, high: 2}

train: {action_repeat: 2, overlap: true, env_steps: 2_816_000, eval_every: 1_408_000}
