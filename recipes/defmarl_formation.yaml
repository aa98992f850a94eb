# Def-MARL on Formation, at laptop size.
extends: defmarl_spread.yaml
name: defmarl_formation
env: {type: formation}
