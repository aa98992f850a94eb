# PPO on the env's own reward. For another env: rlx run ppo env.type=walker env.task=walk
name: ppo

env: {type: gymnasium, id: Pendulum-v1, num_envs: 16}

agent:
  type: ppo
  lr: 1e-3
  batch_size: 256

buffers:
  rollout: {type: episodes}

evaluators:
  returns: {type: returns}

train: {env_steps: 512_000, eval_every: 102_400}
