name: cheetah
seed: 0
device: cpu
env:
  type: safe_cheetah
  num_envs: 2
  episode_steps: 8
  safe_distance: null
  standardize: true
  threads: 1
agent:
  type: defmarl
  network:
    nearest: null
    reach: 1.0
    policy_layers: 2
    value_layers: 2
    constraint_layers: 1
    heads: 1
    message_width: 4
    graph_width: 8
    edge_scale: 1.0
    width: 8
    rnn: none
    rnn_layers: 1
  rollout_steps: null
  chunk_steps: 2
  chunk_start: stored
  epochs: 1
  minibatches: 1
  policy_lr: 0.0003
  critic_lr: 0.001
  lr_decay_updates: null
  max_grad_norm: 2.0
  discount: 0.99
  trace_decay: 0.95
  standardize_over: episode
  clip: 0.25
  entropy_coef: 0.01
  entropy_decay_updates: null
  reward_scale: 1.0
  z_min: null
  z_max: null
  z_min_share: 0.3
  z_max_share: 0.2
  discount_to_max: true
  z_choice: search
  safety_margin: 0.4
  consensus: none
buffers:
  rollout:
    type: episodes
evaluators: {}
prioritizer: null
train:
  env_steps: 32
  updates: null
  minutes: null
  action_repeat: 1
  eval_every: null
  checkpoint_every: 32
  log_every: 16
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
