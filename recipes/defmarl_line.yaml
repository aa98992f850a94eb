# Def-MARL on Line, at laptop size.
extends: defmarl_spread.yaml
name: defmarl_line
env: {type: line}
