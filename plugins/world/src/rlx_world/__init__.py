"""Many copies of one MuJoCo model, stepped together on threads. Names load on first use; `__init__.pyi` lists them."""

import gymnasium
import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
# `import *` must work without Stable-Baselines3.
__all__.remove("WorldVecEnv")

_TASKS = {"Mujoco": "mujoco", "Pendulum": "pendulum", "DoublePendulum": "double_pendulum", "CartPole": "cartpole"}
for _name, _task in _TASKS.items():
    gymnasium.register(
        f"rlx/{_name}-v0",
        entry_point="rlx_world._gymnasium:GymnasiumEnv",
        vector_entry_point="rlx_world._gymnasium:GymnasiumVectorEnv",
        kwargs={"world": _task},
    )
