name: mujoco_clips
seed: 0
device: cpu
env:
  type: mujoco
  num_envs: 4
  threads: 1
  timestep: null
  gravity: null
  solver: null
  iterations: null
  integrator: null
  frame_skip: 4
  episode_steps: 1000
  time_limit: 10.0
  observe: [joint_positions, joint_velocities, contact_forces]
  normalize_actions: true
  action_scale: 1.0
  terminate_on_contact: []
  terminate_at_joint_limit: false
  terminate_below_height: null
  initial_noise: 0.0
  reward: null
  termination: null
  observation: null
  randomization:
    mass: null
    friction: null
    center_of_mass: 0.0
    gain: null
  pushes: null
  model: inputs/hopper.xml
  menagerie: null
  keyframe: null
  floor: false
  floating_base_height: null
  demonstrations: inputs/clips
  demonstration_fps: 30.0
  demonstration_starts: 0.5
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
    capacity: 64
  expert:
    type: demonstrations
evaluators: {}
prioritizer: null
train:
  env_steps: 48
  updates: null
  minutes: null
  action_repeat: 1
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
