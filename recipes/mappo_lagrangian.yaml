# The Lagrangian baseline, with the task, networks and budget of defmarl.yaml.
# The paper tries (multiplier, multiplier_lr) = (1, 1e-7), (5, 1e-7) and (0.78, 3e-3).
extends: defmarl.yaml
name: mappo_lagrangian
agent: {type: mappo_lagrangian, multiplier: 1}
