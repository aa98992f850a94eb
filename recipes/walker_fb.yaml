# FB on DeepMind Control's walker, from no data and no reward, in about half an hour on one core.
# docs/control.md lists how it differs from the published protocol.
name: walker_fb

env:
  type: walker
  num_envs: 32
  episode_steps: 500
  # The cosine and sine of the torso's pitch, its height, its forward speed and its rate of pitching.
  subgroups: {torso: [0, 1, 14, 16, 17]}

agent:
  type: fb_frontier
  z_dim: 6
  batch_size: 256
  forward: {inputs: [state], width: 192, embedding_layers: 0, members: 1, lr: 1e-3, tau: 0.03}
  backward: {inputs: [torso], layers: 0, normalize: false, lr: 3e-4}
  actor: {inputs: [state], width: 192, embedding_layers: 0, lr: 1e-3, std: 0.25, action_penalty: 0.001}
  frontier: {window: 24}
  discount: 0.97
  ortho_coef: 10
  q_coef: 1
  z_period: 250
  warmup_steps: 5000
  burst_every: 32
  burst_updates: 3
  lr_decay_updates: 120_000

buffers:
  replay: {type: trajectories, capacity: 1_400_000}

evaluators:
  rewards: {type: reward_tasks}

train: {env_steps: 2_560_000, action_repeat: 2, eval_every: 320_000}
