name: sac
seed: 0
device: cpu
env:
  type: gymnasium
  num_envs: 2
  id: Pendulum-v1
  kwargs: {}
  episode_steps: null
  unbounded_action_scale: 1.0
agent:
  type: sac
  inputs: null
  normalize_obs: true
  layers: 2
  lr: 0.001
  discount: 0.99
  width: 8
  layer_norm: true
  batch_size: 8
  tau: 0.01
  return_steps: 1
  initial_temperature: 1.0
  target_entropy: -1.0
  warmup_steps: 16
  updates_per_step: 1.0
  actor_every: 2
buffers:
  replay:
    type: trajectories
    on_device: false
    capacity: 32
evaluators: {}
prioritizer: null
train:
  env_steps: 48
  updates: null
  minutes: null
  action_repeat: 1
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
