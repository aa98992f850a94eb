# Def-MARL on Corridor, at laptop size.
extends: defmarl_spread.yaml
name: defmarl_corridor
env: {type: corridor}
