name: fb_held_actions
seed: 0
device: cpu
env:
  type: pendulum
  num_envs: 4
  threads: 1
  timestep: 0.002
  gravity: [0.0, 0.0, -9.81]
  solver: pgs
  iterations: 100
  integrator: euler
  frame_skip: 4
  episode_steps: 1000
  time_limit: 10.0
  observe: [joint_positions, joint_velocities]
  subgroups: {}
  normalize_actions: true
  action_scale: 1.0
  terminate_on_contact: []
  terminate_at_joint_limit: false
  terminate_below_height: null
  initial_noise: 0.0
  reward: null
  termination: null
  observation: null
  reset: null
  randomization:
    mass: null
    friction: null
    center_of_mass: 0.0
    gain: null
  pushes: null
  damping: 0.0
  length: 1.0
  mass: 1.0
  max_torque: 4.0
  observe_direction: false
agent:
  type: fb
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
buffers:
  replay:
    type: trajectories
    on_device: false
    capacity: 64
evaluators: {}
prioritizer: null
train:
  env_steps: 96
  updates: null
  minutes: null
  action_repeat: 2
  overlap: false
  eval_every: null
  checkpoint_every: 96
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
