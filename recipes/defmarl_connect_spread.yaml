# Def-MARL on ConnectSpread, at laptop size.
extends: defmarl_spread.yaml
name: defmarl_connect_spread
env: {type: connect_spread}
# As in the paper: the link constraint depends on agents two hops away.
agent: {network: {constraint_layers: 2}}
