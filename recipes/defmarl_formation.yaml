# Def-MARL on Formation, at laptop size.
extends: defmarl_spread.yaml
name: defmarl_formation
env: {type: formation}
agent: {network: {nearest: [2, 1, 2]}, minibatches: 16, policy_lr: 2.0e-3}
train: {env_steps: 6_553_600}
