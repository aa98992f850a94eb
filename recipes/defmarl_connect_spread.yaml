# Def-MARL on ConnectSpread, at laptop size.
extends: defmarl_corridor.yaml
name: defmarl_connect_spread
# The way round takes most of a short episode, so some episodes go on from the last, to practise at the goals.
env: {type: connect_spread, continue_share: 0.35}
agent:
  # Which side of the obstacle has room depends on the walls.
  network: {nearest: [1, 3, 2], own_position: true}
  entropy_coef: 0.012
  z_min: 0.1
  lr_decay_updates: 600
train: {env_steps: 9_830_400, eval_every: 1_638_400}
