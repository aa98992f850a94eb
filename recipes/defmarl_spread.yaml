# Def-MARL on Spread, at laptop size.
extends: defmarl_target.yaml
name: defmarl_spread
env: {type: spread}
agent:
  # Agents must share the goals out, for which each must see where all three are.
  network: {nearest: [2, 3, 2], clip_lengths: false}
  reward_scale: 4
train: {env_steps: 4_096_000}
