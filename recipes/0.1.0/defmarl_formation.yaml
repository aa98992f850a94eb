# Def-MARL on Formation, at laptop size.
extends: ../defmarl.yaml
name: defmarl_formation
env: {type: formation}
