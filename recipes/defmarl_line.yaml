# Def-MARL on Line, at laptop size.
extends: defmarl_spread.yaml
name: defmarl_line
env: {type: line}
agent: {network: {nearest: 2}}
