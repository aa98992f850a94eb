name: walker_fb
seed: 0
device: cpu
env:
  type: walker
  num_envs: 2
  task: null
  reward: null
  episode_steps: 500
  subgroups:
    motion: [0, 1, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23]
  threads: 0
agent:
  type: fb_frontier
  z_dim: 8
  normalize_z: true
  normalize_obs: true
  forward:
    inputs: [state]
    width: 8
    layers: 1
    lr: 0.001
    kind: simple
    embedding_layers: 0
    shortcut: false
    members: 1
    tau: 0.03
    pessimism: 0.0
  backward:
    inputs: [motion]
    width: 256
    layers: 0
    lr: 0.001
    normalize: false
  actor:
    inputs: [state]
    width: 8
    layers: 1
    lr: 0.001
    kind: simple
    embedding_layers: 0
    shortcut: false
    std: 0.3
    noise_clip: 0.3
    pessimism: 0.5
    action_penalty: 0.001
    overshoot_penalty: 0.0
    compare_decoded: false
  batch_size: 16
  discount: 0.97
  ortho_coef: 3.0
  q_coef: 1.0
  p_goal: 0.0
  lr_decay_updates: 90000
  weight_decay: 0.0
  max_grad_norm: null
  precision: float32
  compile: false
  capture: false
  mixed_rollouts: true
  z_period: 250
  z_buffer: 16
  state_sample: 16
  warmup_steps: 16
  burst_every: 4
  burst_updates: 1
  novelty:
    inputs: [state]
    gather_updates: 4
    share: 0.0
    width: 8
    lr: 0.001
    predictor_lr: 2.5e-05
    tau: 0.05
    discount: 0.96
    return_steps: 4
  frontier:
    window: 2
    candidates: 16
    best: 1
    refresh_updates: 100
  p_frontier: 0.9
  p_relabel: 0.5
buffers:
  replay:
    type: trajectories
    on_device: false
    capacity: 32
evaluators: {}
prioritizer: null
train:
  env_steps: 96
  updates: null
  minutes: null
  action_repeat: 2
  overlap: false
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
