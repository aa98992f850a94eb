# Def-MARL on Spread, at laptop size.
extends: defmarl.yaml
name: defmarl_spread
env: {type: spread}
# Agents must share the goals out, for which they need to know what their neighbours see.
agent: {network: {policy_layers: 2, value_layers: 2}}
