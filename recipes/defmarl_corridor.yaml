# Def-MARL on Corridor, at laptop size.
extends: defmarl_spread.yaml
name: defmarl_corridor
env: {type: corridor}
agent: {reward_scale: 3, z_max: 0.55}
