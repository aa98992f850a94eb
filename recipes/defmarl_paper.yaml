# Def-MARL on Target with 3 agents, as its authors train it (arXiv 2504.15425): 100,000 updates of 16,384 transitions.
# The agent's defaults are their settings. They report about six hours on an RTX 3090.
name: defmarl_paper
env: {type: target}
agent: {type: defmarl}
buffers: {rollout: {type: episodes}}
evaluators: {safety: {type: safety}}
train: {env_steps: 1_638_400_000, eval_every: 1_638_400, checkpoint_every: 1_638_400}
