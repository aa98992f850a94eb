# Plain FB on the G1, in a few minutes, with codes on a sphere as in the papers. It does not learn to balance.
# The motions serve only for resets and scores.
name: fb

env:
  type: g1
  num_envs: 64
  motions: starter
  groups: [state, pose]
  default_pose: motions_mean
  episode_steps: 200
  fallen_steps: 10
  lying_probability: 0.05

agent:
  type: fb
  z_dim: 32
  batch_size: 256
  forward: {inputs: [state], width: 128, lr: 1e-3}
  backward: {inputs: [pose], width: 128, layers: 1}
  actor: {inputs: [state], width: 128, lr: 5e-4, action_penalty: 1}
  discount: 0.8
  ortho_coef: 100
  mixed_rollouts: true
  z_period: 50
  warmup_steps: 4096
  burst_every: 64
  burst_updates: 1

buffers:
  replay: {type: trajectories, capacity: 200_000}

evaluators:
  tracking: {type: tracking, window: 8}

train: {env_steps: 192_000, eval_every: 96_000}
