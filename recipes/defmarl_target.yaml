# Def-MARL on Target with 3 agents, tuned for particles in a plane. The other particle recipes extend it.
extends: defmarl.yaml
name: defmarl_target
# The second half of an episode is spent at the goal, so training leaves it out. Evaluation plays all 128 steps.
env: {type: target, num_envs: 256, training_steps: 64}
agent:
  network: {nearest: [2, 1, 2], facing: 1, value_scale: 0.3, last_reward: true}
  # The cost of stopping a little off the goal is tiny beside a violation, so it is scaled up.
  reward_scale: 3
  z_min: 0
  discount: 0.97
  trace_decay: 0.92
  entropy_coef: 0.007
evaluators: {safety: {env: {training_steps: null}}}
train: {env_steps: 3_276_800}
