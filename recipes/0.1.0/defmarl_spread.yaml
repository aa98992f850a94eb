# Def-MARL on Spread, at laptop size.
extends: ../defmarl.yaml
name: defmarl_spread
env: {type: spread}
# Agents must share the goals out, for which each must see all three.
agent: {network: {nearest: 3}}
