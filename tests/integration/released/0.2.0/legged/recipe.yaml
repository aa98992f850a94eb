name: legged
seed: 0
device: cpu
env:
  type: legged
  num_envs: 4
  motions: inputs/clips
  motion_format:
    fps: null
    quaternion: auto
    angles: auto
    lengths: auto
    joint_order: auto
    joints_23: auto
  clip_seconds: 10.0
  min_clip_height: null
  groups: [state, pose]
  default_pose: nominal
  action_scale: 5.0
  stride_rate: 1.5
  noise: true
  randomize: true
  randomization:
    mass: [0.95, 1.05]
    friction: [0.5, 1.25]
    torso_com: 0.01
    joint_offset: 0.02
    push_speed: 0.3
    push_spin: 0.5
    push_interval: [0.2, 0.4]
    action_delay: 0.0
  self_collision: true
  lying_probability: 0.3
  standing_probability: 0.0
  episode_steps: 500
  fallen_steps: null
  fallen_height: null
  threads: 1
  model: inputs/dog.urdf
  robot:
    joints: null
    pose: {}
    torque_limit: {}
    kp: {}
    kd: {}
    armature: {}
    feet: null
    first_feet: null
    no_touch: null
    pairs: null
  with_starter: false
  substeps: 4
agent:
  type: fb_cpr
  z_dim: 4
  normalize_z: true
  normalize_obs: true
  forward:
    inputs: null
    width: 8
    layers: 1
    lr: 0.01
    kind: simple
    embedding_layers: 2
    shortcut: false
    members: 2
    tau: 0.01
    pessimism: 0.0
  backward:
    inputs: null
    width: 8
    layers: 2
    lr: 0.01
    normalize: true
  actor:
    inputs: null
    width: 8
    layers: 1
    lr: 0.01
    kind: simple
    embedding_layers: 2
    shortcut: false
    std: 0.2
    noise_clip: 0.3
    pessimism: 0.5
    action_penalty: 0.0
    overshoot_penalty: 0.0
    compare_decoded: false
  batch_size: 16
  discount: 0.99
  ortho_coef: 1.0
  q_coef: 0.0
  p_goal: 0.5
  lr_decay_updates: null
  weight_decay: 0.0
  max_grad_norm: null
  precision: float32
  compile: false
  capture: false
  mixed_rollouts: false
  z_period: 150
  z_buffer: 8
  state_sample: 8
  warmup_steps: 16
  burst_every: 8
  burst_updates: 1
  critic:
    inputs: null
    width: 8
    layers: 1
    lr: 0.0001
    kind: simple
    embedding_layers: 2
    shortcut: false
    members: 2
    tau: 0.005
    pessimism: 0.5
    discount: null
  discriminator:
    inputs: null
    width: 8
    layers: 2
    lr: 0.0001
    weight_decay: 0.0
    gp_coef: 10.0
  expert_window: 1
  p_expert: 0.0
  p_relabel: 1.0
  reg_coef: 1.0
  scale_reg: true
  expert_rollout_share: 0.0
  expert_rollout_steps: 250
buffers:
  replay:
    type: trajectories
    on_device: false
    capacity: 64
  expert:
    type: demonstrations
    on_device: false
evaluators: {}
prioritizer: null
train:
  env_steps: 48
  updates: null
  minutes: null
  action_repeat: 1
  overlap: false
  eval_every: null
  checkpoint_every: 48
  log_every: 24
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
