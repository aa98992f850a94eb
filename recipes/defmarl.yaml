# Def-MARL on Target with 3 agents, sized for a laptop's CPU. docs/defmarl.md has what has been measured with it.
name: defmarl
env: {type: target}
agent:
  type: defmarl
  # 1,024 transitions a gradient step, where the authors use 16,384. The rates fall to make up for the noise.
  minibatches: 16
  policy_lr: 1.0e-3
  critic_lr: 2.0e-3
  lr_decay_updates: 2000
  # An agent sees its goal and all velocities, so it needs neither memory nor a second hop.
  network: {policy_layers: 1, value_layers: 1, rnn: none, edge_scale: 5}
buffers: {rollout: {type: episodes}}
evaluators: {safety: {type: safety, episodes: 256, batch_episodes: 128}}
train: {env_steps: 32_768_000, eval_every: 1_638_400}
