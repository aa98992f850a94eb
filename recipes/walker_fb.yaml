# FB on DeepMind Control's walker, from no data and no reward, in about 20 minutes on one core.
# docs/control.md lists how it differs from the published protocol.
name: walker_fb

env:
  type: walker
  num_envs: 32
  episode_steps: 500
  # All of the observation but the legs' angles: the torso's pitch and height, and every velocity.
  subgroups: {motion: [0, 1, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23]}

agent:
  type: fb_frontier
  z_dim: 8
  batch_size: 256
  forward: {inputs: [state], width: 192, embedding_layers: 0, members: 1, lr: 1e-3, tau: 0.03}
  backward: {inputs: [motion], layers: 0, normalize: false, lr: 1e-3}
  actor: {inputs: [state], width: 192, embedding_layers: 0, lr: 1e-3, std: 0.3, action_penalty: 0.001}
  novelty: {inputs: [state], gather_updates: 10%, share: 0}
  discount: 0.97
  ortho_coef: 3
  q_coef: 1
  z_period: 250
  warmup_steps: 5000
  burst_every: 32
  burst_updates: 3
  lr_decay_updates: 100%

buffers:
  replay: {type: trajectories, capacity: 1_000_000}

evaluators:
  rewards: {type: reward_tasks}

train: {env_steps: 1_920_000, action_repeat: 2, eval_every: 320_000}
