name: defmarl_spread
seed: 0
device: cpu
env:
  type: spread
  num_envs: 2
  num_agents: 3
  episode_steps: 8
  side: 1.5
  sensing_radius: 0.5
  full_observation: false
  continue_share: 0.0
  num_obstacles: 3
  obstacle_radius: 0.05
  keep_density: false
agent:
  type: defmarl
  network:
    nearest: [2, 3, 2]
    reach: 1.0
    clip_lengths: false
    facing: 1
    positions: false
    value_scale: 0.3
    last_reward: true
    policy_layers: 2
    value_layers: 2
    constraint_layers: 1
    heads: 3
    message_width: 32
    graph_width: 8
    edge_scale: 1.0
    width: 8
    rnn: none
    rnn_layers: 1
  rollout_steps: null
  chunk_steps: 2
  chunk_start: stored
  epochs: 1
  minibatches: 2
  policy_lr: 0.001
  critic_lr: 0.002
  lr_decay_updates: 250
  max_grad_norm: 2.0
  discount: 0.97
  trace_decay: 0.92
  standardize_over: rollout
  clip: 0.25
  entropy_coef: 0.007
  entropy_decay_updates: null
  reward_scale: 4.0
  z_min: 0.0
  z_max: 0.5
  z_min_share: 0.3
  z_max_share: 0.2
  z_each_rollout: false
  discount_to_max: true
  z_choice: search
  safety_margin: 0.4
  consensus: none
buffers:
  rollout:
    type: episodes
evaluators:
  safety:
    type: safety
    episodes: 2
    num_envs: 2
    seed: 2025
    env:
      episode_steps: 16
    extremes: false
    video: false
prioritizer: null
train:
  env_steps: 32
  updates: null
  minutes: null
  action_repeat: 1
  overlap: false
  eval_every: 819200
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
