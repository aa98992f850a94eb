from ._env import GymnasiumEnv as GymnasiumEnv
from ._returns import Returns as Returns
from .settings import GymnasiumSettings as GymnasiumSettings
from .settings import ReturnsSettings as ReturnsSettings
