name: bfm_zero
env:
  type: g1
  num_envs: 128
  motions: starter_gaits  # or a file, folder or glob
  min_clip_height: 0.4
  groups: [state, last_action, pose, root_velocity, balance, clock, foot_lift, foot_load]
  default_pose: motions_mean
  episode_steps: 200
  fallen_steps: 1
  fallen_height: 0.38
  lying_probability: 0
  standing_probability: 0.1
agent:
  type: bfm_lite
  aux_weights: {penalty_action_rate: -0.02, penalty_imbalance: 0, penalty_ankle_roll: -2}
buffers:
  replay: {type: trajectories, capacity: 160_000}
  expert: {type: demonstrations}
evaluators:
  tracking: {type: tracking, window: 8, fall_penalty: 0.3, travel_penalty: 1}
prioritizer: {type: emd, evaluator: tracking, mode: exp, high: 2}
train: {action_repeat: 2, overlap: true, env_steps: 5_000_000, eval_every: 1_000_000}
