# Def-MARL on ConnectSpread, at laptop size.
extends: defmarl_spread.yaml
name: defmarl_connect_spread
env: {type: connect_spread}
