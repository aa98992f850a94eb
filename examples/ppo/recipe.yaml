name: ppo_cartpole
env: {type: cartpole, num_envs: 32, frame_skip: 10}  # 500 steps an episode
agent: {type: tiny_ppo}
buffers:
  rollout: {type: episodes}
evaluators:
  returns: {type: returns}
train: {env_steps: 61_440, eval_every: 20_480}
