from .envs import SafeCheetah as SafeCheetah
from .envs import SafeCoupledCheetah as SafeCoupledCheetah
from .settings import CheetahSettings as CheetahSettings
