# SAC on the env's own reward. For another env: rlx run sac env.type=walker env.task=walk
name: sac

env: {type: gymnasium, id: Pendulum-v1, num_envs: 4}

agent:
  type: sac
  width: 128
  layer_norm: true
  # The default rate stays. At 1e-3 the critics overestimate once the task is solved, and the policy then forgets it.
  tau: 0.01
  actor_every: 2

buffers:
  replay: {type: trajectories, capacity: 1_000_000}

evaluators:
  returns: {type: returns}

train: {env_steps: 50_000, eval_every: 10_000}
