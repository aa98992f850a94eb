from .settings import GymnasiumSettings as GymnasiumSettings
from .settings import ReturnsSettings as ReturnsSettings
