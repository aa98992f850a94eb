# Def-MARL on Line, at laptop size.
extends: ../defmarl.yaml
name: defmarl_line
env: {type: line}
