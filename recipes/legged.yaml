# Any legged robot learns to walk from its model file. docs/own_robot.md explains it.
#   rlx run legged env.model=robot.urdf
name: legged

env:
  type: legged
  model: ???
  num_envs: 256
  groups: [state, last_action, pose, root_velocity, balance, clock, foot_lift, foot_load]
  episode_steps: 200  # short, so that many steps are taken from the clips' own states
  standing_probability: 0.1
  # The robot never trains on the floor, and so does not learn to get up.
  lying_probability: 0
  fallen_steps: 1

agent:
  type: bfm_lite
  aux_weights: {penalty_action_rate: -0.02, penalty_ankle_roll: -2, penalty_imbalance: 0}
  reg_coef: 0.3
  expert_window: 4
  lr_decay_updates: 100%

buffers:
  replay: {type: trajectories, capacity: 100_000}
  expert: {type: demonstrations}

evaluators:
  tracking: {type: tracking, window: 4, fall_penalty: 0.3, travel_penalty: 1}

prioritizer: {type: emd, evaluator: tracking, mode: exp, high: 2}

train: {action_repeat: 2, overlap: true, env_steps: 2_816_000, eval_every: 704_000}
