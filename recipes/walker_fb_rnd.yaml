# Nearer to the published protocol than walker_fb: a policy that seeks novelty gathers the data, and B is a network that
# reads the whole observation. At this size it learns far less. docs/control.md has the comparison.
name: walker_fb_rnd

env: {type: walker, num_envs: 32}

agent:
  type: fb_rnd
  z_dim: 32
  batch_size: 256
  forward: {width: 192, embedding_layers: 0, members: 1, lr: 1e-3, tau: 0.03}
  backward: {width: 128, lr: 3e-4}
  actor: {width: 192, embedding_layers: 0, lr: 5e-4, std: 0.25}
  novelty: {gather_updates: 30_000, share: 0}
  discount: 0.96
  warmup_steps: 5000
  burst_every: 32
  burst_updates: 3

buffers:
  replay: {type: trajectories, capacity: 1_000_000}

evaluators:
  rewards: {type: reward_tasks}

train: {env_steps: 1_280_000, action_repeat: 2, eval_every: 320_000}
