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
  clip_seconds: null
  model: null
  groups: [state, pose, balance]
  default_pose: motions_mean
  action_scale: 5.0
  gains: hard_waist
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
  self_collision: true
  lying_probability: 0.02
  standing_probability: 0.3
  episode_steps: 300
  fallen_steps: 9
  fallen_height: 0.4
  legacy_angular_velocity: false
  threads: 1
agent:
  type: fb_cpr_aux
  z_dim: 34
  normalize_z: false
  normalize_obs: true
  forward:
    inputs: [state, balance]
    width: 4
    layers: 1
    lr: 0.001
    kind: simple
    embedding_layers: 2
    shortcut: false
    members: 1
    tau: 0.01
    pessimism: 0.0
  backward:
    inputs: [pose]
    width: 256
    layers: 0
    lr: 0.001
    normalize: false
  actor:
    inputs: [state, balance]
    width: 4
    layers: 1
    lr: 0.0005
    kind: simple
    embedding_layers: 0
    shortcut: true
    std: 0.06
    noise_clip: 0.1
    pessimism: 0.5
    action_penalty: 0.2
    overshoot_penalty: 1.0
    compare_decoded: true
  batch_size: 8
  discount: 0.3
  ortho_coef: 100.0
  q_coef: 0.0
  p_goal: 0.2
  lr_decay_updates: 20000
  weight_decay: 0.0
  max_grad_norm: null
  precision: float32
  compile: false
  mixed_rollouts: true
  z_period: 25
  z_buffer: 8
  state_sample: 8
  warmup_steps: 8
  burst_every: 8
  burst_updates: 1
  critic:
    inputs: [state]
    width: 4
    layers: 1
    lr: 0.001
    kind: simple
    embedding_layers: 0
    shortcut: false
    members: 1
    tau: 0.005
    pessimism: 0.5
    discount: null
  discriminator:
    inputs: [pose]
    width: 4
    layers: 2
    lr: 0.0001
    weight_decay: 0.0
    gp_coef: 10.0
  expert_window: 8
  p_expert: 0.6
  p_relabel: 0.8
  reg_coef: 0.01
  scale_reg: true
  expert_rollout_share: 0.5
  expert_rollout_steps: 4
  aux_critic:
    inputs: [state, balance]
    width: 4
    layers: 1
    lr: 0.001
    kind: simple
    embedding_layers: 0
    shortcut: false
    members: 2
    tau: 0.02
    pessimism: 0.1
    discount: 0.96
  aux_coef: 0.25
  aux_weights:
    penalty_action_rate: -0.02
  center_aux: true
  scale_aux: true
buffers:
  replay:
    type: trajectories
    capacity: 32
  expert:
    type: demonstrations
evaluators:
  tracking:
    type: tracking
    motions: null
    window: 8
    decay: 1.0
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
  action_repeat: 3
  eval_every: 240000
  checkpoint_every: null
  log_every: 96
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
