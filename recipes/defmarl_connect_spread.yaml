# Def-MARL on ConnectSpread, at laptop size.
extends: defmarl_corridor.yaml
name: defmarl_connect_spread
# The way round takes most of a short episode, so some episodes go on from the last, to practise at the goals.
env: {type: connect_spread, continue_share: 0.25}
agent:
  # Which side of the obstacle has room depends on the walls.
  network: {nearest: [1, 3, 2], positions: true}
  entropy_coef: 0.012
  reward_scale: 2
  policy_lr: 1.5e-3
train: {env_steps: 6_553_600, eval_every: 1_638_400}
