name: defmarl
env: {type: target}
agent: {type: defmarl, minibatches: 16, policy_lr: 1.0e-3, critic_lr: 2.0e-3, network: {edge_scale: 5}}
buffers: {rollout: {type: episodes}}
evaluators: {safety: {type: safety}}
train: {env_steps: 16_384_000, eval_every: 1_638_400, checkpoint_every: 1_638_400}
