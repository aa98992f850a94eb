from .settings import CheetahSettings as CheetahSettings
from .settings import WalkerSettings as WalkerSettings
