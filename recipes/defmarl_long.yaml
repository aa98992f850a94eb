# Def-MARL on Target with 3 agents, in about two hours on one core.
extends: defmarl.yaml
name: defmarl_long
agent:
  # With time to spare, larger minibatches and lower rates leave less noise in the last weights.
  minibatches: 16
  policy_lr: 5.0e-4
  critic_lr: 1.0e-3
  lr_decay_updates: 80%
train: {env_steps: 131_072_000, eval_every: 6_553_600}
