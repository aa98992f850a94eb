extends: recipe.yaml
name: ppo_pendulum
env: {type: gymnasium, id: Pendulum-v1}
agent: {discount: 0.9}
train: {env_steps: 81_920}
