# Def-MARL on Safe Coupled HalfCheetah 4x3, at laptop size.
extends: defmarl_cheetah.yaml
name: defmarl_coupled_cheetah
env: {type: safe_coupled_cheetah}
