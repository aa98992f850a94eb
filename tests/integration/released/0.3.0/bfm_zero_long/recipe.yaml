format: 2
name: bfm_zero_long
seed: 0
device: cpu
env:
  type: g1
  num_envs: 4
  motions: inputs/motions
  with_starter: false
  motion_format:
    fps: null
    quaternion: auto
    angles: auto
    lengths: auto
    joint_order: auto
    joints_23: auto
    up: auto
    empty_rows: refuse
    files: []
  clip_seconds: 4.0
  min_clip_height: null
  groups: [state, last_action, gait, pd_targets, balance, clock, foot_load]
  default_pose: motions_mean
  stride_rate: 1.4
  noise: true
  randomize: true
  randomization:
    mass: [0.95, 1.05]
    friction: [0.5, 1.25]
    center_of_mass: 0.02
    joint_offset: 0.02
    action_delay: 0.02
  pushes:
    interval: [1.0, 3.0]
    linear: 0.5
    angular: 0.5
  payload: null
  terrain:
    kind: flat
    size: null
  self_collision: true
  lying_probability: 0.1
  floor_share: 0.5
  rise: starter_rise
  standing_probability: 0.05
  episode_steps: 13
  fallen_steps: 1
  fallen_height: 0.38
  threads: 1
  action_scale: 7.0
  model: null
  gains: hard_waist
  legacy_angular_velocity: false
agent:
  type: fb_cpr_aux
  z_dim: 11
  normalize_z: true
  normalize_obs: true
  forward:
    inputs: [state, last_action, gait, balance, foot_load]
    width: 8
    layers: 1
    lr: 0.001
    kind: swish
    embedding_layers: 2
    shortcut: false
    members: 1
    tau: 0.08
    pessimism: 0.0
    value_head: true
  backward:
    inputs: [gait]
    width: 256
    layers: 0
    lr: 0.001
    normalize: true
    spheres: [[0, 1, 2], [3, 4, 5, 7, 8]]
  actor:
    inputs: [state, last_action]
    width: 8
    layers: 1
    lr: 0.01
    kind: swish
    embedding_layers: 2
    shortcut: false
    std: 0.17
    noise_clip: 0.06
    pessimism: 0.5
    action_penalty: 0.05
    every: 2
    overshoot_penalty: 0.0
    compare_decoded: false
  batch_size: 16
  discount: 0.96
  ortho_coef: 100.0
  q_coef: 2.0
  p_goal: 0.5
  lr_decay_updates: 100%
  weight_decay: 0.0
  max_grad_norm: null
  precision: float32
  compile: false
  capture: false
  threads: 1
  return_steps: 2
  practice:
    p_steady: 0.45
    p_join: 0.15
    p_random_velocity: 0.9
    p_other_limb: 0.5
    forward: [-0.8, 2.6]
    sideways: 0.8
    turn: 2.6
    seconds: 4.0
    window: 8
    p_own: 0.4
    reward_sharpness: 30.0
    correction_scale: 0.36
    limb_scale: 0.25
  feedforward: true
  gait_clock: true
  rise: true
  end_at_fall: true
  mirror: true
  mixed_rollouts: false
  z_period: 150
  z_buffer: 8
  state_sample: 8
  warmup_steps: 16
  burst_every: 4
  burst_updates: 2
  critic:
    inputs: [state]
    width: 8
    layers: 1
    lr: 0.001
    kind: swish
    embedding_layers: 2
    shortcut: false
    members: 1
    tau: 0.05
    pessimism: 0.5
    discount: null
    every: 2
  discriminator:
    inputs: [state]
    width: 8
    layers: 2
    lr: 0.001
    weight_decay: 0.0
    ignored: null
    gp_coef: 10.0
    every: 8
  expert_window: 8
  p_expert: 0.0
  p_relabel: 1.0
  reg_coef: 0.0004
  scale_reg: true
  expert_rollout_share: 0.0
  expert_rollout_steps: 250
  aux_critic:
    inputs: [state, last_action, foot_load]
    width: 8
    layers: 1
    lr: 0.001
    kind: swish
    embedding_layers: 2
    shortcut: false
    members: 1
    tau: 0.05
    pessimism: 0.5
    discount: null
    every: 2
  aux_coef: 0.0007
  aux_weights:
    penalty_action_rate: -0.02
    penalty_ankle_roll: -2.0
    penalty_imbalance: 0.0
  center_aux: true
  scale_aux: true
buffers:
  replay:
    type: trajectories
    on_device: false
    capacity: 48
  expert:
    type: demonstrations
    on_device: false
evaluators:
  tracking:
    type: tracking
    motions: null
    window: 8
    decay: 1.0
    fall_penalty: 0.3
    travel_penalty: 1.0
    wrong_prompts: false
    num_envs: 256
    video: false
prioritizer:
  type: emd
  mode: exp
  low: 0.5
  high: 2.0
  scale: 2.0
  evaluator: tracking
train:
  env_steps: 96
  updates: null
  minutes: null
  action_repeat: 2
  overlap: false
  eval_every: 96
  checkpoint_every: null
  log_every: 48
  keep_checkpoints: 1
  save_replay: true
  best_metric: null
  best_mode: null
  init_from: null
