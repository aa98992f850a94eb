from .env import Legged as Legged
from .settings import Description as Description
from .settings import LeggedSettings as LeggedSettings
from .settings import Randomization as Randomization
