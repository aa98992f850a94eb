# Def-MARL on Target with 3 agents, in a few minutes on one core. docs/defmarl.md lists its departures.
name: defmarl
env: {type: target}
agent:
  type: defmarl
  # 512 transitions a gradient step, where the authors use 16,384. The rates fall to make up for the noise.
  minibatches: 32
  policy_lr: 1.0e-3
  critic_lr: 2.0e-3
  lr_decay_updates: 100%
  standardize_over: rollout
  # A safe constraint value is at most -0.5, so up to this budget the cost still counts wherever the team is safe.
  z_max: 0.5
  # An agent sees its goal and all velocities, so it needs no memory.
  network: {nearest: 2, rnn: none}
buffers: {rollout: {type: episodes}}
evaluators: {safety: {type: safety, episodes: 256, num_envs: 128}}
train: {env_steps: 4_096_000, eval_every: 819_200}
