# Scores uniformly random actions, as the floor of a table. For another env: rlx run random env.type=walker env.task=walk
name: random

env: {type: gymnasium, id: Pendulum-v1, num_envs: 1}
agent: {type: random}

evaluators:
  returns: {type: returns, episodes: 10}

train: {updates: 1}
