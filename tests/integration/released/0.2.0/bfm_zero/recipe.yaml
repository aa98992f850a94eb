name: bfm_zero
seed: 0
device: cpu
env:
  type: g1
  num_envs: 2
  motions: starter
  motion_format:
    fps: null
    quaternion: auto
    angles: auto
    lengths: auto
    joint_order: auto
    joints_23: auto
  clip_seconds: 10.0
  min_clip_height: 0.4
  groups: [state, last_action, pose, root_velocity, balance, clock, foot_lift, foot_load]
  default_pose: motions_mean
  action_scale: 5.0
  stride_rate: 1.35
  noise: true
  randomize: true
  randomization:
    mass: [0.95, 1.05]
    friction: [0.5, 1.25]
    torso_com: 0.02
    joint_offset: 0.02
    push_speed: 0.5
    push_spin: 0.5
    push_interval: [1.0, 3.0]
    action_delay: 0.0
  self_collision: true
  lying_probability: 0.0
  standing_probability: 0.1
  episode_steps: 13
  fallen_steps: 1
  fallen_height: 0.38
  threads: 1
  model: null
  gains: hard_waist
  legacy_angular_velocity: false
agent:
  type: bfm_lite
  actor:
    inputs: [state, last_action, root_velocity, balance, foot_load]
    width: 16
    layers: 2
    lr: 0.005
    std: 0.085
    action_penalty: 0.6
    change_penalty: 0.7
  critic:
    inputs: [state, last_action, root_velocity, balance, foot_load]
    width: 16
    layers: 2
    lr: 0.001
    foresight_coef: 1.0
    tau: 0.08
  estimator: null
  discriminator:
    width: 16
    layers: 2
    lr: 0.001
    gp_coef: 1.0
  nearness:
    legs:
      weight: 1.7
      scale: 0.4
    trunk:
      weight: 0.15
      scale: 0.3
    tilt:
      weight: 0.15
      scale: 0.25
    height:
      weight: 0.1
      scale: 0.12
    forward:
      weight: 1.6
      scale: 0.6
    sideways:
      weight: 1.3
      scale: 0.5
    turn:
      weight: 1.5
      scale: 1.35
    foot_lift:
      weight: 0.35
      scale: 0.04
    swing_load: 0.42
  practice:
    p_steady: 0.25
    p_join: 0.15
    p_random_velocity: 0.8
    p_other_limb: 0.5
    forward: [-0.6, 1.2]
    sideways: 0.7
    turn: 1.8
    seconds: 4.0
  batch_size: 16
  discount: 0.95
  return_steps: 4
  reg_coef: 0.3
  aux_coef: 0.03
  aux_weights:
    penalty_action_rate: -0.02
    penalty_ankle_roll: -2.0
    penalty_imbalance: 0.0
  expert_window: 8
  velocity_gain: [1.25, 1.5, 1.7]
  backward_gain: 1.65
  lr_decay_updates: 27500
  precision: auto
  threads: 1
  state_sample: 8
  warmup_steps: 16
  burst_every: 4
  burst_updates: 2
buffers:
  replay:
    type: trajectories
    on_device: false
    capacity: 32
  expert:
    type: demonstrations
    on_device: false
evaluators: {}
prioritizer: null
train:
  env_steps: 96
  updates: null
  minutes: null
  action_repeat: 2
  overlap: true
  eval_every: null
  checkpoint_every: null
  log_every: null
  keep_checkpoints: 1
  save_replay: true
  best_metric: null
  best_mode: null
  init_from: null
mlflow:
  enabled: true
  uri: null
  experiment: null
  parent: null
